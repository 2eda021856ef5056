"""Signs that a cluster is no new class, but a known one that has moved."""

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix, among
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.records import ALERT, DISMISSED, WAITING, Records
from novelstream.methods.exemplar.voting import take_votes
from novelstream.neighbours import along, centre
from novelstream.search.cells import means_by
from novelstream.search.compiling import FAST, kernel

_STRANGERS = WAITING, ALERT, DISMISSED
_COMPARED = 400  # rows from before an onset, and from after it
_LEAST_ROWS = 4
_LOOKING_BACK = 1, 4  # times a cluster's age; a slow move shows only over a longer time
_MOST_GROWTH = 1.25  # of the rate at which a class arrives
_SWOLLEN, _LATELY = 3, 1000  # the same for a whole group, and the rows that show the rate
_LATEST = 100  # members that show how fast a group grows now
_REAR = 0.2  # the quantile that stands for its far side
_CERTAIN = 3.0  # standard errors
_GRADUAL = 5.0  # standard deviations; a cluster farther from its class is a jump
_DOMINANT = 0.8  # a share of rows; with more in one class, there are not several to compare
_LOOSER = 1.2  # times their earlier variance, that classes may have after a shared move
_LEFT_OVER = 0.1  # and of that move's square besides
_LABELS, _RECENT, _FEWEST_RECENT = 1000, 200, 20  # rows that a slow move is measured by
_LAG = 600  # rows; the move must have been there so long ago, or a flood would pass for one
_NEARER = 0.95  # to their labels, that recent rows must come when it is undone
_AS_NEAR = 1.4  # and times their distance, that a cluster may then be from its own


def has_drifted(memory: Memory, cluster: Integers) -> bool:
    """Whether the nearest class has moved a little way, to have a cluster at its front."""
    onsets, slots = _nearest_class(memory, cluster)
    slots = slots[~among(slots, cluster)]  # the rest of it must have moved too
    return any(0 < _departure(memory, slots, cluster, onset) < _GRADUAL for onset in onsets)


def has_moved_to(memory: Memory, members: Integers, cluster: Integers) -> bool:
    """Whether a group has moved to a cluster: by itself, or as the front of the nearest class."""
    if _departure(memory, members, cluster, cluster.min()):
        return True
    onsets, slots = _nearest_class(memory, cluster)
    slots = np.union1d(slots, members)
    return any(0 < _departure(memory, slots, cluster, onset) < _GRADUAL for onset in onsets)


def _nearest_class(memory: Memory, cluster: Integers) -> tuple[list[int], Integers]:
    """The slots from which a move of that class is looked for, and its rows."""
    age, code = memory.count - cluster.min(), np.bincount(memory.rows["guess"][cluster]).argmax()
    onsets = [memory.count - times * age for times in _LOOKING_BACK]
    return onsets, _guessed(memory.used, memory.groups, code, min(onsets))


def has_swollen(memory: Memory, members: Integers, code: int) -> bool:
    """Whether a group that passed for a move of its class now grows far faster than that did."""
    onset, members = members[0], members[-_LATEST:]
    before = memory.rows["guess"][max(onset - _LATELY, 0) : onset]
    expected = np.count_nonzero(before == code) * (memory.count - members[0]) / max(len(before), 1)
    return bool(len(members) > _SWOLLEN * (expected + _LEAST_ROWS))


@kernel
def _guessed(rows: Records, groups: Records, code: int, onset: int) -> Integers:
    """The slots guessed to be of a class: all from an onset on, and enough before it.

    A group that was found to be something else is only nearest to the class, and is left out.
    """
    slots, first, earlier = np.empty(len(rows), np.int64), len(rows), 0
    for slot in range(len(rows) - 1, -1, -1):
        row = rows[slot]
        if row.guess == code and (row.group < 0 or groups[row.group].state not in _STRANGERS):
            slots[first - 1], first, earlier = slot, first - 1, earlier + (slot < onset)
            if earlier == _COMPARED:
                break
    return slots[first:]


def _departure(memory: Memory, slots: Integers, cluster: Integers, onset: int) -> float:
    """How far off a cluster is, in standard deviations, if a set of rows has moved to it; else 0.

    A new class adds rows on one side of the set. A move adds none, and takes the far side along.
    """
    cut = slots.searchsorted(onset)
    before, after = slots[max(cut - _COMPARED, 0) : cut], slots[cut:]
    if min(len(before), len(after)) < _LEAST_ROWS:
        return 0.0
    lately = cut - slots.searchsorted(onset - _LATELY)  # a class that was away has not moved
    rate = min(len(before) / (onset - before[0]), lately / min(onset - before[0], _LATELY))
    expected = rate * (memory.count - onset)
    arrived = len(after) + len(cluster) - np.count_nonzero(among(after, cluster))
    if arrived > _MOST_GROWTH * expected + expected**0.5:
        return 0.0
    points = memory.embedded
    direction = centre(points, cluster) - centre(points, before)
    early, late = (np.sort(along(points, part, direction)) for part in (before, after[-_COMPARED:]))
    rear = late[int(_REAR * len(late))] - early[int(_REAR * len(early))]
    middle = early.sum() / len(early)
    shift = late.sum() / len(late) - middle
    spread = (np.square(early - middle).sum() / len(early)) ** 0.5 + 1e-12
    is_real = shift > _CERTAIN * spread * (1 / len(early) + 1 / len(late)) ** 0.5
    is_whole = rear > memory.tuning[0]["rear_share"] * shift
    return float(np.square(direction).sum() / spread) if is_real and is_whole else 0.0


def all_have_moved(memory: Memory, cluster: Integers) -> bool:
    """Whether the rows since a cluster began are their classes, all displaced by one vector."""
    first = max(memory.count - 2 * _COMPARED, 0)
    rows, points = memory.used[first:], memory.embedded[first : memory.count]
    ages = memory.count - cluster[cluster >= memory.count - _COMPARED]  # the first may be a stray
    ages = ages[rows["is_suspect"][::-1].cumsum()[ages - 1] >= _DOMINANT * ages]
    if not len(ages):
        return False
    onset, guesses = len(rows) - ages.max(), rows["guess"].astype(np.int64)
    before, after = np.arange(max(onset - _COMPARED, 0), onset), np.arange(onset, len(rows))
    early, late = (np.bincount(guesses[p], minlength=len(memory.classes)) for p in (before, after))
    is_shared = (early > 0) & (late > 0)
    if late.max() > _DOMINANT * len(after) or np.count_nonzero(is_shared) < 2:
        return False
    before, after = (part[is_shared[guesses[part]]] for part in (before, after))
    if min(len(before), len(after)) < 2 * _LEAST_ROWS:
        return False
    means = means_by(points, before, guesses[before], len(early))
    shift = centre(points, after) - np.einsum("i,ij->j", late * is_shared / len(after), means)
    length, usual = np.square(shift).sum(), _scatter(points, before, guesses, means)
    left_over = _scatter(points, after, guesses, means) - length
    return bool(usual < 2 * length and left_over < _LOOSER * usual + _LEFT_OVER * length)


def all_have_crept(memory: Memory, cluster: Integers) -> bool:
    """Whether the stream has slowly left its labels by one vector, which explains a cluster too."""
    rows, points, labelled = memory.used, memory.embedded, memory.labelled.sample(_LABELS)
    recent = np.arange(max(memory.count - _LAG - _RECENT, 0), memory.count - _LAG)
    codes, guesses = (rows["guess"][slots].astype(np.int64) for slots in (labelled, recent))
    is_kept = among(guesses, codes) & ~among(recent, cluster) & (rows["label"][recent] < 0)
    if len(recent := recent[is_kept]) < _FEWEST_RECENT:
        return False
    means = means_by(points, labelled, codes, len(memory.classes))
    shift = (points[recent] - means[guesses[is_kept]]).mean(axis=0).astype(np.float32)

    def gap(queries: Matrix) -> float:
        return float(np.median(take_votes(memory.graph, queries, memory.scratch)["gap"]))

    usual = gap(points[recent] - shift)
    is_real = usual < _NEARER * gap(points[recent])
    return is_real and gap(points[cluster] - shift) < _AS_NEAR * usual


@kernel(fastmath=FAST)
def _scatter(points: Matrix, slots: Integers, codes: Integers, means: Floats) -> float:
    """The mean squared distance from these rows to their classes' means."""
    total = 0.0
    for slot in slots:
        point, mean = points[slot], means[codes[slot]]
        for axis in range(len(point)):
            total += (point[axis] - mean[axis]) ** 2
    return total / len(slots)
