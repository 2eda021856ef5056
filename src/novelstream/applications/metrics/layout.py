"""Which columns of a table of metrics say when, where, what and how much."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from novelstream.applications.metrics.gauges import LARGEST
from novelstream.arrays import Floats, Integers, Mask
from novelstream.errors import InputError
from novelstream.io.names import find_column, folded
from novelstream.io.words import MISSING_WORDS
from novelstream.storage.state import Stored
from novelstream.tables.columns import hold_dates
from novelstream.tables.date_parts import date_parts
from novelstream.tables.presence import GapWatch
from novelstream.tables.schema import Schema
from novelstream.tables.times import Clock, are_packed, are_times
from novelstream.tables.values import share_of_numbers
from novelstream.verdicts import MissingColumns

MOST_METRICS = 2_000  # columns; a long table may name any number
MOST_TOGETHER = 64  # metrics of a long table's source that are judged as one

_TIME = re.compile(
    r"_?(\w+_)?(time_?stamp|date_?time)(_\w+)?|(event_|unix_?|sample_)?time(_utc)?|_time|\w+_at"
    r"|date|ds|ts|t|epoch|second|minute|hour|step|tick"
)
_SOURCE = re.compile(
    r"(source|host|instance|machine|server|node|series|device|vm|guest|pod|container|service"
    r"|sensor)_?(name|id)?|\w+_id"
)
_PLACE = re.compile(
    r"region|zone|az|dc|datacenter|site|rack|cluster|namespace|job|app|env(ironment)?"
)
_METRIC = re.compile(r"(metric|measure(ment)?|kpi|counter|variable|field|item)_?(name)?|_*name_*")
_ASIDE = re.compile(  # answers, remarks and row numbers: neither a source nor a measurement
    r"(is_?)?(label|anomal(y|ous)|outlier|attack)s?|class|split|set|phase|unit"
    r"|status|state|health|severity|version|release|build|commit"
    r"|message|note|comment|description|row|index|id|unnamed_0|column_1"
)
_COUNTER = re.compile(r"_total($|\{)")
_TAKING_TURNS = 0.4  # the share of rows at which a source's name changes; a state lasts longer
_IN_ROTATION = 0.9  # the same share, past which it needs no other sign
_STEADIER = 0.8  # how much smaller a metric's steps are within a source than across sources
_JOINER = "\x1f"
_TICKS = {"minute": 60.0, "hour": 3600.0, "step": np.nan, "tick": np.nan, "t": np.nan}  # seconds


class Batch(NamedTuple):
    """A table, read. A series is a source, or in a long table one metric of a source."""

    series: list[str]  # in order of first appearance
    codes: Integers  # each row's place in `series`
    seconds: Floats
    values: Floats  # (rows, metrics)
    echo: dict[str, pl.Series]  # `time`, `source` and `metric`, where the table has them


class Layout(Stored, tag="metrics.layout"):
    """Infers the roles of the warm-up's columns, then reads tables by them.

    Attributes:
        time: The column that orders a source's rows, if any.
        sources: The columns that together name a source.
        metric: In a long table, the column that says what `values[0]` measures.
        values: The measurements.
        left_out: The warm-up's other columns.
        counters: For each metric in the warm-up, whether it is a running total.
        seats_each: How many series share a slot: 1, or a source's metrics in a long table.
    """

    time: str | None
    metric: str | None
    sources: list[str]
    clock: Clock | None
    watch: GapWatch
    values: list[str]
    left_out: list[str]
    counters: dict[str, bool]
    seats_each: int = 1
    _schema: Schema

    def __init__(
        self,
        frame: pl.DataFrame,
        time: str | None = None,
        source: Sequence[str] | None = None,
        metric: str | None = None,
        ignore: Sequence[str] = (),
    ) -> None:
        def find(name: str) -> str:
            return find_column(frame.columns, name, "the warm-up")

        self.time, self.metric = time and find(time), metric and find(metric)
        self.sources = [find(name) for name in source or ()]
        taken = {self.time, self.metric, *self.sources, *map(find, ignore), *date_parts(frame)}
        kinds = {series.name: _kind(series) for series in frame if series.name not in taken}
        clocks = [name for name, kind in kinds.items() if kind == "time"]
        if clocks and not self.time:
            self.time = max(clocks, key=lambda name: frame[name].n_unique())
        self.clock = Clock(frame[self.time]) if self.time else None
        tags = [name for name, kind in kinds.items() if kind == "tag"]
        tags = self._identifying(frame, tags) if source is None else tags
        self.values = [name for name, kind in kinds.items() if kind == "number"]
        if len(filled := [name for name in self.values if frame[name].count()]) < 2:
            self.values = filled  # an empty column does not make one metric into several
        if source is None:
            tags += self._numbered_source(frame, tags)
            self.values = [name for name in self.values if name not in tags]
        self._check_width(frame)
        if len(self.values) == 1 and not self.metric:
            self.metric = next((tag for tag in tags if _METRIC.fullmatch(_word(tag))), None)
        if source is None:
            self.sources = [tag for tag in tags if tag != self.metric]
        used = {self.time, self.metric, *self.sources, *self.values}
        self.left_out = [name for name in frame.columns if name not in used]
        self._schema = Schema(frame[self.values], dict.fromkeys(self.values, "number"))
        self._schema.is_sparse = False
        batch = self.read(frame)
        self.counters = self._find_counters(batch)
        self.seats_each = self._count_together(batch)
        self.watch = GapWatch(self._watched(), self._gaps(batch))

    @property
    def width(self) -> int:
        """How many metrics are judged together."""
        return self.seats_each if self.metric else len(self.values)

    @property
    def tick(self) -> float:
        """The true seconds in one of `Batch.seconds`, or NaN if nothing says."""
        if not (self.time and self.clock):
            return np.nan
        return 1.0 if self.clock.is_dated else _TICKS.get(_word(self.time), 1.0)

    def _count_together(self, batch: Batch) -> int:
        """A source's metrics can be judged together if they take turns, and not if sorted apart."""
        if not self.metric:
            return 1
        rows = pl.DataFrame({"code": batch.codes, "source": batch.echo.get("source", "")})
        code = pl.col("code")
        counts = rows.group_by("source").agg(
            metrics=code.n_unique(), turns=(code.diff() != 0).sum()
        )
        if counts["turns"].sum() < 2 * (counts["metrics"] - 1).sum():
            return 1
        return min(max(counts["metrics"]), MOST_TOGETHER)

    def missing(self, frame: pl.DataFrame, batch: Batch, first_row: int) -> list[MissingColumns]:
        """Take note of the stream's next rows, and report columns that have stopped coming."""

        def new_columns(place: int) -> list[str]:
            known = set(map(folded, [*self._watched(), *self.sources, *self.left_out]))
            cells = frame.row(place, named=True).items()
            return [name for name, cell in cells if cell is not None and folded(name) not in known]

        return self.watch.follow(first_row, self._gaps(batch), new_columns)

    def _watched(self) -> list[str]:
        return [*self.values, *filter(None, [self.time, "/".join(self.sources), self.metric])]

    def _gaps(self, batch: Batch) -> Mask:
        blank = "/" * (len(self.sources) - 1)
        others = [
            cells.is_null() if role == "time" else cells == (blank if role == "source" else "")
            for role, cells in batch.echo.items()
        ]
        return np.column_stack([np.isnan(batch.values), *(gaps.to_numpy() for gaps in others)])

    def read(self, frame: pl.DataFrame, is_next: bool = False) -> Batch:
        """Columns match by name in any letter case. One that is absent counts as empty.

        The stream's next rows, unlike any others, may settle how the clock reads dates.
        """
        names = {folded(name): name for name in frame.columns} | {n: n for n in frame.columns}

        def column(name: str) -> pl.Series:
            found = names.get(name) or names.get(folded(name))
            return frame[found] if found else pl.repeat(None, len(frame), eager=True)

        found = [names.get(name) or names.get(folded(name)) for name in self.values]
        if present := [name for name in dict.fromkeys(found) if name]:
            values = self._schema.read(frame[present]).numbers
        elif len(frame) and not any(folded(n) in names for n in [self.time or "", *self.sources]):
            raise InputError(
                f"the table has none of the warm-up's columns, such as {self.values[0]!r}"
            )
        else:
            values = np.full((len(frame), len(self.values)), np.nan)
        echo, seconds = {}, np.full(len(frame), np.nan)
        if self.time:
            echo["time"] = column(self.time)
        if self.sources:
            keys = _as_key(column(self.sources[0]))
            for name in self.sources[1:]:
                keys = keys + "/" + _as_key(column(name))
            echo["source"] = keys
        else:
            keys = pl.repeat("", len(frame), eager=True)
        if self.metric:
            echo["metric"] = _as_key(column(self.metric))
            keys = keys + _JOINER + echo["metric"]
        series = keys.unique(maintain_order=True)
        codes = keys.cast(pl.Enum(series)).to_physical().to_numpy().astype(np.int64)
        if self.clock:
            seconds = np.array((self.clock.follow if is_next else self.clock.read)(echo["time"]))
        return Batch(series.to_list(), codes, seconds, values, echo)

    def split(self, series: str) -> tuple[str, list[str]]:
        """A series' source, and the names of its metrics."""
        if not self.metric:
            return series, self.values
        source, _, metric = series.rpartition(_JOINER)
        return source, [metric]

    def join(self, source: str, metric: str) -> str:
        """The series that holds a source's metric."""
        return source + _JOINER + metric if self.metric else source

    def is_counter(self, metric: str) -> bool:
        return self.counters.get(metric, bool(_COUNTER.search(metric)))

    def _check_width(self, frame: pl.DataFrame) -> None:
        if not self.values:
            columns = ", ".join(frame.columns[:8])
            raise InputError(f"the warm-up has no column of measurements among: {columns}")
        if len(self.values) > MOST_METRICS:
            raise InputError(f"the table has over {MOST_METRICS:,} metrics; give it in long form")
        if self.metric and len(self.values) > 1:
            raise InputError(
                f"a long table has one column of values, but this has {', '.join(self.values[:5])}"
                "; ignore the others"
            )

    def _identifying(self, frame: pl.DataFrame, tags: list[str]) -> list[str]:
        """The tags that name a series, without those that describe its state.

        Were `ok` and `degraded` two sources, an incident would be a new source, which cannot ring.
        """
        kept = [tag for tag in tags if _names_series(frame[tag])]
        others = [tag for tag in tags if tag not in kept]
        for tag in sorted(others, key=lambda tag: -frame[tag].n_unique()):
            cells = frame[tag].cast(pl.String)
            changes = pl.col(tag).ne_missing(pl.col(tag).shift())
            turns = frame.select((changes.over(kept) if kept else changes).sum()).item()
            if cells.n_unique() == 1:  # perhaps the first source of a file that is sorted by it
                is_name = not kept and cells.str.contains(r"[\d.]").any()
            elif self.time and (moments := frame[[self.time, *kept]].n_unique()) < 0.9 * len(frame):
                is_name = frame[[self.time, *kept, tag]].n_unique() > 1.1 * moments
            else:
                is_sorted = not self.time and turns == cells.n_unique()
                takes_turns = turns > _TAKING_TURNS * len(frame) and _tells_apart(frame, kept, tag)
                is_name = is_sorted or takes_turns or turns > _IN_ROTATION * len(frame)
            kept += [tag] * is_name
        return [tag for tag in tags if tag in kept]

    def _numbered_source(self, frame: pl.DataFrame, tags: list[str]) -> list[str]:
        """A column of whole numbers, if it alone tells apart the rows that share a time."""
        if not self.time or (moments := frame[[self.time, *tags]].n_unique()) > len(frame) / 1.5:
            return []
        for name in self.values if len(self.values) > 1 else ():
            few = (
                frame[name].dtype.is_integer() and frame[name].n_unique() < 2 * len(frame) / moments
            )
            if few and frame[[self.time, *tags, name]].n_unique() > 0.95 * len(frame):
                return [name]
        return []

    def _find_counters(self, batch: Batch) -> dict[str, bool]:
        """A counter rises, or falls to under half when it is reset, and does nothing else."""
        arrival = np.argsort(batch.codes, kind="stable")
        ticks = np.diff(batch.seconds[arrival])[np.diff(batch.codes[arrival]) == 0]
        if (ticks < 0).sum() > max(2, 0.9 * (np.abs(ticks) > 0).sum()):
            raise InputError(f"the rows run newest first; sort them by {self.time!r}")
        # Late rows spoil the order of arrival, and a clock that is set back spoils that of time.
        orders = np.lexsort((batch.seconds, batch.codes)), arrival
        by_time, by_arrival = (self._counters_in(batch, order) for order in orders)
        return {name: found or by_arrival[name] for name, found in by_time.items()}

    def _counters_in(self, batch: Batch, order: Integers) -> dict[str, bool]:
        values, codes = batch.values[order], batch.codes[order]
        values[~(np.abs(values) < LARGEST)] = np.nan
        tallies: dict[str, np.ndarray] = {}
        for code, part in enumerate(np.split(values, np.flatnonzero(np.diff(codes)) + 1)):
            before, after = part[:-1], part[1:]
            resets = (after < before) & (after <= before / 2) & (after >= 0)
            falls = ((after < before) & ~resets) | (after < 0)
            counts = np.sum([after > before, falls, resets], axis=1)
            for name, count in zip(self.split(batch.series[code])[1], counts.T, strict=True):
                tallies[name] = tallies.get(name, 0) + count
        return {
            name: bool(
                falls <= rises / 200
                and resets <= (rises + 10) / 20
                and (rises >= 30 or _COUNTER.search(name))
            )
            for name, (rises, falls, resets) in tallies.items()
        }


def _names_series(tag: pl.Series) -> bool:
    """Going by its name. A place that never varies is where one source is, until it fails over."""
    if _PLACE.fullmatch(word := _word(tag.name)):
        return tag.n_unique() > 1
    return bool(_SOURCE.fullmatch(word) or _METRIC.fullmatch(word)) or word == "id"


def _tells_apart(frame: pl.DataFrame, sources: list[str], tag: str) -> bool:
    """Whether some measurement moves less between rows with the same tag."""
    steps = (
        pl.selectors.numeric().exclude(tag, *sources).cast(pl.Float64).fill_nan(None).diff().abs()
    )
    within = frame.select(steps.over(*sources, tag).mean()).to_numpy()
    across = frame.select((steps.over(sources) if sources else steps).mean()).to_numpy()
    return bool((within < _STEADIER * across).any())


def _word(name: str) -> str:
    return re.sub(r"\W+", "_", folded(name))


def _kind(series: pl.Series) -> str:
    """A column's role: "time", "tag" (part of a series' name), "number" or "aside"."""
    word, dtype, cells = _word(series.name), series.dtype, series.drop_nulls()
    if dtype in (pl.Datetime, pl.Date, pl.Time):
        return "time"
    if _ASIDE.fullmatch(word) and not (word == "id" and cells.n_unique() <= len(cells) / 2):
        return "aside"
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return "aside"
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        sample = cells.cast(pl.String).gather_every(len(cells) // 200 + 1).str.strip_chars()
        sample = sample.filter(~sample.str.to_lowercase().is_in(MISSING_WORDS))
        if len(sample) and are_times(sample) > 0.8:
            return "time"
        if len(sample) and hold_dates(series.name, sample):
            return "aside"
        if share_of_numbers(sample.to_list()) < 0.5:
            varied = cells.n_unique() > max(10, len(cells) / 2)
            named = _SOURCE.fullmatch(word) or _METRIC.fullmatch(word)
            return "aside" if varied and (not named or word.endswith("_id")) else "tag"
    if len(cells) and (
        _TIME.fullmatch(word) or (dtype.is_integer() and are_packed(cells.to_numpy()))
    ):
        return "time"
    if not dtype.is_float() and (_SOURCE.fullmatch(word) or word == "id"):
        serial = word.endswith("_id") and cells.n_unique() > max(10, len(cells) / 2)
        return "aside" if serial else "tag"
    return "number"


def _as_key(series: pl.Series) -> pl.Series:
    """One spelling, so that 7, 7.0 and " 7" name the same source."""
    if series.dtype.is_nested():
        raise InputError(f"column {series.name!r} names a source, so it cannot hold lists")
    text = series.cast(pl.String).fill_null("")
    return text.str.strip_suffix(".0") if series.dtype.is_float() else text.str.strip_chars()
