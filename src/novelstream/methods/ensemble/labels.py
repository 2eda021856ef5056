"""Labels on their way to the next model, and the stand-in that uses them meanwhile."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from novelstream.arrays import Integers, Mask, Matrix
from novelstream.methods.ensemble.clustering import follow_leaders
from novelstream.methods.ensemble.learner import Assessment, Chunk
from novelstream.methods.ensemble.spheres import Spheres
from novelstream.storage.state import Stored, within

MOST_NAMED = 300  # spheres
NAMED_DEVIATIONS = 1.3  # a group's own wider radius would hide the next class behind it


class LabelBuffer(Stored, tag="ensemble.labels"):
    """Up to `capacity` labelled rows, in the order taught.

    Row -1 was never processed, and the members of a named group have minus its id.

    The papers learn only from whole chunks, which at one label in a hundred would take 200,000
    rows. So the rows marked urgent, and named groups, also make up an interim model.
    """

    count: int
    unused: bool
    rows: Annotated[Integers, "capacity"]
    classes: Annotated[Integers, "capacity"]
    points: Annotated[Matrix, "capacity", "axes"]
    urgent: Annotated[Mask, "capacity"]
    named: list[Spheres]
    reach: float  # the radius of the learner's spheres
    interim_reach: float  # the same when the interim model's labels last changed
    trained_through: int
    transient = ("_interim",)

    def __init__(self, capacity: int, width: int) -> None:
        self.count = 0
        self.unused = False  # whether any has come since a model was trained
        self.rows, self.classes = np.zeros((2, capacity), np.int64)
        self.points = np.zeros((capacity, width), np.float32)
        self.urgent = np.zeros(capacity, bool)
        self.named = []
        self.reach = self.interim_reach = 1.0
        self.trained_through = -1  # the last row of the last chunk
        self.restore()

    def invariants(self) -> dict[str, bool]:
        return {"count": within(self.count, len(self.rows))}

    def restore(self) -> None:
        self._interim: list[Spheres] | None = None

    @property
    def room(self) -> int:
        return len(self.rows) - self.count

    def scarce(self, rows: Integers) -> Mask:
        """Whether each next label is one of few, and not part of a labelled stretch of stream."""
        gathered = self.count + 1 + np.arange(len(rows))
        return (rows < 0) | (2 * gathered < np.abs(rows - self.trained_through))

    def add(self, rows: Integers, points: Matrix, classes: Integers, urgent: Mask) -> None:
        place = slice(self.count, self.count + len(rows))
        self.rows[place], self.points[place] = rows, points
        self.classes[place], self.urgent[place] = classes, urgent
        self.count, self.unused = self.count + len(rows), True
        if urgent.any():
            self._outdate_interim()

    def add_named(self, spheres: Spheres, code: int) -> None:
        """Take a group's spheres as a class. They are tagged with the group's id."""
        spheres = replace(spheres.as_class(code), tags=spheres.classes)
        spheres = spheres.reaching(NAMED_DEVIATIONS).widened(self.reach)
        self.named = [Spheres.stack([*self.named, spheres])[-MOST_NAMED:]]
        self._outdate_interim()

    def withdraw(self, group: int) -> None:
        """Drop what naming a group added."""
        self.classes[self.rows == -group] = -1
        self.named = [one[one.tags != group] for one in self.named if (one.tags != group).any()]
        self._outdate_interim()

    def erase(self, first: int, count: int) -> None:
        """Drop `count` labels from the place `first` on. Any that they corrected hold again."""
        self.rows[first : first + count] = self.classes[first : first + count] = -1
        if first + count == self.count:
            self.count = first
        self._outdate_interim()

    def interim(self) -> list[Spheres]:
        """The interim model, as a list that is empty if there is none."""
        if self._interim is None:
            parts = list(self.named)
            if len(urgent := (current := self._current())[self.urgent[current]]):
                points, classes = self.points[urgent], self.classes[urgent]
                members = follow_leaders(points, classes, self.interim_reach)
                taught = Spheres.of(points, members, classes)
                parts.append(replace(taught, radii=np.maximum(taught.radii, self.interim_reach)))
            self._interim = [Spheres.stack(parts)] if parts else []
        return self._interim

    def overrule(self, points: Matrix, first: Assessment) -> Assessment:
        """A learner's assessment, or the interim model's for rows that are nearer to that."""
        if not (interim := self.interim()):
            return first
        second = Assessment.by_nearest(interim[0], *interim[0].nearest(points))
        nearer = second.distance < first.distance
        return Assessment(
            np.where(nearer, second.classes, first.classes),
            np.minimum(first.strangeness, second.strangeness),
            np.where(nearer, second.confidence, first.confidence),
            np.minimum(first.distance, second.distance),
        )

    def has(self, code: int) -> bool:
        named = any(code in spheres.classes for spheres in self.named)
        return named or code in self.classes[self._current()]

    def chunk(self) -> Chunk:
        current = self._current()
        rows = self.rows[current]
        complete = bool(len(rows) and rows.min() >= 0 and 2 * len(rows) > np.ptp(rows))
        return Chunk(
            self.points[current], self.classes[current], np.ones(len(rows), bool), complete
        )

    def take(self) -> Chunk:
        """Hand over the rows, and start afresh."""
        chunk = self.chunk()
        self.trained_through = int(self.rows[: self.count].max(initial=self.trained_through))
        self.count, self.named = 0, []
        self._outdate_interim()
        return chunk

    def recode(self, old: int, new: int) -> None:
        """Merge one class into another, or with -1 drop it."""
        self.classes[self.classes == old] = new
        merged = [spheres.merged(old, new) for spheres in self.named]
        self.named = [one[one.classes >= 0] for one in merged if (one.classes >= 0).any()]
        self._outdate_interim()

    def _outdate_interim(self) -> None:
        self._interim, self.interim_reach = None, self.reach

    def _current(self) -> Integers:
        """The positions of the labels that have not been corrected or forgotten."""
        rows, positions = self.rows[: self.count], np.arange(self.count)
        keys = np.where(rows < 0, -1 - positions, rows)[::-1]
        latest = np.sort(self.count - 1 - np.unique(keys, return_index=True)[1])
        return latest[self.classes[latest] >= 0]
