"""Read-only looks at what a detector remembers, for notebooks, `inspect` and the review page."""

from copy import deepcopy
from typing import Any

import numpy as np
import polars as pl

from novelstream.arrays import Integers
from novelstream.core.describing import by_typicality, ordinary, typical
from novelstream.core.groups import SAMPLE, Tracked
from novelstream.core.session import Session
from novelstream.core.timeline import FLAGS, Timeline
from novelstream.io.names import tidy_names
from novelstream.methods.base import ALERT, Judgement
from novelstream.tables.rows import Rows
from novelstream.tables.tables import as_frame
from novelstream.verdicts import UNKNOWN, ClassSummary, Label

_MAPPED = 600  # recent rows on the map
_BESIDE_TYPICAL = 3  # of a group's newest members, and of its least typical
_COMPARED = 200  # of its latest members, among which and its sample the least typical are sought


def recall(session: Session, rows: Integers) -> list[dict[str, Any] | None]:
    remembered = session.is_remembered(rows)
    if not remembered.any():
        return [None] * len(rows)
    records = iter(session.schema.to_records(session.history.take(rows[remembered]).rows))
    return [next(records) if found else None for found in remembered]


def recall_verdicts(session: Session, rows: Integers) -> pl.DataFrame:
    rows = rows[session.is_remembered(rows)]
    if not len(rows):
        return session.verdicts(rows, session.schema.read([]), []).to_polars()
    block = session.history.take(rows)
    judgement = Judgement(block.answers, block.scores, [], [])
    return session.verdicts(rows, block.rows, [judgement]).to_polars()


def member_rows(session: Session, group: Tracked) -> Integers:
    """All the members that are still remembered, in order."""
    recent = session.groups.rows_since(group, session.history.oldest)
    rows = np.unique(np.concatenate([recent, group.members, group.sample]))
    return rows[session.is_remembered(rows)]


def members(session: Session, group: Tracked) -> pl.DataFrame:
    rows = member_rows(session, group)
    records = session.schema.to_records(session.history.take(rows).rows)
    cells = as_frame(records, {name for record in records for name in record})
    cells.columns = tidy_names(["row", *cells.columns])[1:]
    return pl.DataFrame([pl.Series("row", rows), *cells])


def contrasts(session: Session, group: Tracked) -> dict[str, list[int]]:
    rows, shown = member_rows(session, group), typical(session, group)
    newest = np.setdiff1d(rows, shown)[::-1][:_BESIDE_TYPICAL].tolist()
    odd = by_typicality(session, np.union1d(rows[-_COMPARED:], group.sample))[::-1]
    least = odd[~np.isin(odd, shown)][:_BESIDE_TYPICAL].tolist()
    return {"typical": shown, "newest": newest, "least typical": least}


def class_summary(session: Session, recent: bool, examples: int) -> ClassSummary:
    history, watcher, classes = session.history, session.watcher, session.classes
    timeline = Timeline() if recent else deepcopy(watcher.timeline)
    if (start := history.oldest if recent else watcher.rows) < history.count:
        timeline.add(start, history.verdicts(start, history.count)[0])
    edges = timeline.edges()
    lines = timeline.counts[:, : len(edges) - 1]
    counts = {label: np.zeros(len(edges) - 1, np.int64) for label in classes.known()}
    for label, line in zip(classes.labels, lines[FLAGS:], strict=False):
        if label in counts:  # a merged class has several lines, and a forgotten one is left out
            counts[label] += line
    unknown, novel = lines[:FLAGS].tolist()
    shown = {label: class_examples(session, label, examples) for label in counts if examples}
    return ClassSummary(
        edges, {k: line.tolist() for k, line in counts.items()}, unknown, novel, shown
    )


def class_examples(session: Session, label: Label, count: int) -> list[dict[str, Any]]:
    """Its latest ordinary rows, and if those are too few, rows that it was taught with."""
    history, code, parts = session.history, session.classes.find(label), []
    if history.count:
        answers, scores = history.verdicts(history.oldest, history.count)
        is_own = (answers[:, 0] == code) & ordinary(answers, scores)
        rows = history.oldest + np.flatnonzero(is_own)
        rows = rows[~session.groups.are_grouped(rows)][::-1][:count]
        parts += [history.take(rows).rows] if len(rows) else []
    parts += [portrait[:count]] if (portrait := session.portraits.of(code)) else []
    return [record for part in parts for record in session.schema.to_records(part)][:count]


def strangest(session: Session, count: int) -> list[int]:
    history = session.history
    if not history.count:
        return []
    start = history.oldest
    block = history.span(start, history.count)
    places = np.flatnonzero(block.answers[:, 1] == UNKNOWN)
    rows = start + places[np.argsort(-block.scores[places, 0], kind="stable")]
    for group in [*session.groups.open.values(), *session.groups.closed.values()]:
        if group.why == ALERT or group.state == "answered":
            rows = rows[~np.isin(rows, group.members)]
    return rows[:count].tolist()


def draw_map(session: Session) -> pl.DataFrame:
    """The first two principal components of the embedding."""
    count = session.history.count
    groups = {key: each for key, each in session.groups.open.items() if each.why == ALERT}
    recent = np.unique(np.linspace(max(count - 3000, 0), count - 1, min(count, _MAPPED), dtype=int))
    for followed in groups.values():
        recent = np.setdiff1d(recent, followed.members)
    frames = [recall_verdicts(session, recent).select("row", "label", "status", "group")]
    parts = [session.history.take(recent).rows] if len(recent) else []
    for group, followed in groups.items():
        rows = np.union1d(followed.sample, followed.members[-SAMPLE:])
        rows = rows[session.is_remembered(rows)]
        label = session.classes.decode(np.full(len(rows), followed.nearest_code)).tolist()
        columns = {"row": rows, "label": label, "status": "novel", "group": group}
        frames.append(pl.DataFrame(columns, strict=False).cast(frames[0].schema))
        parts.append(session.history.take(rows).rows)
    plane = np.zeros((sum(map(len, parts)), 2))
    if len(plane) > 1:
        embedded = session.method.embed(session.encoder.encode(Rows.stack(parts))).astype(float)
        embedded -= np.median(embedded, axis=0)
        # Distances past the usual are compressed, or a few outliers would take up the whole map.
        lengths = np.linalg.norm(embedded, axis=1, keepdims=True) + 1e-12
        usual = np.quantile(lengths, 0.8)
        embedded *= np.minimum(
            1, usual * (1 + 0.5 * np.log(np.maximum(lengths / usual, 1))) / lengths
        )
        axes = np.linalg.svd(embedded, full_matrices=False)[2][:2]
        # An axis has no sign of its own; fixing one keeps the map from flipping between looks.
        axes *= np.sign(axes.sum(axis=1, keepdims=True) + 1e-12)
        plane[:, : len(axes)] = embedded @ axes.T
    return pl.concat(frames).with_columns(x=plane[:, 0], y=plane[:, 1])
