import numpy as np
import polars as pl
import pytest

from novelstream.applications.metrics import METHODS, Monitor
from tests.metrics.machines import closed, fleet, machine, shifted


def judged(table, method="nearest", warm_up=1000):
    return Monitor(method).fit(table[:warm_up]).process(table[warm_up:])


@pytest.mark.parametrize("width", [1, 2, 4])
def test_noise_seldom_rings(width):
    assert judged(machine(20_000, width)).alarm.mean() < 0.001


@pytest.mark.parametrize("method", METHODS)
def test_an_incident_names_its_source_span_and_metric(method):
    hosts = fleet(1500).partition_by("host")
    hosts[1] = shifted(hosts[1], "disk", 1200, 1225, 25)
    table = pl.concat(hosts).sort("time", maintain_order=True)
    incident = max(closed(judged(table, method, 3000)), key=lambda each: each.peak)
    assert (incident.source, incident.columns[0]) == ("web-1", "disk")
    assert hosts[1]["time"][1200] <= incident.start <= hosts[1]["time"][1215]
    assert incident.start < incident.end <= hosts[1]["time"][1270]
    assert table["time"][3000 + incident.first_row] == incident.start
    assert incident.reasons[0].value > 65 > incident.reasons[0].usual


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("size", [15, 1000])
def test_a_lasting_change_is_one_incident_that_stays_open(method, width, size):
    table = shifted(machine(5000, width), "cpu", 1500, 5000, size)
    monitor = Monitor(method).fit(table[:1000])
    scores, incident = monitor.process(table[1000:]), monitor.incidents[0]
    assert 450 < incident.first_row < 520 and incident.columns[0] == "cpu"
    assert scores.alarm[700:].mean() < 0.005


def test_the_monitor_is_watchful_again_soon_after_a_change_of_level():
    table = shifted(shifted(machine(2500), "cpu", 1500, 2500, 40), "disk", 1800, 1803, 15)
    assert judged(table).alarm[800:803].any()


@pytest.mark.parametrize("width", [1, 4])
def test_a_fault_that_comes_back_rings_again(width):
    table = shifted(shifted(machine(2000, width), "cpu", 1200, 1201, 20), "cpu", 1600, 1601, 20)
    assert judged(table).alarm[[200, 600]].all()


@pytest.mark.parametrize("width", [1, 4])
def test_a_constant_metric_rings_when_it_moves_and_is_learned_once_accepted(width):
    table = machine(12_000, width).with_columns(
        cpu=pl.when(pl.int_range(pl.len()) >= 1500).then("cpu").otherwise(0)
    )
    monitor = Monitor().fit(table[:1000])
    assert np.flatnonzero(monitor.process(table[1000:1800]).alarm)[0] == 500
    monitor.accept(monitor.incidents[0].id)
    scores = monitor.process(shifted(table, "cpu", 11_500, 11_501, 200)[1800:])
    assert scores.alarm[9700] and scores.alarm.mean() < 0.002 and not monitor.incidents


def test_a_counter_is_judged_by_its_rate_through_resets_and_gaps():
    table = shifted(machine(2500), "network", 2200, 2205, 30)
    epoch = pl.int_range(pl.len()) // 700
    table = table.with_columns(pl.col("network").cum_sum().over(epoch))
    table = table.filter(np.random.default_rng(0).random(2500) > 0.2)
    monitor = Monitor().fit(table[:800])
    [incident] = closed(monitor.process(table[800:]))
    assert monitor.layout.counters == {
        "cpu": False,
        "memory": False,
        "disk": False,
        "network": True,
    }
    assert "the rate of network" in incident.text
    assert incident.reasons[0].usual == pytest.approx(50 / 300, rel=0.15)


def test_repeats_late_rows_and_empty_rows_leave_the_model_alone():
    table = machine(1500)
    empty = table[1300:1301].with_columns(pl.exclude("time") * None)
    late = shifted(table[1100:1103], "cpu", 2, 3, 30)
    untidy = judged(pl.concat([table[:1300], table[1299:1300], late, empty, table[1300:]]))
    assert untidy.status[300:305].tolist() == ["repeat", "late", "late", "late", "empty"]
    assert untidy.alarm[300:305].tolist() == [False, False, False, True, False]
    assert untidy.score[305:] == pytest.approx(judged(table).score[300:])


def test_a_wrong_clock_does_not_make_every_later_row_late():
    table = machine(1500)
    wrong = table[1200:1201].with_columns(pl.col("time").dt.offset_by("50y"))
    assert set(judged(pl.concat([table[:1200], wrong, table[1201:]])).status[220:]) == {"ok"}


def test_a_new_source_learns_before_it_rings():
    newcomer = shifted(machine(400, seed=1, host="new"), "cpu", 0, 400, 500)
    scores = judged(pl.concat([machine(1000, host="old"), shifted(newcomer, "disk", 300, 301, 30)]))
    assert set(scores.status[:64]) == {"learning"} and set(scores.status[64:]) == {"ok"}
    assert scores.alarm[300] and scores.alarm.sum() <= 3


def test_a_long_table_merges_the_metrics_of_a_source():
    hosts = fleet(1500).partition_by("host")
    hosts[2] = shifted(shifted(hosts[2], "disk", 1200, 1205, 25), "cpu", 1202, 1205, -25)
    table = pl.concat(hosts).unpivot(index=["time", "host"], variable_name="metric").sort("time")
    incident = max(closed(judged(table, warm_up=12_000)), key=lambda each: each.peak)
    assert (incident.source, set(incident.columns)) == ("web-2", {"cpu", "disk"})


def test_a_lone_metrics_noise_is_seldom_more_than_info():
    values = np.random.default_rng(0).normal(60, 0.5, 30_000)
    values[25_000] = 66
    table = pl.DataFrame({"minute": np.arange(30_000), "memory": values})
    ended = closed(Monitor().fit(table[:5000]).process(table[5000:]))
    graver = [each.first_row for each in ended if each.severity != "info"]
    assert 20_000 in graver
    assert len(graver) <= 2 < len(ended) - len(graver)
