"""Judge the rows of files and pipes in order, once each."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, dropwhile
from pathlib import Path

import polars as pl

from novelstream.errors import InputError, naming
from novelstream.io.labels import label_texts
from novelstream.io.names import find_column
from novelstream.io.readers import Reader, joined, split_labels
from novelstream.io.readers.sparse import INDICES, VALUES
from novelstream.runtime.files import columns
from novelstream.runtime.files.cursor import Cursor
from novelstream.runtime.files.finding import expand
from novelstream.runtime.files.inputs import Files, Reading, is_pipe
from novelstream.runtime.files.last_line import LastLine, ends_a_line
from novelstream.runtime.files.late_labels import LateLabels
from novelstream.runtime.files.tail import LeftOpenError
from novelstream.runtime.models import StreamModel
from novelstream.runtime.runner import RowFeed
from novelstream.runtime.wire import Output
from novelstream.wording import counted, listed

CALL_ROWS = 20_000  # between two looks at signals and feedback
POLL_SECONDS = 0.2
_BROKEN_SHOWN = 10  # lines of one input; after that, only every power of ten
_LOOKING_SHARE = 0.1  # of an idle follower's time, at most, goes to listing folders


@dataclass(frozen=True)
class Inputs:
    """Files, folders, patterns or `-`, and how to read them."""

    paths: Sequence[Path]
    follow: bool = False
    open_reader: Callable[..., Reader] = Reader
    chosen: Callable[[list[Path]], list[Path]] = list  # those of a folder's files to read
    in_folder: Callable[[pl.DataFrame, Path], pl.DataFrame] | None = None  # notes a row's file
    encoding: str | None = None
    ours: Collection[Path] = ()  # resolved; the run's own files, which a folder may hold too

    def listings(self) -> list[list[Path]]:
        """The files that each path stands for now."""
        names = {path.name for path in self.ours}
        listings = []
        for given in self.paths:
            found = expand(given)
            paths = [p for p in found if p.name not in names or p.resolve() not in self.ours]
            listings.append(self.chosen(paths) if given.is_dir() else paths)
        return listings


class FileFeed(RowFeed):
    """`model` is where the stream is saved, or None. `say` hears remarks for the user."""

    def __init__(
        self,
        stream: StreamModel,
        inputs: Inputs,
        model: Path | None,
        say: Callable[[str], None],
        label: str | None = None,
        label_delay: int = 0,
    ) -> None:
        self._stream, self._inputs, self._model, self._label = stream, inputs, model, label
        self._say, self._said = say, set[str]()
        self._last_line = model and LastLine(model)
        self._broken: Counter[str] = Counter()
        self._pipes: dict[Path, Cursor] = {}
        self._idle: Callable[[], None] = lambda: None
        self.replayable = bool(model) and not any(map(is_pipe, inputs.paths))
        self.late = LateLabels(stream.detector, label_delay) if stream.takes_labels else None
        self.reader: Reader | None = None  # of the rows last judged
        self.label_seen = False

    def warm_up(self, rows: int | None, kinds: Mapping[str, str]) -> tuple[pl.DataFrame, str]:
        """Fit on the first `rows` rows, or on all. Returns them, and the name of their input."""
        label, stream = self._label, self._stream
        taken: dict[Path, tuple[Reader, pl.DataFrame]] = {}
        count, paths = 0, [path for paths in self._inputs.listings() for path in paths]
        for path in dict.fromkeys(paths):
            is_empty = len(paths) > 1 and path.is_file() and not path.stat().st_size
            if count != rows and not is_empty:
                reader = self._open_reader(path, **columns.declared(kinds, label))
                taken[path] = reader, self._named(reader.take(rows and rows - count), path)
                count += len(taken[path][1])
                self._remark(columns.remarks_of(reader))
        name = reader.name if len(taken) == 1 else listed(self._inputs.paths)
        if count < (rows if rows and stream.needs_warm_up else 1):
            wanted = f", fewer than the warm-up of {rows:,}" if rows else ""
            raise InputError(f"{name}: has {counted(count, 'row')}{wanted}")
        if count == 1 and not rows and not reader.has_header:
            raise InputError(f"{name}: has 1 row; JSON must be an array of objects, or one a line")
        frame = joined([part for _, part in taken.values()])
        for column in kinds:
            find_column(frame.columns, column, name)
        table, labels = split_labels(frame, label, name)
        if labels is not None and not labels.count():
            raise InputError(f"{name}: column {label!r} is empty throughout the warm-up")
        with naming(name):
            stream.fit(table, None if labels is None else labels.to_list())
        stream.checkpoints["label_column"] = label
        columns.note_types(stream, frame)
        for path, (reader, part) in taken.items() if rows else ():
            if is_pipe(path):
                self._pipes[path] = Cursor(path, columns.expect_columns(reader, stream, label))
            else:
                self._files.begin(path, len(part))
        self.unsaved = self.label_seen = True
        return frame, name

    def knows_inputs(self) -> bool:
        """Whether the model has read any of these files, or their predecessors."""
        return any(self._files.knows(path) for paths in self._inputs.listings() for path in paths)

    def outputs(self, idle: Callable[[], None]) -> Iterator[Output | None]:
        self._idle, files = idle, self._files
        if self._stream.early_events:
            yield Output(self._stream.model.rows, events=self._stream.early_events)
        try:
            while True:
                began, judged = time.monotonic(), self._stream.model.rows
                for found in files.look(listings := self._inputs.listings()):
                    if isinstance(found, Path):
                        yield from self._read_pipe(found)
                    else:
                        yield from self._read_file(found, listings)
                if not self._inputs.follow:
                    for reading in [each for each in files.open.values() if each.is_put_off]:
                        yield from self._read_file(reading, [])
                    return
                took = time.monotonic() - began if judged == self._stream.model.rows else 0
                for _ in range(1 + int(took / _LOOKING_SHARE / POLL_SECONDS)):
                    yield None
                    time.sleep(POLL_SECONDS)
        finally:
            cursors = [reading.cursor for reading in files.open.values()]
            for cursor in (*cursors, *self._pipes.values()):
                self._remark(columns.remarks_of(cursor.reader))
                cursor.close()
            for name, count in self._broken.items():
                self._say(f"{name}: {counted(count, 'broken line')} left out in all.")

    def flush(self) -> None:
        self._files.ledger.flush()

    def saved(self) -> None:
        super().saved()
        self._files.ledger.sweep()
        if self._last_line:
            self._last_line.saved(self._stream)

    @cached_property
    def _files(self) -> Files:
        checkpoints = self._stream.checkpoints if self._model else {}
        numbers, texts = columns.column_types(self._stream)
        state = checkpoints.setdefault("inputs", {"files": []})
        state.setdefault("numbers", numbers)
        state.setdefault("texts", texts if self._stream.model.columns else [INDICES, VALUES])
        follow, known = self._inputs.follow, self._stream.model.columns
        return Files(state, self._model, self._open_typed, follow, self._say, known)

    def _open_reader(self, path: Path, **options: object) -> Reader:
        def while_idle() -> None:
            self._remark_meanwhile(reader)
            self._idle()

        inputs = self._inputs
        reader = inputs.open_reader(
            path, encoding=inputs.encoding, while_idle=while_idle, **options
        )
        reader.share_marks(self._stream.checkpoints.setdefault("thousands", {}))
        if inputs.follow:  # nobody is there to mend a line
            reader.on_broken_line = partial(self._leave_out, reader.name)
        return reader

    def _leave_out(self, name: str, error: InputError) -> None:
        self._broken[name] += 1
        if (count := self._broken[name]) <= _BROKEN_SHOWN:
            self._say(f"{name}: {error}. The line is left out.")
        elif math.log10(count).is_integer():
            self._say(f"{name}: {error}. {count:,} broken lines have been left out.")

    def _open_typed(self, path: Path, **options: object) -> Reader:
        return columns.expect_columns(self._open_reader(path, **options), self._stream, self._label)

    def _read_pipe(self, path: Path) -> Iterator[Output | None]:
        if path not in self._pipes:
            self._pipes[path] = Cursor(path, self._open_typed(path))
        yield from self._judge(cursor := self._pipes[path], lambda: None, puts_off=lambda: False)
        if isinstance(cursor.ending, InputError):
            raise cursor.ending

    def _read_file(self, reading: Reading, listings: list[list[Path]]) -> Iterator[Output | None]:
        cursor, files = reading.cursor, self._files

        def puts_off() -> bool:
            """Only a run's last verdict can be taken back, so a suspect line goes last."""
            later = [*dropwhile(cursor.path.__ne__, chain(*listings))][1:]
            reading.is_put_off = bool(later) and all(map(ends_a_line, later))
            return reading.is_put_off

        try:
            yield from self._judge(cursor, lambda: files.record(reading), puts_off)
        except InputError as error:  # in a followed folder, a stray file is no reason to stop
            if cursor.is_checked or cursor.path in self._inputs.paths:
                raise
            cursor.ending = error
        if not cursor.ending:
            self._remark_meanwhile(cursor.reader)
            return
        tail, follow = cursor.tail, self._inputs.follow
        if tail.unpacked and not tail.has_contents:  # a day without rows, perhaps compressed
            files.pass_over(cursor)
        elif isinstance(fault := cursor.ending, InputError):
            may_grow = (
                tail.unpacked and cursor.is_at_unfinished_line and (cursor.rows or cursor.patience)
            )
            if tail.ended and self._model and may_grow:
                self._say(f"{fault}. Its end is left until more has been written.")
            elif follow and (tail.ended or cursor.path not in self._inputs.paths):
                self._remark([f"{fault}. The file is left until it changes."])
            else:
                raise fault
            files.pass_over(cursor)
        elif cursor.left_open:
            self._say(f"{cursor.path}: its last line has no end yet, and is left for the next run.")
        files.close(reading, done=not isinstance(cursor.ending, LeftOpenError))
        self._remark(columns.remarks_of(cursor.reader))
        self.unsaved = True

    def _judge(
        self, cursor: Cursor, note_place: Callable[[], None], puts_off: Callable[[], bool]
    ) -> Iterator[Output | None]:
        stream, late, label, reader = self._stream, self.late, self._label, cursor.reader
        while len(batch := cursor.peek()):
            if not cursor.is_checked:
                self._remark(columns.check_columns(batch, reader, stream, label))
                cursor.is_checked = True
            labels = None
            if label and label in batch.columns:
                labels, self.label_seen = label_texts(batch[label], reader.name), True
            table = columns.features_of(self._named(batch, cursor.path), reader, stream, label)
            start, self.reader = 0, reader
            while start < len(batch):
                end = min(start + CALL_ROWS, len(batch))
                if late is not None:
                    late.teach_due()  # if the last run stopped just before this lesson
                    coming = None if labels is None else labels[start:end]
                    end = min(end, start + (late.rows_until_lesson(coming) or CALL_ROWS))
                if self._last_line and end == len(batch) and cursor.may_be_cut_off:
                    if start < end - 1:
                        end -= 1
                    elif puts_off():
                        self._say(f"{cursor.path}: its last line has no end, so it is judged last.")
                        return
                    else:
                        self.overdue = True
                        yield None
                        self._last_line.keep_state(stream, cursor.path)
                output = stream.judge(table[start:end])
                if late is not None and labels is not None:
                    late.add(labels[start:end])
                cursor.advance(end - start)
                note_place()
                yield output
                if late is not None:
                    self.unsaved |= late.teach_due()
                start = end

    def _named(self, batch: pl.DataFrame, path: Path) -> pl.DataFrame:
        for folder in self._inputs.paths if self._inputs.in_folder else ():
            if path != folder and path.is_relative_to(folder) and self._inputs.in_folder:
                return self._inputs.in_folder(batch, path.relative_to(folder))
        return batch

    def _remark_meanwhile(self, reader: Reader) -> None:
        """An input that never ends has no end at which to say them."""
        if not reader.assembles:  # whose remarks are running totals
            self._remark(reader.take_remarks())

    def _remark(self, remarks: Iterable[str]) -> None:
        """Say them, unless the last file gave the same."""
        if fresh := list(remarks):
            for remark in (each for each in fresh if each not in self._said):
                self._say(remark)
            self._said = set(fresh)
