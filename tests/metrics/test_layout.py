import numpy as np
import polars as pl
import pytest

from novelstream.applications.metrics import Monitor
from novelstream.errors import InputError
from tests.metrics.machines import NAMES, fleet, machine, shifted

MINUTES = pl.int_range(pl.len()).over("host")


@pytest.mark.parametrize(
    ("change", "time", "sources"),
    [
        (lambda t: t.rename({"time": "When", "host": "Box"}), "When", ["Box"]),
        (lambda t: t.with_columns(pl.col("time").cast(str)), "time", ["host"]),
        (lambda t: t.with_columns(minute=MINUTES).drop("time"), "minute", ["host"]),
        (lambda t: t.with_columns(pl.col("time").dt.epoch("s")), "time", ["host"]),
        (lambda t: t.drop("time"), None, ["host"]),
        (lambda t: t.drop("time").rename({"host": "box"}), None, ["box"]),
        (
            lambda t: t.with_columns(w=t["time"].dt.strftime("%Y-%j %T")).drop("time"),
            None,
            ["host"],
        ),
        (
            lambda t: t.with_columns(w=t["time"].dt.strftime("%Y%m%d%H%M%S").cast(int)).drop(
                "time"
            ),
            "w",
            ["host"],
        ),
        (
            lambda t: t.with_columns(day=t["time"].dt.day(), hour=t["time"].dt.hour()).drop("time"),
            None,
            ["host"],
        ),
        (lambda t: t.with_columns(region=pl.lit("eu")), "time", ["host"]),
        (lambda t: t.with_columns(region=t["host"] + "eu"), "time", ["host", "region"]),
        (lambda t: t.with_columns(pl.col("host").str.tail(1).cast(int)), "time", ["host"]),
        (lambda t: t.with_columns(n=t["host"].str.tail(1).cast(int)).drop("host"), "time", ["n"]),
        (
            lambda t: t.with_columns(split=pl.lit("train"), label=0),
            "time",
            ["host"],
        ),
        (
            lambda t: t.with_columns(trace=pl.format("r{}", pl.int_range(pl.len()))),
            "time",
            ["host"],
        ),
    ],
)
def test_roles_are_found(change, time, sources):
    layout = Monitor().fit(change(fleet(100))).layout
    assert (layout.time, layout.sources, layout.values) == (time, sources, list(NAMES))


@pytest.mark.parametrize(
    "spelt",
    [
        {"region": pl.when(pl.col("cpu") > 500).then(pl.lit("us")).otherwise(pl.lit("eu"))},
        {"cpu": pl.format("{} kV", "cpu")},
    ],
    ids=["a failover", "a unit"],
)
def test_text_does_not_hide_an_incident(spelt):
    table = shifted(machine(900, host="web"), "cpu", 800, 900, 900).with_columns(**spelt)
    assert Monitor().fit(table[:600]).process(table[600:]).alarm[200:205].any()


def test_a_flickering_tag_is_a_source_only_if_the_metrics_differ_by_it():
    tag = pl.Series("tag", np.random.default_rng(0).choice(["info", "debug"], 600))
    table = machine(600).with_columns(tag)
    assert Monitor().fit(table).layout.sources == []
    apart = table.with_columns(pl.col("cpu") + 50 * (tag == "info").cast(int))
    assert Monitor().fit(apart).layout.sources == ["tag"]


def test_a_metric_named_like_a_clock_is_still_a_metric():
    table = machine(100).rename({"cpu": "response_time", "disk": "uptime"})
    assert len(Monitor().fit(table).layout.values) == 4


def test_a_rising_negative_gauge_is_no_counter():
    table = machine(100).with_columns(cpu=pl.int_range(-500, -400), disk=pl.int_range(100))
    assert "counters: disk" in Monitor().fit(table).summary()


def test_given_roles_win_in_any_letter_case():
    table = fleet(100).with_columns(zone=pl.lit("a"))
    layout = Monitor(source="HOST", ignore=["Disk"]).fit(table).layout
    assert (layout.sources, layout.values) == (["host"], ["cpu", "memory", "network"])


def test_arrays_and_other_spellings_give_the_same_scores():
    table = machine(400).drop("time")
    expected = Monitor().fit(table[:200]).process(table[200:]).score.tolist()
    array, shouted = table.to_numpy(), table[200:].rename(str.upper).cast(pl.String)
    assert Monitor().fit(array[:200]).process(array[200:]).score.tolist() == expected
    assert Monitor().fit(table[:200]).process(shouted[:, ::-1]).score.tolist() == expected


@pytest.mark.parametrize("states", [["fine"], ["fine"] * 30 + ["busy"] * 5])
@pytest.mark.parametrize("table", [machine(600), fleet(200)], ids=["alone", "fleet"])
def test_a_column_of_states_is_not_a_source(table, states):
    table = table.with_columns(condition=np.resize(states, len(table)))
    assert "condition" in Monitor().fit(table).layout.left_out


@pytest.mark.parametrize(
    ("form", "zone", "start"),
    [
        ("%m/%d/%Y %H:%M", "UTC", "2024-03-05"),  # the warm-up cannot tell day from month
        ("%d.%m.%y %H:%M", "UTC", "2024-03-05"),
        ("%Y-%m-%d %H:%M", "Europe/Berlin", "2024-03-30"),
        ("%Y-%m-%d %H:%M", "Europe/Berlin", "2024-10-26"),
        ("%b %d %H:%M:%S", "UTC", "2023-12-31"),
        ("%H:%M:%S", "UTC", "2024-03-05"),
    ],
)
def test_a_steady_counter_stays_quiet_whatever_the_clock_does(form, zone, start):
    first = pl.lit(start).str.to_datetime(time_zone=zone)
    times = pl.select((first + pl.duration(minutes=pl.int_range(2000))).dt.strftime(form))
    sent = np.random.default_rng(0).integers(5900, 6100, 2000).cumsum()
    table = pl.DataFrame({"time": times.to_series(), "sent_total": sent})
    monitor = Monitor().fit(table[:1000])
    events = monitor.process(table[1000:]).events
    assert [
        reason.value for e in events for reason in e.reasons if abs(reason.value - 100) > 5
    ] == []


def test_a_renamed_metric_is_reported():
    table = machine(400)
    (event,) = Monitor().fit(table[:300]).process(table[300:].rename({"cpu": "load"})).events
    assert (event.kind, event.columns, event.new_columns) == ("missing_columns", ["cpu"], ["load"])


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({}, machine(100).reverse(), "newest first"),
        ({}, machine(100).clear(), "no rows"),
        ({"time": "tmie"}, machine(100), "did you mean 'time'"),
        ({"metric": "host"}, fleet(100), "one column of values"),
        ({}, np.ones((3, 2001)), "long form"),
    ],
)
def test_unusable_warm_ups_are_refused(settings, table, message):
    with pytest.raises(InputError, match=message):
        Monitor(**settings).fit(table)
