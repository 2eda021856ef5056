"""The one loop that every published method runs."""

from collections.abc import Callable, Collection
from typing import Annotated

import numpy as np

from novelstream.arrays import Floats, Integers, Mask, Matrix
from novelstream.embeddings.base import Embedding
from novelstream.errors import InputError
from novelstream.methods.base import UNDOABLE, Budget, Judgement, Method
from novelstream.methods.ensemble.asking import ask
from novelstream.methods.ensemble.calibration import Calibration
from novelstream.methods.ensemble.chunking import ChangeChunks, Chunking, FixedChunks
from novelstream.methods.ensemble.clustering import best_parts
from novelstream.methods.ensemble.committee import Committee
from novelstream.methods.ensemble.discovery import Discovery
from novelstream.methods.ensemble.grouping import Grouping, Silhouette
from novelstream.methods.ensemble.labels import LabelBuffer
from novelstream.methods.ensemble.learner import Assessment, Chunk, Learner
from novelstream.methods.ensemble.outcomes import Outcomes
from novelstream.methods.ensemble.regions import Region
from novelstream.methods.ensemble.retraction import BeforeRecoding, Effects
from novelstream.methods.ensemble.sizes import Sizes, check_between
from novelstream.methods.ensemble.spheres import Spheres
from novelstream.methods.ensemble.windows import Windows
from novelstream.storage.state import Learned, fresh
from novelstream.tables.points import Points
from novelstream.verdicts import KNOWN, NO_GROUP, NOVEL, UNKNOWN

MOST_WARM_UP_CHUNKS = 6
NEVER = np.iinfo(np.int64).max


class Ensemble(Method, tag="ensemble.ensemble"):
    """Classify, buffer the outliers, look for groups among them, and train on chunks of labels.

    Between labels the model changes only once a period, at fixed row numbers, so each period is
    judged as one batch. With no arguments this is ECSMiner.

    Parameters
    ----------
    learner, chunking, grouping
        The classifier and its boundary; when it is trained; how outliers become a class.
    sizes
        Chunk size, clusters, neighbours and time limits.
    doubt
        Labels are requested for rows with at most this confidence, lowest first.
    embedding
        The one to use unless `Detector(embedding=...)` names another. It is frozen after `fit`.
    """

    learner: Learner
    chunking: Chunking
    grouping: Grouping
    sizes: Sizes
    doubt: float
    own_embedding: Embedding | None
    outcomes: Learned[Outcomes]
    labels: Learned[LabelBuffer]
    windows: Learned[Windows | None]
    calibration: Learned[Calibration]
    discovery: Learned[Discovery]
    # The rows of the current period: their points, the regions they fell in, their confidence.
    period: Learned[list[tuple[Annotated[Matrix, None, "axes"], Integers, Floats]]]
    specimens: Learned[dict[int, Annotated[Matrix, "axes"]]]
    known_since: Learned[Annotated[Integers, "classes"]]
    learned: Learned[Annotated[Mask, "classes"]]
    last_taught: Learned[int]
    changed: Learned[bool]
    effects: dict[int, Effects] = fresh(dict)  # of the answers that can be taken back
    trained_through: int = 0  # the last answer before the latest training, or during it
    transient = ("_group_of",)
    shares = ("axes",)  # of the embedding

    def __init__(
        self,
        learner: Learner | None = None,
        chunking: Chunking | None = None,
        grouping: Grouping | None = None,
        sizes: Sizes | None = None,
        doubt: float = 0.9,
        embedding: Embedding | None = None,
    ) -> None:
        check_between(0, 1, doubt=doubt)
        self.learner = learner or Committee()
        self.chunking = chunking or FixedChunks()
        self.grouping = grouping or Silhouette()
        self.sizes, self.doubt, self.own_embedding = sizes or Sizes(), doubt, embedding

    def default_embedding(self) -> Embedding:
        return self.own_embedding or super().default_embedding()

    def attach(self, group_of: Callable[[Integers], Integers]) -> None:
        self._group_of = group_of

    def fit(self, points: Points, classes: Integers) -> None:
        self.embedding.fit(points, classes, self.random)
        embedded, sizes = self.embed(points), self.sizes.scaled(len(points))
        self.learner.start(sizes, self.random, embedded)
        self.chunking.start(sizes, self.random)
        self.grouping.start(sizes, self.random)
        self.outcomes = Outcomes(self.grouping.period)
        self.labels = LabelBuffer(self.chunking.capacity, embedded.shape[1])
        self.windows = None
        if isinstance(self.chunking, ChangeChunks):
            self.windows = Windows(self.chunking, sizes.label_delay)
        self.period = []
        self.specimens = {}  # a row of each class: see `forget`
        self.known_since = np.zeros(0, np.int64)  # by class: a row number, or NEVER
        self.learned = np.zeros(0, bool)  # by class: whether the learner knows it
        self.last_taught = -1
        self._meet(embedded[classes >= 0], classes[classes >= 0])
        self.calibration = Calibration(self.settings.false_alarm_rate)
        self.discovery = Discovery(
            self.grouping, self.outcomes, self.calibration, embedded.shape[1]
        )
        held_out = self._warm_up(embedded, classes, sizes.chunk_size)
        self.calibration.add(held_out, np.zeros(len(held_out), bool))
        self.calibration.refresh()
        sample = self.random.permutation(np.flatnonzero(classes >= 0))
        self.discovery.surprise.remember(embedded[sample], classes[sample])

    def process(self, points: Points, first_row: int, budget: Budget) -> Judgement:
        judgement, embedded = Judgement.blank(len(points)), self.embed(points)
        start, period = 0, self.grouping.period
        while start < len(embedded):
            if self.period and self.outcomes.now % period == 0:
                self._end_period(budget, judgement)
            part = slice(start, start := start + period - self.outcomes.now % period)
            rows, answers, scores = embedded[part], judgement.answers[part], judgement.scores[part]
            self._judge(rows, self.learner.follow(rows), answers, scores)
            self.outcomes.append(answers[:, 0], answers[:, 1], scores[:, 0])
            self.period.append((rows.copy(), answers[:, 2].copy(), scores[:, 2].copy()))
        return _without_dismissed(judgement)

    def screen(self, points: Points) -> Judgement:
        judgement, rows = Judgement.blank(len(points)), self.embed(points)
        self._judge(rows, self.learner.assess(rows), judgement.answers, judgement.scores)
        return _without_dismissed(judgement)

    def predict(self, points: Points) -> Integers:
        return self._assess(self.embed(points)).classes

    def teach(self, rows: Integers, points: Points, classes: Integers) -> None:
        embedded = self.embed(points)
        while len(rows):
            # Stop at each label that may change the model, so that batching makes no difference.
            count = min(self.labels.room, len(rows))
            groups = self._group_of(rows[:count])
            is_member = self.outcomes.holds(rows[:count]) & (groups != NO_GROUP)
            if is_member.any():
                is_member &= np.isin(groups, list(self.open_groups()))
            count = int(is_member.argmax()) + 1 if is_member.any() else count
            scarce = self._take(rows[:count], embedded[:count], classes[:count])
            if is_member.any():
                self._hear(int(groups[count - 1]), int(classes[count - 1]), bool(scarce[-1]))
            if not self.labels.room:
                self._train(self.labels.take())
            rows, embedded, classes = rows[count:], embedded[count:], classes[count:]

    def reconfigure(self) -> None:
        rate = self.discovery.surprise.level = self.settings.false_alarm_rate
        self.calibration.false_alarm_rate, self.calibration.stale = rate, True

    def open_groups(self) -> Collection[int]:
        return self.discovery.regions.claiming.keys()

    def name(self, group: int, code: int) -> None:
        region = self._close(group, self.discovery.regions.untrained)
        members = region.points
        self._effects().labels += len(members)
        self._meet(members[:1], np.array([code]))
        self.discovery.surprise.remember(members, np.full(len(members), code))
        while len(members):
            part, members = np.split(members, [self.labels.room])
            count = len(part)
            self.labels.add(
                np.full(count, -group), part, np.full(count, code), np.zeros(count, bool)
            )
            if not self.labels.room:
                self._train(self.labels.take())
        self.labels.add_named(region.spheres, code)
        self.changed = True

    def dismiss(self, group: int) -> None:
        self._close(group, self.discovery.regions.muting)

    def split(self, group: int, sample: Integers, points: Points) -> dict[int, Integers]:
        embedded = self.learner.project(self.embed(points))
        if (embedded == embedded[0]).all():
            raise InputError(f"the rows of group {group} are all alike, so it cannot be split")
        members = best_parts(embedded, self.random)
        parts = {self.new_group(): members == part for part in range(members.max() + 1)}
        examples = {part: embedded[chosen] for part, chosen in parts.items()}
        whole = self.discovery.regions.split(group, examples, self.learner.spheres.reach)
        self._effects().split = list(parts), whole
        return {part: sample[chosen] for part, chosen in parts.items()}

    def retract(self, answer: int) -> bool:
        if (effects := self.effects.pop(answer, None)) is None:
            return False
        if effects.is_learnable:  # a later merge holds a copy of what is now taken back
            self._forget_effects(lambda number, later: number > answer and bool(later.recoding))
        taught = self.labels.chunk().classes
        effects.take_back(self)
        self._drop_untaught(taught)
        if len((left := self.labels.chunk()).classes):
            self._meet(left.points, left.classes)
        self.changed = True
        return True

    def lost_classes(self) -> Collection[int]:
        return set(range(len(self.known_since))) - self.specimens.keys()

    def reopen(self, group: int) -> bool:
        regions = self.discovery.regions
        if reopened := group in regions.muting or group in regions.untrained:
            regions.move(group, regions.claiming)
            self.labels.withdraw(group)
            self.changed = True
        return reopened

    def knows(self, code: int) -> bool:
        return bool(self.learned[code]) or self.labels.has(code)

    def merge(self, old: int, new: int) -> None:
        self._effects().recoding = BeforeRecoding.of(self, old)
        self._meet(self.specimens[old][None], np.array([new]))
        self.learner.merge(old, new)
        self.labels.recode(old, new)
        self._recode(old, new)

    def forget(self, code: int) -> None:
        self._effects().recoding = BeforeRecoding.of(self, code)
        self.labels.recode(code, -1)
        self._recode(code, -1)
        if (self.learner.known() == code).all():  # it must be left with something to answer
            codes = np.array(list(self.specimens))
            points = np.stack(list(self.specimens.values()))
            self.learner.train(Chunk(points, codes, codes >= 0, False))
        self.learner.forget(code)

    def _warm_up(self, points: Matrix, classes: Integers, chunk_size: int) -> Floats:
        """Deal the rows into chunks and train on each. Returns the last one's prior strangeness."""
        count = min(max(round(len(points) / chunk_size), 2), MOST_WARM_UP_CHUNKS)
        by_class, held_out = np.argsort(-classes, kind="stable"), np.zeros(0)
        for rows in (np.sort(by_class[start::count]) for start in range(count)):
            if (classes[rows] >= 0).any():
                if len(seen := rows[np.isin(classes[rows], self.learner.known())]):
                    held_out = self.learner.assess(points[seen]).strangeness
                self._train(Chunk(points[rows], classes[rows], classes[rows] >= 0, False))
        return held_out

    def _assess(self, points: Matrix) -> Assessment:
        return self.labels.overrule(points, self.learner.assess(points))

    def _judge(self, points: Matrix, first: Assessment, answers: Integers, scores: Floats) -> None:
        """Fill in `answers` and `scores`. A dismissed group's rows get its id, but aren't novel."""
        classes, strangeness, confidence, distance = self.labels.overrule(points, first)
        outside, regions = strangeness > self.calibration.limit, self.discovery.regions
        answers[:, 0], answers[:, 2] = classes, NO_GROUP
        answers[:, 1] = np.where(outside, UNKNOWN, KNOWN)
        scores[:, 0], scores[:, 1] = strangeness, self.calibration.p_values(strangeness)
        scores[:, 2] = confidence * ~outside
        if regions.awake is not None:
            tested = slice(None) if self.grouping.claims_inliers else outside
            claimed = regions.claim(self.learner.project(points[tested]), distance[tested])
            answers[tested, 2] = claimed
            novel = answers[:, 2] != NO_GROUP
            if regions.muting:
                novel &= ~np.isin(answers[:, 2], list(regions.muting))
            answers[novel, 1] = NOVEL

    def _end_period(self, budget: Budget, judgement: Judgement) -> None:
        points, claims, confidence = map(np.concatenate, zip(*self.period, strict=True))
        outcomes, discovery = self.outcomes, self.discovery
        self.period, announced = [], len(judgement.announcements)
        self.calibration.refresh()
        self.learner.observe(points)
        discovery.observe(self.learner.project(points), claims)
        if self.changed and len(discovery.rows):
            discovery.retest(self._assess(discovery.points), judgement)
        self.changed = False
        if len(discovery.rows):
            known = Spheres.stack([self.learner.spheres, *self.labels.interim()])
            self.changed = discovery.examine(self.learner, known, self.new_group, judgement)
            discovery.expire(judgement)
        ask(outcomes, claims, confidence, self.random.random(len(points)), self.doubt, budget)
        if self.windows:
            changed = self.chunking.ended(points, confidence)
            changed |= len(judgement.announcements) > announced
            self.windows.observe(points, changed, outcomes.now)
            while self.windows.ready(self.last_taught, outcomes.now):
                chunk = self.windows.complete(self.labels.chunk(), outcomes)
                if chunk and chunk.complete:  # else they are few, and serve the next model too
                    self.labels.take()
                if chunk and self.labels.unused:  # without any, the model could only get worse
                    self._train(chunk)

    def _take(self, rows: Integers, points: Matrix, classes: Integers) -> Mask:
        """Queue labels, and learn from how their rows were judged. Returns which are scarce."""
        outcomes, scarce = self.outcomes, self.labels.scarce(rows)
        self._meet(points, classes)
        effects, held = self._effects(), outcomes.holds(rows)
        places, codes = rows[held] % outcomes.size, classes[held]
        earlier = outcomes.truth[places].astype(np.int64)
        effects.truths.append(np.stack([rows[held], earlier]))
        effects.labels += len(rows)
        was_new = self.known_since[codes] > rows[held]
        said, status = outcomes.classes[places], outcomes.statuses[places]
        strangeness = outcomes.strangeness[places]
        # Labels that were asked for out of doubt are no fair sample of the stream.
        fair = ~was_new & (~scarce[held] | outcomes.audited[places])
        self.calibration.add(strangeness[fair], status[fair] == NOVEL)
        self.learner.review(strangeness, was_new)
        self.chunking.review(said != codes)
        urgent = scarce | ~self.learned[classes]
        urgent[held] |= earlier >= 0  # a correction
        outcomes.truth[places] = codes
        self.discovery.surprise.remember(self.learner.project(points), classes)
        self.labels.add(rows, points, classes, urgent)
        self._drop_untaught(earlier[earlier >= 0])
        self.changed |= bool(urgent.any())
        self.last_taught = max(self.last_taught, int(rows.max()))
        return scarce

    def _hear(self, group: int, code: int, scarce: bool) -> None:
        """Take a member's label. One of a new class, or two of a known one, explain the group."""
        votes = self.discovery.regions.claiming[group].votes
        votes[code] += 1
        self._effects().votes.append((group, code))
        if votes[code] >= 2 or not self.learned[code]:
            if scarce:
                self.name(group, code)
            else:  # its members' own labels are on their way
                region = self._close(group, self.discovery.regions.untrained)
                self.labels.add_named(region.spheres, code)
                self.changed = True

    def _close(self, group: int, to: dict[int, Region]) -> Region:
        self._effects().closed.append(group)
        return self.discovery.regions.move(group, to)

    def _train(self, chunk: Chunk) -> None:
        self.labels.unused, self.trained_through = False, self.answer
        self._forget_effects(lambda _, effects: effects.is_learnable)
        self.discovery.regions.untrained.clear()
        if (chunk.classes >= 0).any():
            self.learner.train(chunk.without_strays())
        self.learned = np.bincount(self.learner.known(), minlength=len(self.known_since)) > 0
        since = np.minimum(self.known_since, self.outcomes.now)
        self.known_since = np.where(self.learned, since, NEVER)
        self.labels.reach, self.changed = self.learner.spheres.reach, True

    def _effects(self) -> Effects:
        """The record of the answer being given. It is not kept once a model has learned from it."""
        effects = self.effects.get(self.answer)
        if effects is None:
            effects = Effects(self.labels.count, self.discovery.surprise.labelled)
            if self.answer > self.trained_through:
                self.effects[self.answer] = effects
                if len(self.effects) > UNDOABLE:
                    del self.effects[next(iter(self.effects))]
        return effects

    def _forget_effects(self, is_final: Callable[[int, Effects], bool]) -> None:
        self.effects = {n: one for n, one in self.effects.items() if not is_final(n, one)}

    def _drop_untaught(self, codes: Integers) -> None:
        """Of these classes, drop those that no model has and no label is left of."""
        for code in self.specimens.keys() & set(codes.tolist()):
            if not self.knows(code):
                self._recode(code, -1)  # its corrected labels stay, for the correction's undoing
                self.known_since[code] = NEVER

    def _meet(self, points: Matrix, classes: Integers) -> None:
        """Note the classes that are taught for the first time."""
        if (missing := int(classes.max()) + 1 - len(self.known_since)) > 0:
            self.known_since = np.append(self.known_since, np.full(missing, NEVER))
            self.learned = np.append(self.learned, np.zeros(missing, bool))
        for position in np.flatnonzero(self.known_since[classes] == NEVER):
            self.specimens.setdefault(int(classes[position]), points[position].copy())
            self.known_since[classes[position]] = self.outcomes.now

    def _recode(self, old: int, new: int) -> None:
        del self.specimens[old]
        self.outcomes.recode(old, new)
        self.discovery.surprise.recode(old, new)
        self.changed = True


def _without_dismissed(judgement: Judgement) -> Judgement:
    judgement.answers[judgement.answers[:, 1] != NOVEL, 2] = NO_GROUP
    return judgement
