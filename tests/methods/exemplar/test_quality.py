"""Calibration, embeddings that move, and floors on real data."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

from novelstream import Detector
from novelstream.embeddings.network import SupervisedNetwork
from novelstream.evaluation import Rules, make_scenario, measure, replay
from novelstream.evaluation.measures import confidence_reliability, p_value_reliability
from tests.streams import alerts, blobs


@pytest.fixture(scope="module", params=["delayed", "asked"])
def overlapping(request):
    """A steady stream in which about one row in seven is nearest to another class."""
    scenario = make_scenario(*blobs(12_000, gap=2.2), hold_back=0, warm_up=1000)
    return replay(Detector(), scenario, request.param)


def test_p_values_are_calibrated(overlapping):
    levels = np.array([0.01, 0.05, 0.2, 0.5])
    assert p_value_reliability(overlapping, levels) == pytest.approx(levels, rel=0.2, abs=0.005)


def test_confidences_are_calibrated(overlapping):
    stated, observed, sizes = confidence_reliability(overlapping)
    assert np.average(abs(stated - observed), weights=sizes) < 0.07
    assert observed[-1] > observed[0] + 0.2


def test_a_network_is_updated_and_the_memory_embedded_again():
    detector = Detector(embedding=SupervisedNetwork(beside=None, steps=200)).fit(*blobs(300))
    probes, truth = blobs(600, seed=1)
    before = detector.embed(probes)
    detector.learn(*blobs(400, ("new", "other"), seed=2))
    assert np.linalg.norm(detector.embed(probes) - before, axis=1).mean() > 0.1
    # These classes are remembered only from the warm-up, under the first weights.
    verdicts = detector.process(probes)
    assert (verdicts.label == truth).mean() > 0.98
    assert (verdicts.status == "known").mean() > 0.95
    assert not alerts(verdicts)


def on_digits(regime):
    """The mean measures over ten orders, in each of which five digits begin late."""
    rules, digits = Rules(label_delay=200, label_budget=0.03, step=20), load_digits()
    scenarios = (
        make_scenario(digits.data, digits.target, seed=seed, shuffle=True, warm_up=300)
        for seed in range(10)
    )
    runs = (replay(Detector(label_budget=0.03), one, regime, rules) for one in scenarios)
    return pl.DataFrame(map(measure, runs)).mean().row(0, named=True)


@pytest.mark.parametrize(
    ("regime", "error", "most"), [("delayed", "ERR", 13), ("asked", "wrong", 20)]
)
def test_error_on_digits_stays_low(regime, error, most):
    scores = on_digits(regime)
    assert scores[error] < most
    assert scores["FPR"] <= 1


def test_new_digits_are_found_by_alerts_alone():
    scores = on_digits("named")
    assert scores["classes_found"] >= 0.6 * scores["classes_due"]
    assert scores["false_alerts"] <= 0.3 * scores["alerts"]


@pytest.mark.parametrize("width", [6, 20])
def test_p_values_are_calibrated_straight_after_fitting(width):
    """A labelled row that is held out must be searched for as thoroughly as a new one."""
    detector = Detector().fit(*blobs(3000, width=width, gap=2.2))
    p_values = detector.screen(blobs(4000, width=width, gap=2.2, seed=1)[0]).p_value
    shares = [np.mean(p_values <= level) for level in (0.1, 0.5)]
    assert shares == pytest.approx([0.1, 0.5], abs=0.04)
