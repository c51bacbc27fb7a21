"""One cause, one message: before a failure is told, the check's dependencies run again."""

import asyncio
import math
import sqlite3
import time

from healthkit._alerts.alerter import Alerter, Observation
from healthkit._config.plans import Plan
from healthkit._model.check import Check
from healthkit._model.results import WORKING, State
from healthkit._monitor.engine import Engine
from healthkit._run.results import Run
from healthkit._run.status import DUE_AFTER
from healthkit._store import memory
from healthkit._store.activity import Activity
from healthkit._system import clock

_ASKED_AGAIN = "healthkit.asked_again"
_UNANNOUNCED = "healthkit.untold_cause"
_MODEL_AGAIN_SECONDS = 60.0
# A dependency that started this shortly before a slow failure ended is not run again.
_SAME_MOMENT_SECONDS = 1.0


class Causes:
    """What it knows is stored, so that it holds from one `run --act` to the next."""

    def __init__(self, engine: Engine, alerter: Alerter):
        self._engine, self._alerter, self._dependencies = engine, alerter, engine.dependencies
        self._unannounced: set[str] = set()
        """The dependencies that were found at fault for a failure, and may not be announced yet."""
        self._locks: dict[str, asyncio.Lock] = {}

    def load(self, db: sqlite3.Connection) -> None:
        stored = memory.recall_everywhere(db, _UNANNOUNCED)
        self._unannounced = {name for name, is_unannounced in stored.items() if is_unannounced}

    async def blame_dependency(self, plan: Plan, run: Run, job_runs: list[Activity]) -> Run:
        """Before a run leads to bad news or a restart: `dependency`, if one is the cause."""
        check, result = plan.check, run.result
        is_well = result.state in WORKING and not job_runs
        if is_well or not result.attempts or self._alerter.silences.muted(check.name):
            return run
        await self._engine.recorder.catch_up(check.name)
        is_news = self._alerter.would_alert(Observation(check, result, job_runs))
        if not (is_news or (plan.actions and result.state is State.FAILED)):
            return run
        since = max(run.started, time.monotonic() - _SAME_MOMENT_SECONDS)
        await asyncio.gather(
            *(self._run_again(name, since, is_news=is_news) for name in check.depends_on)
        )
        if held_back := self._dependencies.held_back(plan):
            for name in check.depends_on:
                await self._note(name, self._dependencies.blocking_result(name) is not None)
            held_back.attempt_states = run.attempt_states
        return held_back or run

    async def run_unannounced(self, check: Check) -> None:
        """A cause must reach its `alert_after` at the pace of the check whose failure it hides."""
        if not self._unannounced:
            return
        alerter = self._alerter
        for name in self._unannounced.intersection(alerter.router.graph.dependencies(check.name)):
            await self._engine.recorder.catch_up(name)
            status = self._engine.statuses.get(name)
            if not status or name in self._dependencies.just_ran:
                continue
            result = status.last()
            is_announced = alerter.state(name).is_bad or alerter.silences.muted(name)
            if is_announced or result.state in WORKING or result.reason == "dependency":
                await self._note(name, is_unannounced=False)
            else:
                await self._run_again(name, time.monotonic() - check.interval / 2, if_working=False)

    async def _note(self, name: str, is_unannounced: bool) -> None:
        if is_unannounced != (name in self._unannounced):
            self._unannounced ^= {name}
            await self._engine.failover.write(
                lambda db: memory.remember(db, name, _UNANNOUNCED, is_unannounced)
            )

    async def _run_again(
        self, name: str, since: float, *, if_working: bool = True, is_news: bool = True
    ) -> None:
        """Unless it has started since a monotonic time. All who wait share one run.

        With `if_working` it runs only if its last result works, and else only if that does not.
        """
        engine = self._engine
        if task := engine.running.get(name):
            await self._dependencies.wait_for(name, task)
        async with self._locks.setdefault(name, asyncio.Lock()):
            status = engine.statuses.get(name)
            if status is None or status.started >= since or name in engine.runner.waiting_for_lock:
                return
            if (status.last().state in WORKING) != if_working:
                return
            is_paid = status.plan.kind.asks_model
            if is_paid and not await self._may_ask_again(status.plan.check, is_news):
                return
            await self._dependencies.wait_for(name, engine.start(status, extra=True))

    async def _may_ask_again(self, check: Check, is_news: bool) -> bool:
        """The restarts of a long outage get only what the schedule leaves of the budget."""
        scheduled = memory.DAY / (DUE_AFTER * check.interval)
        budget = check.max_runs_per_day or math.inf
        allowed = math.inf if is_news else budget - scheduled

        def note(db: sqlite3.Connection) -> bool:
            now, stored = clock.now(), memory.recall(db, check.name, _ASKED_AGAIN) or []
            times = [each for each in stored if 0 <= now - each < memory.DAY]
            was_just_asked = times and now - times[-1] < _MODEL_AGAIN_SECONDS
            if was_just_asked or len(times) >= allowed:
                return False
            memory.remember(db, check.name, _ASKED_AGAIN, [*times, now])
            return True

        just_ran = check.name in self._dependencies.just_ran
        return not just_ran and await self._engine.failover.write(note)
