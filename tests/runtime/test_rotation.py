"""The same command, day after day: each row is judged once, and no output is lost."""

import gzip
import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from novelstream import ChangeDetector, Detector
from novelstream.applications.metrics import Monitor
from novelstream.io.readers import read_table
from novelstream.runtime.files import bookmarks, finding
from novelstream.runtime.files.hashing import hash_rows
from tests.metrics.machines import fleet, shifted
from tests.runtime.logs import Log, compress

pytestmark = pytest.mark.usefixtures("model")


def judged(path="out.csv"):
    table = read_table(path)
    assert table["row"].to_list() == list(range(len(table)))
    return table["id"].to_list()


@pytest.mark.parametrize("seed", range(9))
def test_any_history_of_writes_rotations_and_runs_judges_each_row_once(command, seed):
    chance = random.Random(seed)
    log = Log("logs/app.log", ("csv", "jsonl", "zeek")[seed % 3])
    line = f"run {('logs/app.log', 'logs', 'logs/*.log')[seed // 3]} --model m -o out.csv"
    log.write(20)
    command(line)
    for _ in range(6):
        for _ in range(chance.randint(1, 3)):
            log.write(chance.choice([1, 3, 40]), unfinished=chance.choice([0, 0, 3, 15]))
            chance.choice([log.rename, log.copy_and_truncate, log.compress, lambda: None])()
        command(line)
    log.write(1)
    command(line)
    assert judged() == log.keys
    assert {path.name for path in Path().glob("out*")} == {"out.csv"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("missing", [3, 15])
def test_a_first_run_that_meets_half_a_line_ends_up_as_if_it_had_not(command, suffix, missing):
    log = Log("app.csv")
    log.write(50, unfinished=missing)
    shutil.copy("m", "twin")
    command(f"run app.csv --model m -o out.{suffix}")
    log.write(5)
    command(f"run app.csv --model m -o out.{suffix}")
    command(f"run app.csv --model twin -o whole.{suffix}")
    assert read_table(f"out.{suffix}").equals(read_table(f"whole.{suffix}"))
    assert not list(Path().glob("*~")) and not Path(".m.before").exists()


def test_feedback_is_not_taken_back_with_half_a_line(command):
    log = Log("app.csv")
    log.write(50, unfinished=3)
    command("run app.csv --model m")
    command("rename m normal usual")
    log.write(0)
    assert "a further row" in command("run app.csv --model m").output
    detector, whole = Detector.load("m"), pl.read_csv("app.csv")["b"][-1]
    assert detector.classes == ["usual"] and detector.recall([50])[0]["b"] == whole


def test_half_a_line_is_judged_once_though_other_files_follow(command):
    first, second = Log("logs/a.csv"), Log("logs/b.csv")
    first.write(50, unfinished=3)
    second.write(40)
    command("run logs --model m -o out.csv")
    first.write(5)
    command("run logs --model m -o out.csv")
    assert judged() == first.keys[:49] + second.keys + first.keys[49:]
    assert Detector.load("m").recall([89])[0]["b"] == pl.read_csv(first.path)["b"][49]


def test_files_that_all_end_no_last_line_keep_their_order(command):
    logs = [Log(f"logs/{name}.csv") for name in "abc"]
    for log in logs:
        log.write(20, unfinished=1)
    command("run logs --model m -o out.csv")
    assert judged() == [key for log in logs for key in log.keys]


def test_a_line_that_is_cut_at_the_end_of_a_buffer_waits(command):
    log = Log("app.csv")
    log.write(400)
    whole = log.path.read_bytes()
    log.path.write_bytes(whole[:8192])
    assert "left for the next run" in command("run app.csv --model m -o out.csv").output
    command("rename m normal usual")
    log.path.write_bytes(whole)
    command("run app.csv --model m -o out.csv")
    assert judged() == log.keys


@pytest.mark.parametrize("place", ["logs/secret", "private/secret"])
def test_a_strangers_model_has_no_other_file_read_or_deleted(command, place):
    log, secret = Log("logs/app.csv"), Log(place)
    log.write(20, unfinished=1)
    command("run logs/app.csv --model m")
    detector, status = Detector.load("m"), secret.path.stat()
    assert str(Path.cwd()) not in repr(detector.checkpoints)
    secret.write(20)
    Path("private").mkdir(exist_ok=True)
    Path("private", f"{1:016x}").write_bytes(bytes(1000))
    Path(".m.rows/notes").touch()
    (state := detector.checkpoints["inputs"])["ledger"] = str(Path("private").resolve())
    identity = status.st_dev, status.st_ino
    state["files"][0].update(path=place, identity=identity, signature=(1, 1, 1), hashes=1)
    detector.save("m")
    command("run logs/app.csv --model m -o out.csv")
    assert "secret" not in Path("out.csv").read_text()
    assert Path(".m.rows/notes").exists()
    assert bytes(1000) not in [path.read_bytes() for path in Path(".m.rows").iterdir()]


def test_a_later_file_is_read_with_the_warm_ups_decimal_mark(command):
    Path("first.csv").write_text("a;b\n" + "".join(f"{n},5;{n % 7}\n" for n in range(900, 1200)))
    Path("later.csv").write_text("a;b\n1.034;3\n")
    command("fit first.csv --output german")
    command("run later.csv --model german")
    assert Detector.load("german").recall([0])[0]["a"] == 1034


def test_a_file_that_ends_no_last_line_is_judged_to_its_end(command):
    log = Log("export.csv")
    for count in (30, 0, 10, 10):
        log.write(count, unfinished=1)
        command("run export.csv --model m -o out.csv")
        assert judged() == log.keys


def test_files_that_begin_and_end_alike_are_told_apart(command):
    idle, total = pl.DataFrame({"a": [0.0] * 40, "b": 0.0}), 0
    Path("days").mkdir()
    for day, path in enumerate(["today.csv", "today.csv", "days/a.csv", "days/b.csv"]):
        busy = pl.DataFrame({"a": [float(min(day, 2))], "b": 1.0})
        pl.concat([idle, busy, idle]).write_csv(path)
        command(f"run {path} --model m")
        assert Detector.load("m").rows == (total := total + 81)


def test_a_copy_made_for_rotation_is_not_read_beside_its_original(command):
    log = Log("app.csv")
    log.write(30)
    command("run app.csv* --model m -o out.csv")
    log.write(30)
    shutil.copy("app.csv", "app.csv.1")
    Path("app.csv.2").write_text(Path("app.csv").read_text()[:200].rpartition("\n")[0] + "\n")
    log.write(5)
    command("run app.csv* --model m -o out.csv")
    assert judged() == log.keys


def test_zeeks_archive_is_found_from_its_current_log(command):
    log = Log("logs/current/conn.log", "zeek")
    for hour in range(3):
        log.write(20)
        if hour != 1:
            command("run logs/current/conn.log --model m -o out.csv")
        log.write(7)
        log.rename()
        name = f"logs/2024-03-01/conn.0{hour}:00:00-0{hour + 1}:00:00.log.gz"
        compress(Path("logs/current/conn.log.1"), Path(name))
    command("run logs/current/conn.log --model m -o out.csv")
    command("run logs/*/conn.* --model m -o out.csv")
    assert judged() == log.keys


def test_a_neighbour_with_a_number_in_its_name_is_not_read_unasked(command):
    log = Log("data.csv")
    log.write(10)
    command("run data.csv --model m -o out.csv")
    Log("data_2.csv").write(10)
    log.write(10)
    command("run data.csv --model m -o out.csv")
    assert judged() == log.keys


def test_inputs_come_in_order_and_a_warm_up_may_span_them(command):
    logs = [Log(name) for name in ("z.csv", "in/day9.csv", "in/day10.csv", "in/sub/.hidden.csv")]
    for log in logs:
        log.write(60)
    Path("in/_SUCCESS").touch()
    for _ in range(2):
        command("run z.csv in --warm-up 100 --column key=id --model in/new -o in/out.csv")
    assert judged("in/out.csv") == logs[1].keys[40:] + logs[2].keys
    assert "matches no files" in command("run *.tsv --model m", status=1).stderr


def test_rotated_files_sort_oldest_first():
    names = ["a.log.10.gz", "a.log.2.gz", "a.log.1", "a.log", "b.log-20240301", "b.log"]
    for name in names:
        Path(name).touch()
    assert [path.name for path in finding.expand(Path("[ab]*"))] == names


@pytest.mark.parametrize(
    "names",
    [
        "31.12.2023.csv 28.02.2024.csv 01.03.2024.csv",
        "log_12-31-2023.csv log_02-28-2024.csv log_03-01-2024.csv",
        "a_11_01_24.csv a_01_02_24.csv a_02_02_24.csv",
        "23-12-31.csv 24-01-01.csv 24-01-02.csv",
        "28Feb2024.csv 1Mar2024.csv 02Apr2024.csv",
        "sales_Dec_2023.csv sales_Feb_2024.csv sales_April_2024.csv",
        "2024-Feb-28.csv 2024-Mar-01.csv 2024-Apr-01.csv",
        "28.02.2024/9.csv 28.02.2024/10.csv 01.03.2024/1.csv",
        "28.02.2024_09-02-11.csv 28.02.2024_10-01-10.csv 01.03.2024_08-00-00.csv",
        "2024-03-01_09-02-11.csv 2024-03-01_10-01-10.csv 2024-03-02_01-01-10.csv",
        "v1.2.11.csv v1.3.10.csv v2.1.10.csv",
    ],
)
def test_files_that_are_named_by_date_sort_by_it(names):
    paths = [Path("in", name) for name in names.split()]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert finding.expand(Path("in")) == paths


def test_no_file_that_is_still_there_is_forgotten(command, monkeypatch):
    monkeypatch.setattr(bookmarks, "GONE_REMEMBERED", 2)
    for day in range(4):
        shutil.rmtree("gone", ignore_errors=True)
        for number in range(4):
            for folder in ("kept", "gone"):
                Log(f"{folder}/{folder}{day}{number}.csv").write(2)
        command("run kept gone --model m")
    detector = Detector.load("m")
    assert detector.rows == 64 and len(detector.checkpoints["inputs"]["files"]) < 30


def test_a_folder_can_be_moved_and_an_input_be_on_another_drive(command, monkeypatch):
    def other_drive(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    log = Log("old/app.csv")
    log.write(10)
    shutil.move("m", "old/m")
    command("run old/app.csv --model old/m -o old/out.csv")
    shutil.copytree("old", "new")
    log.write(10, to=Path("new/app.csv"))
    command("run new/app.csv --model new/m -o new/out.csv")
    assert judged("new/out.csv") == log.keys
    monkeypatch.setattr(os.path, "relpath", other_drive)
    Log("d/far.csv").write(5)
    for _ in range(2):
        command("run d/far.csv --model new/m -o d/out.csv")
    assert len(read_table("d/out.csv")) == 5


def test_what_the_model_did_not_write_is_set_aside(command):
    log = Log("app.csv")
    Path("out.csv").write_text("my own\n")
    for edit, aside in (None, "my own\n"), ("a", "added\n"), ("w", "added\n"):
        if edit:
            with Path("out.csv").open(edit) as file:
                file.write("added\n")
        log.write(5)
        said = command("run app.csv --model m -o out.csv").stderr
        assert Path(said.partition("is now in ")[2].split()[0][:-1]).read_text() == aside
    assert read_table("out.csv")["id"].to_list() == log.keys[10:]
    for _ in range(2):
        command("run app.csv --model m --read-only -o again.csv")
    assert len(list(Path().glob("again*"))) == 1


def test_requests_and_revisions_are_written(command):
    rows = np.random.default_rng(1).normal(size=(900, 2)) + 30 * (np.arange(900) % 3 == 0)[:, None]
    table = pl.DataFrame(rows, ["a", "b"]).with_columns(key=pl.format("k{}", pl.int_range(900)))
    table.write_parquet("in.parquet")
    expected = Detector.load("m").process(table)
    command("run in.parquet --model m --requests asked.csv --revisions revised.jsonl")
    assert pl.read_ndjson("revised.jsonl").equals(expected.revisions.to_polars())
    asked = pl.read_csv("asked.csv")
    assert asked["row"].to_list() == expected.requests.tolist() != []
    assert asked["key"].equals(table["key"][asked["row"]])
    asked.with_columns(label=pl.lit("x")).write_csv("asked.csv")
    assert f"Taught {len(asked)} label" in command("teach m asked.csv").stdout


def test_a_monitor_and_its_report_go_on_across_files(command):
    table = shifted(shifted(fleet(800), "cpu", 1201, 1202, 40), "disk", 2000, 2001, 40)
    line = "monitor now.csv --warm-up 900 --model w -o out.csv --events ev --report page.html"
    table[:1500].write_csv("now.csv")
    command(line)
    compress(Path("now.csv"), Path("now.csv.1.gz"))
    table[1500:].write_csv("now.csv")
    command(line)
    expected = Monitor().fit(table[:900]).process(table[900:])
    assert pl.read_csv("out.csv")["alarm"].to_list() == expected.alarm.tolist()
    closed = [
        e
        for e in map(json.loads, Path("ev").read_text().splitlines())
        if e["kind"] == "incident_closed"
    ]
    page = Path("page.html").read_text()
    assert len(closed) >= 2 and all(event["reasons"][0]["text"] in page for event in closed)


def test_changes_go_on_across_files(command):
    values = np.random.default_rng(0).normal(size=3000) + 3 * (np.arange(3000) // 700 % 2)
    table, twin = pl.DataFrame({"x": values, "y": values[::-1] % 1}), ChangeDetector()
    for day, part in enumerate(table.iter_slices(1000)):
        part.write_csv(f"day{day}.csv")
        command("changes day*.csv --model c -o out.csv --plot plot.svg")
    assert pl.read_csv("out.csv")["row"].to_list() == [each.row for each in twin.process(table)]
    assert "is set when" in command("changes day0.csv --model c --method histogram", 1).stderr


def test_threads_that_were_open_at_the_end_of_a_log_are_not_judged_again(command):
    def calls(threads):
        return "".join(f"{pid} {name}(3) = 0\n" for pid in threads for name in ("read", "write"))

    Path("normal.log").write_text(calls(range(100, 200)))
    command("syscalls baseline normal.log -o host")
    text = ""
    for threads in (range(300, 305), range(305, 308)):
        Path("today.log").write_text(text := text + calls(threads))
        command("syscalls detect today.log --model host -o out.csv")
    assert judged() == list(range(300, 308))


def test_a_rows_hash_depends_on_its_values_alone():
    def hashes(**columns):
        return hash_rows(pl.DataFrame(columns), ["n"], ["s", "t"]).tolist()

    plain = hashes(n=[1, None, 1, 1], s=["1", None, "ab", "a"], t=["", "é", "c", "bc"])
    assert len(set(plain)) == 4
    assert hashes(n=[True], s=[1.0]) + hashes(t=["é"], other=[5]) == plain[:2]
    assert plain[2] == 5619225142597143826  # kept in model files, so it may never change


def test_a_file_that_came_and_went_is_read_though_the_last_one_read_is_deleted(command):
    log = Log("app.csv")
    for day in range(3):
        log.write(5)
        os.utime("app.csv", (2e9 + day, 2e9 + day))
        if not day:
            command("run app.csv --model m -o out.csv")
        Path("app.csv.1").unlink(missing_ok=True)
        log.rename()
        command("run app.csv --model m -o out.csv")
    assert judged() == log.keys


def test_a_longer_version_beside_its_original_is_read_from_where_that_ends(command):
    log = Log("in/export.csv")
    log.write(10)
    command("run in --model m -o out.csv")
    log.write(10, to=Path(shutil.copy(log.path, "in/export-2.csv")))
    for _ in range(2):
        command("run in --model m -o out.csv")
    assert judged() == log.keys


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252"])
def test_a_growing_file_in_another_encoding(command, encoding):
    log = Log("plain.csv")
    for _ in range(2):
        log.write(10)
        Path("app.csv").write_bytes(log.path.read_text().encode(encoding))
        command("run app.csv --model m -o out.csv")
    assert judged() == log.keys


@pytest.mark.parametrize("form", ["csv", "jsonl", "zeek"])
def test_a_line_that_truncation_cuts_in_two_costs_only_itself(command, form):
    log = Log("logs/app.log", form)
    log.write(10)
    command("run logs --model m -o out.csv")
    log.write(10, unfinished=14)
    shutil.copy(log.path, "logs/app.log.1")
    log.path.write_text("")
    log.write(10)
    assert "the rest of a line" in command("run logs --model m -o out.csv").stderr
    log.compress()
    log.write(10)
    command("run logs --model m -o out.csv")
    assert judged() == log.keys[:19] + log.keys[20:]


@pytest.mark.parametrize("nothing", [gzip.compress(b"", mtime=0), b"\xef\xbb\xbf\r\n"])
def test_a_day_without_rows_and_a_workbooks_lock_do_not_stop_a_folder(command, nothing):
    first, last = Log("logs/1.csv"), Log("logs/3.csv")
    first.write(5), last.write(5)
    Path("logs/2.csv").write_bytes(nothing)
    Path("logs/~$3.xlsx").write_bytes(b"\x03Ann\0\0")
    command("run logs --model m -o out.csv")
    assert judged() == first.keys + last.keys


@pytest.mark.parametrize("day", ["2024-03-05 ", ""])
def test_exports_that_repeat_the_earlier_rows_are_judged_once(command, day):
    values = np.random.default_rng(0).normal(size=50)
    table = pl.DataFrame({"at": [f"{day}10:{n:02}:00" for n in range(50)], "level": values})
    Detector().fit(table).save("m")
    Path("exports").mkdir()
    for name, count in ("rows.csv", 30), ("rows (1).csv", 50), ("rows (2).csv", 50):
        table[:count].write_csv(Path("exports", name))
        command("run exports --model m")
    assert Detector.load("m").rows == 50
