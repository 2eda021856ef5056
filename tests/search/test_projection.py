import numpy as np
import pytest
from scipy.sparse import random_array

from novelstream.search.projection import project, project_sparse


@pytest.mark.parametrize(("count", "width"), [(0, 4), (1, 1), (30, 40), (7, 72)])
def test_projecting_is_a_matrix_product(count, width):
    random = np.random.default_rng(0)
    rows = random.normal(size=(count, 200)).clip(0).astype(np.float32)
    weights = random.normal(size=(200, 96)).astype(np.float32)
    assert project(rows, weights, width) == pytest.approx(rows @ weights[:, :width], abs=1e-4)


@pytest.mark.parametrize(("count", "width"), [(0, 16), (30, 48), (30, 64), (7, 144)])
def test_so_is_projecting_sparse_rows(count, width):
    random = np.random.default_rng(0)
    rows = random_array((count, 200), density=0.01, format="csr", rng=random)
    weights, places = random.normal(size=(200, width)).astype(np.float32), random.permutation(200)
    assert project_sparse(rows, weights) == pytest.approx(rows @ weights, abs=1e-4)
    assert project_sparse(rows, weights, places) == pytest.approx(rows @ weights[places], abs=1e-4)
