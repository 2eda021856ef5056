"""Show a group or a row to a person: its typical examples, and what sets it apart."""

from typing import TYPE_CHECKING, Any

import numpy as np

from novelstream.arrays import Floats, Integers, Mask
from novelstream.core.groups import SAMPLE, Tracked
from novelstream.core.reasons import MOST_REASONS, explain
from novelstream.neighbours import squared_distances
from novelstream.tables.rows import Rows
from novelstream.verdicts import KNOWN, STATUSES, Explanation, Group, Neighbour, NovelClass, Reason
from novelstream.wording import counted

if TYPE_CHECKING:
    from novelstream.core.session import Session

EXAMPLES = 5
_LATELY = 2000  # rows searched for what a class looks like now
_ORDINARY = 0.2  # the p-value above which a row may stand for its class
_OUTGROWN = 1.5  # times its size at the alert, from which a group's examples are chosen afresh
_QUOTED = 2  # reasons in an alert's line of text


def alert(session: "Session", group: Tracked, now: int) -> NovelClass:
    """The event for a group that has just been announced. The group keeps the examples shown."""
    group.shown, group.shown_of = typical(session, group), group.size
    seen = describe(session, group, now)
    told = "; ".join(reason.text for reason in seen.reasons[:_QUOTED])
    size = counted(seen.size, "row")
    text = f"New class in group {seen.id}: {size}, nearest to {seen.nearest_class}; {told}"
    return NovelClass(
        *("novel_class", int(now), seen.id, seen.rows, seen.examples, seen.example_rows),
        *(seen.nearest_class, seen.columns, seen.reasons, seen.since, " ".join(text.split())),
    )


def describe(session: "Session", group: Tracked, now: int) -> Group:
    """A group as it is when the row `now` has arrived."""
    sample, shown = session.history.take(np.sort(group.sample)), typical(session, group)
    if logs := session.templates_of(group.id):
        reasons = logs.reasons(group.id, now)[:MOST_REASONS]
    else:
        reasons = _reasons(session, sample.rows, group.nearest_code, now, group.members)
    if session.flows:
        reasons = session.flows.reasons(session.schema, group.id, sample.rows, reasons)
    return Group(
        id=group.id,
        size=group.size,
        first_row=group.first_row,
        last_row=group.last_row,
        rows=group.members.tolist(),
        examples=session.schema.to_records(session.history.take(np.array(shown)).rows),
        example_rows=shown,
        nearest_class=session.classes.labels[group.nearest_code],
        columns=[reason.column for reason in reasons],
        reasons=reasons,
        novelty=float(sample.scores[:, 0].mean()),
        since=_time_of(session, group.first_row),
    )


def typical(session: "Session", group: Tracked) -> list[int]:
    """The members that are nearest to the others, most typical first."""
    if logs := session.templates_of(group.id):  # a line of each template, and then any others
        firsts = [row for row in logs.first_rows(group.id).tolist() if row <= group.last_row]
        return list(dict.fromkeys([*firsts, *group.sample.tolist()]))[:EXAMPLES]
    if group.size < _OUTGROWN * group.shown_of:
        return list(group.shown)
    key = group.sample.tobytes()
    if session.typical.get(group.id, (b"",))[0] != key:
        rows = np.sort(group.sample)
        session.typical = {id: v for id, v in session.typical.items() if id in session.groups.open}
        session.typical[group.id] = key, by_typicality(session, rows)[:EXAMPLES]
    return session.typical[group.id][1].tolist()


def by_typicality(session: "Session", rows: Integers) -> Integers:
    """Remembered rows, from the nearest to the others to the farthest."""
    points = session.encoder.encode(session.history.take(rows).rows)
    matrix = np.ascontiguousarray(points.to_matrix())
    return rows[np.argsort(np.sqrt(squared_distances(matrix, matrix)).sum(axis=1), kind="stable")]


def explain_row(session: "Session", row: int) -> Explanation:
    """Why a remembered row got its verdict."""
    block, labels = session.history.take(np.array([row])), session.classes.labels
    (code, status, group), (novelty, p_value, confidence) = block.answers[0], block.scores[0]
    reasons = _reasons(session, block.rows, code, row, np.array([row]))
    near = session.method.nearest(row, session.encoder.encode(block.rows))
    return Explanation(
        *(row, labels[code], STATUSES[status], int(group)),
        *(float(novelty), float(p_value), float(confidence)),
        [Neighbour(other if other >= 0 else None, labels[its], gap) for other, its, gap in near],
        [reason.column for reason in reasons],
        reasons,
        session.schema.to_records(block.rows)[0],
    )


def ordinary(answers: Integers, scores: Floats) -> Mask:
    """Which rows may stand for the class that they were given."""
    return (answers[:, 1] == KNOWN) & (scores[:, 1] > _ORDINARY)


def _time_of(session: "Session", row: int) -> Any:
    clock = session.echoed[1]
    return session.history.take(np.array([row])).rows.others[clock][0] if clock else None


def _reasons(session: "Session", rows: Rows, code: int, now: int, own: Integers) -> list[Reason]:
    """Against the class as it is now, since it may have drifted; else as it was taught."""
    start = max(now - _LATELY, session.history.oldest)
    answers, scores = session.history.verdicts(start, max(now + 1, start))
    is_usual = (answers[:, 0] == code) & ordinary(answers, scores)
    is_usual[own[(own >= start) & (own <= now)] - start] = False
    places = np.flatnonzero(is_usual)
    if len(places) >= SAMPLE:
        spread = np.linspace(0, len(places) - 1, SAMPLE).astype(np.int64)
        return explain(session.schema, rows, session.history.take(start + places[spread]).rows)
    return explain(session.schema, rows, session.portraits.of(code) or rows)
