"""Taking an answer back, which is possible until a model has been trained on it.

A model keeps only pseudopoints, so nothing can be taken out of it. Running statistics that a label
has fed (the calibration, MCM's threshold, a detector of errors) also stay as they are.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from novelstream.arrays import Integers, Mask, Matrix
from novelstream.methods.ensemble.labels import LabelBuffer
from novelstream.methods.ensemble.learner import Learner
from novelstream.methods.ensemble.regions import Region
from novelstream.storage.state import Stored

if TYPE_CHECKING:
    from novelstream.methods.ensemble.loop import Ensemble


@dataclass
class BeforeRecoding(Stored, tag="ensemble.before-recoding"):
    """What a merge, or the forgetting of a class, has replaced."""

    code: int
    learner: Learner
    labels: LabelBuffer
    specimen: Annotated[Matrix, "axes"]
    rows: Annotated[Integers, None]  # recent ones that were given the class
    sampled: Annotated[Mask, None]  # its places in `Surprise`

    @staticmethod
    def of(method: "Ensemble", code: int) -> "BeforeRecoding":
        learner, labels = deepcopy(
            (method.learner, method.labels), {id(method.random): method.random}
        )
        sampled = method.discovery.surprise.classes == code
        rows = method.outcomes.rows_of(code)
        return BeforeRecoding(code, learner, labels, method.specimens[code], rows, sampled)

    def put_back(self, method: "Ensemble") -> None:
        method.learner, method.labels = self.learner, self.labels
        method.specimens[self.code] = self.specimen
        outcomes = method.outcomes
        outcomes.classes[self.rows[outcomes.holds(self.rows)] % outcomes.size] = self.code
        method.discovery.surprise.classes[self.sampled] = self.code


@dataclass
class Effects(Stored, tag="ensemble.effects"):
    """What one answer has done."""

    first_label: int  # its place in the `LabelBuffer`
    first_sampled: int  # likewise in `Surprise`
    labels: int = 0  # how many it added to both
    # Rows taught, each with its earlier label or -1.
    truths: list[Annotated[Integers, 2, None]] = field(default_factory=list)
    votes: list[tuple[int, int]] = field(default_factory=list)  # group and class
    closed: list[int] = field(default_factory=list)  # groups
    split: tuple[list[int], Region] | None = None  # the parts, and what they replaced
    recoding: BeforeRecoding | None = None

    @property
    def is_learnable(self) -> bool:
        return bool(self.labels or self.recoding)

    def take_back(self, method: "Ensemble") -> None:
        regions, outcomes = method.discovery.regions, method.outcomes
        if self.recoding:
            self.recoding.put_back(method)
        if self.split:
            regions.join(*self.split)
        for group in self.closed:
            method.reopen(group)
        for group, code in self.votes:
            if group in regions.claiming:
                regions.claiming[group].votes[code] -= 1
        for rows, earlier in reversed(self.truths):
            held = outcomes.holds(rows)
            outcomes.truth[rows[held] % outcomes.size] = earlier[held]
        method.labels.erase(self.first_label, self.labels)
        method.discovery.surprise.erase(self.first_sampled, self.labels)
