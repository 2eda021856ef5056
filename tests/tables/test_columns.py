import numpy as np
import pandas as pd
import polars as pl
import pytest

from novelstream.tables.columns import infer_columns, summarise
from novelstream.tables.tables import as_frame

ROWS = np.arange(400)
NOISE = np.random.default_rng(0).normal(size=400)
SHUFFLED = np.random.default_rng(0).permutation(400)


def spelled(number):
    return "".join(chr(ord("k") + int(digit)) for digit in str(number))


def kinds(**columns):
    frame = as_frame(pd.DataFrame(columns))
    return [column.kind for column in infer_columns(frame)]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("size", ["1.5", "n/a", "Infinity", " 7 "] * 100, "number"),
        ("answer", ["yes", "No"] * 200, "number"),
        ("level", ROWS // 20 * 10 + NOISE, "number"),  # a warm-up sorted by class
        ("hour", ROWS % 24, "number"),
        ("heat_index", SHUFFLED % 90, "number"),
        ("response_time", abs(NOISE), "number"),
        ("grade", pd.Categorical([3, 1, None, 2] * 100), "category"),
        ("sensor_id", SHUFFLED % 30, "category"),
        ("city", ["New York", "Rio de Janeiro"] * 200, "category"),
        ("request", [f"/users/{row}/posts" for row in SHUFFLED], "text"),
        ("message", [f"user {row} logged in from home" for row in SHUFFLED], "log"),
        ("msg", ["cache warmed", "request served"] * 200, "log"),
        ("message", [f"my {spelled(row)} will not start today" for row in SHUFFLED], "text"),
        ("what", [f"10:00:{row % 60:02} {spelled(row)} is up" for row in ROWS], "log"),
        ("calls", ["open read read close " * 5] * 400, "sequence"),
        ("calls", [[1, 2], []] * 200, "sequence"),
        ("host", ["10.0.0.1", "fe80::1", None, "-"] * 100, "address"),
        ("w", [f"2024-W10-{row // 99 + 1} 10:{row % 60:02}" for row in ROWS], "context"),
        ("time", [f"{row // 99 + 1} марта 2024, 10:{row % 60:02}" for row in ROWS], "context"),
        ("w", [f"2024-03-05 10:{row % 60:02}:00 Pacific Standard Time" for row in ROWS], "time"),
        ("w", ["00:11:22:33:44:55", "10.0.0.1:22"] * 200, "category"),
        ("memory", [f"{row}Mi" for row in SHUFFLED % 90], "number"),
        ("n", SHUFFLED, "id"),
        ("n", SHUFFLED + 20240301101500, "id"),  # not all are times
        ("dst_port", np.where(ROWS % 4, 50_000 + SHUFFLED, 443), "category"),
        ("n", ROWS + 7 * 10**18, "id"),
        ("flowId", pd.array([*(SHUFFLED[1:] + 2**60), None], "Int64"), "id"),
        ("bytes_so_far", np.roll(np.cumsum(abs(NOISE)), 150), "context"),
        ("session_id", [f"s{row // 25}" for row in ROWS], "context"),
        ("session_id", ROWS // 25, "context"),
        ("details", [{f"user{row}": 1} for row in ROWS], "context"),
        ("seen", ["5/7/2017 8:42", "Jul 5 08:42:01"] * 200, "time"),
        ("start", 1.7e9 + ROWS + 5 * NOISE, "time"),
        ("timestamp", [1_700_000_000] * 400, "time"),
        ("seen", [f"05/Mar/2024:10:{row % 60:02}:00 +0000" for row in ROWS], "time"),
        ("load", [f"{value:.1%}" for value in NOISE], "number"),
        ("wait", ["950 ms", "1.2 s", "$1,200.50", "3,5 kg"] * 100, "number"),
        ("pulse", [f"{row} bpm" for row in SHUFFLED % 90], "number"),
        ("reply", ["200 OK", "201 OK", "404 Missing", "200 OK"] * 100, "category"),
        ("street", [f"{row % 90} {spelled(row)}" for row in SHUFFLED], "text"),
        ("w", [f"{row // 99 + 1}. maaliskuuta 2024 9.{row % 60:02}" for row in ROWS], "context"),
        ("lastSeen", 1.7e9 + 60 * SHUFFLED, "time"),
        ("w", [f"05.03.24 10:{row % 60:02}" if row % 3 else "never" for row in ROWS], "context"),
        ("date", [f"03/{row // 99 + 1:02}" for row in ROWS], "context"),
        ("score", [f"03/{row // 99 + 1:02}" for row in ROWS], "category"),
        ("remoteport", [80, 443, 8080, 22] * 100, "category"),
        ("LogonType", [2, 3, 10, 3] * 100, "category"),
        ("network", ["4G", "5G"] * 200, "category"),
        ("dstPort", [80, 443, 8080, 22] * 100, "category"),
        ("id.orig_p", 32768 + 7 * SHUFFLED, "context"),
        ("status_code", [200] * 400, "category"),
        ("support", SHUFFLED % 90, "number"),
        ("body", [f"荷物が{chr(0x4E00 + row)}も届きません" for row in SHUFFLED], "text"),
        ("town", ["北京市", "上海市"] * 200, "category"),
        ("event", [f"login|user={row}|ok" for row in SHUFFLED], "log"),
        ("event", [f"login|{spelled(row)}|ok" for row in SHUFFLED], "text"),
        ("point", [[0.5, 1.0], [2, 0.25]] * 200, "vector"),
        ("point", ["[ 0.5 -1.e-03]", "[2. 3.]"] * 200, "vector"),
        ("point", [f"[0.{row} 0.2 ... 0.3]" for row in ROWS], "context"),
        ("waits", [[0.5], [2.5, 0.25]] * 200, "context"),
        ("nothing", [None, "?"] * 200, "empty"),
    ],
)
def test_the_kind_of_a_column(name, cells, kind):
    assert kinds(**{name: cells}, other=NOISE)[0] == kind


def test_a_lone_column_is_modelled_even_if_sorted_or_unique():
    assert kinds(value=np.sort(NOISE)) == ["number"]
    assert kinds(domain=[f"host{row}.example" for row in ROWS]) == ["text"]


def test_the_likeliest_id_and_clock_are_echoed_and_the_rest_are_context():
    dates = np.datetime64("2024-05-01", "s") + ROWS
    found = kinds(n=ROWS, serial=ROWS + 2 * 10**9, uid=SHUFFLED, seen=dates, other=NOISE)
    assert found == ["context", "context", "id", "time", "number"]


def test_the_summary_says_how_columns_were_read():
    frame = pl.DataFrame({"a": NOISE, "n": ROWS, "b": -NOISE, "protocol": ["tcp", "udp"] * 200})
    assert summarise(infer_columns(frame)).splitlines() == [
        "number: a, b",
        "id (follows the row order, like a counter; not modelled): n",
        "category (2 values): protocol",
    ]


@pytest.mark.parametrize(
    ("columns", "kind"),
    [
        ({"Year": [2024] * 400, "Month": SHUFFLED % 2 + 1, "hour": SHUFFLED % 24}, "context"),
        ({"order_year": [2024] * 400, "orderDayOfMonth": SHUFFLED % 9 + 1}, "context"),
        ({"month": ["March"] * 300 + ["April"] * 100}, "context"),
        ({"year": [2024] * 400}, "context"),
        ({"year": 1990 + SHUFFLED % 30}, "number"),
        ({"hour": ROWS % 24, "day_of_week": ROWS // 24 % 7}, "number"),
        ({"visits_per_day": SHUFFLED % 30, "visits_per_hour": SHUFFLED % 5}, "number"),
        ({"day": abs(NOISE), "hr": 60 + SHUFFLED % 40}, "number"),
    ],
)
def test_a_date_that_is_spread_over_columns_is_not_modelled(columns, kind):
    found = infer_columns(pl.DataFrame(columns | {"level": NOISE}))
    assert [column.kind for column in found] == [kind] * len(columns) + ["number"]
