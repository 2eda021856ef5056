"""Traces: the packets of a page load, a command or a flow, each reduced to size and time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from novelstream.arrays import Integers, Matrix
from novelstream.errors import InputError
from novelstream.storage.state import Stored, within

Sizes = NDArray[np.int32]

LARGEST_SIZE = 1 << 30
LONGEST_MS = 1e12
_PIECE = 1 << 17  # packets worked on at once; their temporaries then fit the processor's cache


@dataclass(frozen=True)
class Traces(Stored, tag="traffic.traces"):
    """Many traces laid end to end: trace `i` is packets `starts[i]:starts[i + 1]`, never empty."""

    starts: Annotated[Integers, None]
    sizes: Annotated[Sizes, "packets"]  # positive from client to server
    # Milliseconds since the trace began, never falling; all 0 if not recorded.
    times: Annotated[Matrix, "packets"]

    def invariants(self) -> dict[str, bool]:
        return {"starts": within(self.starts, len(self.sizes) + 1)}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, picked: Any) -> "Traces":
        """The traces picked by a slice, a mask or an array of positions."""
        firsts, lengths = self.starts[:-1][picked], np.diff(self.starts)[picked]
        starts = offsets(lengths)
        packets = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
        return Traces(starts, self.sizes[packets], self.times[packets])

    def pieces(self) -> Iterator["Traces"]:
        """The same traces in order, a few at a time."""
        first = 0
        while first < len(self):
            begin = self.starts[first]
            last = min(int(np.searchsorted(self.starts, begin + _PIECE)), len(self), first + 1024)
            packets = slice(begin, self.starts[last])
            starts = self.starts[first : last + 1] - begin
            yield Traces(starts, self.sizes[packets], self.times[packets])
            first = last

    def padded(self, multiple: int) -> "Traces":
        """As they would look with every packet padded up to a multiple of this many bytes."""
        sizes = -(-np.abs(self.sizes) // multiple) * multiple * np.sign(self.sizes)
        return Traces(self.starts, sizes, self.times)

    @staticmethod
    def from_lists(sizes: Sequence[Any], times: Sequence[Any] | None = None) -> "Traces":
        """From each trace's signed sizes and, if recorded, its times in milliseconds."""
        lengths = [len(trace) for trace in sizes]
        if not all(lengths) or (times is not None and lengths != [len(each) for each in times]):
            raise InputError("every trace needs a packet, and as many times as sizes")
        clock = None if times is None else np.concatenate([[], *times])
        return Traces.from_packets(offsets(np.array(lengths)), np.concatenate([[], *sizes]), clock)

    @staticmethod
    def from_packets(starts: Integers, sizes: np.ndarray, clock: np.ndarray | None) -> "Traces":
        """From packets in order, timed in milliseconds from any moment."""
        if len(sizes) and not max(float(sizes.max()), -float(sizes.min())) <= LARGEST_SIZE:
            raise InputError(f"a packet's size must be a number of at most {LARGEST_SIZE:,}")
        times = np.zeros(len(sizes), np.float32)
        if clock is not None:
            for first, end in pairwise(starts):
                elapsed = np.maximum.accumulate(clock[first:end].astype(float) - clock[first])
                if not elapsed[-1] <= LONGEST_MS:
                    raise InputError(f"a packet's time must be a number within {LONGEST_MS:g} ms")
                times[first:end] = elapsed
        return Traces(starts, sizes.astype(np.int32), times)

    @staticmethod
    def join(parts: Sequence["Traces"]) -> "Traces":
        return Traces(
            offsets(np.concatenate([np.diff(part.starts) for part in parts])),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.times for part in parts]),
        )


def offsets(lengths: np.ndarray) -> Integers:
    """Where each of a run of pieces starts, then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=starts[1:])
    return starts
