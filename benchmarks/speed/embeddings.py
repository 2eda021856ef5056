"""The neural embeddings and the multistream classifiers beside scikit-learn."""

from collections.abc import Iterator
from pathlib import Path
from warnings import catch_warnings

from benchmarks.timing import Comparison, rate  # isort: skip

import numpy as np
import polars as pl
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC

from novelstream.embeddings.autoencoder import DenoisingAutoencoder
from novelstream.embeddings.layers import BATCH
from novelstream.embeddings.network import SupervisedNetwork
from novelstream.multistream import MSC, Fusion, SelfTraining
from novelstream.tables.points import Points

ROWS = 1280


def compare(data: Path) -> Iterator[Comparison]:
    with catch_warnings(action="ignore"):  # scikit-learn is stopped before it converges
        for columns, epochs in ((70, 50), (6000, 1)):
            yield from _networks(columns, epochs)
    yield from _multistream(data)


def _networks(columns: int, epochs: int) -> Iterator[Comparison]:
    """Layers of the same sizes, and the same number of batches. Compiling is not counted."""
    random = np.random.default_rng(0)
    points = Points(random.random((ROWS, columns), np.float32))
    rows, classes = points.dense, random.integers(10, size=ROWS)
    trained = ROWS * epochs
    fixed = {"batch_size": BATCH, "max_iter": epochs, "n_iter_no_change": epochs}

    autoencoder = DenoisingAutoencoder(steps=trained // BATCH)
    ours = rate(lambda: autoencoder.fit(points, classes, random), trained, 2)
    first, code = (len(biases) for _, biases in autoencoder.layers)
    regressor = MLPRegressor(
        hidden_layer_sizes=(first, code, first), activation="logistic", **fixed
    )
    theirs = rate(lambda: regressor.fit(rows, rows), trained, 1)
    yield Comparison(f"Train the autoencoder, {columns:,} columns", "rows", ours, _MLP, theirs)

    network = SupervisedNetwork(beside=None, steps=trained // BATCH)
    classifier = MLPClassifier(hidden_layer_sizes=(128, 16), **fixed)
    ours = rate(lambda: network.fit(points, classes, random), trained, 2)
    theirs = rate(lambda: classifier.fit(rows, classes), trained, 1)
    yield Comparison(f"Train the network, {columns:,} columns", "rows", ours, _MLP, theirs)

    for size, calls in ((1, 200), (ROWS, 1)):
        batches = [points[start : start + size] for start in range(calls)]
        ours = rate(lambda b=batches: [network.transform(part) for part in b], size * calls)
        theirs = rate(
            lambda b=batches: [classifier.predict_proba(p.dense) for p in b], size * calls
        )
        path = f"Apply the network, {columns:,} columns, {size:,} a call"
        yield Comparison(path, "rows", ours, _MLP, theirs)


_MLP = "scikit-learn's perceptron of that shape"


def _multistream(data: Path) -> Iterator[Comparison]:
    """Labelling a target stream, adaptation included, beside an SVM that never adapts."""
    table = pl.read_parquet(data / "streams" / "letter.parquet")
    rows, labels = table.drop("label").to_numpy(), table["label"].to_numpy()
    warm_up = rows[:800], labels[:800], rows[800:1600]
    batches = np.split(rows[1600:5600], 40)
    machine = SVC(C=10).fit(rows[:800], labels[:800])
    theirs = rate(lambda: [machine.predict(batch) for batch in batches], 4000)
    for make in (SelfTraining, MSC, Fusion):
        make(window=800).fit(*warm_up).process(rows[1600:5600])  # compiles what adapting needs
        model = make(window=800).fit(*warm_up)
        ours = rate(lambda m=model: [m.process(batch) for batch in batches], 4000, 1)
        yield Comparison(f"{make.__name__}.process", "rows", ours, "a fixed SVC's predict", theirs)
