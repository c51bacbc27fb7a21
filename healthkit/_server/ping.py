"""`/ping/NAME`: a job says that it has started, or how it ended."""

import asyncio
import contextlib
import hmac
import re
from typing import Any

import msgspec
from aiohttp import web

from healthkit._config.plans import Plan
from healthkit._jobs.pings import (
    EXTRAS_HEADER,
    LARGEST_BODY,
    Extras,
    Ping,
    judge,
    notice_in,
    stored_end,
    stored_start,
)
from healthkit._jobs.remote import Answer
from healthkit._model.results import Fault, State
from healthkit._model.text import one_line, warn
from healthkit._monitor.daemon import Daemon
from healthkit._server.access import credentials, is_local
from healthkit._server.api import HEADERS
from healthkit._store import pings, reports
from healthkit._store.database import StoreError
from healthkit._system.threads import in_thread

_SLOWEST_BODY_SECONDS = 30
_LONGEST_RID = 128
# Other monitors' clients give the outcome in the query, and not at the end of the path.
_OUTCOME_KEYS = ("status", "success", "state", "exit_code", "status_code")
_MESSAGE_KEYS = ("error", "msg", "message")
_ENDINGS = {
    **dict.fromkeys(("up", "ok", "true", "success", "complete"), "0"),
    **dict.fromkeys(("down", "error", "false", "fail", "failed", "failure"), "fail"),
    **dict.fromkeys(("start", "run", "in_progress"), "start"),
}


def routes(daemon: Daemon) -> list[web.RouteDef]:
    async def ping(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        plan = daemon.engine.config.plans.get(name)
        if plan is None or not plan.takes_pings:
            raise web.HTTPNotFound(text="no check of that name takes pings\n")
        try:
            await _authorise(request, plan)
            return web.json_response(await _record(daemon, plan, request), headers=HEADERS)
        except (Fault, StoreError) as error:
            warn(f"a ping for {name} was not recorded: {error}")
            raise web.HTTPServiceUnavailable(text="not recorded; see healthkit's log\n") from None

    paths = ("/ping/{name:[^/]+}", "/ping/{name:[^/]+}/{ending:[^/]*}")
    return [method(path, ping) for path in paths for method in (web.get, web.post, web.put)]


async def _authorise(request: web.Request, plan: Plan) -> None:
    token = plan.kind.ping_token
    if token is None:
        if not await is_local(request):
            raise web.HTTPForbidden(
                text="a ping that is not local needs a token; give the check one\n"
            )
        # Any page that a browser on this machine shows can send a request to loopback.
        if request.headers.get("Sec-Fetch-Site", "none") != "none":
            raise web.HTTPForbidden(text="a ping from a web page needs a token\n")
        return
    query = request.query.get("token", "").encode(errors="replace")
    # A base64 token that is pasted into a URL has its "+" read as a space.
    given = (credentials(request, "bearer"), query, query.replace(b" ", b"+"))
    wanted = token.reveal().encode(errors="replace")
    if not wanted or not any(hmac.compare_digest(each, wanted) for each in given):
        raise web.HTTPUnauthorized(
            text="send the check's token as a Bearer header or as ?token=\n",
            headers={"WWW-Authenticate": "Bearer"},
        )


async def _record(daemon: Daemon, plan: Plan, request: web.Request) -> Any:
    name, store = plan.check.name, daemon.engine.store
    ending, rid = _ending(request), request.query.get("rid") or None
    if rid and len(rid) > _LONGEST_RID:
        raise web.HTTPBadRequest(text=f"a rid has at most {_LONGEST_RID} characters\n")
    if ending == "log":  # Healthchecks' word for a ping that changes nothing
        return {}
    if ending == "start":
        await reports.submit_async(store, name, stored_start(plan, rid))
        return {}
    sent = await _read(request, 1 if ending == "fail" else int(ending), rid)
    ping = sent.with_notice(await in_thread(lambda: notice_in(plan, sent)))
    with contextlib.suppress(StoreError):  # the run counts without its length
        record = await store.read_async(lambda db: reports.ping_record(db, store.folder, name))
        start = pings.start_of(record, rid)
        if ping.seconds is None and start:
            ping = msgspec.structs.replace(ping, seconds=max(ping.at - start.at, 0))
    verdict = await judge(plan, ping)
    assert verdict
    await reports.submit_async(store, name, stored_end(plan, ping, verdict))
    daemon.scheduler.run_soon(name)
    state, message = State(verdict.state or ""), one_line(verdict.message)
    return msgspec.to_builtins(Answer(state, verdict.reason, message, ping.cause))


def _ending(request: web.Request) -> str:
    """`start`, `log`, `fail` or an exit code. Where path and query differ, a failure wins."""
    path = request.match_info.get("ending") or "0"
    if path not in ("start", "log", "fail") and not _is_exit_code(path):
        raise web.HTTPBadRequest(
            text="after the name comes start, fail, log or an exit code to 255\n"
        )
    endings = [path]
    for key in _OUTCOME_KEYS:
        for value in map(str.lower, request.query.getall(key, ())):
            word = {"1": "true", "0": "false"}.get(value, value) if key == "success" else value
            if word not in _ENDINGS and not _is_exit_code(word):
                known = ", ".join(_ENDINGS)
                raise web.HTTPBadRequest(text=f"{key} is an exit code or one of {known}\n")
            endings.append(_ENDINGS.get(word, word))
    not_successes = [each for each in endings if each.strip("0")]
    return min(not_successes, key=lambda each: each in ("start", "log"), default="0")


def _is_exit_code(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,3}", text)) and int(text) <= 255


async def _read(request: web.Request, exit_code: int, rid: str | None) -> Ping:
    try:
        extras = msgspec.json.decode(request.headers.get(EXTRAS_HEADER, "{}"), type=Extras)
    except ValueError as error:
        raise web.HTTPBadRequest(text=f"{EXTRAS_HEADER}: {one_line(str(error))}\n") from None
    body = await _body(request)
    kept = body[:LARGEST_BODY]
    stdout_end = max(len(kept) - extras.stderr_bytes, 0)
    said = next(filter(None, map(request.query.get, _MESSAGE_KEYS)), "") if exit_code else ""
    extras = msgspec.structs.replace(extras, cut=extras.cut or len(body) > len(kept))
    return Ping(
        **msgspec.structs.asdict(extras),
        stdout=kept[:stdout_end],
        stderr=kept[stdout_end:] or said.encode(errors="replace"),
        exit_code=exit_code,
        rid=rid,
    )


async def _body(request: web.Request) -> bytes:
    """At most one byte past the limit. A body that breaks off is no ping."""
    with contextlib.suppress(TimeoutError, ConnectionError, web.RequestPayloadError):
        try:
            async with asyncio.timeout(_SLOWEST_BODY_SECONDS):
                return await request.content.readexactly(LARGEST_BODY + 1)
        except asyncio.IncompleteReadError as short:
            return short.partial
    raise web.HTTPBadRequest(text="the body did not arrive in full\n")
