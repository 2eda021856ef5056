import numpy as np
import pytest
from scipy.spatial.distance import cdist

from novelstream.search import cells
from novelstream.search.index import Index


def indexed(points):
    rows = np.arange(len(points))
    return Index(points, rows, 0 * rows, True, 0)


@pytest.mark.parametrize("every", [3, 20, 100])
def test_far_rows_hide_no_others_and_are_found(every):
    points = np.random.default_rng(0).normal(size=(4000, 4)).astype(np.float32)
    points[2000::every] += 1000
    index, rows = indexed(points), np.arange(len(points))
    rebuilt = Index(points, rows, index.homes(len(points)), False, 0, indexed(points))
    for each in (index, rebuilt):
        assert np.mean(each.search(points, 1)[:, 0] == rows) > 0.995


@pytest.mark.parametrize("columns", [4, 20])
def test_its_own_row_has_the_neighbours_that_a_new_one_would(columns):
    points = np.random.default_rng(0).normal(size=(6000, columns)).astype(np.float32)
    rows, gaps = np.arange(300), cdist(points[:300], points)
    gaps[rows, rows] = np.inf
    own = indexed(points).search(points[:300], 1, rows)[:, 0] == gaps.argmin(axis=1)
    new = indexed(points[300:]).search(points[:300], 1)[:, 0] == gaps[:, 300:].argmin(axis=1)
    assert own.mean() > new.mean() - 0.02 > 0.9


def test_a_row_is_left_out_among_its_copies():
    points, rows = np.ones((40, 4), np.float32), np.arange(40)
    near = indexed(points).search(points, 8, rows)
    assert (near >= 0).all() and (near != rows[:, None]).all()


def test_it_has_room_when_every_split_would_be_uneven():
    """Each of the later rows is far from all the others, and fills the same cell."""
    near = np.random.default_rng(0).normal(size=(cells.CELL - 1, 400))
    points = np.vstack([near, 1000 * np.eye(400)]).astype(np.float32)
    rows = np.arange(len(points))
    index = Index(points, rows, -(rows >= len(near)).astype(int), False, 0, indexed(points[:99]))
    assert index.used[1] == 0
    assert index.fits(*points.shape, 0)
    is_used = (np.arange(cells.CELL) < index.sizes[:, None]).ravel()
    assert sorted(index.members[is_used]) == rows.tolist()
