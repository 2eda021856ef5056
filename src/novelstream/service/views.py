"""What clients may read, as plain values. Each function runs on the worker's thread."""

import json
from dataclasses import asdict
from typing import Any

from novelstream.errors import InputError
from novelstream.io.writers import to_csv
from novelstream.service.actions import LISTED
from novelstream.service.incidents import IncidentLog
from novelstream.service.store import Store
from novelstream.verdicts import Label

_FOR_COMPARISON = 3  # rows of the nearest class, beside a question
_OF_A_CLASS = 8
_TOLD = ("kind", "text", "severity", "received", "event_id", "id", "undo")


def status(store: Store) -> dict[str, Any]:
    totals = store.actions.history.totals
    return store.stream.status() | {
        "changes": store.actions.notes["sequence"],
        "began": store.actions.notes.get("began"),
        "last_event": store.journal.last_event(),
        "last_received": totals["time"] or None,
        "flagged": {name: totals[name] for name in totals if name not in ("time", "rows")},
        "disk_error": store.disk_error,
    }


def remembered(store: Store, rows: list[int]) -> list[dict[str, Any]]:
    """The verdict on arrival and the values of each row that the detector still remembers."""
    detector = store.stream.detector
    values = {row: found for row, found in zip(rows, detector.recall(rows), strict=True) if found}
    # A frame holds a mixture of integer and string labels as strings.
    labels = {str(label): label for label in detector.classes}
    return [
        verdict | {"label": labels.get(str(verdict["label"])), "values": values[verdict["row"]]}
        for verdict in detector.recall_verdicts(list(values)).to_dicts()
    ]


def requests(store: Store, limit: int) -> list[dict[str, Any]]:
    """Like `remembered`, but `label` is today's best guess: classes may have come and gone."""
    detector = store.stream.detector
    found = remembered(store, detector.pending[:limit])
    guesses = detector.predict([request["values"] for request in found]).tolist()
    return [request | {"label": guess} for request, guess in zip(found, guesses, strict=True)]


def questions(store: Store, limit: int, examples: int) -> list[dict[str, Any]]:
    """Each with the values of its first few `example_rows`, as `examples`."""
    detector = store.stream.detector
    return [
        asdict(each) | {"examples": detector.recall(each.example_rows[:examples])}
        for each in detector.questions[:limit]
    ]


def request(store: Store, row: int) -> dict[str, Any]:
    detector = store.stream.detector
    asked = detector.request(row)
    usual = detector.class_examples(asked.nearest_class, _FOR_COMPARISON)
    return asdict(asked) | {"explanation": explanation(store, row), "usual": usual}


def group_review(store: Store, number: int) -> dict[str, Any]:
    detector = store.stream.detector
    group = detector.group(number)
    shown = {
        kind: {"rows": rows, "values": detector.recall(rows)}
        for kind, rows in detector.contrasts(number).items()
    }
    return {name: value for name, value in vars(group).items() if name != "rows"} | {
        "remembered": len(detector.member_rows(number)),
        "contrasts": shown,
        "usual": detector.class_examples(group.nearest_class, _FOR_COMPARISON),
    }


def group_csv(store: Store, group: int) -> bytes:
    return to_csv(store.stream.detector.members(group, warn=False))


def classes(store: Store, recent: bool) -> dict[str, Any]:
    summary = store.stream.detector.class_summary(recent=recent, examples=0)
    counted = [{"label": label, "counts": counts} for label, counts in summary.counts.items()]
    return {"edges": summary.edges, "classes": counted}


def class_examples(store: Store, label: Label) -> dict[str, Any]:
    return {"examples": store.stream.detector.class_examples(label, _OF_A_CLASS)}


def incidents(store: Store) -> IncidentLog:
    if not store.actions.incidents:
        raise InputError("only a monitor has incidents")
    return store.actions.incidents


def activity(store: Store) -> dict[str, Any]:
    actions = store.actions
    latest = events(store, store.journal.last_event() - LISTED, LISTED)
    entries = sorted([*latest, *actions.unannounced], key=lambda entry: entry["received"])
    told = [{name: entry[name] for name in _TOLD if name in entry} for entry in entries[::-1]]
    return {"entries": told, "undoable": sorted(actions.undoable())}


def explanation(store: Store, row: int) -> dict[str, Any]:
    explained = store.stream.detector.explain(row)
    return asdict(explained) | {"neighbours": [each._asdict() for each in explained.neighbours]}


def events(store: Store, after: int, limit: int) -> list[dict[str, Any]]:
    return [
        json.loads(body) | {"event_id": number}
        for number, body in store.journal.events(after, limit)
    ]
