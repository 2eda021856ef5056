"""Format 1 kept a copy of each group's rows, and could take back only a name or a dismissal."""

from collections import deque
from typing import Any

import numpy as np
from scipy.sparse import vstack

from novelstream.storage.saved import Saved

_RING = 1 << 14
_FORMER = 800
_INTERVAL = 100_000.0


def migrate(model: Saved) -> None:
    for detector in model.find("core.detector"):
        detector["false_alert_interval"] = _INTERVAL
    for session in model.find("core.session"):
        history, groups, budget = session["history"], session["groups"], session["budget"]
        named, classes = session.pop("named"), session["classes"]
        budget["pending"] = dict.fromkeys(budget["pending"], 1.0)
        budget["former"] = deque(session.pop("answered"), _FORMER)
        followed = groups["open"] | groups["answered"]
        _keep(history, list(followed.values()))
        journal = []
        for number in groups["answered"]:
            answer = Saved("core.answer", number=-number, group=number, closed={number: "open"})
            answer["text"] = f"the answer to group {number}"
            if number in named:
                codes = {
                    key: code for key, code in classes["codes"].items() if code != named[number]
                }
                answer["classes"] = classes["labels"][: named[number]], codes
            journal.append(answer)
        parts = [(r, np.full(len(r["numbers"]), code)) for code, r in groups["portraits"].items()]
        portraits = Saved("core.portraits", parts=parts)
        session.update(portraits=portraits, journal=journal, events=[], revisions=[])
        owners = np.full(_RING, -1)
        for number, group in groups["open"].items():
            owners[group["members"][group["members"] > history["count"] - _RING] % _RING] = number
        groups.become(
            "core.groups",
            open={key: _tracked(each, "open") for key, each in groups["open"].items()},
            closed={key: _tracked(each, "answered") for key, each in groups["answered"].items()},
            owners=owners,
        )


def _tracked(followed: Saved, state: str) -> Saved:
    event = followed["event"]
    return Saved(
        "core.tracked",
        id=event["group"],
        why="alert",
        nearest_code=followed["nearest_code"],
        state=state,
        size=followed["size"],
        first_row=event["rows"][0],
        members=followed["members"],
        sample=followed["sample_rows"],
        shown=event["example_rows"],
        shown_of=followed["size"],
    )


def _keep(history: Saved, groups: list[Saved]) -> None:
    """Makes one block of the rows kept past the window, the groups' samples among them."""
    first = history["starts"][0] if history["starts"] else 0
    kept = {
        row: (b["rows"], 0, b["answers"][0], b["scores"][0]) for row, b in history["kept"].items()
    }
    for group in groups:
        verdict = [group["nearest_code"], 2, group["event"]["group"]], [group["novelty"], 0.0, 0.0]
        for place, row in enumerate(group["sample_rows"].tolist()):
            if row < first:
                kept.setdefault(row, (group["sample"], place, *verdict))
    history["kept_rows"], history["kept"] = np.array(sorted(kept), np.int64), None
    if kept:
        sources, places, answers, scores = zip(*map(kept.get, sorted(kept)), strict=True)
        rows = _gathered(list(zip(sources, places, strict=True)))
        history["kept"] = Saved(
            "core.block", rows=rows, answers=np.array(answers), scores=np.array(scores)
        )


def _gathered(picks: list[tuple[Saved, Any]]) -> Saved:
    first = picks[0][0]
    extras = [rows["extras"][place] if rows["extras"] else None for rows, place in picks]
    sparse = None
    if first["sparse"] is not None:
        sparse = vstack([rows["sparse"][[place]] for rows, place in picks], "csr")
    return Saved(
        "tables.rows",
        numbers=np.stack([rows["numbers"][place] for rows, place in picks]),
        others={
            name: [rows["others"][name][place] for rows, place in picks] for name in first["others"]
        },
        extras=extras if any(extras) else None,
        sparse=sparse,
    )
