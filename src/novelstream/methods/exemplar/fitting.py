"""Choose the rows that the embedding is fitted on."""

import numpy as np

from novelstream.arrays import Integers
from novelstream.methods.exemplar.memory import turns

_MOST_ROWS, _MOST_UNLABELLED = 2400, 1400


def choose_sample(labels: Integers, random: np.random.Generator) -> Integers:
    """Some unlabelled rows, and labelled ones of each class in turn."""
    order = random.permutation(len(labels))
    labelled, others = order[labels[order] >= 0], order[labels[order] < 0][:_MOST_UNLABELLED]
    labelled = labelled[turns(labels[labelled])]
    return np.sort(np.append(labelled[: _MOST_ROWS - len(others)], others))
