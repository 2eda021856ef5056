"""`--notify`, against receivers on loopback that accept, refuse, fail and hang."""

import json
import socket
import socketserver
import threading
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import polars as pl
import pytest

from benchmarks.mock_kafka import Cluster
from novelstream import Detector
from novelstream.runtime import outbox, receivers
from novelstream.runtime.models import load_stream
from novelstream.runtime.wire import Output
from novelstream.service.feed import notify_task, webhook_task
from novelstream.verdicts import MissingColumns
from tests.metrics.machines import fleet, shifted
from tests.service.conftest import serve  # noqa: F401

# ruff: noqa: F811
HANG = None
HOSTILE = "<!channel> @everyone [a](http://example.org) <b>`x`\r\nBcc: WWW.example.org"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(outbox, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(outbox, "LAST_SECONDS", 600)


@pytest.fixture
def hook():
    """Answers with `statuses` in turn, then with 200. `accepted` has the bodies that got 200."""
    release = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (status := server.statuses.pop(0) if server.statuses else 200) is HANG:
                release.wait()
                return
            if status == 200:
                server.accepted.put(body)
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.statuses, server.accepted = [], SimpleQueue()
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        release.set()
        server.shutdown()


@pytest.fixture
def rows(model):
    """In new.csv, with a class that the model does not know."""
    values = (
        np.random.default_rng(1).normal(size=(600, 2)) + 30 * (np.arange(600) % 3 == 0)[:, None]
    )
    table = pl.DataFrame(values, ["a", "b"]).with_columns(key=pl.format("k{}", pl.int_range(600)))
    table.write_csv("new.csv")
    return table


def kinds(message):
    return [event["kind"] for event in message["events"]]


def said(text, row=0):
    return Output(row, events=[MissingColumns("missing_columns", row, [], [], 0, text)])


def test_a_receiver_that_fails_and_hangs_gets_the_alert_in_the_end(
    command, rows, hook, monkeypatch
):
    monkeypatch.setattr(receivers, "TIMEOUT_SECONDS", 1)
    hook.statuses += [503, HANG, 302]
    result = command(f"run new.csv --model m --events ev --notify {hook.url}")
    message = hook.accepted.get_nowait()
    assert message["events"] == [json.loads(line) for line in Path("ev").read_text().splitlines()]
    assert "novel class" in message["text"] and "status 503" in result.stderr
    assert "secret" not in result.stderr and b"secret" not in Path("m").read_bytes()


def test_what_was_not_delivered_is_sent_by_the_next_run_and_then_no_more(
    command, rows, hook, monkeypatch
):
    line = f"run new.csv --model m --notify {hook.url}"
    with monkeypatch.context() as patch:
        patch.setattr(outbox, "LAST_SECONDS", 0.2)
        hook.statuses += [503] * 1000
        assert "the next run will try again" in command(line).stderr
    assert Detector.load("m").rows == 600 and hook.accepted.empty()
    hook.statuses.clear()
    command(line)
    assert "novel_class" in kinds(hook.accepted.get_nowait())
    while not hook.accepted.empty():  # an attempt of the first run may have been under way
        hook.accepted.get()
    command(line)
    assert hook.accepted.empty()


def test_an_alert_that_is_lost_for_good_fails_the_run(command, rows, monkeypatch):
    monkeypatch.setattr(outbox, "LAST_SECONDS", 0.1)
    with socket.socket() as closed:  # bound and not listening, so connections are refused
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        result = command(f"run new.csv --model m --read-only -o out.csv --notify {url}", status=1)
    assert "did not reach the http receiver" in result.stderr and len(pl.read_csv("out.csv")) == 600
    assert "whole address" in command("run new.csv --model m --notify nowhere", status=1).stderr


def test_a_storm_is_folded_and_a_hanging_receiver_holds_up_nothing(model, hook, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_WAITING", 500)
    box = outbox.Outbox(load_stream(model), receivers.Receiver(hook.url, "m"), True, print)
    hook.statuses += [HANG]
    monkeypatch.setattr(receivers, "TIMEOUT_SECONDS", 1)
    for row in range(700):
        box.write(said(f"number {row}", row))
        box.settle()
    box.finish()
    message = hook.accepted.get_nowait()
    assert len(message["events"]) == 500 and hook.accepted.empty()
    assert message["text"].splitlines()[-2:] == ["Row 9: number 9", "And 690 more events."]


def test_a_message_that_can_never_be_accepted_blocks_no_other(model, hook):
    remarks = []
    box = outbox.Outbox(load_stream(model), receivers.Receiver(hook.url, "m"), True, remarks.append)
    hook.statuses += [413]
    for text in ("first", "second"):
        box.write(said(text))
        box.finish()
    assert hook.accepted.get_nowait()["text"].endswith("second") and "413" in remarks[0]


def test_users_text_is_inert_in_a_webhook_and_through_apprise(hook):
    events = said(HOSTILE).event_records()
    receivers.Receiver(hook.url, HOSTILE).send(events)
    receivers.Receiver(hook.url.replace("http", "json"), HOSTILE).send(events)
    plain, wrapped = hook.accepted.get_nowait(), hook.accepted.get_nowait()
    assert plain["events"][0]["text"] == HOSTILE and plain["text"].count("\n") == 1
    for text in (plain["text"], wrapped["title"] + wrapped["message"]):
        assert "everyone" in text
        assert not any(sign in text.lower() for sign in ("<", "@", "](", "://", "`", "\r", "www."))


def test_mail_and_syslog():
    class Mail(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 here\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    letters.append(b"".join(iter(self.rfile.readline, b".\r\n")))
                self.wfile.write(
                    b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n"
                )

    letters, events = [], said(HOSTILE).event_records()
    with socketserver.TCPServer(("127.0.0.1", 0), Mail) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        query = "smtp=127.0.0.1&from=a@example.org&to=b@example.org"
        receivers.Receiver(f"mailto://127.0.0.1:{server.server_address[1]}?{query}", HOSTILE).send(
            events
        )
    letter = message_from_bytes(letters[0])
    assert letter["Bcc"] is None and b"everyone" in letter.get_payload(decode=True)
    with socket.socket(type=socket.SOCK_DGRAM) as syslog:
        syslog.bind(("127.0.0.1", 0))
        receivers.Receiver(f"rsyslog://127.0.0.1:{syslog.getsockname()[1]}", "m").send(events)
        assert b"everyone" in syslog.recv(4096)


def test_monitor_changes_and_kafka_notify_too(command, rows, hook):
    shifted(fleet(600), "cpu", 1501, 1502, 40).write_csv("machines.csv")
    pl.DataFrame({"x": np.sin(np.arange(900.0) ** 2) + 9 * (np.arange(900) > 500)}).write_csv(
        "x.csv"
    )
    cluster = Cluster("in")
    cluster.send("in", rows.to_dicts(), partition=0)
    brokers = cluster.settings["bootstrap.servers"]
    for line, kind in {
        "monitor machines.csv --warm-up 900": "incident",
        "changes x.csv": "change",
        f"kafka m --rows in --to-end --brokers {brokers}": "novel_class",
    }.items():
        command(f"{line} --notify {hook.url}")
        messages = [hook.accepted.get() for _ in range(hook.accepted.qsize())]
        assert kind in [each for message in messages for each in kinds(message)]


def test_the_service_notifies_across_a_restart_but_not_of_feedback(serve, model, rows, hook):
    tasks = [notify_task(receivers.Receiver(hook.url, "m"))]
    hook.statuses += [503] * 1000
    with serve(model, tasks) as client:
        client.post("/v1/rename", json={"old": "normal", "new": "usual"}).raise_for_status()
        events = client.post("/v1/rows", json={"rows": rows.to_dicts()}).json()["events"]
    hook.statuses.clear()
    with serve(model, tasks):
        assert kinds(hook.accepted.get(timeout=600)) == [event["kind"] for event in events] != []


@pytest.mark.parametrize(
    "task", [webhook_task, lambda url: notify_task(receivers.Receiver(url, "m"))]
)
def test_the_service_outlasts_a_receiver_that_refuses_then_hangs_then_fails(
    serve, model, rows, hook, task, monkeypatch, caplog
):
    monkeypatch.setattr(receivers, "TIMEOUT_SECONDS", 1)
    hook.statuses += [HANG, 500]
    with socket.socket() as late:  # refuses until it listens, and then hands over to the hook
        late.bind(("127.0.0.1", 0))
        with serve(model, [task(f"http://127.0.0.1:{late.getsockname()[1]}/")]) as client:
            events = client.post("/v1/rows", json={"rows": rows.to_dicts()}).json()["events"]
            while "trying again" not in caplog.text:
                client.get("/v1/status").raise_for_status()
            late.listen()
            for _ in range(3):
                hook.process_request(*late.accept())
                client.get("/v1/status").raise_for_status()
            assert events[0]["text"] in json.dumps(hook.accepted.get(timeout=600))
