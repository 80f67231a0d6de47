"""The ASGI application: it authenticates a request, calls its route, and formats errors."""

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from urllib.parse import unquote

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from wiretag.registry_client.embedded import EmbeddedStore
from wiretag.registry_client.server.api_request import ApiRequest
from wiretag.registry_client.server.authentication import Authenticator
from wiretag.registry_client.server.key_routes import KEY_ROUTES
from wiretag.registry_client.server.routes import ROUTES, RouteHandler
from wiretag.registry_client.store import Code, Refused
from wiretag.serdes.errors import (
    IncompatibleSchema,
    MissingExtra,
    RegistryError,
    SchemaError,
    WiretagError,
)

log = logging.getLogger("wiretag.server")

BODY_BYTES = 8 * 2**20  # Room for a schema of 1 MiB, however much of it JSON escapes.
BODY_SECONDS = 30.0

_JSON_TYPES = (
    "application/vnd.schemaregistry.v1+json",
    "application/vnd.schemaregistry+json",
    "application/json",
)
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="wiretag", charset="UTF-8"'}
_STORE_FAILED = 50001


def create_app(store: EmbeddedStore, authenticator: Authenticator) -> ASGIApp:
    routes = [
        Route(
            prefix + path, partial(_serve, store, authenticator, handlers), methods=list(handlers)
        )
        for prefix in ("", "/contexts/{context}")
        for path, handlers in (ROUTES | KEY_ROUTES).items()
    ]
    app = Starlette(
        routes=[Route("/health", partial(_health, store)), *routes],
        exception_handlers=dict.fromkeys(
            [WiretagError, HTTPException, msgspec.DecodeError, Exception], _failure
        ),
    )
    app.router.redirect_slashes = False

    async def route_undecoded(scope: Scope, receive: Receive, send: Send) -> None:
        # A subject may hold an encoded slash, so its part of the path is decoded later.
        path = scope["raw_path"].decode("latin-1").removesuffix("/") or "/"
        # Confluent's Python client 2.12 starts the paths of keys with two slashes.
        path = path.replace("//dek-registry/", "/dek-registry/", 1)
        await app({**scope, "path": path}, receive, send)

    return route_undecoded


async def _serve(
    store: EmbeddedStore,
    authenticator: Authenticator,
    handlers: Mapping[str, RouteHandler],
    request: Request,
) -> Response:
    authenticator.check(request.headers)
    handler = handlers["GET" if request.method == "HEAD" else request.method]
    body = await _body(request) if request.method in ("POST", "PUT") else b""

    def answer() -> Response:
        try:
            path = {k: unquote(v, errors="strict") for k, v in request.path_params.items()}
            return _json(handler(ApiRequest(store, path, dict(request.query_params), body)))
        except UnicodeDecodeError:
            raise Refused(400, "the request is not valid UTF-8") from None

    return await run_in_threadpool(answer)


def _health(store: EmbeddedStore, request: Request) -> Response:
    """Needs no credential, so it says no more than whether the store can be read."""
    try:
        store.level(None)
    except RegistryError as error:
        log.error("%s", error)
        return _json({"status": "unavailable"}, 503)
    return _json({"status": "ok"})


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").split(";")[0].strip().lower() not in _JSON_TYPES:
        raise Refused(415, f"the Content-Type must be one of {', '.join(_JSON_TYPES)}")
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body))
    except (TimeoutError, ClientDisconnect):
        raise Refused(408, f"the body did not arrive within {BODY_SECONDS:g} s") from None
    return bytes(body)


def _check_size(size: int) -> None:
    if size > BODY_BYTES:
        raise Refused(413, f"the request's body is over {BODY_BYTES:,} bytes")


async def _failure(request: Request, error: Exception) -> Response:
    code, message = _explained(error)
    headers = _CHALLENGE if code == 401 else getattr(error, "headers", None)
    return _json({"error_code": code, "message": message}, int(f"{code:d}"[:3]), headers)


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case Refused():
            return error.code, error.message
        case IncompatibleSchema():
            return Code.INCOMPATIBLE, str(error)
        case SchemaError():
            return Code.BAD_SCHEMA, str(error)
        case MissingExtra():
            return Code.BAD_SCHEMA, f"on the registry's server, {error}"
        case HTTPException():
            return error.status_code, error.detail
        case msgspec.DecodeError():
            code = 422 if isinstance(error, msgspec.ValidationError) else 400
            return code, f"the request is invalid: {error!s:.500}"
    log.error("%s: %s", type(error).__name__, error, exc_info=error)
    return _STORE_FAILED, "the registry could not answer; its log says why"


def _json(data: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(data), status, headers, _JSON_TYPES[0])
