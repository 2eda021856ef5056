"""The facade's kernels beside their slow and obvious twins."""

import numpy as np
import pytest

from novelstream.core.groups import MOST_MEMBERS, SAMPLE, Tracked
from novelstream.core.reasons import _wins


@pytest.mark.parametrize("count", [5, 100, 3000])
def test_a_group_keeps_its_latest_rows_and_one_sample_in_whatever_order_they_come(count):
    rows = np.random.default_rng(0).choice(10_000, count, replace=False)
    group = Tracked(1, "alert", 0)
    for part in np.array_split(rows, 5):
        group.add(np.sort(part))
    by_lot = sorted(rows.tolist(), key=lambda row: row * 0x9E3779B97F4A7C15 % 2**64)
    assert group.members.tolist() == sorted(rows)[-MOST_MEMBERS:]
    assert group.sample.tolist() == by_lot[:SAMPLE]


def test_wins_are_the_signs_of_all_pairs():
    ours, theirs = np.split(np.random.default_rng(0).integers(0, 4, (20, 6)).astype(float), [7])
    assert (_wins(ours, theirs) == np.sign(ours[:, None] - theirs).sum(axis=(0, 1))).all()
