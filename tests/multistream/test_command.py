import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from novelstream.cli import app
from tests.streams import blobs


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, labels = blobs(600)
    table.with_columns(kind=pl.Series(labels.tolist())).sort("kind").write_csv("source.csv")
    table, labels = blobs(250, seed=1)
    (table + 0.3).write_csv("target.csv")
    return labels


def run(*arguments):
    arguments = "source.csv", "target.csv", "--label", "kind", "-o", "out.csv", *arguments
    return CliRunner().invoke(app, ["multistream", *arguments])


@pytest.mark.parametrize("method", ["self-training", "fusion"])
def test_a_source_sorted_by_class_labels_every_target_row(truth, method):
    done = run("--method", method, "--window", "150")
    assert done.exit_code == 0, done.output
    written = pl.read_csv("out.csv")
    assert written.drop("predicted").equals(pl.read_csv("target.csv"))
    assert np.mean(written["predicted"].to_numpy() == truth) > 0.95


def test_the_targets_own_labels_are_only_scored(truth):
    target = pl.read_csv("target.csv")
    target.with_columns(Kind=pl.Series([*truth[:200], *["other"] * 50])).write_csv("target.csv")
    done = run()
    assert (pl.read_csv("out.csv")["predicted"].to_numpy() == truth).all()
    assert "20.0% of those" in done.stderr


@pytest.mark.parametrize("count", [0, 3])
def test_a_target_of_few_rows(truth, count):
    pl.read_csv("target.csv")[:count].write_csv("target.csv")
    assert run().exit_code == 0
    assert pl.read_csv("out.csv")["predicted"].to_list() == list(truth[:count])


def test_columns_match_in_any_letter_case(truth):
    pl.read_csv("target.csv").rename(str.upper).write_csv("target.csv")
    assert run().exit_code == 0
    assert (pl.read_csv("out.csv")["predicted"].to_numpy() == truth).all()


def test_missing_columns_are_named_and_too_many_are_refused(truth):
    target = pl.read_csv("target.csv")
    for kept, status in (target.columns[:-1], 0), (target.columns[:1], 1):
        target.select(kept).write_csv("target.csv")
        done = run()
        assert done.exit_code == status
        assert "lacks the source's" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "best"], "unknown method"),
        (["--window", "3"], "window must be"),
        (["--label", "kin"], "did you mean 'kind'"),
        (["-o", "target.csv"], "is also an input"),
    ],
)
def test_a_mistake_is_one_line(truth, arguments, message):
    done = run(*arguments)
    assert done.exit_code == 1
    assert message in done.stderr and done.stderr.count("\n") == 1
