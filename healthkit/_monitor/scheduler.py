"""When each check runs. A check never overlaps itself, and a hung one delays no other."""

import asyncio
import functools
import math
import time
from collections import Counter

from healthkit._model.results import Result
from healthkit._monitor.acting import ActingEngine
from healthkit._monitor.dependencies import blocks_dependents
from healthkit._run.results import Run
from healthkit._run.status import Status
from healthkit._system import clock
from healthkit._system.threads import cancel

# Due times are rounded up to a grid, because checks that start together cost far less each.
_GRID_SECONDS = 0.25
_FINE_GRID_SECONDS = 0.05
_STARTS_A_SECOND = 1000
_LONGEST_START_UP = 5.0
_CLOCK_JUMP_SECONDS = 1.0
_UNKNOWN = ("not_yet_run", "stale")


class _Entry:
    """One check's place in the schedule."""

    __slots__ = ("again", "due", "interval", "shift", "slot", "status", "task")

    def __init__(self, status: Status):
        self.status = status
        self.due = 0.0
        self.interval = status.plan.check.interval
        self.slot: float | None = None
        self.shift = 0.0
        """Added once to the next due time, to spread checks that started together."""
        self.task: asyncio.Task[Run] | None = None
        self.again = False


class Scheduler:
    def __init__(self, engine: ActingEngine):
        self.lag = 0.0
        self._engine = engine
        self._entries: dict[str, _Entry] = {}
        self._slots: dict[float, list[_Entry]] = {}
        self._clock_offset = clock.offset()
        engine.on_result = self._wake_dependents

    def follow_configuration(self) -> None:
        """Drop the entries of checks that are gone or changed, and schedule the new ones."""
        statuses, entries, to_schedule = self._engine.statuses, {}, []
        for name, status in statuses.items():
            entry = self._entries.pop(name, None)
            if entry and entry.status is status and entry.interval == status.plan.check.interval:
                entries[name] = entry
                continue
            if entry:
                entry.slot = None
            entries[name] = _Entry(status)
            to_schedule.append(entries[name])
        for gone in self._entries.values():
            gone.slot = None
        self._entries = entries
        self._start_up(to_schedule)

    async def stop(self) -> None:
        for entry in self._entries.values():
            entry.slot = None
        self._entries = {}
        await cancel(set(self._engine.running.values()))

    def run_soon(self, name: str) -> None:
        """Run a check now, or once more as soon as its current run ends."""
        entry = self._entries.get(name)
        if entry and entry.task:
            entry.again = True
        elif entry:
            self._schedule(entry, time.monotonic())

    def watch_the_clock(self) -> None:
        """After a suspend or a change of the clock, what has gone stale must not wait its turn."""
        wall, monotonic = clock.now(), time.monotonic()
        jump, self._clock_offset = wall - monotonic - self._clock_offset, wall - monotonic
        if abs(jump) > _CLOCK_JUMP_SECONDS:
            for entry in self._entries.values():
                entry.again = entry.task is not None  # its result will be dated by the old clock
            idle = [entry for entry in self._entries.values() if not entry.task]
            self._start_up(idle)

    def _start_up(self, entries: list[_Entry]) -> None:
        """A check with a current result keeps its schedule; the others run within seconds."""
        wall, now = clock.now(), time.monotonic()
        due_now = []
        for entry in entries:
            status, result = entry.status, entry.status.result
            age = math.inf
            if result is not None and result.attempts and status.is_fresh(wall, now):
                age = wall - result.started_at.timestamp()
            if age < entry.interval:
                self._schedule(entry, now + entry.interval - max(age, 0))
            else:
                due_now.append(entry)
        self._spread(due_now, now)

    def _spread(self, entries: list[_Entry], now: float) -> None:
        window = min(len(entries) / _STARTS_A_SECOND, _LONGEST_START_UP)
        totals = Counter(entry.interval for entry in entries)
        seen: Counter[float] = Counter()
        for index, entry in enumerate(entries):
            interval, delay = entry.interval, window * index / len(entries)
            # The second run comes early, at a phase of its own; a late one would leave a gap.
            early = (seen[interval] / totals[interval] + delay / interval) % 1
            entry.shift = 0.0 if entry.status.plan.kind.asks_model else -early * interval
            seen[interval] += 1
            self._schedule(entry, now + delay)

    def _schedule(self, entry: _Entry, due: float) -> None:
        grid = _GRID_SECONDS if entry.interval >= 1 else _FINE_GRID_SECONDS
        entry.due, entry.slot = due, round(math.ceil(due / grid) * grid, 2)
        if entry.slot not in self._slots:
            self._slots[entry.slot] = []
            delay = entry.slot - time.monotonic()
            asyncio.get_running_loop().call_later(delay, self._start_slot, entry.slot)
        self._slots[entry.slot].append(entry)

    def _start_slot(self, slot: float) -> None:
        self.lag = max(time.monotonic() - slot, 0)
        for entry in self._slots.pop(slot):
            if entry.slot == slot:  # else it was moved or dropped
                entry.slot = None
                self._start(entry)

    def _start(self, entry: _Entry) -> None:
        engine, plan = self._engine, entry.status.plan
        if engine.statuses.get(plan.check.name) is not entry.status:
            return  # a reload is about to drop it
        if plan.check.depends_on and engine.dependencies.awaits_a_result(plan):
            self._schedule_next(entry)  # that result will start this check
        else:
            entry.task = engine.start(entry.status)
            entry.task.add_done_callback(functools.partial(self._on_done, entry))

    def _on_done(self, entry: _Entry, task: asyncio.Task[Run]) -> None:
        entry.task = None
        if self._entries.get(entry.status.plan.check.name) is not entry:
            return
        try:
            # While the lock is busy the last result stands, for as long as it counts.
            entry.again |= not task.cancelled() and task.result().result.reason == "lock_busy"
        finally:
            self._schedule_next(entry)

    def _schedule_next(self, entry: _Entry) -> None:
        now, due = time.monotonic(), entry.due + entry.interval + entry.shift
        # Runs that were missed are not made up for.
        self._schedule(entry, now if entry.again else max(due, now))
        entry.again, entry.shift = False, 0.0

    def _wake_dependents(self, before: Result, result: Result) -> None:
        is_blocking = blocks_dependents(result)
        if before.reason not in _UNKNOWN and blocks_dependents(before) == is_blocking:
            return
        for name in self._engine.alerter.router.graph.children[result.check]:
            reason = self._engine.statuses[name].current().reason
            if reason in _UNKNOWN or is_blocking != (reason == "dependency"):
                self.run_soon(name)
