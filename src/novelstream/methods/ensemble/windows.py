"""Stretches of the stream that wait for their labels, for chunks that end on a change."""

from collections import deque
from typing import Annotated

import numpy as np

from novelstream.arrays import Matrix
from novelstream.methods.ensemble.chunking import ChangeChunks
from novelstream.methods.ensemble.learner import Chunk
from novelstream.methods.ensemble.outcomes import Outcomes
from novelstream.storage.state import Stored
from novelstream.verdicts import KNOWN

LEAST_LABELLED = 0.1  # of a window
MOST_OUTSIDE = 1 / 3  # with more outliers in a window, the ensemble is outdated


class Windows(Stored, tag="ensemble.windows"):
    chunking: ChangeChunks
    label_delay: int
    periods: list[Annotated[Matrix, None, "axes"]]
    changed: bool
    waiting: deque[tuple[int, Annotated[Matrix, None, "axes"]]]

    def __init__(self, chunking: ChangeChunks, label_delay: int) -> None:
        self.chunking, self.label_delay = chunking, label_delay
        self.periods = []  # of the window that is still open
        self.changed = False
        self.waiting = deque()  # the row after each, and its points

    def observe(self, points: Matrix, changed: bool, now: int) -> None:
        """Take a period. A change ends the window as soon as it is long enough to train on."""
        self.periods.append(points)
        self.changed |= changed
        enough = self.chunking.shortest if self.changed else self.chunking.longest
        if len(self.periods) * len(points) >= enough:
            self.waiting.append((now, np.concatenate(self.periods)))
            self.periods, self.changed = [], False

    def ready(self, last_taught: int, now: int) -> bool:
        """Whether the oldest window has had its labels, or has waited long enough for them."""
        return bool(self.waiting) and (
            self.waiting[0][0] <= max(last_taught + 1, now - self.label_delay)
        )

    def complete(self, taught: Chunk, outcomes: Outcomes) -> Chunk | None:
        """Take the oldest window, and add to `taught` its known rows that nobody has labelled.

        The papers get a label for every doubtful row. With far fewer, a model made of predictions
        would swallow new classes, so there is none unless the ensemble no longer fits the stream.
        """
        end, points = self.waiting.popleft()
        rows = np.arange(end - len(points), end)
        places, held = rows % outcomes.size, outcomes.holds(rows)
        classes, status = outcomes.classes[places], outcomes.statuses[places]
        outdated = (outcomes.strangeness[places] > 1).mean() > MOST_OUTSIDE
        if (outcomes.truth[places] >= 0).mean() < LEAST_LABELLED and not outdated:
            return None
        guessed = held & (outcomes.truth[places] < 0) & (classes >= 0) & (status == KNOWN)
        return Chunk(
            np.concatenate([taught.points, points[guessed]]),
            np.concatenate([taught.classes, classes[guessed]]),
            np.concatenate([taught.true, np.zeros(guessed.sum(), bool)]),
            taught.complete and guessed.sum() < len(taught.points),
        )
