"""The default fingerprinting method: kernel ridge regression on a validated mix of views.

Exact sizes identify traffic that shows them, and shape identifies traffic that hides them.
Joining all features blindly does worse than either, so each view has its own distance, and
cross-validation chooses how much each one counts.
"""

from itertools import product
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, issparse, vstack

from novelstream.applications.traffic.bind import Bind, count_hashed
from novelstream.applications.traffic.classifier import (
    Features,
    TraceClassifier,
    codes_of,
    even_sample,
    take,
    turns,
)
from novelstream.applications.traffic.shape import shape_features
from novelstream.applications.traffic.traces import Traces
from novelstream.applications.traffic.views import View
from novelstream.arrays import Floats, Integers, Matrix
from novelstream.search.projection import multiply
from novelstream.storage.state import Learned

VIEWS = ("sizes", "shape", "bind")
_MIXES = [mix for mix in product(range(4), repeat=len(VIEWS)) if sum(mix) == 3]  # in thirds
_BIND = Bind(size_step=1, time_step=100)
_FOLDS = 4
_VALIDATED = 1200  # traces
_RIDGE = 0.03
_VIEW_COST = 0.01  # each view takes time, so it has to win half a point of accuracy


class KernelRidge(TraceClassifier, tag="traffic.kernel-ridge"):
    mix: dict[str, float]
    views: Learned[list[View]]
    coefficients: Learned[Annotated[NDArray[np.floating], "traces", None]]
    shares = ("traces",)

    def __init__(self) -> None:
        self.mix = dict.fromkeys(VIEWS, 1 / len(VIEWS))

    def invariants(self) -> dict[str, bool]:
        return {"views": len(self.views) == len(self.mix)}

    def prepare(self, traces: Traces, classes: Integers, random: np.random.Generator) -> Features:
        sample = _validation_sample(classes, random)
        shares = _choose_mix(KernelRidge().describe(traces[sample]), classes[sample], random)
        self.mix = {view: share for view, share in zip(VIEWS, shares, strict=True) if share}
        return self.describe(traces)

    def describe(self, traces: Traces) -> Features:
        makers = {"sizes": size_counts, "shape": shape_features, "bind": _BIND.counts}
        views = [[makers[view](piece) for piece in traces.pieces()] for view in self.mix]
        return [vstack(parts) if issparse(parts[0]) else np.vstack(parts) for parts in views]

    def fit(self, features: Features, classes: Integers) -> None:
        self.views = [View(matrix, classes) for matrix in features]
        self.coefficients = _solve(self._similarities(None), classes)

    def scores(self, features: Features) -> Floats:
        return multiply(self._similarities(features), self.coefficients).astype(np.float64)

    def summary(self) -> str:
        return "kernel ridge on " + ", ".join(f"{v} ({share:.0%})" for v, share in self.mix.items())

    def _similarities(self, features: Features | None) -> Matrix:
        """Of these traces to the training traces, or else of those to each other."""
        total = np.zeros((0, 0), np.float32)
        for place, (view, share) in enumerate(zip(self.views, self.mix.values(), strict=True)):
            levels = view.known if features is None else view.levels(features[place])
            if not place:
                total = np.zeros((len(levels), len(view.known)), np.float32)
            view.add_distances(levels, -share / view.spacing, total, half=features is None)
        return np.exp(total, out=total)


def size_counts(traces: Traces) -> csr_array:
    """Hashed counts of signed sizes, and of each with the next one in the same direction."""
    sizes, lengths = traces.sizes.astype(np.int64), np.diff(traces.starts)
    owners = np.repeat(np.arange(len(traces)), lengths)
    following = np.zeros_like(sizes)
    for side in (np.flatnonzero(sizes > 0), np.flatnonzero(sizes <= 0)):
        following[side[:-1]] = sizes[side[1:]] * (np.diff(owners[side]) == 0)
    pairs = (sizes << 32) + following
    return count_hashed(np.column_stack([sizes, pairs]).ravel(), 2 * traces.starts)


def _validation_sample(classes: Integers, random: np.random.Generator) -> Integers:
    """With very many classes, some are left out so that the rest keep several traces each."""
    rows = np.flatnonzero(random.permutation(classes.max() + 1)[classes] < _VALIDATED // 8)
    return rows[even_sample(classes[rows], _VALIDATED, random)]


def _choose_mix(features: Features, classes: Integers, random: np.random.Generator) -> list[float]:
    """Column weights are learned anew in each fold, or views of many columns would flatter."""
    folds = (turns(classes, random) + classes) % _FOLDS
    merits = np.zeros(len(_MIXES))
    for fold in range(_FOLDS):
        training = folds != fold
        present, codes = np.unique(classes[training]), codes_of(classes[training])
        tested = ~training & np.isin(classes, present)
        if len(present) < 2 or not tested.any():
            continue
        parts = []
        for known, held in zip(take(features, training), take(features, tested), strict=True):
            view = View(known, codes)
            parts.append(np.zeros((len(codes) + tested.sum(), len(codes)), np.float32))
            view.add_distances(view.known, 1 / (3 * view.spacing), parts[-1], half=True)
            view.add_distances(view.levels(held), 1 / (3 * view.spacing), parts[-1][len(codes) :])
        truth = np.arange(tested.sum()), np.searchsorted(present, classes[tested])
        for place, mix in enumerate(_MIXES):
            kernel = np.exp(-sum(thirds * part for thirds, part in zip(mix, parts, strict=True)))
            scores = kernel[len(codes) :] @ _solve(kernel[: len(codes)], codes)
            right = scores[truth]
            scores[truth] = -np.inf
            # A softened count of right answers, which a few traces cannot tie or tip.
            gains = np.tanh(20 * (right - scores.max(axis=1)))
            merits[place] += (gains - _VIEW_COST * np.count_nonzero(mix)).sum()
    best = _MIXES[int(merits.argmax())] if merits.any() else (1, 1, 1)
    return [thirds / 3 for thirds in best]


def _solve(kernel: Matrix, classes: Integers) -> Matrix:
    """Regress each class's indicator. Reads the lower triangle of `kernel`, and overwrites it."""
    kernel[np.diag_indices(len(kernel))] += _RIDGE
    targets = (classes[:, None] == np.arange(classes.max() + 1)).astype(np.float32)
    factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
    return np.ascontiguousarray(cho_solve(factor, targets, check_finite=False))
