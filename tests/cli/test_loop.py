"""Fit, judge, announce, name, teach and inspect, on files."""

import json
import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from novelstream import Detector
from novelstream.cli import COMMANDS
from novelstream.io.readers import source


def test_help_lists_every_command_and_loads_nothing_heavy():
    script = (
        "import sys, novelstream.cli\n"
        "try: novelstream.cli.main(['--help'])\n"
        "finally: print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(COMMANDS) <= set(words)
    assert not {"numpy", "polars", "numba"} & set(words)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    assert "Usage" in command(f"{name} --help").stdout


def test_demo_finds_names_and_recognises_the_held_back_digit(command):
    text = command("demo").stdout
    assert re.search(r'Naming group \d+ "four"', text)
    found, total = map(int, re.search(r"recognises (\d+) of (\d+) fours", text).groups())
    assert found > 0.6 * total > 10


def test_the_command_in_an_alert_names_the_class(command, flows):
    flows[:900].drop("label").hstack([flows["label"][:300].extend_constant(None, 600)]).write_csv(
        "start.csv"
    )
    alert = command("run start.csv --label label --warm-up 300 --model m -o out.csv --events ev")
    events = [json.loads(line) for line in Path("ev").read_text().splitlines()]
    event = next(event for event in events if event["kind"] == "novel_class")
    assert event["columns"][0] == "b"
    assert event["reasons"][0]["text"] in alert.stderr
    assert f"Group {event['group']}" in command("inspect m").stdout

    command(re.search(r"novelstream (name m \d+) LABEL", alert.stderr)[1] + " scan")
    flows[900:].write_csv("end.csv")
    verdicts = pl.read_csv(command("run end.csv --model m").stdout_bytes)
    assert verdicts["row"].to_list() == list(range(600, 900))
    assert verdicts["id"].equals(flows["flow_id"][900:], check_names=False)
    assert (verdicts["label"] == flows["label"][900:]).mean() > 0.98


def test_dismiss(command, fitted):
    command("run rest.csv --model m")
    group = Detector.load("m").groups[0].id
    command(f"dismiss m {group}")
    assert "no open group" in command(f"name m {group} -1", status=1).stderr


def test_requests_can_be_filled_in_and_taught(command, fitted):
    command("run rest.csv --model m")
    command("inspect m --requests asked.csv")
    asked = pl.read_csv("asked.csv")
    assert asked["flow_id"].equals(fitted["flow_id"][asked["row"]])
    asked.with_columns(label=fitted["label"][asked["row"]]).write_csv("asked.csv")
    assert f"Taught {len(asked)} labels" in command("teach m asked.csv").stdout
    assert len(asked) > 1 and not set(asked["row"]) & set(Detector.load("m").pending)

    Path("ids.csv").write_text("Flow_ID;Label\nf0500;007\nf0501;\nunheard;web\n")
    assert re.search("Taught 1 label.*unheard", command("teach m ids.csv").stdout)
    assert "007" in Detector.load("m").classes


@pytest.mark.parametrize("delay", [0, 40])
def test_verdicts_are_the_librarys_wherever_batches_are_cut(command, flows, monkeypatch, delay):
    flows = flows[:500].with_columns(
        pl.col("label").replace({"web": "1", "mail": "-1", "scan": "01"})
    )
    flows.write_csv("flows.csv")
    detector, rest, step = (
        Detector().fit(flows[:300].drop("label"), flows["label"][:300]),
        flows[300:],
        max(1, delay // 4),
    )
    expected = []
    for end in range(step, len(rest) + 1, step):
        expected.append(detector.process(rest[end - step : end].drop("label")).to_polars())
        if due := [row for row in range(end - step - delay, end - delay) if row >= 0]:
            detector.teach(due, rest["label"][due])
    assert "01" in pl.concat(expected)["label"]

    for size in (1 << 22, 333):
        monkeypatch.setattr(source, "BLOCK_BYTES", size)
        result = command(f"run flows.csv --label label --warm-up 300 --label-delay {delay}")
        assert result.stdout == pl.concat(expected).write_csv()


def test_integer_labels_stay_integers(command, flows):
    flows.with_columns(pl.col("label").str.len_bytes()).write_parquet("flows.parquet")
    command("run flows.parquet --label label --warm-up 300 --output out.parquet")
    assert set(pl.read_parquet("out.parquet")["label"]) == {3, 4}


def test_wide_libsvm(command):
    lines = (f"{row % 2 * 2 - 1:+} {row % 7 + 1}:1 {5_000_000 + row % 2}:3\n" for row in range(200))
    Path("wide").write_text("".join(lines))
    command("fit wide --label label --output m")
    assert [line.split(",")[1] for line in command("run wide --model m").stdout.split()[1:]] == [
        "-1",
        "+1",
    ] * 100


def test_a_models_columns_are_read_as_at_the_fit(command):
    Path("sample.csv").write_text("code,up,size\n" + "01,yes,5\nx,no,6\n" * 50)
    Path("later.csv").write_text("CODE;Up;Size\n01;yes;5,0\n01;no;big\n")
    command("fit sample.csv --output m")
    assert "1 cell of 'size', such as 'big'" in command("run later.csv --model m").stderr
    assert Detector.load("m").recall([0]) == [{"code": "01", "up": 1, "size": 5}]


def test_users_text_is_neither_markup_nor_an_escape_code(command, flows):
    name = "[red]b[/]\x1b[2J"
    flows.rename({"b": name}).with_columns(label=pl.lit("[/x]:smile:")).write_csv("flows.csv")
    text = command("run flows.csv --label label --warm-up 300 --model m").stderr
    text += command("inspect m").stdout
    assert "\x1b" not in text
    assert "- [red]b[/]\\x1b[2J is" in text
    assert "nearest known class: [/x]:smile:" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.csv --warm-up 5 -o old.csv", "absent.csv: No such file"),
        ("run rest.csv --label lable --warm-up 50 -o old.csv", "did you mean 'label'?"),
        ("run rest.csv --label lable --model m -o old.csv", "rest.csv: no column 'lable'"),
        ("run rest.csv --warm-up 5000", "rest.csv: has 900 rows, fewer than the warm-up"),
        ("run rest.csv", "give --model"),
        ("run rest.csv --model m --seed 3", "--seed is set when a model is fitted"),
        ("run rest.csv --model m --warm-up 50", "m: exists already"),
        ("run old.csv --model m", "old.csv: has none of the model's columns"),
        ("run rest.csv --model sample.csv", "sample.csv: not a novelstream model"),
        ("run rest.csv --model m -o ./rest.csv", "is also an input"),
        ("run rest.csv --model m -o link", "is also an input"),
        ("run rest.csv --model m -o m", "is also another output"),
        ("run rest.csv --model m --read-only --events m", "is also an input"),
        ("run rest.csv --model m -o nowhere/out.csv", "there is no folder nowhere"),
        ("fit sample.csv -o m", "add --force"),
        ("fit sample.csv -o sample.csv --force", "is also an input"),
        ("fit sample.csv -o n --method best", "unknown method 'best'"),
        ("fit sample.csv -o n --column d=id", "sample.csv: no column 'd'"),
        ("name m 5 scan", "m: there is no open group 5"),
        ("name sample.csv 5 scan", "sample.csv: not a novelstream model"),
        ("inspect m --requests old.csv", "old.csv: exists already"),
        ("teach m old.csv", "old.csv: needs the columns label and row"),
    ],
)
def test_a_mistake_gives_one_line_and_harms_no_file(command, fitted, line, message):
    def contents():
        return {path: path.read_bytes() for path in Path().glob("[!.]*")}

    Path("old.csv").write_text("x,y\n1,2\n")
    Path("link").hardlink_to("rest.csv")
    before = contents()
    (error,) = command(line, status=1).stderr.splitlines()
    assert error.startswith("error: ") and message in error
    assert contents() == before


def test_an_encoding_can_be_named(command, flows):
    text = flows[:300].write_csv().replace("web", "Muğla")
    Path("sample.csv").write_bytes(text.encode("cp1254"))
    command("fit sample.csv --label label --output m --encoding cp1254")
    assert "Muğla" in Detector.load("m").classes
    assert "not UTF-8" not in command("run sample.csv --model m --encoding cp1254").stderr
    assert "no encoding 'turkish'" in command("learn m sample.csv --encoding turkish", 1).stderr
