"""Each kernel of the published methods beside a slow and obvious twin."""

from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.svm import OneClassSVM

from novelstream.methods.ensemble import Committee, ConceptClusters, Sizes, SupportVectors
from novelstream.methods.ensemble.clustering import follow_leaders, k_means, pure_k_means, strays
from novelstream.methods.ensemble.grouping import gini, silhouettes
from novelstream.methods.ensemble.learner import Chunk
from novelstream.methods.ensemble.spheres import Spheres
from novelstream.methods.ensemble.surprise import SAMPLE, STRETCHES, _tally


@pytest.fixture
def random():
    return np.random.default_rng(0)


def cloud(random, rows, width=5):
    return random.normal(size=(rows, width)).astype(np.float32)


def trained(learner, random, *chunks):
    learner.start(Sizes().scaled(400), random, chunks[0][0])
    for points, classes in chunks:
        learner.train(Chunk(points, classes, classes >= 0, True))
    return learner


@pytest.mark.parametrize("seen", [0, 20, 1000, 1010, 2500])
def test_surprise_tallies_each_stretch_of_its_ring(random, seen):
    squared, limits = random.random((3, 2 * SAMPLE), np.float32), random.random((2, 3), np.float32)
    codes, classes = np.array([0, 2, -1]), random.integers(-1, 3, 2 * SAMPLE)
    counts, alike = _tally(squared, limits, codes, classes, seen)
    stretches = [np.arange(max(seen - length, 0), seen) % SAMPLE for length in STRETCHES]
    for column, places in enumerate([*stretches, SAMPLE + np.flatnonzero(classes[SAMPLE:] >= 0)]):
        assert (counts[..., column] == (squared[:, places] <= limits[..., None]).sum(axis=2)).all()
        assert (alike[:, column] == (classes[places] == codes[:, None]).sum(axis=1)).all()


def test_spheres_summarise_their_members(random):
    points, members = cloud(random, 90), np.arange(90) % 4
    classes = np.where(members == 3, -1, random.integers(-1, 3, 90))
    spheres = Spheres.of(points, members, classes)
    for cluster in range(4):
        own, labels = points[members == cluster], classes[(members == cluster) & (classes >= 0)]
        far = np.linalg.norm(own - own.mean(axis=0), axis=1)
        counts = np.bincount(labels, minlength=1)
        one = spheres[[cluster]]
        np.testing.assert_allclose(one.centres[0], own.mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(
            np.concatenate([one.radii, one.spreads, one.deviations, one.sizes, one.purity]),
            [
                far.max(),
                far.mean(),
                (far**2).mean() ** 0.5,
                len(own),
                counts.max() / max(len(labels), 1),
            ],
            rtol=2e-3,
        )
        assert one.classes[0] == (counts.argmax() if len(labels) else -1)


def test_k_means_finds_separate_clouds_and_copes_with_identical_rows(random):
    truth = np.arange(200) % 4
    members = k_means(cloud(random, 200) + np.float32(100 * np.eye(5)[truth]), 4, random)
    assert len(set(zip(truth, members, strict=True))) == len(set(members)) == 4
    assert set(k_means(np.ones((20, 3), np.float32), 5, random)) == {0}


def test_mci_k_means_is_purer_than_k_means(random):
    points = cloud(random, 600)
    classes = (points[:, 0] + 0.3 * random.normal(size=600) > 0).astype(np.int64)

    def purity(members):
        spheres = Spheres.of(points, members, classes)
        return np.average(spheres.purity, weights=spheres.sizes)

    plain = purity(k_means(points, 12, random))
    assert purity(pure_k_means(points, classes, 12, random)) > plain + 0.05


def test_leaders_match_a_plain_loop(random):
    points, classes = cloud(random, 150), random.integers(3, size=150)
    clusters, expected = [], []
    for row, point in enumerate(points):
        gaps = [
            np.linalg.norm(point - points[own].mean(0)) if classes[own[0]] == classes[row] else 9
            for own in clusters
        ]
        if not gaps or min(gaps) > 2:
            clusters.append([])
            gaps.append(0)
        expected.append(np.argmin(gaps))
        clusters[expected[-1]].append(row)
    assert follow_leaders(points, classes, 2.0).tolist() == expected


def test_only_one_or_two_far_rows_are_strays(random):
    points, members = cloud(random, 90), np.arange(90) // 30
    points[[3, 4]] += 50
    points[[33, 34, 35]] += 50
    assert np.flatnonzero(strays(points, members)).tolist() == [3, 4]


def test_silhouettes_follow_their_definition(random):
    outliers, rows, q = cloud(random, 30) + 1, cloud(random, 60), 7
    models = [Spheres.of(rows, np.arange(60) % size, np.arange(60) % 2, size) for size in (20, 30)]
    cohesion = np.sort(cdist(outliers, outliers), axis=1)[:, 1 : q + 1].mean(axis=1)
    separation = np.inf
    for model in models:
        for code in (0, 1):
            own = model[model.classes == code]
            stand_ins = np.repeat(own.centres, own.sizes.astype(int), axis=0)
            nearest = np.sort(cdist(outliers, stand_ins), axis=1)[:, :q]
            separation = np.minimum(separation, nearest.mean(axis=1))
    np.testing.assert_allclose(
        silhouettes(Spheres.of(outliers, np.arange(30), 0), Spheres.stack(models), q),
        (separation - cohesion) / np.maximum(separation, cohesion),
        atol=1e-5,
    )


def test_gini_of_low_even_and_high_scores():
    scores = np.full(9, 0.01), np.linspace(0.05, 0.95, 10), np.full(9, 0.99)
    assert [gini(one) for one in scores] == pytest.approx([0, 0.3, 0.9])


def test_the_committee_votes_as_a_plain_loop_would(random):
    chunks = []
    for count in (2, 2, 3, 3, 2):
        classes = random.integers(count, size=120)
        chunks.append((cloud(random, 120) + np.float32(3 * np.eye(5)[classes]), classes))
    committee, points = trained(Committee(), random, *chunks), 2 * cloud(random, 150)
    models = [committee.spheres[committee.spheres.tags == tag] for tag in committee.serials]
    abstentions = 0
    for point, *answer in zip(points, *committee.assess(points), strict=True):
        far = [np.linalg.norm(model.centres - point, axis=1) for model in models]
        said = [model.classes[one.argmin()] for model, one in zip(models, far, strict=True)]
        ratios = [(one / model.radii).min() for model, one in zip(models, far, strict=True)]
        voters = [m for m in range(5) if ratios[m] <= 1 or set(said) <= set(models[m].classes)]
        votes = Counter(said[m] for m in voters)
        winner = said[max(range(5), key=lambda m: (votes[said[m]], -far[m].min()))]
        confidence = 0
        for m in voters:
            nearest, (low, span, weight) = far[m].argmin(), committee.weights[m]
            clues = np.array([models[m].radii[nearest] - far[m].min(), models[m].purity[nearest]])
            confidence += (said[m] == winner) * ((clues - low) / span).clip(0, 1) @ weight
        expected = [winner, min(ratios), confidence / len(voters), min(map(min, far))]
        assert answer == pytest.approx(expected, abs=1e-4)
        abstentions += 5 - len(voters)
    assert abstentions


def test_a_concept_cluster_is_a_naive_bayes_classifier(random):
    classes = np.arange(15) % 2
    points = cloud(random, 15, 2) + np.float32(classes[:, None])
    learner = trained(ConceptClusters(), random, (points, classes))
    learner._keep(np.zeros(len(learner.spheres), bool))
    codes, counts, moments, _, prior = (part[0] for part in learner._classifiers())
    nearest = learner.spheres.nearest(points)[0] == 0
    for slot in np.flatnonzero(counts):
        own = points[nearest & (classes == codes[slot])]
        np.testing.assert_allclose(moments[slot], [own.mean(0), own.var(0)], atol=1e-5)
    learner.spheres, used = learner.spheres[:1], counts > 0
    trust = (0.8 * counts / (counts + 5))[used, None]
    deviations = np.sqrt(trust * moments[used, 1] + (1 - trust) * prior)
    odds = counts[used] * norm.pdf(points[:, None], moments[used, 0], deviations).prod(axis=2)
    assessment = learner.assess(points)
    assert used.sum() == 2
    assert (assessment.classes == codes[used][odds.argmax(axis=1)]).all()
    np.testing.assert_allclose(assessment.confidence, odds.max(1) / odds.sum(1), atol=1e-4)


def test_support_vectors_accept_what_scikit_learn_accepts(random):
    points, queries, ours = cloud(random, 200), 1.3 * cloud(random, 300), SupportVectors()
    ours.fit(points, random)
    decision = OneClassSVM(nu=0.05, gamma=1 / ours.width).fit(points).decision_function(queries)
    clear = np.abs(decision) > 0.01
    assert ((ours.cost(queries) <= ours.threshold) == (decision > 0))[clear].all()
    assert 0.2 < (decision > 0).mean() < 0.9
