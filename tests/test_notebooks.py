"""What a notebook shows: reprs, tables, classes over time, a group's rows and the plot."""

import numpy as np
import polars as pl
import pytest

from novelstream import Detector, InputError
from novelstream.core.timeline import STRETCHES
from tests.service.blobs import COLUMNS, KNOWN, draw, fitted, with_new_kind

MARKUP = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def flooded():
    """A group of thousands of rows, some of them too old to be remembered."""
    detector, table = fitted(), pl.DataFrame(draw(15_000, (*KNOWN, "scan"))[0])
    return detector, table, detector.process(table)


def test_reprs_are_short_and_say_what_happened(flooded):
    detector, _, verdicts = flooded
    group = detector.groups[0]
    one = fitted().process_one(draw(1)[0][0])
    shown = [verdicts, verdicts.revisions, verdicts.events[0], group, detector.explain(14_999)]
    shown += [detector.class_summary(), detector]
    assert all(len(repr(each)) < 250 for each in [*shown, one])
    assert all(len(each._repr_html_()) < 20_000 for each in shown)
    assert f"{np.sum(verdicts.status == 'novel'):,} novel" in repr(verdicts)
    assert "14,990 rows not shown" in verdicts._repr_html_()
    assert "latest 1,000" in group._repr_html_()
    assert "not fitted" in Detector()._repr_html_()


def test_users_text_stays_text():
    columns = [MARKUP + name for name in COLUMNS]
    detector = fitted(columns)
    for label in KNOWN:
        detector.rename(label, MARKUP + label)
    verdicts = detector.process([row | {"key": MARKUP} for row in with_new_kind(columns=columns)])
    shown = [verdicts, verdicts.revisions, verdicts.events[0], detector.groups[0], detector]
    for each in [*shown, detector.explain(5), detector.class_summary()]:
        assert "&lt;script" in each._repr_html_() and "<script" not in each._repr_html_()


def test_to_pandas_has_what_to_polars_has(flooded):
    detector, _, verdicts = flooded
    for result in (verdicts, verdicts.revisions, detector.class_summary(), fitted().process([])):
        assert result.to_pandas().to_dict("records") == result.to_polars().to_dicts()


def test_all_of_a_groups_rows_can_be_had_or_the_cap_is_stated(flooded):
    detector, table, verdicts = flooded
    group = detector.groups[0]
    marked = np.flatnonzero(verdicts.revised().group == group.id)
    assert len(marked) == group.size > np.sum(verdicts.group == group.id)
    with pytest.warns(UserWarning, match=f"of the {group.size:,} rows"):
        members = detector.members(group.id)
    assert set(marked[marked >= 3000]) <= set(members["row"]) < set(marked)
    assert members.drop("row").equals(table[members["row"]])
    shown = detector.contrasts(group.id)
    assert shown["newest"] == marked[:-4:-1].tolist()
    off_centre = np.linalg.norm(
        table.drop("key") - table.drop("key")[marked].mean()[[0] * 15_000], axis=1
    )
    assert off_centre[shown["least typical"]].min() > off_centre[shown["typical"]].max()


def test_classes_are_counted_as_a_naive_count_would_however_the_rows_came(flooded):
    detector, table, verdicts = flooded
    twin = fitted()
    for part in table.iter_slices(1777):
        twin = Detector.from_bytes(twin.to_bytes())
        twin.process(part)
    assert twin.class_summary() == detector.class_summary()
    twin.rename("mail", "web")
    said = np.where(verdicts.status == "known", verdicts.label, verdicts.status)
    said[said == "mail"] = "web"
    for recent, first in ((False, 0), (True, 3000)):
        summary = twin.class_summary(recent=recent)
        assert summary.edges[:: len(summary.edges) - 1] == [first, 15_000]
        assert len(summary.novel) <= STRETCHES and set(summary.counts) == {"web", "backup"}
        for name, counts in (summary.counts | {"novel": summary.novel}).items():
            assert counts == np.histogram(np.flatnonzero(said == name), summary.edges)[0].tolist()
    assert all(row["bytes"] > 6 for row in detector.class_summary().examples["web"])
    assert len(fitted().class_summary().examples["web"]) == 3


def test_the_plot_shows_classes_and_groups(flooded, tmp_path):
    detector = flooded[0]
    assert detector.plot()._repr_png_().startswith(b"\x89PNG")
    detector.plot(tmp_path / "stream.svg")
    drawn = (tmp_path / "stream.svg").read_text()
    assert "class web" in drawn and f"group {detector.groups[0].id}" in drawn
    with pytest.raises(InputError, match="nothing to plot"):
        fitted().plot()


def test_a_group_of_vectors_has_only_row_numbers_to_show():
    def vectors(rows):
        return [{"v": [row[name] for name in COLUMNS]} for row in rows]

    detector = Detector(columns={"v": "vector"}).fit(vectors(draw(450, seed=0)[0]))
    detector.process(vectors(with_new_kind()))
    group = detector.groups[0]
    assert detector.members(group.id).to_dict(as_series=False) == {"row": group.rows}
