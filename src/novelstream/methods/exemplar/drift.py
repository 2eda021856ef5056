"""Signs that a cluster is no new class, but a known one that has moved."""

import math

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
_LABELS, _RECENT = 1000, 200  # rows that a slow move is measured by
_LATEST = 100  # members that show how fast a group grows now


def has_drifted(memory: Memory, cluster: Integers) -> bool:
    """Whether the nearest class has moved a little way, to have a cluster at its front."""
    onsets, slots = _nearest_class(memory, cluster)
    slots = slots[~among(slots, cluster)]  # the rest of it must have moved too
    return any(0 < _departure(memory, slots, cluster, at) < memory.tuning.apart for at in onsets)


def has_moved_to(memory: Memory, members: Integers, cluster: Integers) -> bool:
    """Whether a group has moved to a cluster: by itself, or as the front of the nearest class."""
    if _departure(memory, members, cluster, cluster.min()):
        return True
    onsets, slots = _nearest_class(memory, cluster)
    slots = np.union1d(slots, members)
    return any(0 < _departure(memory, slots, cluster, at) < memory.tuning.apart for at in onsets)


def _nearest_class(memory: Memory, cluster: Integers) -> tuple[list[int], Integers]:
    """The slots from which a move of that class is looked for, and its rows."""
    age, code = memory.count - cluster.min(), np.bincount(memory.rows["guess"][cluster]).argmax()
    # A slow move shows only over a longer time.
    onsets = [memory.count - age, memory.count - int(memory.tuning.excess * age)]
    return onsets, _guessed(memory.used, memory.groups, code, min(onsets))


def has_swollen(memory: Memory, members: Integers, code: int) -> bool:
    """Whether a group that passed for a move of its class now grows far faster than that did."""
    onset, members, tuning = members[0], members[-_LATEST:], memory.tuning
    before = memory.rows["guess"][max(onset - tuning.recent_rows, 0) : onset]
    expected = np.count_nonzero(before == code) * (memory.count - members[0]) / max(len(before), 1)
    return bool(len(members) > tuning.excess * (expected + tuning.prior_rows))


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
    cut, tuning = slots.searchsorted(onset), memory.tuning
    before, after = slots[max(cut - _COMPARED, 0) : cut], slots[cut:]
    if min(len(before), len(after)) < tuning.fewest_rows:
        return 0.0
    # A class that was away has not moved.
    span, lately = onset - before[0], cut - slots.searchsorted(onset - tuning.recent_rows)
    rate = min(len(before) / span, lately / min(span, tuning.recent_rows))
    expected = rate * (memory.count - onset)
    arrived = len(after) + len(cluster) - np.count_nonzero(among(after, cluster))
    if arrived > tuning.margin * expected + expected**0.5:
        return 0.0
    points = memory.embedded
    direction = centre(points, cluster) - centre(points, before)
    early, late = (np.sort(along(points, part, direction)) for part in (before, after[-_COMPARED:]))
    rear = late[len(late) // 4] - early[len(early) // 4]
    middle = early.sum() / len(early)
    shift = late.sum() / len(late) - middle
    spread = (np.square(early - middle).sum() / len(early)) ** 0.5 + 1e-12
    is_real = _is_significant(memory, shift, spread * (1 / len(early) + 1 / len(late)) ** 0.5)
    is_whole = rear * tuning.margin > shift
    return float(np.square(direction).sum() / spread) if is_real and is_whole else 0.0


def _is_significant(memory: Memory, gain: float, standard_error: float) -> bool:
    return math.erfc(gain / standard_error / 2**0.5) / 2 < math.exp(-memory.tuning.significance)


def all_have_moved(memory: Memory, cluster: Integers) -> bool:
    """Whether the rows since a cluster began are their classes, all displaced by one vector."""
    first, tuning = max(memory.count - 2 * _COMPARED, 0), memory.tuning
    rows, points = memory.used[first:], memory.embedded[first : memory.count]
    ages = memory.count - cluster[cluster >= memory.count - _COMPARED]  # the first may be a stray
    ages = ages[rows["is_suspect"][::-1].cumsum()[ages - 1] * tuning.margin >= ages]
    if not len(ages):
        return False
    onset, guesses = len(rows) - ages.max(), rows["guess"].astype(np.int64)
    before, after = np.arange(max(onset - _COMPARED, 0), onset), np.arange(onset, len(rows))
    early, late = (np.bincount(guesses[p], minlength=len(memory.classes)) for p in (before, after))
    is_shared = (early > 0) & (late > 0)
    if late.max() * tuning.margin > len(after) or np.count_nonzero(is_shared) < 2:
        return False
    before, after = (part[is_shared[guesses[part]]] for part in (before, after))
    if min(len(before), len(after)) < 2 * tuning.fewest_rows:
        return False
    means = means_by(points, before, guesses[before], len(early))
    shift = centre(points, after) - np.einsum("i,ij->j", late * is_shared / len(after), means)
    length, usual = np.square(shift).sum(), _scatter(points, before, guesses, means)
    left_over = _scatter(points, after, guesses, means) - length
    return bool(
        usual < tuning.reach * length
        and left_over < tuning.margin * usual + tuning.softening**2 * length
    )


def all_have_crept(memory: Memory, cluster: Integers) -> bool:
    """Whether the stream has slowly left its labels by one vector, which explains a cluster too."""
    rows, points, labelled = memory.used, memory.embedded, memory.labelled.sample(_LABELS)
    tuning = memory.tuning
    stop = memory.count - tuning.latest_rows  # the latest may be a new class, and no move
    recent = np.arange(max(stop - _RECENT, 0), stop)
    codes, guesses = (rows["guess"][slots].astype(np.int64) for slots in (labelled, recent))
    is_kept = among(guesses, codes) & ~among(recent, cluster) & (rows["label"][recent] < 0)
    if len(recent := recent[is_kept]) < tuning.fewest_rows:
        return False
    means = means_by(points, labelled, codes, len(memory.classes))
    shift = (points[recent] - means[guesses[is_kept]]).mean(axis=0).astype(np.float32)

    def gaps(queries: Matrix) -> Matrix:
        return take_votes(memory.graph, queries, memory.scratch)["gap"]

    # Past this, rows are far from the labels either way, as in a flood.
    farthest = tuning.reach * memory.state[0]["spacing"]
    if (own := np.median(gaps(points[cluster] - shift))) >= tuning.margin * farthest:
        return False  # spares the votes of the many recent rows
    undone = gaps(points[recent] - shift)
    if (usual := np.median(undone)) > farthest or own >= tuning.margin * usual:
        return False
    nearer = np.count_nonzero(undone < gaps(points[recent]))  # a sign test
    return _is_significant(memory, nearer - len(recent) / 2, len(recent) ** 0.5 / 2)


@kernel(fastmath=FAST)
def _scatter(points: Matrix, slots: Integers, codes: Integers, means: Floats) -> float:
    """The mean squared distance from these rows to their classes' means."""
    total = 0.0
    for slot in slots:
        point, mean = points[slot], means[codes[slot]]
        for axis in range(len(point)):
            total += (point[axis] - mean[axis]) ** 2
    return total / len(slots)
