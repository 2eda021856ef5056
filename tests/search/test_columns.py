import numpy as np
import pytest
from scipy.spatial.distance import cdist

from novelstream.search.columns import distances_to_columns, nearest_column


@pytest.mark.parametrize("count", [1, 16, 37])
@pytest.mark.parametrize(("rows", "width"), [(0, 3), (1, 1), (17, 4), (40, 11)])
def test_distances_match_scipy_and_do_not_depend_on_the_batch(rows, width, count):
    random = np.random.default_rng(0)
    points, centres = (random.random((size, width), np.float32) for size in (rows, count))
    squared = distances_to_columns(points, centres.T.copy())
    np.testing.assert_allclose(squared, cdist(points, centres, "sqeuclidean"), rtol=1e-5)
    assert (distances_to_columns(points[3:], centres.T.copy()) == squared[3:]).all()


def test_the_nearest_column_is_the_first_of_those_that_tie():
    points, centres = np.random.default_rng(0).integers(0, 3, (2, 50, 3)).astype(np.float32)
    nearest, distances = nearest_column(points, centres.T.copy())
    expected = cdist(points, centres)
    assert (nearest == expected.argmin(axis=1)).all()
    np.testing.assert_allclose(distances, expected.min(axis=1))
