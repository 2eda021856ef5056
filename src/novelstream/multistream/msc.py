"""MSC: Chandra et al., "An Adaptive Framework for Multistream Classification" (2016)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.change.alarm import Alarm
from novelstream.change.confidence import ConfidenceDetector
from novelstream.errors import InputError
from novelstream.multistream.base import SourceOnly
from novelstream.multistream.kernels import SupportVectorMachine
from novelstream.multistream.weighting import kernel_mean_matching, usable
from novelstream.storage.state import Learned, Stored

_FEWEST_KEPT = 300  # rows of a window after a change, however recent it was
_DROP, _FLOOR = 0.1, 0.5  # the least fall in mean score that is a change; a mean that is too low
_WATCHED = 5000  # rows of a stream, after which it adds a member anyway
_HALVING = 0.03  # each so much more error halves a vote


@dataclass
class _Member(Stored, tag="multistream.member"):
    machine: SupportVectorMachine
    is_weighted: bool  # trained for the target
    vote: float = 0.0


class MSC(SourceOnly, tag="multistream.msc"):
    """An ensemble that gains a classifier whenever either stream changes.

    A rise in error on the source adds a plain classifier. A fall in confidence on the target adds
    one whose training rows are weighted by kernel mean matching. Beyond `ensemble_size`, the one
    with the least vote is dropped. `sensitivity` is the change detectors' alpha, and `settings`
    are those of `SourceOnly`.

    A member's vote follows its error on the weighted source, which estimates that on the target.
    The paper goes by plain source error, which lets the plain classifiers outvote the weighted.
    """

    ensemble_size: float
    sensitivity: float
    _correctness: Learned[ConfidenceDetector]
    _confidence: Learned[ConfidenceDetector]
    _members: Learned[list[_Member]]
    _changed: Learned[dict[str, tuple[int, bool]]]
    transient = ("_machine",)  # it has members instead

    def __init__(self, ensemble_size: int = 10, sensitivity: float = 0.01, **settings: Any) -> None:
        if ensemble_size < 1 or not 0 < sensitivity < 1:
            raise InputError("ensemble_size must be 1 or more, and sensitivity between 0 and 1")
        super().__init__(**settings)
        self.ensemble_size, self.sensitivity = ensemble_size, sensitivity

    def _start(self) -> None:
        self._correctness, self._confidence = (
            ConfidenceDetector(
                self.sensitivity, drop=_DROP, floor=_FLOOR, window=_WATCHED, binary=binary
            )
            for binary in (True, False)
        )
        self._members = []
        self._changed = {}  # by stream: since which row, and if forced
        self._add("warm-up", is_weighted=False)
        self._add("warm-up", is_weighted=True)

    def _probabilities(self, rows: Matrix) -> Floats:
        total = np.zeros((len(rows), len(self.classes)))
        for member in self._members:
            total += member.vote * member.machine.probabilities(rows, len(self.classes))
        return total / sum(member.vote for member in self._members)

    def _see_source(self, rows: Matrix, classes: Integers) -> None:
        is_right = self._probabilities(rows).argmax(axis=1) == classes
        self._note("source", self._correctness.update(is_right))

    def _see_target(self, rows: Matrix, confidence: Floats) -> None:
        self._note("target", self._confidence.update(confidence))

    def _note(self, stream: str, alarms: list[Alarm]) -> None:
        for alarm in alarms:
            self._changed[stream] = alarm.at, alarm.forced

    def _adapt(self) -> None:
        for stream, (since, forced) in self._changed.items():
            if not forced and stream == "source":
                kept = max(self.source_rows - since, _FEWEST_KEPT)
                self._source, self._classes = self._source[-kept:], self._classes[-kept:]
            elif not forced:
                self._target = self._target[-max(self.target_rows - since, _FEWEST_KEPT) :]
            reason = f"{stream}: {'low score or full window' if forced else 'change'}"
            self._add(reason, is_weighted=stream == "target")
        self._changed.clear()

    def _ratios(self) -> Floats:
        return kernel_mean_matching(self._source, self._target)

    def _add(self, reason: str, is_weighted: bool) -> None:
        ratios, count = self._ratios(), len(self.classes)
        machine = self._train(reason, ratios if is_weighted else None)
        members, weights = [*self._members, _Member(machine, is_weighted)], usable(ratios)
        for member in members:
            said = member.machine.probabilities(self._source, count).argmax(axis=1)
            # It may have been trained on these very rows, so it is held to its held-out error.
            error = max(np.average(said != self._classes, weights=weights), member.machine.error)
            member.vote = float(0.5 ** (error / _HALVING))
        if len(members) > self.ensemble_size:
            del members[np.argmin([member.vote for member in members[:-1]])]
        self._members = members
