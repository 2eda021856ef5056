"""How strange the rows of known classes tend to be."""

from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Mask
from novelstream.storage.state import Learned, Stored

CALIBRATION_ROWS = 2000


class Calibration(Stored, tag="ensemble.calibration"):
    """The strangeness of held-out rows of known classes, which gives p-values and a brake.

    While more than `false_alarm_rate` of them were declared novel, `limit` rises above the
    learner's boundary to the strangeness that only that share exceeds.
    """

    false_alarm_rate: float
    strangeness: Annotated[Floats, "rows"]
    flagged: Annotated[Mask, "rows"]
    stale: bool
    ranked: Learned[Annotated[Floats, None]]
    limit: Learned[float]
    remote: Learned[float]

    def __init__(self, false_alarm_rate: float) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.strangeness, self.flagged = np.zeros(0), np.zeros(0, bool)
        self.stale = True

    def add(self, strangeness: Floats, flagged: Mask) -> None:
        self.strangeness = np.concatenate([self.strangeness, strangeness])[-CALIBRATION_ROWS:]
        self.flagged = np.concatenate([self.flagged, flagged])[-CALIBRATION_ROWS:]
        self.stale = True

    def refresh(self) -> None:
        """Let what has been added take effect."""
        if self.stale:
            self.ranked, self.limit, self.stale = np.sort(self.strangeness), 1.0, False
            allowed = int(self.false_alarm_rate * len(self.ranked))
            usual = self.ranked[int(0.99 * len(self.ranked))] if len(self.ranked) else 1
            self.remote = 1.5 * max(float(usual), 1)  # far beyond what known rows reach
            if np.count_nonzero(self.flagged) > allowed:
                self.limit = max(float(self.ranked[-allowed - 1]), 1.0)

    def p_values(self, strangeness: Floats) -> Floats:
        return 1 - self.ranked.searchsorted(strangeness) / (len(self.ranked) + 1)
