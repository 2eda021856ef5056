"""A `Detector`'s answer in the form that river and scikit-learn expect: a share for each class."""

import numpy as np

from novelstream.arrays import Floats
from novelstream.detector import Detector
from novelstream.errors import InputError
from novelstream.tables.tables import Table


def class_probabilities(detector: Detector, table: Table) -> Floats:
    """(rows, `detector.classes`): the confidence for the best class, and equal parts of the rest.

    The best class always has the largest share. A method that cannot `screen` gives no confidence,
    so its best class has all.
    """
    try:
        verdicts = detector.screen(table)
        labels, confidence = verdicts.label, verdicts.confidence
    except InputError:  # if the table is at fault, `predict` says so too
        labels = detector.predict(table)
        confidence = np.ones(len(labels))
    places = {label: place for place, label in enumerate(detector.classes)}
    best = np.minimum(np.maximum(confidence, 1.001 / len(places)), 1)
    shares = np.repeat((1 - best)[:, None] / max(len(places) - 1, 1), len(places), axis=1)
    shares[np.arange(len(best)), [places[label] for label in labels.tolist()]] = best
    return shares
