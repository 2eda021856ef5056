"""Every call, field and event of `Detector`, as its users meet them."""

import numpy as np
import polars as pl
import pytest

from novelstream import Detector, InputError
from novelstream.methods.base import MOST_PENDING
from tests.streams import alerts, blobs, flagged, with_new_class


@pytest.fixture
def detector():
    return Detector().fit(*blobs(600))


@pytest.fixture
def alerted(detector):
    """The detector, with one open group."""
    detector.process(with_new_class()[0])
    assert len(detector.groups) == 1
    return detector


def keyed(table, first=0):
    number = pl.int_range(first, first + len(table))
    return table.with_columns(
        key=pl.format("k{}", number), when=pl.datetime(2024, 5, 1) + pl.duration(seconds=number)
    )


def newcomers(seed=9):
    return blobs(300, ("new",), seed)[0]


def test_fields_of_verdicts(detector):
    table, labels = with_new_class()
    detector.process(table[:100])
    verdicts, labels = detector.process(table[100:]), labels[100:]
    frame = verdicts.to_polars()
    assert frame.columns == ["row", "label", "status", "group", "novelty", "p_value", "confidence"]
    for name in frame.columns:
        assert isinstance(getattr(verdicts, name), np.ndarray)
        assert frame[name].to_list() == getattr(verdicts, name).tolist()
    assert verdicts.row.tolist() == list(range(100, 1200))
    assert set(verdicts.label) == {"a", "b", "c"}
    assert set(verdicts.status) == {"known", "unknown", "novel"}
    assert ((verdicts.group == -1) == (verdicts.status != "novel")).all()
    for shares in (verdicts.p_value, verdicts.confidence):
        assert 0 <= shares.min() <= shares.max() <= 1
    assert np.median(verdicts.novelty[labels == "new"]) > verdicts.novelty[labels != "new"].max()
    assert (verdicts.id, verdicts.time) == (None, None)


@pytest.mark.parametrize("level", [0.01, 0.05, 0.2, 0.5])
def test_p_values_of_known_rows_are_uniform(level):
    p_values = Detector().fit(*blobs(4000)).process(blobs(10_000, seed=1)[0]).p_value
    assert 0.6 * level < (p_values <= level).mean() < 1.4 * level


@pytest.mark.parametrize("rate", [0.001, 0.01, 0.05])
def test_known_rows_are_declared_novel_within_the_rate(rate):
    verdicts = Detector(false_alarm_rate=rate).fit(*blobs(600)).process(blobs(20_000, seed=1)[0])
    assert len(flagged(verdicts)) <= rate * 20_000


def test_an_alert_says_which_rows_and_why():
    (warm_up, known), (table, labels) = blobs(600), with_new_class()
    table = keyed(table, 600)
    verdicts = Detector().fit(keyed(warm_up), known).process(table)
    (alert,) = alerts(verdicts)
    assert alert.row >= max(alert.rows)
    assert alert.since == table["when"][alert.rows[0]]
    assert alert.nearest_class in "abc"
    assert set(alert.example_rows) <= set(alert.rows)
    assert alert.examples == table[alert.example_rows].to_dicts()
    assert set(labels[alert.example_rows]) == {"new"}
    reason = alert.reasons[alert.columns.index("x3")]
    assert (reason.value, reason.usual) == (pytest.approx(8, abs=1.5), pytest.approx(0, abs=1))
    revised = verdicts.revisions.to_polars().filter(group=alert.group, status="novel")
    assert set(alert.rows) - {alert.row} <= set(revised["row"])
    assert alert.to_dict()["kind"] == "novel_class"


def test_a_group_grows_until_it_is_answered(alerted):
    (before,) = alerted.groups
    verdicts = alerted.process(newcomers())
    (after,) = alerted.groups
    assert not alerts(verdicts)
    assert after.size - before.size == len(flagged(verdicts)) > 280
    assert (after.id, after.first_row) == (before.id, before.first_row)
    assert after.last_row == after.rows[-1] > before.last_row


@pytest.mark.parametrize("label", ["new", 7, "a"])
def test_a_named_group_is_known_from_then_on(alerted, label):
    alerted.name(alerted.groups[0].id, label)
    assert not alerted.groups
    assert set(alerted.classes) == {"a", "b", "c", label}
    verdicts = alerted.process(newcomers())
    assert (verdicts.label == label).mean() > 0.98
    assert (verdicts.status == "known").mean() > 0.9
    assert not alerts(verdicts)


def test_a_dismissed_group_stays_quiet_and_makes_no_class(alerted):
    alerted.dismiss(alerted.groups[0].id)
    assert not alerts(alerted.process(blobs(15_000, seed=2)[0]), alerted.process(newcomers()))
    assert sorted(alerted.classes) == ["a", "b", "c"]


@pytest.mark.parametrize("named", [True, False])
def test_reopening_undoes_an_answer(alerted, named):
    (group,) = alerted.groups
    alerted.name(group.id, "mistake") if named else alerted.dismiss(group.id)
    alerted.reopen(group.id)
    assert alerted.groups == [group]
    assert sorted(alerted.classes) == ["a", "b", "c"]
    assert (alerted.process(newcomers()).group == group.id).mean() > 0.9
    with pytest.raises(InputError, match="not named or dismissed"):
        alerted.reopen(group.id)


def test_a_group_can_be_named_long_after_its_rows_have_expired(alerted):
    (group,) = alerted.groups
    alerted.process(blobs(30_000, seed=2)[0])
    assert alerted.recall(group.example_rows) == group.examples
    alerted.name(group.id, "new")
    assert (alerted.predict(newcomers()) == "new").mean() > 0.95


def test_a_groups_examples_can_be_taught_long_after(alerted):
    rows = alerted.groups[0].example_rows
    alerted.process(blobs(30_000, seed=2)[0])
    assert [alerted.teach([row], ["new"]).applied for row in rows] == [[row] for row in rows]
    assert (alerted.predict(newcomers()) == "new").mean() > 0.95


def test_answering_requests_is_enough_to_learn_a_class(detector):
    table, labels = with_new_class(400, 2000)
    for part in table.iter_slices(100):
        verdicts = detector.process(part)
        detector.teach(verdicts.requests, labels[verdicts.requests])
    assert (detector.pending, detector.groups) == ([], [])
    assert (verdicts.label == labels[-100:]).mean() > 0.97
    assert "novel" not in verdicts.status


def test_teaching_is_late_partial_and_in_any_order(detector):
    table, labels = with_new_class(400, 13_000)
    detector.process(table)
    old = next(row for row in range(400) if row not in detector.pending)
    rows = [13_399, old, 3400, 5000]
    assert detector.teach(rows, [labels[13_399], "a", labels[3400], None]) == (
        [13_399, 3400],
        [old],
    )
    assert detector.recall([old, 3400]) == [None, table.row(3400, named=True)]
    assert detector.recall_verdicts([old, 3400])["row"].to_list() == [3400]


def test_teaching_a_row_again_corrects_it(detector):
    rows = detector.process(newcomers()[:20]).row
    detector.teach(rows, ["typo"] * 20)
    detector.teach(rows, ["new"] * 20)
    labels = detector.predict(newcomers())
    assert "typo" not in labels
    assert (labels == "new").mean() > 0.98


@pytest.mark.parametrize("rows", [[-1], [1.5], ["3"], [50], [None], np.array([True])])
def test_teach_refuses_what_is_no_processed_row(detector, rows):
    detector.process(blobs(50)[0])
    with pytest.raises(InputError, match="row"):
        detector.teach(rows, ["a"])


def test_asking_goes_on_when_nobody_answers(detector):
    table, labels = blobs(40_000, seed=1)
    asked = detector.process(table).requests.tolist()
    pending = detector.pending
    assert len(asked) > 1.5 * len(pending) == 1.5 * MOST_PENDING
    assert set(asked[-50:]) < set(pending) < set(asked)
    detector = Detector.from_bytes(detector.to_bytes())
    assert detector.teach(asked[:5], labels[asked[:5]]) == (asked[:5], [])  # displaced long ago
    detector.skip(pending[:3])
    assert detector.pending == pending[3:]


def test_no_budget_means_no_requests():
    detector = Detector(label_budget=0).fit(*blobs(600))
    assert not len(detector.process(with_new_class()[0]).requests)


def test_ids_and_times_are_echoed_and_rows_taught_by_id():
    (warm_up, known), table = blobs(600), keyed(newcomers(), 600)
    detector = Detector().fit(keyed(warm_up), known)
    one = detector.process_one(table.row(0, named=True))
    assert (one.id, one.time) == ("k600", table["when"][0])
    verdicts = detector.process(table[1:])
    assert verdicts.to_polars().select("id", "time").rows() == table[1:]["key", "when"].rows()
    assert detector.teach(ids=["k700", "k5"], labels=["new", "a"]) == (["k700"], ["k5"])
    assert "new" in detector.classes


def test_an_id_that_two_rows_share_is_refused_unless_their_time_is_the_same():
    (warm_up, known), table = blobs(600), keyed(newcomers(), 600)[:20]
    detector = Detector().fit(keyed(warm_up), known)
    detector.process(table)
    detector.process(table[:1])
    detector.process(table[1:2].with_columns(when=table["when"][-1:]))
    with pytest.raises(InputError, match="give their row or time: k601"):
        detector.teach(ids=["k602", "k601"], labels=["new", "new"])
    assert "new" not in detector.classes
    assert detector.teach(ids=["k600"], labels=["new"]).applied == ["k600"]


def test_teaching_by_id_needs_an_id_column(detector):
    with pytest.raises(InputError, match="no column is the id"):
        detector.teach(ids=[1], labels=["a"])


def test_learn_adds_a_class_without_advancing_the_stream(detector):
    detector.learn(newcomers(1)[:40], ["new"] * 39 + [None])
    assert detector.rows == 0
    verdicts = detector.process(newcomers())
    assert (verdicts.label == "new").mean() > 0.98
    assert not alerts(verdicts)


def test_a_forgotten_class_is_new_when_it_comes_again(detector):
    detector.false_alert_interval = 1e7
    detector.forget("c")
    table, labels = blobs(1000, seed=1)
    labels[labels == "c"] = "new"
    (alert,) = alerts(detector.process(table))
    assert (labels[alert.rows] == "new").mean() > 0.9
    detector.name(alert.group, "c")
    assert set(detector.predict(blobs(50, ("c",), seed=2)[0])) == {"c"}


def test_an_open_group_never_points_at_a_class_that_is_gone(alerted):
    alerted.rename(alerted.groups[0].nearest_class, "renamed")
    assert alerted.groups[0].nearest_class == "renamed"
    alerted.forget("renamed")
    assert alerted.groups[0].nearest_class in alerted.classes


def test_a_class_that_returns_is_announced_once_as_recurring(detector):
    detector.false_alert_interval = 1e7
    away = detector.process(blobs(8000, ("a", "b"), seed=1)[0])
    table, labels = blobs(3000, seed=2)
    back = detector.process(table)
    (event,) = [event for event in away.events + back.events if event.kind != "change"]
    assert (event.kind, event.label) == ("recurring_class", "c")
    assert 8000 <= event.absent_for <= event.row < 8100
    assert (back.label == labels).mean() > 0.99


def test_some_labels_of_the_warm_up_may_be_null():
    table, labels = blobs(600)
    detector = Detector().fit(table, [None if row % 10 else labels[row] for row in range(600)])
    table, labels = blobs(2000, seed=1)
    verdicts = detector.process(table)
    assert sorted(detector.classes) == ["a", "b", "c"]
    assert (verdicts.label == labels).mean() > 0.99
    assert not alerts(verdicts)


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        ([[1.0]], None),
        ([[1.0, 2.0]], ["a"]),
        ([[0.0], [1.0]], ["a", "b"]),
        ([[0.0, 0.0]] * 30, ["a", "b"] * 15),
        ([[0.0], [1.0], [2.0]], ["a", None, None]),
        ([{"colour": "red"}, {"colour": "blue"}], ["a", "b"]),
        ([{"text": "one two three four five six"}], ["a"]),
        (np.eye(5, 50), list("abcde")),
    ],
)
def test_tiny_and_degenerate_warm_ups(table, labels):
    detector = Detector().fit(table, labels)
    for _ in range(3):
        verdicts = detector.process(list(table) * 100)
        assert np.isfinite([verdicts.novelty, verdicts.p_value, verdicts.confidence]).all()
        detector.teach(verdicts.row, verdicts.label)
    assert set(verdicts.label) <= set(labels or ["normal"])
    assert set(verdicts.status) == {"known"}
    assert detector.map()["x"].is_finite().all()


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        ([], None, "no rows"),
        (np.zeros((0, 3)), [], "no rows"),
        ([{"id": "a"}, {"id": "b"}], None, "no column"),
        (np.zeros(5), None, "1-D"),
        ("data.csv", None, "not a table"),
        (np.eye(3), ["a"], "3 rows but 1 label"),
        (np.eye(3), "label", "the labels themselves"),
        (np.eye(3), [None] * 3, "no row of the warm-up has a label"),
        (np.eye(3), [0.5, 1.5, 2.5], "string or an integer"),
        (np.eye(3), np.eye(3), "one column"),
        (np.eye(3), {0: "a", 1: "b", 2: "a"}, "in row order"),
    ],
)
def test_a_bad_warm_up_is_refused_and_the_old_model_kept(detector, table, labels, message):
    before = detector.to_bytes()
    with pytest.raises(InputError, match=message):
        detector.fit(table, labels)
    assert detector.to_bytes() == before


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "magic"},
        {"false_alarm_rate": 5},
        {"label_budget": -0.1},
        {"seed": "x"},
        {"threads": 0},
        {"memroy": 500},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Detector(**settings)


def test_fitting_again_starts_afresh(alerted):
    assert alerted.fit(*blobs(600)).to_bytes() == Detector().fit(*blobs(600)).to_bytes()


@pytest.mark.parametrize("nothing", [[], np.zeros((0, 6)), blobs(0)[0], pl.DataFrame()])
def test_empty_calls_change_nothing(alerted, nothing):
    before = alerted.to_bytes()
    assert alerted.process(nothing).to_polars().shape == (0, 7)
    assert len(alerted.predict(nothing)) == len(alerted.embed(nothing)) == 0
    assert alerted.teach([], []) == ([], [])
    alerted.learn(nothing, [])
    assert alerted.to_bytes() == before


def test_views_of_a_stream_that_has_not_begun(detector):
    assert (detector.strangest(), detector.recall([]), len(detector.map())) == ([], [], 0)


def test_the_map_sets_a_group_apart(alerted):
    places = alerted.map().group_by("group").agg(pl.col("x", "y").median()).sort("group")
    assert places["group"].to_list() == [-1, alerted.groups[0].id]
    assert places.row(0)[1:] != pytest.approx(places.row(1)[1:], abs=0.05)


def test_500_classes():
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 10, (500, 12)), np.arange(3000) % 500
    detector = Detector().fit(centres[labels] + random.normal(size=(3000, 12)), labels)
    verdicts = detector.process(centres[labels] + random.normal(size=(3000, 12)))
    assert (verdicts.label == labels).mean() > 0.99
    assert not verdicts.events


def test_6000_columns():
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, 6000))
    known, labels = np.arange(150) % 3, np.r_[np.arange(150) % 3, np.arange(150) % 4]
    detector = Detector().fit(centres[known] + random.normal(size=(150, 6000)), known)
    verdicts = detector.process(centres[labels] + random.normal(size=(300, 6000)))
    assert (verdicts.label == labels)[labels < 3].all()
    assert [set(labels[alert.rows]) for alert in alerts(verdicts)] == [{3}]


def test_nothing_given_or_returned_is_shared_with_the_model():
    def run(scribble):
        (warm_up, known), table = blobs(600), with_new_class()[0].to_numpy().copy()
        warm_up, row = warm_up.to_numpy().copy(), table[0].copy()
        detector = Detector().fit(warm_up, known)
        verdicts = detector.process(table)
        detector.process_one(row)
        if scribble:
            for array in (warm_up, known, table, row, *vars(verdicts).values()):
                if isinstance(array, np.ndarray):
                    array[...] = 0
            for described in (*alerts(verdicts), *detector.groups):
                for part in (described.examples[0], described.rows, described.example_rows):
                    part.clear()
            detector.classes.clear()
            detector.pending.clear()
        return detector.groups, detector.recall([0, 1200]), detector.classes, detector.pending

    assert run(scribble=True) == run(scribble=False)
