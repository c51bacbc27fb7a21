"""One run of a check: its lock, admission, budget, attempts and version, and then its result."""

import asyncio
import math
import time
from pathlib import Path
from typing import Any

from healthkit._config.plans import VERSION_TIMEOUT, Plan, lock_wait
from healthkit._engine.admission import Admission
from healthkit._engine.attempt import Attempt
from healthkit._engine.context import Context, Surroundings, Trace
from healthkit._engine.overlap import Overlaps, Watch
from healthkit._engine.pulse import Pulse
from healthkit._engine.results import Run, evidence_of, not_run, now, result_of
from healthkit._judging.usage import find_usage
from healthkit._locks import FileLock, lock_path
from healthkit._model import Fault, State
from healthkit._store import memory
from healthkit._store.database import StoreError
from healthkit._text import one_line
from healthkit._values import Duration


class Runner:
    """Runs checks and returns their results. It records and reports nothing."""

    def __init__(self, surroundings: Surroundings, max_concurrent: int | None = None):
        self.admission = Admission(max_concurrent)
        self._surroundings = surroundings
        self._pulse = Pulse()
        self._overlaps = Overlaps(surroundings.store)
        self._queues: dict[Path, asyncio.Lock] = {}
        self._timed_out: set[tuple[str, str | None]] = set()
        self._left_running: dict[tuple[str, str | None], list[Any]] = {}

    async def run(self, plan: Plan, deadline: float | None = None) -> Run:
        """`deadline`, on the monotonic clock, cuts the check's own limits short."""
        key = (plan.check.name, plan.target)
        if key in self._left_running:
            stuck = f"{plan.owner.plugin} has not returned from an earlier run"
            return not_run(plan, "timeout", f"{stuck}, so it is not started again")
        attempts: list[Attempt] = []
        lock = None
        try:
            lock = await self._take_lock(plan, deadline) if plan.check.lock else None
            return await self._run_admitted(plan, attempts, deadline)
        except Fault as fault:
            return not_run(plan, fault.reason, fault.message)
        finally:
            self._release_when_idle(key, lock, attempts[-1].leftovers() if attempts else [])

    async def _take_lock(self, plan: Plan, deadline: float | None) -> FileLock:
        check = plan.check
        lock = FileLock(lock_path(check.lock or "", check.folder))
        seconds = min(lock_wait(check), _half_of_the_time(deadline))
        try:
            # Our own checks queue up, so that none starves and only one polls.
            async with asyncio.timeout(seconds), self._queues.setdefault(lock.path, asyncio.Lock()):
                await lock.acquire_soon()
        except TimeoutError:
            busy = f"the lock {check.lock} was not free within {Duration(round(seconds, 3))}"
            raise Fault("lock_busy", f"{busy}; raise lock_wait, or shorten what holds it") from None
        except OSError as error:
            raise Fault("local_error", f"cannot lock {lock.path}: {error.strerror}") from None
        return lock

    def _release_when_idle(
        self, key: tuple[str, str | None], lock: FileLock | None, leftovers: list[Any]
    ) -> None:
        """A run that could not be stopped keeps its lock, and its check does not start again."""

        def on_done(future: Any) -> None:
            if all(each.done() for each in leftovers):
                self._left_running.pop(key, None)
                if lock:
                    lock.release()

        if leftovers:
            self._left_running[key] = leftovers
            for future in leftovers:
                future.add_done_callback(on_done)
        elif lock:
            lock.release()

    async def _run_admitted(
        self, plan: Plan, attempts: list[Attempt], deadline: float | None
    ) -> Run:
        key, descriptors = (plan.check.name, plan.target), plan.kind.descriptors
        suspect = key in self._timed_out
        await self._admit(descriptors, suspect, deadline)
        started, started_at, watch = time.monotonic(), now(), Watch(plan.check.name)
        try:
            await self._try(plan, attempts, watch, deadline)
            seconds = time.monotonic() - started
            version = await self._version(attempts[-1], deadline)
        finally:
            self._overlaps.end(watch)
            self.admission.leave(descriptors, suspect)
        last = attempts[-1]
        if last.verdict.reason == "timeout" and len(self._timed_out) < 100_000:
            self._timed_out.add(key)
        elif suspect:
            self._timed_out.discard(key)
        quiet = last.verdict.state is State.OK or deadline is not None
        overlapped = () if quiet else await self._overlaps.names(watch)
        result = result_of(attempts, started_at, seconds, version, overlapped)
        states = [State(each.verdict.state or "") for each in attempts]
        return Run(result, evidence_of(attempts), states, started)

    async def _admit(self, descriptors: int, suspect: bool, deadline: float | None) -> None:
        if deadline is None:
            return await self.admission.enter(descriptors, suspect)
        try:
            async with asyncio.timeout(_half_of_the_time(deadline)):
                await self.admission.enter(descriptors, suspect)
        except TimeoutError:
            raise Fault("local_error", "too many checks are running to start this one") from None

    async def _try(
        self, plan: Plan, attempts: list[Attempt], watch: Watch, deadline: float | None
    ) -> None:
        check = plan.check
        closely = plan.kind.asks_model or check.lock is not None

        def on_program(program: str) -> None:
            if not watch.program:
                self._overlaps.begin(watch, program, closely=closely)

        async def once() -> Attempt:
            if check.max_runs_per_day:
                await self._spend(check.name, check.max_runs_per_day)
            attempts.append(Attempt(plan, self._surroundings, Trace(on_program=on_program)))
            await attempts[-1].run(self._pulse, _within(check.timeout, deadline))
            return attempts[-1]

        if not check.retries:  # tenacity would cost more than a quick check does
            await once()
            return
        from healthkit._engine.retries import retrying

        try:
            await retrying(plan, deadline)(once)
        except Fault:  # a retry that the budget refuses leaves what was seen
            if not attempts:
                raise

    async def _spend(self, name: str, most: int) -> None:
        store = self._surroundings.store
        try:
            allowed = await store.write_async(lambda db: memory.spend(db, name, time.time(), most))
        except StoreError as error:
            raise Fault("local_error", f"max_runs_per_day cannot be kept: {error}") from None
        if not allowed:
            raise Fault("budget_spent", f"it has run max_runs_per_day ({most}) times in 24 hours")

    async def _version(self, attempt: Attempt, deadline: float | None) -> str | None:
        """Asked after the check, so that it cannot disturb it, and in the same environment."""
        check = attempt.plan.check
        if not check.version_command or deadline is not None or attempt.leftovers():
            return None
        seconds = min(check.timeout, VERSION_TIMEOUT)
        context = Context(self._surroundings, check, seconds, Trace())
        try:
            async with asyncio.timeout(seconds):
                output = await context.run(check.version_command, env=attempt.trace.env)
        except (Fault, TimeoutError):
            return None
        if output.exit_code or find_usage(output):
            return None
        text = output.stdout.strip() or output.stderr.strip()
        return one_line(text.partition("\n")[0], 200) or None


def _half_of_the_time(deadline: float | None) -> float:
    """The longest wait: a timeout is evidence only if the subject had a fair part of the time."""
    return math.inf if deadline is None else max(deadline - time.monotonic(), 0) / 2


def _within(seconds: float, deadline: float | None) -> float:
    return seconds if deadline is None else max(min(seconds, deadline - time.monotonic()), 0.001)
