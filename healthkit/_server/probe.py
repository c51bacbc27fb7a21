"""`/probe`: one check of one target, at scrape time. It never acts, notifies or adds history."""

import functools
import math
import time
from collections.abc import Callable

from aiohttp import web

from healthkit._config.loading import Config
from healthkit._config.problems import ConfigError
from healthkit._model.results import report
from healthkit._model.text import warn
from healthkit._monitor.daemon import Daemon
from healthkit._run.status import Status
from healthkit._server.scrape import send_metrics, wants_open_metrics
from healthkit._views.blackbox import probe_families
from healthkit._views.metrics import check_families, render

_MOST_AT_ONCE = 128
_MOST_REMEMBERED = 4096
_PARAMETERS = ("check", "module", "target", "format")
_DEFAULT_CHECK = "http_2xx"  # as in blackbox_exporter
_TIMEOUT_HEADER = "X-Prometheus-Scrape-Timeout-Seconds"
_USUAL_SCRAPE_TIMEOUT = "10"
# Half a second to answer, after a quarter to end a command that ignores SIGTERM.
_SECONDS_TO_ANSWER = 0.75


def routes(daemon: Daemon) -> list[web.RouteDef]:
    return [web.get("/probe", _Prober(daemon).answer, allow_head=False)]


class _Prober:
    def __init__(self, daemon: Daemon):
        self._engine = daemon.engine
        self._warn_once = functools.lru_cache(_MOST_REMEMBERED)(warn)
        self._running = 0
        self._config: Config | None = None
        self._statuses: Callable[[str, str], Status]

    async def answer(self, request: web.Request) -> web.StreamResponse:
        started = time.monotonic()
        try:
            name, target, as_json = _read_query(request)
            deadline = started + _seconds_allowed(request)
            status = self._status(name, target)
        except ConfigError as error:
            # Prometheus shows only that the target is down, so the cause must be found here.
            self._engine.runtime.refused_probes += 1
            self._warn_once(f"/probe refused a request: {str(error)[:500]}")
            return web.Response(status=400, text=f"{error}\n")
        if self._running >= _MOST_AT_ONCE:
            return web.Response(status=503, text=f"the limit is {_MOST_AT_ONCE} probes at once\n")
        self._running += 1
        try:
            run = await self._engine.run(status.plan, deadline)
        finally:
            self._running -= 1
        result = status.update(run).result
        if as_json:
            return web.json_response(report([result]))
        families = check_families([(status, result)])
        families += probe_families(
            status.plan.kind, result, run.network, time.monotonic() - started
        )
        return await send_metrics(
            request, [render(families, open_metrics=wants_open_metrics(request))]
        )

    def _status(self, name: str, target: str) -> Status:
        """Kept from one scrape to the next, for its plan and so that its counters count."""
        config = self._engine.config
        if config is not self._config:
            remember = functools.lru_cache(_MOST_REMEMBERED)
            self._config, self._statuses = config, remember(functools.partial(_fill, config))
        return self._statuses(name, target)


def _fill(config: Config, name: str, target: str) -> Status:
    if name not in config.target_checks:
        raise ConfigError(f"there is no check {name[:200]!r} that has probe_targets")
    return Status(config.target_checks[name].fill(target))


def _read_query(request: web.Request) -> tuple[str, str, bool]:
    query = request.query
    for key in query:
        if key not in _PARAMETERS:
            hint = "add format=json" if key == "debug" else f"it takes {', '.join(_PARAMETERS)}"
            raise ConfigError(f"/probe has no parameter {key[:200]!r}; {hint}")
    names = {*query.getall("check", ()), *query.getall("module", ())} or {_DEFAULT_CHECK}
    targets, formats = set(query.getall("target", ())), set(query.getall("format", ()))
    if len(names) != 1 or len(targets) != 1:
        raise ConfigError("/probe needs one check and one target: /probe?check=NAME&target=T")
    if formats - {"json"}:
        raise ConfigError("format can only be json")
    return names.pop(), targets.pop(), bool(formats)


def _seconds_allowed(request: web.Request) -> float:
    try:
        seconds = float(request.headers.get(_TIMEOUT_HEADER, _USUAL_SCRAPE_TIMEOUT))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise ConfigError(f"{_TIMEOUT_HEADER} must be a positive number")
    if seconds < 1:  # half would leave too little time to end a command
        return seconds / 4
    return max(seconds - _SECONDS_TO_ANSWER, seconds / 2)
