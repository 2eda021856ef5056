"""Changes in cycles and trends, in short series, and among bursts."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.stats import rankdata
from typer.testing import CliRunner

from novelstream import ChangeDetector
from novelstream.change import bursts, cycles, trends
from novelstream.cli import app


@pytest.fixture
def random():
    return np.random.default_rng(0)


def demand(random, count, period=48):
    days = np.arange(count) / period
    weekend = 1 - 0.3 * (days // 1 % 7 >= 5)
    return weekend * (100 + 60 * np.sin(2 * np.pi * days)) + random.normal(0, 3, count)


def kinked(random):
    return np.r_[np.arange(30) * 0.5, 15 - np.arange(25) * 0.8] + random.normal(0, 0.3, 55)


def test_the_best_break_is_that_of_least_squares(random):
    def left(part):
        return np.polyfit(np.arange(len(part)), part, 1, full=True)[1][0]

    for values in (kinked(random), random.normal(size=80).cumsum() + 1e6):
        errors = {k: left(values[:k]) + left(values[k:]) for k in range(4, len(values) - 2)}
        found = trends.best_break(values)
        assert found.split == min(errors, key=errors.get)
        assert found.unexplained == pytest.approx(errors[found.split] / values.var() / len(values))


def test_rank_memory_and_burstiness_are_as_their_formulas(random):
    values = random.poisson(3, 321).astype(float)
    ranks = rankdata(values)
    naive = 1 - (np.diff(ranks) ** 2).sum() / (2 * len(ranks) * ranks.var())
    assert trends.rank_memory(values) == pytest.approx(naive)
    steps = values[1:]
    ratio = steps.reshape(-1, 32).sum(axis=1).var(ddof=1) / (32 * steps.var())
    assert bursts._ratios(values.cumsum(dtype=np.float32)[:, None]) == pytest.approx(ratio, 1e-4)


def test_the_excess_is_the_distance_from_all_earlier_windows(random):
    values = np.r_[random.normal(size=494), np.full(6, 9.0)]
    stops = [500 - 50 * cycle + shift for cycle in range(1, 10) for shift in (-1, 0, 1)]
    highest = max(np.median(values[stop - 6 : stop]) for stop in stops)
    assert cycles.excess(values, 50.0, 6, 1) == pytest.approx(9 - highest)


@pytest.mark.parametrize("period", [7, 24, 52.18, 288])
def test_a_period_is_found_and_none_in_a_random_walk(random, period):
    assert cycles.find_cycle(demand(random, 3000, period)).period == pytest.approx(period, 0.01)
    assert cycles.find_cycle(random.normal(size=3000).cumsum()) is None


@pytest.mark.parametrize(("factor", "within"), [(0, 30), (0.5, 100), (2, 30)])
def test_a_cycle_that_changes_level_is_one_change(random, factor, within):
    values = demand(random, 6000)
    values[3000:] *= factor
    times = [datetime(2030, 1, 1) + timedelta(minutes=30 * row) for row in range(6000)]
    [change] = ChangeDetector().process(pl.DataFrame({"time": times, "demand": values}))
    assert 3000 <= change.row < 3000 + within and change.since == times[change.at]
    assert change.differences[0].after / change.differences[0].before == pytest.approx(
        factor, abs=0.45
    )


@pytest.mark.parametrize("how", ["level", "trend"])
def test_a_long_trend_that_steps_or_bends(random, how):
    rows = np.arange(3000)
    later = 12 * (rows >= 2000) if how == "level" else -0.7 * (rows - 2000).clip(0)
    [change] = ChangeDetector().process((2.5 * rows + later + random.normal(size=3000))[:, None])
    assert change.differences[0].how == how and abs(change.at - 2000) < 10


def test_a_short_series_rings_online_however_it_is_split(random):
    table = pl.DataFrame({"price": np.r_[kinked(random), demand(random, 900)]})
    detector, changes = ChangeDetector(), []
    for part in table.iter_slices(7):
        changes += detector.process(part)
        assert [each.row for each in detector.history] == [each.row for each in changes]
        detector = ChangeDetector.from_bytes(detector.to_bytes())
    assert changes == ChangeDetector().process(table)
    assert abs(changes[0].at - 30) <= 2 and changes[0].row < 42
    assert changes[0].text.startswith("price: slope per row ")
    assert changes[0].differences[0].before == pytest.approx(0.5, abs=0.05)


def test_the_command_reports_and_plots_a_short_series_in_its_own_times(
    random, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    days = pl.date_range(datetime(2030, 1, 1), datetime(2030, 2, 24), eager=True)
    pl.DataFrame({"date": days, "価格": kinked(random)}).write_csv("in.csv")
    result = CliRunner().invoke(
        app, ["changes", "in.csv", "--events", "events.jsonl", "--plot", "plot.svg"]
    )
    [since] = pl.read_ndjson("events.jsonl")["since"]
    assert since.startswith(("2030-01-3", "2030-02-01")) and f"since {since}" in result.stderr
    assert ">Feb<" in (tmp_path / "plot.svg").read_text()


def test_a_table_that_keeps_stepping_does_not_ring_at_every_step(random):
    levels = np.repeat(random.normal(0, 50, (60, 8)), random.integers(50, 150, 60), axis=0)
    assert len(ChangeDetector().process(levels + random.normal(size=levels.shape))) < 20


def test_a_slow_clean_cycle_rings_at_its_step_and_not_at_its_bends(random):
    rows = np.arange(3300)
    values = np.sin(rows / 230) + random.normal(0, 0.002, 3300) + 8 * (rows >= 3000)
    changes = ChangeDetector().process(values[:, None])
    assert [change.at for change in changes if change.row > 512] == [3000]


def test_short_independent_series_keep_quiet(random):
    starts = (random.standard_t(3, (120, 1)) for _ in range(300))
    assert sum(len(ChangeDetector().process(values)) for values in starts) <= 2


@pytest.mark.parametrize("width", [1, 20])
def test_bursts_keep_to_the_rate_set_and_hide_no_large_change(random, width):
    def smooth(memory):
        return lfilter([1], [1, -memory], random.normal(size=(100_000, width)), axis=0)

    for values in (np.exp(0.6 * smooth(0.8)), np.exp(0.15 * smooth(0.9)) * smooth(0)):
        values[99_000:, 0] *= 8
        rows = np.array([change.row for change in ChangeDetector(30_000).process(values)])
        assert (rows < 99_000).sum() <= 6 and (rows >= 99_000).any()


def test_a_weekday_that_is_as_low_as_a_weekend_is_unlike_the_week_before():
    days = np.repeat([*[10.0] * 5, 5, 5] * 3 + [10, 5], 48)
    assert cycles.excess(days[:-5], 48.0, 24, 1) <= 0
    assert cycles.excess(days[:-5], 48.0, 24, cycles.WEEK) == 5


def test_a_steady_series_seldom_rings_in_its_first_rows():
    random = np.random.default_rng(0)
    starts = (lfilter([1], [1, -0.8], random.normal(size=(100, 1)), axis=0) for _ in range(200))
    assert sum(bool(ChangeDetector().process(values)) for values in starts) <= 1


def test_a_very_smooth_skewed_stream_keeps_the_false_alarm_rate():
    noise = np.random.default_rng(0).normal(size=(100_000, 10))
    assert len(ChangeDetector().process(np.exp(0.3 * lfilter([1], [1, -0.95], noise, axis=0)))) <= 2


def test_rows_that_wait_for_the_next_look_are_saved_and_reported_on_time():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.normal(np.repeat([0, 3], 300)), "y": random.normal(size=600)})
    table[401, "y"] = np.nan
    detector, changes = ChangeDetector(), []
    for number, row in enumerate(table.to_dicts()):
        changes += (news := detector.process([row]))
        assert all(change.row == number for change in news)
        if number % 67 == 0:
            detector = ChangeDetector.from_bytes(detector.to_bytes())
    assert changes == ChangeDetector().process(table) != []


def test_the_first_turns_of_a_clean_cycle_are_not_a_string_of_bends():
    noise = np.random.default_rng(0).normal(0, 0.1, 512)
    values = 10 + 3 * np.sin(2 * np.pi * np.arange(512) / 48) + noise
    assert len(ChangeDetector().process(values[:, None])) <= 2
