"""The table's web server. It listens on 127.0.0.1, and answers only its own page."""

import contextlib
import json
import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Awaitable, Callable, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from spades_agents.bots.names import load
from spades_app.table.api import Api
from spades_app.table.menu import Player
from spades_app.table.recent import UnknownGameError
from spades_app.table.sessions import Lineup, Sitting, StaleMoveError
from spades_env import Rules
from spades_env.errors import SpadesError, fault, log

HOST = "127.0.0.1"
MAX_UPLOAD = 1 << 20

_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class TooLargeError(SpadesError):
    """The request's body is past MAX_UPLOAD."""


_STATUS_OF_ERROR: dict[type[SpadesError], int] = {
    UnknownGameError: HTTPStatus.NOT_FOUND,
    StaleMoveError: HTTPStatus.CONFLICT,
    TooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}


async def _read_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_UPLOAD:
            raise TooLargeError(f"That file is too large. The table opens records of up to {MAX_UPLOAD >> 20} MB.")
    return body


def _json_response(content: Any, status: int = HTTPStatus.OK) -> Response:
    """Unlike Starlette's JSONResponse, it escapes all but ASCII, and so can quote any text that it was sent."""
    return Response(json.dumps(content), int(status), media_type="application/json")


def _route(method: str, path: str, answer: Callable[..., Any]) -> Route:
    """The route to a method of `Api`, which runs in a thread since a bot may be slow."""

    async def endpoint(request: Request) -> Response:
        try:
            body = await _read_body(request)
            result = await run_in_threadpool(answer, body, **request.path_params)
        except SpadesError as error:
            status = _STATUS_OF_ERROR.get(type(error), HTTPStatus.BAD_REQUEST)
            return _json_response({"error": str(error)}, status)
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST.value)
        except Exception as error:
            log.exception(f"the table failed to answer {method} /api/{path}")
            return _json_response({"error": f"The table failed with {fault(error)}"}, HTTPStatus.INTERNAL_SERVER_ERROR)
        return result if isinstance(result, Response) else _json_response(result)

    return Route(f"/api/{path}", endpoint, methods=[method])


async def _only_our_page(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Another site's page can reach a local port, directly or by rebinding its own name to this address."""
    host = request.headers.get("host", "")
    host_name, _, _port = host.partition(":")
    is_addressed_to_us = host_name in (HOST, "localhost")
    is_from_our_page = request.headers.get("origin") in (None, f"http://{host}")
    if is_addressed_to_us and is_from_our_page:
        response = await proceed(request)
    else:
        response = _json_response({"error": "this table serves only its own page"}, HTTPStatus.FORBIDDEN)
    response.headers.update(_HEADERS)
    return response


def make_app(policies: Sequence[str] = (), seed: int | None = None, rules: Sequence[str] = ()) -> Starlette:
    """The table as an ASGI application.

    Args:
        policies: Policies to offer as levels, each with any `@` settings.
        seed: With one, the games that it deals repeat.
        rules: Rules files or presets to offer. The page starts on the first.
    """
    # Windows takes these from its registry, where programs change them.
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    api = Api(policies, seed, rules)
    routes = [
        _route("GET", "options", api.options),
        _route("POST", "games", api.start),
        _route("GET", "games/{key}", api.resume),
        _route("POST", "games/{key}/move", api.move),
        _route("POST", "games/{key}/deal", api.deal),
        _route("POST", "games/{key}/finish", api.finish),
        _route("GET", "games/{key}/hint", api.hint),
        _route("GET", "games/{key}/record", api.record),
        _route("POST", "watch/bots", api.watch_bots),
        _route("POST", "watch/record", api.watch_record),
        _route("POST", "watch/record/{key}", api.watch_other_record),
        _route("GET", "watch/{key}/record", api.watched_record),
        _route("GET", "watch/{key}/{step}", api.watch_step),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_only_our_page)])


def _compile_now() -> None:
    """Starts games and takes a hint, so that the page is never kept waiting for the compiler."""
    for level in ("easy", "hard"):
        player = Player(level, load(level), level)
        sitting = Sitting(Lineup(Rules(), "standard", player, player), seed=0)
        sitting.resume()
    sitting.hint()


def serve(port: int, policies: Sequence[str] = (), open_browser: bool = True, rules: Sequence[str] = ()) -> None:
    """Serves the table on this port, or on any free one for 0, until Ctrl-C. The rest is as for `make_app`."""
    app = make_app(policies, rules=rules)
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        raise SpadesError(f"port {port} is in use or not allowed: choose another with --port") from None
    with listener:
        # Connections inherit this. Without it, each small response waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _compile_now()
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        print(f"The table is at {address} (Ctrl-C closes it)", flush=True)
        if open_browser:
            # Opening a browser may not return until it is closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
