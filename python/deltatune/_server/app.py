"""The routes, and a request's way from its body to its last event."""

import asyncio
import logging
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from .._errors import BadInputError, UnavailableError
from . import lookups
from .access import Access
from .completions import ChatCompletions, Completions
from .engine import Engine, Generation
from .fields import MAX_BODY_BYTES, ApiError, Field, Json, parse_body
from .messages import Messages
from .metrics import Metrics
from .protocol import Translator, compact
from .responses import Responses

KEEP_ALIVE_SECONDS = 5.0

_TRANSLATORS: dict[str, type[Translator]] = {
    "/v1/chat/completions": ChatCompletions,
    "/v1/completions": Completions,
    "/v1/responses": Responses,
    "/v1/messages": Messages,
}
_LOOKUPS = {
    "/v1/embeddings": lookups.embeddings,
    "/v1/messages/count_tokens": lookups.count_tokens,
    "/tokenize": lookups.tokenize,
}
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def make_app(engine: Engine, access: Access) -> ASGIApp:
    metrics, started = Metrics(engine.scheduler), int(time.time())
    card = {
        "id": engine.name,
        "object": "model",
        "created": started,
        "owned_by": "deltatune",
        "max_model_len": engine.context,
    }

    async def models(request: Request) -> Response:
        if "name" not in request.path_params:
            return _json({"object": "list", "data": [card]})
        return _json(card)

    async def health(request: Request) -> Response:
        return _json({"status": "lost"}, 503) if engine.is_lost else _json({"status": "ok"})

    async def report(request: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def no_route(request: Request, error: Exception) -> Response:
        status = error.status_code if isinstance(error, HTTPException) else 404
        return _refusal(
            request.scope, ApiError(status, f"there is no {request.method} {request.scope['path'][:80]}")
        )

    posts = _Posts(engine, metrics)
    routes = [
        Route("/v1/models", models),
        Route("/v1/models/{name:path}", models),
        Route("/health", health),
        Route("/metrics", report),
        *(Route(path, posts, methods=["POST"]) for path in (*_TRANSLATORS, *_LOOKUPS)),
    ]
    routed = Starlette(routes=routes, exception_handlers={HTTPException: no_route})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            access.check_source(headers)
            if scope["path"] != "/health":
                scope["owner"] = access.owner(headers)
        except ApiError as error:
            return await _refusal(scope, error)(scope, receive, send)
        return await routed(scope, receive, send)

    if not access.origins:
        return guarded
    return CORSMiddleware(guarded, access.origins, allow_methods=["GET", "POST"], allow_headers=["*"])


class _Posts:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine, self._metrics = engine, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, engine = scope["path"], self._engine
        try:
            data = await _read_body(Request(scope, receive))
            if path in _LOOKUPS:
                with engine.admitted(1):
                    response = await engine.off_loop(partial(_look_up, _LOOKUPS[path], engine, data))
                await response(scope, receive, send)
                status = 200
            else:
                status = await self._generate(data, scope, receive, send)
        except ClientDisconnect:
            status = 499
        except Exception as failure:
            error = _as_api_error(failure)
            await _refusal(scope, error)(scope, receive, send)
            status = error.status
        self._metrics.requests.labels(path, status).inc()

    async def _generate(self, data: bytes, scope: Scope, receive: Receive, send: Send) -> int:
        engine, began = self._engine, time.monotonic()
        body = parse_body(data)
        translator = _TRANSLATORS[scope["path"]](body, engine.name)
        query, streams = translator.query, body["stream"].boolean()
        with engine.admitted(query.n * max(len(query.prompts), 1)):
            plan = await engine.off_loop(partial(engine.plan, query))
            with engine.running(query, plan, scope["owner"]) as generation:
                hang_up = asyncio.create_task(_watch_for_hang_up(receive, generation))
                try:
                    batches = self._events(translator, generation, began)
                    if streams:
                        return await _stream(translator, batches, send)
                    async for events in batches:
                        list(events)
                    await _json(translator.whole(generation.choices))(scope, receive, send)
                    return 200
                finally:
                    hang_up.cancel()

    async def _events(
        self, translator: Translator, generation: Generation, began: float
    ) -> AsyncIterator[Iterable[Json]]:
        """Yields at least twice in a keep-alive's time. An event holds only until the next is drawn."""
        loop, has_token = asyncio.get_running_loop(), False
        yield translator.begin(generation.choices)
        while True:
            timer = loop.call_later(KEEP_ALIVE_SECONDS / 2, generation.changed.set)
            await generation.changed.wait()
            timer.cancel()
            pieces, has_ended = generation.take_pieces(), generation.has_ended
            if not has_token and (has_token := any(choice.tokens for choice in generation.choices)):
                self._metrics.first_token.observe(time.monotonic() - began)
            yield (event for choice, piece in pieces for event in translator.add(choice, piece))
            if has_ended:
                break
        self._metrics.duration.observe(time.monotonic() - began)
        yield translator.finish(generation.choices)


async def _stream(translator: Translator, batches: AsyncIterator[Iterable[Json]], send: Send) -> int:
    await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
    status, ending, last_sent = 200, translator.end_of_stream, time.monotonic()
    try:
        async for events in batches:
            text = "".join(map(translator.frame, events))
            if text or time.monotonic() - last_sent >= KEEP_ALIVE_SECONDS / 2:
                await send(
                    {
                        "type": "http.response.body",
                        "body": (text or translator.keep_alive()).encode(),
                        "more_body": True,
                    }
                )
                last_sent = time.monotonic()
    except ClientDisconnect:
        raise
    except Exception as failure:
        error = _as_api_error(failure)
        status, ending = error.status, translator.frame(translator.failure(error)) + ending
    await send({"type": "http.response.body", "body": ending.encode()})
    return status


async def _watch_for_hang_up(receive: Receive, generation: Generation) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    generation.failure = ClientDisconnect()
    generation.changed.set()


async def _read_body(request: Request) -> bytes:
    def check(size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise ApiError(413, f"the body has more than {MAX_BODY_BYTES} bytes")

    check(int(request.headers.get("content-length", 0)))
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        check(len(data))
    return bytes(data)


def _look_up(work: Callable[[Engine, Field], Json], engine: Engine, data: bytes) -> Response:
    return _json(work(engine, parse_body(data)))


def _as_api_error(failure: Exception) -> ApiError:
    if isinstance(failure, ApiError):
        return failure
    if isinstance(failure, BadInputError | UnavailableError):
        return ApiError(400 if isinstance(failure, BadInputError) else 503, str(failure))
    # Its message may quote the prompt.
    frames = "".join(traceback.format_tb(failure.__traceback__))
    logging.getLogger("deltatune").error("a request failed with %s:\n%s", type(failure).__name__, frames)
    return ApiError(500, "the server failed; its log says where")


def _json(content: Json, status: int = 200) -> Response:
    return Response(compact(content), status, media_type="application/json")


def _refusal(scope: Scope, error: ApiError) -> Response:
    translator = Messages if scope["path"].startswith("/v1/messages") else Translator
    response = _json(translator.error(error), error.status)
    if error.status == 429:
        response.headers["retry-after"] = "1"
    return response
