"""Turn the scan's clusters into groups, and grow, split and answer those."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from novelstream.arrays import Integers, Mask
from novelstream.methods.base import REACH, Announcement, Judgement, Revision
from novelstream.methods.exemplar import membership, scanning
from novelstream.methods.exemplar.drift import has_moved_to, has_swollen
from novelstream.methods.exemplar.gate import Gate, rows_needed
from novelstream.methods.exemplar.group_table import begin, release, vacancy
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.records import (
    ALERT,
    ANSWERED,
    DRIFT,
    FREE,
    HELD,
    NONE,
    QUEUE,
    SIDE,
    WAITING,
    WEAK,
)
from novelstream.methods.exemplar.splitting import (
    deviations_apart,
    differ_as_usual,
    halves,
    leavers,
)
from novelstream.methods.exemplar.threshold import evidence_needed
from novelstream.neighbours import squared_distances
from novelstream.verdicts import NOVEL, UNKNOWN

WHY = {
    WEAK: "weak",
    HELD: "usual",
    DRIFT: "drift",
    SIDE: "side",
    WAITING: "waiting",
    ALERT: "alert",
}
_SAMPLE = 128  # members that a group's shape is judged by
_LONGEST_PAUSE = 200  # members, between looks at a group
_COMPARED = 4  # groups that a cluster is set beside


@dataclass
class GroupKeeper:
    """The changes to groups at one moment, the arrival of the row `now`. It holds no state."""

    memory: Memory
    gate: Gate
    new_id: Callable[[], int]
    now: int
    judgement: Judgement

    @property
    def fewest(self) -> int:
        return self.memory.tuning.fewest_rows

    def consider(self, cluster: Integers, evidence: float) -> None:
        """Adds a cluster, whose first slot is the latest row's, to a group nearby or a new one."""
        rows, groups = self.memory.rows, self.memory.groups
        cluster = self._core(cluster[rows["label"][cluster] < 0])
        if len(cluster) < self.fewest or cluster[0] != self.memory.count - 1:
            return
        if evidence <= evidence_needed(self.memory.graph, self.now):
            self._question(cluster)
            return
        parent = int(np.bincount(rows["group"][cluster] + 1).argmax()) - 1
        state = groups[parent]["state"] if parent >= 0 else FREE
        if state >= HELD and self._continues(parent, cluster):
            self._pause(parent, "next_scan")
            self._enrol(cluster, parent)
        elif state >= HELD:
            self._raise(cluster, state, NONE)
        elif (near := self._same_class(cluster)) < 0:
            if (source := self._first_label_beside(cluster)) >= 0:
                self._open(cluster, SIDE, parent, rows["label"][source])
            else:
                self._raise(cluster, state, parent)
        elif groups[near]["state"] == ANSWERED:
            self._open(cluster, SIDE, parent, groups[near]["code"])
        else:
            self._enrol(self._grown(cluster, near), near)

    def review(self, place: int) -> None:
        """Announces a group that has waited enough; grows an alert, and splits it if it is two."""
        memory, state = self.memory, self.memory.groups[place]["state"]
        self._pause(place, "next_review")
        if state not in (DRIFT, WAITING, ALERT) or not len(members := memory.members(place)):
            return
        if state != ALERT:
            if self._has_proved_new(place, members) and not self._must_wait(members):
                self._open(members[memory.rows["label"][members] < 0], ALERT, place)
            return
        if len(members) <= _SAMPLE:
            self._enrol(self._grown(members, place)[len(members) :], place)
        if len(sample := _spread_evenly(members)) < 4 * self.fewest:
            return
        side, deviations = halves(memory.embedded[sample], 2 * self.fewest)
        is_apart = deviations > memory.tuning.apart
        if is_apart and not differ_as_usual(memory, sample[side], sample[~side]):
            leaving = leavers(memory, members, sample, side)
            if self._is_reported(leaving).sum() >= self.fewest and not self._must_wait(leaving):
                self._open(leaving, ALERT, NONE)

    def _raise(self, cluster: Integers, state: int, place: int) -> None:
        """Opens a group for a strong cluster, most of whose rows are in a group in `state`."""
        verdict = ALERT if state == ALERT else self.gate.decide(self.memory, cluster, self.now)
        if verdict == ALERT and self._must_wait(cluster):
            verdict = WAITING
        elif verdict == ALERT and not self._is_confirmed():
            self._question(cluster)
            return
        self._open(cluster, DRIFT if (verdict, state) == (HELD, DRIFT) else verdict, place)

    def _question(self, cluster: Integers) -> None:
        self._open(cluster[self.memory.rows["group"][cluster] < 0], WEAK, NONE)

    def _has_proved_new(self, place: int, members: Integers) -> bool:
        group = self.memory.groups[place]
        return group["state"] == WAITING or (
            has_swollen(self.memory, members, group["code"])
            and self.gate.stands_out(self.memory, group["remoteness"], self.now)
        )

    def _must_wait(self, members: Integers) -> bool:
        return len(members) < rows_needed(self.memory, members, self.now)

    def _is_confirmed(self) -> bool:
        evidence = scanning.scan_exactly(self.memory.graph, self.memory.scratch)
        return bool(evidence > evidence_needed(self.memory.graph, self.now))

    def _core(self, cluster: Integers) -> Integers:
        """Those near its middle: when two classes begin together, a cluster may hold both."""
        points = self.memory.embedded[cluster]
        gaps = np.sqrt(squared_distances(points, points))
        typical = np.sort(gaps, axis=1)[:, (len(cluster) - 1) // 2]
        reach = self.memory.tuning.reach * max(typical.min(), self.memory.state[0]["spacing"])
        return cluster[gaps[typical.argmin()] <= reach]

    def _continues(self, place: int, cluster: Integers) -> bool:
        """Whether a cluster inside a group is where that has got to, or too small to leave it."""
        state = self.memory.groups[place]["state"]
        if state in (WAITING, ALERT) and self._must_wait(cluster):
            return True
        members = self.memory.members(place)
        earlier = members[members < cluster.min()]
        if len(earlier) < self.fewest or state == ANSWERED:
            return len(earlier) < self.fewest  # labels thin out an answered group's rows everywhere
        return has_moved_to(self.memory, members, cluster)

    def _are_coeval(self, cluster: Integers, onsets: Integers) -> Mask:
        """Whether rows that began at each of these slots could all be as late as the cluster."""
        late = (self.memory.count - cluster.min()) / np.maximum(self.memory.count - onsets, 1)
        return np.minimum(late, 1) ** len(cluster) > np.exp(-self.memory.tuning.significance)

    def _first_label_beside(self, cluster: Integers) -> int:
        """One of a new class's first labels, if the cluster leans on those or surrounds it."""
        rows, classes = self.memory.rows, self.memory.classes
        links = rows["links"][cluster].ravel()
        links = links[(links >= 0) & (rows["label"][links] >= 0) & ~rows["is_old"][links]]
        taught = classes[rows["label"][links]]
        links = links[(taught["since"] >= 0) & (taught["labelled"] < 2 * self.fewest)]
        if not len(links):
            return NONE
        label, points = int(np.bincount(links).argmax()), self.memory.embedded[cluster]
        within = squared_distances(points, points)[np.triu_indices(len(cluster), 1)]
        gaps = squared_distances(self.memory.embedded[[label]], points)
        is_amid = np.median(gaps) <= np.median(within)
        return label if is_amid or 2 * len(links) >= len(cluster) else NONE

    def _same_class(self, cluster: Integers) -> int:
        """A group that began when the cluster did, and that it touches or resembles; or NONE."""
        memory, rows, groups = self.memory, self.memory.rows, self.memory.groups
        is_coeval = (groups["state"] >= HELD) & self._are_coeval(cluster, groups["onset"])
        links = rows["links"][cluster].ravel()
        touched = rows["group"][links[links >= 0]]
        touches = np.bincount(touched[touched >= 0], minlength=len(groups))
        by_touches = sorted(np.flatnonzero(is_coeval).tolist(), key=lambda place: -touches[place])
        for place in by_touches[:_COMPARED]:
            others, apart = _spread_evenly(memory.members(place)), memory.tuning.apart
            if len(others) >= self.fewest and (
                (touches[place] and deviations_apart(memory.embedded, cluster, others) < apart)
                or differ_as_usual(memory, cluster, others)
            ):
                return int(place)
        return NONE

    def _open(self, cluster: Integers, state: int, place: int, code: int = NONE) -> None:
        """Opens a group, or raises the weak one at `place`."""
        if len(cluster) < self.fewest:
            return
        cluster = self._without_strays(cluster)
        if not self._is_reported(cluster).any():
            return
        memory, rows = self.memory, self.memory.rows
        if place < 0:
            place = vacancy(memory, state)
            memory.groups[place]["id"], memory.groups[place]["onset"] = self.new_id(), cluster.min()
        group = memory.groups[place]
        release(memory, place)
        begin(memory, place, cluster, state, self.now)
        group["code"] = code if code >= 0 else group["code"]
        members = cluster if state == WEAK else self._grown(cluster, place)
        self._enrol(members, place)
        self._pause(place, "next_review")
        numbers = rows["row"][members[self._is_reported(members)]]
        found = Announcement(self.now, int(group["id"]), numbers, int(group["code"]), WHY[state])
        self.judgement.announcements.append(found)

    def _without_strays(self, cluster: Integers) -> Integers:
        """A known row that happened to arrive beside a new class is far less strange than that."""
        surprises = self.memory.rows["surprise"][cluster]
        ordered = np.sort(surprises)
        least = ordered[len(ordered) // 2] / self.memory.tuning.margin
        return cluster[surprises >= min(least, ordered[-self.fewest])]

    def _grown(self, members: Integers, place: int) -> Integers:
        """The members, followed by the free rows that belong with them."""
        memory, joined = self.memory, np.zeros(len(members) + QUEUE, np.int32)
        memory.rows["group"][members], joined[: len(members)] = place, members
        onset = min(memory.groups[place]["onset"], members.min())
        earliest = onset - (memory.count - onset) // len(members)  # it began before its first row
        count = membership.grow(memory.graph, place, joined, len(members), earliest, memory.scratch)
        return joined[:count].astype(np.int64)

    def _enrol(self, slots: Integers, place: int) -> None:
        if not len(slots):
            return
        memory, group = self.memory, self.memory.groups[place]
        memory.move(slots, place)
        group["onset"], group["last_row"] = min(group["onset"], slots.min()), self.now
        group["size"] += len(slots)
        if group["state"] <= ALERT:
            status, number = NOVEL if group["state"] == ALERT else UNKNOWN, int(group["id"])
            slots = slots[self._is_reported(slots)]
            rows, codes = memory.rows["row"][slots].tolist(), memory.rows["said"][slots].tolist()
            for row, code in zip(rows, codes, strict=True):
                self.judgement.revisions.append(Revision(self.now, row, code, status, number))

    def _pause(self, place: int, field: str) -> None:
        group = self.memory.groups[place]
        group[field] = group["size"] + min(group["size"] // 2 + self.fewest, _LONGEST_PAUSE)

    def _is_reported(self, slots: Integers) -> Mask:
        return self.memory.rows["row"][slots] > max(self.now - REACH, NONE)


def _spread_evenly(slots: Integers) -> Integers:
    return slots[:: len(slots) // _SAMPLE + 1]
