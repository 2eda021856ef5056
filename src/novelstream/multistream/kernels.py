"""Gaussian kernels, and a weighted support-vector machine that a model file can hold."""

from typing import Annotated

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import log_softmax, softmax
from sklearn.svm import SVC

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.neighbours import squared_distances
from novelstream.search.projection import multiply
from novelstream.storage.state import Stored

_PENALTY = 10.0  # the SVM's C
_LEAST_WEIGHT = 1e-3  # SVC drops a row of weight 0, which shifts its row numbers
_LOWEST_EXPONENT = -40  # subnormal numbers are slow
_SAMPLE = 300  # rows for a median distance
_TEMPERATURES = np.geomspace(0.05, 2, 17)


def gaussian(rows: Matrix, centres: Matrix, bandwidth: float) -> Matrix:
    """The (rows, centres) matrix of exp(-distance² / (2 bandwidth²))."""
    exponents = squared_distances(rows, centres)
    exponents /= np.float32(-2 * bandwidth**2)
    return np.exp(np.maximum(exponents, _LOWEST_EXPONENT, out=exponents), out=exponents)


def median_distance(rows: Matrix) -> float:
    """Between distinct rows, in an even sample. It is never zero."""
    distances = pdist(rows[:: len(rows) // _SAMPLE + 1])
    return max(float(np.median(distances[distances > 0])), 1e-9) if distances.any() else 1.0


class SupportVectorMachine(Stored, tag="multistream.support-vector-machine"):
    """One machine for each class against the rest, with a Gaussian kernel or a linear one.

    Probabilities are a softmax, whose temperature is chosen on a third of the rows by machines
    that were trained without them. `error` is measured there too.
    """

    classes: Annotated[Integers, "classes"]
    is_linear: bool = False
    bandwidth: float
    temperature: float
    error: float
    vectors: Annotated[Matrix, "vectors", "axes"]
    coefficients: Annotated[Matrix, "vectors", "classes"]
    biases: Annotated[Floats, "classes"]

    def __init__(
        self, rows: Matrix, classes: Integers, weights: Floats, is_linear: bool = False
    ) -> None:
        self.classes, places = np.unique(classes, return_inverse=True)
        self.bandwidth, self.is_linear = median_distance(rows) / 2, is_linear
        gram = self._similarities(rows, rows).astype(np.float64)
        held = np.arange(len(rows)) % 3 == 2
        coefficients, biases = self._solve(gram[~held][:, ~held], places[~held], weights[~held])
        scores = gram[held][:, ~held] @ coefficients + biases
        truth = np.arange(held.sum()), places[held]
        fits = [log_softmax(scores / t, axis=1)[truth] @ weights[held] for t in _TEMPERATURES]
        self.temperature = float(_TEMPERATURES[np.argmax(fits)])
        self.error = float(np.average(scores.argmax(axis=1) != places[held], weights=weights[held]))
        coefficients, self.biases = self._solve(gram, places, weights)
        used = coefficients.any(axis=1)
        self.vectors, self.coefficients = rows[used], coefficients[used].astype(np.float32)

    def _similarities(self, rows: Matrix, vectors: Matrix) -> Matrix:
        if self.is_linear:
            return multiply(rows, np.ascontiguousarray(vectors.T))
        return gaussian(rows, vectors, self.bandwidth)

    def _solve(self, gram: Floats, places: Integers, weights: Floats) -> tuple[Floats, Floats]:
        coefficients = np.zeros((len(gram), len(self.classes)))
        biases = np.full(len(self.classes), -1.0)
        for place in np.unique(places):
            if (places == place).all():
                biases[place] = 1
                continue
            machine = SVC(C=_PENALTY, kernel="precomputed")
            machine.fit(gram, places == place, sample_weight=np.maximum(weights, _LEAST_WEIGHT))
            coefficients[machine.support_, place] = machine.dual_coef_[0]
            biases[place] = machine.intercept_[0]
        return coefficients, biases

    def probabilities(self, rows: Matrix, class_count: int) -> Floats:
        """(rows, class_count); zero for a class that this machine never saw."""
        scores = multiply(self._similarities(rows, self.vectors), self.coefficients) + self.biases
        result = np.zeros((len(rows), class_count))
        result[:, self.classes] = softmax(scores / self.temperature, axis=1)
        return result
