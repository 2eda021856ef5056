"""novelstream as a scikit-learn classifier and an embedding transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from novelstream.arrays import Floats, Matrix
from novelstream.detector import Detector
from novelstream.embeddings.embedder import Embedder
from novelstream.errors import InputError
from novelstream.integrations.probabilities import class_probabilities
from novelstream.tables.tables import Table

# ruff: noqa: N803 (scikit-learn requires the name X)


class _TableEstimator(BaseEstimator):
    """Takes raw tables: strings, dates, missing values and sparse matrices."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _seed(self) -> int:
        """A number is the seed itself, and None is 0. A `RandomState` draws one."""
        state = self.random_state
        return int(state.randint(2**31)) if isinstance(state, np.random.RandomState) else state or 0

    def _table(self, X: Table, reset: bool = False) -> Table:
        """Frames keep their columns' types. Anything else must be a matrix of the fitted width."""
        if not reset:
            check_is_fitted(self)
        if isinstance(X, list) and X and isinstance(X[0], dict):
            return X
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )


@dataclass(repr=False, eq=False)
class NoveltyClassifier(ClassifierMixin, _TableEstimator):
    """A `Detector` as a classifier that can also say how strange a row is.

    The parameters are `Detector`'s, with `random_state` for its seed. No method here advances the
    stream; for that, use `detector_.process`.

    Attributes:
        detector_: The fitted `Detector`.
    """

    method: str = "exemplar"
    false_alarm_rate: float = 0.01
    label_budget: float = 0.01
    columns: dict[str, str] | None = None
    embedding: str | None = None
    random_state: int | np.random.RandomState | None = 0

    @property
    def classes_(self) -> NDArray[Any]:
        """Sorted. It grows when `partial_fit`, or naming a group, brings a new class."""
        check_is_fitted(self)
        known = np.array(self.detector_.classes)
        known = known.astype(self._label_type) if self._label_type.kind in "bfO" else known
        return np.unique(np.concatenate([known, *self._announced]))

    def fit(self, X: Table, y: Any) -> Self:
        table, labels = self._table(X, reset=True), self._labels(y)
        settings = self.method, self.false_alarm_rate, self.label_budget, self._seed()
        detector = Detector(*settings, columns=self.columns, embedding=self.embedding)
        self.detector_ = detector.fit(table, labels)
        self._label_type = labels.dtype
        self._announced: list[NDArray[Any]] = []
        return self

    def partial_fit(self, X: Table, y: Any, classes: Any = None) -> Self:
        """The first call is the warm-up. Later ones may bring classes not named in `classes`."""
        if hasattr(self, "detector_"):
            self.detector_.learn(self._table(X), self._labels(y))
        else:
            self.fit(X, y)
        if classes is not None:
            self._announced = [unique_labels(classes, *self._announced)]
        return self

    def predict(self, X: Table) -> NDArray[Any]:
        """The best known class of each row."""
        table = self._table(X)
        return self.detector_.predict(table).astype(self.classes_.dtype)

    def predict_proba(self, X: Table) -> Floats:
        """(rows, classes_): the confidence for the best class, and equal parts of the rest."""
        table, classes = self._table(X), self.classes_
        known = class_probabilities(self.detector_, table)
        shares = np.zeros((len(known), len(classes)))
        shares[:, classes.searchsorted(np.array(self.detector_.classes, classes.dtype))] = known
        return shares

    def score_samples(self, X: Table) -> Floats:
        """Lower is stranger, as for scikit-learn's outlier detectors."""
        table = self._table(X)
        return -self.detector_.screen(table).novelty

    def _labels(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise InputError("the classifier requires y to be passed, but the target y is None")
        labels = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None)
        check_classification_targets(labels)
        return labels


@dataclass(repr=False, eq=False)
class EmbeddingTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _TableEstimator):
    """Maps a raw table to the float32 vectors in which novelstream measures distance.

    `embedding` is a name from `novelstream.embeddings.EMBEDDINGS`, and `parameters` are its own.
    Labels are optional, and some may be missing.

    Attributes:
        embedder_: The fitted `Embedder`.
    """

    embedding: str = "metric"
    columns: dict[str, str] | None = None
    parameters: dict[str, Any] | None = None
    random_state: int | np.random.RandomState | None = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Table, y: Any = None) -> Self:
        table = self._table(X, reset=True)
        seed, parameters = self._seed(), self.parameters or {}
        embedder = Embedder(self.embedding, self.columns, seed, **parameters)
        self.embedder_ = embedder.fit(table, None if y is None else column_or_1d(y))
        self._n_features_out = embedder.transform(table[:1]).shape[1]
        return self

    def transform(self, X: Table) -> Matrix:
        table = self._table(X)
        return self.embedder_.transform(table)
