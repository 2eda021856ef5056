"""What the multistream classifiers share: tables and labels in, and a window of each stream."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.base import Embedding
from novelstream.embeddings.embedder import Embedder
from novelstream.errors import InputError, NotFittedError, check_choice
from novelstream.multistream.kernels import SupportVectorMachine
from novelstream.multistream.weighting import effective_size, usable
from novelstream.storage.model_file import Model
from novelstream.storage.state import Learned, Stored
from novelstream.tables.tables import Table
from novelstream.threads import one_thread

FEWEST_ROWS = 20
LARGEST_WINDOW = 10_000  # training takes memory in the square of it
_REFITS_KEPT = 1000
_TICK = 50  # models change only after this many rows of a stream, so call sizes do not matter


@dataclass(frozen=True)
class Refit(Stored, tag="multistream.refit"):
    """A classifier was trained, after that many rows of each stream since `fit`."""

    source_rows: int
    target_rows: int
    reason: str
    effective_size: float  # of the weighted training rows


class SourceOnly(Model, tag="multistream.source-only"):
    """Ignores the shift: a support-vector machine, retrained for each new window of the source.

    The other classifiers have the same interface, and this is the baseline for them.

    Parameters
    ----------
    window
        The latest rows of each stream that are kept to train on.
    embedding, columns, seed
        As for `Detector`. The embedding is fitted to the source's warm-up.
    kernel
        `"gaussian"`, or `"linear"` for a learner so rigid that weights on its rows matter.

    Attributes
    ----------
    refits
        The last 1,000 times that a classifier was trained.
    """

    window: int
    kernel: str = "gaussian"
    refits: deque[Refit]
    _embedder: Embedder
    source_rows: Learned[int]
    target_rows: Learned[int]
    _source: Learned[Annotated[Matrix, "labelled", "axes"]]
    _classes: Learned[Annotated[Integers, "labelled"]]
    _target: Learned[Annotated[Matrix, None, "axes"]]
    _machine: Learned[SupportVectorMachine]
    shares = ("axes",)  # of the embedding

    def __init__(
        self,
        window: int = 1000,
        embedding: str | Embedding = "identity",
        columns: Mapping[str, str] | None = None,
        seed: int = 0,
        kernel: str = "gaussian",
    ) -> None:
        check_choice("kernel", kernel, ("gaussian", "linear"))
        if not FEWEST_ROWS <= window <= LARGEST_WINDOW:
            raise InputError(f"window must be {FEWEST_ROWS} to {LARGEST_WINDOW:,}, not {window}")
        self.window, self._embedder = window, Embedder(embedding, columns, seed)
        self.kernel, self.refits = kernel, deque(maxlen=_REFITS_KEPT)

    @property
    def classes(self) -> list[Any]:
        return list(self._embedder.classes.values())

    def fit(self, source: Table, labels: Iterable[Any], target: Table) -> Self:
        """Start from the first rows of both streams. Source rows without a label are skipped."""
        labels, old = list(labels), self._embedder
        embedder = Embedder(old.embedding, old.columns, old.seed).fit(source, labels)
        source_rows, classes = _labelled(embedder, source, labels)
        target_rows = embedder.transform(target)
        if min(len(source_rows), len(target_rows)) < FEWEST_ROWS:
            raise InputError(f"fit needs {FEWEST_ROWS} labelled source rows, and as many of target")
        self._embedder, self._target = embedder, target_rows[-self.window :]
        self._source, self._classes = source_rows[-self.window :], classes[-self.window :]
        self.source_rows = self.target_rows = 0
        self.refits.clear()
        with one_thread():
            self._start()
        return self

    def learn(self, source: Table, labels: Iterable[Any]) -> None:
        """Take the next rows of the source stream."""
        rows, classes = _labelled(self._fitted(), source, labels)
        for piece in _pieces(self.source_rows, len(rows)):
            self._see_source(rows[piece], classes[piece])
            self._source = np.concatenate([self._source, rows[piece]])[-self.window :]
            self._classes = np.concatenate([self._classes, classes[piece]])[-self.window :]
            self.source_rows += len(rows[piece])
            self._tick(self.source_rows)

    def process(self, target: Table) -> NDArray[Any]:
        """Label the next rows of the target stream, and follow its drift."""
        rows = self._fitted().transform(target)
        codes = np.empty(len(rows), np.int64)
        for piece in _pieces(self.target_rows, len(rows)):
            probabilities = self._probabilities(rows[piece])
            codes[piece] = probabilities.argmax(axis=1)
            self._see_target(rows[piece], probabilities.max(axis=1))
            self._target = np.concatenate([self._target, rows[piece]])[-self.window :]
            self.target_rows += len(probabilities)
            self._tick(self.target_rows)
        return np.array(self.classes, object)[codes]

    def predict(self, target: Table) -> NDArray[Any]:
        """Label rows, changing nothing."""
        rows = self._fitted().transform(target)
        codes = np.empty(len(rows), np.int64)
        for piece in _pieces(0, len(rows)):
            codes[piece] = self._probabilities(rows[piece]).argmax(axis=1)
        return np.array(self.classes, object)[codes]

    def _fitted(self) -> Embedder:
        if not self.refits:
            raise NotFittedError("call fit first")
        return self._embedder

    def _tick(self, rows: int) -> None:
        if rows % _TICK == 0:
            with one_thread():
                self._adapt()

    def _note_refit(self, reason: str, size: float) -> None:
        self.refits.append(Refit(self.source_rows, self.target_rows, reason, size))

    def _train(self, reason: str, ratios: Floats | None = None) -> SupportVectorMachine:
        weights = np.ones(len(self._source)) if ratios is None else usable(ratios)
        self._note_refit(reason, effective_size(weights))
        return SupportVectorMachine(self._source, self._classes, weights, self.kernel == "linear")

    # What follows is the policy, which the other classifiers replace.

    def _start(self) -> None:
        self._machine = self._train("warm-up")

    def _probabilities(self, rows: Matrix) -> Floats:
        return self._machine.probabilities(rows, len(self.classes))

    def _see_source(self, rows: Matrix, classes: Integers) -> None:
        """Called before the rows join their window."""

    def _see_target(self, rows: Matrix, confidence: Floats) -> None:
        """Likewise."""

    def _adapt(self) -> None:
        if self.source_rows - self.refits[-1].source_rows >= self.window:
            self._machine = self._train("full window")


def _labelled(embedder: Embedder, table: Table, labels: Iterable[Any]) -> tuple[Matrix, Integers]:
    rows = embedder.transform(table)
    classes = embedder.code(labels, len(rows))
    return rows[classes >= 0], classes[classes >= 0]


def _pieces(done: int, count: int) -> Iterator[slice]:
    """Cut the next `count` rows wherever the total reaches a multiple of the tick."""
    for start in range(-(done % _TICK), count, _TICK) if count else ():
        yield slice(max(start, 0), start + _TICK)
