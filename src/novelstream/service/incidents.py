"""A monitor keeps no readings, so the service keeps those around each incident, for its plots."""

import json
from itertools import pairwise
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from novelstream.arrays import Floats
from novelstream.errors import InputError
from novelstream.io.writers import to_json
from novelstream.runtime.wire import Output, Record
from novelstream.verdicts import Severity

if TYPE_CHECKING:
    from novelstream.applications.metrics.monitor import Monitor, Scores

CONTEXT = 120  # readings of a series that are shown before an incident, and after it
_LEAST_CONTEXT = 8  # in a fleet too large for more
MOST_READINGS = 600  # of one series in one incident; past this they are thinned
MOST_CELLS = 1_000_000  # among the latest readings, and again among those of incidents
MOST_ENDED = 100
_ROW, _SECONDS, _SCORE, _VALUES = range(4)  # columns of a series' readings

Readings = dict[str, Floats]  # by series


class IncidentLog:
    """Its state is plain data among the model's checkpoints."""

    def __init__(self, monitor: "Monitor", notes: dict[str, Any]) -> None:
        self._monitor = monitor
        self._latest: Readings = notes.setdefault("latest", {})  # longest silent first
        # By id: the latest `event` as JSON, its `source`, `first` and `last` row, and `readings`.
        self._kept: dict[int, dict[str, Any]] = notes.setdefault("incidents", {})

    def add(self, output: Output) -> None:
        """Take note of judged rows, or of feedback, and of the incidents that came of it."""
        layout = self._monitor.layout
        fresh = self._read(output.scores) if output.count else {}
        for event in output.event_records():
            if event["kind"].startswith("incident"):
                kept = self._kept.pop(event["id"], None) or {"readings": {}}
                self._kept[event["id"]] = kept | {
                    "event": to_json(event).decode(),
                    "source": event["source"] or "",
                    "first": event["first_row"],
                    "last": event["last_row"] if event["kind"] == "incident_closed" else None,
                }
        by_source: dict[str, list[str]] = {}
        for series in fresh:
            by_source.setdefault(layout.split(series)[0], []).append(series)
        for kept in self._kept.values():
            for series in by_source.get(kept["source"], ()):
                _extend(kept, series, fresh[series])
        self._bound(fresh)

    def listing(self) -> list[Record]:
        """Open incidents, the gravest first; then ended ones, the latest first."""
        monitor = self._monitor
        ended = [
            json.loads(kept["event"]) for kept in self._kept.values() if kept["last"] is not None
        ]
        ended += [incident.to_dict() for incident in monitor.worst]
        found = {each["id"]: each | {"is_open": False} for each in ended}
        found |= {each.id: each.to_dict() | {"is_open": True} for each in monitor.incidents}
        return sorted(found.values(), key=_urgency, reverse=True)

    def detail(self, number: int) -> Record:
        """An incident with the course of every metric of its source, those responsible first."""
        incident = next((each for each in self.listing() if each["id"] == number), None)
        if incident is None:
            raise InputError(f"incident {number} is unknown, or no longer kept")
        layout, metrics = self._monitor.layout, {}
        is_dated = bool(layout.clock and layout.clock.is_dated)
        for series, readings in self._kept.get(number, {}).get("readings", {}).items():
            ticks = readings[:, _SECONDS] if layout.time else np.arange(float(len(readings)))
            readings, ticks = (part[np.argsort(ticks, kind="stable")] for part in (readings, ticks))
            for name, values in zip(layout.split(series)[1], readings[:, _VALUES:].T, strict=True):
                is_rate = layout.is_counter(name)
                metrics[name] = {
                    "name": name,
                    "is_rate": is_rate,
                    "rows": readings[:, _ROW].astype(np.int64),
                    "seconds": ticks if is_dated else None,
                    "values": _rates(values, ticks) if is_rate else values,
                }
        names = dict.fromkeys([*filter(metrics.__contains__, incident["columns"]), *metrics])
        return incident | {"metrics": [metrics[name] for name in names]}

    def _read(self, scores: "Scores") -> Readings:
        """Each series in these rows, after its latest earlier readings."""
        batch = scores.batch
        lines = np.column_stack([scores.row, batch.seconds, scores.score, batch.values])
        ends = [0, *np.bincount(batch.codes).cumsum().tolist()]
        lines = lines[np.argsort(batch.codes, kind="stable")]
        return {
            series: np.concatenate([self._latest.pop(series, lines[:0]), lines[start:stop]])
            for series, (start, stop) in zip(batch.series, pairwise(ends), strict=True)
        }

    def _bound(self, fresh: Readings) -> None:
        latest, room = self._latest, MOST_CELLS // (_VALUES + len(self._monitor.layout.values))
        depth = min(max(room // max(len(latest) + len(fresh), 1), _LEAST_CONTEXT), CONTEXT)
        latest |= {series: readings[-depth:].copy() for series, readings in fresh.items()}
        while len(latest) * _LEAST_CONTEXT > room:
            del latest[next(iter(latest))]
        ended = [number for number, kept in self._kept.items() if kept["last"] is not None]
        for number in ended[:-MOST_ENDED]:
            del self._kept[number]
        for kept in reversed(self._kept.values()):
            if (room := room - sum(map(len, kept["readings"].values()))) < 0:
                kept["readings"], kept["source"] = {}, None


def _urgency(incident: Record) -> tuple[int, int]:
    gravity = 1 + get_args(Severity).index(incident["severity"])
    return gravity * incident["is_open"], incident["id"]


def _extend(kept: dict[str, Any], series: str, readings: Floats) -> None:
    """Adds those of a series' readings that are new to an incident, and near it."""
    rows, before = readings[:, _ROW], kept["readings"].get(series)
    if before is None:
        before, start = readings[:0], max(int(rows.searchsorted(kept["first"])) - CONTEXT, 0)
    else:
        start = int(rows.searchsorted(before[-1, _ROW], "right"))
    stop = len(rows)
    if kept["last"] is not None:
        if (wanted := CONTEXT - int(np.sum(before[:, _ROW] > kept["last"]))) <= 0:
            return
        stop = max(start, int(rows.searchsorted(kept["last"], "right"))) + wanted
    kept["readings"][series] = _thinned(
        np.concatenate([before, readings[start:stop]]), kept["first"]
    )


def _thinned(readings: Floats, first_row: int) -> Floats:
    """Keeps the context, the newest, and the highest score of each of equal stretches between."""
    if len(readings) <= MOST_READINGS:
        return readings
    start = int(readings[:, _ROW].searchsorted(first_row))
    middle = readings[start:-CONTEXT]
    rows = middle[:, _ROW] - middle[0, _ROW]
    stretches = rows * (MOST_READINGS // 2 - CONTEXT) // (rows[-1] + 1)
    order = np.lexsort((-middle[:, _SCORE], stretches))
    peaks = order[np.unique(stretches[order], return_index=True)[1]]
    return np.concatenate([readings[:start], middle[peaks], readings[-CONTEXT:]])


def _rates(totals: Floats, ticks: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = np.diff(totals, prepend=np.nan) / np.diff(ticks, prepend=np.nan)
    return np.where(rates < 0, np.nan, rates)
