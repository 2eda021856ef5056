"""The default method's main paths on `covtype`, and other shapes of table.

`python -m benchmarks.speed.detector DATA` reports start-up, `fit` and the pauses of a live stream.
"""

from benchmarks.timing import Comparison, rate  # noqa: I001  (first, to limit threads)

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from river.anomaly import HalfSpaceTrees
from scipy.sparse import random_array
from sklearn.cluster import HDBSCAN
from sklearn.metrics import pairwise_distances_argmin_min

from benchmarks import streams
from novelstream import Detector, discover
from novelstream.evaluation import (
    NearestNeighbour,
    Scenario,
    make_player,
    make_scenario,
    measure,
    replay,
)

CALL = 10_000


def taught(data: Path) -> tuple[bytes, pl.DataFrame]:
    """A model that has been taught 70,000 rows, and 30,000 rows that it has not seen."""
    table = pl.read_parquet(data / "streams" / "covtype.parquet")
    features, labels = table.drop("label"), table["label"]
    detector = Detector(threads=1).fit(features[:3000], labels[:3000])
    for start in range(3000, 70_000, 1000):
        rows = detector.process(features[start : start + 1000]).row
        detector.teach(rows, labels[start : start + 1000])
    return detector.to_bytes(), features[70_000:]


def bulk_rate(model: bytes, fresh: pl.DataFrame, threads: int) -> float:
    def once() -> float:
        detector = Detector.from_bytes(model)
        detector.threads = threads
        return rate(
            lambda: [detector.process(part) for part in fresh.iter_slices(CALL)], len(fresh), 1
        )

    return max(once() for _ in range(5))


def loop_rate(player: object, scenario: Scenario) -> float:
    return measure(replay(player, scenario, "delayed"))["rows_per_second"]


def one_at_a_time(model: bytes, fresh: pl.DataFrame) -> Comparison:
    rows = fresh[:CALL].to_dicts()
    ranges = (pl.all() - pl.all().min()) / (pl.all().max() - pl.all().min()).clip(1)
    scaled = fresh[:CALL].cast(pl.Float64).select(ranges).to_dicts()  # the trees need 0 to 1

    def ours() -> float:
        process_one = Detector.from_bytes(model).process_one
        return rate(lambda: [process_one(row).label for row in rows], CALL, 1)

    def theirs() -> None:
        trees = HalfSpaceTrees(seed=0)
        for row in scaled:
            trees.score_one(row)
            trees.learn_one(row)

    best = max(ours() for _ in range(3))
    return Comparison("`process_one`", "rows", best, "river's HalfSpaceTrees", rate(theirs, CALL))


def other_shapes(data: Path) -> Iterator[tuple[str, Scenario]]:
    random = np.random.default_rng(0)

    def classes(rows: int, columns: int, count: int, sparse: bool = False) -> Scenario:
        labels = random.integers(count, size=rows)
        if sparse:
            words = random_array((count, columns), density=0.01, rng=random).toarray() > 0
            values = random.poisson(0.5 * words[labels] + 0.002).astype(np.float32)
        else:
            values = random.normal(size=(count, columns))[labels]
            values = (values + 0.5 * random.normal(size=(rows, columns))).astype(np.float32)
        return make_scenario(pl.DataFrame(values).with_columns(label=labels), name="", seed=0)

    yield "4 columns", classes(30_000, 4, 5)
    yield "6,000 columns", classes(5000, 6000, 10)
    yield "6,000 columns, mostly zeros", classes(5000, 6000, 10, sparse=True)
    yield "500 classes", classes(30_000, 20, 500)
    yield "text (`authors`)", streams.load(data, "authors")
    yield "categories (`nsl_kdd`)", streams.load(data, "nsl_kdd", max_rows=30_000)


def short_texts(data: Path) -> Iterator[Comparison]:
    scenario = streams.load(data, "banking")
    table, labels, first = scenario.table, scenario.labels, scenario.warm_up

    def in_bulk(player: object) -> float:
        player.fit(table[:first], labels[:first])
        return rate(lambda: player.process(table[first:]), len(table) - first, 1)

    for name, speed in [
        ("`process`", in_bulk),
        ("`delayed` loop", lambda p: loop_rate(p, scenario)),
    ]:
        ours = max(speed(Detector(threads=1)) for _ in range(3))
        theirs = speed(make_player("linear"))
        yield Comparison(
            f"{name}: short texts (`banking`)", "rows", ours, "the `linear` baseline", theirs
        )


def hindsight(data: Path) -> Comparison:
    table = streams.load(data, "letter").table
    ours = rate(lambda: discover(table, threads=1), len(table))
    theirs = rate(lambda: HDBSCAN(min_cluster_size=10, copy=True).fit(table), len(table), 1)
    return Comparison("`discover`: `letter`", "rows", ours, "scikit-learn's HDBSCAN", theirs)


def compare(data: Path) -> Iterator[Comparison]:
    model, fresh = taught(data)
    matrix = fresh.to_numpy().astype(np.float32)
    search = rate(lambda: pairwise_distances_argmin_min(matrix[:CALL], matrix[-4096:]), CALL)
    single = bulk_rate(model, fresh, 1)
    yield Comparison(
        "`process`, 10,000 rows a call", "rows", single, "scikit-learn's search", search
    )
    yield Comparison("The same, two threads", "rows", bulk_rate(model, fresh, 2), "one", single)
    yield one_at_a_time(model, fresh)
    for name, scenario in [("`covtype`", streams.load(data, "covtype")), *other_shapes(data)]:
        ours = max(loop_rate(Detector(threads=1), scenario) for _ in range(2))
        theirs = loop_rate(NearestNeighbour(), scenario)
        yield Comparison(f"`delayed` loop: {name}", "rows", ours, "the `knn` baseline", theirs)
    yield from short_texts(data)
    yield hindsight(data)


def report_latencies(data: Path) -> None:
    def seconds(*command: str) -> float:
        return 1 / rate(lambda: subprocess.run([sys.executable, *command], capture_output=True), 1)

    table = pl.read_parquet(data / "streams" / "covtype.parquet")
    features, labels = table.drop("label"), table["label"].to_list()
    detector = Detector(threads=1)
    fitting = 1 / rate(lambda: detector.fit(features[:3000], labels[:3000]), 1)
    detector.process_one(features.row(0, named=True))
    detector.teach([0], labels[:1])
    judging, teaching = [], []
    for row, label in zip(features[3000:].iter_rows(named=True), labels[3000:], strict=True):
        began = time.perf_counter()
        verdict = detector.process_one(row)
        judged = time.perf_counter()
        detector.teach([verdict.row], [label])
        judging.append(judged - began)
        teaching.append(time.perf_counter() - judged)
    print(f"`novelstream --help`: {seconds('-m', 'novelstream', '--help'):.2f} s")
    print(f"`novelstream demo`: {seconds('-m', 'novelstream', 'demo'):.1f} s")
    print(f"`fit`, 3,000 rows: {fitting:.2f} s")
    for name, times in (("process_one", judging), ("teach", teaching)):
        median, p99, worst = np.quantile(times, [0.5, 0.99, 1]) * 1e6
        print(f"`{name}`: median {median:.0f} µs, p99 {p99:.0f} µs, worst {worst / 1000:.0f} ms")


if __name__ == "__main__":
    report_latencies(Path(sys.argv[1]))
