"""From a capture to one row of features per flow."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from novelstream.applications.traffic.bind import Bind
from novelstream.applications.traffic.flows import EndedFlows, FlowTable
from novelstream.applications.traffic.packets import PacketDecoder, addresses
from novelstream.applications.traffic.shape import cumulative_sizes
from novelstream.errors import InputError
from novelstream.io.readers import Reader
from novelstream.tables.network import CAPTURE, EPHEMERAL

FLOW_BIND = Bind(size_step=600, time_step=100)  # finer times differ between any two flows
_PROTOCOLS = {1: "icmp", 2: "igmp", 6: "tcp", 17: "udp", 47: "gre", 50: "esp", 58: "icmpv6"}
_PROTOCOL_NAMES = pl.Series([_PROTOCOLS.get(number, f"ip-{number}") for number in range(256)])
_SAMPLES = 8


def flow_settings() -> dict[str, Any]:
    """The arguments of a `Detector` for the rows of `FlowReader`."""
    return {"columns": dict(CAPTURE.kinds)}


class FlowReader(Reader):
    """The flows of a pcap or pcapng capture, in the order in which they end.

    `source` is a file, gzipped or not, or `-` for standard input. Iterate for batches in constant
    memory, or `take()` them all. `idle` and `active` are time-outs in seconds.
    """

    assembles = True

    def __init__(
        self,
        source: str | os.PathLike[str],
        *,
        idle: float = 60,
        active: float = 300,
        bind: Bind = FLOW_BIND,
        **reading: Any,
    ) -> None:
        self._table, self._decoder, self._bind = FlowTable(idle, active), PacketDecoder(), bind
        super().__init__(source, **reading)

    @property
    def remarks(self) -> list[str]:
        """What was cut short or left out, so far."""
        return [f"{self.name}: {remark}" for remark in self._decoder.remarks]

    def take_remarks(self) -> list[str]:
        return [*self.remarks, *super().take_remarks()]

    def _parse(self) -> Iterator[pl.DataFrame]:
        fault = None
        try:
            for packets in self._decoder.decode(self._opened.chunks):
                for flows in self._table.add(packets, not self.rereadable or self._source.is_dry()):
                    yield describe_flows(flows, self._bind)
        except (InputError, KeyboardInterrupt) as error:
            fault = error  # the flows before it are still good
        for flows in self._table.finish():
            if len(flows.totals) or not fault:
                yield describe_flows(flows, self._bind)
        if fault:
            raise fault


def describe_flows(flows: EndedFlows, bind: Bind) -> pl.DataFrame:
    """The columns that docs/zero-day.md lists."""
    totals = flows.totals
    packets = totals["packets"].sum(axis=1)
    columns: dict[str, Any] = {
        "start": pl.Series(totals["start"] // 1000).cast(pl.Datetime("us", "UTC")),
        "client": addresses(totals["address"][:, 0]),
        "client_port": totals["port"][:, 0],
        "server": addresses(totals["address"][:, 1]),
        "server_port": totals["port"][:, 1],
        "protocol": _PROTOCOL_NAMES.gather(totals["protocol"]),
        "packets": packets,
        "duration_ms": totals["duration"],
    }
    sizes = _mean_and_spread(totals["bytes"], totals["squared_sizes"], totals["packets"])
    by_side = {name: totals[name] for name in ("packets", "bytes", "largest")}
    for name, pair in (by_side | {"mean_size": sizes[0], "size_spread": sizes[1]}).items():
        columns[f"{name}_up"], columns[f"{name}_down"] = pair.T
    columns["mean_gap_ms"], columns["gap_spread_ms"] = _mean_and_spread(
        totals["duration"], totals["squared_gaps"], packets - 1
    )
    columns["longest_gap_ms"] = totals["longest_gap"]
    columns |= {flag: totals[flag] for flag in ("syn", "fin", "reset")}
    for step, values in enumerate(cumulative_sizes(flows.traces, _SAMPLES).T, 1):
        columns[f"net_bytes_{step}"] = values.astype(np.int64)
    columns["bind"] = bind.words(flows.traces)
    port = pl.col("server_port")
    service = pl.when(port < EPHEMERAL).then(port.cast(pl.String)).otherwise(pl.lit("high"))
    return pl.DataFrame(columns).select(
        pl.format("{} {} > {}", "protocol", _end("client"), _end("server")).alias("flow"),
        pl.nth(range(6)),
        pl.concat_str(
            "protocol", pl.when(port > 0).then(service), separator="/", ignore_nulls=True
        ).alias("service"),
        pl.nth(range(6, len(columns))),
    )


def _end(side: str) -> pl.Expr:
    host, port = pl.col(side), pl.col(f"{side}_port")
    bracketed = pl.when(host.str.contains(":", literal=True)).then("[" + host + "]").otherwise(host)
    return pl.when(port > 0).then(pl.format("{}:{}", bracketed, port)).otherwise(host)


def _mean_and_spread(sums: Any, squares: Any, counts: Any) -> tuple[Any, Any]:
    counts = np.maximum(counts, 1)
    means = sums / counts
    return means.round(3), np.sqrt(np.maximum(squares / counts - means**2, 0)).round(3)
