"""What is announced, what is not, and how soon."""

import numpy as np
import polars as pl
import pytest

from novelstream import Detector
from novelstream.methods.exemplar.threshold import evidence_needed
from tests.fixtures.stories import STORIES
from tests.streams import alerts, blobs, flagged

KNOWN = ("a", "b", "c")


@pytest.fixture
def detector():
    return Detector().fit(*blobs(900))


def moved(table, column, offsets):
    return table.with_columns(pl.col(column) + pl.Series(offsets))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("warm_up", "width"), [(30, 6), (100, 6), (500, 6), (3000, 6), (60, 50), (200, 200)]
)
def test_a_steady_stream_raises_no_alert(warm_up, width, seed):
    detector = Detector(seed=seed).fit(*blobs(warm_up, seed=seed, width=width))
    assert not alerts(detector.process(blobs(5000, seed=seed + 10, width=width)[0]))


@pytest.mark.parametrize("seed", range(6))
def test_classes_that_arrive_together_are_separate_groups(detector, seed):
    table, labels = blobs(1500, (*KNOWN, "new", "other"), seed + 1)
    verdicts = detector.process(table)
    assert len(detector.groups) == 2
    for name in ("new", "other"):
        assert max((labels[group.rows] == name).mean() for group in detector.groups) > 0.97
    assert len(flagged(verdicts)) > 0.9 * np.isin(labels, ["new", "other"]).sum()


@pytest.mark.parametrize("taught", [False, True])
def test_a_class_that_returns_is_recurring_and_not_novel(taught):
    detector = Detector(memory=1000).fit(*blobs(900))
    for seed in range(1, 9):
        table, labels = blobs(1000, ("a", "b"), seed)
        verdicts = detector.process(table)
        if taught:
            detector.teach(verdicts.row, labels)
    table, labels = blobs(1000, seed=9)
    verdicts = detector.process(table)
    assert [event.label for event in verdicts.events if event.kind == "recurring_class"] == ["c"]
    assert not alerts(verdicts)
    assert (verdicts.label == labels).mean() > 0.99


def rows_before_alert(distance, every):
    """Of a class that is `distance` from "a", and makes up one row in `every`."""
    table, labels = blobs(4000, seed=1)
    is_new = (labels == "a") & (np.cumsum(labels == "a") % (every // 3) == 0)
    verdicts = Detector().fit(*blobs(900)).process(moved(table, "x5", distance * is_new))
    return is_new[: min((alert.row for alert in alerts(verdicts)), default=len(table)) + 1].sum()


@pytest.mark.parametrize("every", [30, 300])
def test_a_handful_of_glaring_rows_alerts_sooner_than_a_crowd_near_a_boundary(every):
    glaring = rows_before_alert(100, every)
    assert glaring <= 8
    assert glaring < rows_before_alert(4, every=9)


def test_without_labels_groups_keep_their_ids_and_false_alarms_stay_rare(detector):
    detector.false_alert_interval = 1e7
    groups = {"new": set(), "other": set()}
    for seed in range(1, 11):
        # The class "new" stays away for longer than any row is remembered.
        present = ("new", "other") if seed in (1, 10) else ("other",)
        table, labels = blobs(3000, (*KNOWN, *present), seed)
        verdicts = detector.process(table)
        assert (verdicts.status[np.isin(labels, KNOWN)] == "novel").mean() <= 0.01
        for name in present:
            assert (verdicts.status[labels == name] == "novel").mean() > 0.85
            groups[name] |= set(verdicts.group[labels == name].tolist()) - {-1}
    assert sorted(map(list, groups.values())) == sorted([group.id] for group in detector.groups)


@pytest.mark.parametrize("drifting", [("a",), KNOWN])
@pytest.mark.parametrize("answered", [False, True])
def test_gradual_drift_is_followed(detector, drifting, answered):
    table, labels = blobs(8000, seed=1)
    table = moved(table, "x5", np.isin(labels, drifting) * np.linspace(0, 12, len(table)))
    said = []
    for part in table.iter_slices(100):
        said.append(detector.process(part))
        if answered:
            detector.teach(said[-1].requests, labels[said[-1].requests])
    assert not alerts(*said)
    assert (np.concatenate([verdicts.label for verdicts in said]) == labels).mean() > 0.99


def test_a_false_alert_under_drift_does_not_breed_more():
    counts = []
    for seed in range(1, 21):
        table = moved(blobs(6000, seed=seed)[0], "x5", np.linspace(0, 8, 6000))
        counts.append(len(alerts(Detector().fit(*blobs(900)).process(table))))
    assert sum(counts) < len(counts) / 2


def test_many_small_classes_that_creep_together_raise_few_alerts_and_hide_no_new_one():
    """No one class has rows enough to show the move."""
    random = np.random.default_rng(0)
    centres, labels = 4 * random.normal(size=(41, 8)), random.integers(40, size=9000)
    labels[8000::10] = 40
    rows = centres[labels] + random.normal(size=(9000, 8))
    rows[1000:, 0] += np.linspace(0, 8, 8000)
    said = alerts(Detector().fit(rows[:1000], labels[:1000]).process(rows[1000:]))
    is_true = [np.mean(labels[1000:][alert.rows] == 40) > 0.7 for alert in said]
    assert any(is_true) and is_true.count(False) <= 5


def test_a_sudden_shift_of_every_class_is_drift(detector):
    detector.process(blobs(1000, seed=1)[0])
    table, labels = blobs(2000, seed=2)
    verdicts = detector.process(moved(table, "x5", np.full(len(table), 5)))
    assert not alerts(verdicts)
    assert (verdicts.label == labels).mean() > 0.98


def test_a_new_class_is_still_noticed_during_drift(detector):
    table, labels = blobs(6000, seed=1)
    is_new = (np.arange(6000) > 4000) & (np.arange(6000) % 8 == 0) & (labels == "b")
    table = moved(moved(table, "x5", np.linspace(0, 8, 6000)), "x4", 12 * is_new)
    [alert] = alerts(detector.process(table))
    assert is_new[alert.rows].mean() > 0.9


def jump(detector, column, by=60):
    """The alerts when the class `a` moves along one column."""
    table, labels = blobs(1200, seed=column, width=16)
    is_odd = (labels == "a") & (np.arange(1200) > 200)
    return alerts(detector.process(moved(table, f"x{column}", by * is_odd)))


def test_many_dismissed_alerts_do_not_silence_a_glaring_class():
    detector = Detector().fit(*blobs(900, width=16))
    for column in range(5, 16):
        (alert,) = jump(detector, column)
        detector.dismiss(alert.group)


def test_a_dismissed_group_does_not_make_the_next_class_pass_for_drift():
    """Each kind stops before the next begins, and the later two are nearest to the first."""
    detector = STORIES["default"].begin()
    assert [group.nearest_class for group in detector.groups] == ["scan"]


def test_where_known_classes_keep_jumping_only_a_longer_jump_is_an_alert():
    detector, paged = Detector().fit(*blobs(900, width=16)), []
    for column in range(5, 12):
        paged.append(len(jump(detector, column)))
        first = detector.questions[0]
        assert first.size > 200
        detector.name(first.group, "a")
    assert paged[:4] == [1] * 4
    assert paged[-1] == 0
    assert len(jump(detector, 12, by=1e9)) == 1


def test_a_flood_of_many_small_kinds_pages_a_few_times_and_a_large_one_still_does(detector):
    random = np.random.default_rng(0)
    kinds = 15 * random.normal(size=(41, 6))
    flood = kinds[np.repeat(np.arange(41), [15] * 40 + [400])] + random.normal(0, 0.3, (1000, 6))
    *small, large = alerts(detector.process(flood))
    assert 1 <= len(small) <= 4
    assert min(large.rows) >= 600
    assert any(600 > question.example_rows[0] > 300 for question in detector.questions)


def test_a_long_flood_is_not_taken_for_a_slow_move_of_all_classes(detector):
    random = np.random.default_rng(0)
    kinds = 15 * random.normal(size=(101, 6)) + 10
    flood = kinds[np.repeat(np.arange(101), [15] * 100 + [400])] + random.normal(0, 0.3, (1900, 6))
    assert min(alerts(detector.process(flood))[-1].rows) >= 1500


def test_each_class_that_proves_new_lowers_the_evidence_needed_for_a_while(detector):
    method, random = detector._session.method, np.random.default_rng(0)
    usual = evidence_needed(method.memory.graph, 0)
    for turn in range(4):
        table = blobs(300, seed=turn + 1)[0].to_numpy().copy()
        table[::10] = 20 * random.normal(size=6) + random.normal(size=(30, 6))
        detector.name(alerts(detector.process(table))[0].group, f"new {turn}")
    assert evidence_needed(method.memory.graph, 1200) < usual - 2
    assert evidence_needed(method.memory.graph, 12_000) == usual


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gives_the_label_away", [False, True])
def test_a_category_neither_hides_nor_divides_a_new_class(gives_the_label_away, seed):
    def with_protocol(table, labels):
        protocols = np.random.default_rng(seed + 50).choice(KNOWN, len(table))
        if gives_the_label_away:
            protocols = np.where(labels == "new", "a", labels).astype(str)
        return table.with_columns(protocol=protocols), labels

    detector = Detector().fit(*with_protocol(*blobs(900, seed=seed)))
    table, labels = with_protocol(*blobs(2000, (*KNOWN, "new"), seed + 9))
    verdicts = detector.process(table)
    assert len(alerts(verdicts)) == 1
    assert (verdicts.status == "novel")[labels == "new"].mean() > 0.85


def test_small_sizes_are_told_apart_in_a_column_that_also_has_huge_ones():
    random = np.random.default_rng(0)

    def transfers(count, usual):
        sizes = random.choice(usual, count)
        sent = sizes * random.lognormal(0, 0.15, count)
        return pl.DataFrame({"sent": sent, "noise": random.normal(size=count)}), sizes

    detector = Detector().fit(transfers(2000, [40, 2e4, 3e4, 4e7])[0])
    table, sizes = transfers(600, [40, 2e4, 3e4, 4e7] * 5 + [230])
    (alert,) = alerts(detector.process(table))
    assert set(sizes[alert.rows]) == {230}


def test_a_move_is_no_drift_once_it_has_far_more_rows_than_its_class_had():
    random, mix, floods = np.random.default_rng(0), ("a",) * 9 + ("b",), []
    for seed in range(1, 21):
        detector, (table, labels) = (
            Detector().fit(*blobs(2000, mix, 100 + seed)),
            blobs(2000, mix, seed),
        )
        creep = np.minimum(np.arange(len(table)) / 400, 4.5)
        said = alerts(detector.process(moved(table, "x5", creep * (labels == "b"))))
        if not said and any("moved" in question.why for question in detector.questions):
            flood = moved(blobs(1000, ("b",), 2)[0], "x5", random.normal(4.5, 0.1, 1000))
            floods.append(bool(alerts(detector.process(flood))))
    assert len(floods) >= 15 and all(floods), floods


def test_a_kind_of_normal_row_that_grows_ten_times_commoner_is_seldom_announced():
    random = np.random.default_rng(0)

    def draw(count, share):
        kinds = random.choice(3, count, p=[(1 - share) / 2, (1 - share) / 2, share])
        rows = random.normal(size=(count, 6)) * np.where(kinds == 2, 1.5, 1)[:, None]
        return rows + 12 * np.eye(6)[kinds]

    streams = (np.vstack([draw(3000, 0.03), draw(3000, 0.3)]) for _ in range(24))
    said = [Detector().fit(draw(2000, 0.03)).process(rows) for rows in streams]
    assert sum(len(alerts(verdicts)) for verdicts in said) < len(said) / 2


def test_a_rare_and_diffuse_class_that_grows_ten_times_commoner_is_seldom_announced():
    random = np.random.default_rng(0)

    def draw(count, share):
        labels = random.choice(3, count, p=[(1 - share) / 2, (1 - share) / 2, share])
        rows = random.normal(size=(count, 6)) * np.where(labels == 2, 3, 0.3)[:, None]
        rows[np.arange(count), labels] += 12
        return rows, labels

    streams = (np.vstack([draw(3000, 0.02)[0], draw(6000, 0.2)[0]]) for _ in range(12))
    said = [Detector().fit(*draw(400, 0.02)).process(rows) for rows in streams]
    assert sum(bool(alerts(verdicts)) for verdicts in said) <= 3


def test_misjudged_rows_of_a_class_that_grows_commoner_often_stay_unannounced():
    """A scan that trusts each guess alerts on nearly all of these streams."""
    random = np.random.default_rng(0)

    def draw(count, share, strays):
        """Some rows of the last class lie beside the first, and are taken for it."""
        labels = random.choice(3, count, p=[(1 - share) / 2, (1 - share) / 2, share])
        rows = random.normal(size=(count, 6))
        is_stray = (labels == 2) & (random.random(count) < strays)
        rows[np.arange(count), np.where(is_stray, 0, labels)] += 12
        rows[:, 5] += 4 * is_stray
        return rows, labels

    streams = (np.vstack([draw(3000, share, 0.1)[0] for share in (0.05, 0.5)]) for _ in range(24))
    said = [Detector().fit(*draw(400, 0.05, 0)).process(rows) for rows in streams]
    assert sum(bool(alerts(verdicts)) for verdicts in said) < len(said) * 2 / 3
