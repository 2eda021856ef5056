"""A model that survives crashes: a snapshot, plus a log of everything since."""

import hashlib
import json
import logging
import sqlite3
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from polars.exceptions import PanicException

from novelstream.errors import InputError, ModelFileError, NovelstreamError
from novelstream.io.writers import to_json
from novelstream.runtime.models import StreamModel, load_stream
from novelstream.service.actions import Actions
from novelstream.service.journal import Entry, Journal
from novelstream.service.mail import SAVE, SNAPSHOT
from novelstream.service.messages import ROW_READERS
from novelstream.storage.lock import BusyError, Inbox, sole_writer

log = logging.getLogger(__name__)

LOG_BYTES = 128 << 20  # a snapshot is due when the log is this long,
LOG_SECONDS = 5.0  # or would take this long to replay,
PATIENCE = 20  # but snapshots for the second reason take at most a twentieth of the time
DISK_ERRORS = (OSError, sqlite3.Error)
_PROBE_BYTES = 1 << 20


class RefusedError(NovelstreamError):
    """A request that changed nothing, with the HTTP status that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Submission(NamedTuple):
    """A request to change the model; see `Actions.apply`."""

    action: str
    body: bytes
    key: str | None = None  # the client's idempotency key


class Store:
    """Owns a state folder. A thread that shares it holds `in_use`.

    A change is applied first and logged afterwards, so the log holds only inputs that the model
    accepted. If logging fails, the model is ahead of the disk, and is loaded again.
    """

    stream: StreamModel
    actions: Actions

    def __init__(self, model: Path, folder: Path, patience: float = 0.5) -> None:
        self.in_use = threading.Lock()  # a second Ctrl-C closes the store without ending the worker
        self.folder = folder
        self.disk_error: str | None = None
        self._snapshot = folder / SNAPSHOT
        self.inbox = Inbox(self._snapshot)
        self._snapshot_seconds = 0.0
        if not model.is_file():
            raise ModelFileError(f"{model}: no such model file; make one with novelstream fit")
        with ExitStack() as undo:
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                undo.enter_context(sole_writer(self._snapshot, patience))
                self.journal = Journal(folder)
                undo.callback(self.journal.close)
                self._begin_from(model)
            except BusyError:
                raise BusyError(f"{folder}: another server is using this folder") from None
            except DISK_ERRORS as error:
                raise InputError(f"{folder}: cannot keep state here: {error}") from error
            self._closing = undo.pop_all()

    def close(self) -> None:
        """Leave nothing to replay, so that the next start is quick and an upgrade is exact."""
        with self.in_use, self._closing:
            if self._log_bytes:
                self.snapshot()

    def commit(self, changes: list[Submission]) -> list[bytes | Exception]:
        """Apply changes in order and flush the log once. Return each one's reply or error."""
        self._touched = False
        try:
            if self.disk_error:  # cheaper to find out now than by loading the model again
                self.journal.probe(sum(len(change.body) for change in changes) + _PROBE_BYTES)
            with self.journal.transaction():
                replies = [self._apply(change) for change in changes]
            self.disk_error = None
            return replies
        except (Exception, PanicException) as error:
            failure = self._explain(error)
        if self._touched:
            self._recover()
        if len(changes) > 1 and not self.disk_error:  # spare the innocent ones
            return [reply for change in changes for reply in self.commit([change])]
        return [failure] * len(changes)

    def read_inbox(self) -> None:
        """Answer the commands. A message's name is its key, so a crash does not repeat it."""
        for name, message in self.inbox.waiting().items():
            if message == SAVE:
                if self._log_bytes:
                    self.snapshot()
                self.inbox.answer(name, (True, "Saved."))
                continue
            (reply,) = self.commit([Submission(message[0], to_json(message[1]), f"inbox {name}")])
            if isinstance(reply, bytes):
                self.inbox.answer(name, (True, json.loads(reply)["text"]))
            else:
                self.inbox.answer(name, (False, str(reply)))

    def writable(self) -> bool:
        """Find out whether a disk that was full has room again."""
        if self.disk_error:
            with suppress(*DISK_ERRORS):
                self.journal.probe(_PROBE_BYTES)
                self.disk_error = None
        return not self.disk_error

    def snapshot_due(self) -> bool:
        longest = max(LOG_SECONDS, PATIENCE * self._snapshot_seconds)
        return self._log_bytes > LOG_BYTES or self._log_seconds > longest

    def snapshot(self) -> None:
        """Save the model and empty the log. On a full disk, the log simply stays."""
        began = time.thread_time()
        try:
            self.stream.model.save(self._snapshot)
            self.journal.trim()
        except DISK_ERRORS as error:
            log.error("%s: no snapshot was saved, so the log keeps growing: %s", self.folder, error)
        self._snapshot_seconds = time.thread_time() - began
        self._log_bytes, self._log_seconds = 0, 0.0

    def _apply(self, change: Submission) -> bytes | Exception:
        action, body, key = change
        if key is not None:
            fingerprint = hashlib.sha256(action.encode() + body).digest()
            if earlier := self.journal.reply(key):
                return _repeat(fingerprint, *earlier)
        actions, now, began = self.actions, time.time(), time.thread_time()
        sequence = actions.notes["sequence"] + 1
        written = self.journal.write_ahead(sequence, body) if action in ROW_READERS else None
        self._touched = True
        try:
            reply, events, record = actions.apply(action, body, now)
        except NovelstreamError as error:  # the model promises to be as it was
            return error
        actions.notes["sequence"] = sequence
        self.journal.append(Entry(sequence, now, action, self.stream.model.rows, record), written)
        for event in events:
            self.journal.add_event(to_json(event | {"received": now}))
        if key is not None:
            self.journal.keep_reply(key, fingerprint, reply)
            self._log_bytes += len(reply)
        self._log_bytes += len(record)
        self._log_seconds += time.thread_time() - began
        return reply

    def _explain(self, error: BaseException) -> RefusedError:
        if not isinstance(error, DISK_ERRORS):
            self.disk_error = None
            log.error("A request failed unexpectedly", exc_info=error)
            return RefusedError(500, f"nothing was changed: {error!r}; see the server's log")
        if not self.disk_error:
            log.error("%s: refusing changes until it can be written: %s", self.folder, error)
        self.disk_error = str(error)
        return RefusedError(507, f"nothing was changed: the disk is full or failing ({error})")

    def _begin_from(self, path: Path) -> None:
        """Copy the user's model into a new folder, or check that an old one came from it."""
        if not self._snapshot.exists():
            stream = load_stream(path)
            notes = {"sequence": 0, "origin": _checksum(path), "began": time.time()}
            stream.checkpoints["service"] = notes
            stream.model.save(self._snapshot)
        self._recover()
        if _checksum(path) not in (self.actions.notes.get("origin"), _checksum(self._snapshot)):
            raise InputError(
                f"{self.folder}: began from a model other than {path} as it is now; choose a new "
                f"--state folder, or serve {self._snapshot} to go on with the old stream"
            )

    def _recover(self) -> None:
        actions = Actions(stream := load_stream(self._snapshot))
        self._log_bytes, began = 0, time.thread_time()
        for entry in self.journal.entries(after=actions.notes["sequence"]):
            actions.replay(entry)
            actions.notes["sequence"] += 1
            if (actions.notes["sequence"], stream.model.rows) != (entry.sequence, entry.rows_after):
                raise ModelFileError(
                    f"{self.folder}: the log does not follow from the snapshot; start and stop "
                    "the version that wrote them, or restore the folder from a backup"
                )
            self._log_bytes += len(entry.body)
        self.stream, self.actions = stream, actions
        self._log_seconds = time.thread_time() - began


def _repeat(fingerprint: bytes, earlier: bytes, reply: bytes | None) -> bytes | Exception:
    if fingerprint != earlier:
        return RefusedError(422, "this Idempotency-Key was used for a different request")
    return reply or RefusedError(409, "this request was applied; its reply is no longer kept")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
