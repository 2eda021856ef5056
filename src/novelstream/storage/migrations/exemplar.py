"""Format 1's default method had another design. Today's relearns from its rows and its groups."""

import numpy as np
from scipy.sparse import csr_array

from novelstream.storage.saved import Saved

_KEPT = ("capacity", "settings", "embedding", "random", "next_group", "embeddings")
_REPEATS = 8
_LIMIT = 4.0  # of a scaled number


def migrate(model: Saved) -> None:
    scalers = {s["method"]: s["encoder"]["scaler"] for s in model.find("core.session")}
    for method in model.find("exemplar.exemplar"):
        fields = {name: method[name] for name in _KEPT if name in method}
        if "memory" in method:
            lessons = fields["lessons"] = _lessons(method)
            limits = scalers[method]["parameters"][3]
            reached = np.abs(lessons["points"]["dense"][:, : len(limits)]).max(axis=0)
            limits[reached < _LIMIT] = np.inf  # elsewhere, a learned row is at the cap
        method.become(
            method.tag,
            tuning=Saved("exemplar.tuning"),
            asking=Saved("exemplar.asking"),
            gate=Saved("exemplar.gate", answered=np.empty((0, 4)), first_row=-1000),
            chosen_opinion=None,
            **fields,
        )


def _lessons(method: Saved) -> Saved:
    books, alerts, suspects = method["books"], method["alerts"], method["pool"]["suspects"]
    exemplars = method["memory"]["exemplars"][: books["dials"]["exemplars"][0]]
    numbers, ledger = np.full(len(exemplars), -1), books["ledger"]
    is_taught = (ledger["exemplar"] >= 0) & (ledger["row"] >= 0)
    numbers[ledger["exemplar"][is_taught]] = ledger["row"][is_taught]
    # An exemplar came from the named group with its `group`, or the dismissed one with minus that.
    labelled, origins = np.flatnonzero(exemplars["code"] >= 0), exemplars["group"]
    states = {key: ("open", alert["nearest"]) for key, alert in alerts["open"].items()}
    for place in labelled[origins[labelled] != 0].tolist():
        origin = int(origins[place])
        if origin < 0 or origin in alerts["answered"]:
            states[abs(origin)] = (
                "named" if origin > 0 else "dismissed",
                int(exemplars["code"][place]),
            )
    states = dict(list(states.items())[:256])
    members = np.flatnonzero(np.isin(suspects["group"], list(alerts["open"])))
    exemplars, none = exemplars[labelled], np.full(len(members), -1)
    groups = np.where(np.isin(abs(exemplars["group"]), list(states)), abs(exemplars["group"]), -1)
    columns = {
        "classes": (np.where(exemplars["group"] < 0, -1, exemplars["code"]), none),
        "arrivals": (exemplars["seen"], suspects["row"][members]),
        "numbers": (numbers[labelled], suspects["row"][members]),
        "groups": (groups, suspects["group"][members]),
    }
    order = np.argsort(np.concatenate(columns["arrivals"]), kind="stable")
    # Near copies were kept as one, but a row joins a group by how many members are near.
    copies = np.append(exemplars["copies"].clip(1), -none).astype(np.float64)
    repeats = np.where(np.concatenate(columns["groups"]) < 0, 1, copies.clip(max=_REPEATS))
    order = np.repeat(order, repeats[order].astype(int))
    shelves = (method["memory"]["shelf"], labelled), (method["pool"]["shelf"], members)
    dense, buckets, weights = (
        np.concatenate([shelf[name][places] for shelf, places in shelves])[order]
        for name in ("dense", "buckets", "weights")
    )
    return Saved(
        "exemplar.lessons",
        now=method["now"],
        points=Saved(
            "tables.points", dense=dense, sparse=_tokens(buckets, weights, method["sparse_width"])
        ),
        copies=(copies / repeats)[order],
        states=states,
        since=books["classes"]["since"].copy(),
        **{name: np.concatenate(parts)[order].astype(np.int64) for name, parts in columns.items()},
    )


def _tokens(buckets: np.ndarray, weights: np.ndarray, width: int) -> csr_array | None:
    """Rows were padded with weight 0, and one without tokens had bucket 0 at weight 1."""
    if not width:
        return None
    is_used = weights != 0
    is_used[:, 0] &= (buckets[:, 0] != 0) | (weights[:, 0] != 1)
    starts = np.append(0, np.cumsum(is_used.sum(axis=1))).astype(np.int32)
    return csr_array((weights[is_used], buckets[is_used], starts), shape=(len(weights), width))
