import numpy as np
import pytest
from scipy.linalg import sqrtm
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from novelstream.multistream import ridge
from novelstream.multistream.kernels import SupportVectorMachine, gaussian
from novelstream.multistream.weighting import (
    DensityRatio,
    effective_size,
    kernel_mean_matching,
    usable,
)


def normal(mean, seed, rows=400):
    return (np.random.default_rng(seed).normal(size=(rows, 2)) + np.array([mean, 0])).astype("f4")


SOURCE, TARGET = normal(0, 0), normal(1, 1)


def test_the_kernel_agrees_with_scikit_learn():
    np.testing.assert_allclose(gaussian(SOURCE, TARGET, 2), rbf_kernel(SOURCE, TARGET, 1 / 8), 1e-4)


def test_the_stored_machine_agrees_with_scikit_learn():
    classes = np.digitize(SOURCE[:, 0] * SOURCE[:, 1], [-0.3, 0.3])
    machine = SupportVectorMachine(SOURCE, classes, np.ones(len(SOURCE)))
    twin = OneVsRestClassifier(SVC(C=10, gamma=0.5 / machine.bandwidth**2)).fit(SOURCE, classes)
    assert np.mean(machine.probabilities(TARGET, 3).argmax(axis=1) == twin.predict(TARGET)) > 0.99


def test_whitening_agrees_with_its_formula():
    classes = np.arange(len(SOURCE)) % 2
    rows = (SOURCE * [3, 1] + np.outer(classes, [0, 5])).astype("f4")
    within = np.cov((SOURCE * [3, 1]).T)
    floor = ridge.SHRINKAGE * np.trace(within) / 2
    expected = rows @ np.linalg.inv(sqrtm(np.eye(2) + within / floor))
    np.testing.assert_allclose(ridge.Whitening(rows, classes)(rows), expected, 0.02, 0.03)


def test_kernel_ridge_agrees_with_scikit_learn():
    classes = 2 * (SOURCE[:, 0] > SOURCE[:, 1])
    model = ridge.LeastSquares(SOURCE, classes)
    gram, cross = (
        np.exp(-cdist(model.whitening(rows), model.rows) / model.bandwidth)
        for rows in (SOURCE, TARGET)
    )
    twin = KernelRidge(ridge.PENALTY, kernel="precomputed").fit(gram, np.eye(3)[classes])
    np.testing.assert_allclose(model.scores(TARGET, 3), twin.predict(cross), atol=0.005)


def test_weights_decide_where_classes_overlap():
    classes = np.arange(len(SOURCE)) % 2
    for favoured in (0, 1):
        machine = SupportVectorMachine(SOURCE, classes, np.where(classes == favoured, 1.9, 0.1))
        assert np.mean(machine.probabilities(SOURCE, 2).argmax(axis=1) == favoured) > 0.9


@pytest.mark.parametrize("estimate", [kernel_mean_matching, lambda s, t: DensityRatio(s, t)(s)])
def test_weights_move_the_source_onto_the_target(estimate):
    weights = estimate(SOURCE, TARGET)
    assert weights.mean() == pytest.approx(1, abs=0.1)
    assert np.average(SOURCE, 0, weights) == pytest.approx(TARGET.mean(axis=0), abs=0.25)


def test_the_online_ratio_follows_the_target_and_stays_normalised():
    ratio = DensityRatio(SOURCE, TARGET)
    ratio.see_target(normal(-1, 2), SOURCE, 1, 0.01)
    assert ratio(SOURCE).mean() == pytest.approx(1, abs=0.01)
    assert np.average(SOURCE[:, 0], 0, ratio(SOURCE)) < -0.3


def test_the_online_step_agrees_with_the_formulas():
    ratio, arrivals = DensityRatio(SOURCE, TARGET[:20]), normal(0, 2, 50)
    centres, weights = TARGET[:20], ratio.coefficients.copy()

    def kernel(rows):
        return rbf_kernel(rows, centres, 0.5 / ratio.bandwidth**2)

    for row in arrivals[:, None]:
        weights = np.append(weights[1:] * 0.99, 0.5 / (kernel(row) @ weights))
        centres = np.vstack([centres[1:], row])
        means = kernel(SOURCE).mean(axis=0)
        weights = np.maximum(weights + means * (1 - means @ weights) / (means @ means), 0)
        weights /= means @ weights
    ratio.see_target(arrivals, SOURCE, 0.5, 0.02)
    np.testing.assert_allclose(ratio(SOURCE), kernel(SOURCE) @ weights, 0.01, 0.001)


def test_collapsed_weights_are_flattened_in_order():
    weights = usable(np.geomspace(1e-5, 1e200, 100))
    assert effective_size(weights) >= 10
    assert (np.diff(weights) > 0).all()
