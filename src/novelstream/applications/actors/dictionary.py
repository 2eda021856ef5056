"""Read CAMEO actors and agents files, in the format of PETRARCH2, noting each defect."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from novelstream.applications.actors.codes import Term, code_on, reachable
from novelstream.applications.actors.english import PERSONAL_TITLES
from novelstream.applications.actors.words import Phrase, phrase
from novelstream.errors import InputError

_COMMENT = re.compile(r"[#;][^\n]*|<!--.*?-->", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_AGENT_CODE = re.compile(r"\[(?:~\w+|\w+~)\]")
_AGENT = re.compile(r"([^\[{]+)(?:\{([^}]*)\})?\s*\[(?:~(\w+)|(\w+)~)\]")
_MACRO = re.compile(r"(!\w+!)\s*=(.*)")


class Defect(NamedTuple):
    file: str
    line: int
    problem: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.problem}"


@dataclass
class Record:
    """One actor: its primary phrase as written, its synonyms, and its codes in file order."""

    name: str
    line: int
    last_name_line: int
    synonyms: list[str] = field(default_factory=list)
    terms: list[Term] = field(default_factory=list)
    first_code_line: int | None = None


def _read_utf8(path: str | os.PathLike[str]) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from error


class Dictionary:
    """The actors and agents of some files, each of which is recognised by its contents.

    Attributes:
        records: the actors, in file order.
        agents: role codes, such as GOV, by folded phrase. One that goes before the actor's code
            keeps its tilde, as in NGO~.
        defects: what was wrong, by line. A faulty code is left out; the rest of its record stays.
    """

    def __init__(self, records: Iterable[Record] = (), agents: dict[Phrase, str] | None = None):
        self.records = list(records)
        self.agents = dict(agents or {})
        self.defects: list[Defect] = []

    @classmethod
    def read(cls, *paths: str | os.PathLike[str]) -> "Dictionary":
        dictionary = cls()
        for path in paths:
            # Comments go, but their line breaks stay, so that line numbers hold.
            text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), _read_utf8(path))
            if text.strip() and not _BRACKETS.search(text):
                raise InputError(f"{path}: not a CAMEO dictionary: it has no code in [brackets]")
            is_agents = 2 * len(_AGENT_CODE.findall(text)) > text.count("[")
            read = dictionary._read_agents if is_agents else dictionary._read_actors
            defects = [] if text.strip() else [(1, "the file has no entries")]
            read(_lines(text, defects), defects)
            dictionary.defects += [Defect(str(path), *defect) for defect in sorted(defects)]
        return dictionary

    @cached_property
    def actors(self) -> dict[Phrase, list[Record]]:
        """The records that each phrase or synonym belongs to."""
        actors: dict[Phrase, list[Record]] = {}
        for record in self.records:
            for words in dict.fromkeys(map(phrase, [record.name, *record.synonyms])):
                if words:
                    actors.setdefault(words, []).append(record)
        return actors

    @cached_property
    def _untitled(self) -> dict[Phrase, list[Record]]:
        untitled = {}
        for words, records in self.actors.items():
            titles = [index for index, word in enumerate(words[:-2]) if word in PERSONAL_TITLES]
            if titles:
                untitled[words[titles[-1] + 1 :]] = records
        return untitled

    def lookup(self, name: Phrase) -> list[Record]:
        """The records that list a name, with or without a title before it."""
        return self.actors.get(name) or self._untitled.get(name, [])

    @cached_property
    def codes(self) -> list[str]:
        return [term.code for record in self.records for term in record.terms]

    @cached_property
    def legislator(self) -> str:
        """The role that these records give to members of a parliament."""
        roles = Counter(code[3:] for code in self.codes)
        return "GOVLEG" if roles["GOVLEG"] > roles["LEG"] else "LEG"

    def _read_actors(
        self, lines: Iterable[tuple[int, str]], defects: list[tuple[int, str]]
    ) -> None:
        records: list[Record] = []
        term_lines: dict[int, list[int]] = {}  # by the line of their record
        for number, line in lines:
            name = _BRACKETS.sub("", line).strip()
            if "[" in name or "]" in name:
                defects.append((number, "unmatched square bracket"))
                name = name.partition("[")[0].replace("]", "").strip()
            if name and not name.startswith("+"):
                records.append(Record(name, number, number))
            elif not records:
                defects.append((number, "no actor above this synonym or code"))
                continue
            elif name:
                records[-1].synonyms.append(name[1:])
                if (records[-1].first_code_line or 0) <= records[-1].line:
                    records[-1].last_name_line = number
            elif line.startswith(("[", " ")):
                defects.append((number, "code line without a tab"))
            for text in _BRACKETS.findall(line):
                records[-1].first_code_line = records[-1].first_code_line or number
                try:
                    records[-1].terms.append(Term.parse(text))
                    term_lines.setdefault(records[-1].line, []).append(number)
                except ValueError as error:
                    defects.append((number, str(error)))
        defects += [
            (record.line, f"{record.name} has no code")
            for record in records
            if not record.first_code_line
        ]
        for record in records:
            defects += _hidden(record.terms, term_lines.get(record.line, []))
        self.records += records

    def _read_agents(
        self, lines: Iterable[tuple[int, str]], defects: list[tuple[int, str]]
    ) -> None:
        macros: dict[str, list[str]] = {}
        for number, line in lines:
            if macro := _MACRO.fullmatch(line.strip()):
                macros[macro[1]] = [word.strip() for word in macro[2].split(",")]
                continue
            agent = _AGENT.match(line)
            if not agent:
                defects.append((number, "malformed code" if "[" in line else "agent has no code"))
                continue
            singular, plural = agent[1].strip(" _\t"), agent[2]
            head, _, last = singular.rpartition("_")
            if f"!{last}!" in macros:  # a stem left from TABARI, as in DEFENCE_MINIST
                singular = f"{head}_!{last}!"
            if not (marker := re.search(r"!\w+!", singular)):
                forms = [singular, _plural(singular) if plural is None else plural]
            elif marker[0] in macros:
                forms = [singular.replace(marker[0], word) for word in macros[marker[0]]]
            else:
                defects.append((number, f"{marker[0]} is not defined"))
                continue
            code = agent[3] or f"{agent[4]}~"
            if (earlier := self.agents.get(phrase(forms[0]), code)) != code:
                defects.append(
                    (number, f"{forms[0]} was {earlier}; this line's {code} replaces it")
                )
            for words in filter(None, map(phrase, forms)):
                self.agents[words] = code  # in PETRARCH2, too, the last one wins


def _lines(text: str, defects: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        line, controls = _CONTROL.subn("", line)
        if controls:
            defects.append((number, "control character"))
        if line.strip():
            yield number, line


def _hidden(terms: list[Term], lines: list[int]) -> Iterator[tuple[int, str]]:
    """The codes of a record that PETRARCH2 never gives, since it takes the first that fits."""
    holding = reachable(terms) if len(terms) > 1 else terms
    for term, line in zip(terms, lines, strict=True):
        if term.start and term.start == term.end:
            yield line, f"[{term}] never holds, since a range leaves out its last day"
        elif term not in holding and code_on(terms, term.start or date.min) != term.code:
            yield line, f"[{term}] never holds, since a code above it fits first"


def _plural(word: str) -> str:
    """As PETRARCH2's reader spells it; its manual adds ES after SS only."""
    if word.endswith("Y"):
        return word[:-1] + "IES"
    return word + ("ES" if word.endswith("S") else "S")
