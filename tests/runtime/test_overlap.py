"""Exports that overlap: each row is judged once, and no new row is taken for an old one."""

import copy
import os
import random
import shutil
import time
import tracemalloc
from contextlib import closing
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from novelstream import ChangeDetector, Detector
from novelstream.applications.metrics import Monitor
from novelstream.io.readers import Reader
from novelstream.runtime.files import alignment, hash_file, ledger, tally
from novelstream.runtime.files.hash_file import HashFile
from novelstream.runtime.files.inputs import Files
from novelstream.runtime.files.overlap import NewFile
from novelstream.tables.columns import Column
from tests.metrics.machines import fleet

pytestmark = pytest.mark.usefixtures("model")
WRITERS = {"csv": "write_csv", "jsonl": "write_ndjson", "json": "write_json"}
WRITERS |= {"parquet": "write_parquet", "arrow": "write_ipc"}


class Runs:
    """What a model's runs read. The column `n` tells rows apart, but the model lacks it."""

    def __init__(self, clock="at"):
        self.state = {"files": [], "numbers": ["level"], "texts": ["host", *filter(None, [clock])]}
        self.columns, self.rows, self.said = [Column(clock, "time")], [], []

    def files(self, follow=False):
        return Files(self.state, Path("m"), Reader, follow, self.said.append, self.columns)

    def run(self, table, name="export.csv", stop_after=None, crashes=False):
        if table is not None:
            getattr(table, WRITERS[name.rpartition(".")[2]])(name)
        saved = copy.deepcopy((self.state, self.rows))
        files = self.files()
        for reading in files.look([[Path(name)]]):
            while len(frame := reading.cursor.peek()[:stop_after]):
                self.rows += frame["n"].to_list()
                reading.cursor.advance(len(frame))
                if stop_after:
                    break
            files.close(reading, done=not stop_after)
        if crashes:
            self.state, self.rows = saved
        else:
            files.ledger.sweep()

    def has_said(self, words):
        return any(words in remark for remark in self.said)


def events(count, seed=0, tied=1, levels=None):
    chance, start = np.random.default_rng(seed), datetime(2024, 3, 1)
    level = chance.integers(levels, size=count) if levels else chance.normal(size=count)
    times = [str(start + timedelta(minutes=n // tied)) for n in range(count)]
    hosts = chance.choice(["web", "db"], count)
    return pl.DataFrame({"n": range(count), "at": times, "host": hosts, "level": level})


@pytest.mark.parametrize("seed", range(60))
def test_random_sliding_windows_give_each_row_once(seed):
    chance = random.Random(seed)
    is_dated, is_varied = chance.random() < 0.7, chance.random() < 0.6
    table = events(2500, seed, chance.choice([1, 1, 7]), None if is_varied else 3)
    has_late_rows = is_dated and is_varied
    delays = [chance.choice([0] * 60 + [30, 200]) * has_late_rows for _ in range(len(table))]
    table = table.with_columns(arrival=pl.col("n") + pl.Series(delays), tie=pl.col("n").shuffle(1))
    orders = [["n"], ["n"], *[["host", "n"], ["at", "tie"], ["arrival", "n"]] * has_late_rows]
    order, newest_first = chance.choice(orders), chance.random() < 0.4
    pattern = chance.choice(["export.", "export-{}.", "{}-download."]) + chance.choice([*WRITERS])
    runs, start, end, expected = Runs("at" * is_dated), 0, 300, set()
    for day in range(7):
        window = table.filter(pl.col("n") >= start, pl.col("arrival") < end)
        stop_after = chance.choice([None, None, 5])
        runs.run(window.sort(order, descending=newest_first), pattern.format(day), stop_after)
        runs.run(None, pattern.format(day))
        expected.update(window["n"])
        start, end = chance.randint(start + 1, end - 150), end + chance.randint(1, 300)
    assert sorted(runs.rows) == sorted(expected)


def test_identical_rows_at_the_boundary_are_counted():
    table, runs = events(300), Runs()
    table = pl.concat([table[:200], *[table[199]] * 4, table[200:]]).with_columns(
        n=pl.int_range(304)
    )
    runs.run(table[:202])
    runs.run(table[50:])
    assert runs.rows == list(range(304))


def test_a_revised_row_is_judged_again_alone():
    table, runs = events(300), Runs()
    runs.run(table[:200])
    table[199, "level"] = 9.0
    runs.run(table[50:])
    assert runs.rows == [*range(200), *range(199, 300)]


@pytest.mark.parametrize(("levels", "again"), [(None, []), (2, [99])])
def test_one_shared_row_is_a_repeat_only_where_values_never_recur(levels, again):
    table, runs = events(200, levels=levels), Runs()
    runs.run(table[:100])
    runs.run(table[99:])
    assert runs.rows == [*range(100), *again, *range(100, 200)]
    assert runs.has_said("shares 1 row with the earlier export.csv") == bool(again)


@pytest.mark.parametrize("clock", ["at", ""])
@pytest.mark.parametrize("busy", [(0, 0), (0, 50), (100, 150), (150, 200)])
def test_machines_that_idle_alike_are_all_judged(clock, busy):
    runs, is_busy = Runs(clock), pl.col("n").is_between(*busy, closed="left")
    for host in range(3):
        level = pl.when(is_busy).then("level").otherwise(0.0)
        runs.run(events(200, host).with_columns(level, host=pl.lit("-")), f"host{host}.csv")
    assert len(runs.rows) == 600
    assert runs.has_said("too uniform") or not clock


@pytest.mark.parametrize("levels", [1, 3, 40, 400, 4000])
def test_rows_of_one_date_that_are_equal_by_chance_are_all_judged(levels):
    runs, sizes = Runs(), [2000, 30, 2000, 500]
    for hour, size in enumerate(sizes):
        runs.run(events(size, hour, levels=levels).with_columns(at=pl.lit("2024-03-01")))
    assert len(runs.rows) == sum(sizes)


def test_undated_rows_that_every_start_writes_are_judged_every_time():
    runs = Runs("")
    for day in (1, 2):
        runs.run(pl.concat([events(20 * day, day), events(60), events(50, day + 2)]))
    assert len(runs.rows) == 280 and runs.has_said("shares 60 rows")


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("late", [[], [70_000]])
def test_a_long_export_gives_each_row_once(newest_first, late):
    table, runs = events(150_000), Runs()
    runs.run(table[:140_003].filter(~pl.col("n").is_in(late)).sort("n", descending=newest_first))
    runs.run(table[3001:].sort("n", descending=newest_first))
    assert sorted(runs.rows) == list(range(150_000))


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(hash_file, "PIECE", 97)
    monkeypatch.setattr(alignment, "PIECE", 97)
    monkeypatch.setattr(tally, "SHARE_ROWS", 300)


@pytest.mark.parametrize("seed", range(40))
def test_any_number_of_late_removed_and_changed_rows_give_each_version_once(small_pieces, seed):
    chance, draw = random.Random(seed), np.random.default_rng(seed).random
    is_dated, share = chance.random() < 0.7, chance.choice([0.002, 0.05, 0.2])
    table = events(3000, seed, chance.choice([1, 7])).with_columns(place="n", tie=draw(3000))
    order = chance.choice([["place"], *[["host", "place"], ["tie"]] * is_dated])
    pattern, newest_first = chance.choice(["export.csv", "export-{}.csv"]), chance.random() < 0.4
    runs, expected = Runs("at" * is_dated), set()
    for day in range(6):
        is_changed = pl.Series(draw(len(table)) < share)
        table = table.with_columns(pl.col("n", "level") + is_changed.cast(pl.Int64) * len(table))
        window = table[day * 300 :][:1200].filter(draw(1200) > share)  # the others may come late
        window, name = window.sort(order, descending=newest_first), pattern.format(day)
        runs.run(window, name, chance.choice([None, 500]), crashes=chance.random() < 0.4)
        runs.run(None, name)
        expected.update(window["n"])
    assert sorted(runs.rows) == sorted(expected)


@pytest.mark.parametrize("levels", [3, 40, 400, 4000])
def test_machines_whose_rows_are_equal_here_and_there_are_all_judged(levels):
    runs = Runs()
    for host in range(3):
        runs.run(events(3000, host, levels=levels), f"host{host}.csv")
    assert len(runs.rows) == 9000


def repetitive(count, seed=0, levels=3):
    """Undated rows with a flood every 500, so that a window's ends have the same rows."""
    is_flood = pl.col("n") % 500 < 150
    return events(count, seed, levels=levels).with_columns(
        level=pl.when(is_flood).then(-1).otherwise("level"),
        host=pl.when(is_flood).then(pl.lit("web")).otherwise("host"),
    )


@pytest.mark.parametrize("levels", [3, 300, 30_000])
@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("pace", [0, 530])
def test_undated_exports_with_duplicate_and_late_rows_give_each_once(
    small_pieces, levels, newest_first, pace
):
    table, runs = repetitive(5000, levels=levels), Runs("")
    for day in range(5):
        end = 2800 + 500 * day
        window = table[day * pace : end].filter(~pl.col("n").is_in([end - 400, end - 90, end - 7]))
        runs.run(window.sort("n", descending=newest_first), f"export{day}.csv")
    assert len(runs.rows) == len(table[:end]) - 3
    was_judged = table[runs.rows]["host", "level"].sort(pl.all())
    missing = pl.col("n").is_in([end - 400, end - 90, end - 7])
    assert was_judged.equals(table[:end].filter(~missing)["host", "level"].sort(pl.all()))


def test_an_undated_export_that_grows_may_be_in_any_order():
    table, runs = events(900), Runs("")
    for end in (300, 350, 900):
        runs.run(table[:end].sample(fraction=1, shuffle=True, seed=end))
    assert sorted(runs.rows) == list(range(900))


@pytest.mark.parametrize("seed", range(10))
def test_days_of_a_repetitive_feed_that_share_a_block_are_all_judged(seed):
    runs, block = Runs(""), events(300, 99)
    for day, place in enumerate(np.random.default_rng(seed).integers(1500, size=3)):
        table = repetitive(2000 + 500 * day, 3 * seed + day).with_columns(pl.col("level") * 1.0)
        runs.run(pl.concat([table[:place], block, table[place:]]))
    assert len(runs.rows) == 7500 + 900


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("before", "after"), [(0, 100), (100, 0), (100, 100)])
def test_a_block_that_ends_one_day_and_begins_the_next_amid_other_floods_is_no_overlap(
    before, after, newest_first
):
    def flood(count, level):
        return events(100)[:count].with_columns(level=float(level), host=pl.lit("web"))

    runs, block = Runs(""), events(300, 99)
    days = [events(900, 1), block, flood(after, 1)], [flood(before, 2), block, events(900, 2)]
    for day in map(pl.concat, days):
        runs.run(day.reverse() if newest_first else day)
    assert len(runs.rows) == 2400 + before + after


@pytest.mark.parametrize("odd", [1, 5, 12])
def test_nor_is_a_block_amid_floods_that_differ_by_a_few_rows(odd):
    def flood(others):
        level = pl.when(pl.col("n") < others).then(2.0).otherwise(1.0)
        return events(100).with_columns(level=level, host=pl.lit("web"))

    runs, block = Runs(""), events(300, 99)
    runs.run(pl.concat([events(900, 1), flood(0), block, flood(0)]))
    runs.run(pl.concat([flood(odd + 1), block, flood(0), events(900, 2)]))
    assert len(runs.rows) == 2800 and runs.has_said("undated")


def test_undated_lists_of_states_are_all_judged():
    table, runs = events(500), Runs("")
    for day in range(3):
        is_changed = pl.col("n") % 20 == day
        runs.run(table[: 480 + day].with_columns(pl.col("level") + is_changed))
    assert len(runs.rows) == 3 * 481 and runs.has_said("undated")


def stored(hashes):
    file = HashFile()
    file.append(np.array(hashes, np.uint64))
    return file


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_fits_are_those_of_plain_lists(small_pieces, seed):
    chance = random.Random(seed)
    kinds = [chance.getrandbits(64) for _ in range(chance.choice([1, 2, 300]))]
    rows = chance.choices(kinds, k=900)
    old, new = rows[chance.randrange(200) : 700], rows[chance.randrange(200) :]
    left = [max(old.count(row) - new[:place].count(row), 0) for place, row in enumerate(new)]
    lengths = [
        min(len(old), len(new) - shift) + min(shift, 0)
        for shift in range(1 - len(old), len(new))
        if all(map(int.__eq__, new[max(shift, 0) :], old[max(-shift, 0) :]))
        and (shift >= 0 or shift + len(old) <= len(new))
    ]
    with closing(stored(new)) as here, closing(stored(old)) as there:
        assert tally.copies(here, there).tolist() == [min(old.count(row), 255) for row in new]
        assert tally.copies(here, there, uses_up=True).tolist() == [min(n, 255) for n in left]
        assert [fit.length for fit in alignment.best_fits(here, there, 2)] == sorted(lengths)[
            :-3:-1
        ]


def test_a_comparison_holds_no_file_in_memory(monkeypatch):
    monkeypatch.setattr(tally, "SHARE_ROWS", 100_000)

    def peak(rows):
        hashes = np.random.default_rng(0).integers(1 << 64, size=rows, dtype=np.uint64)
        with closing(stored(hashes[100:])) as new, closing(stored(np.delete(hashes, 500))) as old:
            tracemalloc.start()
            overlap = NewFile(new, new, None).overlap(old, True)
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert np.count_nonzero(~overlap.rows) == 1
        return most

    peak(1000)  # compiles
    assert peak(1_200_000) - peak(200_000) < 1_000_000 * hash_file.HASH_BYTES


def test_each_machine_of_a_fleet_has_its_own_sliding_export():
    runs, tables = Runs(), [events(60, host) for host in range(70)]
    for start in (0, 20):
        for host, table in enumerate(tables):
            runs.run(table[start : start + 40], f"host{host}-{start}.csv")
    assert len(runs.rows) == 70 * 60


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 4), ("MOST_ROWS", 300)])
def test_what_is_kept_of_the_rows_is_bounded_and_that_is_said(monkeypatch, limit, value):
    monkeypatch.setattr(ledger, limit, value)
    runs = Runs()
    for day in range(10):
        runs.run(events(100, day), f"other{day}.csv")
    assert [path.stat().st_size for path in Path(".m.rows").iterdir()] == [800] * 4
    assert sum("From now on only" in remark for remark in runs.said) == 1
    runs.run(events(100)[50:], "other0.csv")
    assert runs.has_said("The rows of the last one are not remembered")


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_moved_model_fetches_its_rows_or_says_that_they_are_lost(command, is_lost):
    table = events(900).drop("n")
    table[:500].write_csv("week.csv")
    command("run week.csv --warm-up 300 --model first")
    Path("elsewhere").mkdir()
    Path("first").rename("elsewhere/second")
    if is_lost:
        shutil.rmtree(".first.rows")
    table[200:700].write_csv("week.csv")
    said = command("run week.csv --model elsewhere/second").output
    assert ("lacks the rows of 1 earlier file" in " ".join(said.split())) == is_lost
    table[400:].write_csv("week.csv")
    assert "lacks" not in command("run week.csv --model elsewhere/second").output
    assert Detector.load("elsewhere/second").rows == 600 + 300 * is_lost


@pytest.mark.parametrize("opening", [0, 1])
def test_a_followed_file_may_be_rotated_just_before_it_is_opened(opening):
    table, runs, paths, openings = events(300), Runs(), [[Path("export.csv")]], count()
    runs.run(table[:200])
    Path("export.csv").rename("export.csv.2")
    table[200:].write_csv("export.csv")

    def open_reader(path, **options):
        if path.name == "export.csv" and next(openings) == opening:
            path.rename("export.csv.1")
        return Reader(path, **options)

    files = Files(runs.state, Path("m"), open_reader, True, runs.said.append, runs.columns)
    for reading in [*files.look(paths), *files.look(paths)]:
        if len(frame := reading.cursor.peek()):
            runs.rows += frame["n"].to_list()
        files.close(reading)
    assert Path("export.csv.1").exists() and runs.rows == list(range(300))


def test_a_followed_export_that_is_newest_first_waits_until_it_is_written():
    table, runs, paths = events(300), Runs(), [[Path("export.csv")]]
    runs.run(table[:200].reverse())
    table[230:].reverse().write_csv("export.csv")
    files = runs.files(follow=True)
    assert not list(files.look(paths))
    table[50:].reverse().write_csv("export.csv")
    os.utime("export.csv", (0, time.time() - 60))
    (reading,) = files.look(paths)
    assert reading.cursor.peek()["n"].to_list() == list(range(299, 199, -1))
    files.close(reading)


def test_a_followed_export_waits_while_it_has_only_old_rows():
    table, runs = events(300), Runs()
    runs.run(table[:200])
    table[50:150].write_csv("export.csv")
    files = runs.files(follow=True)
    assert not list(files.look([[Path("export.csv")]]))
    table[50:].write_csv("export.csv")
    (reading,) = files.look([[Path("export.csv")]])
    assert reading.cursor.peek()["n"].to_list() == list(range(200, 300))
    files.close(reading)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("run --warm-up 900", Detector),
        ("monitor --warm-up 900", Monitor),
        ("changes", ChangeDetector),
    ],
)
def test_a_command_makes_of_sliding_exports_what_it_makes_of_the_whole(command, line, kind):
    table = fleet(800)
    table.write_csv("whole.csv")
    command(f"{line} whole.csv --model once -o once.csv")
    for start in range(0, len(table) - 600, 300):
        table[start : start + 1200].write_csv("week.csv")
        command(f"{line} week.csv --model daily -o daily.csv")
    assert kind.load("daily").rows == kind.load("once").rows
    assert pl.read_csv("daily.csv")[:, :3].equals(pl.read_csv("once.csv")[:, :3])


def test_exports_may_number_their_rows_afresh(command):
    table = events(900).drop("n")
    for start in (0, 200, 400):
        table[start : start + 500].to_pandas().to_csv("week.csv")
        command("run week.csv --warm-up 300 --model numbered")
    assert Detector.load("numbered").rows == 600


def test_threads_in_a_sliding_log_are_judged_once(command):
    def calls(threads):
        return "".join(f"{pid} {name}(3) = 0\n" for pid in threads for name in ("read", "write"))

    Path("normal.log").write_text(calls(range(100, 200)))
    command("syscalls baseline normal.log -o host")
    for start in (300, 310, 330):
        Path("today.log").write_text(calls(range(start, start + 40)))
        command("syscalls detect today.log --model host -o out.csv")
    assert pl.read_csv("out.csv")["id"].to_list() == list(range(300, 370))
