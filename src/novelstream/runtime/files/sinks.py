"""Output files that each run of a model adds to, and that no run erases."""

import filecmp
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import polars as pl

from novelstream.io.writers import ChangedError, EventWriter, Mark, open_table
from novelstream.runtime.files.finding import key_of
from novelstream.runtime.models import StreamModel
from novelstream.runtime.runner import Sink
from novelstream.runtime.wire import Output, request_table
from novelstream.storage.lock import beside

OUTPUTS_REMEMBERED = 1000


class Outputs:
    """Makes the file sinks of one run. `model` is where the stream is saved, or None."""

    def __init__(
        self,
        stream: StreamModel,
        model: Path | None,
        replayable: bool,
        say: Callable[[str], None],
        retracted: bool,
    ) -> None:
        self.stream, self.replayable, self.say = stream, replayable, say
        self.marks = stream.checkpoints.setdefault("outputs", {}) if model else {}
        self.folder = model.resolve().parent if model else Path.cwd()
        self.retracted = retracted  # whether the model has taken back its last verdict

    def sinks(self, files: Mapping[str, Path]) -> list[Sink]:
        """For those that are named verdicts, events, requests or revisions."""
        contents: dict[str, Any] = {
            "verdicts": (self._verdicts,),
            "events": (lambda said: (said.event_records() or None) if said else [], EventWriter),
            "requests": (self._requests,),
            "revisions": (self._revisions,),
        }
        return [FileSink(self, files[name], *contents[name]) for name in files if name in contents]

    def _verdicts(self, output: Output | None) -> pl.DataFrame | None:
        output = output or self.stream.judge(pl.DataFrame())
        return None if output.count is None else output.table()

    def _requests(self, output: Output | None) -> pl.DataFrame | None:
        if output and not output.requests:
            return None
        names = [column.name for column in self.stream.model.columns]
        return request_table(output.request_records() if output else [], names)

    def _revisions(self, output: Output | None) -> pl.DataFrame | None:
        revisions = (output or self.stream.judge(pl.DataFrame())).revisions
        return None if revisions is None or (output and not revisions) else revisions.to_polars()


class FileSink(Sink):
    """`content` gives what to write for an output, if anything; for None, what is left at the end.

    The file is opened only then, so that a wrong input leaves it alone. Whatever it holds that
    the model does not account for is set aside, unless a crashed run wrote that and will again.
    """

    def __init__(
        self,
        outputs: Outputs,
        path: Path,
        content: Callable[[Output | None], Any],
        open_writer: Callable[..., Any] = open_table,
    ) -> None:
        self._outputs, self._path, self._content, self._open = outputs, path, content, open_writer
        self._key = key_of(path, outputs.folder)
        self._is_file = str(path) != "-" and (path.is_file() or not path.exists())
        self._unsaved = beside(path, "unsaved")
        self._aside: Path | None = None

    def write(self, output: Output) -> None:
        if (content := self._content(output)) is not None:
            self._writer.write(content)

    def flush(self) -> None:
        if self._is_file and "_writer" in vars(self):
            marks = self._outputs.marks
            marks.pop(self._key, None)
            marks[self._key] = list(self._writer.checkpoint())
            if len(marks) > OUTPUTS_REMEMBERED:
                del marks[next(iter(marks))]

    def finish(self) -> None:
        self._writer.write(self._content(None))

    def close(self, saved: bool) -> None:
        if "_writer" not in vars(self):
            return
        self._writer.close()
        if saved and self._is_file:
            self._unsaved.unlink(missing_ok=True)
        if self._aside and filecmp.cmp(self._aside, self._path, shallow=False):
            self._aside.unlink()
        elif self._aside:
            self._outputs.say(f"What {self._path} held before is now in {self._aside}.")

    @cached_property
    def _writer(self) -> Any:
        if not self._is_file:
            return self._open(self._path)
        writer, mark = None, self._outputs.marks.get(self._key)
        if mark:
            comes_again = self._outputs.retracted or self._unsaved.exists()
            with suppress(ChangedError):
                writer = self._open(self._path, Mark(*mark), None if comes_again else self._keep)
        if not writer:
            if self._path.exists() and self._path.stat().st_size:
                self._keep(None)
            writer = self._open(self._path)
        if self._outputs.replayable:
            self._unsaved.touch()
        else:
            self._unsaved.unlink(missing_ok=True)
        return writer

    def _keep(self, start: int | None) -> None:
        """Set aside the bytes from `start` on, or else the file itself."""
        names = (self._path.with_name(f"{self._path.name}.~{number}~") for number in count(1))
        self._aside = aside = next(name for name in names if not name.exists())
        if start is None and not self._path.is_symlink():
            self._path.rename(aside)
            self._path.touch(aside.stat().st_mode)
            return
        aside.touch(self._path.stat().st_mode)
        with self._path.open("rb") as old, aside.open("wb") as new:
            old.seek(start or 0)
            shutil.copyfileobj(old, new)
