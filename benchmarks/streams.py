"""The labelled streams that results are quoted on."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer

from novelstream.evaluation import Scenario, drifting_rbf, make_scenario
from novelstream.evaluation.scenarios import make_quiet_scenario

REAL = (
    "activities",
    "adfa_ld",
    "authors",
    "cicids2017",
    "covtype",
    "gas_drift",
    "insects",
    "kdd99",
    "letter",
    "nsl_kdd",
    "pendigits",
    "satellite",
)
TEXTS = {"authors", "banking", "clinc"}
SYNTHETIC = {"syn1": 0.002, "syn2": 0.003}  # the speed of drift
NAMES = (*REAL, *SYNTHETIC)
# The default method was designed on the first, and nothing in it was chosen on the second.
TUNING = (*sorted([*REAL, "banking", "rialto", "tennessee"]), *SYNTHETIC)
CONFIRMATION = ("anuran", "avila", "clinc", "rt_iot", "unsw_nb15", "wall_robot", "wisdm")
WIDE = "packet_ngrams"  # not among `NAMES`: see `packet_ngrams`
ROWS = 100_000
_ATTACKS_AS_RECORDED = {"cicids2017", "kdd99"}
_RECORDED = ("activities", "gas_drift", "insects", "rialto", "unsw_nb15", "wall_robot", "wisdm")
CHRONOLOGICAL = {*_RECORDED, *_ATTACKS_AS_RECORDED, *SYNTHETIC}


def packet_ngrams(data: Path) -> tuple[csr_array, pl.Series]:
    """Shaped like the Packets of Mustafa et al.: 28 classes, 6,000 columns, about 5,600 rows.

    A row is the encrypted DNS traffic of one visit to a site, and a column counts one run of up
    to three packet sizes. The sites are those with most visits, and each gives at most 200.
    """
    packets = pl.scan_parquet(data / "traces" / "doh_drift.parquet")
    sizes = pl.col("signed_size").cast(pl.String).str.join(" ")
    visits = packets.group_by("trace_id", "label").agg(sizes).sort("trace_id").collect()
    sites = visits["label"].value_counts().sort("count", "label", descending=True)["label"][:28]
    visits = visits.filter(pl.col("label").is_in(sites.implode()))
    visits = visits.group_by("label", maintain_order=True).head(200)
    counter = CountVectorizer(token_pattern=r"\S+", ngram_range=(1, 3), max_features=6000)
    return csr_array(counter.fit_transform(visits["signed_size"])), visits["label"]


def load(data: Path, name: str, seed: int = 0, max_rows: int = ROWS) -> Scenario:
    """One of `NAMES` or `WIDE`, from the folder with streams/. `seed` sets order and late classes.

    Under a lower `max_rows`, recorded attacks are thinned evenly, so that all still arrive.
    """
    random = np.random.default_rng(seed)
    if name == WIDE:
        return make_scenario(
            *packet_ngrams(data), name=name, seed=random, shuffle=True, max_rows=max_rows
        )
    if name in SYNTHETIC:
        table = drifting_rbf(max_rows, SYNTHETIC[name], seed=random)
    else:
        table = pl.read_parquet(data / "streams" / f"{name}.parquet")
    if name in _ATTACKS_AS_RECORDED and (rows := min(len(table), ROWS)) > max_rows:
        table = table[np.linspace(0, rows - 1, max_rows).astype(int)]
    return make_scenario(
        table,
        name=name,
        seed=random,
        shuffle=name not in CHRONOLOGICAL,
        hold_back=0 if name in _ATTACKS_AS_RECORDED else 0.5,
        max_rows=max_rows,
    )


def load_quiet(data: Path, name: str, seed: int = 0, max_rows: int = ROWS) -> Scenario:
    """A stream that is not chronological, shuffled, with no class that its warm-up lacks."""
    table = pl.read_parquet(data / "streams" / f"{name}.parquet")
    return make_quiet_scenario(table, name=name, seed=seed, shuffle=True, max_rows=max_rows)
