"""For docs/results/applications.md: `python -m benchmarks.fingerprinting DATA [PART...]`."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.fingerprinting_peers import forest, statistics
from novelstream.applications.traffic import AdaptiveFingerprinter, Fingerprinter, read_traces
from novelstream.applications.traffic.classifier import codes_of, turns

SEEDS = (1, 2, 3)
SETUPS = ("LOC1", "LOC2", "RPI")


def load(data: Path, name: str):
    """The traces, without Tor's unmonitored ones, which were collected differently."""
    traces, index = read_traces(data / "traces" / f"{name}.parquet")
    monitored = (index["label"].cast(str) != "-1").to_numpy()
    return traces[monitored], codes_of(index["label"].to_numpy()[monitored])


def line(*cells) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells) -> None:
    print()
    line(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def spread(values) -> str:
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def closed(data: Path) -> None:
    heading("Accuracy (training/test traces a class)", "Default", "BIND", "P2V", "k-FP-style")
    for title, name, fitted, tested, methods in (
        ("Tor", "tor_wang14", 81, 9, ["validated"]),
        ("Tor", "tor_wang14", 16, 4, ["validated", "bind", "p2v"]),
        ("Voice commands", "voice_commands", 8, 2, ["validated", "bind", "p2v"]),
    ):
        traces, labels = load(data, name)
        features = statistics(traces)
        found = {method: [] for method in ("validated", "bind", "p2v", "forest")}
        for seed in SEEDS:
            turn = turns(labels, np.random.default_rng(seed))
            train, test = turn < fitted, (turn >= fitted) & (turn < fitted + tested)
            for method in methods:
                model = Fingerprinter(method, 1, seed).fit(traces[train], labels[train])
                answers = model.identify(traces[test])["label"].to_numpy()
                found[method].append(np.mean(answers == labels[test]))
            peer = forest(features[train], labels[train], seed)
            found["forest"].append(peer.score(features[test], labels[test]))
        cells = (spread(values) if values else "not run" for values in found.values())
        line(f"{title} ({fitted}/{tested})", *cells)


def open_world(data: Path) -> None:
    """A miss is a known site's trace that is called unknown, or given to another site."""
    traces, sites = load(data, "tor_wang14")
    features = statistics(traces)
    found = {"Default": [], "k-FP-style": [], "Default, by its own `status`": []}
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        labels = random.permutation(100)[sites]
        train = (labels < 50) & (turns(labels, random) < 81)
        truth = labels[~train]
        model = Fingerprinter(seed=seed).fit(traces[train], labels[train])
        ours = model.identify(traces[~train])
        votes = forest(features[train], labels[train], seed).predict_proba(features[~train])
        for results, answers, score in zip(
            found.values(),
            (ours["label"].to_numpy(), votes.argmax(axis=1), ours["label"].to_numpy()),
            (ours["score"].to_numpy(), votes.max(axis=1), None),
            strict=True,
        ):
            known = (ours["status"] == "known").to_numpy()
            if score is not None:
                known = score > np.quantile(score[truth >= 50], 0.95)
            missed = ~known | (answers != truth)
            results.append((missed[truth < 50].mean(), known[truth >= 50].mean()))
    heading("Tor, 50 sites known and 50 unknown", "Misses", "False positives")
    for name, results in found.items():
        line(name, *map(spread, zip(*results, strict=True)))


def drift(data: Path) -> None:
    """Fit on LOC1's first week. Each seed shuffles the traces within every day."""
    path = data / "traces" / "doh_drift.parquet"
    traces, index = read_traces(path)
    days = pl.read_parquet(path).unique("trace_id", maintain_order=True)
    setups = np.array([SETUPS.index(setup) for setup in days["setup"]])
    labels, dates = index["label"].to_numpy(), days["date"].to_numpy()
    warm_up = ((setups == 0) & (dates <= np.datetime64("2018-09-14"))).sum()
    heading("Error, by trigger", *SETUPS, "All", "Labels asked", "Times fired")
    for trigger in ("never", "accuracy", "change"):
        results = []
        for seed in SEEDS:
            order = np.lexsort((np.random.default_rng(seed).random(len(labels)), dates, setups))
            first, later = order[:warm_up], order[warm_up:]
            model = AdaptiveFingerprinter(Fingerprinter(false_match_rate=1, seed=seed), trigger)
            model.fit(traces[first], labels[first])
            answers = model.process(traces[later], labels[later].take)
            wrong = answers["label"].to_numpy() != labels[later]
            errors = [wrong[setups[later] == setup].mean() for setup in range(len(SETUPS))]
            results.append([*errors, wrong.mean(), model.asked / len(later), len(model.triggered)])
        *errors, asked, fired = np.mean(results, axis=0)
        line(trigger, *(f"{error:.3f}" for error in errors), f"{asked:.1%}", f"{fired:.0f}")


if __name__ == "__main__":
    parts = {"closed": closed, "open": open_world, "drift": drift}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
