"""The HTTP routes. Each hands its work to the worker, and holds no logic of its own."""

from collections.abc import AsyncIterable, Callable
from functools import wraps
from inspect import Signature, signature
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from prometheus_client import generate_latest

from novelstream.io.writers import to_json
from novelstream.runtime.feedback import VERBS, Number
from novelstream.service import views
from novelstream.service.feed import follow
from novelstream.service.messages import ARROW, JSON, LINES, RowsBody, read_arguments
from novelstream.service.store import RefusedError, Store, Submission

MOST_KEY_LENGTH = 200
_PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8"

router = APIRouter()


async def _change(request: Request, action: str, body: bytes) -> Response:
    key = request.headers.get("idempotency-key") or None
    if key and len(key) > MOST_KEY_LENGTH:
        raise RefusedError(422, f"Idempotency-Key: over {MOST_KEY_LENGTH} characters")
    reply = await request.app.state.worker.change(Submission(action, body, key))
    return Response(reply, media_type=ARROW if action == "arrow" else JSON)


def _taking(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"content": content}}


_ROW_FORMATS: dict[str, Any] = {JSON: {"schema": RowsBody.model_json_schema()}}
_ROW_FORMATS |= {kind: {} for kind in (ARROW, *LINES)}


@router.post("/v1/rows", openapi_extra=_taking(_ROW_FORMATS))
async def process_rows(request: Request) -> Response:
    """Judge the next rows. The reply has `verdicts`, `requests`, `revisions` and `events`.

    An Arrow IPC stream gets two streams in one body: the verdicts, then the revisions.
    """
    kind = request.headers.get("content-type", "").lower()
    action = "arrow" if kind.startswith(ARROW) else "lines" if kind.startswith(LINES) else "json"
    body = await request.body()
    with request.app.state.metrics.latency.time():
        return await _change(request, action, body)


def _add_verb(path: str, verb: str) -> None:
    async def answer(request: Request) -> Response:
        return await _change(request, verb, await request.body())

    async def answer_at_resource(request: Request, group: Number | None = None) -> Response:
        arguments = ({} if group is None else {"group": group}) | read_arguments(
            await request.body()
        )
        reply = read_arguments(bytes((await _change(request, verb, to_json(arguments))).body))
        brief = {name: value for name, value in reply.items() if name not in ("text", "undo")}
        return Response(to_json(brief), media_type=JSON)

    command = VERBS[verb]
    if path == f"/v1/{verb}":
        taking = _taking({JSON: {"schema": command.model_json_schema()}})
        router.post(path, name=verb, description=command.__doc__, openapi_extra=taking)(answer)
    else:
        router.post(path, name=verb, description=f"As `POST /v1/{verb}`.")(answer_at_resource)


_RESOURCES = {
    "/v1/labels": "teach",
    "/v1/requests/skip": "skip",
    **{
        f"/v1/groups/{{group}}/{verb}": verb
        for verb in VERBS
        if "group" in VERBS[verb].model_fields
    },
    **{f"/v1/classes/{verb}": verb for verb in ("rename", "forget")},
}
for _path, _verb in ({f"/v1/{verb}": verb for verb in VERBS} | _RESOURCES).items():
    _add_verb(_path, _verb)


def _add_view(path: str, look: Callable[..., Any], media_type: str) -> None:
    """The route has the view's name, docstring and parameters, with the request for its store."""

    @wraps(look)
    async def answer(request: Request, **given: Any) -> Response:
        # Encoded on the worker's thread, before the next change can alter what it refers to.
        encode: Callable[[Any], bytes] = to_json if media_type == JSON else bytes
        body = await request.app.state.worker.call(lambda store: encode(look(store, **given)))
        return Response(body, media_type=media_type)

    store, *others = signature(look).parameters.values()
    parameters = [store.replace(name="request", annotation=Request), *others]
    answer.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    router.get(path)(answer)


for _path, _view in views.VIEWS.items():
    _add_view(_path, *_view)


async def _feed_start(
    request: Request,
    after: Number | None = None,
    last_event_id: Annotated[Number | None, Header()] = None,
) -> int:
    """Settled before the response begins, or an event just after that would be missed."""
    start = after if last_event_id is None else last_event_id
    if start is None:
        return await request.app.state.worker.call(lambda store: store.journal.last_event())
    return start


@router.get("/v1/events/live", response_class=EventSourceResponse)
async def follow_events(
    request: Request, start: Annotated[int, Depends(_feed_start)]
) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events, from now or from the one after `after` or `Last-Event-ID`."""
    state = request.app.state
    yield ServerSentEvent(comment="listening")
    async for event in follow(state.worker, start, state.stopping):
        yield ServerSentEvent(data=event, id=str(event["event_id"]))


@router.get("/metrics")
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    metrics = request.app.state.metrics
    metrics.status = await request.app.state.worker.call(views.get_status)
    return Response(generate_latest(metrics), media_type=_PROMETHEUS)


@router.get("/health", openapi_extra={"security": []})
async def get_health(request: Request) -> dict[str, str]:
    """503 while the disk refuses writes. It needs no token."""
    worker = request.app.state.worker
    if worker.store.disk_error and not await worker.call(Store.writable):
        raise RefusedError(503, "the state folder cannot be written")
    return {"status": "ok"}
