"""Each kernel of the default method beside a slow, obvious twin."""

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.special import softmax

from novelstream import neighbours
from novelstream.arrays import among
from novelstream.embeddings.base import Identity
from novelstream.embeddings.metric import LearnedMetric
from novelstream.methods.base import Budget, Settings
from novelstream.methods.exemplar import (
    Exemplar,
    LogisticModel,
    NoOpinion,
    Tuning,
    records,
    scanning,
    voting,
)
from novelstream.search import cells
from novelstream.search.projection import multiply
from novelstream.tables.points import Points

TAGGED = 1e-3  # the relative precision of a squared distance that carries a tag


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def tokens(rows, seed=0):
    return random_array((rows, 200), density=0.05, format="csr", dtype=np.float32, rng=seed)


def fitted(points, classes, embedding=None, opinion=None, **numbers):
    method = Exemplar(opinion=opinion, tuning=Tuning(**numbers))
    method.start(Settings(false_alert_interval=1e300), embedding or Identity())
    method.fit(points, classes)
    return method


def votes_on(method, queries):
    return voting.take_votes(method.memory.graph, queries, method.memory.scratch)


def test_products_and_distances_match_numpy():
    rows, others = floats(30, 13), floats(21, 13, seed=1)
    rows[rows < 0] = 0
    assert multiply(rows, others.T.copy()) == pytest.approx(rows @ others.T, abs=1e-4)
    squared = cdist(rows, others, "sqeuclidean")
    assert neighbours.squared_distances(rows, others) == pytest.approx(squared, rel=1e-5)


@pytest.mark.parametrize(("queries", "count"), [(20, 5), (20, 99), (20, 0), (0, 5)])
def test_nearest_matches_a_stable_sort(queries, count):
    rows, points = floats(queries, 2).round(), floats(40, 2, seed=1).round()
    positions, distances = neighbours.nearest(rows, points, count)
    exact = cdist(rows, points)
    assert np.array_equal(positions, np.argsort(exact, kind="stable")[:, :count])
    assert distances == pytest.approx(np.sort(exact)[:, :count])


LAYOUTS = {
    "scattered": lambda points: points,
    "tied": np.round,
    "few distinct": lambda points: points[np.arange(len(points)) % 7],
    "all alike": np.ones_like,
    "sorted": lambda points: points[np.argsort(points[:, 0])],
}


@pytest.mark.parametrize("size", [2, cells.CELL - 1, cells.CELL, 3000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_cell_search_matches_brute_force(layout, size):
    points, queries = LAYOUTS[layout](floats(size, 8)), floats(300, 8, seed=1)
    method = fitted(Points(points), np.arange(size) % 2)
    index, count = method.memory.labelled, method.memory.count
    slots = (np.arange(cells.CELL) < index.sizes[:, None]).ravel()
    assert sorted(index.members[slots]) == list(range(count))

    gaps, exact = votes_on(method, queries)["gap"][:, None], cdist(queries, points)
    assert np.isclose(gaps, exact, rtol=TAGGED).any(axis=1).all()
    recall = np.isclose(gaps, exact.min(axis=1, keepdims=True), rtol=TAGGED).mean()
    assert recall >= (1 if size < cells.CELL else 0.85)  # only a single cell is searched exactly


@pytest.mark.parametrize(("columns", "width"), [(1, 48), (7, 48), (90, 48), (90, 100)])
def test_projection_matches_a_matrix_product(columns, width):
    rows, metric = floats(300, columns).clip(0), LearnedMetric(width)
    metric.fit(Points(rows), np.arange(300) % 3, np.random.default_rng(0))
    embedded = metric.transform(Points(rows))
    assert embedded == pytest.approx(rows @ metric.weights[:, : embedded.shape[1]], abs=1e-3)
    assert np.array_equal(metric.transform(Points(rows[5:6])), embedded[5:6])
    assert metric.transform(Points(rows[:0])).shape == (0, embedded.shape[1])


def test_topics_match_dense_arithmetic():
    points, metric = Points(floats(150, 3), tokens(150)), LearnedMetric()
    metric.fit(points, np.arange(150) % 3, np.random.default_rng(0))
    topics = points.sparse.toarray() @ metric.topics[metric.places]
    topics /= np.linalg.norm(topics, axis=1, keepdims=True)
    assert metric.transform(points)[:, -topics.shape[1] :] == pytest.approx(topics, abs=1e-4)


def edge_costs(method, lengths):
    state = method.memory.state[0]
    return (
        (lengths / state["spacing"]) ** 2 + method.tuning.softening**2
    ) ** method.tuning.sharpness


def test_votes_match_a_weighted_count_of_the_nearest():
    """With three rows to a lane, the search is exact."""
    rows, classes, queries = floats(48, 4), np.arange(48) % 3, floats(300, 4, seed=1)
    method = fitted(Points(rows), classes, recency=0)
    for vote, gaps in zip(votes_on(method, queries), cdist(queries, rows), strict=True):
        near = np.argsort(gaps)[: records.VOTERS]
        costs = edge_costs(method, gaps[near])
        expected = np.bincount(classes[near], costs[0] / costs, 3)
        counted = vote["codes"] >= 0
        assert vote["votes"][counted] == pytest.approx(expected[vote["codes"][counted]], rel=0.03)


def streamed(rows=900, **numbers):
    """Two classes, and from halfway a cluster that is neither."""
    points = floats(300 + rows, 4) + 6 * (np.arange(300 + rows) % 2)[:, None].astype(np.float32)
    points[300 + rows // 2 :: 7, 0] -= 5
    method = fitted(Points(points[:300]), np.arange(300) % 2, **numbers)
    method.process(Points(points[300:]), 0, Budget(0))
    return method


def windows_of(rows):
    """(rows, windows): whether each row is in each."""
    ages = np.where(rows["is_old"], np.inf, len(rows) - np.arange(len(rows)))
    return ages[:, None] <= records.WINDOWS


def test_arrival_counts_match_a_count_from_scratch():
    method = streamed()
    method.teach(
        np.arange(440, 470), method.memory.points.take(np.arange(740, 770)), np.full(30, 2)
    )
    memory, rows = method.memory, method.memory.used
    inside = np.column_stack([windows_of(rows), np.ones(len(rows))]) * rows["weight"][:, None]
    expected = np.zeros_like(memory.counts)
    np.add.at(expected, records.FIRST_CLASS_STRATUM + rows["guess"], inside)
    expected[records.ALL] = inside.sum(axis=0)
    assert memory.counts == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("rows", [897, 911, 925])  # each ends with a row of the cluster
def test_the_scan_matches_its_formula(rows):
    memory = streamed(rows, significance=2, margin=1).memory
    tuning, (*others, own) = memory.tuning, memory.used
    others, young = np.array(others), windows_of(memory.used)[:-1]
    ball = np.argsort(cdist(memory.embedded[[len(others)]], memory.embedded[: len(others)])[0])
    usual = (others["weight"] @ young + 0.5) / (others["weight"].sum() + 1)
    classes = (others["stratum"] == np.unique(others["stratum"])[:, None]) * others["weight"]
    sure = classes @ young - np.sqrt(2 * tuning.significance * classes @ young)
    fastest = (sure / (classes.sum(axis=1, keepdims=True) + 1)).max(axis=0)

    def scan(least):
        weights, ratios, evidence, most = others["weight"].astype(float), 1.0, [], 1.0
        for size, slot in enumerate(ball[: records.BALL], 1):
            alike = weights * (others["stratum"] == others["stratum"][slot])
            chance = (alike @ young + tuning.prior_rows * usual) / (alike.sum() + tuning.prior_rows)
            odds = young[slot] / np.maximum(chance, least)
            ratios, weights[slot] = ratios * (1 + records.PURITIES[:, None] * (odds - 1)), 0
            if ratios.mean() < max((most := max(most, ratios.mean())) * np.exp(-4), np.exp(-1)):
                break
            surprise = (own["surprise"] + others["surprise"][ball[:size]].sum()) / (size + 1)
            evidence += [np.log(ratios.mean()) + tuning.tilt * (surprise - 1)] * (size >= 4)
        return max(evidence)

    plain, wary = scan(usual / tuning.margin), scan(np.maximum(usual / tuning.margin, fastest))
    found = scanning.scan_exactly(memory.graph, memory.scratch)
    assert found == pytest.approx(min(plain, wary + np.log(tuning.excess)), abs=0.05)


def test_a_label_spreads_along_the_cheapest_paths():
    line = np.zeros((60, 4), np.float32)
    line[:, 0] = 30 + np.cumsum(np.random.default_rng(0).uniform(0.3, 0.6, 60))
    method = fitted(
        Points(floats(200, 4)), np.zeros(200, int), opinion=NoOpinion(), significance=1e9
    )
    method.process(Points(line), 0, Budget(0))
    method.teach(np.array([30]), Points(line[30:31]), np.array([1]))
    rows = method.memory.used[200:]
    cheapest = dijkstra(edge_costs(method, cdist(line, line)), indices=30)
    assert (rows["guess"] == 1).all()
    assert rows["cost"] == pytest.approx(cheapest, rel=0.25)  # small gains are not passed on


@pytest.mark.parametrize("seed", range(4))
def test_the_name_of_a_mixed_group_does_not_take_rows_of_every_kind(seed):
    random = np.random.default_rng(seed)
    centres = random.normal(size=(10, 20))

    def draw(count):
        classes = random.integers(10, size=count)
        return Points((centres[classes] + random.normal(size=(count, 20))).astype("f4")), classes

    method = fitted(*draw(500), opinion=LogisticModel())
    method.process(draw(300)[0], 0, Budget(0))
    method.regroup({1: np.arange(0, 300, 6)})
    method.name(1, 10)
    assert 0 < np.mean(method.predict(draw(1000)[0]) == 10) < 0.1


def test_trees_match_a_walk_and_fit_every_label():
    rows, classes, queries = floats(600, 5), np.arange(600) % 3, floats(50, 5, seed=1)
    method = fitted(Points(rows[:400]), classes[:400])
    method.teach(np.full(200, -1), Points(rows[400:]), classes[400:])
    method.memory.state["blend"] = len(records.BLENDS) - 1  # so that it is asked about every row
    trees = method.opinion.nodes.reshape(method.opinion.trees, -1)

    def walk(tree, point):
        while (node := tree[0])["column"] >= 0:
            tree = tree[node["child"] + (point[node["column"]] > node["cut"]) :]
        return node["code"]

    def consult(points):
        return method.opinion.consult(
            method.memory, Points(points), np.zeros(len(points), records.VOTE)
        )

    for point, opinion in zip(queries, consult(queries), strict=True):
        expected = np.bincount([walk(tree, point) for tree in trees], minlength=3)
        assert opinion["votes"][:3].tolist() == sorted(expected, reverse=True)
        assert expected[opinion["codes"][0]] == expected.max()
    assert (consult(rows)["codes"][:, 0] == classes).all()


def test_the_logistic_model_matches_a_step_of_gradient_descent():
    points = Points(0.1 * floats(61, 3), tokens(61))
    method = fitted(points[:60], np.arange(60) % 3, LearnedMetric(), LogisticModel(2.0, 0))
    model, row = (
        method.opinion,
        np.append(points.dense[60], csr_array(points.sparse)[[60]].toarray()),
    )
    before, squares = model.weights[: len(row), :3].copy(), model.squares[: len(row)].copy()
    (opinion,) = model.consult(method.memory, points[60:], np.zeros(1, records.VOTE))
    chances = softmax(row @ before)
    assert opinion["votes"][:3] == pytest.approx(chances[opinion["codes"][:3]], abs=1e-5)
    method.teach(np.array([-1]), points[60:], np.array([chances.argmin()]))
    gradient = chances - np.eye(3)[chances.argmin()]
    squares = np.minimum(squares + row**2 * (gradient**2).sum(), 1)
    expected = before - 2 * np.outer(row / np.sqrt(1 + squares / 0.02), gradient)
    assert model.weights[: len(row), :3] == pytest.approx(expected, abs=1e-5)


def test_means_projections_and_membership_match_numpy():
    points, rows, direction = floats(50, 7), np.array([3, 3, 49, 0]), np.arange(7.0)
    assert neighbours.centre(points, rows) == pytest.approx(points[rows].mean(axis=0), abs=1e-6)
    assert neighbours.along(points, rows, direction) == pytest.approx(points[rows] @ direction)
    assert np.array_equal(among(np.arange(-1, 60), rows), np.isin(np.arange(-1, 60), rows))
