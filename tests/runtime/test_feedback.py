"""Every verb, through every interface."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from benchmarks.mock_kafka import Cluster
from benchmarks.server_process import serving
from novelstream import Detector, InputError
from novelstream.core import history, ids
from novelstream.integrations.kafka import Pipeline, Topics
from novelstream.integrations.spark.lane import Lane, Roles
from novelstream.runtime import feedback
from novelstream.runtime.models import as_stream
from tests.service.blobs import draw, fitted, with_new_kind
from tests.service.conftest import serve  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(scope="module")
def announced():
    """A detector with two open groups and some requests."""
    detector = fitted()
    detector.process(with_new_kind("scan") + with_new_kind("flood", seed=3))
    assert len(detector.groups) == 2
    return detector.to_bytes()


@pytest.fixture
def script(announced, tmp_path, monkeypatch):
    """Saves the model `m`. Gives every verb as a message and as a command line."""
    monkeypatch.chdir(tmp_path)
    Path("m").write_bytes(announced)
    detector, example = Detector.load("m"), draw(1, seed=8)[0]
    (first, second), asked = (group.id for group in detector.groups), detector.pending[0]
    Path("labels.csv").write_text("key,label\n2-5,taught\n")
    pl.DataFrame(example).with_columns(label=pl.lit("learned")).write_csv("examples.csv")
    return [
        ({"verb": "skip", "rows": [asked]}, f"skip m {asked}"),
        ({"verb": "dismiss", "group": [first, second]}, f"dismiss m {first} {second}"),
        ({"verb": "reopen", "group": first}, f"reopen m {first}"),
        ({"verb": "reopen", "group": second}, f"reopen m {second}"),
        ({"verb": "split", "group": first}, f"split m {first}"),
        ({"verb": "undo"}, "undo m"),
        ({"verb": "name", "group": first, "label": "named"}, f"name m {first} named"),
        ({"verb": "dismiss", "all": True}, "dismiss m --all"),
        ({"verb": "teach", "ids": ["2-5"], "labels": ["taught"]}, "teach m labels.csv"),
        ({"verb": "learn", "rows": example, "labels": ["learned"]}, "learn m examples.csv"),
        ({"verb": "rename", "old": "web", "new": "-1"}, "rename m web -1"),
        ({"verb": "forget", "label": "mail"}, "forget m mail"),
        ({"verb": "mark", "label": "named", "side": "hostile"}, "mark m named hostile"),
    ]


def check(detector, script):
    assert {message["verb"] for message, _ in script} == set(feedback.VERBS) - {"accept"}
    assert set(detector.classes) == {"-1", "backup", "named", "taught", "learned"}
    assert not detector.groups and script[0][0]["rows"][0] not in detector.pending
    assert detector.checkpoints["sides"] == {"named": "hostile"}


def test_through_the_command(command, script):
    for _, line in script:
        command(line)
    check(Detector.load("m"), script)
    assert all(f"\n  {verb} " in command("--help").stdout for verb in feedback.VERBS)


def test_through_the_service_and_its_journal(serve, script):
    with serve(Path("m")) as client:
        for message, _ in script:
            arguments = dict(message)
            reply = client.post(f"/v1/{arguments.pop('verb')}", json=arguments)
            assert reply.raise_for_status().json()["text"].endswith(".")
        check(Detector.from_bytes(client.get("/v1/model").content), script)


def test_through_the_command_to_a_service_that_is_then_killed(command, script):
    before = Path("m").read_bytes()
    with serving(Path("m"), Path("state")) as (_, client):
        for _, line in script[:7]:
            command(line)
        assert "named" in client.get("/v1/status").json()["classes"]
        assert "named" in command("inspect m").stdout
        assert "no open group 5" in command("name state 5 x", status=1).stderr
        for _, line in script[7:-1]:
            command(line)
    command(script[-1][1].replace(" m ", " state "))
    check(Detector.load("state/snapshot.model"), script)
    assert Path("m").read_bytes() == before


def test_through_kafka(script):
    cluster = Cluster("in", "labels")
    cluster.send("labels", [message for message, _ in script], partition=0)
    Pipeline("m", Topics("in", "out", "events", "dead", "labels"), cluster.settings).run(
        to_end=True
    )
    check(Detector.load("m"), script)
    events = cluster.read("events")
    kinds = [json.loads(message.value())["kind"] for message in events]
    assert kinds.count("group_dismissed") == 3 and len({m.key() for m in events}) == len(events)


def test_through_a_spark_lane(script):
    lane = Lane(Detector.load("m"), Roles("seq", [], None, None, 0, "say"), 0)
    texts = [json.dumps(message) for message, _ in script] + ["[]", '{"verb": "shout"}']
    lines = pl.concat(lane.feed(pl.DataFrame({"say": texts, "seq": range(len(texts))})))
    assert [status[:7] for status in lines["status"]] == ["applied"] * len(script) + ["refused"] * 2
    check(lane.model, script)


def test_a_new_verb_needs_only_its_class(script):
    program = '''
import sys
from novelstream.runtime.feedback import Feedback, Outcome, from_message, verb

@verb("note")
class Note(Feedback):
    """Keep a note."""
    text: str
    times: int | None = None
    in_capitals: bool = False

    def apply(self, stream):
        stream.model.notes["note"] = self.times * self.text.upper() if self.in_capitals else ""
        return Outcome("Noted.", {})

from novelstream.cli import main
from novelstream.service.api import router
assert "/v1/note" in [route.path for route in router.routes]
assert from_message({"verb": "note", "text": "x"}) == Note(text="x")
main(["note", "m", "ha", "2", "--in-capitals"])
'''
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "Noted.\n"
    assert Detector.load("m").notes == {"note": "HAHA"}


def test_a_bulk_dismissal_is_all_or_nothing(command, script):
    group = Detector.load("m").groups[0].id
    for line in (f"dismiss m {group} 5", "dismiss m", f"dismiss m {group} --all"):
        command(line, status=1)
    assert len(Detector.load("m").groups) == 2


def day(count, seed):
    """Its ids start at 0, as every day's do."""
    rows = draw(count, seed=seed)[0]
    return [
        row | {"key": n, "at": f"2024-03-{seed:02} 10:00:00.{n:05}"} for n, row in enumerate(rows)
    ]


def teach(stream, **arguments):
    labels = ["x"] * len(arguments["ids"])
    return stream.apply(feedback.parse("teach", arguments | {"labels": labels}))[0]


@pytest.fixture
def daily():
    return as_stream(Detector(columns={"key": "id", "at": "time"}).fit(day(300, 1)))


def test_an_id_that_two_days_share_needs_its_time(daily):
    monday, tuesday = day(300, 4), day(200, 5)
    daily.judge(monday)
    assert teach(daily, ids=["7"]).exactly.rows == [7]
    daily.judge(tuesday)
    with pytest.raises(InputError, match="give their row or time"):
        teach(daily, ids=[7])
    assert teach(daily, ids=[7, 250, 999]).reply == {
        "applied": [250],
        "expired": [999],
        "ambiguous": [7],
    }
    times = [monday[8]["at"].replace(" ", "T"), tuesday[8]["at"]]
    assert teach(daily, ids=[8, 8], times=times).exactly.rows == [8, 308]


def test_an_id_is_not_trusted_once_the_other_day_is_forgotten(daily, monkeypatch):
    monkeypatch.setattr(history, "WINDOW", 500)
    daily.model.process(day(3000, 4))
    daily.model.process(tuesday := day(1500, 5))
    detector = Detector.from_bytes(daily.model.to_bytes())
    assert set(detector.find_rows(range(1000, 1500))) == {ids.AMBIGUOUS}
    with pytest.raises(InputError, match="give their row or time: 1200"):
        detector.teach(ids=[1200], labels=["new"])
    assert detector.teach(ids=[1200], times=[tuesday[1200]["at"]], labels=["new"]).applied == [1200]
    assert len(detector._session.ids.sample) <= ids.SAMPLED


def test_a_row_that_is_delivered_twice_is_still_one_row(daily):
    rows = day(100, 4)
    daily.judge(rows + rows[50:60])
    assert teach(daily, ids=[49, 55]).exactly.rows == [49, 105]


def test_a_nested_label_column_is_no_feature():
    rows = [{"bytes": row["bytes"], "meta": {"ports": row["ports"]}} for row in draw(300)[0]]
    stream = as_stream(Detector().fit(rows))
    stream.checkpoints["label_column"] = "meta.kind"
    labelled = [row | {"meta": row["meta"] | {"kind": "web"}} for row in rows[:2]]
    stream.judge(labelled)
    stream.judge(pl.DataFrame(labelled))
    assert [set(row) for row in stream.model.recall(range(4))] == [{"bytes", "meta.ports"}] * 4


def test_questions_and_explanations_are_shown_and_served(command, serve, script):
    detector = Detector.load("m")
    asked = next(each for each in detector.questions if each.group < 0)
    (row,), group = asked.example_rows, detector.groups[0]
    assert f"Row {row}: {asked.why}" in command("inspect m").stdout
    explained = detector.explain(group.example_rows[0])
    assert explained.reasons[0].text in command(f"inspect m --row {explained.row}").stdout
    with serve(Path("m")) as client:
        served = client.get("/v1/questions?limit=1000").json()["questions"]
        assert [each["why"] for each in served] == [each.why for each in detector.questions]
        assert served[0]["examples"] == detector.recall(served[0]["example_rows"])
        assert client.get(f"/v1/groups/{group.id}").json()["rows"] == group.rows
        reply = client.get(f"/v1/verdicts/{explained.row}/explanation").json()
        assert reply["neighbours"][0] == explained.neighbours[0]._asdict()
