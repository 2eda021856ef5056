"""The readings that the service keeps around a monitor's incidents."""

import json

import numpy as np
import polars as pl
import pytest

from novelstream.applications.metrics import Monitor
from novelstream.io.writers import to_json
from novelstream.service import incidents, views
from novelstream.service.messages import to_arrow
from novelstream.service.store import Store, Submission
from tests.fixtures.make_service_state import crash

METRICS = ("cpu", "disk", "sent_total")
WARM_UP = 500


def fleet(steps, troubled):
    """Two hosts. The CPU of `b` is high at the `troubled` steps."""
    random, step = np.random.default_rng(0), np.arange(steps).repeat(2)
    table = pl.DataFrame({"time": 1_700_000_000 + 60 * step, "host": ["a", "b"] * steps})
    noise = random.normal(size=(3, 2 * steps))
    return table.with_columns(
        cpu=20 + noise[0] + 50 * (np.isin(step, troubled) & (table["host"] == "b").to_numpy()),
        disk=5 + noise[1],
        sent_total=600 * step + noise[2],
    )


def served(tmp_path, table, steps):
    """A store that has judged all but the warm-up of a table of so many steps."""
    cut = len(table) // steps * WARM_UP
    Monitor().fit(table[:cut]).save(tmp_path / "m")
    store = Store(tmp_path / "m", tmp_path / "state")
    store.commit([Submission("arrow", to_arrow(part)) for part in table[cut:].iter_slices(90)])
    return store


def worst(store):
    log = views.incidents(store)
    return json.loads(to_json(log.detail(max(log.listing(), key=lambda each: each["peak"])["id"])))


@pytest.mark.parametrize("is_long", [False, True])
def test_an_ended_incident_keeps_its_sources_readings_through_a_crash(tmp_path, is_long):
    wide = fleet(1200, range(700, 705))
    long = wide.unpivot(METRICS, index=["time", "host"], variable_name="metric").sort(
        "time", "host"
    )
    store = served(tmp_path, long if is_long else wide, 1200)
    incident = worst(store)
    assert (incident["source"], incident["is_open"]) == ("b", False)
    metrics = {metric["name"]: metric for metric in incident["metrics"]}
    assert next(iter(metrics)) == "cpu" and set(metrics) == set(METRICS)
    cpu = dict(wide.filter(host="b")["time", "cpu"].rows())
    assert metrics["cpu"]["values"] == [cpu[time] for time in metrics["cpu"]["seconds"]]
    assert 2 * incidents.CONTEXT <= len(metrics["cpu"]["values"]) < 3 * incidents.CONTEXT
    assert metrics["sent_total"]["values"][1:] == pytest.approx(
        [10] * (len(metrics["sent_total"]["rows"]) - 1), abs=0.2
    )
    crash(store)
    again = Store(tmp_path / "m", tmp_path / "state")
    assert worst(again) == incident
    again.close()
    assert worst(Store(tmp_path / "m", tmp_path / "state")) == incident


def test_a_long_incident_is_thinned_and_everything_is_bounded(tmp_path, monkeypatch):
    store = served(tmp_path, fleet(2500, range(700, 2500, 2)), 2500)
    cpu = worst(store)["metrics"][0]
    assert len(cpu["rows"]) <= incidents.MOST_READINGS and max(cpu["values"]) > 60
    assert cpu["rows"][0] < worst(store)["first_row"]
    monkeypatch.setattr(incidents, "MOST_CELLS", 600)
    strangers = fleet(100, []).with_columns(host=pl.format("h{}", pl.int_range(200)))
    store.commit([Submission("arrow", to_arrow(strangers))])
    notes = store.actions.notes
    assert sum(readings.size for readings in notes["latest"].values()) <= 600
    assert not worst(store)["metrics"]
