"""The default method: its steps, and the order in which they run."""

from collections.abc import Iterable

import numpy as np

from novelstream.arrays import Floats, Integers, Matrix
from novelstream.embeddings.base import Embedding
from novelstream.embeddings.metric import LearnedMetric
from novelstream.errors import InputError
from novelstream.methods.base import Budget, Judgement
from novelstream.methods.exemplar import fitting, learning, spreading, voting, warm_up
from novelstream.methods.exemplar.asking import Asking
from novelstream.methods.exemplar.feedback import Teachable
from novelstream.methods.exemplar.forest import RandomTrees
from novelstream.methods.exemplar.gate import Gate
from novelstream.methods.exemplar.grouping import GroupKeeper
from novelstream.methods.exemplar.judging import DUE, SCREENING, judge
from novelstream.methods.exemplar.later_kernels import start_compiling
from novelstream.methods.exemplar.linear import LogisticModel
from novelstream.methods.exemplar.memory import KEPT_LABELS, Memory, embed, newest_of_each
from novelstream.methods.exemplar.opinion import Opinion
from novelstream.methods.exemplar.records import BLENDS, VOTERS, Records
from novelstream.methods.exemplar.relearning import Lessons
from novelstream.methods.exemplar.tuning import Tuning
from novelstream.neighbours import nearest
from novelstream.search.compiling import ALL_THREADS
from novelstream.tables.points import Points
from novelstream.threads import one_thread
from novelstream.verdicts import NOVEL

MEMORY_RANGE = 100, 50_000  # rows; the index numbers its cells in twelve bits
_DEFAULT_RANGE = 2000, 32_000
_VALUES = 10_000_000  # the default memory holds no more numbers than this
_REHEARSED = 600  # rows at the end of the warm-up, and at most a quarter of it
_SHOWN = VOTERS // 2  # neighbours in an explanation

Classified = tuple[Matrix, Records, Records]  # points, their votes and their second opinions


class Exemplar(Teachable, tag="exemplar.exemplar"):
    """Classifies by the nearest labelled rows, and watches where rows have begun to arrive.

    Args:
        memory: The most labelled rows kept, and about the most rows of any kind. By default
            32,000, or fewer if rows are wide.
        opinion: The second classifier. By default `RandomTrees`, or `LogisticModel` for tokens.
        gate: Decides which clusters are alerts.
        asking: Chooses the rows to ask about.
        tuning: The method's constants.
    """

    capacity: int
    tuning: Tuning
    asking: Asking
    chosen_opinion: Opinion | None
    judged: int = 0  # rows, which the stream's numbers may run ahead of
    lessons: Lessons | None = None  # to make a memory of, when a model file has none
    allows_gaps = closes_only_for_room = True

    def __init__(
        self,
        memory: int | None = None,
        *,
        opinion: Opinion | None = None,
        gate: Gate | None = None,
        asking: Asking | None = None,
        tuning: Tuning | None = None,
    ) -> None:
        least, most = MEMORY_RANGE
        if memory is not None and not (isinstance(memory, int) and least <= memory <= most):
            raise InputError(f"memory must be from {least} to {most:,} rows, not {memory!r}")
        self.capacity, self.chosen_opinion, self.tuning = memory or 0, opinion, tuning or Tuning()
        self.gate, self.asking = gate or Gate(), asking or Asking()

    @property
    def suspect_share(self) -> float:  # type: ignore[override]
        return self.tuning.suspect_share

    def default_embedding(self) -> Embedding:
        return LearnedMetric()

    def restore(self) -> None:
        if lessons := self.lessons:
            with one_thread():
                if lessons.points.sparse is not None:  # it may lack the tokens of later classes
                    self.embedding.update(lessons.points, lessons.classes, self.random)
                self._start(lessons.points, lessons.classes)
            warm_up.weigh_rows(self.memory)
            lessons.recall(self.memory)
            self._begin(lessons.now)
            self.lessons, self.refit_at = None, (0, 0)

    def reconfigure(self) -> None:
        self.memory.state["false_alarm_rate"] = self.settings.false_alarm_rate
        self.memory.state["alert_rate"] = 1 / self.settings.false_alert_interval

    def fit(self, points: Points, classes: Integers) -> None:
        if (self.settings.threads or ALL_THREADS) > 1:
            start_compiling()
        tokens = 0 if points.sparse is None else 2 * points.sparse.nnz // len(points)
        default = int(np.clip(_VALUES // (points.dense.shape[1] + tokens), *_DEFAULT_RANGE))
        self.capacity = self.capacity or default
        kept = warm_up.without_repeats(points, classes)
        kept = kept[newest_of_each(classes[kept] + 1, int(self.capacity * KEPT_LABELS))]
        points, classes = points[kept], classes[kept]
        sample = fitting.choose_sample(classes, self.random)
        self.embedding.fit(points[sample], classes[sample], self.random)

        cut = len(points) - min(len(points) // 4, _REHEARSED)
        later = cut + np.flatnonzero((classes[cut:] >= 0) & np.isin(classes[cut:], classes[:cut]))
        if len(later):
            self._start(points[:cut], classes[:cut], will_scan=False)
            warm_up.rehearse(self.memory, self.opinion, points[later], classes[later])
            rehearsed = self.memory.state
        self._start(points, classes)
        warm_up.weigh_rows(self.memory)
        self.memory.count_afresh()
        spreading.guess_again(self.memory.graph, np.flatnonzero(classes < 0), self.memory.scratch)
        is_steady = warm_up.find_known_clusters(self.memory, self.gate) < self.tuning.restless
        if len(later):
            state = self.memory.state
            state["blend"], state["errors"] = rehearsed["blend"], rehearsed["errors"]
            if is_steady:
                state["coefficients"] = rehearsed["coefficients"]
        self._begin(0)
        self.screen(points[:1])  # loads the kernels, so that the first live row need not

    def _start(self, points: Points, classes: Integers, will_scan: bool = True) -> None:
        self.memory = Memory(self.embedding, self.capacity, self.tuning, points, classes)
        if will_scan:
            warm_up.divide(self.memory)
        self.memory.calibrate(self.random)
        default = RandomTrees() if points.sparse is None else LogisticModel()
        self.opinion = self.chosen_opinion or default
        self.opinion.fit(self.memory, self.random)
        # Until labels tell them apart, a blend has an error for each step from the first.
        self.memory.state["blend"] = first = self.opinion.first_blend
        self.memory.state["errors"] = np.abs(np.arange(len(BLENDS)) - first)

    def _begin(self, now: int) -> None:
        self.now, self.taught, self.overwritten, self.forgotten = now, 0, {}, {}
        self._plan_refit()
        self.reconfigure()

    def process(self, points: Points, first_row: int, budget: Budget) -> Judgement:
        memory, count = self.memory, len(points.dense)
        judgement, start = Judgement.blank(count), 0
        while start < count:
            stop = min(start + memory.room, count)
            part = points if stop - start == count else points[start:stop]
            memory.points.write(memory.count, part)
            for classified in self._classify(part):
                self._judge(classified, first_row + start, budget, _from(judgement, start))
                start += len(classified[0])
            if not memory.room:
                self.make_room()
        return judgement

    def screen(self, points: Points) -> Judgement:
        memory, judgement, start = self.memory, Judgement.blank(len(points)), 0
        for classified in self._classify(points):
            answers, scores, _, _ = _from(judgement, start)
            count = len(classified[0])
            judge(
                memory.graph, memory.scratch, *classified, 0, count, SCREENING, 1.0, answers, scores
            )
            start += count
        return judgement

    def predict(self, points: Points) -> Integers:
        return self.screen(points).answers[:, 0]

    def _classify(self, points: Points) -> Iterable[Classified]:
        """The steps that depend only on labels, and so can run ahead on other threads."""
        return voting.in_parts(self._poll, points, self.settings.threads or ALL_THREADS)

    def _poll(self, points: Points) -> Classified:
        memory, embedded = self.memory, embed(self.embedding, points)
        votes = voting.take_votes(memory.graph, embedded, memory.scratch)
        return embedded, votes, self.opinion.consult(memory, points, votes)

    def _judge(
        self, rows: Classified, first_row: int, budget: Budget, judgement: Judgement
    ) -> None:
        memory, place, period = self.memory, 0, self.asking.period
        answers, scores, _, _ = judgement
        while place < len(rows[0]):
            start, stop = place, min(place + period - self.judged % period, len(rows[0]))
            # fmt: off
            place, size, evidence = judge(
                memory.graph, memory.scratch, *rows, start, stop, first_row, self.background,
                answers, scores,
            )
            # fmt: on
            self.judged, self.now = self.judged + place - start, first_row + place
            if size:
                self._regroup(size, evidence, judgement, answers[place - 1])
            if self.judged % period == 0:
                self.asking.ask(memory.graph, self.now - 1, budget)

    def _regroup(self, size: int, evidence: float, judgement: Judgement, answer: Integers) -> None:
        """Acts on a cluster around the latest row, whose own `answer` may change."""
        memory, now, said = self.memory, self.now - 1, len(judgement.revisions)
        keeper, slot = (
            GroupKeeper(memory, self.gate, self.new_group, now, judgement),
            memory.count - 1,
        )
        if size == DUE:
            keeper.review(int(memory.rows[slot]["group"]))
        else:
            keeper.consider(np.append(slot, memory.scratch.queue[:size]), evidence)
        revised = judgement.revisions[said:]
        judgement.revisions[said:] = [each for each in revised if each.row != now]
        for own in (each for each in revised if each.row == now):
            answer[1:] = NOVEL if own.status == NOVEL else answer[1], own.group

    def worths(self, groups: list[int], rows: Integers) -> tuple[Floats, Floats]:
        memory, slots = self.memory, np.empty_like(rows)
        worths, needs = self.asking.worths(memory.graph, self.now)
        first = memory.count - len(worths)
        by_group = np.bincount(memory.used["group"][first:] + 1, needs, len(memory.groups) + 1)[1:]
        learning.find_slots(memory.graph, rows, slots)
        of_groups = by_group[[memory.place_of(group) for group in groups]]
        return of_groups.astype(float), np.append(worths, 0)[(slots - first).clip(-1, len(worths))]

    def nearest(self, row: int, point: Points) -> list[tuple[int, int, float]]:
        rows = self.memory.used
        slots = np.flatnonzero((rows["label"] >= 0) & (rows["row"] != row))
        (places,), (gaps,) = nearest(
            embed(self.embedding, point), self.memory.embedded[slots], _SHOWN
        )
        near = rows[slots[places]]
        return list(zip(near["row"].tolist(), near["label"].tolist(), gaps.tolist(), strict=True))


def _from(judgement: Judgement, start: int) -> Judgement:
    """The same judgement, with its rows counted from `start`."""
    answers, scores, revisions, announcements = judgement
    return (
        Judgement(answers[start:], scores[start:], revisions, announcements) if start else judgement
    )
