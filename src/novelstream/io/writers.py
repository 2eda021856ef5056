"""Write a table a batch at a time, and events as JSON Lines."""

import gzip
import os
import shutil
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self
from zlib import crc32

import polars as pl
import pydantic_core

from novelstream.errors import InputError
from novelstream.storage.atomic import replacing, sync

_JSON = (".jsonl", ".ndjson", ".json")
_PARQUET = (".parquet", ".pq")
_ARROW = (".arrow", ".feather", ".ipc")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+-]?([0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?)?$"
_PART_BYTES = 1 << 23

Keep = Callable[[int], None]  # is told from which byte on a file is about to be cut or rewritten


class Mark(NamedTuple):
    """How far an output had got."""

    length: int  # bytes, or rows of a Parquet or Arrow file
    checksum: int  # of what came last


class Writer:
    """An output that can be taken up again where `checkpoint` left it, even after a crash."""

    def checkpoint(self) -> Mark:
        """Make what was written durable. Pass the result as `resume` to go on from here."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class TableWriter(Writer):
    def write(self, frame: pl.DataFrame) -> None:
        """Add rows. An empty frame still gives the file its header."""
        raise NotImplementedError


def open_table(
    target: str | os.PathLike[str], resume: Mark | None = None, keep: Keep | None = None
) -> TableWriter:
    """A writer for the format that the suffix names: CSV by default, and for `-`."""
    path = Path(target)
    if path.suffix.lower() in _PARQUET + _ARROW:
        return _ColumnarWriter(path, resume, keep)
    return _TextWriter(path, resume, keep)


def write_table(target: str | os.PathLike[str], frame: pl.DataFrame) -> None:
    """Write a whole table."""
    with open_table(target) as writer:
        writer.write(frame)


def to_csv(frame: pl.DataFrame) -> bytes:
    """A whole table for a spreadsheet, which needs the mark to read it as UTF-8."""
    return _for_spreadsheets(frame).write_csv(include_bom=True).encode()


def to_json(value: Any) -> bytes:
    """Strict JSON on one line: dates as ISO 8601, and null for a number that is not finite."""
    return pydantic_core.to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


class ChangedError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: has changed since the last run wrote it; choose another file")


class _Appender(Writer):
    """Bytes to a file or to standard output, flushed at once for whoever is reading."""

    def __init__(
        self, target: str | os.PathLike[str], resume: Mark | None = None, keep: Keep | None = None
    ) -> None:
        self.path = Path(target)
        self.size = 0
        self._file: BinaryIO = sys.stdout.buffer
        self._owned = str(target) != "-"
        if self._owned:
            if resume and self.path.is_file() and self.path.stat().st_size:
                self.size = resume.length
                if self._mark() != resume:
                    raise ChangedError(self.path)
                if keep and self.path.stat().st_size > self.size:
                    keep(self.size)
            self._file = self.path.open("ab")
            if self.path.is_file():
                self._file.truncate(self.size)

    def append(self, data: bytes) -> None:
        if self.path.suffix.lower() == ".gz":  # whole members, so any checkpoint is a valid file
            data = gzip.compress(data, compresslevel=3)
        self._file.write(data)
        self._file.flush()
        self.size += len(data)

    def checkpoint(self) -> Mark:
        if not (self._owned and self.path.is_file()):
            return Mark(0, 0)
        sync(self._file.fileno())
        return self._mark()

    def _mark(self) -> Mark:
        with self.path.open("rb") as file:
            start = file.seek(max(0, self.size - 4096))
            return Mark(self.size, crc32(file.read(self.size - start)))

    def close(self) -> None:
        if self._owned:
            self._file.close()


class EventWriter(_Appender):
    """JSON Lines, whatever the file is called."""

    def write(self, events: Iterable[Any]) -> None:
        """Add events: mappings, or objects with `to_dict`."""
        records = (event if isinstance(event, dict) else event.to_dict() for event in events)
        if lines := b"".join(to_json(record) + b"\n" for record in records):
            self.append(lines)


class _TextWriter(_Appender, TableWriter):
    def write(self, frame: pl.DataFrame) -> None:
        suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        if suffix in _JSON:
            text = frame.write_ndjson()
        else:
            text = _for_spreadsheets(frame).write_csv(
                include_header=not self.size, separator="\t" if suffix == ".tsv" else ","
            )
        self.append(text.encode())


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """What CSV lacks as JSON, and an apostrophe before any text that would be a formula."""
    columns = []
    for column, name in zip(
        frame, _defused(pl.Series(frame.columns, dtype=pl.String)), strict=True
    ):
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration, pl.Binary):
            values = column.to_list()
            texts = [v if isinstance(v, str | None) else to_json(v).decode() for v in values]
            column = pl.Series(texts, dtype=pl.String)
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = _defused(column.cast(pl.String))
        columns.append(column.alias(name))
    return pl.DataFrame(columns)


def _defused(text: pl.Series) -> pl.Series:
    starts = text.str.contains(_FORMULA)
    if not starts.any():
        return text
    return ("'" + text).zip_with(starts & ~text.str.contains(_HARMLESS), text)


class _ColumnarWriter(TableWriter):
    """Parquet and Arrow files cannot be appended to, so rows wait in parts beside the file.

    Each part is named by its first row. Rows before the first part are in the file itself.
    """

    def __init__(self, path: Path, resume: Mark | None, keep: Keep | None) -> None:
        self._path = path
        self._parquet = path.suffix.lower() in _PARQUET
        self._folder = path.with_name(f".{path.name}.parts")
        self._mark = resume if resume and (path.exists() or self._parts()) else Mark(0, 0)
        for part in self._parts():
            if int(part.stem) >= self._mark.length:
                part.unlink()
        if self._mark.length:
            try:
                last = self._written().slice(self._mark.length - 1, 1).collect()
            except (OSError, pl.exceptions.PolarsError):
                raise ChangedError(path) from None
            if _checksum(last) != self._mark.checksum:
                raise ChangedError(path)
            if (
                keep
                and path.exists()
                and self._scan().select(pl.len()).collect().item() > self._mark.length
            ):
                keep(0)
        self._folder.mkdir(exist_ok=True)
        self._waiting: list[pl.DataFrame] = []
        self._waiting_bytes = 0

    def write(self, frame: pl.DataFrame) -> None:
        if frame.is_empty() and (self._waiting or self._mark.length):
            return
        self._waiting.append(frame)
        self._waiting_bytes += int(frame.estimated_size()) + 4096  # one-row frames cost too
        if self._waiting_bytes >= _PART_BYTES:
            self.checkpoint()

    def checkpoint(self) -> Mark:
        if self._waiting:
            frame = pl.concat(self._waiting, how="diagonal_relaxed", rechunk=True)
            with replacing(self._folder / f"{self._mark.length:020}.arrow") as file:
                frame.write_ipc(file, compression="lz4")
            self._mark = Mark(self._mark.length + len(frame), _checksum(frame.tail(1)))
            self._waiting, self._waiting_bytes = [], 0
        return self._mark

    def close(self) -> None:
        self.checkpoint()
        if self._parts():
            table = self._written()
            with replacing(self._path) as file:
                (table.sink_parquet if self._parquet else table.sink_ipc)(file)
        shutil.rmtree(self._folder)

    def _parts(self) -> list[Path]:
        return sorted(self._folder.glob("*.arrow"))

    def _scan(self) -> pl.LazyFrame:
        return (pl.scan_parquet if self._parquet else pl.scan_ipc)(self._path, glob=False)

    def _written(self) -> pl.LazyFrame:
        parts = self._parts()
        tables = [pl.scan_ipc(part, glob=False) for part in parts]
        if earlier := int(parts[0].stem) if parts else self._mark.length:
            tables.insert(0, self._scan().head(earlier))
        return pl.concat(tables, how="diagonal_relaxed")


def _checksum(row: pl.DataFrame) -> int:
    """Of one row, whether or not later parts have widened its integers to text."""
    return crc32("".join(str(cell) for cell in chain(*row.rows()) if cell is not None).encode())
