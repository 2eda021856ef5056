"""The six token families of BIND, or BiDi (Al-Naami et al., ACSAC 2016).

A burst is a maximal run of packets in one direction. A trace's tokens are its packet sizes; its
bursts' sizes, durations and packet counts; and the sizes and durations of neighbouring bursts.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from novelstream.applications.traffic.records import Bytes
from novelstream.applications.traffic.traces import Sizes, Traces
from novelstream.arrays import Integers, Matrix
from novelstream.errors import InputError
from novelstream.search.compiling import kernel
from novelstream.storage.state import Stored
from novelstream.tables.tokens import count_buckets

FAMILIES = ("size", "burst", "burst_ms", "burst_packets", "pair", "pair_ms")
HASH_BITS = 20
_FIRST_PAIR = FAMILIES.index("pair")
_NAMES = np.array([list(f"{name}:".encode().ljust(16, b"\0")) for name in FAMILIES], np.uint8)
_BUCKETED = np.array([0, 1, 2, 3, 3, 3, 6, 6, 6, 9, 9, 9, 9, 9])  # the authors' burst counts
_BITS = 29  # for each of a token's two values
_LARGEST = (1 << _BITS) - 1
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Bind(Stored, tag="traffic.bind"):
    """Burst sizes round to a multiple of `size_step` bytes, durations to `time_step` ms.

    >>> traces = Traces.from_lists([[200, 300, -2300]], [[0, 10, 50]])
    >>> Bind(size_step=1).words(traces)[0].split()[-2:]
    ['pair:+500/2300', 'pair_ms:+10/0']
    """

    size_step: int = 600
    time_step: int = 1

    def __post_init__(self) -> None:
        if min(self.size_step, self.time_step) < 1:
            raise InputError("BIND's rounding steps must be 1 or more")

    def tokens(self, traces: Traces) -> tuple[Integers, Integers]:
        """Tokens as numbers, family by family within each trace, and where each trace's start."""
        return _tokens(traces.starts, traces.sizes, traces.times, self.size_step, self.time_step)

    def counts(self, traces: Traces) -> csr_array:
        """(traces, 2 ** HASH_BITS) counts. Hashing gives a place to tokens never seen before."""
        return count_hashed(*self.tokens(traces))

    def words(self, traces: Traces) -> pl.Series:
        """Each trace's tokens as text, in which + is towards the server."""
        lines = _spell(*self.tokens(traces)).tobytes().decode().splitlines()
        return pl.Series("bind", lines, pl.String)


def count_hashed(tokens: Integers, starts: Integers) -> csr_array:
    """How often each hashed token occurs in each of `tokens[starts[i]:starts[i + 1]]`."""
    return count_buckets(_hashed(tokens), starts, 1 << HASH_BITS)


@kernel
def _hashed(tokens: Integers) -> Sizes:
    spread = tokens.astype(np.uint64) * _SPREAD
    return ((spread ^ spread >> np.uint64(32)) * _SPREAD >> np.uint64(64 - HASH_BITS)).astype(
        np.int32
    )


@kernel
def _token(family: int, up: bool, first: int, second: int) -> int:
    return ((family << 1 | up) << _BITS | min(first, _LARGEST)) << _BITS | min(second, _LARGEST)


@kernel
def _tokens(
    starts: Integers, sizes: Sizes, times: Matrix, size_step: int, time_step: int
) -> tuple[Integers, Integers]:
    tokens = np.empty(6 * len(sizes), np.int64)
    ends = np.zeros(len(starts), np.int64)
    for trace in range(len(starts) - 1):
        first, last, at = starts[trace], starts[trace + 1] - 1, ends[trace]
        bursts = 0
        for packet in range(first, last + 1):
            tokens[at] = _token(0, sizes[packet] > 0, int(abs(sizes[packet])), 0)
            at += 1
            bursts += packet == last or (sizes[packet] > 0) != (sizes[packet + 1] > 0)
        ends[trace + 1] = at + 5 * bursts - 2
        total = size_before = time_before = 0
        for packet in range(first, last + 1):
            up = sizes[packet] > 0
            total += int(abs(sizes[packet]))
            if packet < last and up == (sizes[packet + 1] > 0):
                continue
            size = int(total / size_step + 0.5) * size_step
            time = int((times[packet] - times[first]) / time_step + 0.5) * time_step
            count = packet - first + 1
            tokens[at] = _token(1, up, size, 0)
            tokens[at + bursts] = _token(2, up, time, 0)
            bucket = _BUCKETED[count] if count < len(_BUCKETED) else count
            tokens[at + 2 * bursts] = _token(3, up, bucket, 0)
            if first > starts[trace]:
                tokens[at + 3 * bursts - 1] = _token(4, not up, size_before, size)
                tokens[at + 4 * bursts - 2] = _token(5, not up, time_before, time)
            at, first, total, size_before, time_before = at + 1, packet + 1, 0, size, time
    return tokens[: ends[-1]], ends


@kernel
def _spell(tokens: Integers, starts: Integers) -> Bytes:
    """A line of text for each trace."""
    text = np.empty(32 * len(tokens), np.uint8)
    at = 0
    for trace in range(len(starts) - 1):
        for token in tokens[starts[trace] : starts[trace + 1]]:
            family, letter = token >> (2 * _BITS + 1), 0
            while _NAMES[family, letter]:
                text[at] = _NAMES[family, letter]
                at, letter = at + 1, letter + 1
            mark = 43 if token >> 2 * _BITS & 1 else 45  # "+" or "-"
            for part in range(2 if family >= _FIRST_PAIR else 1):
                text[at] = 47 if part else mark  # "/"
                value = (token if part else token >> _BITS) & _LARGEST
                digits, bound = 1, 10
                while value >= bound:
                    digits, bound = digits + 1, bound * 10
                for place in range(digits, 0, -1):
                    text[at + place], value = 48 + value % 10, value // 10
                at += digits + 1
            text[at] = 32
            at += 1
        text[at - 1] = 10
    return text[:at]
