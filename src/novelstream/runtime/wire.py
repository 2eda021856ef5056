"""What a model says, in the one form that files, HTTP, Kafka and Spark all carry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from novelstream.verdicts import Event, Revisions

Record = dict[str, Any]


@dataclass
class Output:
    """The result of judging some rows, or of one piece of feedback. Read it before the next.

    Tables and records are made on demand: most readers want only one of them.
    """

    as_of: int  # how many rows the model has judged, these included
    count: int | None = None  # of verdicts; None after feedback
    table: Callable[[], pl.DataFrame] = pl.DataFrame  # the verdicts
    columns: dict[str, Any] | None = None  # the same as arrays, if the table loses labels' types
    flags: dict[str, Any] = field(default_factory=dict)  # such as "novel": a truth for each row
    events: list[Event] = field(default_factory=list)
    notices: list[Record] = field(default_factory=list)  # the events that feedback causes
    requests: list[int] = field(default_factory=list)
    recall: Callable[[list[int]], list[Record | None]] = lambda rows: [None] * len(rows)
    revisions: Revisions | None = None
    scores: Any = None  # a monitor's own result
    source: Any = None  # the rows as they were given, or the name of the feedback's message

    def verdict_records(self) -> list[Record]:
        if self.columns is not None:
            return _records(self.columns)
        return self.table().to_dicts()

    def event_records(self) -> list[Record]:
        return [*(event.to_dict() for event in self.events), *self.notices]

    def request_records(self) -> list[Record]:
        """The `row` whose label is wanted, and its `values`."""
        values = self.recall(self.requests) if self.requests else []
        return [{"row": row, "values": v} for row, v in zip(self.requests, values, strict=True)]

    def revision_records(self) -> list[Record]:
        """An earlier `row`, and its new `label`, `status` and `group`."""
        return _records(vars(self.revisions)) if self.revisions else []

    def as_reply(self) -> Record:
        """Everything in one object."""
        reply: Record = {"verdicts": self.verdict_records()}
        if self.revisions is not None:
            reply |= {"requests": self.requests, "revisions": self.revision_records()}
        return reply | {"events": self.event_records()}

    def as_messages(self) -> Iterator[Record]:
        """Events, then each request and revision as an event: for a channel that may reorder."""
        yield from self.event_records()
        for request in self.request_records():
            yield {"kind": "label_request"} | request
        for revision in self.revision_records():
            yield {"kind": "revision", "as_of": self.as_of} | revision

    def as_bundles(self) -> list[Record]:
        """Events, then one for all the requests and one for all the revisions."""
        events, last = self.event_records(), max(self.as_of - 1, 0)
        if self.requests:
            values = [request["values"] for request in self.request_records()]
            events += [{"kind": "requests", "row": last, "rows": self.requests, "values": values}]
        if self.revisions:
            events += [{"kind": "revisions", "row": last, "verdicts": self.revision_records()}]
        return events


def request_table(requests: list[Record], names: list[str]) -> pl.DataFrame:
    """Requests for a person to fill in: `row`, a blank `label`, and the values in `names`."""
    from novelstream.io.names import tidy_names
    from novelstream.tables.tables import as_frame

    rows = pl.Series("row", [request["row"] for request in requests], pl.Int64)
    blank = pl.Series("label", [None] * len(rows), pl.String)
    values = [{name: (each["values"] or {}).get(name) for name in names} for each in requests]
    cells = as_frame(values, names) if values else pl.DataFrame(schema=names)
    cells.columns = tidy_names(["row", "label", *cells.columns])[2:]
    return pl.DataFrame([rows, blank, *cells])


def _records(columns: dict[str, Any]) -> list[Record]:
    lists = (each if type(each) is list else each.tolist() for each in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
