"""Text and token sequences as counts of hashed n-grams."""

from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from novelstream.arrays import Integers, Matrix
from novelstream.search.compiling import kernel
from novelstream.tables.masking import masked

Buckets = NDArray[np.int32]
BUCKETS = 1 << 17
LONGEST_CELL = 1_000_000  # characters read from one cell
NO_RUNS = 256  # no byte is as high
_THREE_BYTES = 0xE0  # begins a character of UTF-8
_SHORT = 300  # characters
_PRIME = np.uint64(0x100000001B3)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def as_text(cell: Any) -> str:
    if isinstance(cell, list):
        return " ".join(str(token).replace(" ", "_") for token in cell)[:LONGEST_CELL]
    return "" if cell is None else str(cell)[:LONGEST_CELL]


def runs_needed(cells: list[Any]) -> int:
    """Which words of a column of text to cut into runs of characters, as the least byte they have.

    Runs get past spelling, endings and jargon. A long text has words enough without them, unless
    its script has no spaces.
    """
    is_short = np.median([len(as_text(cell)) for cell in cells]) < _SHORT
    return 0 if is_short else _THREE_BYTES


def count_tokens(name: str, kind: str, cells: list[Any], runs_from: int = NO_RUNS) -> csr_array:
    """(rows, BUCKETS) counts: words, marks and pairs of them for text; runs of 1 to 3 otherwise."""
    is_text, cells = kind == "text", masked(cells) if kind == "log" else cells
    texts = [as_text(cell).lower() if is_text else as_text(cell) for cell in cells]
    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([len(text) for text in encoded], dtype=np.int64)
    letters = np.frombuffer(b"".join(encoded), np.uint8)
    salt = crc32(name.encode(errors="replace"))
    buckets, starts = _hash_grams(letters, ends, salt, is_text, runs_from)
    return count_buckets(buckets, starts, BUCKETS)


def count_buckets(buckets: Buckets, starts: Integers, width: int) -> csr_array:
    """How often each bucket occurs in each `buckets[starts[i]:starts[i + 1]]`, in their order."""
    return csr_array(_count(buckets, starts, width), shape=(len(starts) - 1, width))


@kernel
def _count(buckets: Buckets, starts: Integers, width: int) -> tuple[Matrix, Buckets, Buckets]:
    counts, distinct = np.empty(len(buckets), np.float32), np.empty(len(buckets), np.int32)
    rows, used = np.zeros(len(starts), np.int32), 0
    places = np.zeros(width, np.int32)  # one past where each bucket was last written
    for row in range(len(starts) - 1):
        for bucket in buckets[starts[row] : starts[row + 1]]:
            if places[bucket] <= rows[row]:
                distinct[used], counts[used] = bucket, 0
                used += 1
                places[bucket] = used
            counts[places[bucket] - 1] += 1
        rows[row + 1] = used
    return counts[:used].copy(), distinct[:used].copy(), rows


@kernel
def _hash_grams(
    letters: NDArray[np.uint8], ends: Integers, salt: int, is_text: bool, runs_from: int
) -> tuple[Buckets, Integers]:
    """The bucket of every n-gram, and where each row's begin."""
    longest = 2 if is_text else 3
    buckets = np.empty((longest + 4) * len(letters), np.int32)
    starts, found, position = np.zeros(len(ends) + 1, np.int64), 0, 0
    for row in range(len(ends)):
        previous = before = np.uint64(0)
        seen = 0
        while position < ends[row]:
            if letters[position] <= 32:
                position += 1
                continue
            start = position
            token, position = _next_token(letters, position, ends[row], salt, is_text)
            seen += 1
            pair = previous * _PRIME + token * _SPREAD
            grams = (token, pair, before * _SPREAD + pair * _PRIME)
            for length in range(min(seen, longest)):
                bucket = _bucket(grams[length])
                # In a sequence, the last two bits say how long the run is, less one.
                buckets[found], found = bucket if is_text else bucket & ~3 | length, found + 1
            before, previous = previous, token
            if runs_from < NO_RUNS:
                found = _add_runs(letters, start, position, salt, runs_from, buckets, found)
        starts[row + 1] = found
    return buckets[:found], starts


@kernel(inline="always")
def _bucket(gram: np.uint64) -> np.int64:
    return np.int64((gram * _SPREAD >> np.uint64(40)) % np.uint64(BUCKETS))


@kernel(inline="always")
def _add_runs(
    letters: NDArray[np.uint8],
    start: int,
    stop: int,
    salt: int,
    runs_from: int,
    buckets: Buckets,
    found: int,
) -> int:
    """Appends a word's runs of 3 and 4 characters, with a space at each end.

    Where a character takes three bytes it is a syllable or a word, so runs of 1 and 2 do.
    """
    highest = 0
    for place in range(start, stop):
        highest = max(highest, letters[place])
    if highest < runs_from:
        return found
    shortest = 1 if highest >= _THREE_BYTES else 3
    for first in range(start - 1, stop):
        if first >= start and letters[first] & 0xC0 == 0x80:
            continue
        gram, length = ~np.uint64(salt), 0
        for place in range(first, stop + 1):
            letter = letters[place] if start <= place < stop else np.uint8(32)
            gram = (gram ^ np.uint64(letter)) * _PRIME
            if place + 1 >= stop or place < start or letters[place + 1] & 0xC0 != 0x80:
                length += 1
                if length >= shortest:
                    buckets[found], found = _bucket(gram), found + 1
                if length > shortest:
                    break
    return found


@kernel(inline="always")
def _next_token(
    letters: NDArray[np.uint8], position: int, end: int, salt: int, is_text: bool
) -> tuple[np.uint64, int]:
    """A token's hash, and where it ends. In text, a punctuation mark is a token by itself."""
    token, start = np.uint64(salt), position
    while position < end and letters[position] > 32:
        letter = letters[position]
        is_mark = is_text and not (letter >= 128 or 97 <= letter <= 122 or 48 <= letter <= 57)
        if is_mark and position > start:
            break
        token = (token ^ np.uint64(letter)) * _PRIME
        position += 1
        if is_mark:
            break
    return token, position
