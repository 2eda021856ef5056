"""What `traffic baseline` and `detect` read: captures and Zeek's logs, alone or in folders."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from novelstream.applications.traffic.flow_features import FlowReader
from novelstream.applications.traffic.records import is_capture
from novelstream.errors import InputError
from novelstream.io.readers import Reader
from novelstream.io.readers.source import peek
from novelstream.tables.network import layout_of


class TrafficReader(FlowReader):
    """The flows of a capture, or the rows of a Zeek log, whichever the input turns out to be."""

    _expected: Collection[str] = ()

    def expect(self, text: Collection[str], numbers: Collection[str], sparse: bool = False) -> None:
        self._expected = {*text, *numbers}
        super().expect(text, numbers, sparse)

    def _parse(self) -> Iterator[pl.DataFrame]:
        start, self._opened.chunks = peek(self._opened.chunks)
        self.assembles = is_capture(start)
        frames = super()._parse() if self.assembles else Reader._parse(self)
        for frame in frames:
            if len(frame):
                self._check(frame.columns)
                yield frame
                break
        yield from frames

    def _check(self, names: list[str]) -> None:
        if not layout_of(names):
            raise InputError("is not a pcap or pcapng capture, nor a Zeek log of connections")
        # A JSON log leaves out the fields that are unset, but never most of them.
        if 2 * len(set(self._expected) - set(names)) > len(self._expected):
            raise InputError("is another kind of input than the model's baseline")


def connection_logs(folder: list[Path]) -> list[Path]:
    """A folder's files. Of Zeek's many kinds of log, only `conn`, which has every connection."""
    kinds = {path: path.name.split(".")[0] for path in folder if ".log" in path.suffixes}
    if len(set(kinds.values())) <= 1:
        return folder
    return [path for path in folder if kinds.get(path, "").rpartition("_")[2] == "conn"] or folder
