"""Tables of network flows, known by their column names: a capture's, and Zeek's logs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from novelstream.tables.values import to_number

EPHEMERAL = 32768  # ports from this one up are drawn afresh, and name no service


class Contact(NamedTuple):
    client: str
    server: str
    service: str  # such as "tcp/443"


class FlowLayout(NamedTuple):
    """Which columns say who talked to whom. They are shown in alerts, and not modelled."""

    client: str
    server: str
    protocol: str
    port: str
    sizes: tuple[str, str]  # bytes each way
    connection: str | None  # what the rows of one connection share, if it can have several
    kinds: dict[str, str]

    def contacts(self, cells: Mapping[str, Sequence[Any]]) -> list[Contact]:
        """One for each row of these columns."""
        clients = cells[self.client]
        ends = list(
            zip(cells.get(self.protocol) or [None] * len(clients), cells[self.port], strict=True)
        )
        services = {end: _service(*end) for end in set(ends)}
        hosts = map(str, clients), map(str, cells[self.server])
        return list(map(Contact, *hosts, map(services.__getitem__, ends)))


CAPTURE = FlowLayout(
    *("client", "server", "protocol", "server_port", ("bytes_up", "bytes_down"), None),
    kinds={"flow": "id", "start": "time"}
    | dict.fromkeys(("client", "client_port", "server", "server_port", "protocol"), "context")
    | {"service": "category", "bind": "sequence"},
)
_ZEEK_CONTEXT = (
    *("id.orig_h", "id.orig_p", "id.resp_h"),
    # Drawn afresh for each connection, query or file.
    *("trans_id", "community_id", "session_id", "tunnel_parents", "orig_fuids", "resp_fuids"),
    # The state of a resolver's cache, and not what a client did.
    *("rtt", "answers", "TTLs"),
    # Numbers that a column of names repeats.
    *("qclass", "qtype", "rcode"),
    # The verdicts that labelled data sets append.
    *("label", "detailedlabel", "detailed-label"),
)
ZEEK = FlowLayout(
    *("id.orig_h", "id.resp_h", "proto", "id.resp_p", ("orig_ip_bytes", "resp_ip_bytes"), "uid"),
    kinds=dict.fromkeys(_ZEEK_CONTEXT, "context")
    | dict.fromkeys(("id.resp_p", "proto", "service", "conn_state", "history"), "category")
    | {"ts": "time", "query": "text"},
)


def layout_of(names: Collection[str]) -> FlowLayout | None:
    """The layout of a table with these columns, if it is one of flows."""
    if CAPTURE.kinds.keys() <= set(names):
        return CAPTURE
    return ZEEK if {ZEEK.client, ZEEK.server, ZEEK.port} <= set(names) else None


def _service(protocol: Any, port: Any) -> str:
    number = to_number(port)
    name = "high" if number >= EPHEMERAL else f"{number:.0f}" if number > 0 else None
    return "/".join(str(part) for part in (protocol, name) if part)
