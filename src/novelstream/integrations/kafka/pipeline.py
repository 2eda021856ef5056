"""Rows and feedback in, verdicts and events out."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException

from novelstream.errors import InputError, NovelstreamError
from novelstream.integrations.kafka.feed import TopicFeed
from novelstream.integrations.kafka.sink import Topics, TopicSink
from novelstream.runtime.models import load_stream
from novelstream.runtime.outbox import Outbox
from novelstream.runtime.receivers import Receiver
from novelstream.runtime.runner import Runner
from novelstream.storage.lock import beside, sole_writer

log = logging.getLogger(__name__)


class Pipeline:
    """Runs the model in a file between topics, and saves its offsets in that file.

    `settings` are librdkafka's, for both the consumer and the producer. The model is saved only
    once all of its output has been acknowledged, so a crash repeats output but never loses any.

    Attributes:
        judged, rejected: How many rows the last run judged, and how many dead letters it sent.
    """

    def __init__(
        self, model: str | os.PathLike[str], topics: Topics, settings: dict[str, Any]
    ) -> None:
        self._path, self._topics = Path(model), topics
        self._settings = settings | {"logger": log, "error_cb": self._note_error}
        if len({*topics} - {None}) < 4 + bool(topics.labels):
            raise InputError("one topic is named for two purposes; give each its own")
        self._load()
        self.judged = self.rejected = 0
        self._last_error = ""

    @property
    def model(self) -> Any:
        return self.stream.model

    def run(
        self,
        stop: Callable[[], object] = lambda: False,
        *,
        to_end: bool = False,
        from_start: bool = False,
        notify: Sequence[str] = (),
        say: Callable[[str], None] = log.warning,
    ) -> None:
        """Work until `stop()`, or with `to_end` until no message is left; then save.

        `from_start` forgets the offsets, for a topic that is not the one that the model has read.
        `notify` are the addresses of `--notify`.
        """
        receivers = [Receiver(url, str(self._path)) for url in notify]
        plan = beside(self._path, "batches")
        with sole_writer(self._path):
            if self._loaded != self._path.stat().st_mtime_ns:
                self._load()
            if from_start:
                self.stream.checkpoints.pop("kafka", None)
                plan.unlink(missing_ok=True)
            before = self.model.rows
            try:
                sink = TopicSink(self._settings, self._topics)
                with closing(
                    TopicFeed(self.stream, self._topics, self._settings, plan, sink, to_end)
                ) as feed:
                    feed.unsaved = from_start
                    everything = [sink, *(Outbox(self.stream, to, True, say) for to in receivers)]
                    Runner(self.stream, self._path, feed, everything, stop, say).run()
            except KafkaException as error:
                brokers, cause = self._settings.get("bootstrap.servers"), error.args[0].str()
                raise NovelstreamError(f"Kafka at {brokers}: {cause}{self._last_error}") from error
            self.judged, self.rejected = self.model.rows - before, sink.rejected

    def _load(self) -> None:
        self.stream, self._loaded = load_stream(self._path), self._path.stat().st_mtime_ns

    def _note_error(self, error: Any) -> None:
        """A failed handshake shows only here. The call that waited for it just times out."""
        if error.name() in ("_SSL", "_AUTHENTICATION"):
            self._last_error = f" ({error.str()})"
