"""Put numbers of any scale and any tail on one footing."""

from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Matrix
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored

LIMIT = 4.0  # warm-up ranges: as strange as a vector, or columns new since then, can make a row
_ABSURD = 1e30  # larger values say nothing about a column's scale


class Scaler(Stored, tag="tables.scaler"):
    """`asinh((x - median) / knee)` over its warm-up range, the knee 2 to 8 typical deviations.

    Heavy tails stop dominating, yet a value outside the warm-up's range still stands out.
    """

    parameters: Annotated[Floats, 4, None]  # centres, rates, gains and limits

    def __init__(self, numbers: Floats) -> None:
        fitted = [_centre_rate_and_gain(column) for column in numbers.T]
        self.parameters = np.array([(*each, np.inf) for each in fitted]).reshape(-1, 4).T.copy()

    def scale(self, numbers: Floats, width: int) -> Matrix:
        """The scaled columns, followed by zeros up to `width`. A missing value becomes 0."""
        scaled = np.zeros((len(numbers), width), np.float32)
        _scale(numbers, self.parameters, scaled)
        return scaled


def _centre_rate_and_gain(column: Floats) -> tuple[float, float, float]:
    values = column[np.abs(column) < _ABSURD]
    centre = np.quantile(values, 0.5, method="lower") if len(values) else 0.0
    deviations = values[values != centre] - centre
    if not len(deviations):
        return centre, 2 / max(abs(centre), 1), 0.4
    typical = np.median(np.abs(deviations))
    reach = np.quantile(np.abs(deviations), 0.998, method="lower")  # all but the wildest
    reach = max(reach, typical)
    # A column with light tails needs no squashing until well outside its range.
    rate = min(0.5 / typical / np.clip((9 * typical / reach) ** 2, 1, 4), _ABSURD)
    squashed = np.arcsinh(rate * deviations.clip(-reach, reach))
    return centre, rate, 1 / max(max(squashed.max(), 0) - min(squashed.min(), 0), 1 / _ABSURD)


@kernel(error_model="numpy")
def _scale(numbers: Floats, parameters: Floats, scaled: Matrix) -> None:
    """Fills the first columns of `scaled`."""
    centres, rates, gains, limits = parameters[0], parameters[1], parameters[2], parameters[3]
    for row in range(numbers.shape[0]):
        for column in range(numbers.shape[1]):
            gap = (numbers[row, column] - centres[column]) * rates[column]
            size = np.float32(min(abs(gap), 1e18) if gap == gap else 0.0)
            squashed = np.log(size + np.sqrt(size * size + np.float32(1)))
            squashed = min(squashed * np.float32(gains[column]), np.float32(limits[column]))
            scaled[row, column] = -squashed if gap < 0 else squashed
