"""Date each late community, join those that are sides of one class, and settle their members."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.verdicts import NO_GROUP

_MOMENTS = 2000  # at which a class may begin
_FROM_THE_START = 0.5  # the prior chance that it is there from the table's first row
_STRAY_RATES = np.array([0.003, 0.02, 0.08, 0.25])[:, None]  # before its onset, over those after
_EARLIEST = 0.1  # the quantile of its onset before which its rows are strays

# The log odds that two are one class, from their onsets, their shared neighbours and distance.
_ODDS, _MOST_FROM_ONSETS = -1.0, 6.0
_OVERLAP_WEIGHT, _LEAST_OVERLAP = 0.5, 0.003
_DISTANCE_WEIGHT = 2.0  # of the squared distance between centres, over that of any two classes
_LEAST_BETWEEN = 0.1  # of the rows' variance that is between classes
_RISK = 3.0  # against joining two of one size, since a mistake would then spoil both

_ROUNDS = 4  # of expectation and maximisation
_SURE = 0.7  # the chance of belonging that a member has
_LEAST_BACKGROUND = 0.02  # a share of the rows

_PRIOR = np.full(_MOMENTS, (1 - _FROM_THE_START) / _MOMENTS)
_PRIOR[0] += _FROM_THE_START


class Dated(NamedTuple):
    rows: Integers  # from its onset on
    onset: Floats  # the chance of each moment


def date(rows: Integers, known: int, count: int) -> Dated:
    """The first `known` of the `count` rows are the sample, in which no class begins."""
    moments = np.linspace(known, count, _MOMENTS, endpoint=False)
    exposures = _STRAY_RATES * moments + count - moments
    fits = rows.searchsorted(moments) * np.log(_STRAY_RATES) - len(rows) * np.log(exposures)
    onset = _PRIOR * np.exp(fits - fits.max()).sum(axis=0)
    onset /= onset.sum()
    return Dated(rows[rows >= moments[onset.cumsum().searchsorted(_EARLIEST)]], onset)


def join_sides(sides: list[Dated], links: csr_array, points: Matrix) -> list[Integers]:
    """Merges the likeliest pair for as long as any is likelier one class than two."""
    groups = [side.rows for side in sides]
    onsets, reach = np.array([side.onset for side in sides]), _indicators(groups, len(points))
    sums, sizes = reach @ points.astype(float), reach.sum(axis=1)
    reach = reach @ links @ (links + links.T)
    overlaps, total = (reach @ reach.T).toarray(), points.var(axis=0, dtype=float).sum()
    within = np.median([points[rows].var(axis=0, dtype=float).sum() for rows in groups])
    spread = 2 * max(total - within, _LEAST_BETWEEN * total)
    while len(groups) > 1:
        lengths, centres = np.sqrt(overlaps.diagonal()), sums / sizes[:, None]
        together, shared = onsets / _PRIOR @ onsets.T, overlaps / np.outer(lengths, lengths)
        odds = _ODDS + np.log(together + 1e-30).clip(max=_MOST_FROM_ONSETS)
        odds += _OVERLAP_WEIGHT * np.log1p(shared / _LEAST_OVERLAP)
        odds -= _RISK * np.minimum.outer(sizes, sizes) / np.maximum.outer(sizes, sizes)
        squares = np.square(centres).sum(axis=1)
        odds -= _DISTANCE_WEIGHT * (squares + squares[:, None] - 2 * centres @ centres.T) / spread
        odds[np.tril_indices(len(groups))] = -np.inf
        one, other = np.unravel_index(odds.argmax(), odds.shape)
        if odds[one, other] < 0:
            break
        groups[one] = np.union1d(groups[one], groups.pop(other))
        onsets[one] *= onsets[other] / _PRIOR
        onsets[one] /= onsets[one].sum()
        merge = np.delete(np.eye(len(onsets)), other, axis=0)
        merge[one, other], onsets = 1, np.delete(onsets, other, axis=0)
        sums, sizes, overlaps = merge @ sums, merge @ sizes, merge @ overlaps @ merge.T
    return groups


def settle_members(groups: list[Integers], links: csr_array, known: int) -> Integers:
    """Each row's place among `groups`, or NO_GROUP, going by its neighbours and its arrival.

    A group's rows count for more the later it began, since it is rarer in the file than it is
    from then on. So it spreads as far as earlier rows are missing, and no farther.
    """
    count = links.shape[0]
    shares = _indicators(groups, count).T.toarray()
    shares = np.column_stack([shares, 1 - shares.sum(axis=1)])  # the last is all that is known
    onsets = np.array([max(rows[0] - (count - rows[0]) / len(rows), known) for rows in groups])
    has_begun = np.arange(count)[:, None] >= onsets
    for _ in range(_ROUNDS):
        rates = has_begun * (shares[:, :-1].sum(axis=0) / (count - onsets)).astype(np.float32)
        rates = np.column_stack([rates, (1 - rates.sum(axis=1)).clip(_LEAST_BACKGROUND)])
        shares = (links @ shares) * rates / shares.mean(axis=0) + np.float32(1e-12)
        shares /= shares.sum(axis=1, keepdims=True)
    return np.where(shares[:, :-1].max(axis=1) > _SURE, shares.argmax(axis=1), NO_GROUP)


def _indicators(groups: list[Integers], count: int) -> csr_array:
    rows, starts = np.concatenate(groups), np.cumsum([0, *map(len, groups)])
    return csr_array((np.ones(len(rows), np.float32), rows, starts), shape=(len(groups), count))
