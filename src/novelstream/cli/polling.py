"""`monitor --prometheus`: a job whose rows come from a server, and not from files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from novelstream.applications.metrics import Monitor
from novelstream.cli.job import Job, warn
from novelstream.cli.terminal import progress
from novelstream.runtime.files.feed import Inputs
from novelstream.runtime.files.sinks import Outputs
from novelstream.runtime.prometheus import PrometheusFeed, Server


class PollingJob(Job):
    def __init__(
        self, server: Server, follow: bool, model: Path | None, notify: Any, **files: Any
    ) -> None:
        super().__init__(Inputs([Path(server.name.partition("//")[2])]), model, notify, **files)
        self._server, self._follow = server, follow

    @contextmanager
    def polling(
        self, settings: Mapping[str, Any], history: float
    ) -> Iterator[tuple[pl.DataFrame, str] | None]:
        """Like `started`. A new model learns from the last `history` seconds."""
        with self.holding(Monitor, settings) as model:
            feed: Any = PrometheusFeed(self.stream, self._server, self._follow, warn)
            self.feed = feed
            self.outputs = Outputs(self.stream, self.model, bool(self.model), warn, False)
            with progress("Warming up"):
                fitted = None if model else (feed.warm_up(history), self._server.name)
            yield fitted
