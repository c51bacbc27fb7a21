"""`/api/v1/checks`: how the checks stand now. It runs nothing."""

import asyncio
from collections.abc import Iterable

import msgspec
from aiohttp import web

from healthkit._config.choosing import choose
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector
from healthkit._model.results import Result, State, worst
from healthkit._monitor.daemon import Daemon
from healthkit._run.status import Status
from healthkit._system.threads import in_thread
from healthkit._views import current

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_SLICE = 500


def routes(daemon: Daemon) -> list[web.RouteDef]:
    # However many ask, one thread at most competes with the checks.
    turn = asyncio.Lock()

    async def checks(request: web.Request) -> web.Response:
        states = request.query.getall("state", [])
        if not set(states) <= set(State):
            raise web.HTTPBadRequest(text=f"state must be one of {', '.join(State)}\n")
        async with turn:
            pairs = await current_results(_chosen(daemon, request))
            # Before the filter, or `?state=ok` would hide an outage and no match would be unknown.
            overall = {"state": worst(result.state for _, result in pairs)}
            pairs = [pair for pair in pairs if not states or pair[1].state in states]
            silences = daemon.engine.alerter.silences
            body = await in_thread(
                lambda: msgspec.json.encode(current.report(pairs, silences) | overall)
            )
        return web.Response(body=body, content_type="application/json", headers=HEADERS)

    return [web.get("/api/v1/checks", checks)]


def _chosen(daemon: Daemon, request: web.Request) -> list[Status]:
    query, engine = request.query, daemon.engine
    try:
        selector = Selector.from_flags(query.getall("check", []), query.getall("label", []))
    except ConfigError as error:
        raise web.HTTPBadRequest(text=f"{error}\n") from None
    try:
        names = choose(engine.config, selector) if selector else engine.statuses
    except ConfigError as error:
        raise web.HTTPNotFound(text=f"{error}\n") from None
    return [engine.statuses[name] for name in names]


async def current_results(statuses: Iterable[Status]) -> list[tuple[Status, Result]]:
    """It yields to the loop now and then, since a `stale` or `not_yet_run` takes time to make."""
    pairs = []
    for status in list(statuses):
        pairs.append((status, status.current()))
        if len(pairs) % _SLICE == 0:
            await asyncio.sleep(0)
    return pairs
