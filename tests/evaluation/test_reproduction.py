import shutil
from pathlib import Path

import pytest

from benchmarks.reproduce import TABLES, tabulate

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/results/reproduction.md"


@pytest.mark.parametrize("table", TABLES)
def test_the_page_shows_the_recorded_runs(table, tmp_path):
    runs = Path(shutil.copy(ROOT / "benchmarks/reproduction.jsonl", tmp_path))
    assert tabulate(table, tmp_path, runs) in PAGE.read_text("utf-8")


def test_a_run_is_made_once_and_kept(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr("benchmarks.reproduce.run", lambda *run: made.append(run) or [len(made)])
    first, second = (tabulate("IV", tmp_path, tmp_path / "runs.jsonl", seeds=1) for _ in range(2))
    assert first == second and len(made) == 26
