"""Choose the rows that the embedding is fitted on, and allow for what that does to them.

An embedding keeps more of the rows that it was fitted on than of others, so later rows find each
other more readily than them. On wide data the scan would take that for new classes everywhere.
"""

import numpy as np

from novelstream.arrays import Integers
from novelstream.methods.exemplar.memory import Memory, turns
from novelstream.methods.exemplar.records import LINKS, Graph, Scratch
from novelstream.methods.exemplar.spreading import find_neighbours
from novelstream.search.compiling import bare_kernel

_MOST_ROWS, _MOST_UNLABELLED = 2400, 1400
_LEFT_OUT = 8  # one row in so many is never fitted on
_PROBES = 200


def choose_sample(labels: Integers, random: np.random.Generator) -> Integers:
    """Some unlabelled rows, and labelled ones of each class in turn."""
    order = random.permutation(len(labels))
    labelled, others = order[labels[order] >= 0], order[labels[order] < 0]
    labelled = labelled[turns(labels[labelled])]
    others = others[: min(len(others) - len(others) // _LEFT_OUT, _MOST_UNLABELLED)]
    count = min(len(labelled) - len(labelled) // _LEFT_OUT, _MOST_ROWS - len(others))
    return np.sort(np.append(labelled[:count], others))


def set_visibility(memory: Memory, sample: Integers) -> None:
    """Weighs the sample's rows by how readily other rows of their class find them."""
    rows = memory.used
    is_fitted = np.zeros(len(rows), bool)
    is_fitted[sample] = True
    probes = np.flatnonzero(~is_fitted)
    probes = probes[:: len(probes) // _PROBES + 1].copy()
    near = np.full((len(probes), LINKS), -1)
    _find(memory.graph, probes, near, memory.scratch)
    near = near[near >= 0]
    sizes = np.bincount(rows["guess"])
    shares = (np.bincount(rows["guess"], is_fitted) / sizes.clip(1))[rows["guess"][near]]
    found, expected = np.count_nonzero(is_fitted[near]) + 1, shares.sum() + 1
    odds = found / (len(near) + 2 - found) / (expected / (len(near) + 2 - expected))
    visibility = np.where(is_fitted, min(odds, 1) ** 1.5, 1)
    rows["weight"] *= visibility / rows["visibility"]
    rows["visibility"] = visibility
    memory.count_afresh()


@bare_kernel
def _find(graph: Graph, slots: Integers, near: Integers, scratch: Scratch) -> None:
    for place, slot in enumerate(slots):
        for link in range(min(find_neighbours(graph, graph.embedded, slot, slot, scratch), LINKS)):
            near[place, link] = scratch.near[link]
