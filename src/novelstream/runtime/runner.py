"""The one loop: judge, publish, hear feedback, save, and stop cleanly."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from novelstream.errors import InputError
from novelstream.runtime.inbox import receive
from novelstream.runtime.models import StreamModel
from novelstream.runtime.wire import Output
from novelstream.storage.lock import Inbox

SAVE_SHARE = 0.05  # of the time, at most, goes to saves that nobody is waiting for


class RowFeed:
    """Where rows come from. It keeps its place in the model's checkpoints."""

    save_seconds = 5.0
    replayable = True  # whether rows that were read but not saved will come again
    may_pause = True  # whether the model may be saved, or take feedback, after the last output
    overdue = False  # whether the feed wants a save now
    unsaved = False  # whether it has changed the model or its place, outputs aside

    def outputs(self, idle: Callable[[], None]) -> Iterator[Output | None]:
        """Judge rows as they come. While there are none, yield None or call `idle`."""
        raise NotImplementedError

    def flush(self) -> None:
        """Make durable what its place refers to, since the model is about to be saved."""

    def saved(self) -> None:
        """The model is on disk, with the place that the feed has reached."""
        self.unsaved = self.overdue = False


class Sink:
    """Where output goes."""

    def write(self, output: Output) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Make what was written durable, since the model is about to be saved."""

    def settle(self) -> None:
        """Any save that the last output called for is done. Also called while the feed is idle."""

    def finish(self) -> bool | None:
        """No more will come, and the run has gone well. True if the model needs saving for it."""
        return None

    def close(self, saved: bool) -> None:
        """`saved` is whether the model on disk, if any, accounts for all that was written."""


class StopError(Exception):
    """The run was asked to stop, and is between rows."""


class Runner:
    """Sinks are flushed before each save, so the model is never ahead of its output.

    `path` is where to save, with its lock held, or None. `stop` is asked between batches.
    """

    def __init__(
        self,
        stream: StreamModel,
        path: Path | None,
        feed: RowFeed,
        sinks: Sequence[Sink],
        stop: Callable[[], object] = lambda: False,
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._stream, self._path, self._feed, self._sinks = stream, path, feed, sinks
        self._stop, self._say = stop, say
        self._inbox = path and Inbox(path)
        self._judged = self._unsaved = False
        self._urgent = bool(path and not path.exists())
        self._saved_at, self._save_took = time.monotonic(), 0.0

    def run(self) -> None:
        """Work to the end of the feed, or until `stop()`."""
        with ExitStack() as stack:
            for sink in self._sinks:
                stack.callback(lambda sink: sink.close(not self._unsaved), sink)
            try:
                self._pump(stack.enter_context(closing(self._outputs())))
                for sink in self._sinks:
                    self._unsaved |= bool(sink.finish())
            except BrokenPipeError:
                if not self._feed.replayable:  # otherwise what nobody read can be judged again
                    self.save()
                raise
            if self._judged or self._feed.unsaved or self._unsaved:
                self.save()

    def save(self) -> None:
        began = time.monotonic()
        if self._path:
            for sink in self._sinks:
                sink.flush()
            self._feed.flush()
            self._stream.model.save(self._path)
        self._feed.saved()
        self._unsaved = self._urgent = False
        self._saved_at = time.monotonic()
        self._save_took = self._saved_at - began

    def _outputs(self) -> Any:
        try:
            yield from self._feed.outputs(self._pause)
        except InputError:
            if not self._stop():  # Ctrl-C also cuts a pipe's writer off in mid-line
                if self._judged and self._feed.may_pause:  # the rows before the fault are done
                    self.save()
                raise

    def _pump(self, outputs: Iterator[Output | None]) -> None:
        try:
            self._pause()
            for output in outputs:
                if output:
                    self._judged = True
                    self._publish(output)
                self._pause()
        except StopError:
            pass

    def _publish(self, output: Output) -> None:
        self._unsaved = True
        # `inspect` should know of a group by the time that its alert is read.
        self._urgent |= any(event.kind == "novel_class" for event in output.events)
        for sink in self._sinks:
            sink.write(output)

    def _commit(self, outputs: list[Output]) -> None:
        for output in outputs:
            self._publish(output)
        self.save()

    def _pause(self) -> None:
        if not self._feed.may_pause:
            return
        for line in receive(self._stream, self._inbox, self._commit) if self._inbox else ():
            self._say(line)
        waited = time.monotonic() - self._saved_at
        due = self._urgent or waited > self._feed.save_seconds
        affordable = waited * SAVE_SHARE >= self._save_took
        if (self._unsaved or self._feed.unsaved) and (self._feed.overdue or (due and affordable)):
            self.save()
        for sink in self._sinks:
            sink.settle()
        if self._stop():
            raise StopError


@contextmanager
def deferred_signals() -> Iterator[Callable[[], int]]:
    """Within the block, a first SIGINT or SIGTERM is only noted. A second ends the process.

    Yields a function for the exit status that a shell would give the signal, or 0.
    """
    status = 0

    def note(number: int, _: object) -> None:
        nonlocal status
        status = 128 + number
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield lambda: status
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
