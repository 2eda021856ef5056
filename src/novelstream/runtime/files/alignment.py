"""Slide one file's rows along another's, and find where all that face each other are equal."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from novelstream.runtime.files.hash_file import PIECE, HashFile
from novelstream.runtime.files.hashing import Hashes

_BASE = 0x9E3779B97F4A7C15  # odd, so that it has negative powers too


class Fit(NamedTuple):
    length: int
    shift: int  # the earlier file's first row faces this row of the new one


def best_fits(new: HashFile, earlier: HashFile, count: int) -> list[Fit]:
    """The longest first. Each takes in an end of the earlier file."""
    fits: list[Fit] = []
    with closing(_totals(new)) as here, closing(_totals(earlier)) as there:
        for first in range(1 - len(earlier), len(new), PIECE):
            shifts = np.arange(first, min(first + PIECE, len(new)))
            starts, ends = shifts.clip(0), (shifts + len(earlier)).clip(max=len(new))
            theirs = there.take(ends - shifts) - there.take(starts - shifts)
            agrees = here.take(ends) - here.take(starts) == theirs * _powers(first, len(shifts))
            agrees &= (shifts >= 0) | (ends - shifts == len(earlier))
            lengths, shifts = (ends - starts)[agrees], shifts[agrees]
            best = np.argsort(-lengths, kind="stable")[:count]
            fits += map(Fit, lengths[best].tolist(), shifts[best].tolist())
    return sorted(fits, key=lambda fit: -fit.length)[:count]


def _totals(file: HashFile) -> HashFile:
    """The polynomial hash of the first 0, 1, 2... rows, as Rabin and Karp search by."""
    totals = HashFile()
    totals.append(np.zeros(1, np.uint64))
    for rows, hashes in file.pieces():
        totals.append(totals[-1:] + np.cumsum(hashes * _powers(rows.start, len(hashes))))
    return totals


def _powers(first: int, count: int) -> Hashes:
    factors = np.full(count, _BASE, np.uint64)
    factors[0] = pow(_BASE, first, 1 << 64)
    return np.cumprod(factors)
