"""Put numbers of any scale and any tail on one footing."""

from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Matrix
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored

LIMIT = 4.0  # warm-up ranges: as strange as a vector, or columns new since then, can make a row
_ABSURD = 1e30  # larger values say nothing about a column's scale
_ORDERS, _FEWEST_SIZES = 30, 10  # the ratio of large sizes to small ones, and values that show it

Parameters = tuple[float, float, float, float, float]


class Scaler(Stored, tag="tables.scaler"):
    """`asinh((x - median) / knee)` over its warm-up range, the knee 2 to 8 typical deviations.

    Heavy tails stop dominating, yet a value outside the warm-up's range still stands out. Sizes
    that span orders of magnitude, such as bytes, are compared by their ratios throughout.
    """

    parameters: Annotated[Floats, 5, None]  # centres, rates, gains, limits and shifts

    def __init__(self, numbers: Floats) -> None:
        columns = (column[np.abs(column) < _ABSURD] for column in numbers.T)
        fitted = [_as_sizes(values) or _around_median(values) for values in columns]
        self.parameters = np.array(fitted).reshape(-1, 5).T.copy()

    def scale(self, numbers: Floats, width: int) -> Matrix:
        """The scaled columns, followed by zeros up to `width`. A missing value becomes 0."""
        scaled = np.zeros((len(numbers), width), np.float32)
        _scale(numbers, self.parameters, scaled)
        return scaled


def _as_sizes(values: Floats) -> Parameters | None:
    sizes = values[values > 1 / _ABSURD]
    if len(sizes) < _FEWEST_SIZES or values.min() < 0:
        return None
    knee, large = np.quantile(sizes, [0.1, 0.95], method="lower")
    if large <= _ORDERS * knee:
        return None
    low, median, high = np.arcsinh(np.quantile(values, [0, 0.5, 0.998], method="lower") / knee)
    gain = 1 / (max(high, np.arcsinh(large / knee)) - low)
    return 0.0, 1 / knee, gain, np.inf, gain * median


def _around_median(values: Floats) -> Parameters:
    centre = np.quantile(values, 0.5, method="lower") if len(values) else 0.0
    deviations = values[values != centre] - centre
    if not len(deviations):
        return centre, 2 / max(abs(centre), 1), 0.4, np.inf, 0.0
    typical = np.median(np.abs(deviations))
    reach = np.quantile(np.abs(deviations), 0.998, method="lower")  # all but the wildest
    reach = max(reach, typical)
    # A column with light tails needs no squashing until well outside its range.
    rate = min(0.5 / typical / np.clip((9 * typical / reach) ** 2, 1, 4), _ABSURD)
    squashed = np.arcsinh(rate * deviations.clip(-reach, reach))
    span = max(squashed.max(), 0) - min(squashed.min(), 0)
    return centre, rate, 1 / max(span, 1 / _ABSURD), np.inf, 0.0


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
            shift = np.float32(parameters[4, column] if gap == gap else 0.0)
            scaled[row, column] = (-squashed if gap < 0 else squashed) - shift
