"""The table's web server. It listens on 127.0.0.1, and answers only its own page."""

import contextlib
import io
import itertools
import json
import socket
import webbrowser
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from spades_agents.base import Bot
from spades_agents.hard_tier import policy_path
from spades_agents.neural.bot import NeuralBot
from spades_agents.neural.policy import Policy
from spades_agents.registry import load
from spades_agents.table.sessions import Shelf, Sitting, StaleMoveError, UnknownGameError, Viewing, bots_play
from spades_env.core.rules import PRESETS, Rules
from spades_env.errors import SpadesError, one_of
from spades_env.records.file import parse_records, record_text

HOST = "127.0.0.1"
LEVELS = ("easy", "normal", "hard", "expert")
MAX_UPLOAD = 1 << 20

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class TooLargeError(SpadesError):
    """The request's body is past MAX_UPLOAD."""


class Table:
    """The answers to the page's requests. A request picks among fixed names, and never names a file or a program."""

    def __init__(self, policies: Sequence[str], seed: int | None) -> None:
        self._policies = {
            f"policy {number}: {Path(name).name.lower()}": Policy.load(policy_path(name, Rules()))
            for number, name in enumerate(policies, 1)
        }
        self._seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
        self.sittings: Shelf[Sitting] = Shelf()
        self.viewings: Shelf[Viewing] = Shelf()

    def options(self, _: bytes) -> Any:
        own = [{"name": name, "rules": policy.rules.name} for name, policy in self._policies.items()]
        return {"levels": [{"name": name, "rules": None} for name in LEVELS] + own, "presets": list(PRESETS)}

    def _seat(self, body: bytes) -> tuple[Bot, str, int | None]:
        asked, seed = _json(body), next(self._seeds)
        level = one_of("level", asked.get("level"), (*LEVELS, *self._policies))
        if level in self._policies:
            return NeuralBot(level, self._policies[level]), level, seed
        bot = load(level, Rules.preset(asked.get("rules", "standard")), seed)
        stood_in = bot.source in ("hard-scripted", "rollout")
        return bot, str(bot.source) if stood_in else level, seed

    def start(self, body: bytes) -> Any:
        sitting = Sitting(*self._seat(body))
        return {"id": self.sittings.add(sitting), "frames": sitting.resume()}

    def resume(self, _: bytes, key: str) -> Any:
        return {"id": key, "frames": self.sittings.get(key).resume()}

    def move(self, body: bytes, key: str) -> Any:
        asked = _json(body)
        return {"frames": self.sittings.get(key).move(asked.get("version"), asked.get("action"))}

    def deal(self, body: bytes, key: str) -> Any:
        return {"frames": self.sittings.get(key).deal(_json(body).get("version"))}

    def hint(self, _: bytes, key: str) -> Any:
        return self.sittings.get(key).hint()

    def record(self, _: bytes, key: str) -> Any:
        headers = {"Content-Disposition": 'attachment; filename="spades-game.jsonl"'}
        return Response(record_text(self.sittings.get(key).record()), 200, headers, "application/jsonl")

    def watch_bots(self, body: bytes) -> Any:
        bot, level, seed = self._seat(body)
        return self._offer(Viewing(bots_play(bot, level, seed), bot))

    def watch_record(self, body: bytes) -> Any:
        return self._offer(Viewing(next(parse_records(io.BytesIO(body), "the record"))))

    def _offer(self, viewing: Viewing) -> Any:
        return {"id": self.viewings.add(viewing), "steps": len(viewing.steps), "players": viewing.players}

    def watch_step(self, _: bytes, key: str, step: int) -> Any:
        return self.viewings.get(key).frame(step)


def _json(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(asked := json.loads(body), dict):
            return asked
    raise SpadesError("the request must be a JSON object")


async def _read_body(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_UPLOAD:
            raise TooLargeError(f"the upload is larger than the limit of {MAX_UPLOAD >> 20} MB")
    return body


def _route(method: str, path: str, answer: Callable[..., Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            result = await run_in_threadpool(answer, await _read_body(request), **request.path_params)
        except SpadesError as error:
            status = {UnknownGameError: 404, StaleMoveError: 409, TooLargeError: 413}.get(type(error), 400)
            return Response(json.dumps({"error": str(error)}), status, media_type="application/json")
        return result if isinstance(result, Response) else Response(json.dumps(result), media_type="application/json")

    return Route(f"/api/{path}", endpoint, methods=[method])


async def _only_our_page(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
    """Another site's page can reach a local port, directly or by rebinding its own name to this address."""
    host = request.headers.get("host", "")
    own = host.partition(":")[0] in (HOST, "localhost") and request.headers.get("origin") in (None, f"http://{host}")
    response = await proceed(request) if own else JSONResponse({"error": "this table serves only its own page"}, 403)
    response.headers.update(_HEADERS)
    return response


def make_app(policies: Sequence[str] = (), seed: int | None = None) -> Starlette:
    """With a `seed`, the games that it deals repeat."""
    table = Table(policies, seed)
    routes = [
        _route("GET", "options", table.options),
        _route("POST", "games", table.start),
        _route("GET", "games/{key}", table.resume),
        _route("POST", "games/{key}/move", table.move),
        _route("POST", "games/{key}/deal", table.deal),
        _route("GET", "games/{key}/hint", table.hint),
        _route("GET", "games/{key}/record", table.record),
        _route("POST", "watch/bots", table.watch_bots),
        _route("POST", "watch/record", table.watch_record),
        _route("GET", "watch/{key}/{step:int}", table.watch_step),
        Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_only_our_page)])


def serve(port: int, policies: Sequence[str] = (), open_browser: bool = True) -> None:
    app = make_app(policies)
    try:
        listener = socket.create_server((HOST, port))
    except OSError:
        raise SpadesError(f"port {port} is in use or not allowed: choose another with --port") from None
    with listener:
        # Any compiling is done before the page can be kept waiting for it.
        for level in ("easy", "hard"):
            warm = Sitting(load(level), level, 0)
            warm.resume()
        warm.hint()
        address = f"http://{HOST}:{listener.getsockname()[1]}/"
        print(f"The table is at {address} (Ctrl-C closes it)", flush=True)
        if open_browser:
            webbrowser.open(address)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
