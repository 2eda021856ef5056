"""The default: a classifier that also learns from the target's own rows."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax
from sklearn.neighbors import kneighbors_graph

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.base import Embedding
from novelstream.multistream.base import SourceOnly
from novelstream.multistream.ridge import LeastSquares
from novelstream.storage.state import Learned

REFIT_AFTER = 400  # rows of either stream, or a whole window if that is shorter
TARGET_ROWS = 800  # the latest, which labels are spread over
TEMPERATURE = 0.1  # turns scores into probabilities
NEIGHBOURS = 7
SPREAD, SPREADING_STEPS = 0.6, 15  # the neighbours' share in a row's label
ADOPTED = 0.6  # of the target rows that are given each class


class SelfTraining(SourceOnly, tag="multistream.self-training"):
    """Labels the latest target rows from the source, and learns again with the surest of them.

    Those labels are first spread among neighbouring target rows (Zhou et al., 2004), and a row
    that its neighbours outvote is left out. The answer is the mean of both classifiers', so that
    mistakes cannot feed on themselves. The parameters are those of `SourceOnly`.
    """

    _plain: Learned[LeastSquares]
    _adapted: Learned[LeastSquares]
    transient = ("_machine",)  # it has those two instead

    def __init__(
        self,
        window: int = 2000,
        embedding: str | Embedding = "identity",
        columns: Mapping[str, str] | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(window, embedding, columns, seed)

    def _start(self) -> None:
        self._refit("warm-up")

    def _adapt(self) -> None:
        last = self.refits[-1]
        new = max(self.source_rows - last.source_rows, self.target_rows - last.target_rows)
        if new >= min(REFIT_AFTER, self.window):
            self._refit("new rows")

    def _refit(self, reason: str) -> None:
        if not self.refits or self.refits[-1].source_rows < self.source_rows:
            self._plain = LeastSquares(self._source, self._classes)
        rows, classes = self._adopt(self._target[-TARGET_ROWS:])
        rows, classes = np.concatenate([self._source, rows]), np.append(self._classes, classes)
        self._adapted = LeastSquares(rows, classes)
        self._note_refit(reason, float(len(rows)))

    def _adopt(self, target: Matrix) -> tuple[Matrix, Integers]:
        """The surest rows of each class, and their classes. By class, or rare ones would starve."""
        own = softmax(self._plain.scores(target, len(self.classes)) / TEMPERATURE, axis=1)
        spread = spread_labels(self._plain.whitening(target), own)
        classes, adopted = own.argmax(axis=1), np.zeros(len(target), bool)
        agreed = classes == spread.argmax(axis=1)
        for code in np.unique(classes[agreed]):
            members = agreed & (classes == code)
            sureness = spread[members, code]
            adopted[members] = sureness >= np.quantile(sureness, 1 - ADOPTED)
        return target[adopted], classes[adopted]

    def _probabilities(self, rows: Matrix) -> Floats:
        count = len(self.classes)
        scores = self._plain.scores(rows, count) + self._adapted.scores(rows, count)
        return softmax(scores / (2 * TEMPERATURE), axis=1)


def spread_labels(rows: Matrix, probabilities: Floats) -> Floats:
    """Mix each row's class probabilities with its nearest neighbours', over and over."""
    graph = kneighbors_graph(rows, NEIGHBOURS + 1, include_self=True)
    graph = graph + graph.T
    shares, spread = SPREAD / np.asarray(graph.sum(axis=1)), probabilities
    for _ in range(SPREADING_STEPS):
        spread = shares * (graph @ spread) + (1 - SPREAD) * probabilities
    return spread
