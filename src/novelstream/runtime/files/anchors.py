"""Whether a file without dates continues an earlier one, to judge by anchors as in a patience diff.

Each row has a vote, cast by the shortest run that begins there and is unique in its file. If the
other file has that run once too, it is an anchor. If the other lacks it, the vote is against.
"""

from contextlib import closing
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Mask
from novelstream.runtime.files.hash_file import HashFile
from novelstream.runtime.files.tally import copies

CONVINCING = 16  # rows that differ
_RUN_LENGTHS = np.array([1, 4, 16, 64, 256])
_SHORT = 3  # of these make anchors. Longer runs are unique by little, in a feed that idles
_LONE_ROW = 0.25  # of a vote against: a row that the other file lacks cannot be mistaken
_END = 1 << 14  # votes that are examined at the end of a file
_MULTIPLIER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)
Votes = NDArray[np.int8]  # 0, or the run length's place counted from 1, negative if against


class _Side(NamedTuple):
    hashes: HashFile
    votes: Votes


def continued(new: HashFile, earlier: HashFile) -> Mask | None:
    """The new file's old rows, if it is the other with its window moved on or widened."""
    here, there = _Side(new, _votes(new, earlier)), _Side(earlier, _votes(earlier, new))
    if _anchors(there.votes) < CONVINCING:
        return None
    if (rows := _slid(here, there, 1)) is None and (rows := _slid(here, there, -1)) is None:
        return _grown(here, there)
    return rows


def runs(file: HashFile, length: int) -> HashFile:
    """A hash for each run of `length` rows, which is a power of two."""
    found = HashFile()
    for rows, _ in file.pieces(stop=len(file) - length + 1):
        hashes, half = file[rows.start : rows.stop + length - 1], 1
        while half < length:
            first = hashes[:-half] * _MULTIPLIER
            hashes, half = (first ^ (first >> _SHIFT)) + hashes[half:], 2 * half
        found.append(hashes)
    return found


def _votes(file: HashFile, other: HashFile) -> Votes:
    votes = np.zeros(len(file), np.int8)
    for place, length in enumerate(_RUN_LENGTHS.tolist(), 1):
        if (undecided := votes[: max(len(file) - length + 1, 0)]).all():
            break
        with closing(runs(file, length)) as own, closing(runs(other, length)) as theirs:
            decides = (undecided == 0) & (copies(own, own) == 1)
            shared = copies(own, theirs)
        undecided[decides & (shared == 1)] = place
        undecided[decides & (shared == 0)] = -place
    return votes


def _slid(new: _Side, earlier: _Side, step: int) -> Mask | None:
    """Rows have left at the start, and the rest lead the new file. With `step` -1, at the end."""
    here, there = new.votes[::step], earlier.votes[::step]
    anchor, facing = _first_anchor(new, earlier.hashes, step)
    if facing - anchor < CONVINCING or _lead(there[:facing]) > 0:
        return None
    if not _reaches(here) or not _holds(there[facing:]):
        return None
    if not _margin_fits(new, earlier.hashes, step) or not _margin_fits(earlier, new.hashes, -step):
        return None
    with closing(new.hashes.part(step)) as rows, closing(earlier.hashes.part(step)) as old:
        # Copies of a row are counted from the window's start, so that has to be exact.
        with closing(rows.part(-1, 0, anchor)) as head, closing(old.part(-1, 0, facing)) as before:
            start = facing - _best_prefix(copies(before, head, uses_up=True) > 0)
        with closing(old.part(1, start)) as kept:
            shared = copies(rows, kept, uses_up=True) > 0
    end = _best_prefix(shared | (here == 1))
    shared[:end] |= here[:end] == 1  # these changed places with rows at the window's start
    return shared[::step]


def _grown(new: _Side, earlier: _Side) -> Mask | None:
    """Hardly a row has left. In a list of states, as many leave as come, and none is a repeat."""
    middle = len(new.votes) // 2
    step = 1 if _lead(new.votes[:middle]) >= _lead(new.votes[middle:]) else -1
    with closing(new.hashes.part(step)) as rows:
        shared = copies(rows, earlier.hashes, uses_up=True)[::step] > 0
    kept = int(np.count_nonzero(shared))
    has_grown = CONVINCING * (len(earlier.votes) - kept) < min(kept, len(shared) - kept)
    if not (has_grown and _holds(earlier.votes) and _reaches(earlier.votes)):
        return None
    # Rows without a vote, as in a flood, are old only if they have stayed in their places.
    anchor, facing = _first_anchor(new, earlier.hashes, step)
    is_in_place = abs(anchor - facing) < CONVINCING + facing / CONVINCING
    return shared if is_in_place or 2 * _lead(earlier.votes) > kept else None


def _margin_fits(side: _Side, other: HashFile, step: int) -> bool:
    """The other file must have the rows before the first anchor there, but for a few late ones.

    Only unique rows pass for late: two days' floods often differ by just a few duplicates.
    """
    anchor, facing = _first_anchor(side, other, step)
    with (
        closing(side.hashes.part(step)) as rows,
        closing(other.part(step)) as others,
        closing(rows.part(1, 0, anchor)) as margin,
        closing(others.part(1, max(facing - anchor, 0), facing)) as faced,
    ):
        lacking = side.votes[::step][:anchor][copies(margin, faced, uses_up=True) == 0]
    return len(lacking) < CONVINCING and bool((lacking == -1).all())


def _first_anchor(new: _Side, earlier: HashFile, step: int) -> tuple[int, int]:
    """Its place in each file. With `step` -1, it is the last, and places count from the end."""
    is_anchor = ((new.votes > 0) & (new.votes <= _SHORT))[::step]
    first = int(is_anchor.argmax())
    # A late row can make a run that the other file has elsewhere, so later anchors must agree.
    probes = (first + np.flatnonzero(is_anchor[first : first + _END]))[:: 2 * CONVINCING][:3]
    pairs = [(anchor, _facing(new, anchor, earlier, step)) for anchor in probes.tolist()]
    shift = median_low(facing - anchor for anchor, facing in pairs)
    return next(pair for pair in pairs if abs(pair[1] - pair[0] - shift) < CONVINCING)


def _facing(new: _Side, anchor: int, earlier: HashFile, step: int) -> int:
    row = range(len(new.votes))[::step][anchor]
    length = int(_RUN_LENGTHS[new.votes[row] - 1])
    with (
        closing(new.hashes.part(1, row, row + length)) as rows,
        closing(runs(rows, length)) as run,
        closing(runs(earlier, length)) as others,
    ):
        return range(len(earlier))[::step].index(int(np.argmax(copies(others, run))))


def _holds(votes: Votes) -> bool:
    """Whether these rows are mostly anchored, and to their very end."""
    return _lead(votes) >= CONVINCING and _reaches(votes[::-1])


def _reaches(votes: Votes) -> bool:
    """Whether the anchors reach the start. A block that every day has lies amid other rows."""
    votes = votes[(votes != 0) & (votes <= _SHORT)][:_END]
    worth = np.where(votes == -1, -_LONE_ROW, np.sign(votes))
    leads = np.cumsum(worth)
    differences = np.cumsum(-worth.clip(max=0) / _RUN_LENGTHS[abs(votes) - 1])
    is_lost = np.minimum(-leads, differences) >= CONVINCING * _LONE_ROW
    is_lost |= leads < -_RUN_LENGTHS[-1]  # more than one difference can explain
    peak = int(leads.argmax()) + 1 if len(leads) else 0
    return _anchors(votes[:peak]) >= CONVINCING and not is_lost[:peak].any()


def _lead(votes: Votes) -> float:
    against = np.count_nonzero(votes < -1) + _LONE_ROW * np.count_nonzero(votes == -1)
    return float(np.count_nonzero(votes > 0) - against)


def _anchors(votes: Votes) -> float:
    """One odd row makes unique every run that it is in, so a run counts for less than a row."""
    counts = [np.count_nonzero(votes == n + 1) for n in range(_SHORT)]
    return float((counts / _RUN_LENGTHS[:_SHORT]).sum())


def _best_prefix(is_shared: Mask) -> int:
    """The length of the one in which shared rows have the greatest lead over the others."""
    best = length = lead = 0
    for start in range(0, len(is_shared), _END):
        leads = lead + np.cumsum(np.where(is_shared[start : start + _END], 1, -1))
        if leads.max() > best:
            best, length = leads.max(), start + int(leads.argmax()) + 1
        lead = leads[-1]
    return length
