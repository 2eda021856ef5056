"""Everything that a person can tell a model, as typed commands.

A class under `@verb` here is a subcommand, a route of the service, and a message that Kafka and
Spark accept. This module imports nothing heavy, since `novelstream --help` lists it.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from novelstream.errors import InputError, check_choice
from novelstream.wording import counted, listed

if TYPE_CHECKING:
    from novelstream.runtime.models import StreamModel

MOST_ROWS = 250_000  # in one command
LONGEST_LABEL = 200
_NOT_FIELDS = ("path", "query", "header")  # where FastAPI found a field
_VERDICTS = {"missing": "is needed", "extra_forbidden": "is not a field that it takes"}
Number = Annotated[int, Field(ge=0, lt=2**63)]
Numbers = Annotated[
    list[Number], BeforeValidator(lambda given: [given] if type(given) is int else given)
]
Label = (
    Annotated[str, Field(pattern=r"\S", max_length=LONGEST_LABEL)]
    | Annotated[int, Field(gt=-(2**63), lt=2**63)]
)
GroupId = Annotated[Number, Field(description="The number in the alert.")]
KnownClass = Annotated[Label, Field(description="A class that the model knows.")]


class Outcome(NamedTuple):
    text: str  # what happened, for a person
    reply: dict[str, Any]  # the same for a program
    events: tuple[dict[str, Any], ...] = ()
    exactly: "Feedback | None" = None  # the command in terms that mean the same when replayed


class Feedback(BaseModel):
    """A command. Its fields are its arguments, and its docstring is its help."""

    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)
    verb: ClassVar[str]

    def apply(self, stream: "StreamModel") -> Outcome:
        """Change the model, or raise an `InputError` and change nothing."""
        raise NotImplementedError

    def arguments(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


VERBS: dict[str, type[Feedback]] = {}
Command = TypeVar("Command", bound=type[Feedback])


def verb(name: str) -> Callable[[Command], Command]:
    def register(command: Command) -> Command:
        command.verb, VERBS[name] = name, command
        return command

    return register


@verb("name")
class NameGroup(Feedback):
    """Give a group its label, as a new or a known class."""

    group: GroupId
    label: Label = Field(description="A new or an existing class.")

    def apply(self, stream: "StreamModel") -> Outcome:
        (label,) = _matched(stream, [self.label])
        does = "joins the class" if label in stream.detector.classes else "is now the new class"
        stream.detector.name(self.group, label)
        text = f"Group {self.group} {does} {label}."
        return _announced("group_named", text, group=self.group, label=label)


@verb("dismiss")
class DismissGroups(Feedback):
    """Close groups that are of no interest."""

    group: Numbers = Field(default=[], description="The numbers in the alerts.")
    all: bool = Field(default=False, description="Dismiss every announced group.")

    def apply(self, stream: "StreamModel") -> Outcome:
        detector = stream.detector
        if self.all == bool(self.group):
            raise InputError("dismiss takes either some groups or all")
        found = detector.groups if self.all else map(detector.group, dict.fromkeys(self.group))
        groups, events = [group.id for group in found], list[dict[str, Any]]()
        for group in groups:
            detector.dismiss(group)
            text = f"Group {group} is dismissed, and will not be announced again."
            events += _announced("group_dismissed", text, group=group).events
        if len(groups) != 1:
            text = f"Dismissed {counted(len(groups), 'group')}."
        reply = {"group": groups[0] if len(groups) == 1 else groups}
        return Outcome(text, reply, tuple(events), DismissGroups(group=groups) if groups else None)


@verb("split")
class SplitGroup(Feedback):
    """Replace a mixed group by its parts."""

    group: GroupId

    def apply(self, stream: "StreamModel") -> Outcome:
        parts = stream.detector.split(self.group)
        text = f"Group {self.group} is now the groups {listed(parts)}."
        return _announced("group_split", text, group=self.group, parts=parts)


@verb("undo")
class UndoAnswer(Feedback):
    """Take back the latest answer of any kind."""

    number: Number = Field(default=0, description="An earlier one: the service's `undo` for it.")

    def apply(self, stream: "StreamModel") -> Outcome:
        answer = stream.detector.undo(self.number or None)
        return _announced("answer_undone", f"Took back {answer}.", answer=answer)


@verb("reopen")
class ReopenGroup(Feedback):
    """Take back a group's recent name or dismissal."""

    group: GroupId

    def apply(self, stream: "StreamModel") -> Outcome:
        stream.detector.reopen(self.group)
        return _announced("group_reopened", f"Group {self.group} is open again.", group=self.group)


@verb("teach")
class TeachRows(Feedback):
    """Give true labels for earlier rows, by number or by id."""

    rows: list[Number] | None = None
    ids: list[str | int] | None = None
    times: list[str | int | float | None] | None = Field(
        default=None, description="Where ids repeat."
    )
    labels: list[Label] = Field(max_length=MOST_ROWS)
    asked: bool = Field(default=False, description="Refuse a row whose request is not open.")

    @model_validator(mode="after")
    def _one_key_for_each_label(self) -> Self:
        lengths = [len(keys) for keys in (self.rows, self.ids) if keys is not None]
        if lengths != [len(self.labels)] or len(self.times or self.labels) != len(self.labels):
            raise ValueError("give either rows or ids, one for each label")
        return self

    def apply(self, stream: "StreamModel") -> Outcome:
        from novelstream.core.ids import AMBIGUOUS, doubt_about

        detector, labels = stream.detector, _matched(stream, self.labels)
        keys: list[Any] = self.rows or self.ids or []
        rows = detector.find_rows(keys, self.times).tolist() if self.ids else keys
        unclear = [key for key, row in zip(keys, rows, strict=True) if row == AMBIGUOUS]
        found = [place for place, row in enumerate(rows) if row >= 0]
        if unclear and not found:
            raise InputError(doubt_about(unclear))
        for place in found if self.asked else ():
            detector.request(rows[place])
        taught = detector.teach([rows[i] for i in found], [labels[i] for i in found])
        done = {*taught.applied}
        applied = [place for place in found if rows[place] in done]
        expired = [
            key for key, row in zip(keys, rows, strict=True) if row not in done and row != AMBIGUOUS
        ]
        text = f"Taught {counted(len(applied), 'label')}."
        if self.rows and len(applied) == len(keys) == 1:
            text = f"Row {rows[0]} is labelled {labels[0]}."
        if applied and (closed := detector.answers[-1].closed):
            text += f" That also answers group{'s' * (len(closed) > 1)} {listed(closed)}."
        reply = {"applied": [keys[place] for place in applied], "expired": expired}
        if expired:
            text += f" Not taught, as the model does not remember these rows: {listed(expired)}."
        if unclear:
            text, reply["ambiguous"] = f"{text} Not taught, as {doubt_about(unclear)}.", unclear
        exactly = TeachRows(rows=[rows[i] for i in applied], labels=[labels[i] for i in applied])
        return Outcome(text, reply, (), exactly)


@verb("learn")
class LearnRows(Feedback):
    """Learn labelled rows that are not part of the stream."""

    rows: list[dict[str, Any]] = Field(max_length=MOST_ROWS)
    labels: list[Label]

    def apply(self, stream: "StreamModel") -> Outcome:
        stream.detector.learn(stream.features(self.rows), _matched(stream, self.labels))
        return Outcome(f"Learned {counted(len(self.rows), 'row')}.", {"learned": len(self.rows)})


@verb("skip")
class SkipRequests(Feedback):
    """Decline label requests, which makes room for others."""

    rows: Numbers = Field(max_length=MOST_ROWS, description="The rows that were asked about.")

    def apply(self, stream: "StreamModel") -> Outcome:
        stream.detector.skip(self.rows)
        which = f"row {self.rows[0]}" if len(self.rows) == 1 else counted(len(self.rows), "request")
        return Outcome(f"Skipped {which}.", {"rows": self.rows})


@verb("rename")
class RenameClass(Feedback):
    """Rename a class, or merge it into another."""

    old: KnownClass
    new: Label = Field(description="Its new label. If that is taken, the two become one.")

    def apply(self, stream: "StreamModel") -> Outcome:
        old, new = _matched(stream, [self.old, self.new])
        does = "is merged into" if new != old and new in stream.detector.classes else "is now"
        stream.detector.rename(old, new)
        return _announced("class_renamed", f"Class {old} {does} {new}.", old=old, new=new)


@verb("forget")
class ForgetClass(Feedback):
    """Drop a class. If its rows come again, they are a new class."""

    label: KnownClass

    def apply(self, stream: "StreamModel") -> Outcome:
        (label,) = _matched(stream, [self.label])
        stream.detector.forget(label)
        return _announced("class_forgotten", f"Class {label} is forgotten.", label=label)


@verb("mark")
class MarkClass(Feedback):
    """Mark a class benign or hostile.

    Alerts then say which side a new group resembles.
    """

    label: KnownClass
    side: Annotated[
        Literal["benign", "hostile"], BeforeValidator(lambda side: str(side).lower())
    ] = Field(description="benign or hostile.")

    def apply(self, stream: "StreamModel") -> Outcome:
        from novelstream.applications.zero_day import mark

        (label,) = _matched(stream, [self.label])
        mark(stream.detector, label, self.side)
        return Outcome(f"Class {self.label} is marked {self.side}.", self.arguments())


@verb("accept")
class AcceptIncident(Feedback):
    """Close a monitor's incident, and take its new level as usual."""

    incident: Number = Field(description="The number in the alert.")

    def apply(self, stream: "StreamModel") -> Outcome:
        closing = stream.monitor.accept(self.incident).to_dict()
        return Outcome(f"Incident {self.incident} is accepted.", self.arguments(), (closing,))


def parse(name: Any, arguments: Mapping[str, Any]) -> Feedback:
    """The command with this verb, or a sentence on what is wrong with it."""
    check_choice("verb", name, VERBS)
    try:
        return VERBS[name].model_validate(arguments)
    except ValidationError as error:
        raise InputError(f"{name}: {complaint(error.errors())}") from None


def from_message(message: Mapping[str, Any]) -> Feedback:
    """A command from one object: its `verb` and its arguments, or one of four short forms."""
    match message:
        case {"verb": name, **arguments}:
            return parse(name, arguments)
        case {"row": row, "label": label}:
            return parse("teach", {"rows": [row], "labels": [label]})
        case {"id": key, "label": label}:
            return parse("teach", {"ids": [key], "times": [message.get("time")], "labels": [label]})
        case {"group": group, "label": label}:
            return parse("name", {"group": group, "label": label})
        case {"group": group, "dismiss": True}:
            return parse("dismiss", {"group": group})
    raise InputError(
        f'give a "verb" ({", ".join(VERBS)}), or a "label" with "row", "id" or "group"'
    )


def complaint(errors: Any) -> str:
    """The first of pydantic's errors, as a sentence."""
    steps, cause = errors[0]["loc"], errors[0]["msg"].removeprefix("Value error, ")
    names = [step for step in steps if isinstance(step, str) and step not in _NOT_FIELDS]
    entries = [f"entry {step + 1:,} of " for step in steps if isinstance(step, int)]
    subject = "".join(entries[:1]) + (repr(names[0]) if names else "the body")
    if "constrained-str" in steps:  # a branch of `Label`
        return f"{subject} should be a whole number, or text of 1 to {LONGEST_LABEL} characters"
    if verdict := _VERDICTS.get(errors[0]["type"]):
        return f"{subject} {verdict}"
    _, should, rest = cause.partition(" should ")
    return subject + should + rest if should else cause


def _matched(stream: "StreamModel", labels: list[Any]) -> list[Any]:
    from novelstream.io.labels import match_labels

    classes = stream.detector.classes
    padded = {each for each in set(labels) - set(classes) if isinstance(each, str)}
    return match_labels([each.strip() if each in padded else each for each in labels], classes)


def _announced(kind: str, text: str, **details: Any) -> Outcome:
    return Outcome(text, details, ({"kind": kind, "text": text, "severity": "info"} | details,))
