"""Asking for labels and learning from them, also when they are wrong or hostile."""

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

from novelstream import Detector
from novelstream.methods.exemplar.voting import take_votes
from tests.fixtures.data import numbers
from tests.streams import alerts, blobs, with_new_class


@pytest.fixture
def detector():
    return Detector().fit(*blobs(900))


def flooded(table, jitter):
    """Four rows in five become near copies of one strange row."""
    values, is_flood = table.to_numpy().copy(), np.arange(len(table)) % 5 > 0
    values[is_flood] = [0, 0, 0, 0, 0, 12] + jitter * values[is_flood]
    return pl.DataFrame(values, schema=table.columns), is_flood


@pytest.mark.parametrize("jitter", [0, 0.001, 0.02])
@pytest.mark.parametrize("answered", [False, True])
def test_a_flood_of_near_copies_cannot_use_up_the_budget(detector, jitter, answered):
    table, labels = blobs(6000, seed=1)
    table, is_flood = flooded(table, jitter)
    labels[is_flood], requests = "flood", []
    for part in table.iter_slices(100):
        asked = detector.process(part).requests
        requests += asked.tolist()
        if answered:
            detector.teach(asked, labels[asked])
    assert 1 <= is_flood[requests].sum() <= 6


@pytest.mark.parametrize("jitter", [0, 0.02, 0.3])
def test_a_labelled_flood_cannot_evict_other_classes(jitter):
    detector = Detector(memory=400, false_alert_interval=1e7).fit(*blobs(900))
    table, is_flood = flooded(blobs(6000, seed=1)[0], jitter)
    verdicts = detector.process(table.filter(is_flood))
    detector.teach(verdicts.row, ["flood"] * len(verdicts))
    table, labels = blobs(1500, seed=2)
    verdicts = detector.process(table)
    assert (verdicts.label == labels).mean() > 0.99
    assert not alerts(verdicts)


@pytest.mark.parametrize("wrong_share", [0, 0.1])
def test_wrong_labels_do_not_hide_a_new_class(detector, wrong_share):
    table, labels = blobs(3000, ("a", "b", "c", "new", "new", "new"), seed=1)
    random = np.random.default_rng(0)
    answers = np.where(random.random(3000) < wrong_share, random.choice(["a", "b"], 3000), labels)
    detector.teach(detector.process(table).row, answers)
    table, labels = blobs(2000, ("a", "b", "c", "new", "other"), seed=2)
    verdicts, is_known = detector.process(table), labels != "other"
    assert (verdicts.label == labels)[is_known].mean() > 0.95
    assert (verdicts.status == "novel")[~is_known].mean() > 0.7


def test_walking_a_class_away_leads_to_requests_along_the_way(detector):
    table, labels = blobs(9000, seed=1)
    walked = (labels == "a") * np.linspace(0, 12, len(table))
    requests = detector.process(table.with_columns(pl.col("x5") + walked)).requests
    assert set(walked[requests] // 3) >= {1, 2, 3}


def test_a_row_whose_label_is_known_is_not_requested():
    random = np.random.default_rng(0)
    table = random.normal(size=(6000, 4))
    labels = (table[:, 0] + random.normal(size=6000) > 0).astype(int)
    detector = Detector(label_budget=0.1).fit(table[:1000], labels[:1000])
    for start in range(1000, 6000, 100):
        verdicts = detector.process(table[start : start + 100])
        assert set(verdicts.requests) <= set(verdicts.row)
        detector.teach(verdicts.row, labels[start : start + 100])


@pytest.mark.parametrize("rows_between", [0, 300, 17_000])
def test_teaching_again_corrects_a_label(detector, rows_between):
    strangers, _ = blobs(200, ("new",), seed=1)
    asked = detector.process(strangers).requests
    detector.teach(asked, ["a"] * len(asked))
    assert (detector.predict(strangers) == "a").mean() > 0.9
    detector.process(blobs(rows_between + 1, seed=2)[0])
    assert not detector.teach(asked, ["new"] * len(asked)).expired
    assert (detector.predict(strangers) == "new").mean() > 0.9


def test_corrections_survive_the_memory_being_rebuilt(detector):
    table, labels = blobs(2000, seed=1)
    rows = detector.process(table).row
    detector.teach(rows, np.where(labels == "a", "typo", labels))
    detector.teach(rows, labels)
    table, labels = blobs(1000, seed=2)
    assert (detector.predict(table) == labels).mean() > 0.995


def test_teaching_its_rows_corrects_a_misnamed_group(detector):
    table, labels = with_new_class()
    [alert] = alerts(detector.process(table))
    detector.name(alert.group, "a")
    rows = np.flatnonzero(labels == "new")
    detector.teach(rows, labels[rows])
    assert (detector.predict(table[rows]) == "new").mean() > 0.98


@pytest.mark.parametrize("corrected", [False, True])
def test_how_labels_are_split_into_calls_does_not_matter(corrected):
    table, labels = with_new_class(200, 600)
    # The longer lesson makes the memory rebuild, which would wipe out any trace of a correction.
    rows = np.random.default_rng(0).permutation(len(table))[: 60 if corrected else 700]
    answers = labels[rows]
    if corrected:
        rows, answers = np.append(rows[:10], rows), np.append(["b"] * 10, answers)
    said = []
    for calls in (1, 7, len(rows)):
        detector = Detector().fit(*blobs(900))
        detector.process(table)
        for part in np.array_split(np.arange(len(rows)), calls):
            detector.teach(rows[part], answers[part])
        verdicts = detector.process(with_new_class(seed=5)[0])
        said.append((verdicts.to_polars().rows(), verdicts.requests.tolist()))
    assert said[0] == said[1] == said[2]


def test_rows_without_tokens_keep_their_class_when_the_memory_is_rebuilt():
    random = np.random.default_rng(0)

    def messages(count):
        labels = random.choice(["blank", "x", "y"], count, p=[0.04, 0.48, 0.48])
        texts = [
            "" if label == "blank" else " ".join(f"{label}{n}" for n in random.integers(90, size=9))
            for label in labels
        ]
        return pl.DataFrame({"message": texts}), labels

    detector = Detector(columns={"message": "text"}).fit(*messages(600))
    for _ in range(3):
        table, labels = messages(400)
        verdicts = detector.process(table)
        assert (verdicts.label == labels).all()
        assert (verdicts.status[labels == "blank"] != "novel").all()
        detector.teach(verdicts.row, labels)


def test_a_class_taught_once_takes_the_ground_where_earlier_rows_were_missing():
    """It overlaps a known class, whose thousand labels would otherwise outvote its few."""
    random = np.random.default_rng(0)
    is_new = random.random(3000) < 0.3
    known, later = random.normal(size=(2000, 6)), random.normal(size=(3000, 6))
    later[is_new, 0] += 3.5
    detector, taught = Detector().fit(known), np.flatnonzero(is_new)[:2]
    detector.process(later[:100])
    detector.teach(taught, ["new"] * 2)
    by_nearest = cdist(later[100:], np.vstack([later[taught], known])).argmin(axis=1) < 2
    is_given = detector.process(later[100:]).label == "new"
    assert is_given[~is_new[100:]].mean() < 0.01
    assert is_given[is_new[100:]].mean() > 3 * by_nearest[is_new[100:]].mean()


@pytest.mark.parametrize("warm_up", [160, 1500])
def test_a_far_class_does_not_hide_the_labels_that_it_is_indexed_with(warm_up):
    detector = Detector(embedding="identity").fit(*numbers(warm_up))
    for seed, kind in enumerate(["scan", "backup", "flood"], 1):
        detector.learn(*numbers(48, [kind], seed))
    detector.process(numbers(warm_up + 500, seed=4)[0])  # so that the memory is rebuilt
    memory = detector._session.method.memory
    labelled = memory.embedded[np.flatnonzero(memory.used["label"] >= 0)]
    assert np.mean(take_votes(memory.graph, labelled, memory.scratch)["gap"] < 1e-6) > 0.99


def test_random_requests_keep_confidence_honest_when_ordinary_rows_are_wrong():
    """Half of one class turns into another that nothing tells from it."""
    table, labels = blobs(20_000, seed=1, gap=3)
    labels[(labels == "a") & (np.arange(20_000) % 2 == 0)] = "new"
    detector, gaps, requests = Detector(label_budget=0.02).fit(*blobs(900, gap=3)), [], []
    for part in table.iter_slices(100):
        verdicts = detector.process(part)
        detector.teach(verdicts.requests, labels[verdicts.requests])
        gaps.append(verdicts.confidence.mean() - np.mean(verdicts.label == labels[verdicts.row]))
        requests += verdicts.p_value[np.isin(verdicts.row, verdicts.requests)].tolist()
    assert np.sum(np.array(requests) > 0.7) >= 5
    assert abs(np.mean(gaps[100:])) < 0.1
