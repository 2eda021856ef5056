"""The default score for several metrics, from three views of a row."""

from typing import Annotated

import numpy as np

from novelstream.applications.metrics.base import LATE, LEARNING, Readings, Slots
from novelstream.applications.metrics.residuals import Departures
from novelstream.arrays import Floats
from novelstream.search.compiling import kernel

# For the distance to remembered states, the jumps' energy and the energy outside the band:
FLOORS = (1e-3, 0.3, 1e-4)  # added before taking logarithms
WEIGHTS = (1.0, 0.5, 0.3)  # of a row in the running average; the distance comes smoothed
SPREADS = (0.26, 0.55, 1.3)  # how much of a rise in the logarithm counts as 1
MEMORY = 50_000  # rows over which the typical logarithm is averaged
POWER = 3  # of the norm: the highest view counts most
LINGERING, LINGERING_SHARE = 0.01, 0.3  # a row's weight in the slow average, and that one's

_COUNT, _RECENT, _TYPICAL = range(3)


class Blend(Slots, tag="metrics.blend"):
    """The norm of how far each view is above its typical value, plus that norm's slow average."""

    views: Annotated[Floats, "series", 3, len(SPREADS)]
    averages: Annotated[Floats, "series"]

    def __init__(self) -> None:
        self.views, self.averages = np.zeros((0, 3, len(SPREADS))), np.zeros(0)

    def score(self, readings: Readings, distances: Floats, departures: Departures) -> Floats:
        views = np.log(np.column_stack([distances, departures.energies]) + FLOORS)
        return _blend(readings, views, departures, self.views, self.averages)


@kernel
def _blend(
    readings: Readings, views: Floats, departures: Departures, state: Floats, averages: Floats
) -> Floats:
    scores, slots, statuses = np.zeros(len(views)), readings.slots, readings.status
    is_ready, is_held = departures.is_ready, departures.is_held
    for row, slot in enumerate(slots):
        if statuses[row] > LEARNING:
            continue
        for view in range(len(SPREADS) if is_ready[row] else 1):
            count, recent = state[slot, _COUNT, view], state[slot, _RECENT, view]
            recent += (WEIGHTS[view] if count else 1) * (views[row, view] - recent)
            rise = recent - state[slot, _TYPICAL, view]
            scores[row] += (max(rise, 0) / SPREADS[view]) ** POWER if count else 0
            if statuses[row] != LATE:
                state[slot, _RECENT, view] = recent
                if not is_held[row]:
                    state[slot, _COUNT, view] = min(count + 1, MEMORY)
                    state[slot, _TYPICAL, view] += rise / (count + 1)
        norm = scores[row] ** (1 / POWER)
        scores[row] = norm + LINGERING_SHARE * averages[slot]
        averages[slot] += LINGERING * (norm - averages[slot]) * (statuses[row] != LATE)
    return scores
