"""Read a table of any supported format, a batch at a time, from a file or standard input."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

import polars as pl
from scipy.sparse import csr_array

from novelstream.errors import InputError, naming
from novelstream.io.labels import read_labels
from novelstream.io.names import find_column
from novelstream.io.readers.cells import Typer
from novelstream.io.readers.formats import LIBSVM, Format, choose_format
from novelstream.io.readers.opened import Opened
from novelstream.io.readers.source import Source, refuse
from novelstream.io.readers.sparse import INDICES, VALUES, Spreader, to_matrix
from novelstream.io.records import as_json, check_size, refolded


class Reader:
    """One pass over a file, or over standard input if `source` is `-`.

    Columns named in `text` are left as written, and those in `numbers` always come as numbers.
    Both match in any letter case, and come back in the caller's spelling. `while_idle` is called
    ten times a second while a pipe stays silent. `open_source` may give a subclass of `Source`.

    Attributes:
        on_broken_line: Raises the error that it gets. Set one that returns, to pass lines over.
    """

    assembles = False  # whether a row is made of many records, as a flow is of packets

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        text: Collection[str] = (),
        numbers: Collection[str] = (),
        encoding: str | None = None,
        while_idle: Callable[[], None] | None = None,
        open_source: Callable[..., Source] = Source,
    ) -> None:
        self.name = "standard input" if str(source) == "-" else str(source)
        self._typer = Typer()
        self._typer.declare(text, numbers)
        self.unreadable = self._typer.unreadable
        self._spreader = Spreader()
        self.format: Format | None = None
        try:
            self._source = open_source(str(source), while_idle)
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}") from error
        self.rereadable = str(source) != "-" and self._source.size is not None
        self.on_broken_line: Callable[[InputError], None] = refuse
        self._encoding, path = encoding, self.name if self.rereadable else None
        self._opened = Opened(self._source, self._typer, path, lambda e: self.on_broken_line(e))
        self._frames = self._parse()
        self._left_over: list[pl.DataFrame] = []

    @property
    def fraction(self) -> float | None:
        """How much has been read, from 0 to 1, or None for a pipe."""
        if self._opened.fraction is None and self._source.size:
            return min(1, self._source.consumed / self._source.size)
        return self._opened.fraction

    @property
    def has_header(self) -> bool:
        """Whether a column that one batch lacks is lacking in all. Known once a row is read."""
        return self.format is None or self.format.has_header

    @property
    def empty_rows(self) -> int:
        """How many rows without any value have been left out."""
        return self._opened.empty_rows

    def take_remarks(self) -> list[str]:
        """What the user should be told about the input, and has not been yet."""
        remarks, self._opened.remarks[:] = list(self._opened.remarks), []
        return [f"{self.name} {remark}" for remark in remarks]

    def expect(self, text: Collection[str], numbers: Collection[str], sparse: bool = False) -> None:
        """Declare more columns, for the rows not yet handed over. `sparse` keeps LIBSVM so."""
        self._typer.declare(text, numbers)
        if sparse:
            self._spreader.wide = True

    def share_marks(self, marks: dict[str, str]) -> None:
        """Read `1,234` as the other readers of `marks` did, unless the file shows otherwise."""
        self._typer.marks = marks

    def take(self, rows: int | None = None) -> pl.DataFrame:
        """The next `rows` rows, or as many as there are, with types that suit them all."""
        with self._naming_errors():
            frames, count, declared = [], 0, set(self._typer.census.whole)
            self._typer.settling = True
            while (rows is None or count < rows) and (frame := self._next()) is not None:
                if rows is not None and count + len(frame) > rows:
                    self._left_over.append(frame[rows - count :])
                    frame = frame[: rows - count]
                frames.append(frame)
                count += len(frame)
            self._typer.settling = False
            for name in sorted(self._typer.census.whole - declared):
                frames = [refolded(frame, name) for frame in frames]
                self._left_over = [refolded(frame, name) for frame in self._left_over]
            return self._typed(joined(frames))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """The remaining rows, as soon as they arrive. No batch is empty."""
        with self._naming_errors():
            while (frame := self._next()) is not None:
                if len(frame):
                    yield self._typed(frame)

    def _next(self) -> pl.DataFrame | None:
        return self._left_over.pop() if self._left_over else next(self._frames, None)

    def _typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.format is LIBSVM and INDICES in frame.columns:
            frame = self._spreader(frame, self._typer.numbers)
        return self._typer.apply(frame, infer=bool(self.format and self.format.untyped))

    def _parse(self) -> Iterator[pl.DataFrame]:
        self.format = choose_format(self._opened, self._encoding)
        yield from self.format.read(self._opened)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            with naming(self.name):
                yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            if getattr(error, "errno", None):  # the system's own; those of Polars have no number
                raise
            cause = str(error).partition("\n")[0]
            raise InputError(f"{self.name}: is damaged or cut short ({cause})") from None


def joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """One table of several batches. A column that has both lists and single values is text."""
    frames = [frame for frame in frames if len(frame)] or frames[-1:]
    names = dict.fromkeys(name for frame in frames for name in frame.columns)
    if any(frame.width < len(names) for frame in frames):
        values = sum(column.count() for frame in frames for column in frame)
        check_size(sum(map(len, frames)), names, values)
    types = {(name, type(dtype)) for frame in frames for name, dtype in frame.schema.items()}
    single = {name for name, kind in types if kind not in (pl.List, pl.Array, pl.Null)}
    if mixed := [name for name, kind in types if kind is pl.List and name in single]:
        frames = [
            frame.with_columns(_as_text(frame[name]) for name in mixed if name in frame.columns)
            for frame in frames
        ]
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True) if frames else pl.DataFrame()


def _as_text(cells: pl.Series) -> pl.Series:
    return pl.Series(cells.name, map(as_json, cells.to_list()), pl.String)


def read_batches(
    source: str | os.PathLike[str], *, text: Collection[str] = (), encoding: str | None = None
) -> Iterator[pl.DataFrame]:
    """The rows of a file as they arrive, in constant memory."""
    return iter(Reader(source, text=text, encoding=encoding))


def read_table(
    source: str | os.PathLike[str], *, text: Collection[str] = (), encoding: str | None = None
) -> pl.DataFrame:
    """A whole file."""
    return Reader(source, text=text, encoding=encoding).take()


def split_labels(
    frame: pl.DataFrame, label: str | None, source: object
) -> tuple[pl.DataFrame | csr_array, pl.Series | None]:
    """What a `Detector` takes: the table without its `label` column, and the labels if any."""
    if label is None:
        return as_table(frame, source), None
    label = find_column(frame.columns, label, source)
    return as_table(frame.drop(label), source), read_labels(frame[label], source)


def as_table(frame: pl.DataFrame, source: object) -> pl.DataFrame | csr_array:
    """The frame itself, or a matrix if it holds wide sparse rows."""
    if INDICES not in frame.columns:
        return frame
    if others := [name for name in frame.columns if name not in (INDICES, VALUES, "label")]:
        raise InputError(
            f"{source}: wide sparse data can hold only numbers and the labels, not {others[0]!r}"
        )
    return to_matrix(frame)
