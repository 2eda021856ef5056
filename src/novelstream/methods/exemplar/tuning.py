"""The numbers that the default method was tuned with."""

from dataclasses import dataclass

from novelstream.errors import InputError
from novelstream.storage.state import Stored

_SMALLEST_CLUSTERS = range(3, 33)  # rows; the scan sees only so many neighbours
_POWERS = range(1, 13)  # any higher would overflow


@dataclass(frozen=True)
class Tuning(Stored, tag="exemplar.tuning"):
    """`python -m benchmarks.ablation DATA` shows what the rules behind them are worth.

    The steps' own constants are sizes, limits, grids and numerical guards. The embedding and the
    second opinions, which can be replaced, have parameters of their own.

    A *spacing* is the usual distance between neighbouring labelled rows. *Evidence* and *surprise*
    are minus the logarithm of a p-value.
    """

    # Shared by several steps
    latest_rows: int = 300  # that stand for the stream as it is now
    recent_rows: int = 2000  # after which a label, an error or an alert counts for much less
    fewest_rows: int = 5  # that make a cluster, or a sample
    prior_rows: float = 2.0  # by which a class's statistics are drawn towards the whole stream's
    softening: float = 0.2  # spacings; below this, one distance is as good as another
    margin: float = 1.3  # the ratio within which two distances or rates count as the same
    reach: float = 2.5  # the ratio past which two distances are of different kinds
    excess: float = 4.0  # the ratio past which two counts are
    apart: float = 5.0  # standard deviations between two classes; half a Gaussian gives 2.7
    significance: float = 6.0  # the evidence that a question needs, or any test but an alert's
    restless: float = 0.1  # the share of rows in runs or clusters that makes a stream unsteady

    # Voting and spreading
    sharpness: int = 6  # the power of squared distance by which a vote falls off
    recency: float = 10.0  # the most that a vote gains by a new label, or a new class

    # Confidence. `python -m benchmarks.default_method DATA confidence` fits the first two.
    trust: float = 0.74  # the weight of the vote's log-odds
    caution: float = 0.29  # the weight against a label that is far, old, or one of a run
    adaptation: float = 0.05  # the variance within which a stream's own labels move those weights

    # The scan
    suspect_share: float = 0.4  # of ordinary rows, the strangest, around which it looks
    typicality: float = 2.0  # the power of its p-value that a row weighs in its class's arrivals
    tilt: float = 1.25  # evidence for each unit of a neighbourhood's mean surprise
    most_surprise: float = 10.0  # that one row can have
    earnings: float = 0.8  # false alerts that a class pays for by proving new

    # Groups and questions
    join_share: float = 0.2  # of a row's nearest neighbours that must be members
    glaring: float = 0.65  # typical distances between rows, past which a cluster is never drift
    audits: float = 0.5  # the share of requests that is drawn at random, over the rate of error

    def __post_init__(self) -> None:
        if unsound := [name for name, is_sound in self.invariants().items() if not is_sound]:
            raise InputError(f"{unsound[0]} cannot be {getattr(self, unsound[0])!r}")

    def invariants(self) -> dict[str, bool]:
        sound = {name: 0 <= value < float("inf") for name, value in vars(self).items()}
        for name in ("latest_rows", "recent_rows", "margin", "reach", "excess"):
            sound[name] &= getattr(self, name) >= 1
        for name in ("prior_rows", "softening", "restless"):
            sound[name] &= getattr(self, name) > 0
        sound["suspect_share"] &= self.suspect_share <= 1
        sound["fewest_rows"] = self.fewest_rows in _SMALLEST_CLUSTERS
        sound["sharpness"] = self.sharpness in _POWERS
        return sound
