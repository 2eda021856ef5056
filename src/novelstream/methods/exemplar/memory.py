"""The rows that the method remembers, labelled or not, in order of arrival."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.base import Embedding
from novelstream.methods.exemplar import confidence, judging, novelty, records, scanning
from novelstream.methods.exemplar.records import (
    ALERT,
    CLASS,
    DISMISSED,
    FEATURES,
    FIRST_CLASS_STRATUM,
    FREE,
    GROUP,
    GROUPS,
    NONE,
    OWN_LINK,
    ROW,
    STATE,
    TUNING,
    WINDOWS,
    Graph,
    Records,
)
from novelstream.methods.exemplar.store import PointStore, compacted, extended
from novelstream.methods.exemplar.tuning import Tuning
from novelstream.search.index import Index
from novelstream.storage.state import Stored, within
from novelstream.tables.points import Points

RECENT = 2048  # rows that are never forgotten to make room
KEPT_LABELS, _KEPT_ROWS = 3 / 4, 2 / 3  # of the capacity, when room is made
_LEAST_ROOM = 100
_HELD_OUT = 2000  # labelled rows that p-values are drawn from
# Places in the state, seen as plain integers: those are read ten times as fast as its fields.
_COUNT, _LABELLED = (dict(STATE.fields or {})[name][1] // 8 for name in ("count", "labelled"))
_JITTER = 1e-4  # of the typical coordinate


def turns(kinds: Integers) -> Integers:
    """An order in which the kinds take turns, each keeping its own order."""
    order = np.argsort(kinds.astype(np.int16), kind="stable")
    starts = np.append(0, np.cumsum(np.bincount(kinds)))
    turn = np.arange(len(order)) - starts[kinds[order]]
    return order[np.argsort(np.minimum(turn, 0xFFFF).astype(np.uint16), kind="stable")]


def newest_of_each(kinds: Integers, limit: int) -> Integers:
    """The latest positions of each kind, up to one quota for all, so that rare kinds stay."""
    return np.sort(len(kinds) - 1 - turns(kinds[::-1])[:limit])


def embed(embedding: Embedding, points: Points) -> Matrix:
    """C-contiguous float32, padded to the multiple of four columns that the index needs."""
    embedded = np.ascontiguousarray(embedding.transform(points), np.float32)
    spare = -embedded.shape[1] % 4
    return np.pad(embedded, ((0, 0), (0, spare))) if spare else embedded


class Memory(Stored, tag="exemplar.memory"):
    """Kernels get it as `graph`. When `room` or `room_for_labels` runs out, call `rebuild`."""

    embedding: Embedding
    capacity: int
    tuning: Tuning
    state: Annotated[Records, STATE, 1]
    rows: Annotated[Records, ROW, None]
    points: PointStore
    everything: Index
    labelled: Index
    most_labelled: int
    classes: Annotated[Records, CLASS, None]
    groups: Annotated[Records, GROUP, GROUPS]
    counts: Annotated[Floats, None, len(WINDOWS) + 1]
    held_out: Annotated[Floats, None]
    transient = ("embedded", "graph", "scratch", "_counters")

    def __init__(
        self, embedding: Embedding, capacity: int, tuning: Tuning, points: Points, codes: Integers
    ) -> None:
        """Remembers a warm-up, of which at least one row is labelled. Call `calibrate` next."""
        self.embedding, self.capacity, self.tuning = embedding, capacity, tuning
        self.state, self.groups = np.zeros(1, STATE), np.zeros(GROUPS, GROUP)
        self._counters, self.state["serial"] = self.state.view(np.int64), len(points)
        self.state["coefficients"] = confidence.first_coefficients(tuning)
        self.state["covariance"] = tuning.adaptation * np.eye(FEATURES)
        self.classes, self.held_out = np.zeros(codes.max() + 1, CLASS), np.zeros(1)
        self.classes["since"] = self.state["divided"] = NONE
        rows = self.rows = np.zeros(len(points), ROW)
        rows["serial"], rows["arrival"] = np.arange(len(rows)), np.arange(-len(rows), 0)
        rows["label"], rows["guess"] = codes, np.where(codes < 0, codes.max(), codes)
        rows[["group", "row", "answer", "request", "links", "blends"]] = NONE
        rows[["is_old", "weight", "lengths"]] = True, 1, np.inf
        rows["source"] = np.where(codes < 0, NONE, rows["serial"])
        self.points = PointStore(points)
        self._keep(np.arange(len(rows)), has_moved=True)
        self._index(np.zeros((2, len(rows)), np.int64), True, (None, None))

    def invariants(self) -> dict[str, bool]:
        state, size, classes = self.state[0], len(self.rows), len(self.classes)
        rows, count = self.rows[: state["count"]], int(state["count"])
        return {
            "state": 0 < count <= size
            and within(state["commonest"], classes)
            and within(state["blend"], len(records.BLENDS)),
            "rows": within(rows["label"], classes, NONE)
            and within(rows["guess"], classes)
            and within(rows["group"], GROUPS, NONE)
            and within(rows["subclass"], records.SUBCLASSES)
            and within(rows["stratum"], len(self.counts))
            and within(rows["links"], count, NONE)
            and within(rows["request"], count, NONE)
            and within(rows["source"], count, NONE),
            "points": self.points.holds(count, size),
            "groups": within(self.groups["onset"], count) and within(self.groups["code"], classes),
            "counts": len(self.counts) == FIRST_CLASS_STRATUM + classes,
            "held_out": len(self.held_out) > 0,
        }

    def restore(self) -> None:
        self._counters = self.state.view(np.int64)
        self._embed()
        judging.add_jitter(self.rows, self.state[0]["jitter"], self.embedded[: self.count])
        for index, room in [(self.everything, self.room), (self.labelled, self.room_for_labels)]:
            if not index.fits(self.count, self.embedded.shape[1], room):
                raise ValueError("an index of exemplar.memory does not fit its rows")
            index.attach(self.embedded)
        self._publish()

    @property
    def count(self) -> int:
        return self._counters.item(_COUNT)

    @property
    def room(self) -> int:
        return len(self.rows) - self.count

    @property
    def room_for_labels(self) -> int:
        return self.most_labelled - self._counters.item(_LABELLED)

    @property
    def used(self) -> Records:
        return self.rows[: self.count]

    def meet(self, highest: int, now: int) -> None:
        """Makes room for classes that are taught for the first time."""
        if highest >= (known := len(self.classes)):
            self.classes = extended(self.classes, highest + 1)
            self.classes["since"][known:] = now
            self.counts = extended(self.counts, FIRST_CLASS_STRATUM + highest + 1)
            self._publish()

    def members(self, group: int) -> Integers:
        """The slots of a group's rows."""
        onset = self.groups[group]["onset"]
        return onset + np.flatnonzero(self.rows["group"][onset : self.count] == group)

    def move(self, slots: Integers, group: int) -> None:
        """Puts rows in a group, or in NONE. Also for rows whose guess has changed."""
        self.rows["group"][slots] = group
        scanning.recount_all(self.graph, slots)

    def follow_label(self, slots: Integers, source: int, code: int) -> None:
        """Has a group's unlabelled rows guess `code`, as if a label were one step from each."""
        rows, state, tuning = self.rows, self.state[0], self.tuning
        slots = slots[rows["label"][slots] < 0]
        lengths = (rows["lengths"][slots, OWN_LINK].astype(float) / state["spacing"]).clip(max=1e6)
        cost = (lengths**2 + tuning.softening**2) ** tuning.sharpness
        rows["cost"][slots] = np.minimum(rows["cost"][slots], cost)
        rows["guess"][slots], rows["source"][slots] = code, source

    def place_of(self, group: int) -> int:
        """In the table, of the group with this id; or NONE."""
        is_it = (self.groups["id"] == group) & (self.groups["state"] != FREE)
        return int(is_it.argmax()) if is_it.any() else NONE

    def slots_of(self, serials: Integers) -> Integers:
        """NONE for a row that has been forgotten."""
        known = self.used["serial"]
        slots = np.minimum(np.searchsorted(known, serials), len(known) - 1)
        return np.where(known[slots] == serials, slots, NONE)

    def survivors(self) -> Integers:
        """The slots that a rebuild keeps: the latest, and the newest of each class and group."""
        rows, older = self.used, max(self.count - RECENT, 0)
        labels, states = rows["label"], self.groups["state"][rows["group"]]
        is_kept = np.ones(len(rows), bool)
        if np.count_nonzero(labels >= 0) >= self.capacity:
            labelled = np.flatnonzero(labels >= 0)
            is_kept[labelled] = False
            room = int(self.capacity * KEPT_LABELS)
            is_kept[labelled[newest_of_each(labels[labelled], room)]] = True
        if len(rows) >= self.capacity + 2 * RECENT:
            is_waiting = (rows["group"] >= 0) & ((states == ALERT) | (states == DISMISSED))
            classes = FIRST_CLASS_STRATUM + 2 * rows["guess"] + (labels >= 0)
            kinds = np.where(is_waiting, rows["group"], classes)
            candidates = np.flatnonzero(is_kept[:older])
            is_kept[:older] = False
            room = int(self.capacity * _KEPT_ROWS)
            is_kept[candidates[newest_of_each(kinds[candidates], room)]] = True
        return np.flatnonzero(is_kept)

    def rebuild(self, kept: Integers, has_moved: bool) -> Integers:
        """Forgets all but these slots, and makes room. Returns each old slot's new one, or NONE.

        The last entry is NONE too, so that NONE maps to itself.
        """
        places = np.full(self.count + 1, NONE)
        places[kept] = np.arange(len(kept))
        indexes = self.everything, self.labelled
        homes = np.stack([index.homes(self.count)[kept] for index in indexes])
        self._keep(kept, has_moved)
        if len(kept) < len(places) - 1:
            rows = self.used
            for field in ("source", "request", "links"):
                rows[field] = places[rows[field]]
            rows["lengths"][rows["links"] < 0] = np.inf
            onsets = np.searchsorted(kept, self.groups["onset"])
            self.groups["onset"] = np.minimum(onsets, len(kept) - 1)
        self._index(homes, has_moved, indexes)
        return places

    def calibrate(self, random: np.random.Generator) -> None:
        """Measures the scales that votes and novelty are in."""
        labels = self.used["label"]
        labelled = random.permutation(np.flatnonzero(labels >= 0))
        even = labelled[turns(labels[labelled])]
        self.held_out = novelty.measure_scales(self.graph, labelled[:_HELD_OUT], even, self.scratch)
        self._publish()

    def count_afresh(self) -> None:
        self.counts[:] = 0
        scanning.count_afresh(self.graph)

    def _keep(self, kept: Integers, has_moved: bool) -> None:
        """Sizes the arrays for as many rows again, within the capacity."""
        size, self.state["count"] = _next_limit(len(kept), self.capacity + 2 * RECENT), len(kept)
        self.rows = compacted(self.rows, size, kept)
        self.points.keep(kept, size)
        if not has_moved:
            self.embedded: Matrix = compacted(self.embedded, size, kept)
            return
        self._embed()
        embedded = self.embedded[: len(kept)]
        self.state["jitter"] = _JITTER * max(np.abs(embedded[-RECENT:]).mean(), 1e-2)
        judging.add_jitter(self.rows, self.state[0]["jitter"], embedded)

    def _index(self, homes: Integers, has_moved: bool, earlier: Sequence[Index | None]) -> None:
        """`homes` and `earlier` are of all rows, and of the labelled ones."""
        labels, slots = self.used["label"].copy(), np.arange(self.count)
        labelled = np.flatnonzero(labels >= 0)
        self.used["is_indexed"] = labels >= 0
        self.classes["labelled"] = np.bincount(labels[labelled], minlength=len(self.classes))
        self.state[["labelled", "commonest"]] = len(labelled), self.classes["labelled"].argmax()
        self.most_labelled = _next_limit(len(labelled), self.capacity)
        self.everything = Index(self.embedded, slots, homes[0], has_moved, self.room, earlier[0])
        self.labelled = Index(
            self.embedded, labelled, homes[1, labelled], has_moved, self.room_for_labels, earlier[1]
        )
        self.counts = np.zeros((FIRST_CLASS_STRATUM + len(self.classes), len(WINDOWS) + 1))
        self._publish()
        scanning.count_afresh(self.graph)

    def _embed(self) -> None:
        embedded = embed(self.embedding, self.points.take(slice(self.count)))
        self.embedded = extended(embedded, len(self.rows))
        self.scratch = records.make_scratch(embedded.shape[1])

    def _publish(self) -> None:
        self.graph = Graph(
            self.state,
            np.array([tuple(vars(self.tuning).values())], TUNING),
            self.rows,
            self.embedded,
            self.everything.cells,
            self.labelled.cells,
            self.classes,
            self.groups,
            self.counts,
            self.held_out,
        )


def _next_limit(count: int, capacity: int) -> int:
    return max(min(2 * count, capacity), count + _LEAST_ROOM)
