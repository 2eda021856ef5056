"""What is new in a finished table."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from novelstream import Detector, InputError, discover
from novelstream.discovery import finding
from novelstream.discovery.hindsight import Hindsight
from novelstream.embeddings.metric import LearnedMetric
from novelstream.methods.exemplar import answers
from novelstream.search.index import Index
from tests.streams import alerts, blobs, with_new_class
from tests.test_logs import DISK
from tests.test_logs import table as log_lines

KNOWN = ("a", "b", "c")


def assert_groups_are(found, labels, *classes):
    assert len(found.groups) == len(classes)
    for group in found.groups:
        label = labels[group.example_rows[0]]
        assert label in classes
        assert group.rows == np.flatnonzero(np.asarray(found.group) == group.id).tolist()
        assert (labels[group.rows] == label).mean() > 0.98
        assert group.size > 0.95 * (labels == label).sum()


def test_the_index_finds_the_neighbours_that_brute_force_does():
    points, rows = np.random.default_rng(0).normal(size=(2000, 4)).astype("f4"), np.arange(2000)
    near = Index(points, rows, 0 * rows, True, 0).search(points[:200], 5)
    exact = cdist(points[:200], points).argsort()[:, :5]
    assert (near[:, :, None] == exact[:, None]).any(axis=1).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_late_class_is_one_group_from_its_first_row(seed):
    table, labels = with_new_class(1000, 1000, seed)
    found = discover(table)
    assert_groups_are(found, labels, "new")
    assert found.groups[0].first_row == np.flatnonzero(labels == "new")[0]
    assert found.groups[0].reasons[0].column == "x3"


@pytest.mark.parametrize("before", [0, 700])
def test_classes_that_begin_together_are_separate_groups(before):
    parts = blobs(before, seed=1), blobs(1500, (*KNOWN, "new", "other"), seed=2)
    found = discover(pl.concat(table for table, _ in parts), *blobs(500))
    assert_groups_are(found, np.concatenate([labels for _, labels in parts]), "new", "other")


def test_a_dozen_glaring_rows_are_found_though_the_sample_could_have_missed_them():
    table, labels = blobs(6000, seed=1)
    labels[250::500] = "new"
    table = table.with_columns(pl.col("x5") + pl.Series(40 * (labels == "new")), x0=0, x1=0, x2=0)
    assert_groups_are(discover(table, blobs(1000)[0].with_columns(x0=0, x1=0, x2=0)), labels, "new")


@pytest.mark.parametrize("order", ["shuffled", "sorted", "shifting"])
def test_known_classes_make_no_group_in_any_order(order):
    table, labels = blobs(4000, seed=1)
    chances = np.where((labels == "a") & (np.arange(4000) < 2500), 0.1, 1)
    rows = {
        "shuffled": np.arange(4000),
        "sorted": np.argsort(labels),
        "shifting": np.flatnonzero(np.random.default_rng(0).random(4000) < chances),
    }[order]
    found = discover(table[rows], *blobs(600))
    assert not found.groups
    assert (found.group == -1).all()


def test_every_kind_of_table_gives_the_same_groups_and_pandas_keeps_its_index():
    table, labels = with_new_class()
    expected = discover(table, labels=labels).group
    for form in (table.to_numpy(), table.to_dicts(), csr_array(table.to_numpy())):
        assert np.array_equal(discover(form, labels=labels).group, expected)
    frame = table.to_pandas().set_axis([f"k{row}" for row in range(len(table))])
    found = discover(frame, labels=labels)
    assert found.group.to_dict() == dict(zip(frame.index, expected, strict=True))
    assert found.to_pandas().index.equals(frame.index)


def test_a_group_can_be_named_split_and_saved_and_goes_on_growing():
    table, _ = with_new_class()
    found = discover(table, *blobs(500))
    detector, (group,) = Detector.from_bytes(found.detector.to_bytes()), found.groups
    assert [each.id for each in detector.groups] == [group.id] == [detector.questions[0].group]
    later = detector.process(blobs(100, ("new",), seed=5)[0])
    assert not alerts(later)
    assert (later.group == group.id).mean() > 0.9
    assert len(detector.split(group.id)) > 1
    detector.undo()
    detector.name(group.id, "new")
    assert set(detector.predict(blobs(30, ("new",), seed=6)[0])) == {"new"}


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_long_table_is_sampled_and_a_group_long_past_can_be_named(monkeypatch, is_forgotten):
    monkeypatch.setattr(finding, "MOST_ROWS", 6000)
    if is_forgotten:
        regroup = answers.regroup
        monkeypatch.setattr(answers, "regroup", lambda memory, _: regroup(memory, {}))
    parts = with_new_class(1000, 1000), blobs(14_000, seed=9)
    found = discover(pl.concat(table for table, _ in parts), *blobs(500))
    assert_groups_are(found, np.concatenate([labels for _, labels in parts]), "new")
    detector = Detector.from_bytes(found.detector.to_bytes())
    detector.process(blobs(2000, seed=3)[0])
    assert detector.groups[0].examples == found.groups[0].examples
    detector.name(found.groups[0].id, "new")
    assert set(detector.predict(blobs(30, ("new",), seed=6)[0])) == {"new"}


def test_the_users_embedding_is_the_only_one(monkeypatch):
    monkeypatch.setattr(LearnedMetric, "fit", pytest.fail)
    table, labels = with_new_class()
    assert_groups_are(discover(table, embedding="identity"), labels, "new")


def test_a_short_first_row_does_not_enlarge_the_sample(monkeypatch):
    words = np.random.default_rng(0).choice(
        [f"word{letter}" for letter in "abcdefghijk"], (400, 30)
    )
    table, made = pl.DataFrame({"calls": ["open", *map(" ".join, words)]}), []
    monkeypatch.setattr(finding, "_MOST_VALUES", 10_000)
    monkeypatch.setattr(finding, "Hindsight", lambda *of: made.append(of[0]) or Hindsight(*of))
    discover(table, columns={"calls": "sequence"})
    assert 2 * made[0].sparse.nnz < 11_000


@pytest.mark.parametrize("mixed", [False, True])
def test_all_lines_of_a_new_template_are_in_its_group(mixed):
    rows = [500, 640, 900]
    found = discover(log_lines(1000, dict.fromkeys(rows, DISK), mixed), columns={"message": "log"})
    assert [group.rows for group in found.groups] == [rows]


def test_a_table_too_short_to_learn_from_is_refused_unless_a_sample_is_given():
    with pytest.raises(InputError, match="give a sample"):
        discover(blobs(50)[0])
    assert [len(discover(blobs(rows)[0], blobs(300)[0]).group) for rows in (0, 3, 9)] == [0, 3, 9]
