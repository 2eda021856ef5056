"""What the service keeps beside its snapshot: the input log, events, and replies for retries."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from novelstream.errors import ModelFileError
from novelstream.service.mail import JOURNAL
from novelstream.storage.atomic import replacing

FORMAT_VERSION = 1
MOST_EVENTS = 10_000
MOST_KEYS = 100_000
MOST_KEPT_BYTES = 64 << 20  # of events, and again of replies
_LARGE = 256 << 10  # SQLite writes everything twice, so a larger input gets a file of its own

_TABLES = f"""
    BEGIN;
    CREATE TABLE log (
        sequence INTEGER PRIMARY KEY, time REAL, action TEXT, rows_after INTEGER, body BLOB);
    CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB);
    CREATE TABLE replies (id INTEGER PRIMARY KEY, key TEXT UNIQUE, fingerprint BLOB, body BLOB);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""


class Entry(NamedTuple):
    """One acknowledged change to the model."""

    sequence: int
    time: float  # seconds since 1970
    action: str
    rows_after: int  # the model's row count afterwards, which a replay must reach too
    body: bytes


class Journal:
    """The SQLite database of a state folder. One thread at a time may use it."""

    def __init__(self, folder: Path) -> None:
        self._inputs = folder / "journal.inputs"
        self._inputs.mkdir(exist_ok=True)
        self._writer = ThreadPoolExecutor(1)
        self._sql = sqlite3.connect(folder / JOURNAL, isolation_level=None, check_same_thread=False)
        self._sql.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA secure_delete = FAST;
            PRAGMA journal_size_limit = 8000000;
        """)
        (version,) = self._sql.execute("PRAGMA user_version").fetchone()
        if version == 0:
            self._sql.executescript(_TABLES)
        elif version != FORMAT_VERSION:
            raise ModelFileError(
                f"{folder}: format {version}, but this novelstream reads {FORMAT_VERSION}; upgrade"
            )

    def close(self) -> None:
        self._writer.shutdown()
        self._sql.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all of the block's writes durable with one flush, or none of them."""
        with self._sql:
            self._sql.execute("BEGIN")
            yield

    def write_ahead(self, sequence: int, body: bytes) -> Future[None] | None:
        """Start writing a large input, so that the disk works while the model does."""
        if len(body) < _LARGE:
            return None
        return self._writer.submit(_write, self._inputs / str(sequence), body)

    def append(self, entry: Entry, written: Future[None] | None) -> None:
        """Add to the log. `written` is what `write_ahead` returned for this entry's body."""
        if written:
            written.result()
        body = None if written else entry.body
        self._sql.execute("INSERT INTO log VALUES (?, ?, ?, ?, ?)", (*entry[:-1], body))

    def entries(self, after: int) -> Iterator[Entry]:
        query = "SELECT * FROM log WHERE sequence > ? ORDER BY sequence"
        for sequence, time, action, rows_after, body in self._sql.execute(query, (after,)):
            if body is None:
                body = (self._inputs / str(sequence)).read_bytes()
            yield Entry(sequence, time, action, rows_after, body)

    def add_event(self, body: bytes) -> None:
        self._sql.execute("INSERT INTO events (body) VALUES (?)", (body,))

    def events(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        query = "SELECT id, body FROM events WHERE id > ? ORDER BY id LIMIT ?"
        return self._sql.execute(query, (after, limit)).fetchall()

    def count_events(self, after: int) -> dict[str, int]:
        """By kind."""
        query = """
            SELECT json_extract(CAST(body AS TEXT), '$.kind'), count(*) FROM events
            WHERE id > ? GROUP BY 1
        """
        return dict(self._sql.execute(query, (after,)))

    def last_event(self) -> int:
        return self._sql.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0]

    def keep_reply(self, key: str, fingerprint: bytes, body: bytes) -> None:
        query = "INSERT INTO replies (key, fingerprint, body) VALUES (?, ?, ?)"
        self._sql.execute(query, (key, fingerprint, body))

    def reply(self, key: str) -> tuple[bytes, bytes | None] | None:
        """The fingerprint of the request that used `key`, and its reply unless that was trimmed."""
        query = "SELECT fingerprint, body FROM replies WHERE key = ?"
        return self._sql.execute(query, (key,)).fetchone()

    def setting(self, name: str) -> Any:
        query = "SELECT (SELECT value FROM settings WHERE name = ?)"
        return self._sql.execute(query, (name,)).fetchone()[0]

    def put(self, name: str, value: int) -> None:
        self._sql.execute("REPLACE INTO settings VALUES (?, ?)", (name, value))

    def probe(self, size: int) -> None:
        """Raise unless the disk can take `size` more bytes."""
        self._sql.execute("REPLACE INTO settings VALUES ('probe', randomblob(?))", (size,))
        self._sql.execute("DELETE FROM settings WHERE name = 'probe'")

    def trim(self) -> None:
        """Empty the log, all of which a snapshot now holds, and bound everything else."""
        with self.transaction():
            self._sql.execute("DELETE FROM log")
            for table, most in (("events", MOST_EVENTS), ("replies", MOST_KEYS)):
                self._sql.execute(
                    f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - {most}"
                )
            self._sql.execute(f"DELETE FROM events WHERE id IN ({_past_the_bytes('events')})")
            self._sql.execute(
                f"UPDATE replies SET body = NULL WHERE id IN ({_past_the_bytes('replies')})"
            )
        self._writer.submit(self._drop_inputs).result()  # after any write for a refused request

    def _drop_inputs(self) -> None:
        for file in self._inputs.iterdir():
            file.unlink()


def _write(path: Path, body: bytes) -> None:
    with replacing(path) as file:
        file.write(body)


def _past_the_bytes(table: str) -> str:
    """A query for the ids of rows that have `MOST_KEPT_BYTES` of newer bodies after them."""
    return f"""
        SELECT id FROM (
            SELECT id, sum(size) OVER (ORDER BY id DESC) - size AS newer
            FROM (SELECT id, length(body) AS size FROM {table}) WHERE size IS NOT NULL)
        WHERE newer > {MOST_KEPT_BYTES}
    """
