"""Short made-up streams that pass through the kernels, which are compiled only by being called."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from novelstream.applications.metrics import Monitor
from novelstream.change import ChangeDetector
from novelstream.detector import Detector
from novelstream.errors import InputError
from novelstream.methods import METHODS
from novelstream.runtime.files.feed import FileFeed, Inputs
from novelstream.runtime.models import as_stream
from novelstream.runtime.runner import Runner

_ROWS, _WARM_UP, _ONSET = 6000, 600, 5000  # a fourth class begins at the last of these
_MEMORY = 1000  # rows; it fills, and is rebuilt
_WORDS = np.array(["disk is full", "card was declined", "parcel came late", "reset my password"])


def _table() -> pl.DataFrame:
    random, rows = np.random.default_rng(0), np.arange(_ROWS)
    classes = random.integers(3 + (rows >= _ONSET))
    values = random.normal(size=(_ROWS, 8)) + 8 * np.eye(8)[classes]
    return pl.DataFrame(values).with_columns(
        time=1_700_000_000 + 60 * rows,
        host=random.choice(["a", "b"], _ROWS),
        words=pl.Series(_WORDS[classes]) + " at " + pl.Series(random.permutation(rows)).cast(str),
        label=pl.Series(classes).cast(str),
    )


def _run(model: Any, table: pl.DataFrame, label: str | None = None) -> None:
    """As the commands do, from files that overlap."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("first.jsonl", "second.jsonl")]
        table[: 2 * _WARM_UP].write_ndjson(paths[0])
        table[_WARM_UP:].write_ndjson(paths[1])
        stream, saved = as_stream(model), Path(folder, "model")
        feed = FileFeed(stream, Inputs(paths), saved, lambda _: None, label, _WARM_UP)
        feed.warm_up(_WARM_UP, {})
        Runner(stream, saved, feed, []).run()


def _classify(words: str | None = None, **settings: Any) -> None:
    table = _table().select("words", "label") if words else _table().drop("words")
    detector = Detector(columns={"words": words} if words else None, **settings)
    _run(detector, table[:_ONSET], "label")
    later = table[_ONSET:].drop("label")
    detector.process(later)
    detector = Detector.from_bytes(detector.to_bytes())
    detector.explain(detector.process_one(later.row(0, named=True)).row)
    detector.screen(later)
    detector.map()
    for group in detector.groups[:1]:
        for answer in (detector.dismiss, detector.split, partial(detector.name, label="new")):
            with suppress(InputError):  # log templates cannot be split
                answer(group.id)
                detector.undo()
    detector.learn(later[:1], ["new"])
    detector.rename("new", "0")
    detector.forget("0")


def _watch(kind: Callable[[], Any]) -> None:
    table = _table().drop("words", "label")
    _run(kind(), table)
    _run(kind(), table.select("time", pl.nth(3)))


REHEARSALS: dict[str, Callable[[], None]] = {
    "tables": partial(_classify, memory=_MEMORY),
    "text": partial(_classify, "text", memory=_MEMORY),
    "logs": partial(_classify, "log"),
    "changes": partial(_watch, ChangeDetector),
    "monitor": partial(_watch, Monitor),
}
USUAL = list(REHEARSALS)
REHEARSALS |= {name: partial(_classify, method=name) for name in METHODS if name != "exemplar"}
