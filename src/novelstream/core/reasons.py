"""Say which columns set a group apart from a known class, in the user's names and units."""

import ipaddress
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from novelstream.arrays import Floats
from novelstream.core.phrases import key_phrases, phrases_of
from novelstream.search.compiling import kernel
from novelstream.tables.columns import is_bookkeeping
from novelstream.tables.masking import masked
from novelstream.tables.rows import Rows
from novelstream.tables.schema import Schema
from novelstream.tables.tokens import as_text
from novelstream.tables.values import to_category
from novelstream.tables.vectors import separation
from novelstream.verdicts import Reason

MOST_REASONS = 5
_TELLING = 0.4  # a weaker column is named only if there is nothing better
_BY_CHANCE, _ALWAYS = 1.6, 0.9  # over the root of the rows, a strength that a few have by luck
_INFINITE = 1e30  # anything larger is shown as such

Candidate = tuple[float, Reason]  # a rank, which also breaks ties between perfect columns


def explain(schema: Schema, group: Rows, usual: Rows) -> list[Reason]:
    """The most telling columns first."""
    candidates = list(_new_columns(group, usual))
    if group.sparse is None or usual.sparse is None:
        candidates += _numbers(schema.number_names, group.numbers, usual.numbers)
    else:
        places = np.union1d(group.sparse.indices, usual.sparse.indices)
        ours, theirs = (_columns_of(rows, places) for rows in (group, usual))
        candidates += _numbers([schema.sparse_name(place) for place in places], ours, theirs)
    for name in schema.names_of("category", "address"):
        candidates.append(_category(name, group.others[name], usual.others[name]))
    for name in schema.names_of("address"):
        candidates += _networks(name, group.others[name], usual.others[name])
    for kind in ("text", "sequence"):
        for name in schema.names_of(kind):
            candidates.append(_tokens(name, kind, group.others[name], usual.others[name]))
    for name in schema.names_of("log"):
        candidates.append(_tokens(name, "text", *(masked(r.others[name]) for r in (group, usual))))
    candidates += _vectors(schema, group, usual)
    best: dict[str, Reason] = {}
    for _, reason in sorted(candidates, key=lambda candidate: -candidate[0]):
        best.setdefault(reason.column, reason)
    telling = max(_TELLING, min(_BY_CHANCE / np.sqrt(len(group)), _ALWAYS))
    reasons = list(best.values())[:MOST_REASONS]
    return [reason for reason in reasons if reason.strength >= telling] or reasons[:1]


def _columns_of(rows: Rows, places: np.ndarray) -> Floats:
    cells = rows.sparse.tocoo()  # type: ignore[union-attr]
    dense = np.zeros((len(rows), len(places)))
    dense[cells.row, np.searchsorted(places, cells.col)] = cells.data
    return dense


def _numbers(names: list[str], group: Floats, usual: Floats) -> Iterator[Candidate]:
    """Strength is how far from even the chance is that a member has the larger value."""
    lowest = -2 * _INFINITE  # where a missing value sorts
    ours, theirs = (np.fmax(part.clip(-_INFINITE, _INFINITE), lowest) for part in (group, usual))
    strengths = np.abs(_wins(ours, theirs)) / (len(ours) * len(theirs))
    value, typical = (np.sort(part, axis=0)[(len(part) - 1) // 2] for part in (ours, theirs))
    gaps = np.abs(value - typical)
    spreads = np.abs(theirs - typical).mean(axis=0) + np.abs(ours - value).mean(axis=0)
    ranks = strengths + 0.2 * gaps / (gaps + 5 * spreads + 1e-30)
    for place in np.argsort(-ranks, kind="stable")[:MOST_REASONS].tolist():
        pair = [None if part[place] == lowest else float(part[place]) for part in (value, typical)]
        if pair[0] == pair[1] and pair[0] is not None:  # a mostly-zero column: means say more
            pair = [float(part[part[:, place] > lowest, place].mean()) for part in (ours, theirs)]
        is_exact = pair[0] is None or (ours[:, place] == pair[0]).all()
        shown, against = _shown(pair)
        text = f"{_subject(names[place])} is {'about ' * (not is_exact)}{shown}, against {against}"
        yield ranks[place], Reason(names[place], pair[0], pair[1], float(strengths[place]), text)


@kernel
def _wins(ours: Floats, theirs: Floats) -> Floats:
    """By column, the pairs of rows in which ours is the larger, less those in which theirs is."""
    wins = np.zeros(ours.shape[1])
    for row in range(len(ours)):
        for other in range(len(theirs)):
            for column in range(len(wins)):
                gap = ours[row, column] - theirs[other, column]
                wins[column] += (gap > 0) - (gap < 0)
    return wins


def _subject(name: str) -> str:
    return f"column {name}" if name.isdecimal() else name


def _shown(pair: list[float | None]) -> list[str]:
    """Both numbers, to three digits or as many as it takes to tell them apart."""

    def show(number: float | None, digits: int) -> str:
        if number is None:
            return "missing"
        if abs(number) >= _INFINITE:
            return "infinite" if number > 0 else "minus infinity"
        is_long = 10**digits <= abs(number) + 0.5 < 1e15
        return f"{number:,.0f}" if is_long else f"{number:,.{digits}g}"

    digits = next((n for n in range(3, 13) if show(pair[0], n) != show(pair[1], n)), 3)
    return [show(number, digits) for number in pair]


def _category(name: str, group: list[Any], usual: list[Any], verb: str = "is") -> Candidate:
    """The value whose share differs most: one that the group has, or else one that it lacks."""
    ours, theirs = Counter(map(to_category, group)), Counter(map(to_category, usual))
    gaps = {key: ours[key] / len(group) - theirs[key] / len(usual) for key in [*ours, *theirs]}
    key = max(gaps, key=lambda key: max(gaps[key], -0.6 * gaps[key]))
    value, typical = (
        next(cell for cell in cells if to_category(cell) == wanted)
        for cells, wanted in [
            (group, max(ours, key=gaps.__getitem__)),
            (usual, theirs.most_common(1)[0][0]),
        ]
    )
    text = (
        f"{_subject(name)} {f'{verb} {key}' if key else 'is missing'} "
        f"in {ours[key] / len(group):.0%} of rows, against {theirs[key] / len(usual):.0%}"
    )
    rank = 1.2 * max(gaps[key], -0.6 * gaps[key])
    return rank, Reason(name, value, typical, abs(gaps[key]), text)


def _networks(name: str, group: list[Any], usual: list[Any]) -> Iterator[Candidate]:
    """Addresses that all differ may still share a network. The narrowest that tells is best."""

    def network(cell: Any, octets: int) -> str | None:
        try:
            address = ipaddress.ip_address(to_category(cell) or "")
        except ValueError:
            return None
        bits = 8 * octets if address.version == 4 else 16 * octets + 16
        return str(ipaddress.ip_network((address, bits), strict=False))

    for octets in (3, 2):
        ours, theirs = ([network(cell, octets) for cell in cells] for cells in (group, usual))
        yield _category(name, ours, theirs, "is in")


def _tokens(name: str, kind: str, group: list[Any], usual: list[Any]) -> Candidate:
    read: Any = phrases_of if kind == "text" else str.split
    telling: Any = key_phrases if kind == "text" else _key_tokens
    ours, theirs = ([read(as_text(cell)) for cell in cells] for cells in (group, usual))
    (value, present), (typical, absent) = telling(ours, theirs), telling(theirs, ours)
    strength = present if value else absent
    has, lacks = (", ".join(map(repr, tokens)) for tokens in (value, typical))
    if has:
        text = f"{_subject(name)} has {has}" + f" rather than {lacks}" * bool(lacks)
    else:
        text = f"{_subject(name)} lacks {lacks or 'nothing'}"
    return 1.2 * strength, Reason(name, value, typical, strength, text)


def _key_tokens(sequences: list[list[str]], others: list[list[str]]) -> tuple[list[str], float]:
    """The tokens and pairs that more of `sequences` have than of `others`, and the largest gap."""

    def shares(texts: list[list[str]]) -> dict[str, float]:
        counts: Counter[str] = Counter()
        for tokens in texts:
            counts.update(dict.fromkeys([*tokens, *map(" ".join, pairwise(tokens))], 1))
        return {token: count / len(texts) for token, count in counts.items()}

    theirs = shares(others)
    gaps = {token: share - theirs.get(token, 0) for token, share in shares(sequences).items()}
    best = [token for token in sorted(gaps, key=lambda token: -gaps[token])[:5] if gaps[token] > 0]
    return best, gaps[best[0]] if best else 0.0


def _vectors(schema: Schema, group: Rows, usual: Rows) -> Iterator[Candidate]:
    """A component means nothing to a person, so the words beside the vector speak for it."""
    if group.vectors is None or usual.vectors is None:
        return
    for name, part in schema.vector_parts.items():
        times, strength = separation(group.vectors[:, part], usual.vectors[:, part])
        text = f"{_subject(name)} is {times:,.1f} times as far from the known class as its own rows"
        yield strength, Reason(name, times, 1.0, strength, text)
    for name in schema.names_of("context", "id"):
        if any(isinstance(cell, str) for cell in group.others[name]):
            yield _tokens(name, "text", group.others[name], usual.others[name])


def _new_columns(group: Rows, usual: Rows) -> Iterator[Candidate]:
    ours, theirs = ([cells or {} for cells in rows.extras or []] for rows in (group, usual))
    for name, count in Counter(name for cells in ours for name in cells).items():
        share = sum(name in cells for cells in theirs) / len(usual)
        strength = count / len(group) - share
        value = next(cells[name] for cells in ours if name in cells)
        if strength > 0 and not is_bookkeeping(name, value):
            shares = f"{count / len(group):.0%} of rows, against {share:.0%}"
            text = f"{_subject(name)}, a new column, is in {shares}"
            yield 1.2 * strength, Reason(name, value, None, strength, text)
