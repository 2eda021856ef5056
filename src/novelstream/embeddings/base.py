"""What every embedding provides."""

from abc import ABC, abstractmethod

import numpy as np

from novelstream.arrays import Integers, Matrix
from novelstream.storage.state import Stored
from novelstream.tables.points import Points


class Embedding(Stored, ABC, tag="embeddings.embedding"):
    """A map from encoded rows to the space where distances are measured.

    The constructor only stores settings. Classes are codes from 0, or -1 where unlabelled.
    """

    @abstractmethod
    def fit(self, points: Points, classes: Integers, random: np.random.Generator) -> None:
        """Learn the map from the warm-up."""

    @abstractmethod
    def transform(self, points: Points) -> Matrix:
        """A finite, C-contiguous (rows, width) matrix.

        A row's result must not depend on the rows beside it, to the last bit. BLAS does not
        promise that; `novelstream.search.projection.multiply` does.
        """

    def update(self, points: Points, classes: Integers, random: np.random.Generator) -> bool:
        """Adapt to a sample of what is remembered now, and say whether the map has changed."""
        return False


class Identity(Embedding, tag="embeddings.identity"):
    """The scaled columns themselves, with tokens folded into `sparse_width` more."""

    sparse_width: int

    def __init__(self, sparse_width: int = 1024) -> None:
        self.sparse_width = sparse_width

    def fit(self, points: Points, classes: Integers, random: np.random.Generator) -> None:
        """There is nothing to learn."""

    def transform(self, points: Points) -> Matrix:
        return np.ascontiguousarray(points.to_matrix(self.sparse_width))
