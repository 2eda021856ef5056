"""The second opinion on text and tokens: multinomial logistic regression, with rehearsal."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers, Matrix
from novelstream.methods.exemplar.memory import Memory
from novelstream.methods.exemplar.opinion import Opinion, Seed, draw_seed, uniform
from novelstream.methods.exemplar.records import NONE, VOTE, Records
from novelstream.methods.exemplar.store import PointStore, extended
from novelstream.methods.exemplar.voting import abstain, cast
from novelstream.search.compiling import FAST, kernel, step
from novelstream.search.projection import WIDTH_STEP, Places, add_rows, add_to_row
from novelstream.storage.state import Learned, within
from novelstream.tables.points import Points

Parts = tuple[Matrix, Matrix, NDArray[np.int32], Integers]  # as in a `PointStore`
_MOST_WEIGHTS = 1 << 23  # with more classes, more tokens share a weight
_MOST_BUCKETS = 1 << 16
_MOST_TOKENS = 4096  # of a row
_LEAST_GRADIENT = 0.02  # that is worth a step
_SETTLING = np.float32(0.02)  # the sum of squares at which a step is √2 times shorter
_SETTLED = np.float32(1.0)  # and from which it is no shorter, so that drift is still followed
_PASSES = 4  # over the warm-up


class LogisticModel(Opinion, tag="exemplar.logistic-model"):
    """Takes a step of gradient descent for each label, and more for earlier ones drawn at random.

    Args:
        rate: The length of a token's first step. It shortens as the token is learned (AdaGrad).
        rehearsals: Earlier labels gone over with each new one.
    """

    first_blend = Opinion.first_blend + 1  # it sees every token, where the vote sees only topics
    rate: float
    rehearsals: int
    # A row for each dense column, and then for each bucket of tokens.
    weights: Learned[Annotated[Matrix, None, None]]
    squares: Learned[Annotated[Matrix, None]]  # for each of those rows, of its gradients so far
    codes: Learned[Annotated[Integers, None]]  # by slot, as taught; NONE if it has not been
    slots: Learned[Annotated[Integers, None]]  # those that have been
    classes: Learned[int]
    seed: Learned[Annotated[Seed, 1]]

    def __init__(self, rate: float = 15.0, rehearsals: int = 1) -> None:
        self.rate, self.rehearsals = rate, rehearsals

    def invariants(self) -> dict[str, bool]:
        return {
            "slots": within(self.slots, len(self.codes)),
            "weights": self.weights.shape[1] % WIDTH_STEP == 0,
            "squares": len(self.squares) == len(self.weights),
            "codes": within(self.codes, self.classes, NONE),
            "classes": within(self.classes, self.weights.shape[1] + 1, 1),
        }

    def fits(self, memory: Memory) -> bool:
        is_wide_enough = len(self.weights) > memory.points.dense.shape[1]
        is_known = self.classes <= len(memory.classes) and within(self.slots, memory.count)
        return is_wide_enough and is_known

    def fit(self, memory: Memory, random: np.random.Generator) -> None:
        self.seed, self.classes = draw_seed(random), 0
        self.slots, self.codes = np.empty(0, np.int64), np.empty(0, np.int64)
        buckets = min(1 << memory.points.sparse_width.bit_length(), _MOST_BUCKETS)
        height = memory.points.dense.shape[1] + buckets
        self.weights, self.squares = np.zeros((height, 0), np.float32), np.zeros(height, np.float32)
        for _ in range(_PASSES):
            slots = random.permutation(np.flatnonzero(memory.used["label"] >= 0))
            self.learn(memory, slots, memory.rows["label"][slots].astype(np.int64))

    def learn(self, memory: Memory, slots: Integers, codes: Integers) -> None:
        if len(self.codes) < len(memory.rows):
            self.codes = extended(self.codes + 1, len(memory.rows)) - 1
        count, learned = len(self.slots), extended(self.slots, len(self.slots) + len(slots))
        while len(slots):
            self._widen(int(codes[0]), memory.points.dense.shape[1])
            stop = int(np.append(codes >= self.weights.shape[1], True).argmax())
            count, self.classes = _learn(
                *(self.weights, self.squares, _parts(memory.points), slots[:stop], codes[:stop]),
                *(self.codes, learned, count, self.classes, self.rate, self.rehearsals, self.seed),
            )
            slots, codes = slots[stop:], codes[stop:]
        self.slots = learned[:count]

    def consult(self, memory: Memory, points: Points, votes: Records) -> Records:
        opinions = np.zeros(len(votes), VOTE)
        _consult(self.weights, _parts(PointStore(points)), self.classes, opinions)
        return opinions

    def renumber(self, places: Integers) -> None:
        kept = self.slots[places[self.slots] >= 0]
        self.slots, codes = places[kept], self.codes[kept]
        self.codes = np.full(len(places), NONE)
        self.codes[self.slots] = codes

    def _widen(self, code: int, dense_width: int) -> None:
        if code >= self.weights.shape[1]:
            width = (code // WIDTH_STEP + 1) * WIDTH_STEP
            dense, tokens = np.split(self.weights, [dense_width])
            while len(tokens) * width > _MOST_WEIGHTS and len(tokens) % 2 == 0:
                tokens = np.add(*np.split(tokens, 2))
            self.weights = np.pad(np.vstack([dense, tokens]), ((0, 0), (0, width - dense.shape[1])))
            self.squares = self.squares[: len(self.weights)]


def _parts(points: PointStore) -> Parts:
    return np.ascontiguousarray(points.dense), points.values, points.buckets, points.starts


@step(fastmath=FAST)
def _gather(weights: Matrix, parts: Parts, row: int, places: Places, values: Matrix) -> int:
    """Lists the rows of `weights` that a point uses, and its values. Returns how many."""
    dense, entries, buckets, starts = parts
    count, length, height = 0, 0.0, len(weights) - dense.shape[1]
    for column in range(dense.shape[1]):
        if dense[row, column]:
            places[count], values[count] = column, dense[row, column]
            count, length = count + 1, length + dense[row, column] ** 2
    for place in range(count if length > 1 else 0):  # so that one wild row cannot take over
        values[place] /= np.sqrt(length)
    for entry in range(starts[row], min(starts[row + 1], starts[row] + len(places) - count)):
        bucket = buckets[entry] & (height - 1)
        places[count], values[count] = dense.shape[1] + bucket, entries[entry]
        count += 1
    return count


@step(fastmath=FAST)
def _predict(
    weights: Matrix, places: Places, values: Matrix, classes: int, chances: Matrix
) -> None:
    """Fills `chances`, which is as wide as `weights`, with zeros past the last class."""
    chances[:] = 0
    add_rows(chances, weights, places, values)
    chances[classes:] = 0
    most, total = chances[0], np.float32(0)
    for code in range(classes):
        most = max(most, chances[code])
    for code in range(classes):
        chances[code] = np.exp(chances[code] - most)
        total += chances[code]
    for code in range(classes):
        chances[code] /= total


@kernel(fastmath=FAST, error_model="numpy")
def _learn(
    weights: Matrix,
    squares: Matrix,
    parts: Parts,
    slots: Integers,
    codes: Integers,
    taught: Integers,
    learned: Integers,
    count: int,
    classes: int,
    rate: float,
    rehearsals: int,
    seed: Seed,
) -> tuple[int, int]:
    """`taught` is each slot's class, and `learned` lists `count` slots. Returns the new counts."""
    places, values = _buffers(parts)
    chances = np.zeros(weights.shape[1], np.float32)
    for place, slot in enumerate(slots):
        learned[count], count = slot, count + (taught[slot] < 0)
        taught[slot], classes = codes[place], max(classes, codes[place] + 1)
        for turn in range(1 + rehearsals):
            row = learned[int(uniform(seed) * count)] if turn else slot
            size = _gather(weights, parts, row, places, values)
            _predict(weights, places, values[:size], classes, chances)
            chances[taught[row]] -= 1
            square = (chances * chances).sum()
            if square > _LEAST_GRADIENT**2:
                _descend(weights, squares, places, values[:size], chances, square, np.float32(rate))
    return count, classes


@step(fastmath=FAST)
def _descend(
    weights: Matrix,
    squares: Matrix,
    places: Places,
    values: Matrix,
    gradient: Matrix,
    square: np.float32,
    rate: np.float32,
) -> None:
    for entry in range(len(values)):
        place, value = places[entry], values[entry]
        squares[place] = min(squares[place] + square * value * value, _SETTLED)
        length = rate * value / np.sqrt(np.float32(1) + squares[place] / _SETTLING)
        add_to_row(weights, place, gradient, -length)


@kernel
def _buffers(parts: Parts) -> tuple[Places, Matrix]:
    size = parts[0].shape[1] + _MOST_TOKENS
    return np.empty(size, np.int32), np.empty(size, np.float32)


@kernel
def _consult(weights: Matrix, parts: Parts, classes: int, opinions: Records) -> None:
    places, values = _buffers(parts)
    chances = np.zeros(weights.shape[1], np.float32)
    for row in range(len(opinions)):
        size = _gather(weights, parts, row, places, values)
        _predict(weights, places, values[:size], classes, chances)
        abstain(opinions[row])
        for code in range(classes):
            cast(opinions[row], code, np.float64(chances[code]), np.int64(NONE))
