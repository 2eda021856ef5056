"""For docs/results/applications.md: `python -m benchmarks.zero_day DATA [PART...]`."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks import streams
from benchmarks.fingerprinting import heading, line
from novelstream import Detector
from novelstream.applications.syscalls import call_settings
from novelstream.applications.traffic import Bind, FlowReader, read_packets, read_traces
from novelstream.evaluation import Scenario, make_scenario, measure, replay
from novelstream.io.readers import read_table
from novelstream.verdicts import NovelClass

ADFA_TRAINING = 833
SEEDS = range(5)  # one early alert, raised or missed, can double what a run finds
CLEAN_PACKETS = 4600  # at the start of the capture with the fake command


def alerts_of(detector: Detector, table: pl.DataFrame) -> list[NovelClass]:
    return [event for event in detector.process(table).events if event.kind == "novel_class"]


def modbus(data: Path) -> None:
    """A flow is an attack's if one of its packets is, and an alert is if most of its flows are."""
    clean = data / "attacks" / "modbus_send_a_fake_command.pcap"
    end = read_packets(clean)["time"].dt.cast_time_unit("us")[CLEAN_PACKETS]
    baseline = FlowReader(clean).take().filter(pl.col("start") < end)
    heading("Modbus capture", "Flows", "Of attacks", "Alerts on those", "On benign flows")
    for path in sorted(clean.parent.glob("modbus_*.pcap")):
        flows, labels = FlowReader(path).take(), pl.read_csv(path.with_suffix(".labels.csv"))
        packets = read_packets(path).filter(labels["attack"] == 1)
        ends = set(packets["source", "source_port", "destination", "destination_port"].rows())
        keys = flows["client", "client_port", "server", "server_port"].rows()
        is_attack = np.array([key in ends or (*key[2:], *key[:2]) in ends for key in keys])
        alerts = alerts_of(Detector().fit(baseline), flows)
        true = sum(is_attack[alert.rows].mean() > 0.5 for alert in alerts)
        line(f"`{path.stem}`", f"{len(flows):,}", is_attack.sum(), true, len(alerts) - true)


def zeek(data: Path) -> None:
    table = read_table(data / "attacks" / "zeek_dns.log")
    heading("Zeek's `dns.log`", "Alerts", "Groups that are questions")
    for seed in range(3):
        detector = Detector(seed=seed).fit(table[:1000])
        alerts = alerts_of(detector, table[1000:])
        asked = sum(question.group >= 0 for question in detector.questions)
        line(f"Seed {seed}", len(alerts), asked - len(detector.groups))


def stide(normal: list[str], traces: list[str], length: int = 6) -> list[float]:
    """The share of each trace's windows that no normal trace has (Forrest et al., 1996)."""

    def windows(trace):
        calls = trace.split()
        return list(zip(*(calls[skip:] for skip in range(length)), strict=False))

    known = {window for trace in normal for window in windows(trace)}
    return [np.mean([window not in known for window in windows(trace)]) for trace in traces]


def adfa(data: Path) -> None:
    """The file is sorted by class, and scores depend on order, so it is also shuffled."""
    table = pl.read_parquet(data / "streams" / "adfa_ld.parquet").rename({"trace": "calls"})
    normal, later = table[:ADFA_TRAINING].drop("label"), table[ADFA_TRAINING:].drop("label")
    is_attack = (table["label"][ADFA_TRAINING:] != "normal").to_numpy()
    order = np.random.default_rng(0).permutation(len(later))
    settings = call_settings() | {"columns": {"calls": "sequence"}}
    ours, plain = Detector(**settings).fit(normal), Detector().fit(normal)
    scores = {
        "STIDE, windows of 6": np.array(stide(normal["calls"], later["calls"])),
        "`call_settings()`, each trace alone": ours.screen(later).novelty,
        "The same, as a stream in the file's order": ours.process(later).novelty,
        "The same, shuffled": ours.fit(normal).process(later[order]).novelty[order.argsort()],
        "Plain `Detector()`, each trace alone": plain.screen(later).novelty,
    }
    heading("ADFA-LD, normals only", "AUROC", "Attacks caught at 5% false positives")
    for name, score in scores.items():
        caught = np.mean(score[is_attack] > np.quantile(score[~is_attack], 0.95))
        line(name, f"{roc_auc_score(is_attack, score):.3f}", f"{caught:.0%}")


def cicids(data: Path) -> None:
    """A family's alert is the first whose members are mostly of it, before any of its labels."""
    scenario = streams.load(data, "cicids2017")
    run = replay(Detector(), scenario, "delayed")
    early, waits = set(scenario.labels[: scenario.warm_up]), []
    heading("`cicids2017` family", "Rows", "Its rows before the alert")
    for family, rows in Counter(scenario.labels).items():
        if rows < 500 or family == "BENIGN":
            continue
        alert = next((each for each in run.alerts if each.is_true and each.label == family), None)
        wait = np.sum(run.truth[: alert.row + 1] == family) if alert else np.inf
        waits += [] if family in early else [wait]
        line(
            family, f"{rows:,}", "in the warm-up" if family in early else wait if alert else "none"
        )
    line("**Median**", "", f"{np.median(waits):.0f}")
    benign = sum(alert.label == "BENIGN" for alert in run.alerts)
    print(f"\nAlerts in all: {len(run.alerts)}, of which {benign} were mostly benign rows.")


def thinned(data: Path, seed: int) -> Scenario:
    """All the normal rows, and random attacks to make one row in twenty; normals warm up."""
    table, random = (
        pl.read_parquet(data / "streams" / "nsl_kdd.parquet"),
        np.random.default_rng(seed),
    )
    is_normal = (table["label"] == "normal").to_numpy()
    warm_up, normal = np.split(random.permutation(np.flatnonzero(is_normal)), [3000])
    attacks = random.choice(np.flatnonzero(~is_normal), len(normal) // 19, replace=False)
    rows = np.append(warm_up, random.permutation(np.append(normal, attacks)))
    return make_scenario(table[rows], shuffle=False, hold_back=0, warm_up=len(warm_up))


def nsl_kdd(data: Path) -> None:
    heading(
        "`nsl_kdd`, thinned",
        "Families found, of those with 20 rows or more",
        "Of all",
        "Alerts of normal rows per 10,000",
        "Repeated or mixed alerts per 10,000",
    )
    for seed in range(3):
        run = replay(Detector(seed=seed), thinned(data, seed), "named")
        sizes = Counter(run.truth[run.truth != "normal"])
        large = {family for family, rows in sizes.items() if rows >= 20}
        found = {alert.label for alert in run.alerts if alert.is_true}
        false = sum(alert.label == "normal" for alert in run.alerts)
        rates = np.array([false, len(run.alerts) - false - len(found)]) * 1e4 / len(run.truth)
        counts = f"{len(found & large)} of {len(large)}", f"{len(found)} of {len(sizes)}"
        line(f"Seed {seed}", *counts, *(f"{rate:.1f}" for rate in rates))


def dns_sites(data: Path, sites: int = 40) -> list[Scenario]:
    """BIND counts of one device's encrypted DNS, with half the sites held back."""
    path = data / "traces" / "doh_drift.parquet"
    traces, index = read_traces(path)
    setups = pl.read_parquet(path).unique("trace_id", maintain_order=True)["setup"]
    kept = ((setups == "RPI") & (index["label"] < sites)).to_numpy()
    counts = Bind(size_step=1).counts(traces[kept])
    counts = counts[:, np.unique(counts.indices)]
    labels = index["label"].filter(kept)
    return [make_scenario(counts, labels, seed=n, shuffle=True, hold_back=0.5) for n in SEEDS]


def mean_rates(settings: dict, scenarios: list[Scenario]) -> str:
    runs = [measure(replay(Detector(**settings), each, "delayed")) for each in scenarios]
    return " / ".join(f"{np.mean([run[k] for run in runs]):.1f}" for k in ("FPR", "FNR", "ERR"))


def published(data: Path) -> None:
    players = {
        "DXMiner": {"method": "dxminer"},
        "DXMiner + autoencoder": {"method": "dxminer", "embedding": "autoencoder"},
        "Default": {},
    }
    columns = [streams.load(data, "adfa_ld", seed) for seed in SEEDS], dns_sites(data)
    heading("FPR / FNR / ERR, %", "System-call n-grams", "BIND counts")
    for name, settings in players.items():
        line(name, *(mean_rates(settings, scenarios) for scenarios in columns))


if __name__ == "__main__":
    parts = {each.__name__: each for each in (modbus, zeek, adfa, cicids, nsl_kdd, published)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
