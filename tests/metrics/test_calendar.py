"""Habits, lasting shifts, silence and long tables."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from novelstream.applications.metrics import Monitor, calendar
from novelstream.errors import InputError
from tests.metrics.machines import closed, fleet, machine, shifted

DAY = 288  # rows
either_width = pytest.mark.parametrize("width", [1, 4])


def watched(table, warm_up):
    monitor = Monitor().fit(table[:warm_up])
    return monitor, monitor.process(table[warm_up:])


def with_job(table, hour=2, by=30):
    return table.with_columns(pl.col("cpu") + by * (pl.col("time").dt.hour() == hour))


def long_form(table):
    return table.unpivot(index=["time", "host"], variable_name="metric").sort(
        "time", "host", maintain_order=True
    )


def test_the_calendar_gives_medians_and_a_band_like_a_naive_one():
    random, book = np.random.default_rng(0), calendar.Calendar(3)
    book.reserve(1)
    means = random.normal(size=(12, calendar.BINS, 3)).astype(np.float32)
    means[random.random(means.shape) < 0.1] = np.nan
    for number, row in enumerate(means.reshape(-1, 3)[: 11 * calendar.BINS + 41]):
        calendar.turn_to(book.pages, 0, calendar.bin_of(number * calendar.BIN_SECONDS))
        for column in np.flatnonzero(~np.isnan(row)):
            calendar.note_value(book.present[0], column, row[column])
    week, present = means[4:11, 39:42], book.present[0, :, :3]
    assert present[:3] == pytest.approx(np.nanmedian(week, axis=0))
    assert present[calendar.LOW] == pytest.approx(np.sort(week, axis=0)[1].min(axis=0))
    assert present[calendar.HIGH] == pytest.approx(-np.sort(-week, axis=0)[1].min(axis=0))


@either_width
def test_a_nightly_job_is_usual_by_its_time_however_many_rows_go_missing(width):
    table = with_job(machine(16 * DAY, width)).filter(
        np.random.default_rng(0).random(16 * DAY) > 0.2
    )
    noon = table["time"].is_between(pl.datetime(2025, 1, 26, 12), pl.datetime(2025, 1, 26, 13))
    _, scores = watched(table.with_columns(pl.col("cpu") + 30 * noon.cast(int)), 1500)
    # A lone metric's noise may also set a record, which is a warning.
    assert len(closed(scores)) <= (3 if width == 1 else 1)
    incident = closed(scores)[-1]
    assert (incident.start.day, incident.start.hour, incident.end.hour) in [
        (26, 12, 12),
        (26, 12, 13),
    ]
    assert incident.reasons[0].usual == pytest.approx(47.5, abs=1.5)


@either_width
def test_a_job_that_fails_to_run_is_an_incident(width):
    table = pl.concat([with_job(machine(9 * DAY, width)), machine(10 * DAY, width)[9 * DAY :]])
    [incident] = closed(watched(table, 8 * DAY)[1])
    assert incident.start.hour in (1, 2) and incident.reasons[0].usual > 70


def test_a_new_nightly_job_is_learned_within_days():
    table = pl.concat([machine(8 * DAY), with_job(machine(20 * DAY))[8 * DAY :]])
    assert 1 <= len(closed(watched(table, 8 * DAY)[1])) <= 3


def test_days_follow_the_local_clock_into_summer_time():
    table = machine(16 * DAY).with_columns(
        (pl.col("time") + timedelta(days=66))
        .dt.replace_time_zone("UTC")
        .dt.convert_time_zone("CET")
    )
    table = with_job(table, hour=5)
    for times in (table["time"], table["time"].dt.to_string("%Y-%m-%dT%H:%M:%S%:z")):
        assert not watched(table.with_columns(times), 8 * DAY)[1].events


@either_width
@pytest.mark.parametrize("size", [12, 1000])
def test_an_incident_stays_open_for_weeks_and_ends_with_the_fault(width, size):
    _, scores = watched(shifted(machine(22 * DAY, width), "cpu", 5 * DAY, 19 * DAY, size), 4 * DAY)
    [incident] = closed(scores)
    assert (
        DAY <= incident.first_row <= DAY + 5 and 15 * DAY - 1 <= incident.last_row < 15 * DAY + 40
    )
    assert incident.severity == "critical" and abs(incident.reasons[0].usual - 50) < 5


@either_width
@pytest.mark.parametrize("after", [40, 3 * DAY])
def test_an_accepted_level_is_usual_and_is_watched(width, after):
    table = shifted(machine(16 * DAY, width), "cpu", 5 * DAY, 16 * DAY, 40)
    table = shifted(table, "cpu", 15 * DAY, 15 * DAY + 20, -40)
    monitor, _ = watched(table[: 5 * DAY + after], 4 * DAY)
    [incident] = monitor.incidents
    assert monitor.accept(incident.id).kind == "incident_closed" and not monitor.incidents
    with pytest.raises(InputError, match="incident 0 is not open"):
        monitor.accept(incident.id)
    [later] = closed(monitor.process(table[5 * DAY + after :]))
    assert later.first_row == 11 * DAY and abs(later.reasons[0].usual - 90) < 5


def test_fresh_trouble_beside_a_standing_shift_is_an_incident_of_its_own():
    table = shifted(shifted(machine(3000), "cpu", 1500, 3000, 40), "disk", 2500, 2510, 40)
    monitor, scores = watched(table, 1200)
    assert [each.columns for each in (*monitor.incidents, *closed(scores))] == [["cpu"], ["disk"]]


@either_width
def test_a_slow_leak_is_an_incident(width):
    leak = (pl.int_range(pl.len()) - 9 * DAY).clip(0) * 6 / DAY  # six deviations a day
    monitor, _ = watched(machine(14 * DAY, width).with_columns(pl.col("cpu") + leak), 8 * DAY)
    [incident] = monitor.incidents
    assert incident.first_row < 3 * DAY and incident.reasons[0].usual < 56


def test_severity_rises_with_size_and_with_time():
    table = shifted(shifted(machine(3000), "cpu", 1500, 1501, 15), "disk", 2000, 2100, 7)
    events = watched(table, 1200)[1].events
    assert [(each.id, each.kind.removeprefix("incident"), each.severity) for each in events] == [
        (0, "", "warning"),
        (0, "_closed", "warning"),
        (1, "", "warning"),
        (1, "_updated", "critical"),
        (1, "_closed", "critical"),
    ]


@pytest.mark.parametrize("shape", [lambda table: table, long_form])
def test_a_silent_source_is_an_incident_until_it_returns(shape):
    times = machine(1500)["time"]
    away = (pl.col("host") == "web-1") & pl.col("time").is_between(times[1200], times[1299])
    table = shape(fleet(1500).filter(~away))
    events = watched(table, len(table) // 2)[1].events
    opening, closing = (each for each in events if "incident" in each.kind)
    assert (opening.source, opening.severity, opening.start) == ("web-1", "critical", times[1210])
    assert closing.end == times[1300] and closing.text.endswith("no rows for 8 hours")


def test_a_lone_sources_silence_shows_afterwards_or_by_a_trusted_clock():
    table = machine(1500)
    [incident] = closed(watched(pl.concat([table[:1200], table[1300:]]), 1000)[1])
    assert "no rows for 8 hours" in incident.text
    monitor, last = Monitor().fit(table), table["time"].dt.epoch("s")[-1]
    assert not monitor.wait_until(last + 600)
    assert [each.kind for each in monitor.wait_until(last + 6000)] == ["incident"]
    assert not monitor.wait_until(last + 9000)


def test_neither_a_skewed_clock_nor_a_file_sorted_by_source_is_silence():
    ahead = pl.col("time") + pl.duration(hours=9 * (pl.col("host") == "web-0"))
    for table in (fleet(1000).with_columns(ahead), fleet(1000).sort("host", maintain_order=True)):
        assert not [each for each in watched(table, 900)[1].events if "no rows" in each.text]


def test_a_long_table_gets_the_scores_of_a_wide_one_however_it_is_split():
    table = shifted(fleet(900), "disk", 2101, 2102, 30)
    wide, rows = watched(table, 1800)[1], long_form(table)
    monitor, parts = Monitor().fit(rows[:7200]), []
    for part in rows[7200:].iter_slices(333):
        parts.append(monitor.process(part))
        monitor = Monitor.from_bytes(monitor.to_bytes())
    scores = np.concatenate([part.score for part in parts]).reshape(-1, 4)
    assert scores[:, -1].tolist() == wide.score.tolist()
    assert [e.text for part in parts for e in part.events] == [e.text for e in wide.events] != []


def test_a_long_table_with_holes_repeats_and_a_late_metric():
    table = long_form(shifted(fleet(1200, hosts=1), "network", 1100, 1110, 30))
    table = table.filter(np.random.default_rng(0).random(len(table)) > 0.05)
    table = table.filter((pl.col("metric") != "network") | (pl.int_range(pl.len()) > 2500))
    _, scores = watched(pl.concat([table[:3000], table[2999:]]), 1500)
    assert scores.status[1500] == "repeat"
    assert [each.columns for each in closed(scores)] == [["network"]]


def test_a_long_table_sorted_by_metric_is_judged_metric_by_metric():
    table = long_form(shifted(fleet(800, hosts=1), "network", 700, 705, 30))
    monitor, scores = watched(table.sort("metric", maintain_order=True), 1200)
    assert monitor.layout.width == 1
    assert scores.alarm[3100 - 1200] and scores.alarm.mean() < 0.01


def test_a_lone_cyclic_metric_rings_on_a_day_that_is_only_a_little_low():
    rows = np.arange(12 * DAY)
    cycle = (
        100 + 50 * np.sin(2 * np.pi * rows / DAY) + np.random.default_rng(0).normal(size=len(rows))
    )
    holiday = 5 * np.exp(-(((rows - 10 * DAY) / 20) ** 2))
    table = pl.DataFrame({"minute": 5 * rows, "riders": cycle - holiday})
    _, scores = watched(table, 9 * DAY)
    assert scores.alarm[DAY - 20 : DAY].sum() == 1
    assert scores.alarm.sum() <= 2  # noise may also set a record
