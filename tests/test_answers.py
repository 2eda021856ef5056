"""Questions, and the answers that change a detector: each one, and its undoing."""

import threading

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from novelstream import Detector, InputError
from novelstream.methods.exemplar import Exemplar, Tuning
from tests.streams import alerts, blobs, with_new_class

KNOWN = ("a", "b", "c")


def fitted(*method, **settings):
    """With false alerts too rare to meet by chance."""
    return Detector(*method, false_alert_interval=1e7, **settings).fit(*blobs(600))


@pytest.fixture
def alerted():
    detector = fitted()
    detector.process(with_new_class()[0])
    return detector


def seen_from_outside(detector):
    probes = blobs(400, (*KNOWN, "new"), seed=7)[0]
    verdicts = detector.screen(probes)
    return (
        detector.classes,
        sorted(detector.pending),
        [(group.id, group.rows) for group in detector.groups],
        verdicts.label[verdicts.status == "known"].tolist(),
        verdicts.group.tolist(),
    )


def test_an_alert_is_the_first_question_and_rows_follow(alerted):
    first, *rest = alerted.questions
    (group,) = alerted.groups
    assert (first.group, first.example_rows, first.size) == (
        group.id,
        group.example_rows,
        group.size,
    )
    assert "no known class" in first.why
    rows = [question.example_rows[0] for question in rest if question.group == -1]
    assert sorted(rows) == sorted(alerted.pending) != []


def test_questions_stay_fresh_when_nobody_answers():
    detector = fitted()
    detector.process(blobs(40_000, seed=1)[0])
    before = detector.to_bytes()
    newest = [max(question.example_rows) for question in detector.questions[:5]]
    assert min(newest) > detector.rows - 3000
    assert detector.to_bytes() == before


def test_a_cluster_that_is_no_alert_is_a_question_that_can_be_named():
    detector = Detector(false_alert_interval=1e15).fit(*blobs(600))
    table, labels = blobs(500, seed=1)
    is_new = np.arange(500) % 20 == 19
    table = table.with_columns(pl.col("x5") + 5 * (is_new & (labels == "a")))
    assert not alerts(detector.process(table))
    assert not detector.groups
    question = next(question for question in detector.questions if question.group >= 0)
    assert is_new[question.example_rows].all()
    assert detector.group(question.group).columns[0] == "x5"
    detector.name(question.group, "odd")
    assert set(detector.predict(table[question.example_rows])) == {"odd"}


ANSWERS = {
    "name": lambda detector: detector.name(detector.groups[0].id, "mistake"),
    "name as known": lambda detector: detector.name(detector.groups[0].id, "a"),
    "dismiss": lambda detector: detector.dismiss(detector.groups[0].id),
    "split": lambda detector: detector.split(detector.groups[0].id),
    "teach": lambda detector: detector.teach([5, 6], ["typo", "typo"]),
    "teach a member": lambda detector: detector.teach(detector.groups[0].rows[:1], ["typo"]),
    "learn": lambda detector: detector.learn(*blobs(30, ("other",), seed=3)),
    "skip": lambda detector: detector.skip(detector.pending),
    "rename": lambda detector: detector.rename("a", "z"),
    "merge": lambda detector: detector.rename("a", "b"),
    "forget": lambda detector: detector.forget("b"),
}


@pytest.mark.parametrize("answer", ANSWERS)
def test_undo_takes_back_an_answer_of_any_kind(alerted, answer):
    before = seen_from_outside(alerted)
    ANSWERS[answer](alerted)
    assert seen_from_outside(alerted) != before
    detector = Detector.from_bytes(alerted.to_bytes())
    assert detector.undo()
    after = seen_from_outside(detector)
    assert after[:3] == before[:3]
    assert np.mean(np.array(after[4]) == before[4]) > 0.98
    assert set(after[3]) == set(KNOWN)
    with pytest.raises(InputError, match="no answer"):
        detector.undo()


def test_undo_works_long_after_and_brings_back_a_corrected_label(alerted):
    strangers = blobs(20, ("other",), seed=3)[0]
    rows = alerted.process(strangers).row
    alerted.teach(rows, ["first"] * 20)
    alerted.teach(rows, ["second"] * 20)
    assert sorted(alerted.classes) == [*KNOWN, "second"]
    alerted.process(blobs(20_000, seed=4)[0])
    assert alerted.undo() == "20 labels"
    assert set(alerted.predict(strangers)) == {"first"}
    alerted.undo()
    assert sorted(alerted.classes) == list(KNOWN)
    assert "known" not in alerted.screen(strangers).status


def test_labels_that_close_a_group_say_so_and_it_can_be_reopened(alerted):
    (group,) = alerted.groups
    alerted.teach(group.rows[-2:], ["a", "a"])
    assert not alerted.groups
    (event,) = alerted.process(blobs(1, seed=2)[0]).events
    assert (event.kind, event.group) == ("group_closed", group.id)
    assert f"{group.size} rows" in event.text
    alerted.reopen(group.id)
    assert alerted.groups[0].rows == group.rows


def test_split_parts_a_mixed_group_and_revises_its_rows():
    detector = fitted(Exemplar(tuning=Tuning(apart=1e3)))
    table, labels = blobs(1500, (*KNOWN, "new"), seed=1)
    is_second = (labels == "new") & (np.arange(1500) % 2 == 0)
    detector.process(
        table.with_columns(pl.col("x3") + 12 * (labels == "new"), pl.col("x5") + 6 * is_second)
    )
    (whole,) = detector.groups
    parts = detector.split(whole.id)
    assert sorted(group.id for group in detector.groups) == parts
    shares = sorted(is_second[detector.group(part).rows].mean() for part in parts)
    assert shares == pytest.approx([0, 1], abs=0.05)
    revisions = detector.process(blobs(1, seed=2)[0]).revisions
    assert (sorted(revisions.row), set(revisions.group)) == (whole.rows, set(parts))


def test_a_group_that_was_closed_to_make_room_can_still_be_named():
    random, detector, waves = np.random.default_rng(0), fitted(), []
    for wave in range(90):
        table = blobs(300, seed=wave + 1)[0].to_numpy().copy()
        table[::10] = random.normal(0, 40, 6) + random.normal(0, 0.1, (30, 6))
        waves += [(alert.group, table[::10]) for alert in alerts(detector.process(table))]
    group, rows = waves[0]
    assert group not in [each.id for each in detector.groups]
    detector.name(group, "first")
    assert set(detector.predict(rows)) == {"first"}


def test_explain_gives_the_nearest_labelled_rows_and_the_telling_column(alerted):
    labels = with_new_class()[1]
    row, taught = alerted.groups[0].rows[-1], int(np.flatnonzero(labels == "new")[3])
    why = alerted.explain(row)
    assert (why.status, why.columns[0]) == ("novel", "x3")
    assert {(near.row, near.label) for near in why.neighbours} <= {(None, each) for each in KNOWN}
    alerted.teach([taught], ["new"])
    near = alerted.explain(row).neighbours
    assert near[0][:2] == (taught, "new")
    assert near[0].distance < near[1].distance
    with pytest.raises(InputError, match="no row"):
        alerted.explain(10**6)


def test_settings_take_effect_or_raise():
    detector, table = fitted(), blobs(2000, seed=1)[0]
    detector.false_alarm_rate, detector.label_budget = 0.2, 0
    verdicts = detector.process(table)
    assert (verdicts.status == "unknown").mean() == pytest.approx(0.2, abs=0.05)
    assert not len(verdicts.requests)
    detector.label_budget = 0.05
    assert 50 < len(detector.process(table).requests) <= 100
    for name in ("seed", "method", "watch", "memory"):
        with pytest.raises(AttributeError, match=name):
            setattr(detector, name, 1)
    with pytest.raises(InputError, match="false_alert_interval"):
        detector.false_alert_interval = 0


def test_calls_from_several_threads_take_turns():
    detector, table, numbers = fitted(), blobs(300, (*KNOWN, "new"), seed=1)[0], []

    def work():
        for _ in range(10):
            numbers.extend(detector.process(table).row.tolist())
            Detector.from_bytes(detector.to_bytes())

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(numbers) == list(range(12_000))


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*ANSWERS, "undo", "undo", "rows", "rows", "reopen"]), max_size=12))
def test_any_run_of_answers_replays_across_files(steps):
    def play(reload):
        detector, said = fitted(memory=500), []
        for turn, step in enumerate(["rows", *steps, "rows"]):
            try:
                if step == "rows":
                    verdicts = detector.process(blobs(700, (*KNOWN, "new", "other"), turn)[0])
                    assert set(verdicts.label) <= set(detector.classes)
                    said += verdicts.to_polars().rows()
                elif step == "reopen":
                    detector.reopen(1001)
                else:
                    ANSWERS.get(step, Detector.undo)(detector)
            except (InputError, IndexError):  # nothing to answer, or no such class any more
                said.append(step)
            said.append((detector.classes, detector.questions, detector.groups))
            detector = Detector.from_bytes(detector.to_bytes()) if reload else detector
        return said

    assert play(reload=True) == play(reload=False)


def test_an_earlier_answer_is_undone_without_the_later_ones(alerted):
    (group,) = alerted.groups
    alerted.teach([3], ["typo"])
    alerted.name(group.id, "new")
    alerted.teach([group.rows[0]], ["new"])
    alerted.teach([5], ["other"])
    typo, named, *_ = alerted.answers
    assert alerted.undo(typo.number) == "the label typo for row 3"
    alerted.undo(named.number)
    assert set(alerted.classes) == {*KNOWN, "new", "other"} and alerted.groups[0].id == group.id
    with pytest.raises(InputError, match="undone already"):
        alerted.undo(typo.number)
    alerted.undo(), alerted.undo()
    assert set(alerted.classes) == set(KNOWN)


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (lambda d: d.teach([3], ["a"]), lambda d: d.teach([3], ["b"])),
        (lambda d: d.teach([3], ["x"]), lambda d: d.rename("x", "a")),
        (lambda d: d.forget("a"), lambda d: d.teach([3], ["b"])),
        (lambda d: d.split(d.groups[0].id), lambda d: d.dismiss(d.groups[0].id)),
    ],
)
def test_an_answer_that_another_rests_on_stays(alerted, first, then):
    first(alerted), then(alerted)
    before = alerted.to_bytes()
    with pytest.raises(InputError, match="first undo"):
        alerted.undo(alerted.answers[0].number)
    assert alerted.to_bytes() == before


def test_a_request_is_open_until_it_is_answered_even_if_displaced():
    detector = fitted(label_budget=0.2)
    asked = detector.process(blobs(4000, seed=3)[0]).requests.tolist()
    displaced = max(set(asked) - set(detector.pending))
    for row in (displaced, detector.pending[0]):
        assert detector.request(row).example_rows == [row]
        detector.teach([row], ["a"])
        with pytest.raises(InputError, match=f"answered by the label a for row {row}"):
            detector.request(row)
