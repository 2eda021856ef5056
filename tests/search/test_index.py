import numpy as np
import pytest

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
