"""The buffer of outliers, and what becomes of them: a group, a known class, or oblivion."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers, Mask, Matrix
from novelstream.methods.base import Announcement, Judgement, Revision
from novelstream.methods.ensemble.calibration import Calibration
from novelstream.methods.ensemble.clustering import k_means, strays
from novelstream.methods.ensemble.grouping import Grouping, Outliers
from novelstream.methods.ensemble.learner import Assessment, Learner
from novelstream.methods.ensemble.outcomes import Outcomes
from novelstream.methods.ensemble.regions import Regions
from novelstream.methods.ensemble.spheres import Spheres
from novelstream.methods.ensemble.surprise import Surprise
from novelstream.storage.state import Stored
from novelstream.verdicts import KNOWN, NO_GROUP, NOVEL, UNKNOWN


class Discovery(Stored, tag="ensemble.discovery"):
    """Every method that takes a `Judgement` adds its revisions and announcements to it."""

    grouping: Grouping
    outcomes: Outcomes
    calibration: Calibration
    regions: Regions
    surprise: Surprise
    rows: Annotated[Integers, "outliers"]
    points: Annotated[Matrix, "outliers", "axes"]
    fresh: int

    def __init__(
        self, grouping: Grouping, outcomes: Outcomes, calibration: Calibration, width: int
    ) -> None:
        self.grouping, self.outcomes, self.calibration = grouping, outcomes, calibration
        self.regions = Regions()
        self.surprise = Surprise(width, calibration.false_alarm_rate)
        self.rows = np.zeros(0, np.int64)
        self.points = np.zeros((0, width), np.float32)
        self.fresh = 0  # outliers since the buffer was last examined

    def observe(self, points: Matrix, claims: Integers) -> None:
        """Take the period that has just ended, with the region that each row fell in."""
        outcomes, place = self.outcomes, self.outcomes.latest(len(points))
        classes, status = outcomes.classes[place], outcomes.statuses[place]
        self.regions.observe(points, claims, outcomes.now)
        self.surprise.observe(points, np.where(status == KNOWN, classes, -1))
        lone = np.flatnonzero((status == UNKNOWN) & (claims == NO_GROUP))
        self.fresh += len(lone)
        self.rows = np.concatenate([self.rows, outcomes.now - len(points) + lone])
        self.points = np.concatenate([self.points, points[lone]])

    def retest(self, assessment: Assessment, judgement: Judgement) -> None:
        """Take a changed model's view of the buffer, and release the rows it now explains."""
        self.outcomes.classes[self.rows % self.outcomes.size] = assessment.classes
        explained = assessment.strangeness <= self.calibration.limit
        self._revise(self.rows[explained], KNOWN, NO_GROUP, judgement)
        self._keep(~explained)

    def expire(self, judgement: Judgement) -> None:
        """Answer the rows whose deadline comes before the next period ends; drop the stale."""
        outcomes, sizes = self.outcomes, self.grouping.sizes
        ages, places = outcomes.now - self.rows, self.rows % outcomes.size
        keep = (ages <= sizes.lifespan) & (outcomes.truth[places] < 0)
        keep[: -self.grouping.capacity] = False
        if sizes.deadline:
            due = ~keep | (ages + self.grouping.period > sizes.deadline)
            self._revise(self.rows[due], KNOWN, NO_GROUP, judgement)
        self._keep(keep)

    def examine(
        self, learner: Learner, known: Spheres, new_group: Callable[[], int], judgement: Judgement
    ) -> bool:
        """Look for new classes, and say whether the learner has absorbed any outliers."""
        outcomes, fewest = self.outcomes, self.grouping.fewest
        if len(self.rows) < fewest or self.fresh < max(len(self.rows) // 10, 1):
            return False
        self.fresh = 0
        strangeness = outcomes.strangeness[self.rows % outcomes.size]
        outliers = Outliers(self.points, strangeness, outcomes.now - self.rows)
        found = [one for one in self.grouping.find(outliers, known) if len(one) >= fewest]
        if not found:
            return False
        clusters, members, candidates = self._split(found)
        absorbed = learner.absorb(clusters)
        used = members >= 0
        groups, near = self.regions.match(clusters, self.points[used], members[used], known)
        credible = ~absorbed & self._credible(clusters, members, strangeness, near)
        groups[~credible] = NO_GROUP
        founded = False
        if (left := credible & (groups == NO_GROUP)).any():
            # One alert at a time: the other candidates may yet turn out to be part of this one.
            left &= candidates == np.bincount(candidates, clusters.sizes * left).argmax()
            rows = self.rows[_of_rows(left, members)]
            if founded := len(rows) >= fewest and len(rows := self._unanswered(rows)) > 0:
                groups[left] = group = new_group()
                nearest = int(np.bincount(outcomes.classes[rows % outcomes.size]).argmax())
                judgement.announcements.append(Announcement(outcomes.now, group, rows, nearest))
        joined = np.where(members >= 0, groups[members], NO_GROUP)
        extensions = _of_rows(absorbed, members)
        self._revise(self.rows[extensions], KNOWN, NO_GROUP, judgement)
        if (groups != NO_GROUP).any():
            self.regions.extend(replace(clusters, classes=groups), known.reach)
            if founded:  # it takes in earlier rows as it will later ones
                claimed = self.regions.claim(self.points, known.nearest(self.points)[1])
                joined = np.where((joined == NO_GROUP) & ~extensions, claimed, joined)
            self.regions.observe(self.points, joined, outcomes.now)
            for group in sorted(self.regions.claiming.keys() & joined.tolist()):
                self._revise(self.rows[joined == group], NOVEL, group, judgement)
        self._keep((joined == NO_GROUP) & ~extensions)
        return bool(absorbed.any())

    def _split(self, found: list[Integers]) -> tuple[Spheres, Integers, Integers]:
        """The candidates cut into clusters, each row's cluster or -1, each cluster's candidate."""
        members, candidates = np.full(len(self.rows), -1), list[int]()
        for candidate, positions in enumerate(found):
            if self.grouping.wary:
                positions = positions[~strays(self.points[positions], np.zeros_like(positions))]
            count, parts = len(positions) // self.grouping.part, np.zeros(1, np.int64)
            if count > 1:
                parts = k_means(self.points[positions], count, self.grouping.random)
            members[positions] = len(candidates) + parts
            candidates += [candidate] * (int(parts.max()) + 1)
        used = members >= 0
        said = self.outcomes.classes[self.rows[used] % self.outcomes.size].astype(np.int64)
        clusters = Spheres.of(self.points[used], members[used], said)
        return clusters, members, np.array(candidates)

    def _credible(
        self, clusters: Spheres, members: Integers, strangeness: Floats, near: Mask
    ) -> Mask:
        """Clusters that lie far beyond any known row, or where rows now come faster than before."""
        remote = np.bincount(members + 1, strangeness > self.calibration.remote)[1:]
        credible = (2 * remote > clusters.sizes) | (not self.grouping.wary)
        if not credible.all():
            credible |= self.surprise.busier(clusters, near)
        return credible

    def _unanswered(self, rows: Integers) -> Integers:
        return rows[self.outcomes.statuses[rows % self.outcomes.size] == UNKNOWN]

    def _revise(self, rows: Integers, status: int, group: int, judgement: Judgement) -> None:
        if len(rows := self._unanswered(rows)):
            outcomes, places = self.outcomes, rows % self.outcomes.size
            outcomes.statuses[places] = status
            for row, code in zip(rows.tolist(), outcomes.classes[places].tolist(), strict=True):
                judgement.revisions.append(Revision(outcomes.now, row, code, status, group))

    def _keep(self, keep: Mask) -> None:
        if not keep.all():
            self.rows, self.points = self.rows[keep], self.points[keep]


def _of_rows(chosen: Mask, members: Integers) -> Mask:
    """Which rows are in the chosen clusters."""
    return chosen[members] & (members >= 0)
