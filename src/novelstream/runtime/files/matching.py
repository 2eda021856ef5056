"""Which bookmark a file continues, if any, to judge by its rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from novelstream.runtime.files import format_1
from novelstream.runtime.files.bookmarks import Bookmark, Bookmarks, identity
from novelstream.runtime.files.cursor import FileCursor
from novelstream.runtime.files.finding import is_rotation


class Match(NamedTuple):
    """A file begins with these rows of a bookmark: all of them, or all but the provisional."""

    rows: int
    digest: int
    bookmark: Bookmark
    original: Path | None = None  # the file that the rows were read from, if it still has them

    @property
    def is_whole(self) -> bool:
        return self.rows == self.bookmark["rows"]

    @property
    def repeats(self) -> list[int]:
        """The hashes of provisional rows that were judged, and may come again."""
        again = [] if self.is_whole else self.bookmark["provisional"]
        return [*self.bookmark.get("repeats", []), *again]


class Matcher:
    """`open_file` takes a path and its origin, and gives a cursor that does not wait."""

    def __init__(
        self,
        bookmarks: Bookmarks,
        open_file: Callable[[Path, str], FileCursor],
        columns: tuple[Sequence[str], Sequence[str]],
    ) -> None:
        self._bookmarks, self._open_file, self._columns = bookmarks, open_file, columns

    def best(self, cursor: FileCursor, alike: list[Bookmark], origin: str) -> Match | None:
        """The longest match. The cursor is left wherever the search ended."""
        key = self._bookmarks.key(cursor.path)
        found = [*_matches(cursor, alike), *self._from_format_1(cursor, key, origin)]
        found.sort(key=lambda match: (match.rows, match.bookmark["path"] == key), reverse=True)
        for match in found:
            original = self._original(match.bookmark, cursor)
            # Beside its original, and not named after it, a file merely begins with the same rows.
            if not original or is_rotation(cursor.path.name, original.name):
                return match._replace(original=original)
        return None

    def _original(self, bookmark: Bookmark, cursor: FileCursor) -> Path | None:
        bookmarks = self._bookmarks
        is_same = bookmark["identity"] == identity(cursor.status)
        if is_same or not (path := bookmarks.home(bookmark)):
            return None
        if bookmarks.untouched(path, path.stat()) is bookmark:
            return path
        with closing(self._open_file(path, bookmark["origin"])) as other:
            return path if any(_matches(other, [bookmark])) else None

    def _from_format_1(self, cursor: FileCursor, key: str, origin: str) -> Iterator[Match]:
        for bookmark in self._bookmarks.unconverted():
            if bookmark["identity"] == identity(cursor.status) or bookmark["path"] in (key, origin):
                with closing(self._open_file(cursor.path, key)) as other:
                    if format_1.has_ends(other, bookmark["rows"], bookmark["ends"], *self._columns):
                        yield Match(other.rows, other.digest, bookmark)


def falls_short(cursor: FileCursor, bookmark: Bookmark, is_being_written: bool) -> bool:
    """After a search in vain: whether the file is a copy that lacks some of the rows judged."""
    if "ends" in bookmark or cursor.rows >= bookmark["rows"] or not _agree(cursor, bookmark):
        return False
    name, original = cursor.path.name, Path(bookmark["path"]).name
    is_named_so = is_rotation(name, original) and (name.startswith(original) or cursor.tail.zipped)
    return is_being_written or is_named_so


def _matches(cursor: FileCursor, bookmarks: list[Bookmark]) -> Iterator[Match]:
    """Read on through the file, and yield each bookmark's place that it proves to pass through."""
    places = []
    for each in (bookmark for bookmark in bookmarks if "milestones" in bookmark):
        places.append(Match(each["rows"], each["digest"], each))
        if settled := each["settled"]:
            # With no settled row to compare, all that can be said is that it grew in place.
            grew = cursor.status.st_size > each["signature"][0]
            if settled[0] or (grew and identity(cursor.status) == each["identity"]):
                places.append(Match(settled[0], settled[1], each))
    for place in sorted(places, key=lambda place: place.rows):
        is_possible = _agree(cursor, place.bookmark)
        if is_possible and cursor.skip_to(place.rows) and cursor.digest == place.digest:
            yield place


def _agree(cursor: FileCursor, bookmark: Bookmark) -> bool:
    """Whether the rows read so far are the bookmark's, at every milestone that is settled."""
    known = (bookmark["settled"] or [bookmark["rows"]])[0].bit_length()
    return all(
        a == b for a, b in zip(cursor.milestones, bookmark["milestones"][:known], strict=False)
    )
