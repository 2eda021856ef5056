"""Where each group lies, so that it takes in later rows. Which rows those are, the core knows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers, Mask, Matrix
from novelstream.methods.ensemble.spheres import Spheres
from novelstream.neighbours import squared_distances
from novelstream.storage.state import Stored
from novelstream.verdicts import NO_GROUP

DEVIATIONS = 2  # the radius of a group's spheres
SPREADS_APART = 5  # the two halves of one even cloud are 3.5 of their own spreads apart
MOST_REGIONS = 100  # that claim rows, and as many that mute them; the longest unused goes
MOST_SPHERES = 30  # of one group
MOST_POINTS = 100  # kept, to train on when the group is named
SLEEP_AFTER = 4000  # rows; then only a whole cluster of outliers, not a lone row, can join


@dataclass
class Region(Stored, tag="ensemble.region"):
    spheres: Spheres  # their class is the group's id
    points: Annotated[Matrix, None, "axes"]  # the latest that fell in it
    used_at: int  # the end of the last period in which any did
    votes: Counter[int] = field(default_factory=Counter)  # classes taught for its rows


class Regions(Stored, tag="ensemble.regions"):
    """Regions by their group's id, and by what each does to a row that falls in it."""

    claiming: dict[int, Region]  # make it novel
    muting: dict[int, Region]  # keep it from the outlier buffer
    untrained: dict[int, Region]  # nothing: they wait for the next model to learn their class
    now: int
    transient = ("spheres", "awake", "_awake_ids")

    def __init__(self) -> None:
        self.claiming, self.muting, self.untrained, self.now = {}, {}, {}, 0
        self.restore()

    def restore(self) -> None:
        """Gather the spheres that rows are compared with."""
        regions, self._awake_ids = self.claiming | self.muting, self._recently_used()
        parts = [regions[group].spheres for group in self._awake_ids]
        self.spheres = self.awake = Spheres.stack(parts) if parts else None
        if len(parts) < len(regions):
            self.spheres = Spheres.stack([region.spheres for region in regions.values()])

    def claim(self, points: Matrix, known_distance: Floats) -> Integers:
        """The group whose region holds each row, and is nearer than any known class."""
        if self.awake is None:
            return np.full(len(points), NO_GROUP)
        nearest, distance = self.awake.nearest(points)
        held = (distance <= self.awake.radii[nearest]) & (distance < known_distance)
        return np.where(held, self.awake.classes[nearest], NO_GROUP)

    def match(
        self, clusters: Spheres, points: Matrix, members: Integers, known: Spheres
    ) -> tuple[Integers, Mask]:
        """The group that each cluster of outliers is part of, if any, and whether one is near.

        In many dimensions the spheres of distinct classes overlap, so a cluster must share a centre
        with the group, or reach it by its spread along the line between them, or be beside it and
        twice as far from any known class.
        """
        if self.spheres is None:
            return np.full(len(clusters), NO_GROUP), np.zeros(len(clusters), bool)
        nearest, gap = self.spheres.nearest(clusters.centres)
        both = clusters.deviations + self.spheres.radii[nearest] / DEVIATIONS
        lines = self.spheres.centres[nearest] - clusters.centres
        along = ((points - clusters.centres[members]) * lines[members]).sum(
            axis=1, dtype=np.float64
        )
        spread = np.sqrt(np.bincount(members, along**2) / clusters.sizes)  # times the gap
        joined = (2 * gap <= both) | (gap**2 <= SPREADS_APART * spread)
        joined |= (gap <= 1.5 * both) & (2 * gap < known.nearest(clusters.centres)[1])
        return np.where(joined, self.spheres.classes[nearest], NO_GROUP), gap <= both

    def extend(self, clusters: Spheres, reach: float) -> None:
        """Add each cluster to the group that is its class, if any, founding that if need be."""
        added = clusters.sound().reaching(DEVIATIONS).widened(reach)
        for group in sorted(set(added.classes.tolist())):
            spheres = added[added.classes == group]
            if region := self._find(group):
                spheres = Spheres.stack([region.spheres, spheres])
            else:
                _admit(self.claiming, group, region := Region(spheres, spheres.centres[:0], 0))
            region.spheres = spheres[-MOST_SPHERES:] if len(spheres) > MOST_SPHERES else spheres
            region.used_at = self.now
        self.restore()

    def observe(self, points: Matrix, groups: Integers, now: int) -> None:
        """Note the rows up to `now` that fell in regions."""
        self.now = now
        for group in set(groups.tolist()):
            if region := self._find(group):
                latest = np.concatenate([region.points, points[groups == group]])
                region.points, region.used_at = latest[-MOST_POINTS:], now
        if self._awake_ids != self._recently_used():
            self.restore()

    def move(self, group: int, to: dict[int, Region]) -> Region:
        """Give a region another job."""
        home = next(each for each in (self.claiming, self.muting, self.untrained) if group in each)
        _admit(to, group, region := home.pop(group))
        self.restore()
        return region

    def split(self, group: int, parts: dict[int, Matrix], reach: float) -> Region:
        """Replace a region by others, each given by some of its points. Returns the old one."""
        whole = self.claiming.pop(group)
        owners = np.repeat(list(parts), [len(points) for points in parts.values()])
        nearest = squared_distances(whole.points, np.concatenate([*parts.values()])).argmin(axis=1)
        for part, given in parts.items():
            points = np.concatenate([given, whole.points[owners[nearest] == part]])
            spheres = Spheres.of(points, np.zeros(len(points), np.int64), part)
            spheres = spheres.reaching(DEVIATIONS).widened(reach)
            _admit(self.claiming, part, Region(spheres, points[-MOST_POINTS:], whole.used_at))
        self.restore()
        return whole

    def join(self, parts: list[int], whole: Region) -> None:
        """The inverse of `split`."""
        for part in parts:
            self.claiming.pop(part, None)
        _admit(self.claiming, int(whole.spheres.classes[0]), whole)
        self.restore()

    def _find(self, group: int) -> Region | None:
        return self.claiming.get(group) or self.muting.get(group)

    def _recently_used(self) -> list[int]:
        regions = (self.claiming | self.muting).items()
        return [group for group, one in regions if one.used_at >= self.now - SLEEP_AFTER]


def _admit(regions: dict[int, Region], group: int, region: Region) -> None:
    if len(regions) == MOST_REGIONS:
        del regions[min(regions, key=lambda other: regions[other].used_at)]
    regions[group] = region
