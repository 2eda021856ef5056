"""The record of tuned numbers."""

from dataclasses import asdict

import pytest

from novelstream import Detector
from novelstream.errors import InputError
from novelstream.methods.exemplar import Exemplar, Tuning
from tests.streams import alerts, blobs, with_new_class

DEFAULTS = asdict(Tuning())


def test_there_are_at_most_25():
    assert len(DEFAULTS) <= 25


@pytest.mark.parametrize("name", DEFAULTS)
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf")])
def test_an_impossible_number_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        Tuning(**{name: value})


@pytest.mark.parametrize("name", DEFAULTS)
@pytest.mark.parametrize("factor", [0, 3])
def test_a_number_far_from_its_default_is_refused_or_gives_sound_verdicts(name, factor):
    try:
        tuning = Tuning(**{name: DEFAULTS[name] * factor})
    except InputError as error:
        assert name in str(error)
        return
    detector, (table, labels) = Detector(Exemplar(tuning=tuning)), with_new_class()
    verdicts = detector.fit(*blobs(400)).process(table)
    assert ((verdicts.confidence >= 0) & (verdicts.confidence <= 1)).all()
    assert (verdicts.label == labels)[:400].mean() > 0.9
    detector.teach(verdicts.row, labels)
    table, labels = blobs(300, ("a", "new"), seed=5)
    verdicts = detector.process(table)
    assert (verdicts.label == labels).mean() > 0.9 and not alerts(verdicts)
