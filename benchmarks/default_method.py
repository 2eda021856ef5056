"""Quality of the default method, as Markdown: `python -m benchmarks.default_method DATA [PART]`.

Error is ERR when labels are delayed, and otherwise the share of rows given a wrong class. The seed
decides each stream's order and late classes; detectors keep their defaults.
"""

import argparse
from collections import Counter
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

from benchmarks import streams
from benchmarks.published import show
from novelstream import Detector, discover
from novelstream.evaluation import make_player, measure, replay
from novelstream.evaluation.measures import confidence_reliability

ERRORS = {"delayed": "ERR", "asked": "wrong", "reviewed": "wrong"}
FLOOR = 0.5  # percent; smaller errors count as equal
ROWS = 30_000  # of a stream, before classes are held back
WRONG_SHARE = 0.1
INTERVALS = 10_000, 100_000, 1_000_000
QUIET_SEEDS = 24  # enough rows to test the longest interval

# Change events have no bearing on verdicts.
default = partial(Detector, watch=None)


class Mistaught:
    """A player, some of whose answers are swapped for another class that it has been taught."""

    def __init__(self, player, seed):
        self.player, self.process = player, player.process
        self.random = np.random.default_rng(seed)

    def fit(self, table, labels):
        self.player.fit(table, labels)
        self.classes = set(labels)

    def teach(self, rows, labels):
        self.classes.update(labels)
        labels = labels.copy()
        for place in np.flatnonzero(self.random.random(len(labels)) < WRONG_SHARE):
            if others := sorted(self.classes - {labels[place]}):
                labels[place] = others[self.random.integers(len(others))]
        self.player.teach(rows, labels)


def heading(*columns):
    print()
    show(*columns)
    show("---", *["--:"] * (len(columns) - 1))


def score(scenarios, regime, make=default):
    """A row of measures for each stream."""
    rows = []
    for scenario in scenarios:
        run = replay(make(), scenario, regime)
        rows.append(measure(run) | {"stream": scenario.name})
        stated, observed, sizes = confidence_reliability(run)
        rows[-1]["gap"] = 100 * np.sum(abs(stated - observed) * sizes) / max(np.sum(sizes), 1)
    return pl.DataFrame(rows).fill_nan(None).with_columns(error=ERRORS.get(regime, "wrong"))


def ratios(ours, others):
    """Of errors, on the real streams."""
    is_real = ~ours["stream"].is_in(list(streams.SYNTHETIC)).to_numpy()
    return (np.maximum(ours["error"].to_numpy(), FLOOR) / np.maximum(others, FLOOR))[is_real]


def geometric_mean(values):
    return f"{np.exp(np.log(values).mean()):.2f}"


def found(scores):
    """Percent of classes, with streams counting equally."""
    return f"{100 * (scores['classes_found'] / scores['classes_due']).fill_nan(None).mean():.0f}"


def steady(names):
    return [name for name in names if name not in streams.CHRONOLOGICAL]


def classification(names, load, arguments):
    scenarios = [load(name, arguments.seed) for name in names]
    heading(
        *("Regime", "Error over the baseline's", "Worst stream", "Worst FPR, %"),
        *("Classes learned, %", "Worst gap of confidence, points"),
    )
    for regime in ERRORS:
        ours = score(scenarios, regime)
        makers = [partial(make_player, name) for name in arguments.baseline or ["knn"]]
        best = np.min([score(scenarios, regime, make)["error"] for make in makers], axis=0)
        over, learned = ratios(ours, best), ours["classes_learned"].mean()
        worst = f"{over.max():.2f}", ours["FPR"].max()
        show(regime, geometric_mean(over), *worst, f"{learned:.0f}", f"{ours['gap'].max():.0f}")


def discovery(names, load, arguments):
    seeds = arguments.seed, arguments.seed + 1
    heading(
        *("Stream", "`named`: classes found, %", "Alerts for each", "Rows before the alert"),
        *("`unlabelled`: classes found, %", "Purity, %", "`quiet`: alerts", "Rows"),
    )
    tables = [
        score(
            [load(name, seed, regime == "quiet") for name in steady(names) for seed in seeds],
            regime,
        )
        for regime in ("named", "unlabelled", "quiet")
    ]
    for name in [*steady(names), None]:
        named, alone, quiet = (each.filter(stream=name) if name else each for each in tables)
        show(
            f"`{name}`" if name else "All",
            found(named),
            f"{named['alerts'].sum() / max(named['classes_found'].sum(), 1):.1f}",
            f"{named['rows_to_discovery'].median() or np.nan:.0f}",
            found(alone),
            f"{alone['purity'].mean() or np.nan:.0f}",
            *(f"{quiet[total].sum():,.0f}" for total in ("alerts", "rows")),
        )


def hindsight(names, load, arguments):
    """A late class is found if a group of ten rows or more is at least 70% its rows."""
    heading(
        *("Stream", "Late classes", "Found, %", "Groups for each", "Their rows grouped, %"),
        "Groups with no new class",
    )
    seeds, totals = (arguments.seed, arguments.seed + 1), np.zeros(6)
    for name in steady(names):
        counts = sum(_discovered(load(name, seed)) for seed in seeds)
        counts[-1] = sum(_discovered(load(name, seed, True))[2] for seed in seeds)
        totals += counts * (name not in streams.TEXTS)
        _show_discovered(f"`{name}`", counts)
    _show_discovered("All but the texts", totals)


def _discovered(scenario):
    table, labels, first = scenario.table, np.asarray(scenario.labels), scenario.warm_up
    groups, truth = discover(table[first:], table[:first], labels[:first]).groups, labels[first:]
    sizes = Counter(truth[~np.isin(truth, labels[:first])])
    late, found, right = {label for label, rows in sizes.items() if rows >= 20}, set(), 0
    for group in groups:
        [(label, rows)] = Counter(truth[group.rows]).most_common(1)
        right += rows * (label in sizes)
        found |= {label} & late if group.size >= 10 and rows >= 0.7 * group.size else set()
    return np.array([len(late), len(found), len(groups), right, sizes.total(), 0])


def _show_discovered(name, counts):
    late, found, groups, right, rows, false = counts
    shares = (
        f"{100 * found / late:.0f}",
        f"{groups / max(found, 1):.1f}",
        f"{100 * right / rows:.0f}",
    )
    show(name, f"{late:.0f}", *shares, f"{false:.0f}")


def false_alerts(names, load, arguments):
    seeds = range(arguments.seed, arguments.seed + QUIET_SEEDS)
    scenarios = [load(name, seed, True) for name in steady(names) for seed in seeds]
    heading("`false_alert_interval`", "Alerts", "Rows", "Rows for each")
    for interval in INTERVALS:
        scores = score(scenarios, "quiet", partial(default, false_alert_interval=interval))
        alerts, rows = scores["alerts"].sum(), scores["rows"].sum()
        show(
            *(f"{n:,.0f}" for n in (interval, alerts, rows)),
            f"{rows / alerts:,.0f}" if alerts else "-",
        )


class Recorded(Detector):
    """Keeps the features of each row's confidence."""

    def process(self, table):
        verdicts = super().process(table)
        self.notes.setdefault("features", []).append(
            self._session.method.memory.used["features"][-len(table) :].copy()
        )
        return verdicts


def confidence(names, load, arguments):
    """`Tuning.trust` and `caution`, on rows outside alerts, with every run counting equally."""
    features, right, weights, seeds = [], [], [], (arguments.seed, arguments.seed + 1)
    real = [name for name in names if name not in streams.SYNTHETIC]
    for name, regime, seed in product(real, [*ERRORS, "named"], seeds):
        if regime in ERRORS or name in steady(names):
            player = Recorded(watch=None)
            run = replay(player, load(name, seed), regime)
            features += player.notes["features"]
            right.append(run.label == run.truth)
            weights.append(np.full(len(run.truth), ROWS / len(run.truth)))
    features, right, weights = map(np.concatenate, (features, right, weights))
    _, odds, *doubts, is_alert = features.T
    columns = np.column_stack([odds, -sum(doubts)])
    model = LogisticRegression(fit_intercept=False).fit(columns, right, weights * (1 - is_alert))
    print("trust={:.2f}, caution={:.2f}".format(*model.coef_[0]))


def wrong_labels(names, load, arguments):
    scenarios = [load(name, arguments.seed) for name in names if name not in streams.SYNTHETIC]
    heading("Mean rise in error, points", "Ours", "Nearest neighbour's")
    for regime in ("delayed", "asked"):
        rises = []
        for make in (default, partial(make_player, "knn")):
            misled = partial(lambda make: Mistaught(make(), arguments.seed), make)
            clean, wrong = (score(scenarios, regime, each)["error"] for each in (make, misled))
            rises.append((wrong - clean).mean())
        show(regime, *rises)


def main():
    parts = [classification, discovery, hindsight, false_alerts, wrong_labels, confidence]
    parts = {part.__name__.replace("_", "-"): part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=parts, default="classification")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--confirm", action="store_true", help="use the confirmation streams")
    parser.add_argument("--stream", action="append", help="use this one; may be repeated")
    parser.add_argument("--baseline", action="append", help="knn by default; the best one counts")
    arguments = parser.parse_args()

    @cache
    def load(name, seed, is_quiet=False):
        return (streams.load_quiet if is_quiet else streams.load)(arguments.data, name, seed, ROWS)

    names = arguments.stream or (streams.CONFIRMATION if arguments.confirm else streams.TUNING)
    parts[arguments.part](names, load, arguments)


if __name__ == "__main__":
    main()
