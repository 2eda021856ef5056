"""Zero-day alerts in an analyst's terms, for a `Detector` fitted on flows or on system calls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from novelstream.errors import InputError, check_choice
from novelstream.tables.network import layout_of
from novelstream.verdicts import Event, Label, NovelClass

if TYPE_CHECKING:
    from novelstream.detector import Detector

SIDES = ("benign", "hostile")
_COMMONEST = 5


@dataclass(frozen=True)
class ExplainedAlert(NovelClass, tag="zero-day.alert"):
    """A `novel_class` event, with who was involved and which side it resembles."""

    involved: dict[str, dict[str, int]] = field(default_factory=dict)  # the commonest, counted
    until: Any = None  # when the latest member began
    nearest_sides: dict[str, float] = field(default_factory=dict)  # shares of the members
    hint: str | None = None  # "benign" or "hostile", once classes are marked on both sides
    summary: list[str] = field(default_factory=list)  # all of this as lines of text


def mark(detector: "Detector", label: Label, side: str) -> None:
    """Record that a known class is benign or hostile. The mark is saved with the model."""
    check_choice("side", side, SIDES)
    if label not in detector.classes:
        known = ", ".join(map(str, detector.classes))
        raise InputError(f"there is no class {label!r}; the classes are {known}")
    detector.checkpoints.setdefault("sides", {})[str(label)] = side


def explain(detector: "Detector", event: Event) -> Event:
    """An `ExplainedAlert` for a recent event of a new class. Others come back unchanged."""
    if not isinstance(event, NovelClass):
        return event
    members = [row for row in detector.recall(event.rows) if row] or event.examples
    involved, summary = {}, []
    for plural, cells in _who(members).items():
        if counts := Counter(str(cell) for cell in cells if cell):
            involved[plural] = dict(counts.most_common(_COMMONEST))
            listed = ", ".join(f"{value} ({count})" for value, count in involved[plural].items())
            more = f" and {len(counts) - _COMMONEST:,} more" * (len(counts) > _COMMONEST)
            summary.append(f"{plural}: {listed}{more}")
    clocks = [column.name for column in detector.columns if column.kind == "time"]
    times = [row[name] for name in clocks for row in members if row.get(name) is not None]
    if len(times) > 1:
        summary.append(f"from {min(times)} to {max(times)}")
    sides, hint, sentence = _sides(detector, members)
    return ExplainedAlert(
        **vars(event),
        involved=involved,
        until=max(times, default=None),
        nearest_sides=sides,
        hint=hint,
        summary=[*summary, sentence],
    )


def _who(members: list[dict[str, Any]]) -> dict[str, Sequence[Any]]:
    columns = {name: [row.get(name) for row in members] for name in members[0]}
    if layout := layout_of(columns):
        parts = zip(*layout.contacts(columns), strict=True)
        return dict(zip(("clients", "servers", "services"), parts, strict=True))
    return {f"{name}s": columns.get(name, ()) for name in ("program", "thread")}


def _sides(
    detector: "Detector", members: list[dict[str, Any]]
) -> tuple[dict[str, float], str | None, str]:
    marks = detector.checkpoints.get("sides", {})
    nearest = Counter(map(str, detector.predict(members).tolist()))
    shares = {
        side: sum(count for label, count in nearest.items() if marks.get(label) == side)
        / len(members)
        for side in SIDES
    }
    sentence = "nearest classes: " + ", ".join(
        f"{label} ({marks.get(label, 'unmarked')}, {count / len(members):.0%})"
        for label, count in nearest.most_common(3)
    )
    # While only one side is known, everything is nearest to it, attacks included.
    contested = {marks.get(str(label)) for label in detector.classes} >= set(SIDES)
    hint = next((side for side in SIDES if contested and shares[side] > 0.5), None)
    return shares, hint, sentence + (f"; hint: {hint}" if hint else "")
