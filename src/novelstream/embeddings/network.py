"""An embedding learned from labels by a small classifier network."""

from math import ceil

import numpy as np

from novelstream.arrays import Integers, Matrix
from novelstream.catalogue import build
from novelstream.embeddings import EMBEDDINGS
from novelstream.embeddings.base import Embedding
from novelstream.embeddings.layers import BATCH, check_counts, random_layers
from novelstream.embeddings.trained import TrainedEmbedding
from novelstream.search.projection import multiply
from novelstream.storage.state import Learned
from novelstream.tables.points import Points

_INPUT_GAIN = 4  # encoded columns span about 1, and the initial weights suit a deviation of 1
_SPARE_CLASSES = 32  # the head grows by this many at a time, so a new class seldom recompiles


class SupervisedNetwork(TrainedEmbedding, tag="embeddings.supervised-network"):
    """The narrow last layer of a classifier, joined to a second embedding.

    The code pulls known classes apart, but it may fold an unseen class onto one of them. The
    second embedding keeps what the labels gave no reason to learn. Both halves are given the
    same spread. While fewer than two classes are labelled, the code is zero.

    Parameters
    ----------
    width
        Of the code.
    hidden
        Units in the rectified layer before it.
    beside
        The second embedding or its name; None for the code alone.
    steps
        Batches of 64 rows to train on. The default depends on the sizes of table and network.
    sparse_width
        The number of columns that tokens and sparse input are folded into.
    """

    width: int
    hidden: int
    sparse_width: int
    beside: Embedding | None
    gain: Learned[np.float32]

    def __init__(
        self,
        width: int = 16,
        hidden: int = 128,
        beside: str | Embedding | None = "metric",
        steps: int | None = None,
        sparse_width: int = 4096,
    ) -> None:
        check_counts(width=width, hidden=hidden, steps=steps, sparse_width=sparse_width)
        self.width, self.hidden, self.steps, self.sparse_width = width, hidden, steps, sparse_width
        self.beside = (
            build("embedding", beside, EMBEDDINGS, {}) if isinstance(beside, str) else beside
        )

    def fit(self, points: Points, classes: Integers, random: np.random.Generator) -> None:
        columns = points[:1].to_matrix(self.sparse_width).shape[1]
        self.layers = random_layers([columns, self.hidden, self.width, _SPARE_CLASSES], random)
        self.gain = np.float32(0 if self.beside else 1)
        if self.beside:
            self.beside.fit(points, classes, random)
        self.train(points, classes, random, self.steps_for(points))

    def update(self, points: Points, classes: Integers, random: np.random.Generator) -> bool:
        moved = self.beside is not None and self.beside.update(points, classes, random)
        return super().update(points, classes, random) or moved

    def train(
        self, points: Points, classes: Integers, random: np.random.Generator, steps: int
    ) -> bool:
        from novelstream.embeddings import training

        points, classes = points[classes >= 0], classes[classes >= 0].astype(np.int32)
        counts = np.bincount(classes)
        if np.count_nonzero(counts) < 2:
            return False
        # Clipped, so that one wild row cannot steer the weights.
        rows = _INPUT_GAIN * points.to_matrix(self.sparse_width).clip(-2, 2)
        # Between drawing rows evenly and drawing classes evenly, so that rare classes are learned.
        chances = counts[classes] ** -0.5
        batches = iter(random.choice(len(rows), (steps, BATCH), p=chances / chances.sum()))

        def next_batch() -> tuple[Matrix, Integers]:
            picked = next(batches)
            return rows[picked], classes[picked]

        weights, biases = self.layers[-1]
        extra = max(ceil(len(counts) / _SPARE_CLASSES) * _SPARE_CLASSES - len(biases), 0)
        head = np.pad(weights, [(0, 0), (0, extra)]), np.pad(biases, (0, extra))
        layers = [*self.layers[:-1], head]
        self.layers = training.train(training.classification, layers, next_batch, steps, 3e-3)
        wanted = _spread(self.beside.transform(points)) if self.beside else 1
        self.gain = np.float32(wanted / _spread(self._code(points)))
        return True

    def transform(self, points: Points) -> Matrix:
        code = self._code(points) * self.gain
        return np.hstack([code, self.beside.transform(points)]) if self.beside else code

    def _code(self, points: Points) -> Matrix:
        (first, first_biases), (second, second_biases), _ = self.layers
        hidden = multiply(np.ascontiguousarray(points.to_matrix(self.sparse_width)), first)
        hidden *= _INPUT_GAIN
        hidden += first_biases
        return multiply(np.maximum(hidden, 0, out=hidden), second) + second_biases


def _spread(matrix: Matrix) -> float:
    """The typical distance from the middle; never zero."""
    return float(np.median(np.linalg.norm(matrix - np.median(matrix, axis=0), axis=1))) or 1.0
