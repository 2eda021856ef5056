"""Kernel ridge regression on classes, in a space that plays down variation within them."""

from typing import Annotated

import numpy as np
from scipy.linalg import solve
from sklearn.utils.extmath import randomized_svd

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.multistream.kernels import median_distance
from novelstream.neighbours import squared_distances
from novelstream.search.projection import multiply
from novelstream.storage.state import Stored

DIRECTIONS = 64  # of most variation within classes; the others are left as they are
SHRINKAGE = 2  # times the mean variance, added to each direction's before dividing by it
WILD_SHARE = 0.02  # of the rows: the farthest from their class count as if they were no farther
BANDWIDTH = 3  # median distances
PENALTY = 0.03


class Whitening(Stored, tag="multistream.whitening"):
    """Shrinks the directions in which rows of one class differ, where streams tend to differ."""

    directions: Annotated[Matrix, "axes", "directions"]
    removal: Annotated[Matrix, "directions", "axes"]

    def __init__(self, rows: Matrix, classes: Integers) -> None:
        residuals = rows.astype(np.float64)
        for code in np.unique(classes):
            residuals[classes == code] -= np.median(residuals[classes == code], axis=0)
        lengths = np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-12
        residuals *= np.minimum(np.quantile(lengths, 1 - WILD_SHARE) / lengths, 1)
        _, values, directions = randomized_svd(residuals, DIRECTIONS, n_iter=2, random_state=0)
        floor = SHRINKAGE * np.square(residuals).sum() / rows.shape[1] + 1e-12
        kept = np.sqrt(floor / (floor + values**2))
        self.directions = np.ascontiguousarray(directions.T, np.float32)
        self.removal = np.ascontiguousarray((1 - kept)[:, None] * directions, np.float32)

    def __call__(self, rows: Matrix) -> Matrix:
        return rows - multiply(multiply(rows, self.directions), self.removal)


class LeastSquares(Stored, tag="multistream.kernel-ridge"):
    """The kernel is exp(-distance), whose long tail still ranks classes far from any row."""

    whitening: Whitening
    bandwidth: float
    classes: Annotated[Integers, "classes"]
    rows: Annotated[Matrix, "rows", "axes"]
    coefficients: Annotated[Matrix, "rows", "classes"]

    def __init__(self, rows: Matrix, classes: Integers) -> None:
        self.whitening = Whitening(rows, classes)
        self.rows, self.classes = self.whitening(rows), np.unique(classes)
        self.bandwidth = BANDWIDTH * median_distance(self.rows)
        gram = self._similarities(self.rows)
        gram[np.diag_indices(len(gram))] += PENALTY
        wanted = (classes[:, None] == self.classes).astype(np.float32)
        solved = solve(gram.T, wanted, assume_a="pos", overwrite_a=True, check_finite=False)
        self.coefficients = np.ascontiguousarray(solved)

    def scores(self, rows: Matrix, class_count: int) -> Floats:
        """(rows, class_count): near 1 for a row's own class, and near 0 for the others."""
        result = np.zeros((len(rows), class_count))
        similarities = self._similarities(self.whitening(rows))
        result[:, self.classes] = multiply(similarities, self.coefficients)
        return result

    def _similarities(self, whitened: Matrix) -> Matrix:
        exponents = squared_distances(whitened, self.rows)
        np.sqrt(exponents, out=exponents)
        exponents /= np.float32(-self.bandwidth)
        return np.exp(exponents, out=exponents)
