"""Each kernel beside a slow, obvious twin, and properties of the encoding as a whole."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from sklearn.feature_extraction.text import TfidfTransformer

from novelstream import InputError
from novelstream.core.recurrence import ABSENCE, Recurrence
from novelstream.tables.codes import address_code
from novelstream.tables.encoder import MOST_TOKENS, Encoder
from novelstream.tables.points import Points
from novelstream.tables.scaling import Scaler
from novelstream.tables.schema import Schema
from novelstream.tables.tokens import count_tokens

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def naive_scale(warm_up, values):
    centre = np.median(warm_up)
    deviations = np.abs(warm_up[warm_up != centre] - centre)
    typical = np.median(deviations)
    spread = 2 * typical * min(max((9 * typical / deviations.max()) ** 2, 1), 4)
    span = np.ptp(np.arcsinh((warm_up - centre) / spread))
    return np.nan_to_num(np.arcsinh(((values - centre) / spread).clip(-1e18, 1e18)) / span)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
@pytest.mark.parametrize("shape", ["normal", "lognormal", "poisson"])
def test_scaling_matches_its_formula(shape, unit):
    random = np.random.default_rng(0)
    column = unit * getattr(random, shape)(size=101)
    warm_up = np.r_[column, column.min(), column.max()]  # a lone extreme would be left out
    values = np.r_[warm_up, unit * random.standard_cauchy(200) ** 3, np.nan, np.inf, -1e300]
    scaled = Scaler(warm_up[:, None]).scale(values[:, None], 2)
    with np.errstate(over="ignore"):
        assert scaled[:, 0] == pytest.approx(naive_scale(warm_up, values), abs=1e-4)
    assert not scaled[:, 1].any()


@quick
@given(st.lists(st.floats(), min_size=1, max_size=30), st.lists(st.floats(allow_nan=False)))
def test_scaling_is_finite_and_keeps_order(warm_up, values):
    scaler = Scaler(np.array(warm_up)[:, None])
    scaled = scaler.scale(np.sort(values)[:, None], 1)[:, 0]
    assert np.isfinite(scaled).all()
    assert (np.diff(scaled) > -1e-5).all()


def test_scaling_never_saturates_and_loses_nothing_under_an_offset():
    warm_up, far = np.random.default_rng(0).normal(size=(200, 1)), 10.0 ** np.arange(2, 15)[:, None]
    assert (np.diff(Scaler(warm_up).scale(far, 1)[:, 0]) > 0.3).all()
    offset = Scaler(warm_up + 1e9).scale(warm_up + 1e9, 1)
    assert offset == pytest.approx(Scaler(warm_up).scale(warm_up, 1), abs=1e-5)


def naive_grams(text, kind):
    if kind == "text":
        tokens = re.findall(r"[a-z0-9\x80-\U0010ffff]+|[^\x00- ]", text.lower())
        return Counter([*tokens, *pairwise(tokens)])
    tokens = re.findall(r"[^\x00- ]+", text)
    return Counter([*tokens, *pairwise(tokens), *zip(tokens, tokens[1:], tokens[2:], strict=False)])


@pytest.mark.parametrize("kind", ["text", "sequence"])
@quick
@given(texts=st.lists(st.text("abA7é.,  \n", max_size=20), max_size=4))
def test_token_counts_match_a_counter(kind, texts):
    """Hashes have no names, so rows are compared by their counts and by what they share."""
    counts = count_tokens("column", kind, texts)
    grams = [naive_grams(text, kind) for text in texts]
    assert [sorted(counts[[row]].data) for row in range(len(texts))] == [
        sorted(row.values()) for row in grams
    ]
    shared = [[sum(one[gram] * other[gram] for gram in one) for other in grams] for one in grams]
    assert (counts @ counts.T).toarray().tolist() == shared


def test_a_list_of_tokens_counts_like_their_text_and_columns_do_not_mix():
    counts = count_tokens("calls", "sequence", [[3, 4, 3], "3 4 3", None]).toarray()
    assert (counts[0] == counts[1]).all()
    assert not counts[2].any()
    assert not (count_tokens("others", "sequence", ["3 4 3"]) @ counts[0]).any()


def test_weights_match_scikit_learns_tf_idf():
    counts = csr_array(random_array((80, 2000), density=0.01, rng=0) * 9).ceil()
    schema = Schema(counts[:50])
    points = Encoder(schema, schema.read(counts[:50])).encode(schema.read(counts))
    expected = TfidfTransformer(sublinear_tf=True).fit(counts[:50]).transform(counts)
    np.testing.assert_allclose(points.sparse[:, :2000].toarray(), expected.toarray(), atol=1e-6)


def test_a_huge_row_keeps_only_its_heaviest_tokens():
    words = [f"w{number}" for number in range(50_000)]
    warm_up = [{"calls": words[start : start + 9]} for start in range(30)]
    schema = Schema(warm_up)
    encoder = Encoder(schema, schema.read(warm_up))
    rows = schema.read([warm_up[0], {"calls": words + ["often"] * 50}, {"calls": ["often"]}])
    tokens = encoder.encode(rows).sparse
    assert np.diff(tokens.indptr).tolist() == [24, MOST_TOKENS, 1]
    assert (tokens @ tokens.T).diagonal() == pytest.approx(1, 1e-4)
    assert (tokens @ tokens.T)[1, 2] > 0
    assert (tokens[:1] != encoder.encode(rows[:1]).sparse).nnz == 0


def test_addresses_are_as_near_as_the_networks_they_share():
    def gap(other):
        pairs = [(f"10.{n}.2.3", other.format(n)) for n in range(50)]
        return np.mean([np.linalg.norm(address_code(a) - address_code(b)) for a, b in pairs])

    gaps = list(map(gap, ["10.{}.2.3", "10.{}.2.9", "10.{}.9.9", "10.99.9.{}", "8.8.8.{}"]))
    assert gaps == sorted(set(gaps))


def test_only_a_sustained_return_after_a_long_absence_is_a_recurrence():
    codes = np.zeros(5 * ABSENCE, np.int64)
    codes[:100:2] = codes[3 * ABSENCE :: 4] = 1
    codes[500::700] = 2  # strays
    answers = np.column_stack([codes, np.zeros_like(codes), np.full_like(codes, -1)])
    recurrence = Recurrence()
    recurrence.introduce(3, 0)
    ((row, code, absent_for),) = recurrence.observe(0, answers, np.ones(answers.shape))
    assert code == 1
    assert 0 < row - 3 * ABSENCE < 50
    assert absent_for == pytest.approx(3 * ABSENCE - 100, abs=20)


WARM_UP = [
    {"n": row % 7, "kind": "ab"[row % 2], "host": f"10.0.0.{row % 3}", "text": f"a b c d {row % 9}"}
    for row in range(40)
]
SCHEMA = Schema(WARM_UP)
cells = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary() | st.dates(),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
records = st.lists(
    st.dictionaries(st.sampled_from([*WARM_UP[0], " N", "new"]), cells), min_size=1, max_size=4
)


@quick
@given(records)
def test_any_cells_encode_to_finite_points_whatever_their_neighbours(rows):
    encoder = Encoder(SCHEMA, SCHEMA.read(WARM_UP))
    together = encoder.encode(SCHEMA.read(rows)).to_matrix()
    alone = Points.stack([encoder.encode(SCHEMA.read_one(row)) for row in rows]).to_matrix()
    assert np.isfinite(together).all()
    assert (together == alone).all()


@quick
@given(records)
@example([{"host": [""]}, {"host": [None, []]}])
def test_any_cells_make_a_warm_up(rows):
    rows = [row | {"anchor": 1.0} for row in rows]
    try:
        schema = Schema(rows)
    except InputError as error:
        assume("holds vectors" not in str(error))
        raise
    points = Encoder(schema, schema.read(rows)).encode(schema.read(rows))
    assert np.isfinite(points.to_matrix()).all()
