"""Assemble packets into two-way flows, in a table of fixed size.

Only the packets' own clock ends a flow, so a capture gives the same flows however it is read.
"""

from collections.abc import Iterator
from secrets import randbits
from typing import NamedTuple

import numpy as np

from novelstream.applications.traffic.packets import ACK, FIN, RESET, SYN, mix
from novelstream.applications.traffic.records import Struct, Structs
from novelstream.applications.traffic.traces import Sizes, Traces, offsets
from novelstream.arrays import Integers, Matrix
from novelstream.errors import InputError
from novelstream.search.compiling import kernel

KEPT_PACKETS = 128  # of each flow, for its trace; totals count them all
LINGER_SECONDS = 2  # after a TCP close, for the last acknowledgements
FLOW = np.dtype(
    [
        *[(name, "i8") for name in ("start", "last", "protocol", "syn", "fin", "reset")],
        # Pairs are the client's, then the server's.
        *[(name, "i8", 2) for name in ("port", "packets", "bytes", "largest")],
        ("address", "i8", (2, 2)),
        ("squared_sizes", "f8", 2),
        *[(name, "f8") for name in ("duration", "squared_gaps", "longest_gap")],  # milliseconds
        # The table's own: bucket, next in it, neighbours in a queue, and a bit for each side's FIN.
        *[(name, "i8") for name in ("bucket", "chain", "older", "newer", "closed")],
    ],
    align=True,
)
_OPEN, _CLOSING = 0, 1  # the slots that anchor two circular queues, longest silent first
_BOTH_SIDES = 3
_FREE, _UNUSED, _ENDED, _WRITTEN = range(4)  # counters
_BATCH = 4096  # flows handed over at once


class EndedFlows(NamedTuple):
    """Flows that have ended: a `FLOW` and a trace for each."""

    totals: Structs
    traces: Traces


class _Table(NamedTuple):
    flows: Structs
    sizes: Sizes
    times: Matrix
    buckets: Integers
    counters: Integers
    ended: Structs
    ended_sizes: Sizes
    ended_times: Matrix


class FlowTable:
    """A flow ends after `idle` seconds of silence, at the age of `active` seconds, soon after
    TCP closes it, or when it is the longest silent of `capacity` and room is needed.
    """

    def __init__(self, idle: float = 60, active: float = 300, capacity: int = 100_000) -> None:
        if not (0 < idle < 1e9 and 0 < active < 1e9 and capacity >= 1):
            raise InputError("time-outs must be from 0 to 1e9 seconds, and the capacity positive")
        self._limits = int(idle * 1e9), int(min(idle, LINGER_SECONDS) * 1e9), int(active * 1e9)
        self._salt = randbits(62)  # so that nobody can aim flows at one bucket; results ignore it
        slots = capacity + 2
        self._table = _Table(
            np.zeros(slots, FLOW),
            np.empty((slots, KEPT_PACKETS), np.int32),
            np.empty((slots, KEPT_PACKETS), np.float32),
            np.zeros(1 << capacity.bit_length(), np.int64),
            np.array([0, 2, 0, 0]),
            np.empty(_BATCH, FLOW),
            np.empty(_BATCH * KEPT_PACKETS, np.int32),
            np.empty(_BATCH * KEPT_PACKETS, np.float32),
        )
        self._table.flows["older"][_CLOSING] = self._table.flows["newer"][_CLOSING] = _CLOSING

    def add(self, packets: Structs, promptly: bool = True) -> Iterator[EndedFlows]:
        """Take in a batch of `PACKET`, and yield ended flows: `promptly`, or in full batches."""
        while len(packets):
            packets = packets[_assemble(self._table, packets, *self._limits, self._salt) :]
            if self._table.counters[_ENDED] >= (1 if promptly else _BATCH):
                yield self._collect()

    def finish(self) -> Iterator[EndedFlows]:
        """End every flow, the earliest begun first. Yields at least once."""
        flows = self._table.flows[: self._table.counters[_UNUSED]]
        slots = np.flatnonzero(flows["packets"].any(axis=1))
        slots = slots[np.argsort(flows["start"][slots], kind="stable")]
        for some in np.split(
            slots, range(_BATCH - self._table.counters[_ENDED], len(slots), _BATCH)
        ):
            _end_all(self._table, some)
            yield self._collect()

    def _collect(self) -> EndedFlows:
        table = self._table
        totals = table.ended[: table.counters[_ENDED]].copy()
        starts = offsets(np.minimum(totals["packets"].sum(axis=1), KEPT_PACKETS))
        sizes, times = table.ended_sizes[: starts[-1]], table.ended_times[: starts[-1]]
        table.counters[[_ENDED, _WRITTEN]] = 0
        return EndedFlows(totals, Traces(starts, sizes.copy(), times.copy()))


@kernel
def _assemble(table: _Table, packets: Structs, idle: int, linger: int, age: int, salt: int) -> int:
    """Returns how many packets it took: fewer than all once `table.ended` is full."""
    flows, buckets, counters = table.flows, table.buckets, table.counters
    sizes, times = table.sizes, table.times
    for index in range(len(packets)):
        packet = packets[index]
        if not packet.size:
            continue
        now = packet.time
        for queue, patience in ((_CLOSING, linger), (_OPEN, idle)):
            while counters[_ENDED] < _BATCH and flows[queue].newer != queue:
                oldest = flows[queue].newer
                if -idle <= now - flows[oldest].last <= patience:  # clocks also jump back
                    break
                _end(table, oldest)
        if counters[_ENDED] == _BATCH:
            return index
        source, target = packet.source, packet.destination
        sender = mix(mix(mix(salt, source[0]), source[1]), packet.source_port)
        receiver = mix(mix(mix(salt, target[0]), target[1]), packet.destination_port)
        bucket = (sender + receiver) & (len(buckets) - 1)
        slot, side = buckets[bucket], 0
        while slot:
            side = _side_in(flows[slot], packet)
            if side >= 0:
                break
            slot = flows[slot].chain
        if slot:
            flow = flows[slot]
            reopened = flow.closed == _BOTH_SIDES and packet.flags & (SYN | ACK) == SYN
            if reopened or now - flow.start > age or abs(now - flow.last) > idle:
                _end(table, slot)
                slot = 0
            else:
                flows[flow.older].newer = flow.newer
                flows[flow.newer].older = flow.older
        if not slot:
            slot, side = _begin(table, packet, bucket)
        flow = flows[slot]
        place = flow.packets[0] + flow.packets[1]
        _count(flow, packet, side)
        if place < KEPT_PACKETS:
            sizes[slot, place] = -packet.size if side else packet.size
            times[slot, place] = flow.duration
        queue = _CLOSING if flow.closed == _BOTH_SIDES else _OPEN
        flow.older, flow.newer = flows[queue].older, queue
        flows[flow.older].newer = flows[queue].older = slot
    return len(packets)


@kernel
def _side_in(flow: Struct, packet: Struct) -> int:
    """0 if the flow's client sent the packet, 1 if its server did, -1 if it is another flow's."""
    for side in range(2 if flow.protocol == packet.protocol else 0):
        same = flow.port[side] == packet.source_port
        same &= flow.port[1 - side] == packet.destination_port
        for half in range(2):
            same &= flow.address[side, half] == packet.source[half]
            same &= flow.address[1 - side, half] == packet.destination[half]
        if same:
            return side
    return -1


@kernel
def comes_from_server(flags: int, source_port: int, destination_port: int) -> bool:
    """A guess from a flow's first packet: the handshake, or else the less ephemeral port."""
    if flags & SYN:
        return flags & ACK != 0
    return source_port < 1024 <= destination_port or source_port < 32768 <= destination_port


@kernel
def _begin(table: _Table, packet: Struct, bucket: int) -> tuple[int, int]:
    flows, counters = table.flows, table.counters
    if not counters[_FREE] and counters[_UNUSED] == len(flows):
        closing = flows[_CLOSING].newer
        _end(table, closing if closing != _CLOSING else flows[_OPEN].newer)
    slot = counters[_FREE]
    if slot:
        counters[_FREE] = flows[slot].chain
    else:
        slot = counters[_UNUSED]
        counters[_UNUSED] += 1
    flow = flows[slot]
    side = 1 if comes_from_server(packet.flags, packet.source_port, packet.destination_port) else 0
    flow.port[side], flow.port[1 - side] = packet.source_port, packet.destination_port
    for half in range(2):
        flow.address[side, half] = packet.source[half]
        flow.address[1 - side, half] = packet.destination[half]
    flow.protocol, flow.start, flow.last = packet.protocol, packet.time, packet.time
    flow.bucket, flow.chain = bucket, table.buckets[bucket]
    table.buckets[bucket] = slot
    return slot, side


@kernel
def _count(flow: Struct, packet: Struct, side: int) -> None:
    size, flags = packet.size, packet.flags
    flow.packets[side] += 1
    flow.bytes[side] += size
    flow.squared_sizes[side] += float(size) ** 2
    flow.largest[side] = max(flow.largest[side], size)
    gap = max(packet.time - flow.last, 0) / 1e6
    flow.last = max(flow.last, packet.time)
    flow.duration = (flow.last - flow.start) / 1e6
    flow.squared_gaps += gap**2
    flow.longest_gap = max(flow.longest_gap, gap)
    flow.syn += flags & SYN != 0
    flow.fin += flags & FIN != 0
    flow.reset += flags & RESET != 0
    flow.closed |= _BOTH_SIDES if flags & RESET else (flags & FIN) << side


@kernel
def _end(table: _Table, slot: int) -> None:
    """Move a flow to `table.ended`, and leave its slot zeroed and free."""
    flows, counters = table.flows, table.counters
    flow = flows[slot]
    table.ended[counters[_ENDED]] = flow
    counters[_ENDED] += 1
    for place in range(min(flow.packets[0] + flow.packets[1], KEPT_PACKETS)):
        table.ended_sizes[counters[_WRITTEN]] = table.sizes[slot, place]
        table.ended_times[counters[_WRITTEN]] = table.times[slot, place]
        counters[_WRITTEN] += 1
    flows[flow.older].newer = flow.newer
    flows[flow.newer].older = flow.older
    before = table.buckets[flow.bucket]
    if before == slot:
        table.buckets[flow.bucket] = flow.chain
    else:
        while flows[before].chain != slot:
            before = flows[before].chain
        flows[before].chain = flow.chain
    flows[slot] = flows[_OPEN]  # an anchor is all zeros but for its links
    flow.chain, counters[_FREE] = counters[_FREE], slot


@kernel
def _end_all(table: _Table, slots: Integers) -> None:
    for slot in slots:
        _end(table, slot)
