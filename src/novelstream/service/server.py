"""Assemble the application and its Uvicorn server."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from novelstream.errors import InputError, NovelstreamError
from novelstream.runtime.feedback import complaint
from novelstream.service.api import process_rows, router
from novelstream.service.feed import Task, read_inbox
from novelstream.service.guard import Guard
from novelstream.service.messages import MOST_BYTES
from novelstream.service.metrics import Metrics
from novelstream.service.store import RefusedError, Store
from novelstream.service.worker import Worker

PAGE = Path(__file__).with_name("page")
_REFUSALS = (NovelstreamError, RequestValidationError, ClientDisconnect)


def build_server(store: Store, token: str, tasks: Iterable[Task] = ()) -> uvicorn.Server:
    """The service around `store`. `tasks` run beside it until it stops."""
    worker = Worker(store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker.start()
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(task(worker)) for task in (read_inbox, *tasks)]
            yield
            for task in running:
                task.cancel()
        await worker.stop()

    app = FastAPI(
        title="novelstream",
        version=version("novelstream"),
        description="Any POST may carry an `Idempotency-Key` header, which makes it safe to retry.",
        lifespan=lifespan,
        max_body_size=MOST_BYTES,
        docs_url=None,  # both pages load scripts from a CDN
        redoc_url=None,
        exception_handlers=dict.fromkeys(_REFUSALS, _refuse),
    )
    app.include_router(router)
    app.get("/", include_in_schema=False)(lambda: FileResponse(PAGE / "index.html"))
    app.mount("/page", StaticFiles(directory=PAGE))
    schema = app.openapi()  # FastAPI keeps this object, and cannot see the guard
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"token": []}]
    server = uvicorn.Server(
        uvicorn.Config(
            Guard(_with_shortcut(app), token),
            log_config=None,
            access_log=False,
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=10,
        )
    )
    app.state.worker, app.state.metrics = worker, Metrics()
    app.state.stopping = lambda: server.should_exit
    return server


def _with_shortcut(app: FastAPI) -> ASGIApp:
    """Takes rows past FastAPI's layers, which cost as much as judging one does.

    A body of unstated length goes through them, since the guard cannot limit its size.
    """

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_rows = (scope.get("method"), scope.get("path")) == ("POST", "/v1/rows")
        if not is_rows or b"transfer-encoding" in dict(scope["headers"]):
            return await app(scope, receive, send)
        request = Request({**scope, "app": app}, receive)
        try:
            response = await process_rows(request)
        except _REFUSALS as error:
            response = await _refuse(request, error)
        return await response(scope, receive, send)

    return serve


async def _refuse(request: Request, error: Exception) -> Response:
    status = error.status if isinstance(error, RefusedError) else 422
    detail = complaint(error.errors()) if isinstance(error, RequestValidationError) else str(error)
    request.app.state.metrics.refusals.labels(status).inc()
    return JSONResponse({"detail": detail}, status)


def listen(host: str, port: int) -> socket.socket:
    """Take the port first: that is quick to fail, and clients queue while the log is replayed."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen: {error.strerror}; try another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
