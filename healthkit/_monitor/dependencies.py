"""One cause, one message: a check is not blamed while one that it depends on does not work."""

import asyncio
import math
import sqlite3
import time
from collections.abc import Callable, Container, Mapping
from typing import Any

from healthkit._config.plans import Plan
from healthkit._model.check import Check
from healthkit._model.results import WORKING, Result
from healthkit._run.results import Run, not_run
from healthkit._run.status import DUE_AFTER, Status
from healthkit._store import memory
from healthkit._store.failover import FailoverStore
from healthkit._system import clock

_ASKED_AGAIN = "healthkit.asked_again"
_UNANNOUNCED_CAUSE = "healthkit.untold_cause"
_MODEL_AGAIN_SECONDS = 60.0
# A dependency that started this shortly before a slow failure ended is not run again.
_SAME_MOMENT_SECONDS = 1.0
# Just over the time for which `wrap` shares a CLI's lock.
_LOCK_WAIT_SECONDS = 6.0


def blocks_dependents(result: Result) -> bool:
    return result.state not in WORKING and result.reason != "lock_busy"


class Dependencies:
    def __init__(
        self,
        store: FailoverStore,
        running: Mapping[str, asyncio.Task[Any]],
        start: Callable[[Status], object],
        waiting_for_lock: Container[str],
    ):
        self.statuses: Mapping[str, Status] = {}
        self.just_ran: set[str] = set()
        """In a one-shot run: the checks whose result counts however long the others take."""
        self.unannounced_causes: set[str] = set()
        """The dependencies that were found at fault for a failure, and may not be announced yet."""
        self._store, self._running, self._start = store, running, start
        self._waiting_for_lock = waiting_for_lock
        self._locks: dict[str, asyncio.Lock] = {}

    def held_back(self, plan: Plan) -> Run | None:
        """The result of a check that must wait."""
        for parent in plan.check.depends_on:
            if (result := self._holds_back(parent)) is not None:
                why = f"it depends on {parent}, which is {result.state} ({result.reason})"
                return not_run(plan, "dependency", why)
        return None

    def _holds_back(self, name: str) -> Result | None:
        """A dependency's result, if it is one that keeps others from running."""
        if not (status := self.statuses.get(name)):
            return None  # a reload has just taken it away
        result = status.last() if name in self.just_ran else status.current()
        is_blocking = blocks_dependents(result) and not self._only_waits_for_its_lock(name)
        return result if is_blocking else None

    def awaits_a_result(self, plan: Plan) -> bool:
        """Whether a dependency has yet to say anything."""
        return any(
            not (self.statuses[parent].is_current() or self._only_waits_for_its_lock(parent))
            for parent in plan.check.depends_on
        )

    def _only_waits_for_its_lock(self, name: str) -> bool:
        return name in self._waiting_for_lock and not self.statuses[name].is_current()

    async def wait_for(self, name: str, task: asyncio.Task[Any]) -> None:
        """Until a check's run ends, or has long been waiting for its lock."""
        while not task.done():
            await asyncio.wait([task], timeout=_LOCK_WAIT_SECONDS)
            if name in self._waiting_for_lock:
                return

    async def confirm(self, plan: Plan, failed: Run, *, is_news: bool) -> Run | None:
        """Run a failed check's dependencies again. Returns its result if one is the cause."""
        since = max(failed.started, time.monotonic() - _SAME_MOMENT_SECONDS)
        parents = plan.check.depends_on
        await asyncio.gather(*(self.run_again(name, since, is_news=is_news) for name in parents))
        if held_back := self.held_back(plan):
            for name in parents:
                await self.note_unannounced_cause(
                    name, is_unannounced=self._holds_back(name) is not None
                )
            held_back.attempt_states = failed.attempt_states
        return held_back

    async def note_unannounced_cause(self, name: str, *, is_unannounced: bool) -> None:
        """Stored, so that it holds from one `run --act` to the next."""
        if is_unannounced != (name in self.unannounced_causes):
            self.unannounced_causes ^= {name}
            await self._store.write(
                lambda db: memory.remember(db, name, _UNANNOUNCED_CAUSE, is_unannounced)
            )

    def load(self, db: sqlite3.Connection) -> None:
        stored = memory.recall_everywhere(db, _UNANNOUNCED_CAUSE)
        self.unannounced_causes = {
            name for name, is_unannounced in stored.items() if is_unannounced
        }

    async def run_again(
        self, name: str, since: float, *, if_working: bool = True, is_news: bool = True
    ) -> None:
        """Unless it has started since a monotonic time. All who wait share one run.

        With `if_working` it runs only if its last result works, and else only if that does not.
        """
        if task := self._running.get(name):
            await self.wait_for(name, task)
        async with self._locks.setdefault(name, asyncio.Lock()):
            status = self.statuses.get(name)
            if status is None or status.started >= since or name in self._waiting_for_lock:
                return
            if (status.last().state in WORKING) != if_working:
                return
            is_paid = status.plan.kind.asks_model
            if is_paid and not await self._may_ask_again(status.plan.check, is_news):
                return
            self._start(status)
            await self.wait_for(name, self._running[name])

    async def _may_ask_again(self, check: Check, is_news: bool) -> bool:
        """Stored, so that it holds from one `run --act` to the next.

        The restarts of a long outage get only the part of the budget that the schedule leaves.
        """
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

        return check.name not in self.just_ran and await self._store.write(note)
