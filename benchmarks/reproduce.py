"""Rerun Tables II to IV of Mustafa et al. (2017): python -m benchmarks.reproduce DATA RESULTS

Each run is added to the file RESULTS as it ends, and those that it holds are not repeated.
benchmarks/reproduction.jsonl holds the runs of docs/results/reproduction.md.
"""

import argparse
import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import streams
from novelstream.evaluation import make_player, measure, replay

# Each of our streams, and the paper's set that it is or stands in for.
SETS = {
    "syn1": "Syn1",
    "syn2": "Syn2",
    streams.WIDE: "Packets",
    "adfa_ld": "SystemCalls",
    "covtype": "Fcover",
    "activities": "PAMAP2",
    "authors": "IMDB",
}
# The papers limit neither false alarms nor requests for labels.
AS_PUBLISHED = {"false_alarm_rate": 0.99, "label_budget": 1, "watch": None}
REJECTION = {"grouping": "rejection"}  # the paper's baselines call every rejected row novel
SIZES = {"clusters": 200, "models": 3, "neighbours": 100}  # chosen for NovelDetector on seed 10
NOVEL_DETECTOR = {"method": "novel-detector", **SIZES}
FULLY_TRAINED = {"start": "glorot", "learning_rate": 0.01, "steps": None}
METHODS = {
    "NovelDetector": NOVEL_DETECTOR,
    "ECSMiner": {"method": "ecsminer"},
    "ECHO": {"method": "echo"},
    "SVM-DAE": {"method": "one-class-svm", "embedding": "autoencoder", **REJECTION},
    "SVM-raw": {"method": "one-class-svm", **REJECTION},
    "DAE-ensemble": {"method": "autoencoder-ensemble", "loss": "cross-entropy", **REJECTION},
}
CONTROLS = {
    "NovelDetector": NOVEL_DETECTOR,
    "No autoencoder": NOVEL_DETECTOR | {"embedding": "identity"},
    "Fully trained": NOVEL_DETECTOR | FULLY_TRAINED,
    "Updated": NOVEL_DETECTOR | {"update": True},
    "ECHO, same sizes": {"method": "echo", **SIZES},
    "Labels 1,000 rows late": NOVEL_DETECTOR | {"regime": "delayed"},
}
NETWORKS = {
    "3, d/13": {"depth": 3},
    "2, d/5": {},
    "1, d": {"widths": (1.0,)},
    "1, 2d/3": {"widths": (2 / 3,)},
    "1, d/3": {"widths": (1 / 3,)},
    "1, d, L2": {"widths": (1.0,), "loss": "squared"},
}
# The paper's ERR, in the order of the columns above.
TABLE_II = {
    "Syn1": (2.02, 89.64, 31.19, 97.52, 95.85, 95.00),
    "Syn2": (2.06, 86.37, 27.49, 97.28, 94.31, 92.21),
    "Packets": (1.46, 42.53, 75.52, 78.59, 64.98, 69.10),
    "SystemCalls": (1.26, 49.98, 30.38, 63.08, 61.90, 62.92),
    "Fcover": (1.97, 6.99, 5.09, 87.18, 72.56, 68.91),
    "PAMAP2": (1.58, 17.38, 5.37, 94.83, 94.63, 98.35),
    "IMDB": (2.46, 12.93, 9.78, 71.05, 65.17, 61.90),
}
TABLE_III = {
    "Syn1": (2.06, 2.02, 6.01, 8.56, 3.92, 70.59),
    "Syn2": (2.03, 2.06, 4.17, 3.00, 2.73, 48.04),
    "Packets": (1.46, 1.46, 5.23, 5.21, 5.32, 41.02),
    "SystemCalls": (1.28, 1.26, 22.72, 20.81, 16.11, 44.74),
    "Fcover": (1.06, 1.97, 5.40, 5.33, 3.13, 7.45),
    "PAMAP2": (1.61, 1.58, 1.12, 1.10, 1.01, 5.87),
    "IMDB": (2.50, 2.46, 1.17, 1.18, 1.04, 14.93),
}
TABLE_IV = {  # by the variance of the noise
    0.05: 93.15, 0.1: 90.30, 0.3: 71.71, 0.5: 22.70, 0.7: 12.29, 0.9: 9.42,
    1.1: 6.01, 1.3: 3.01, 1.9: 0.02, 2.9: 0.01, 4.9: 0.01, 5.9: 0.01,
}  # fmt: skip
TABLES = "II", "controls", "III", "IV"
MEASURES = "ERR", "FPR", "FNR", "labels_used"


class Cell(NamedTuple):
    stream: str
    settings: dict

    def key(self, seed: int, rows: int) -> str:
        settings = (f"{name}={value}" for name, value in sorted(self.settings.items()))
        return " ".join([self.stream, f"seed={seed} rows={rows}", *settings])


def layout(table: str) -> Iterator[list[str | Cell]]:
    """The lines of a table, headings first."""
    if table == "IV":
        yield ["Variance of the noise", "`syn1`", "`syn1`, fully trained", "*Syn1, published*"]
        trials = [(str(v), {"noise": v**0.5}, error) for v, error in TABLE_IV.items()]
        trials.append(("1.1, squared loss", {"noise": 1.1**0.5, "loss": "squared"}, 70.59))
        for name, trial, error in trials:
            settings = NOVEL_DETECTOR | {"widths": (1.0,)} | trial
            cells = Cell("syn1", settings), Cell("syn1", settings | FULLY_TRAINED)
            yield [name, *cells, f"*{error:.2f}*"]
        return
    networks = {name: NOVEL_DETECTOR | network for name, network in NETWORKS.items()}
    columns, published = {
        "II": (METHODS, TABLE_II),
        "controls": (CONTROLS, None),
        "III": (networks, TABLE_III),
    }[table]
    yield ["Stream", *columns]
    for stream, theirs in SETS.items():
        yield [f"`{stream}`", *(Cell(stream, settings) for settings in columns.values())]
        if published:
            yield [f"*{theirs}, published*", *(f"*{error:.2f}*" for error in published[theirs])]


load = lru_cache(1)(streams.load)


def run(data: Path, cell: Cell, seed: int, rows: int) -> list[float]:
    settings = AS_PUBLISHED | cell.settings
    regime = settings.pop("regime", "prompt")
    player = make_player(seed=seed, **settings)
    scores = measure(replay(player, load(data, cell.stream, seed, rows), regime))
    return [round(scores[name], 4) for name in MEASURES]


def describe(runs: list[list[float]], in_full: bool) -> str:
    """Mean ERR ± its deviation, and `in_full` the means of the other measures."""
    error, *others = np.nanmean(runs, axis=0)
    deviation = f" ±{np.std(runs, axis=0, ddof=1)[0]:.1f}" if len(runs) > 1 else ""
    if in_full:
        return f"**{error:.1f}**{deviation}<br>" + "{:.1f} / {:.0f} / {:.0f}".format(*others)
    return f"{error:.1f}{deviation}"


def tabulate(table: str, data: Path, path: Path, seeds: int = 3, rows: int = streams.ROWS) -> str:
    """A table in Markdown, from the runs in a file. Those that it lacks are made and added."""
    results = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}
    lines = list(layout(table))
    for line in lines:
        cells = {place: cell for place, cell in enumerate(line) if isinstance(cell, Cell)}
        for seed, cell in product(range(seeds), cells.values()):
            if (key := cell.key(seed, rows)) not in results:
                results[key] = run(data, cell, seed, rows)
                with path.open("a") as file:
                    print(json.dumps([key, results[key]]), file=file)
        for place, cell in cells.items():
            runs = [results[cell.key(seed, rows)] for seed in range(seeds)]
            line[place] = describe(runs, in_full=table == "II")
    heading, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([heading, "|---|" + "--:|" * (len(lines[0]) - 1), *body])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path, help="JSON Lines, made if need be")
    parser.add_argument("--rows", type=int, default=streams.ROWS, help="a cap on each stream")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--table", choices=TABLES, action="append")
    given = parser.parse_args()
    for table in given.table or TABLES:
        text = tabulate(table, given.data, given.results, given.seeds, given.rows)
        print(f"\nTable {table}\n\n{text}", flush=True)


if __name__ == "__main__":
    main()
