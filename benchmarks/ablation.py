"""What each rule of the default method is worth: `python -m benchmarks.ablation DATA`.

Each rule is switched off in turn, and judged by the measure that it is there for, on the real
tuning streams. With `--jostle SEED`, every private constant of the method is instead made half as
large again or a third smaller, at random, to show how much rests on numbers outside `Tuning`.
"""

import argparse
import operator
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cache, partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.datasets import load_digits

from benchmarks import streams
from benchmarks.default_method import FLOOR, ROWS, default, heading, score, steady
from benchmarks.published import show
from novelstream.evaluation import make_scenario
from novelstream.methods import exemplar
from novelstream.methods.exemplar import Exemplar, NoOpinion, Tuning
from novelstream.methods.exemplar.records import BALL, QUEUE
from novelstream.methods.exemplar.spreading import add_neighbours_votes
from novelstream.search.compiling import inlined

REAL = [name for name in streams.TUNING if name not in streams.SYNTHETIC]
STEADY = steady(REAL)
IN_ORDER = [name for name in REAL if name not in STEADY]
SEEDS = 0, 1
SHIFTED = "letter", "pendigits", "satellite", "tennessee"
QUIET_INTERVAL = 10_000  # rows from one false alert to the next, which gives enough to count
JOSTLE = 1.5
LAYOUT = {"_TOTAL", "_COUNT", "_LABELLED", "_MOST_BUCKETS"}  # these are places, or powers of two


def geometric_error(scores):
    return f"{np.exp(np.log(scores['error'].clip(FLOOR).to_numpy()).mean()):.2f}"


def total_of(column):
    return lambda scores: f"{scores[column].sum():.0f}"


alerts = total_of("alerts")


def worst(column):
    return lambda scores: f"{scores[column].max():.1f}"


def median(column):
    return lambda scores: f"{scores[column].median():.1f}"


def mean(column):
    return lambda scores: f"{scores[column].mean():.1f}"


# What is measured: on which streams, under which regime, and how it is summed up.
ERROR = "Error, `asked`, %", "real", "asked", geometric_error
STEADY_ERROR = "Error, `asked`, steady streams, %", "steady", "asked", geometric_error
DRIFT_ERROR = (
    "Wrong labels, `delayed`, streams in time order, %",
    "in order",
    "delayed",
    mean("wrong"),
)
DRIFT_ALERTS = "Alerts, `delayed`, streams in time order", "in order", "delayed", alerts
DRIFT_FPR = "Worst FPR, `delayed`, streams in time order, %", "in order", "delayed", worst("FPR")
ALONE_FPR = "FPR, `unlabelled`, streams in time order, %", "in order", "unlabelled", mean("FPR")
FOUND = "Classes found, `named`", "steady", "named", total_of("classes_found")
LAG = "Rows before the alert, `named`", "steady", "named", median("rows_to_discovery")
PURITY = "Purity of groups, `unlabelled`, %", "steady", "unlabelled", mean("purity")
ALERTS = "Alerts, `unlabelled`", "steady", "unlabelled", alerts
QUIET = "Alerts, `quiet`", "quiet", "quiet", alerts
REVIEWED = "Error, `reviewed`, steady streams, %", "steady", "reviewed", geometric_error
SHIFT = "Alerts, when three columns shift", "shifted", "asked", alerts
CREEP = "Alerts, when one column creeps", "creeping", "quiet", alerts
ONE_CREEPS = "Alerts, when a column of one class creeps", "one creeping", "quiet", alerts
FLOOD = "FNR of a flood at the front of such a class, %", "flooded", "unlabelled", mean("FNR")
SHARES = "Alerts, when a kind of normal row grows commoner", "commoner", "quiet", alerts
SMALL = "FPR on scikit-learn's digits, `asked`, %", "digits", "asked", mean("FPR")
GAP = "Gap of confidence, `asked`, points", "real", "asked", mean("gap")


def tuned(**numbers):
    return nullcontext({"method": Exemplar(tuning=Tuning(**numbers))})


def replaced(name, value):
    return patch(f"{exemplar.__name__}.{name}", value)


def gives(name, result):
    return replaced(name, lambda *_: result)


def recompiled(**steps):
    """Replaces steps of kernels, named as `module__step`, before any has been compiled."""
    stack = ExitStack()
    for name, function in steps.items():
        stack.enter_context(replaced(name.replace("__", ".", 1), inlined(function)))
    return stack


def _alone(graph, found, scratch, vote, row):
    add_neighbours_votes(graph, np.int64(0), scratch, vote, row)


def _everybody(memory, place):
    members = memory.members(place)
    return members[memory.rows["label"][members] < 0]


def _every_neighbour(graph, found, own, scratch):
    for place in range(found):
        scratch.queue[QUEUE - BALL + place] = scratch.near[place]
    return found


NO_SPREADING = partial(
    recompiled,
    judging__add_neighbours_votes=_alone,
    spreading__add_neighbours_votes=_alone,
    learning__spread_from=lambda graph, slot, found, scratch: None,
)
NO_FAVOUR = partial(recompiled, judging__favour_newcomers=lambda graph, found, scratch, row: False)
NONE_ORDINARY = partial(recompiled, scanning___is_ordinary=lambda graph, surprise: False)
NOT_WARY = partial(recompiled, scanning___fastest_growth=lambda graph, window: 0.0)
BOTH_SIDES = partial(recompiled, scanning___keep_own_side=_every_neighbour)
NO_STRANGENESS = replaced("novelty._strangeness", lambda *given: np.zeros(given[2]))
KEEPER = "grouping.GroupKeeper"
RULES = [
    ("The learned embedding", ERROR, nullcontext({"embedding": "identity"})),
    ("The second opinion", ERROR, nullcontext({"method": Exemplar(opinion=NoOpinion())})),
    ("Labels spread", ERROR, NO_SPREADING),
    ("Newer labels count for more", DRIFT_ERROR, tuned(recency=0)),
    ("A class that began lately counts for more", STEADY_ERROR, NO_FAVOUR),
    ("Some requests are drawn at random", GAP, tuned(audits=0)),
    ("A name labels few of its group", REVIEWED, replaced("answers.representatives", _everybody)),
    ("Strangeness is evidence", LAG, tuned(tilt=0)),
    ("Strange rows weigh less in their class's arrivals", FOUND, tuned(typicality=0)),
    ("Real classes earn false alerts", FOUND, tuned(earnings=0)),
    ("A cluster keeps to its core", QUIET, replaced(f"{KEEPER}._core", lambda _, rows: rows)),
    ("A group drops strays", PURITY, replaced(f"{KEEPER}._without_strays", lambda _, rows: rows)),
    ("An alert needs strange rows", SHARES, NONE_ORDINARY),
    ("Strangeness is judged within a class", QUIET, NO_STRANGENESS),
    ("A class that holds most rows has subclasses", SHARES, gives("warm_up.divide", None)),
    ("An open group is scanned by itself", ALERTS, BOTH_SIDES),
    ("An exact search confirms an alert", QUIET, gives(f"{KEEPER}._is_confirmed", True)),
    ("It allows for misjudged rows", SHARES, NOT_WARY),
    ("A mixed group splits", PURITY, gives("grouping.halves", (None, 0))),
    ("Clusters that began together join", ALERTS, gives(f"{KEEPER}._same_class", -1)),
    ("So do those that differ as classes vary", ALERTS, gives("grouping.differ_as_usual", False)),
    ("One around a first label is a side", SMALL, gives(f"{KEEPER}._first_label_beside", -1)),
    ("Earlier clusters hold an alert back", DRIFT_FPR, gives("gate.Gate.stands_out", True)),
    ("The warm-up's do", DRIFT_FPR, gives("warm_up.find_known_clusters", 0)),
    ("Unanswered ones do", ALONE_FPR, gives("gate._unanswered", 0)),
    ("Alerts in a flood wait", DRIFT_ALERTS, gives("grouping.rows_needed", 0)),
    ("A class that moves as a whole is drift", ONE_CREEPS, gives("gate.has_drifted", False)),
    ("A group that does stays one group", ONE_CREEPS, gives("grouping.has_moved_to", False)),
    ("Drift that outgrows its class is not", FLOOD, gives("grouping.has_swollen", False)),
    ("A move of all classes is drift", SHIFT, gives("gate.all_have_moved", False)),
    ("So is a slow one", CREEP, gives("gate.all_have_crept", False)),
]  # fmt: skip


def shifted(scenario):
    """Its first 6,000 rows. From the 4,500th, three columns are three deviations higher."""
    table, is_late = scenario.table[:6000], pl.int_range(pl.len()) >= 4500
    moved = (pl.col(name) + is_late * 3 * table[name].std() for name in table.columns[:3])
    return replace(scenario, table=table.with_columns(moved), labels=scenario.labels[:6000])


def creeping(scenario, column, one_class):
    """After the warm-up, one column rises steadily by about eight deviations."""
    table, name = scenario.table, scenario.table.columns[column]
    ramp = (pl.int_range(pl.len()) - scenario.warm_up).clip(0) / pl.len()
    ramp *= pl.Series(scenario.labels == scenario.labels[0]) if one_class else 1
    return replace(scenario, table=table.with_columns(pl.col(name) + 8 * ramp * table[name].std()))


def flooded(scenario):
    """It ends in 1,000 rows of a new class, each a blend of two of its first class's latest."""
    rows = scenario.table.filter(scenario.labels == scenario.labels[0])[-50:].to_numpy()
    random = np.random.default_rng(0)
    flood = pl.DataFrame(random.choice(rows, (2, 1000)).mean(axis=0), scenario.table.columns)
    table = pl.concat([scenario.table, flood], how="vertical_relaxed")
    return replace(scenario, table=table, labels=np.append(scenario.labels, ["flood"] * 1000))


def commoner(scenario):
    """All its rows are one class. Half of its kinds are five times rarer in its first half."""
    rows, kinds = np.arange(len(scenario)), np.unique(scenario.labels, return_inverse=True)[1]
    kept = rows[(kinds % 2 == 0) | (rows % 5 == 0) | (2 * rows >= len(rows))]
    labels = np.full(len(kept), "normal", object)
    return replace(scenario, table=scenario.table[kept], labels=labels)


@cache
def scenarios(data, kind):
    if kind == "digits":
        table, labels = load_digits(return_X_y=True)
        return [make_scenario(table, labels, seed=n, shuffle=True, warm_up=300) for n in range(30)]
    if kind == "shifted":
        return [shifted(streams.load_quiet(data, name, n)) for name in SHIFTED for n in SEEDS]
    if kind in ("creeping", "one creeping"):
        return [
            creeping(streams.load_quiet(data, name, seed, ROWS), seed, kind == "one creeping")
            for name in SHIFTED
            for seed in range(4)
        ]
    if kind == "flooded":
        return [flooded(each) for each in scenarios(data, "one creeping")]
    if kind == "commoner":
        return [commoner(streams.load_quiet(data, name, n, ROWS)) for name in STEADY for n in SEEDS]
    if kind == "quiet":
        return [streams.load_quiet(data, name, seed, ROWS) for name in STEADY for seed in range(6)]
    names = {"real": REAL, "steady": STEADY, "in order": IN_ORDER}[kind]
    seeds = range(4) if kind == "steady" else SEEDS
    return [streams.load(data, name, seed, ROWS) for name in names for seed in seeds]


def jostle(seed):
    """Before any kernel is compiled, since that freezes its constants. Says how many there are."""
    random, changes = np.random.default_rng(seed), 0
    for path in sorted(name for name in sys.modules if name.startswith(f"{exemplar.__name__}.")):
        for name, value in vars(module := sys.modules[path]).items():
            if name.startswith("_") and name not in LAYOUT and isinstance(value, int | float):
                factor = JOSTLE ** random.choice([-1, 1])
                is_near_one = 0.5 < value < 1.5 and value != 1  # then its distance from 1 counts
                changed = 1 + (value - 1) * factor if is_near_one else value * factor
                setattr(module, name, round(changed) if type(value) is int else float(changed))
                changes += 1
    return changes


def run(data, kind, regime, **options):
    seeds = count()
    if kind == "quiet":
        options["false_alert_interval"] = QUIET_INTERVAL
    return score(scenarios(data, kind), regime, lambda: default(seed=next(seeds), **options))


def without(data, number):
    """The measure of one of `RULES`, with the rule switched off."""
    _, (_, kind, regime, total), switched_off = RULES[number]
    with switched_off() if isinstance(switched_off, partial) else switched_off as options:
        return total(run(data, kind, regime, **options if isinstance(options, dict) else {}))


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--jostle", type=int, metavar="SEED")
    parser.add_argument("--rule", default="", help="only the rules that match this pattern")
    arguments = parser.parse_args()
    usual = cache(partial(run, arguments.data))
    if arguments.jostle is not None:
        heading("Measure", f"With {jostle(arguments.jostle)} constants changed")
        for title, kind, regime, total in (ERROR, DRIFT_FPR, FOUND, QUIET):
            show(title, total(usual(kind, regime)))
        return
    heading("Rule", "Measure", "With", "Without")
    for number, (rule, (title, kind, regime, total), switched_off) in enumerate(RULES):
        if re.search(arguments.rule, rule):
            call = in_new_process if isinstance(switched_off, partial) else operator.call
            show(rule, title, total(usual(kind, regime)), call(without, arguments.data, number))


if __name__ == "__main__":
    main()
