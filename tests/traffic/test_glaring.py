"""Alerts on a few glaring flows, and on Zeek's logs."""

import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from novelstream import ChangeDetector, Detector, InputError
from novelstream.core import contacts
from novelstream.tables.network import Contact
from tests.traffic.captures import pcap
from tests.traffic.test_commands import browsing, folder, run  # noqa: F401

MASTER, UNIT = "10.0.0.1", "10.0.0.11"


def polling(count, seed=0, **cells):
    """A `conn.log` in which one master polls four units."""
    random = np.random.default_rng(seed)
    columns = {
        "ts": 1.7e9 + 1e4 * seed + np.arange(count),
        "uid": [f"C{seed}x{number}" for number in range(count)],
        "id.orig_h": MASTER,
        "id.orig_p": random.integers(40_000, 60_000, count),
        "id.resp_h": [f"10.0.0.{11 + number % 4}" for number in range(count)],
        "id.resp_p": 502,
        "proto": "tcp",
        "duration": random.uniform(0.01, 0.05, count),
        "conn_state": "SF",
        "orig_ip_bytes": random.integers(280, 300, count),
        "resp_ip_bytes": random.integers(230, 250, count),
    }
    return pl.DataFrame(columns | cells).cast({"id.orig_p": int, "id.resp_p": int})


def odd(count=1, client=UNIT, server="10.0.0.12", port=502, seed=9, **cells):
    hosts = {"id.orig_h": client, "id.resp_h": server, "id.resp_p": port}
    return polling(count, seed, **hosts | {"duration": 3.0} | cells)


def amid(*parts):
    return pl.concat([polling(50, 1), *parts, polling(50, 2)], how="vertical_relaxed")


def alerts(detector, table):
    return [event for event in detector.process(table).events if event.kind == "novel_class"]


@pytest.fixture
def detector():
    return Detector().fit(polling(400))


@pytest.mark.parametrize(
    ("flow", "said"),
    [
        (odd(), f"{UNIT} has not used tcp/502 before"),
        (odd(port=4444), "no host has used tcp/4444 before"),
        (odd(client=MASTER, server="10.9.9.9"), "has not used tcp/502 on 10.9.9.9 before"),
        (odd(client=MASTER, orig_ip_bytes=90_000), "bytes, where tcp/502 has had 5"),
    ],
)
def test_one_glaring_flow_is_reported_by_host_and_service(detector, flow, said):
    (alert,) = alerts(detector, amid(flow))
    assert alert.rows == [50]
    assert said in alert.text
    assert f"from {flow['id.orig_h'][0]} to {flow['id.resp_h'][0]} on tcp/" in alert.text


def test_a_new_host_is_reported_only_once_it_does_something_unusual(detector):
    usual = polling(400)[:3].with_columns(odd(3)["uid", "id.orig_h", "id.resp_h"])
    assert not alerts(detector, amid(usual))
    assert len(alerts(detector, odd())) == 1


def test_a_strange_flow_is_no_alert_by_itself_nor_where_new_hosts_are_common(detector):
    assert not alerts(detector, amid(odd(client=MASTER), odd(server="10.0.0.255", port=138)))
    visitors = {"id.orig_h": [f"10.1.0.{number // 4}" for number in range(400)]}
    assert not alerts(Detector().fit(polling(400, **visitors)), odd())


def test_a_scan_is_one_alert_and_does_not_hide_the_next(detector):
    scan = odd(300, port=range(1, 301), conn_state="REJ")
    (alert,) = alerts(detector, amid(scan))
    assert detector.group(alert.group).size == 300
    assert len(alerts(detector, odd(client="10.0.0.13", server=MASTER, port=4444))) == 1


def test_a_glaring_group_can_be_dismissed_named_and_taken_back(detector):
    (alert,) = alerts(detector, amid(odd()))
    with pytest.raises(InputError, match="teach their flows"):
        detector.split(alert.group)
    detector.dismiss(alert.group)
    assert detector.process(odd()).status[0] != "novel"
    detector.undo()
    assert detector.process(odd()).group.tolist() == [alert.group]
    detector.name(alert.group, "fake command")
    assert detector.process(odd()).label.tolist() == ["fake command"]


def test_one_connection_is_a_question_until_it_has_many_rows(detector):
    tunnel = odd(120, client=MASTER, uid="one", conn_state="S1")
    assert not alerts(detector, amid(tunnel[:30]))
    assert "are few" in detector.questions[0].why
    (alert,) = alerts(detector, tunnel[30:])
    assert len(alert.rows) == 100


def test_a_host_with_an_open_alert_pages_again_once_that_is_answered(detector):
    (first,) = alerts(detector, amid(odd(20, client=MASTER, conn_state="S1")))
    other = odd(40, client=MASTER, seed=5, conn_state="RSTO", duration=0.0, resp_ip_bytes=0)
    assert not alerts(detector, amid(other[:20]))
    detector.dismiss(first.group)
    assert len(alerts(detector, other[20:])) == 1


def test_calls_and_saving_change_nothing(detector):
    flood = odd(130, client=MASTER, uid="one", conn_state="S1")
    table = amid(flood, odd(), polling(20, 3), odd(40, port=range(1, 41)), odd(3, port=4444))
    twin = Detector.from_bytes(detector.to_bytes())
    whole, parts = detector.process(table), []
    for part in table.iter_slices(17):
        parts.append(twin.process(part))
        twin = Detector.from_bytes(twin.to_bytes())
    assert whole.to_polars().equals(pl.concat(part.to_polars() for part in parts))
    assert len(whole.events) >= 2
    assert whole.events == [event for part in parts for event in part.events]


def test_contacts_are_bounded(monkeypatch):
    monkeypatch.setattr(contacts, "MOST_CONTEXTS", 100)
    seen = contacts.Contacts()
    for number in range(1000):
        seen.note(Contact(f"host {number}", "server", f"tcp/{number}"), 100)
    assert max(len(seen.contexts), len(seen.largest)) <= 100


def test_zeeks_fields_are_understood():
    table = polling(
        400, trans_id=range(400), TTLs=[[300.0 - n] for n in range(400)], label="Benign"
    )
    kinds = {column.name: column.kind for column in Detector().fit(table).columns}
    assert {kinds[name] for name in ("id.orig_h", "trans_id", "TTLs", "label")} == {"context"}
    changes = ChangeDetector()
    changes.process(table)
    assert {column.name: column.kind for column in changes.columns}["id.orig_h"] == "address"


def test_a_field_that_zeek_leaves_unset_is_not_missing(detector):
    events = detector.process(odd(300, duration=None)).events
    assert "missing_columns" not in {event.kind for event in events}


def test_the_commands_take_a_folder_of_zeeks_logs():
    for day, table in (("monday", polling(400)), ("tuesday", amid(odd()))):
        Path(day).mkdir()
        packed = gzip.compress(table.write_ndjson().encode())
        Path(day, "conn.00:00:00-01:00:00.log.gz").write_bytes(packed)
        Path(day, "stats.00:00:00-01:00:00.log").write_text('{"ts": 1.7e9, "mem": 70}\n')
    run("traffic baseline monday --output site.model")
    assert f"clients: {UNIT} (1)" in run(
        "traffic detect tuesday --model site.model --events e.jsonl"
    )
    assert json.loads(Path("e.jsonl").read_text())["involved"]["services"] == {"tcp/502": 1}
    Path("web.pcap").write_bytes(pcap(browsing(0, 5, 0)))
    assert "another kind of input" in run("traffic detect web.pcap --model site.model", 1)
    assert "nor a Zeek log" in run("traffic detect monday/stats* --model site.model", 1)
