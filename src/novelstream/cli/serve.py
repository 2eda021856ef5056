"""`novelstream serve`: the HTTP service and its review page."""

import gc
import logging
import os
import re
import secrets
import signal
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from novelstream.cli.common import ModelPath, Notify
from novelstream.cli.terminal import counted, say
from novelstream.errors import InputError, require

LOOPBACK = "127.0.0.1"


def serve(
    model: ModelPath,
    state: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder that keeps everything acknowledged.")
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any other than loopback needs a TLS proxy.")
    ] = LOOPBACK,
    webhook: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="NOVELSTREAM_WEBHOOK", help="Post each event here."),
    ] = None,
    notify: Notify = None,
) -> None:
    """Serve a model over HTTP, with a review page.

    MODEL is only read. Start again with the same --state to go on from where the stream stopped.
    Clients send the token in NOVELSTREAM_TOKEN; without it, one is made and shown.
    """
    require_the_extra()
    from novelstream.runtime.receivers import Receiver
    from novelstream.service.feed import notify_task, webhook_task

    tasks = [notify_task(Receiver(url, str(model))) for url in notify or ()]
    serve_model(model, state, host, port, *tasks, *([webhook_task(webhook)] if webhook else []))


def serve_demo(port: int) -> None:
    """Serve scikit-learn's digits as a stream in motion, keeping nothing afterwards."""
    require_the_extra()
    from novelstream.service.demo import play, scenario

    say("Learning the handwritten digits 0 to 6. The digits 7, 8 and 9 will turn up unannounced.")
    detector, rows = scenario()
    with TemporaryDirectory(prefix="novelstream-") as folder:
        detector.save(model := Path(folder, "digits.model"))
        serve_model(model, Path(folder, "state"), LOOPBACK, port, partial(play, rows=rows))


def require_the_extra() -> None:
    for module in ("fastapi", "httpx", "prometheus_client", "uvicorn"):
        require(module, "service")


def serve_model(model: Path, state: Path, host: str, port: int, *tasks: Any) -> None:
    from novelstream.service.mail import advertised
    from novelstream.service.server import build_server, listen
    from novelstream.service.store import Store

    given = os.environ.get("NOVELSTREAM_TOKEN", "").strip()
    if not re.fullmatch("[!-~]*", given):
        raise InputError("NOVELSTREAM_TOKEN: use only ASCII letters, digits and punctuation")
    token = given or secrets.token_urlsafe(24)
    logging.basicConfig(format="%(asctime)s %(message)s")
    with (
        listen(host, port) as listener,
        closing(Store(model, state)) as store,
        advertised(model, state),
    ):
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        say(f"Serving from {state}, after {counted(store.stream.model.rows, 'row')}.")
        if not given:
            say(f"Token, until this server stops: {token}")
        say(f"Review page: {address}{'' if given else f'#token={token}'}", "bold")
        # After a clean stop, Uvicorn raises the signal again.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        server = build_server(store, token, tasks)
        gc.freeze()  # or each full collection would walk the libraries, while every client waits
        with suppress(KeyboardInterrupt):
            server.run([listener])
