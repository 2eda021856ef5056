"""The denoising autoencoder of Mustafa et al. (2017)."""

from collections.abc import Sequence
from math import ceil, inf
from typing import Annotated

import numpy as np
from scipy.special import expit, logit

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.layers import BATCH, check_counts, isometric, random_layers
from novelstream.embeddings.trained import TrainedEmbedding
from novelstream.errors import InputError, check_choice
from novelstream.search.projection import multiply
from novelstream.storage.state import Learned, Stored
from novelstream.tables.points import Points

LOSSES = ("cross-entropy", "squared")
WIDEST_DEFAULT = 256  # at 6,000 columns, the paper's 4,000 units make 18 times as many weights
STARTS = ("glorot", "orthogonal")
LOGISTIC_GAIN = 4  # undoes the logistic function's slope of a quarter


class UnitScaling(Stored, tag="embeddings.unit-scaling"):
    """Maps each column's range in `points` onto [0, 1]. Later values may fall outside."""

    sparse_width: int
    low: Annotated[Matrix, "columns"]
    span: Annotated[Matrix, "columns"]
    varying: int

    def __init__(self, points: Points, sparse_width: int = 1024) -> None:
        self.sparse_width = sparse_width
        matrix = points.to_matrix(sparse_width)
        self.low = matrix.min(axis=0)
        span = matrix.max(axis=0) - self.low
        self.span = np.where(span > 1e-6, span, 1).astype(np.float32)
        self.varying = max(int((span > 1e-6).sum()), 1)

    def __call__(self, points: Points) -> Matrix:
        return np.ascontiguousarray((points.to_matrix(self.sparse_width) - self.low) / self.span)


class DenoisingAutoencoder(TrainedEmbedding, tag="embeddings.denoising-autoencoder"):
    """The innermost code of a network that learns to remove Gaussian noise from rows.

    Layers are logistic, and the decoder's weights are tied to the encoder's. Labels are not used.
    From Mustafa, Ayoade, Al-Naami, Khan, Hamlen, Thuraisingham and Araujo, "Unsupervised Deep
    Embedding for Novel Class Detection over Data Stream" (2017).

    Parameters
    ----------
    depth
        Encoder layers. The first has 2/3 as many units as there are varying columns, and each
        further one a third of the last.
    widths
        The layers' sizes, in place of `depth`: integers count units, floats are shares of the
        varying columns. `[1.0]` is one layer as wide as the input.
    noise
        The standard deviation (not the variance) added to columns scaled to [0, 1].
    loss
        `"cross-entropy"` or `"squared"`.
    steps
        Batches of 64 rows to train on. The default depends on the sizes of table and network.
    sparse_width
        The number of columns that tokens and sparse input are folded into.
    start
        The first weights. From `"orthogonal"` ones the code begins as a projection that keeps
        distances; from `"glorot"` ones it holds only what training puts into it.
    learning_rate
        Adam's.
    narrowest, widest
        The fewest units that `depth` gives a layer, unless the columns are fewer; and the most.
    """

    depth: int
    widths: list[float] | None
    noise: float
    loss: str
    sparse_width: int
    start: str = "glorot"
    learning_rate: float = 0.01
    narrowest: int = 2
    widest: int = WIDEST_DEFAULT
    decoder_biases: list[Annotated[Matrix, None]]
    scaling: Learned[UnitScaling]
    means: Learned[Annotated[Matrix, None]]
    transient = ("decoder",)

    def __init__(
        self,
        depth: int = 2,
        widths: Sequence[int | float] | None = None,
        noise: float = 1.1,
        loss: str = "cross-entropy",
        steps: int | None = None,
        sparse_width: int = 1024,
        start: str = "glorot",
        learning_rate: float = 0.01,
        narrowest: int = 2,
        widest: int = WIDEST_DEFAULT,
    ) -> None:
        check_counts(depth=depth, steps=steps, sparse_width=sparse_width)
        check_counts(narrowest=narrowest, widest=widest)
        check_choice("start", start, STARTS)
        if not 0 < learning_rate <= 1:
            raise InputError(f"learning_rate must be above 0 and at most 1, not {learning_rate!r}")
        check_choice("loss", loss, LOSSES)
        if not 0 <= noise < inf:
            raise InputError(f"noise must be a standard deviation from 0 up, not {noise!r}")
        if widths is not None and not (len(widths) and all(0 < width < inf for width in widths)):
            raise InputError(f"widths must be one or more positive numbers, not {widths!r}")
        self.depth, self.widths = depth, None if widths is None else list(widths)
        self.noise, self.loss, self.steps, self.sparse_width = noise, loss, steps, sparse_width
        self.start, self.learning_rate = start, float(learning_rate)
        self.narrowest, self.widest = narrowest, widest
        self.layers = []
        self.decoder_biases = []

    def invariants(self) -> dict[str, bool]:
        return {
            "means": len(self.means) == len(self.scaling.low),
            "decoder_biases": [len(weights) for weights, _ in self.layers]
            == list(map(len, self.decoder_biases))
            and len(self.decoder_biases[0]) == len(self.means),
        }

    def restore(self) -> None:
        pairs = zip(self.layers[::-1], self.decoder_biases[::-1], strict=True)
        self.decoder = [(np.ascontiguousarray(weights.T), biases) for (weights, _), biases in pairs]

    def fit(
        self,
        points: Points,
        classes: Integers,
        random: np.random.Generator,
        scaling: UnitScaling | None = None,
    ) -> None:
        """Autoencoders whose reconstruction losses are to be compared must share a `scaling`."""
        self.scaling = scaling or UnitScaling(points, self.sparse_width)
        sizes = [len(self.scaling.low), *self._units(self.scaling.varying)]
        self.layers = random_layers(sizes, random)
        if self.start == "orthogonal":
            self.layers = [isometric(layer, LOGISTIC_GAIN) for layer in self.layers]
        # Starting from the columns' means saves the steps that would go on learning them.
        self.means = self.scaling(points).mean(axis=0)
        self.decoder_biases = [np.zeros(size, np.float32) for size in sizes[:-1]]
        self.decoder_biases[0] += logit(self.means.clip(0.001, 0.999))
        self.train(points, classes, random, self.steps_for(points))

    def _units(self, columns: int) -> list[int]:
        if self.widths is None:
            first, fewest = min(2 * columns / 3, self.widest), min(self.narrowest, columns)
            return [max(ceil(first / 3**layer), fewest, 2) for layer in range(self.depth)]
        return [
            max(ceil(width * columns), 2) if isinstance(width, float) else int(width)
            for width in self.widths
        ]

    def train(
        self, points: Points, classes: Integers, random: np.random.Generator, steps: int
    ) -> bool:
        from novelstream.embeddings import training

        if not len(points):
            return False
        rows = self.scaling(points).clip(-1, 2)  # so that one wild row cannot steer the weights

        def next_batch() -> tuple[Matrix, Matrix]:
            clean = rows[random.integers(len(rows), size=BATCH)]
            noise = np.float32(self.noise) * random.standard_normal(clean.shape, np.float32)
            return clean - self.means + noise, clean.clip(0, 1)

        squared = self.loss == "squared"
        loss = training.denoising_squared if squared else training.denoising_cross_entropy
        parameters = self.layers, self.decoder_biases
        self.layers, self.decoder_biases = training.train(
            loss, parameters, next_batch, steps, self.learning_rate
        )
        self.restore()
        return True

    def transform(self, points: Points) -> Matrix:
        return self._encode(self.scaling(points))

    def reconstruction_loss(self, points: Points) -> Floats:
        """Each row's loss without noise, summed over its columns. Higher is stranger."""
        clean = self.scaling(points)
        values = self._encode(clean)
        for weights, biases in self.decoder:
            logits = multiply(values, weights) + biases
            values = expit(logits) - 0.5
        if self.loss == "squared":
            return np.square(expit(logits) - clean, dtype=np.float64).sum(axis=1)
        return (np.logaddexp(0, logits) - clean.clip(0, 1) * logits).sum(axis=1, dtype=np.float64)

    def _encode(self, values: Matrix) -> Matrix:
        # Centring each layer's input only shifts its biases, but training converges far sooner.
        values = values - self.means
        for weights, biases in self.layers:
            values = expit(multiply(values, weights) + biases) - 0.5
        return values
