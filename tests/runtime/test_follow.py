"""`--follow`, a look at a time."""

import json
import signal
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from novelstream import Detector
from novelstream.runtime.files import feed
from novelstream.runtime.models import load_stream
from tests.runtime.logs import Log, compress


@pytest.fixture
def follow(model, monkeypatch, request):
    """`follow(path)` gives `look(later)`, which returns every id judged so far."""
    monkeypatch.setattr(feed, "POLL_SECONDS", 1e-3)
    monkeypatch.setattr(feed, "_LOOKING_SHARE", 1e9)

    def start(*paths):
        inputs, ids, now = feed.Inputs(list(map(Path, paths)), follow=True), [], time.time
        outputs = feed.FileFeed(load_stream(model), inputs, model, print).outputs(lambda: None)
        request.addfinalizer(outputs.close)

        def look(later=0):
            with monkeypatch.context() as patch:
                patch.setattr(time, "time", lambda: now() + later)
                for output in iter(outputs.__next__, None):
                    ids.extend(output.table()["id"])
            return ids

        return look

    return start


@pytest.mark.parametrize("form", ["csv", "jsonl", "zeek"])
@pytest.mark.parametrize("given", ["logs/app.log", "logs"])
def test_each_row_comes_once_through_every_kind_of_rotation(follow, form, given):
    look = follow(given)
    assert look() == []
    log = Log("logs/app.log", form)
    assert look() == []
    for turn in [log.rename, log.copy_and_truncate, log.compress] * 2:
        log.write(9, unfinished=4)
        assert look() == look(10) == log.keys[:-1]
        log.write(3)
        turn()
        log.write(5)
        assert look() == look(10) == log.keys


def test_a_writer_may_go_on_in_its_renamed_file(follow):
    log, look = Log("app.csv"), follow("app.csv")
    log.write(5)
    look()
    log.rename()
    for later in (0, 10, 0):
        log.write(2, to=Path("app.csv.1"))
        log.write(2)
        assert sorted(look(later)) == sorted(log.keys)


def test_a_copy_that_lacks_the_last_rows_read_is_not_a_new_file(follow):
    log, look = Log("logs/app.csv"), follow("logs")
    log.write(20)
    copy = log.path.read_text()
    log.write(3)
    look()
    Path("logs/app.csv.1").write_text(copy)
    log.path.write_text("")
    log.write(4)
    assert look() == look(10) == log.keys


def test_an_archive_that_is_still_being_written_is_waited_for(follow):
    log, look = Log("logs/app.csv"), follow("logs")
    log.write(3000)
    look()
    log.write(10)
    log.rename()
    compress(Path("logs/app.csv.1"), Path("whole.gz"))
    whole = Path("whole.gz").read_bytes()
    for size in (5, 20_000, len(whole)):
        Path("logs/app.csv.1.gz").write_bytes(whole[:size])
        assert look() == look(10) == log.keys


def test_several_live_logs_and_files_that_are_dropped_in(follow):
    logs, look = [Log("in/a.csv"), Log("in/b.log", "jsonl")], follow("in")
    for log in logs * 2:
        log.write(4)
        assert look()[-4:] == log.keys[-4:]
    rows = [{"key": f"dropped-{number}", "a": 0.5, "b": 1.5} for number in range(3)]
    Path("in/c.json").write_text(json.dumps(rows[:2]))
    pl.DataFrame(rows[2:]).write_parquet("in/d.parquet")
    look()
    assert sorted(look(10)[16:]) == [row["key"] for row in rows]


def test_a_follower_takes_feedback_stops_on_a_signal_and_goes_on_later(model, command, launch):
    log = Log("app.csv")
    log.write(5)
    with closing((run := launch("run app.csv --follow --model m")).stdout) as lines:
        assert [lines.readline() for _ in range(6)][-1].startswith(b"4,")
        log.write(2, unfinished=3)
        assert lines.readline().startswith(b"5,")
        command("rename m normal usual")
        run.send_signal(signal.SIGTERM)
        assert run.wait(600) == 143
    log.rename()
    log.write(1)
    assert (
        pl.read_csv(command("run app.csv --model m").stdout_bytes)["id"].to_list() == log.keys[6:]
    )
    assert Detector.load("m").classes == ["usual"]


def test_a_file_that_is_replaced_by_a_longer_version_goes_on(follow):
    log, look = Log("source.csv"), follow("mirror.csv")
    for later in (0, 0, 10, 0):
        log.write(6)
        Path("draft").write_text(log.path.read_text())
        Path("draft").replace("mirror.csv")
        assert look(later) == log.keys


@pytest.mark.parametrize(
    ("form", "line"),
    [("csv", "a,1"), ("csv", '"a,1,2'), ("csv", '"a"b,1,2'), ("jsonl", '{"key'), ("zeek", "a\t1")],
)
def test_a_broken_line_is_reported_once_and_stops_nothing(follow, capsys, form, line):
    log, look = Log("app.log", form), follow("app.log")
    log.write(5)
    look()
    with log.path.open("a") as file:
        file.write(f"{line}\n")
    log.write(30)
    assert look() == log.keys
    log.write(2)
    log.rename()
    log.compress()
    log.write(3)
    assert look() == look(10) == log.keys
    assert capsys.readouterr().out.count("The line is left out") == 1


def test_a_later_run_goes_on_after_a_line_that_a_follower_left_out(model, command, launch):
    log = Log("app.csv")
    log.write(3)
    with log.path.open("a") as file:
        file.write("broken\n")
    log.write(2)
    assert "line 5: has 1 field" in command("run app.csv --model m", 1).stderr
    with closing((run := launch("run app.csv --follow --model m")).stdout) as lines:
        assert [lines.readline() for _ in range(3)][-1].startswith(b"4,")
        run.send_signal(signal.SIGTERM)
        assert run.wait(600) == 143
    log.write(2)
    later = pl.read_csv(command("run app.csv --model m").stdout_bytes)
    assert later["id"].to_list() == log.keys[5:]


def test_a_stray_file_in_a_followed_folder_is_reported(follow, capsys):
    log, look = Log("in/b.csv"), follow("in")
    Path("in/a.csv").write_text("other,columns\n1,2\n3,4\n")
    Path("in/a.png").write_bytes(b"\x89PNG\0\0\0\n" * 9)
    log.write(4)
    assert look() == look(10) == look(100) == log.keys
    assert capsys.readouterr().out.count("The file is left until it changes") == 2


def test_a_followed_feed_that_sends_only_empty_rows_is_reported(follow, capsys):
    log, look = Log("app.csv"), follow("app.csv")
    log.write(3)
    for _ in range(30):
        with log.path.open("a") as file:
            file.write(",,\n")
        assert look() == log.keys
    assert capsys.readouterr().out.count("many rows without any value") == 1
