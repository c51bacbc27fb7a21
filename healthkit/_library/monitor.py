"""A whole configuration inside another program. It tells nobody, and changes no setting."""

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from healthkit._config.choosing import choose, select
from healthkit._config.loading import Config, load_config
from healthkit._config.paths import Paths
from healthkit._config.plans import Plan
from healthkit._config.selector import Selector
from healthkit._library.endpoint import AsgiEndpoint, WsgiEndpoint
from healthkit._library.one_check import run_blocking
from healthkit._model.results import Result
from healthkit._monitor.engine import Engine
from healthkit._monitor.once import run_once
from healthkit._run.runner import LeftRunning
from healthkit._run.status import Status
from healthkit._store.database import Store
from healthkit._views.current import load_statuses

PathLike = str | os.PathLike[str]


def load(config: PathLike | Mapping[str, Any], *, state_dir: PathLike | None = None) -> "Monitor":
    """Read a configuration: a file, a folder, or a dict of the same shape.

    `state_dir` is like `--state-dir`. Without it, a dict's results are kept in memory. Raises
    `ConfigError`.
    """
    if isinstance(config, Mapping):
        folder = Paths(None, Path(state_dir)).state if state_dir else None
        return Monitor(load_config(config), folder)
    state_dir = state_dir or os.environ.get("HEALTHKIT_STATE_DIR")
    paths = Paths(Path(config), Path(state_dir) if state_dir else None)
    return Monitor(paths.load(), paths.state)


class _Ran(NamedTuple):
    status: Status
    started: float
    ended: float


class Monitor:
    """The checks of one configuration, from `load`. Any thread or event loop may use it.

    As with a plain `healthkit run`, results are stored but nobody is notified.
    """

    def __init__(self, config: Config, state_folder: Path | None):
        self._config, self._folder = config, state_folder
        self._memory: dict[int, Store] = {}
        self._left_running: LeftRunning = {}
        self._lock = threading.Lock()
        self._ran: dict[str, _Ran] = {}
        self._running: dict[str, Future[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def run(self, *checks: str) -> list[Result]:
        """Run these checks (names or patterns), or all, with their dependencies."""
        return run_blocking(self.run_async(*checks), "monitor.run_async")

    async def run_async(self, *checks: str) -> list[Result]:
        """The async form of `run`."""
        selector = Selector(checks)
        names = choose(self._config, selector)
        statuses = await self._run(select(self._config, selector), {})
        return [statuses[name].last() for name in names]

    def status(self, *checks: str) -> list[Result]:
        """The stored results, as in `healthkit status`."""
        plans = [self._config.plans[name] for name in choose(self._config, Selector(checks))]
        with self._store() as store:
            statuses = store.read(lambda db: load_statuses(db, store.folder, plans))
        return [each.current() for each in statuses]

    def asgi(self, *, details: bool = False) -> Callable[..., Any]:
        """An ASGI application that answers 200 if all checks work, and else 503.

        It runs a check at most once in its `interval`. `details` adds messages and measurements.
        """
        return AsgiEndpoint(self._config, self._recent, details)

    def wsgi(self, *, details: bool = False) -> Callable[..., Any]:
        """The same as a WSGI application."""
        return WsgiEndpoint(self._config, self._recent, details)

    @contextlib.contextmanager
    def _store(self) -> Iterator[Store]:
        """A store's threads and connections do not survive a fork, so a child has its own."""
        if self._folder is None:
            yield self._memory.get(pid := os.getpid()) or self._memory.setdefault(pid, Store(None))
        else:
            with contextlib.closing(Store(self._folder)) as store:
                yield store

    async def _run(self, plans: list[Plan], recent: Mapping[str, Status]) -> dict[str, Status]:
        """An engine belongs to one event loop, so each call has its own."""
        with self._store() as store, contextlib.closing(Engine(store)) as engine:
            engine.runner.left_running = self._left_running
            await engine.configure(self._config)
            engine.statuses.update(recent)
            await run_once(engine, plans, is_due=lambda each: each.plan.check.name not in recent)
            await engine.finish()
            return engine.statuses

    async def _recent(self, selector: Selector) -> Mapping[str, Result]:
        """Results no older than their intervals. Requests that arrive together share one run."""
        plans, asked = select(self._config, selector), time.monotonic()
        while waits := self._start_what_is_due(plans, asked):
            for each in waits:
                await asyncio.wrap_future(each)
        return {plan.check.name: self._ran[plan.check.name].status.last() for plan in plans}

    def _start_what_is_due(self, plans: list[Plan], asked: float) -> set[Future[None]]:
        """Returns the runs to wait for."""
        names = [plan.check.name for plan in plans]
        with self._lock:
            if others := {self._running[name] for name in names if name in self._running}:
                return others
            due = {plan.check.name for plan in plans if self._is_due(plan, asked)}
            if not due:
                return set()
            done: Future[None] = Future()
            done.set_running_or_notify_cancel()  # a client that leaves must not cancel it for all
            self._running |= dict.fromkeys(due, done)
        self._tasks.add(task := asyncio.create_task(self._refresh(plans, due)))
        task.add_done_callback(lambda _: self._end(task, due, done))
        return {done}

    def _is_due(self, plan: Plan, asked: float) -> bool:
        ran = self._ran.get(plan.check.name)
        if ran is None or ran.ended >= asked:
            return ran is None
        parents = (self._ran[name] for name in plan.check.depends_on if name in self._ran)
        if ran.status.last().reason == "dependency" and any(p.ended > ran.ended for p in parents):
            return True
        return asked - ran.started >= plan.check.interval

    async def _refresh(self, plans: list[Plan], due: set[str]) -> None:
        names, started = [plan.check.name for plan in plans], time.monotonic()
        recent = {name: self._ran[name].status for name in names if name not in due}
        statuses, ended = await self._run(plans, recent), time.monotonic()
        self._ran |= {name: _Ran(statuses[name], started, ended) for name in due}

    def _end(self, task: asyncio.Task[None], due: set[str], done: Future[None]) -> None:
        self._tasks.discard(task)
        with self._lock:
            for name in due:
                del self._running[name]
        if error := None if task.cancelled() else task.exception():
            done.set_exception(error)
        else:
            done.set_result(None)
