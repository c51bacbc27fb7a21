"""One run of a check: its lock, admission, budget, attempts and version, and then its result."""

import asyncio
import time
from typing import Any

from healthkit._config.plans import VERSION_TIMEOUT, Plan
from healthkit._judging.usage import find_usage
from healthkit._model.results import Fault, State
from healthkit._model.text import one_line
from healthkit._plugins.plugin import summary
from healthkit._run.admission import Admission
from healthkit._run.attempt import Attempt
from healthkit._run.context import Context, Runtime, Trace
from healthkit._run.gate import Gate
from healthkit._run.overlap import Overlaps, Watch
from healthkit._run.results import Run, evidence_of, not_run, now, result_of
from healthkit._run.stalls import StallDetector
from healthkit._store import memory
from healthkit._store.database import StoreError
from healthkit._system import clock
from healthkit._system.locks import FileLock

_LONGEST_OUTPUT_WAIT = 60.0

LeftRunning = dict[tuple[str, str | None], list[Any]]
"""By check and target: the threads and tasks of a run that could not be stopped."""


class Runner:
    """Runs checks and returns their results. It records and reports nothing."""

    def __init__(self, runtime: Runtime, max_concurrent: int | None = None):
        self.admission = Admission(max_concurrent)
        self._runtime = runtime
        self._stalls = StallDetector()
        self._overlaps = Overlaps(runtime.store)
        self._gate = Gate(self.admission)
        self.waiting_for_lock = self._gate.waiting_for_lock
        self._timed_out: set[tuple[str, str | None]] = set()
        self.left_running: LeftRunning = {}

    async def run(self, plan: Plan, deadline: float | None = None) -> Run:
        """`deadline`, on the monotonic clock, cuts the check's own limits short."""
        key = (plan.check.name, plan.target)
        if key in self.left_running:
            stuck = f"{plan.owner.plugin} has not returned from an earlier run"
            return not_run(plan, "timeout", f"{stuck}, so it is not started again")
        attempts: list[Attempt] = []
        lock, suspect = None, key in self._timed_out
        try:
            lock = await self._gate.enter(plan, suspect, deadline)
            return await self._run_admitted(plan, attempts, suspect, deadline)
        except Fault as fault:
            return not_run(plan, fault.reason, fault.message)
        except Exception as error:  # a check must come to a result, whatever went wrong here
            return not_run(plan, "local_error", f"healthkit raised {summary(error)}")
        finally:
            self._release_when_idle(key, lock, attempts[-1].leftovers() if attempts else [])

    def _release_when_idle(
        self, key: tuple[str, str | None], lock: FileLock | None, leftovers: list[Any]
    ) -> None:
        """A run that could not be stopped keeps its lock, and its check does not start again."""

        def on_done(future: Any) -> None:
            if all(each.done() for each in leftovers):
                self.left_running.pop(key, None)
                if lock:
                    lock.release()

        if leftovers:
            self.left_running[key] = leftovers
            for future in leftovers:
                future.add_done_callback(on_done)
        elif lock:
            lock.release()

    async def _run_admitted(
        self, plan: Plan, attempts: list[Attempt], suspect: bool, deadline: float | None
    ) -> Run:
        key, descriptors = (plan.check.name, plan.target), plan.kind.descriptors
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
        network = None if deadline is None else last.trace.network
        return Run(result, evidence_of(attempts), states, started, network)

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
            attempts.append(Attempt(plan, self._runtime, Trace(on_program=on_program)))
            output_wait = _LONGEST_OUTPUT_WAIT if deadline is None else 0.0
            await attempts[-1].run(self._stalls, _within(check.timeout, deadline), output_wait)
            return attempts[-1]

        if not check.retries:  # tenacity would cost more than a quick check does
            await once()
            return
        from healthkit._run.retries import retrying

        try:
            await retrying(plan, deadline)(once)
        except Fault:  # a retry that the budget refuses leaves what was seen
            if not attempts:
                raise

    async def _spend(self, name: str, most: int) -> None:
        store = self._runtime.store
        try:
            allowed = await store.write_async(lambda db: memory.spend(db, name, clock.now(), most))
        except StoreError as error:
            raise Fault(
                "local_error", f"not run, since max_runs_per_day cannot be counted: {error}"
            ) from None
        if not allowed:
            raise Fault("budget_spent", f"it has run max_runs_per_day ({most}) times in 24 hours")

    async def _version(self, attempt: Attempt, deadline: float | None) -> str | None:
        """Asked after the check, so that it cannot disturb it, and in the same environment."""
        check = attempt.plan.check
        if not check.version_command or deadline is not None or attempt.leftovers():
            return None
        seconds = min(check.timeout, VERSION_TIMEOUT)
        env, cwd = attempt.trace.env, attempt.trace.cwd
        cwd = cwd if cwd and cwd.is_dir() else None  # a scratch folder is gone by now
        context = Context(self._runtime, check, seconds, Trace())
        try:
            async with asyncio.timeout(seconds):
                output = await context.run(check.version_command, env=env, cwd=cwd)
        except (Fault, TimeoutError):
            return None
        if output.exit_code or find_usage(output):
            return None
        text = output.stdout.strip() or output.stderr.strip()
        return one_line(text.partition("\n")[0], 200) or None


def _within(seconds: float, deadline: float | None) -> float:
    return seconds if deadline is None else max(min(seconds, deadline - time.monotonic()), 0.001)
