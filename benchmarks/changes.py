"""How soon, precisely and falsely `ChangeDetector` rings, for docs/results/applications.md.

Run as `python -m benchmarks.changes DATA [delay] [false] [real] [series] [published]`; all by
default.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from novelstream import ChangeDetector

SEED = 2718  # the thresholds were set on other seeds
WIDTH = 50
TRIALS = 300
CHANGES = {  # how many columns change, their shift in standard deviations, and their variance
    "One column shifts by one standard deviation": (1, 1, 1),
    "Five columns double their variance": (5, 0, 2),
}
GAS_BATCHES = np.cumsum([445, 1244, 1586, 161, 197, 2300, 294])


def table_of(data: Path, name: str) -> pl.DataFrame:
    return pl.read_parquet(data / "streams" / f"{name}.parquet").drop("label")


def in_unknown_units(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return (values + random.normal(0, 10, WIDTH)) * 10 ** random.uniform(-3, 3, WIDTH)


def precision_and_recall(named: list[list[str]], changed: int) -> str:
    right = sum(int(name) < changed for names in named for name in names)
    return f"{right / sum(map(len, named)):.2f} / {right / (changed * len(named)):.2f}"


def delay_line(name: str, before: int, method: str, trials: int) -> str:
    (changed, shift, variance), random = CHANGES[name], np.random.default_rng([SEED, before])
    delays, errors, first, second, repeats = [], [], [], [], 0
    for _ in range(trials):
        at = before + int(random.integers(100))  # so that no rhythm of checks is favoured
        values = random.normal(size=(at + 500, WIDTH))
        values[at:, :changed] = values[at:, :changed] * variance**0.5 + shift
        detector = ChangeDetector(method=method)
        alarms = detector.process(in_unknown_units(values, random))
        found = [pair for pair in zip(alarms, detector.history, strict=True) if pair[0].row >= at]
        delays.append(found[0][0].row + 1 - at if found else np.inf)
        if found:
            errors.append(abs(found[0][0].at - at))
            first.append(found[0][0].columns)
            second.append(found[0][1].columns)
            repeats += len(found) - 1
    late = np.quantile(delays, 0.9, method="higher")
    named = " | ".join(precision_and_recall(each, changed) for each in (first, second))
    return (
        f"| {name} | {before:,} | {np.median(delays):.0f} | {late:.0f} "
        f"| {np.median(errors):.0f} | {named} | {repeats} |"
    )


def delay(data: Path) -> Iterator[str]:
    yield (
        "| Change | Rows before | Median delay | 90th percentile | Median error of `at` "
        "| Precision / recall | The same in `history` | Second alarms |\n|---|" + "--:|" * 7
    )
    for name in CHANGES:
        for before in (300, 1000, 3000):
            yield delay_line(name, before, "scan", TRIALS)


def steady_streams(data: Path, random: np.random.Generator) -> dict[str, Callable[[int], object]]:
    def normal(rows: int, width: int = WIDTH) -> np.ndarray:
        return random.standard_normal((rows, width))

    def smooth(rows: int, memory: float) -> np.ndarray:
        return lfilter([1], [1, -memory], normal(rows + 200), axis=0)[200:]

    def categories(rows: int) -> pl.DataFrame:
        codes = np.minimum(random.zipf(1.5, (rows, 10)), 2 ** np.arange(1, 11))
        return pl.DataFrame(codes).select(pl.all().cast(pl.String) + "c")

    def shuffled(name: str) -> Callable[[int], pl.DataFrame]:
        table = table_of(data, name)
        return lambda rows: table[random.integers(len(table), size=rows)]

    return {
        "Gaussian": normal,
        "Heavy-tailed (Cauchy)": lambda rows: random.standard_cauchy((rows, WIDTH)),
        "Sparse counts": lambda rows: random.poisson(np.geomspace(1e-3, 1, WIDTH), (rows, WIDTH)),
        "Categorical": categories,
        "Constant": lambda rows: np.ones((rows, WIDTH)),
        "Cross-correlated (0.5)": lambda rows: normal(rows) + normal(rows, 1),
        "Autocorrelated (0.8)": lambda rows: smooth(rows, 0.8),
        **{f"`{name}`, shuffled": shuffled(name) for name in ("covtype", "nsl_kdd", "insects")},
        "Autocorrelated (0.95)": lambda rows: smooth(rows, 0.95),
        "Skewed and autocorrelated": lambda rows: np.exp(0.6 * smooth(rows, 0.8)),
        "Volatility in clusters": lambda rows: np.exp(0.15 * smooth(rows, 0.9)) * normal(rows),
    }


def false(data: Path) -> Iterator[str]:
    settings = {2000: 100_000, 100_000: 2_000_000}  # the interval, and how many rows are tried
    allowed = (f"Interval {each:,}: {rows // each} allowed" for each, rows in settings.items())
    yield f"| Stream | {' | '.join(allowed)} |\n|---|--:|--:|"
    for name, make in steady_streams(data, np.random.default_rng(SEED)).items():
        counts = []
        for interval, rows in settings.items():
            detector = ChangeDetector(interval)
            counts.append(sum(len(detector.process(make(50_000))) for _ in range(rows // 50_000)))
        yield f"| {name} | {counts[0]} | {counts[1]} |"


def real(data: Path) -> Iterator[str]:
    insects, gas, nsl_kdd = (table_of(data, name) for name in ("insects", "gas_drift", "nsl_kdd"))
    batches = np.split(np.arange(len(gas)), GAS_BATCHES)
    mixed = np.concatenate([np.random.default_rng(SEED).permutation(rows) for rows in batches])
    yield "| Stream | Documented changes | Found at (alarm this many rows later) |\n|---|---|---|"
    for name, table, known in [
        ("`insects`", insects, [14_028]),
        ("`gas_drift`", gas, GAS_BATCHES),
        ("`gas_drift`, shuffled within each batch", gas[mixed], GAS_BATCHES),
        ("`nsl_kdd`", nsl_kdd, [25_192]),
    ]:
        found = (f"{each.at:,} ({each.row - each.at})" for each in ChangeDetector().process(table))
        yield f"| {name} | {'; '.join(f'{row:,}' for row in known)} | {'; '.join(found)} |"


def f1(annotators: list[list[int]], found: list[int]) -> float:
    """Van den Burg and Williams's, with a margin of 5 rows. Row 0 is a change for everyone."""

    def matched(marks: set[int]) -> int:
        unused = {0, *found}
        for mark in sorted(marks):
            nearest = min(sorted(unused), key=lambda row: abs(row - mark), default=None)
            if nearest is not None and abs(nearest - mark) <= 5:
                unused.remove(nearest)
        return len({0, *found}) - len(unused)

    marked = [{0, *marks} for marks in annotators]
    precision = matched(set().union(*marked)) / len({0, *found})
    recall = np.mean([matched(marks) / len(marks) for marks in marked])
    return 2 * precision * recall / (precision + recall)


def series(data: Path) -> Iterator[str]:
    folder, scores = data / "changes", []
    for name, marks in json.loads((folder / "tcpd_annotations.json").read_text()).items():
        changes = ChangeDetector().process(pl.read_parquet(folder / f"tcpd_{name}.parquet"))
        scores.append([f1([*marks.values()], found) for found in ([c.at for c in changes], [])])
    yield "TCPD: F1 {:.3f}; reporting nothing {:.3f}".format(*np.mean(scores, axis=0))
    tables = pl.read_parquet(folder / "cyclic.parquet").partition_by("series", include_key=False)
    alarms = sum(len(ChangeDetector().process(table)) for table in tables)
    yield f"Cyclic series, untouched: {alarms} alarms"
    for factor in (0, 0.5):
        delays = []
        for table in tables:
            for onset in (2990, 3722):
                detector = ChangeDetector()
                detector.process(table[:onset])
                later = table[onset : onset + 1000].with_columns(pl.col("value") * factor)
                delays.append(min((c.row - onset for c in detector.process(later)), default=np.inf))
        missed = f"{delays.count(np.inf)} of {len(delays)} missed"
        yield f"Multiplied by {factor}: median delay {np.median(delays):.0f} rows, {missed}"
    random = np.random.default_rng(SEED)
    starts = (lfilter([1], [1, -0.8], random.normal(size=(512, 1)), axis=0) for _ in range(400))
    share = np.mean([bool(ChangeDetector().process(values)) for values in starts])
    yield f"One steady column, autocorrelated (0.8): {share:.0%} ring in their first 512 rows"


def published(data: Path) -> Iterator[str]:
    yield "| Method | False alarms in 20,000 Gaussian rows |\n|---|--:|"
    steady = np.random.default_rng(SEED).normal(size=(20_000, WIDTH))
    for method in ("histogram-published", "histogram", "scan"):
        yield f"| {method} | {len(ChangeDetector(method=method).process(steady))} |"
    yield "\nThe corrected histogram rule, in the columns of the table of delays:"
    for name in CHANGES:
        yield delay_line(name, 1000, "histogram", 40)


if __name__ == "__main__":
    for table in (delay, false, real, series, published):
        if table.__name__ in sys.argv[2:] or not sys.argv[2:]:
            for line in table(Path(sys.argv[1])):
                print(line, flush=True)
            print()
