"""Against librdkafka's mock cluster, which lives in this process and listens on loopback."""

import json
import random
import time
from contextlib import closing

import polars as pl
import pytest
from confluent_kafka import Consumer, TopicPartition
from typer.testing import CliRunner

from benchmarks.mock_kafka import Cluster
from novelstream import Detector, InputError, NovelstreamError
from novelstream.cli import app
from novelstream.integrations.kafka import Pipeline, Topics, source
from novelstream.integrations.kafka.sink import TopicSink
from novelstream.runtime import runner
from novelstream.storage.lock import Inbox
from tests.service.blobs import draw, fitted, fitted_monitor, readings, with_new_kind

TOPICS = Topics("in", "in.verdicts", "in.events", "in.dead-letters", "labels")


@pytest.fixture
def cluster():
    return Cluster("in", "labels")


@pytest.fixture
def model(tmp_path):
    fitted().save(tmp_path / "model")
    return tmp_path / "model"


def drain(model, cluster, topics=TOPICS):
    Pipeline(model, topics, cluster.settings).run(to_end=True)


def values(cluster, topic):
    return [json.loads(message.value()) for message in cluster.read(topic)]


def by_row(verdicts):
    return pl.DataFrame(verdicts).sort("row")


def test_the_loop_through_the_command(cluster, model, tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    twin, rows = Detector.load(model), with_new_kind()
    config = tmp_path / "client.properties"
    config.write_text(
        "# a comment\n" + "".join(f"{k} = {v}\n" for k, v in cluster.settings.items())
    )
    command = ["kafka", str(model), "--rows", "in", "--labels", "labels", "--config", str(config)]
    cluster.send("in", rows, partition=0)
    assert "Judged 600 rows" in CliRunner().invoke(app, [*command, "--to-end"]).stderr
    expected = twin.process(rows)
    verdicts = by_row(values(cluster, "in.verdicts"))
    assert verdicts.drop("partition", "offset").equals(expected.to_polars())
    assert verdicts["offset"].to_list() == list(range(600))
    events = values(cluster, "in.events")
    asked = {event["row"]: event["values"] for event in events if event["kind"] == "label_request"}
    assert asked == {row: rows[row] for row in expected.requests.tolist()} != {}
    assert sum(event["kind"] == "revision" for event in events) == len(expected.revisions)

    group = next(event["group"] for event in events if event["kind"] == "novel_class")
    feedback = [{"group": group, "label": "scan"}, {"row": 3, "label": 5}]
    cluster.send("labels", feedback, partition=0)
    Inbox(model).post(["teach", {"rows": [4], "labels": ["by command"]}])
    assert "Judged 0 rows" in CliRunner().invoke(app, [*command, "--to-end"]).stderr
    assert set(Detector.load(model).classes[3:]) == {"scan", 5, "by command"}

    config.write_text("bootstrap.servers=127.0.0.1:1\nssl.no.such.setting=1")
    assert "ssl.no.such.setting" in CliRunner().invoke(app, command).stderr


@pytest.mark.parametrize("moment", ["save", "process"])
def test_a_crash_repeats_output_exactly_and_teaches_nothing_twice(
    cluster, model, monkeypatch, moment
):
    cluster.send("in", draw(40)[0])
    drain(model, cluster)
    cluster.send("in", with_new_kind())  # over four partitions
    cluster.send("labels", [{"row": 3, "label": "taught"}])
    original, calls = getattr(Detector, moment), []
    sink = TopicSink(cluster.settings, TOPICS)

    def crashing(*arguments):
        calls.append(1)
        if moment == "save" or len(calls) > 3:
            sink.flush()
            raise KeyboardInterrupt
        return original(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(source, "BATCH", 70)  # the restart would cut its batches elsewhere
        patch.setattr(runner, "SAVE_SHARE", -1)  # no save for the sake of an alert
        patch.setattr(Detector, moment, crashing)
        patch.setattr("novelstream.integrations.kafka.pipeline.TopicSink", lambda *_: sink)
        Pipeline(model, TOPICS, cluster.settings).run(to_end=True)
    assert Detector.load(model).rows == 40
    cluster.send("in", draw(60, seed=9)[0])
    taught, teach = [], Detector.teach
    monkeypatch.setattr(Detector, "teach", lambda *given: taught.append(given) or teach(*given))
    drain(model, cluster)
    drain(model, cluster)

    assert len(taught) == 1 and Detector.load(model).rows == 700
    verdicts = values(cluster, "in.verdicts")
    assert len(verdicts) > 700 == len({verdict["id"] for verdict in verdicts})
    for topic in ("in.verdicts", "in.events"):
        messages = {(message.key(), message.value()) for message in cluster.read(topic)}
        assert len(messages) == len(dict(messages))


def test_bad_messages_go_to_dead_letters_and_harm_no_other(cluster, model):
    rows = draw(6)[0]
    bad = [b"{", b"\xff\xfe\x00", b"[1]", None, b"[" * 100_000, rb'{"key": "\ud800"}']
    cluster.send("in", [part for pair in zip(bad, rows, strict=True) for part in pair], partition=0)
    feedback = [{"row": 99, "label": "a"}, {"group": 1, "dismiss": True}, {"row": 1}]
    cluster.send("labels", [*feedback, {"row": True, "label": "a"}], partition=0)
    expected = Detector.load(model).process(rows).to_polars()
    drain(model, cluster)
    assert by_row(values(cluster, "in.verdicts")).drop("partition", "offset").equals(expected)
    letters = {message.key().decode(): message for message in cluster.read("in.dead-letters")}
    assert {*letters} == {f"in:0:{2 * n}" for n in range(6)} | {f"labels:0:{n}" for n in range(4)}
    assert letters["in:0:0"].value() == b"{"
    assert b"99" in dict(letters["labels:0:0"].headers())["error"]


def test_a_label_by_id_waits_for_its_row_but_not_for_ever(cluster, model):
    rows = draw(5)[0]
    cluster.send("labels", [{"id": rows[2]["key"], "label": "early"}])
    cluster.send("labels", [{"id": "never", "label": "x"}], timestamp=int(time.time() - 99) * 1000)
    drain(model, cluster)
    cluster.send("in", rows)
    drain(model, cluster)
    assert Detector.load(model).classes[3:] == ["early"]
    assert values(cluster, "in.dead-letters") == [{"id": "never", "label": "x"}]


def test_the_model_is_not_saved_when_its_output_was_not_delivered(model):
    cluster = Cluster("in", "labels", delay_ms=30)
    cluster.send("in", draw(5)[0])
    impatient = cluster.settings | {"message.timeout.ms": 10, "linger.ms": 1}
    with pytest.raises(NovelstreamError, match="timed out"):
        Pipeline(model, TOPICS, impatient).run(to_end=True)
    assert Detector.load(model).rows == 0


def test_offsets_that_the_topic_no_longer_holds_are_reported(cluster, model, caplog):
    cluster.send("in", draw(5)[0], partition=0)
    drain(model, cluster)
    with closing(Consumer(cluster.settings | {"group.id": "novelstream"})) as watcher:
        assert watcher.committed([TopicPartition("in", 0)], 30)[0].offset == 5
    with pytest.raises(InputError, match="has read to 5"):
        drain(model, Cluster("in", "labels"))
    cluster.send(
        "in", [random.Random(0).randbytes(900_000)] * 8, partition=0
    )  # the mock keeps about 5 MB
    drain(model, cluster)
    assert "before they were read" in caplog.text


def test_a_monitor_runs_too(cluster, tmp_path):
    monitor, rows = fitted_monitor(), readings(50, seed=1) + readings(30, level=40, seed=2)
    monitor.save(model := tmp_path / "monitor.model")
    cluster.send("in", rows, partition=0)
    drain(model, cluster)
    expected = monitor.process(rows)
    assert by_row(values(cluster, "in.verdicts"))["score"].equals(expected.to_polars()["score"])
    assert len(values(cluster, "in.events")) == len(expected.events) > 0
    accept = {"verb": "accept", "incident": monitor.incidents[0].id}
    cluster.send("labels", [accept, {"row": 3, "label": "up"}], partition=0)
    drain(model, cluster)
    assert not type(monitor).load(model).incidents
    [letter] = cluster.read("in.dead-letters")
    assert b"takes no labels" in dict(letter.headers())["error"]
