"""A linear embedding learned from how near neighbours differ, within a class and across classes."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.base import Embedding
from novelstream.neighbours import keep_smallest
from novelstream.search.compiling import kernel
from novelstream.search.projection import WIDTH_STEP, padded, project, project_sparse
from novelstream.storage.state import Learned, within
from novelstream.tables.points import Points
from novelstream.threads import one_thread

_SAMPLE, _PROBES = 2000, 600  # rows searched, and rows whose neighbours are found among them
_WIDEST = 128  # principal components that the metric is learned in
_REST = 8  # random directions that stand for all that is left out
_TOPICS, _VOCABULARY = 64, 16_384
_RARE = 2039  # directions for all other tokens
_RARE_LENGTH, _LEAST_ROWS = 0.05, 3  # of those; and the rows that a token must be in to be more
_WHITENING = 0.4  # the power of their spread by which the commonest topics are shrunk
_NOISE = 1e-5  # the least variance assumed between neighbours; a column's range is 1


class LearnedMetric(Embedding, tag="embeddings.learned-metric"):
    """Neighbours of one class end up about 1 apart, whichever way they differ.

    Tokens are sketched by latent semantic analysis in 64 more dimensions.

    Args:
        width: The most dimensions kept for the dense columns.
        shrinkage: 1 leaves the columns as they are; 0 whitens neighbours' differences fully.
        contrast: How much to stretch the directions in which classes differ; 0 for not at all.
    """

    width: int
    shrinkage: float
    contrast: float
    dense_width: Learned[int]
    weights: Learned[Annotated[Matrix, "encoded", None]]
    places: Annotated[NDArray[np.int32], None] = np.zeros(0, np.int32)
    topics: Annotated[Matrix, None, _TOPICS] = np.zeros((0, _TOPICS), np.float32)

    def __init__(self, width: int = 64, shrinkage: float = 0.1, contrast: float = 0.3) -> None:
        self.width, self.shrinkage, self.contrast = width, shrinkage, contrast

    def invariants(self) -> dict[str, bool]:
        return {
            "weights": self.weights.shape[1] % WIDTH_STEP == 0
            and within(self.dense_width, self.weights.shape[1] + 1),
            "places": within(self.places, len(self.topics)),
        }

    def fit(self, points: Points, classes: Integers, random: np.random.Generator) -> None:
        sample = random.permutation(len(points))[: _SAMPLE // (1 + (points.dense.shape[1] > 1000))]
        points, classes = points[sample], classes[sample]
        with one_thread():
            # With tokens beside them, columns keep their own scale, which tokens share.
            weights = self._learn(points.dense, classes, random, points.sparse is None)
            self.weights, self.dense_width = padded(weights), weights.shape[1]
            if points.sparse is not None:
                self.places, self.topics = _topics(points.sparse, random)

    def update(self, points: Points, classes: Integers, random: np.random.Generator) -> bool:
        self.fit(points, classes, random)
        return True

    def transform(self, points: Points) -> Matrix:
        embedded = project(points.dense, self.weights, self.dense_width)
        if (tokens := points.sparse) is None:
            return embedded
        sketch = _unit(project_sparse(tokens, self.topics, self.places))
        return np.hstack([embedded, sketch])

    def _learn(
        self, rows: Matrix, classes: Integers, random: np.random.Generator, unit_spacing: bool
    ) -> Floats:
        varies = np.ptp(rows, axis=0) > 0
        codes = random.normal(size=(rows.shape[1], _REST))
        codes /= np.linalg.norm(codes, axis=1, keepdims=True)
        if not varies.any():
            return codes / (np.sqrt(_NOISE) if unit_spacing else 1)
        centred = rows.compress(varies, axis=1)
        centred -= centred.mean(axis=0)
        axes, _ = _principal_axes(centred, _WIDEST, random)
        reduced = centred @ axes
        pairs, _ = _neighbours(reduced, classes)
        within = reduced[pairs[0]] - reduced[pairs[1]]
        variances, turn = np.linalg.eigh(_scatter(within))
        level = max(variances.mean(), _NOISE)
        # With few rows for so many columns, a direction may look quiet only by chance.
        spreads = np.linalg.eigvalsh(_scatter(reduced))
        scarcity = min(5 * spreads.sum() ** 2 / ((spreads**2).sum() + 1e-30) / len(rows), 1)
        shrinkage = self.shrinkage + (1 - self.shrinkage) * scarcity
        metric = turn / np.sqrt((1 - shrinkage) * variances / level + shrinkage)
        if self.contrast:
            metric = metric @ self._stretch(
                reduced @ metric.astype(np.float32), classes, self.contrast * (1 - scarcity)
            )
        spreads, turn = np.linalg.eigh(_scatter(reduced @ metric))
        left_out = np.searchsorted(np.cumsum(spreads), 0.002 * spreads.sum())
        kept = min(-(-(len(spreads) - left_out) // 4) * 4, self.width - _REST, len(spreads))
        main = metric @ turn[:, ::-1][:, :kept]
        spacing = max(np.trace(_scatter(within @ main)), _NOISE)
        # What was left out still counts, so that a class which differs only there is noticed.
        basis = np.linalg.qr(axes @ main)[0]
        rest = codes[varies] - basis @ (basis.T @ codes[varies])
        leftover = centred @ rest.astype(np.float32)
        noise = np.trace(_scatter(leftover[pairs[0]] - leftover[pairs[1]]))
        noise = max(noise, scarcity**2 * level * (rest * rest).sum())
        codes[varies] = rest * min(1, np.sqrt(0.1 * spacing / max(noise, 1e-12)))
        weights = np.zeros((rows.shape[1], -(-kept // 4) * 4 + _REST))
        weights[varies, :kept] = axes @ main
        weights[:, -_REST:] = codes / np.sqrt(self.shrinkage + 0.3)
        return weights / np.sqrt(spacing) if unit_spacing else weights * 0.5

    def _stretch(self, rows: Matrix, classes: Integers, contrast: float) -> Floats:
        width = rows.shape[1]
        within, across = (rows[one] - rows[other] for one, other in _neighbours(rows, classes))
        if len(across) < 20:
            return np.eye(width)
        ridge = np.eye(width) * (0.1 + width / len(across)) / width
        ratios, axes = eigh(*(_scatter(_unit(gaps)) + ridge for gaps in (across, within)))
        return axes / np.linalg.norm(axes, axis=0) * ratios**contrast


def _unit(rows: NDArray[np.floating]) -> NDArray[np.floating]:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12)


def _scatter(rows: NDArray[np.floating]) -> Floats:
    """The mean outer product, with the longest rows shortened so that none can skew it."""
    rows = rows.astype(np.float64)
    if len(rows):
        lengths = np.linalg.norm(rows, axis=1) + 1e-12
        rows *= np.minimum(1, np.quantile(lengths, 0.97) / lengths)[:, None]
    return rows.T @ rows / max(len(rows), 1)


def _neighbours(rows: Matrix, classes: Integers) -> list[tuple[Integers, Integers]]:
    """Some rows paired with their nearest of the same class, and with their nearest of another."""
    lengths = (rows * rows).sum(axis=1)
    found: tuple[list[Integers], ...] = [], []
    for start in range(0, min(len(rows), _PROBES), 50):  # a block that stays in cache
        products = rows[start : start + 50] @ rows.T
        for side, near in zip(
            found, _nearest_by_side(products, lengths, classes, start), strict=True
        ):
            side.append(near)
    tables = map(np.concatenate, found)
    return [(np.nonzero(near >= 0)[0], near[near >= 0]) for near in tables]


@kernel
def _nearest_by_side(products: Matrix, lengths: Matrix, classes: Integers, start: int) -> Integers:
    """(2, probes, 4) positions, -1 if too few: of the same class or unlabelled, and of another."""
    near = np.full((2, len(products), 4), -1)
    best = np.full(near.shape, np.inf, np.float32)
    for probe in range(len(products)):
        own, within, across = classes[start + probe], best[0, probe, 3], best[1, probe, 3]
        for other in range(len(lengths)):
            side = (own != classes[other]) & (min(own, classes[other]) >= 0)
            value = lengths[other] - np.float32(2) * products[probe, other]
            if value < (across if side else within) and other != start + probe:
                keep_smallest(best[int(side), probe], near[int(side), probe], value, other)
                within, across = best[0, probe, 3], best[1, probe, 3]
    return near


def _principal_axes(
    rows: Matrix | csr_array, count: int, random: np.random.Generator
) -> tuple[Matrix, Matrix]:
    """An orthonormal basis for about the `count` leading directions, and their singular values.

    One round of power iteration classifies as well as two. Importing scikit-learn's
    `randomized_svd` would take longer than most fits.
    """
    if rows.shape[1] <= count:
        return np.eye(rows.shape[1], dtype=np.float32), np.ones(rows.shape[1], np.float32)
    sketch = random.standard_normal((rows.shape[0], min(count, rows.shape[0])), np.float32)
    columns = rows.T if isinstance(rows, np.ndarray) else rows.T.tocsr()
    axes = _times(columns, np.linalg.qr(_times(rows, _times(columns, sketch)))[0])
    sizes, turn = np.linalg.eigh(axes.T.astype(np.float64) @ axes)
    real = sizes > 1e-7 * sizes[-1]
    return axes @ (turn[:, real] / np.sqrt(sizes[real])).astype(np.float32), np.sqrt(sizes[real])


def _times(rows: Matrix | csr_array, narrow: Matrix) -> Matrix:
    if isinstance(rows, np.ndarray):
        return rows @ narrow
    return project_sparse(rows, padded(narrow))[:, : narrow.shape[1]]


def _topics(tokens: csr_array, random: np.random.Generator) -> tuple[NDArray[np.int32], Matrix]:
    """Each bucket's row in a matrix of topic weights.

    Rare and unseen tokens share short random directions, so that a text in words that the sample
    lacks is far from all of it, and near to others in the same words.
    """
    rows_with = np.bincount(tokens.indices, minlength=tokens.shape[1])
    common = np.argsort(-rows_with, kind="stable")[
        : min(np.count_nonzero(rows_with >= _LEAST_ROWS), _VOCABULARY)
    ]
    places = (np.arange(tokens.shape[1]) % _RARE).astype(np.int32)
    places[common] = _RARE + np.arange(len(common))
    topics = np.zeros((_RARE + len(common), _TOPICS), np.float32)
    topics[:_RARE] = random.standard_normal((_RARE, _TOPICS)) * _RARE_LENGTH / np.sqrt(_TOPICS)
    if len(common):
        axes, sizes = _principal_axes(tokens[:, common], _TOPICS, random)
        topics[_RARE:, : axes.shape[1]] = axes * (sizes / np.median(sizes)).clip(1) ** -_WHITENING
    return places, topics
