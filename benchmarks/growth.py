"""Made-up streams in which something never ends, and what a process costs as it takes them.

Linux only, as it reads /proc.
"""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.group_per_row import GroupPerRow
from novelstream import Detector
from novelstream.runtime.rehearsals import REHEARSALS

ENDLESS = ("rows", "categories", "templates", "groups", "columns")
GROUP_PER_ROW = "group-per-row"  # plain rows, for a method that opens a group for each
MEMORY_RATIO, TIME_RATIO = 1.3, 12
WARM_UP, PIECE = 2000, 10_000  # rows
CLASSES, WIDTH = 4, 16
ODD, LABELLED = 20, 100  # one row in so many
# Groups come in floods, since the default method then opens most without the cost of an alert.
FLOOD, FLOOD_PERIOD = 300, 3000  # rows
GROUP_SIZE, GROUP_SPREAD = 6, 0.1
_LETTERS = np.array(list("ghijklmnopqrstuvwxyz"))  # no hexadecimal digits, which are masked


def piece(endless: str, start: int, size: int) -> pl.DataFrame:
    """Rows with an `id`, which is negative in the warm-up. After that, a few have a `label`.

    Every row brings a new category or template. Each group is in a new place, far from the rest.
    """
    rng, row = np.random.default_rng(start + WARM_UP), np.arange(start, start + size)
    kind = rng.integers(CLASSES, size=size)
    labels = pl.Series(kind).cast(pl.String).set(pl.Series((row >= 0) & (row % LABELLED > 0)), None)
    table = pl.DataFrame({"id": row, "label": "class-" + labels})
    if endless == "templates":
        letters = rng.integers(len(_LETTERS), size=(size, 5, 6))
        letters[row < 0] = kind[row < 0, None, None]
        words = pl.DataFrame(_LETTERS[letters].view("U6")[..., 0], orient="row")
        return table.with_columns(message=words.select(pl.concat_str("*", separator=" "))[:, 0])
    numbers = 4 * np.eye(CLASSES, WIDTH)[kind] + rng.normal(size=(size, WIDTH))
    if endless == "groups":
        members = np.flatnonzero((row >= 0) & (row % FLOOD_PERIOD < FLOOD))
        centres = [_centre(each) for each in row[members] // GROUP_SIZE]
        numbers[members] = np.reshape(centres, (-1, WIDTH)) + GROUP_SPREAD * numbers[members]
        kind[members] = 0  # so that they have one service too
    service = np.where((row >= 0) & (endless == "categories"), CLASSES + row, kind)
    table = table.hstack(
        pl.DataFrame(numbers.round(3), [f"x{n}" for n in range(WIDTH)], orient="row")
    )
    return table.with_columns(service="s" + pl.Series(service).cast(pl.String))


@lru_cache(1)
def _centre(group: int) -> np.ndarray:
    return np.random.default_rng(group).normal(0, 9, WIDTH)


def encoded(endless: str, table: pl.DataFrame, header: bool) -> bytes:
    """CSV; for endless columns, JSON Lines in which every odd row has a key of its own."""
    if endless != "columns":
        return table.write_csv(include_header=header).encode()
    return "".join(
        f'{line[:-1]},"key{row}":1}}\n' if row % ODD == 1 else f"{line}\n"
        for row, line in zip(table["id"], table.write_ndjson().splitlines(), strict=True)
    ).encode()


def save_model(endless: str, folder: Path) -> Path:
    table = piece(endless, -WARM_UP, WARM_UP)
    kinds = {"id": "id"} | ({"message": "log"} if endless == "templates" else {})
    detector = Detector(GroupPerRow() if endless == GROUP_PER_ROW else "exemplar", columns=kinds)
    detector.fit(table.drop("label"), table["label"]).save(folder / "model")
    return folder / "model"


class Cost(NamedTuple):
    megabytes: float  # the peak resident size
    seconds: float  # of CPU time, with start-up
    groups: int | None = None  # opened so far, alerts or not, if they were counted


def cost_so_far(pid: int) -> Cost:
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return Cost(int(peak) / 1024, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))


Costs = Callable[[str, Path, tuple[int, int]], Iterable[Cost]]


def parse_options(description: str, kinds: tuple[str, ...]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, default=1_000_000, help="at the first reading, or 0")
    parser.add_argument("--endless", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    if options.rows % PIECE:
        parser.error(f"--rows must be a multiple of {PIECE}")
    for use in ("tables", "logs"):  # so that no process that is measured or killed compiles
        REHEARSALS[use]()
    return options


def is_bounded(costs: Costs, options: argparse.Namespace) -> bool:
    """Print a table. `costs` streams to a model, and gives a reading at each number of rows."""
    print("| Endless | Rows | Groups opened | Memory, MB | Ratio | CPU time, s | Ratio |")
    print("|---" + "|--:" * 6 + "|")
    bounded, marks = True, (options.rows, 10 * options.rows)
    for endless in options.endless:
        with TemporaryDirectory() as folder:
            short, long = costs(endless, save_model(endless, Path(folder)), marks)
        memory, seconds = long.megabytes / short.megabytes, long.seconds / short.seconds
        bounded &= memory <= MEMORY_RATIO and seconds <= TIME_RATIO
        groups = "" if long.groups is None else f"{short.groups:,} and {long.groups:,}"
        print(
            f"| {endless} | {marks[0]:,} and {marks[1]:,} | {groups} "
            f"| {short.megabytes:.0f} and {long.megabytes:.0f} | {memory:.2f} "
            f"| {short.seconds:.1f} and {long.seconds:.1f} | {seconds:.1f} |",
            flush=True,
        )
    return bounded


def main(
    description: str,
    costs: Costs,
    survive_kills: Callable[[int, Path], dict[str, int]],
    kinds: tuple[str, ...] = ENDLESS,
) -> None:
    """Measure growth, then kill. The exit status is 1 if growth passes a limit."""
    options = parse_options(description, kinds)
    bounded = not options.rows or is_bounded(costs, options)
    if options.kills:
        with TemporaryDirectory() as scratch:
            for name, value in survive_kills(options.kills, Path(scratch)).items():
                print(f"{name}: {value:,}")
    sys.exit(not bounded)
