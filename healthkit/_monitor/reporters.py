"""Calling reporters. None of them can change a result or delay another check."""

import asyncio
import contextlib
import functools
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable

from healthkit._config.plans import Bound
from healthkit._model.results import Fault, Undelivered
from healthkit._model.text import warn
from healthkit._model.values import Duration
from healthkit._monitor.recorder import Record
from healthkit._run.context import Context, Runtime, Trace
from healthkit._system.locks import FileLock, file_name
from healthkit._system.threads import cancel

_REPORT_SECONDS = 30.0
_ACTION_SECONDS = 900.0
_LOCK_WAIT_SECONDS = 30.0
_LONGEST_QUEUE = 10_000
_WAIT_AT_EXIT_SECONDS = 5.0


class Reporters:
    """Each `[plugins.NAME]` reporter has a queue. A check's own sub-tables run in turn."""

    def __init__(self, runtime: Runtime):
        self.errors: Counter[str] = Counter()
        self.notify: Callable[[Record, str], Awaitable[None]] | None = None
        """Sends a reporter's notice. Without it, no reporter may act."""
        self._runtime = runtime
        self._for_all_checks: tuple[Bound, ...] = ()
        self._queues: dict[str, deque[tuple[Bound, Record]]] = {}
        self._workers: dict[str, asyncio.Task[None]] = {}
        self.acting: dict[str, asyncio.Task[None]] = {}
        """The newest actions of each check. It must not run while they restart its subject."""
        self.last_error: dict[str, str] = {}
        self._locked_elsewhere: set[str] = set()

    def configure(self, for_all_checks: tuple[Bound, ...], actions: Iterable[Bound]) -> None:
        self._for_all_checks = for_all_checks
        names = {bound.plugin.name for bound in (*for_all_checks, *actions)}
        self.errors = Counter({name: self.errors[name] for name in sorted(names)})

    def dispatch(self, record: Record) -> None:
        for reporter in self._for_all_checks:
            name = reporter.plugin.name
            queue = self._queues.setdefault(name, deque())
            if len(queue) >= _LONGEST_QUEUE:
                self._note_error(name, f"reporter {name} is too far behind, so results are dropped")
                continue
            queue.append((reporter, record))
            if name not in self._workers or self._workers[name].done():
                self._workers[name] = asyncio.create_task(self._drain(queue))
        if record.plan.actions:
            name = record.plan.check.name
            self.acting[name] = asyncio.create_task(self._act(record, self.acting.get(name)))

    async def finish(self) -> None:
        """Wait for all actions, and for the other reporters as long as they make progress."""
        if self.acting:
            await asyncio.wait(self.acting.values())
        while busy := {task for task in self._workers.values() if not task.done()}:
            left = sum(map(len, self._queues.values()))
            done, _ = await asyncio.wait(busy, timeout=_WAIT_AT_EXIT_SECONDS)
            if not done and left == sum(map(len, self._queues.values())):
                for name in (name for name, task in self._workers.items() if task in busy):
                    self._note_error(name, f"reporter {name} did not finish, and was left behind")
                await cancel(busy, 0.1)
                return

    async def _drain(self, queue: deque[tuple[Bound, Record]]) -> None:
        while queue:
            await self._call(*queue.popleft(), _REPORT_SECONDS)

    async def _act(self, record: Record, earlier: asyncio.Task[None] | None) -> None:
        if earlier and not earlier.done():
            await asyncio.wait([earlier])
        folder = self._runtime.store.folder
        with contextlib.ExitStack() as stack:
            # Processes that share a store take turns, so that each sees what the other remembered.
            if folder and record.may_act:
                path = folder / "locks" / f"act-{file_name(record.plan.check.name)}"
                if not await self._acquire(stack.enter_context(FileLock(path)), record):
                    return
            for action in record.plan.actions:
                await self._call(action, record, _ACTION_SECONDS)

    async def _acquire(self, lock: FileLock, record: Record) -> bool:
        """The check waits for its actions, so they must not wait long for a suspended process."""
        name = record.plan.check.name
        try:
            async with asyncio.timeout(0 if name in self._locked_elsewhere else _LOCK_WAIT_SECONDS):
                await lock.acquire_soon()
        except TimeoutError:
            self._locked_elsewhere.add(name)
            skipped = f"another process is acting on {name} and does not finish; is it suspended?"
            self._note_error(record.plan.actions[0].plugin.name, skipped)
            return False
        except OSError:
            pass  # the state folder is unusable, which each action finds out for itself
        self._locked_elsewhere.discard(name)
        return True

    async def _call(self, reporter: Bound, record: Record, seconds: float) -> None:
        (plugin, options), check, trace = reporter, record.plan.check, Trace()
        try:
            async with asyncio.timeout(seconds):
                await plugin.call(
                    "healthkit_report_result",
                    trace.threads,
                    check=check,
                    options=options,
                    result=record.latest.result,
                    previous=record.previous,
                    event=record.event,
                    context=self._context(record, seconds, trace),
                )
        except (Fault, Undelivered) as error:
            self._note_error(plugin.name, f"reporter {plugin.name}, on {check.name}: {error}")
        except TimeoutError:
            self._note_error(plugin.name, f"reporter {plugin.name} took over {Duration(seconds)}")
            if trace.threads:  # so that a hung reporter holds one thread, not one for each result
                await asyncio.wait(map(asyncio.wrap_future, trace.threads))

    def _context(self, record: Record, seconds: float, trace: Trace) -> Context:
        check = record.plan.check
        if not (self.notify and record.decision and record.may_act):
            return Context(self._runtime, check, seconds, trace)
        announced, notify = record.decision.state.announced, functools.partial(self.notify, record)
        return Context(self._runtime, check, seconds, trace, announced=announced, notify=notify)

    def _note_error(self, name: str, error: str) -> None:
        self.errors[name] += 1
        if self.last_error.get(name) != error:
            self.last_error[name] = error
            warn(error)
