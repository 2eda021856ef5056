"""Every kind of table and of column, through a whole `Detector`."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from novelstream import Detector, InputError
from tests.streams import alerts, blobs, flagged, with_new_class

NAMED = {
    "pandas": pl.DataFrame.to_pandas,
    "nullable pandas": lambda frame: frame.to_pandas().convert_dtypes(),
    "Arrow-backed pandas": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "shuffled index": lambda frame: frame.to_pandas().set_axis(range(len(frame), 0, -1)),
    "Arrow table": pl.DataFrame.to_arrow,
    "Arrow batch": lambda frame: frame.rechunk().to_arrow().to_batches()[0],
    "mappings": pl.DataFrame.to_dicts,
    "pandas mappings": lambda frame: frame.to_pandas().convert_dtypes().to_dict("records"),
    "generator": lambda frame: frame.iter_rows(named=True),
}
POSITIONAL = {
    "array": np.asarray,
    "Fortran order": np.asfortranarray,
    "big-endian": lambda array: array.astype(">f8"),
    "objects": lambda array: array.astype(object),
    "strings": lambda array: array.astype(str),
    "lists": np.ndarray.tolist,
    "masked": lambda array: np.ma.array(np.nan_to_num(array, nan=-999), mask=np.isnan(array)),
    "numbered pandas": pd.DataFrame,
    "csr_matrix": sparse.csr_matrix,
    "coo_array": sparse.coo_array,
}


def mixed(table, first=0):
    """The table with a column of every other type, most of them with gaps."""
    random, size = np.random.default_rng(first), len(table)
    number = pl.int_range(first, first + size)
    start = pl.datetime(2024, 5, 1, time_zone="Europe/Paris")
    return table.with_columns(
        pl.Series("count", random.integers(5, size=size)),
        pl.Series("flag", random.random(size) < 0.5),
        pl.Series("colour", random.choice(["red", "blue"], size)).cast(pl.Categorical),
        pl.Series("wait", random.integers(9000, size=size)).cast(pl.Duration("ms")),
        pl.Series(
            "price", [decimal.Decimal(f"{cents}.25") for cents in random.integers(9, size=size)]
        ),
        event_id=number + 2**60,
        when=start + pl.duration(seconds=number),
    ).with_columns(pl.when(number % 13 > 0).then(pl.col("x5", "count", "flag", "colour", "wait")))


def said(detector, table):
    verdicts = detector.process(table)
    return verdicts.to_polars().rows(), [alert.rows for alert in alerts(verdicts)]


@pytest.mark.parametrize("convert", NAMED.values(), ids=NAMED)
def test_every_kind_of_named_table_gives_the_same_verdicts(convert):
    (warm_up, known), (table, _) = blobs(300), with_new_class(100, 300)
    warm_up, table = mixed(warm_up), mixed(table, 300)
    plain, converted = Detector().fit(warm_up, known), Detector().fit(convert(warm_up), known)
    kinds = [column.kind for column in converted.columns]
    assert kinds[6:] == ["number", "number", "category", "number", "number", "id", "time"]
    assert said(converted, convert(table)) == said(plain, table)
    assert said(Detector.from_bytes(converted.to_bytes()), table) == said(plain, convert(table))


@pytest.mark.parametrize("convert", POSITIONAL.values(), ids=POSITIONAL)
def test_every_kind_of_array_gives_the_same_verdicts(convert):
    (warm_up, known), (table, _) = blobs(300), with_new_class(100, 300)
    array = table.to_numpy().copy()
    array[7, 5] = table[7, "x5"] = np.nan
    converted = Detector().fit(convert(warm_up.to_numpy()), known)
    assert said(converted, convert(array)) == said(Detector().fit(warm_up, known), table)


@pytest.mark.parametrize(
    "convert",
    [list, np.array, pl.Series, pd.Series, pd.Categorical, lambda x: pl.Series(x).to_arrow()],
)
@pytest.mark.parametrize("labels", [["a", None, "b"], [5, None, -1]])
def test_every_kind_of_label_column(convert, labels):
    assert Detector().fit(np.eye(3), convert(labels)).classes == labels[::2]


def test_every_kind_of_single_row():
    table, labels = blobs(300)
    detector, row = Detector().fit(table, labels), table[:1]
    forms = [row, row.row(0), row.row(0, named=True), row.to_numpy()[0], row.to_pandas().iloc[0]]
    model = detector.to_bytes()
    assert len({Detector.from_bytes(model).process_one(form)[:7] for form in forms}) == 1
    with pytest.raises(InputError, match="one row, not 2"):
        detector.process_one(table[:2])


@pytest.mark.parametrize("name", ["", " ", "*", "^x.*$", "row", "label"])
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_dicts])
def test_a_column_may_have_any_name(name, convert):
    def counted(table, first):
        return pl.DataFrame({name: np.arange(len(table)) + first} | table.to_dict())

    (warm_up, known), (table, _) = blobs(300), blobs(300, seed=1)
    verdicts = (
        Detector().fit(convert(counted(warm_up, 0)), known).process(convert(counted(table, 300)))
    )
    assert verdicts.to_polars()["id"].to_list() == list(range(300, 600))
    assert not alerts(verdicts)


BOOKKEEPING = {
    "counter": lambda rows: rows,
    "countdown": lambda rows: 10**6 - 3 * rows,
    "batch": lambda rows: rows // 25,
    "total": lambda rows: rows * 40.5 + rows % 7,
    "t": lambda rows: 1.7e9 + rows + rows * 7919 % 20,
    "timestamp": lambda rows: 1_700_000_000 + rows // 400,
    "stamp": lambda rows: np.datetime64("2024-05-01", "ms") + rows * 60_000,
    "day": lambda rows: (np.datetime64("2024-05-01") + rows // 1000).astype(str),
    "token": lambda rows: [f"{row * 2654435761 % 2**32:x}z" for row in rows],
    "session_id": lambda rows: [f"s{row // 8}" for row in rows],
    "request_id": lambda rows: rows * 2654435761 % 2**32,
}


# Sorted by class, a batch number climbs and starts again, exactly like an hour of the day.
@pytest.mark.parametrize(
    ("name", "by_class"),
    [(name, False) for name in BOOKKEEPING]
    + [(name, True) for name in BOOKKEEPING if name != "batch"],
)
def test_ids_counters_and_clocks_make_no_row_strange(name, by_class):
    (warm_up, known), (table, labels) = blobs(600), with_new_class(3000, 500)
    cells = pl.Series(name, BOOKKEEPING[name](np.arange(4100)))
    order = np.argsort(known, kind="stable") if by_class else np.arange(600)
    detector = Detector().fit(warm_up.with_columns(cells[:600])[order], known[order])
    assert detector.columns[-1].kind in ("id", "time", "context")
    verdicts = detector.process(table.with_columns(cells[600:]))
    assert (verdicts.status[:3000] == "known").mean() > 0.97
    assert ["x3" in alert.columns for alert in alerts(verdicts)] == [True]
    assert (labels[flagged(verdicts)] == "new").mean() > 0.9


@pytest.mark.parametrize(
    "cells", [[1.0, 2.0, 3.5], ["tcp", "udp"], ["10.0.0.1", "10.0.0.2"], [True, False]], ids=str
)
def test_a_column_may_vanish_and_come_back(cells):
    (warm_up, known), (table, labels) = blobs(600), blobs(900, seed=1)
    detector = Detector().fit(warm_up.with_columns(extra=np.resize(cells, 600)), known)
    for part in (table, table.with_columns(extra=np.resize(cells, 900))):
        verdicts = detector.process(part)
        assert (verdicts.label == labels).mean() > 0.99
        assert (verdicts.status == "known").mean() > 0.95


def test_a_class_told_only_by_a_new_column_can_be_learned():
    detector = Detector().fit(*blobs(600))
    table = blobs(400, ("a",), seed=1)[0]
    (alert,) = alerts(detector.process(table[:200].with_columns(error=pl.lit("timeout"))))
    detector.name(alert.group, "failed")
    assert set(detector.predict(table[200:].with_columns(error=pl.lit("timeout")))) == {"failed"}
    assert set(detector.predict(table[200:])) == {"a"}


def test_a_key_or_a_clock_that_appears_later_is_not_news():
    detector, table = Detector().fit(*blobs(600)), blobs(500, seed=1)[0]
    number = pl.int_range(500)
    table = table.with_columns(
        trace_id=number, sent_time=number + 1.7e9, day=datetime.date(2024, 5, 1)
    )
    assert not alerts(detector.process(table))


def test_a_table_with_none_of_the_columns_is_refused():
    detector = Detector().fit(*blobs(100))
    with pytest.raises(InputError, match="none of the warm-up's columns"):
        detector.process(pl.DataFrame({"other": [1.0]}))


def tokens(labels, random, length=25):
    """Each class draws half its tokens from 30 of its own, and half from 1,000 that all share."""
    own = 1000 + 30 * labels[:, None] + random.integers(30, size=(len(labels), length))
    return np.where(random.random(own.shape) < 0.5, own, random.integers(1000, size=own.shape))


def as_counts(rows):
    places = np.repeat(np.arange(len(rows)), rows.shape[1]), rows.ravel() * 50
    return sparse.coo_matrix((np.ones(rows.size), places), (len(rows), 10**6))


TOKENS = {
    "text": lambda rows: [{"body": " ".join(f"W{token}" for token in row) + "."} for row in rows],
    "sequence": lambda rows: pl.DataFrame({"calls": rows.tolist()}),
    "sparse": as_counts,
}


@pytest.mark.parametrize("kind", TOKENS)
def test_the_whole_loop_on_tokens(kind):
    random = np.random.default_rng(0)
    known, labels = random.integers(3, size=450), random.integers(4, size=800)
    detector = Detector().fit(TOKENS[kind](tokens(known, random)), known)
    assert kind in detector.summary()
    verdicts = detector.process(TOKENS[kind](tokens(labels, random)))
    (alert,) = alerts(verdicts)
    assert (labels[flagged(verdicts)] != 3).sum() <= 0.02 * len(labels)
    assert (labels[alert.rows] == 3).mean() > 0.9
    reason = alert.reasons[0]
    token = int(reason.column) // 50 if kind == "sparse" else int(reason.value[0].strip("w"))
    assert token >= 1000
    detector = Detector.from_bytes(detector.to_bytes())
    detector.name(alert.group, 3)
    assert (detector.predict(TOKENS[kind](tokens(labels, random))) == labels).mean() > 0.95


def test_a_new_network_is_found_and_named_as_one():
    def hosts(table, network, seed):
        last = np.random.default_rng(seed).integers(1, 255, len(table))
        return table.with_columns(source=pl.Series([f"{network}.{host}" for host in last]))

    table = blobs(1400, ("a",))[0]
    detector = Detector().fit(hosts(table[:600], "10.0.1", 0))
    assert not alerts(detector.process(hosts(table[600:1200], "10.0.1", 1)))
    (alert,) = alerts(detector.process(hosts(table[1200:], "8.8.4", 2)))
    assert alert.reasons[0].text == "source is in 8.8.4.0/24 in 100% of rows, against 0%"


def test_kinds_can_be_set():
    table, labels = blobs(300)
    table = table.with_columns(
        port=np.resize([80, 443], 300), note=pl.Series(labels, dtype=pl.String)
    )
    detector = Detector(columns={"port": "category", "note": "context"}).fit(table, labels)
    assert "category (as you set it): port" in detector.summary()
    scores = detector.screen(table).novelty
    respelt = table.with_columns(pl.col("port").cast(pl.String), note=pl.lit("anything"))
    assert (detector.screen(respelt).novelty == scores).all()
    assert (detector.screen(table.with_columns(port=81)).novelty > scores).all()
    for columns, message in [
        ({"prot": "id"}, "no column 'prot'"),
        ({"port": "int"}, "choose from"),
    ]:
        with pytest.raises(InputError, match=message):
            Detector(columns=columns).fit(table, labels)


def test_a_list_that_is_reused_does_not_change_what_is_remembered():
    detector, row = Detector().fit([{"calls": ["open", "read"]}] * 30), {"calls": ["open"]}
    detector.process_one(row)
    row["calls"].append("exec")
    assert detector.recall([0]) == [{"calls": ["open"]}]
