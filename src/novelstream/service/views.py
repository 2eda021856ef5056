"""What clients may read. Each `view` is a GET route, and runs on the worker's thread."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, TypeVar

from fastapi import Query

from novelstream.errors import InputError
from novelstream.io.writers import to_csv
from novelstream.runtime.feedback import Number
from novelstream.service.actions import LISTED
from novelstream.service.incidents import IncidentLog
from novelstream.service.messages import JSON
from novelstream.service.store import Store
from novelstream.verdicts import Group

_FOR_COMPARISON = 3  # rows of the nearest class, beside a question
_OF_A_CLASS = 8
_TOLD = ("kind", "text", "severity", "received", "event_id", "id", "undo")

Limit = Annotated[int, Query(ge=1, le=1000)]
Look = TypeVar("Look", bound=Callable[..., Any])
VIEWS: dict[str, tuple[Callable[..., Any], str]] = {}  # by path, each with its media type


def view(path: str, media_type: str = JSON) -> Callable[[Look], Look]:
    """Serve a function of the store. Its other parameters come from the path and the query."""

    def register(look: Look) -> Look:
        VIEWS[path] = look, media_type
        return look

    return register


@view("/v1/status")
def get_status(store: Store) -> dict[str, Any]:
    """`rows` is the count processed."""
    totals = store.actions.history.totals
    return store.stream.status() | {
        "changes": store.actions.notes["sequence"],
        "began": store.actions.notes.get("began"),
        "last_event": store.journal.last_event(),
        "last_received": totals["time"] or None,
        "flagged": {name: totals[name] for name in totals if name not in ("time", "rows")},
        "disk_error": store.disk_error,
    }


@view("/v1/verdicts")
def get_verdicts(
    store: Store, row: Annotated[list[Number], Query(max_length=1000)]
) -> dict[str, Any]:
    """The verdicts that earlier rows got, and their values. Expired rows are left out."""
    detector = store.stream.detector
    values = {each: found for each, found in zip(row, detector.recall(row), strict=True) if found}
    # A frame holds a mixture of integer and string labels as strings.
    labels = {str(label): label for label in detector.classes}
    verdicts = [
        verdict | {"label": labels.get(str(verdict["label"])), "values": values[verdict["row"]]}
        for verdict in detector.recall_verdicts(list(values)).to_dicts()
    ]
    return {"verdicts": verdicts}


@view("/v1/verdicts/{row}/explanation")
def explain_verdict(store: Store, row: Number) -> dict[str, Any]:
    """Why a remembered row got its verdict: its nearest labelled rows, and the telling columns."""
    explained = store.stream.detector.explain(row)
    return asdict(explained) | {"neighbours": [each._asdict() for each in explained.neighbours]}


@view("/v1/questions")
def get_questions(store: Store, limit: Limit = 50, examples: Number = 5) -> dict[str, Any]:
    """What a person should answer next, most valuable first: groups, and single rows."""
    detector = store.stream.detector
    questions = [
        asdict(each) | {"examples": detector.recall(each.example_rows[:examples])}
        for each in detector.questions[:limit]
    ]
    return {"questions": questions}


@view("/v1/requests")
def get_requests(store: Store, limit: Limit = 200) -> dict[str, Any]:
    """The rows whose labels are wanted, each with its verdict and its values."""
    detector = store.stream.detector
    found = get_verdicts(store, detector.pending[:limit])["verdicts"]
    # Today's best guess, since classes may have come and gone.
    guesses = detector.predict([request["values"] for request in found]).tolist()
    requests = [request | {"label": guess} for request, guess in zip(found, guesses, strict=True)]
    return {"requests": requests}


@view("/v1/requests/{row}")
def get_request(store: Store, row: Number) -> dict[str, Any]:
    """The question on a row, with its explanation. It is refused once it has been answered."""
    detector = store.stream.detector
    asked = detector.request(row)
    usual = detector.class_examples(asked.nearest_class, _FOR_COMPARISON)
    return asdict(asked) | {"explanation": explain_verdict(store, row), "usual": usual}


@view("/v1/groups")
def get_groups(store: Store, limit: Limit = 200) -> dict[str, Any]:
    """The open groups, most urgent first."""
    return {"groups": store.stream.detector.groups[:limit]}


@view("/v1/groups/{group}")
def get_group(store: Store, group: Number) -> Group:
    """Any group that can be answered, announced or not."""
    return store.stream.detector.group(group)


@view("/v1/groups/{group}/review")
def review_group(store: Store, group: Number) -> dict[str, Any]:
    """A group with its typical, newest and least typical rows, and some of the nearest class."""
    detector = store.stream.detector
    described = detector.group(group)
    shown = {
        kind: {"rows": rows, "values": detector.recall(rows)}
        for kind, rows in detector.contrasts(group).items()
    }
    return {name: value for name, value in vars(described).items() if name != "rows"} | {
        "remembered": len(detector.member_rows(group)),
        "contrasts": shown,
        "usual": detector.class_examples(described.nearest_class, _FOR_COMPARISON),
    }


@view("/v1/groups/{group}/rows.csv", "text/csv")
def download_group(store: Store, group: Number) -> bytes:
    """Those of a group's rows that are remembered. No cell is a formula in a spreadsheet."""
    return to_csv(store.stream.detector.members(group, warn=False))


@view("/v1/classes")
def get_classes(store: Store, recent: bool = False) -> dict[str, Any]:
    """Each class's known rows between `edges`, over the whole stream or its latest rows."""
    summary = store.stream.detector.class_summary(recent=recent, examples=0)
    counted = [{"label": label, "counts": counts} for label, counts in summary.counts.items()]
    return {"edges": summary.edges, "classes": counted}


@view("/v1/classes/examples")
def get_class_examples(store: Store, label: str) -> dict[str, Any]:
    """Recent ordinary rows of a class, or else rows that it was taught with."""
    return {"examples": store.stream.detector.class_examples(label, _OF_A_CLASS)}


@view("/v1/incidents")
def get_incidents(store: Store) -> dict[str, Any]:
    """A monitor's open incidents, and then its latest and worst ended ones."""
    return {"incidents": incidents(store).listing()}


@view("/v1/incidents/{incident}")
def get_incident(store: Store, incident: Number) -> dict[str, Any]:
    """An incident, with the readings of its source's `metrics` around it."""
    return incidents(store).detail(incident)


@view("/v1/activity")
def get_activity(store: Store) -> dict[str, Any]:
    """The latest events and labels in brief, newest first, and which answers are `undoable`."""
    actions = store.actions
    latest = events(store, store.journal.last_event() - LISTED, LISTED)
    entries = sorted([*latest, *actions.unannounced], key=lambda entry: entry["received"])
    told = [{name: entry[name] for name in _TOLD if name in entry} for entry in entries[::-1]]
    return {"entries": told, "undoable": sorted(actions.undoable())}


@view("/v1/map")
def get_map(store: Store) -> dict[str, Any]:
    """Recent rows and groups' examples, laid out in two dimensions."""
    return {"points": store.stream.detector.map().to_dicts()}


@view("/v1/history")
def get_history(store: Store) -> dict[int, Any]:
    """Running counts of flagged rows, at three resolutions keyed by rows a point."""
    return store.actions.history.views()


@view("/v1/events")
def get_events(store: Store, after: Number = 0, limit: Limit = 100) -> dict[str, Any]:
    """The events whose `event_id` is above `after`, oldest first."""
    return {"events": events(store, after, limit)}


@view("/v1/events/counts")
def count_events(store: Store, after: Number = 0) -> dict[str, int]:
    """How many of the events whose `event_id` is above `after` there are of each kind."""
    return store.journal.count_events(after)


@view("/v1/model", "application/octet-stream")
def download_model(store: Store) -> bytes:
    """The present state as a model file, for a backup or for the library."""
    return store.stream.model.to_bytes()


def incidents(store: Store) -> IncidentLog:
    if not store.actions.incidents:
        raise InputError("only a monitor has incidents")
    return store.actions.incidents


def events(store: Store, after: int, limit: int) -> list[dict[str, Any]]:
    return [
        json.loads(body) | {"event_id": number}
        for number, body in store.journal.events(after, limit)
    ]
