"""Estimate how much likelier a row is in the target stream than in the source."""

from typing import Annotated

import numpy as np
from scipy.optimize import Bounds, minimize

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.multistream.kernels import gaussian, median_distance
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored, within

FLOOR = 1e-5  # of a ratio
_COLLAPSED = 0.1  # an effective sample below this share of the rows is not worth training on
_BANDWIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0)  # times the median distance
_TRIAL_CENTRES, _FOLDS = 100, 5  # when a bandwidth is chosen
_LARGEST_WEIGHT, _MATCHING_STEPS = 1000, 100
_LIKELIHOOD_STEPS = 30


def effective_size(weights: Floats) -> float:
    """How many equally weighted rows would be as informative."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def usable(weights: Floats) -> Floats:
    """Weights with a mean of 1, flattened by square roots until enough rows count."""
    weights = np.maximum(weights, FLOOR)
    weights /= weights.max()
    while effective_size(weights) < _COLLAPSED * len(weights):
        weights = np.sqrt(weights)
    return weights / weights.mean()


def kernel_mean_matching(source: Matrix, target: Matrix) -> Floats:
    """Weights that bring the source's kernel mean nearest to the target's.

    After Huang et al., "Correcting Sample Selection Bias by Unlabeled Data" (2006).
    """
    bandwidth = median_distance(source)
    gram = gaussian(source, source, bandwidth).astype(np.float64)
    pull = len(source) * gaussian(source, target, bandwidth).mean(axis=1, dtype=np.float64)

    def objective(weights: Floats) -> tuple[float, Floats]:
        spread = gram @ weights
        return float(weights @ (spread / 2 - pull)), spread - pull

    bounds, limits = Bounds(0, _LARGEST_WEIGHT), {"maxiter": _MATCHING_STEPS}
    return minimize(objective, np.ones(len(source)), jac=True, bounds=bounds, options=limits).x


class DensityRatio(Stored, tag="multistream.density-ratio"):
    """KLIEP (Sugiyama et al., 2008): a sum of Gaussians centred on target rows.

    Their coefficients maximise the target's mean log ratio, while the source's mean ratio is 1.
    The bandwidth is chosen by cross-validation.
    """

    bandwidth: float
    centres: Annotated[Matrix, "centres", "axes"]
    source_means: Annotated[Floats, "centres"]
    coefficients: Annotated[Floats, "centres"]
    _oldest: int

    def __init__(self, source: Matrix, target: Matrix) -> None:
        typical = median_distance(target)
        trials = [typical * factor for factor in _BANDWIDTHS]
        self.bandwidth = max(trials, key=lambda trial: _held_out_fit(source, target, trial))
        self.centres = target.copy()
        self.source_means = _means(gaussian(source, target, self.bandwidth))
        similarities = gaussian(target, target, self.bandwidth)
        self.coefficients = _maximise_likelihood(similarities, self.source_means)
        self._oldest = 0

    def invariants(self) -> dict[str, bool]:
        return {"_oldest": within(self._oldest, len(self.centres))}

    def __call__(self, rows: Matrix) -> Floats:
        similarities = gaussian(rows, self.centres, self.bandwidth)
        return np.maximum(np.einsum("ij,j->i", similarities, self.coefficients), FLOOR)

    def see_target(self, rows: Matrix, source: Matrix, rate: float, decay: float) -> None:
        """FUSION's online step: in turn, each row takes the place of the oldest centre."""
        places = (self._oldest + np.arange(len(rows))) % len(self.centres)
        _replace_centres(
            self.coefficients,
            self.source_means,
            places,
            gaussian(rows, self.centres, self.bandwidth),
            gaussian(rows, rows, self.bandwidth),
            gaussian(rows, source, self.bandwidth).mean(axis=1, dtype=np.float64) + FLOOR,
            rate,
            1 - rate * decay,
        )
        self.centres[places] = rows
        self._oldest = (self._oldest + len(rows)) % len(self.centres)

    def see_source(self, rows: Matrix, window: int) -> None:
        """Fold rows into the source's running means, which span about `window` rows."""
        for similarities in gaussian(rows, self.centres, self.bandwidth):
            self.source_means += (similarities + FLOOR - self.source_means) / window
            _project(self.coefficients, self.source_means)


@kernel
def _replace_centres(
    coefficients: Floats,
    means: Floats,
    places: Integers,
    to_centres: Matrix,
    to_rows: Matrix,
    row_means: Floats,
    rate: float,
    keep: float,
) -> None:
    """Changes `coefficients` and `means`, and `to_centres` as the centres change."""
    for row, place in enumerate(places):
        ratio = max((to_centres[row] * coefficients).sum(), FLOOR)
        coefficients *= keep
        coefficients[place], means[place] = rate / ratio, row_means[row]
        to_centres[:, place] = to_rows[:, row]
        _project(coefficients, means)


@kernel
def _project(coefficients: Floats, means: Floats) -> None:
    """In place: make the coefficients non-negative, with a mean ratio of 1 on the source."""
    excess = ((means * coefficients).sum() - 1) / (means * means).sum()
    coefficients[:] = np.maximum(coefficients - excess * means, 0)
    coefficients /= (means * coefficients).sum()


def _means(similarities: Matrix) -> Floats:
    """Floored, or a centre that no source row is near would get an unbounded coefficient."""
    return similarities.mean(axis=0, dtype=np.float64) + FLOOR


def _maximise_likelihood(similarities: Matrix, source_means: Floats) -> Floats:
    """KLIEP's problem is that of a mixture's weights, so expectation-maximisation solves it."""
    densities = similarities / source_means
    shares = np.full(len(source_means), 1 / len(source_means))
    for _ in range(_LIKELIHOOD_STEPS):
        shares *= (1 / (densities @ shares + FLOOR)) @ densities
        shares /= shares.sum()
    return shares / source_means


def _held_out_fit(source: Matrix, target: Matrix, bandwidth: float) -> float:
    total = 0.0
    for fold in range(_FOLDS):
        held = np.arange(len(target)) % _FOLDS == fold
        centres = np.ascontiguousarray(target[~held][:: len(target) // _TRIAL_CENTRES + 1])
        similarities = gaussian(target, centres, bandwidth)
        means = _means(gaussian(source, centres, bandwidth))
        ratios = similarities[held] @ _maximise_likelihood(similarities[~held], means)
        total += np.log(ratios + FLOOR).sum()
    return total
