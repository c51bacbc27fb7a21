"""A check is not run while one that it depends on does not work."""

import asyncio
from collections.abc import Container, Mapping
from typing import Any

from healthkit._config.plans import Plan
from healthkit._model.results import WORKING, Result
from healthkit._run.results import Run, not_run
from healthkit._run.status import Status

# Just over the time for which `wrap` shares a CLI's lock.
_LOCK_WAIT_SECONDS = 6.0


def blocks_dependents(result: Result) -> bool:
    return result.state not in WORKING and result.reason != "lock_busy"


class Dependencies:
    def __init__(self, waiting_for_lock: Container[str]):
        self.statuses: Mapping[str, Status] = {}
        self.just_ran: set[str] = set()
        """In a one-shot run: the checks whose result counts however long the others take."""
        self._waiting_for_lock = waiting_for_lock

    def held_back(self, plan: Plan) -> Run | None:
        """The result of a check that must wait."""
        for parent in plan.check.depends_on:
            if (result := self.blocking_result(parent)) is not None:
                why = f"it depends on {parent}, which is {result.state} ({result.reason})"
                return not_run(plan, "dependency", why)
        return None

    def blocking_result(self, name: str) -> Result | None:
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
