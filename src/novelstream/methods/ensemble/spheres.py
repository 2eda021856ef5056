"""Clusters reduced to a few numbers each: the papers' pseudopoints and micro-clusters."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.methods.ensemble.clustering import k_means, measure
from novelstream.search.columns import distances_to_columns, nearest_column
from novelstream.storage.state import Stored

FEWEST_MEMBERS = 3  # fewer say nothing about a radius
TINY = 1e-6  # the radius of a cluster of identical rows


@dataclass(frozen=True)
class Spheres(Stored, tag="ensemble.spheres"):
    """One entry per cluster in each array. Only `tags` is ever changed in place."""

    centres: Annotated[Matrix, "count", "axes"]
    radii: Annotated[Floats, "count"]  # a row farther than this from the centre is outside
    spreads: Annotated[Floats, "count"]  # the members' mean distance from the centre
    deviations: Annotated[Floats, "count"]  # their root-mean-square distance
    sizes: Annotated[Floats, "count"]
    classes: Annotated[Integers, "count"]  # the commonest among labelled members, else -1
    purity: Annotated[Floats, "count"]  # its share of them
    # The holder's own: which model it is part of, or when it was last used.
    tags: Annotated[Integers, "count"]

    @staticmethod
    def of(points: Matrix, members: Integers, classes: Integers | int, tag: int = 0) -> "Spheres":
        """The clusters numbered in `members`, without gaps. Each reaches its farthest member."""
        centres, measures, commonest = measure(points, members, np.full(len(points), classes))
        farthest, spreads, deviations, sizes, purity = measures
        radii = np.maximum(farthest * 1.001, TINY)  # so that rounding leaves no member outside
        tags = np.full(len(centres), tag)
        return Spheres(centres, radii, spreads, deviations, sizes, commonest, purity, tags)

    @staticmethod
    def of_class(
        points: Matrix, code: int, count: int, random: np.random.Generator, tag: int = 0
    ) -> "Spheres":
        """Up to `count` clusters of rows that share a class."""
        return Spheres.of(points, k_means(points, count, random), code, tag).sound()

    @staticmethod
    def stack(parts: "list[Spheres]") -> "Spheres":
        if len(parts) == 1:
            return parts[0]
        return Spheres(*(np.concatenate([getattr(one, name) for one in parts]) for name in _FIELDS))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, picked: Any) -> "Spheres":
        return Spheres(*(getattr(self, name)[picked] for name in _FIELDS))

    @cached_property
    def _columns(self) -> Matrix:
        return np.ascontiguousarray(self.centres.T)

    @cached_property
    def reach(self) -> float:
        """A typical radius, for clusters too small to have their own."""
        radii = self.radii[self.radii > TINY]
        return float(np.sort(radii)[len(radii) // 2]) if len(radii) else TINY

    def squared_distances(self, points: Matrix) -> Matrix:
        """(rows, spheres), to the centres."""
        return distances_to_columns(points, self._columns)

    def nearest(self, points: Matrix) -> tuple[Integers, Floats]:
        """Each row's nearest sphere, and the distance to its centre."""
        return nearest_column(points, self._columns)

    def sound(self) -> "Spheres":
        """Without clusters that have no label, or too few members unless their class would go."""
        large = self.sizes >= FEWEST_MEMBERS
        keep = large if large.all() else large | ~np.isin(self.classes, self.classes[large])
        keep &= self.classes >= 0
        return self if keep.all() else self[keep]

    def widened(self, reach: float) -> "Spheres":
        """With a radius of at least `reach` for tiny clusters, and a twentieth of it for all."""
        floor = np.where(self.sizes < FEWEST_MEMBERS, reach, reach / 20)
        return replace(self, radii=np.maximum(self.radii, floor))

    def reaching(self, deviations: float) -> "Spheres":
        """With radii of so many deviations, as in MINAS."""
        return replace(self, radii=np.maximum(deviations * self.deviations, TINY))

    def as_class(self, code: int) -> "Spheres":
        return replace(self, classes=np.full(len(self), code))

    def merged(self, old: int, new: int) -> "Spheres":
        return replace(self, classes=np.where(self.classes == old, new, self.classes))


_FIELDS = [field.name for field in fields(Spheres)]
