"""When each check runs. A check never overlaps itself, and a hung one delays no other."""

import asyncio
import functools
import math
import time
from collections import Counter

from healthkit._model.results import WORKING, Result
from healthkit._monitor.engine import Engine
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


class _Job:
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
    def __init__(self, engine: Engine):
        self.lag = 0.0
        self._engine = engine
        self._jobs: dict[str, _Job] = {}
        self._slots: dict[float, list[_Job]] = {}
        self._clock_offset = clock.offset()
        engine.on_result = self._wake_dependents

    def follow_configuration(self) -> None:
        """Drop the jobs of checks that are gone or changed, and schedule the new ones."""
        statuses, jobs, to_schedule = self._engine.statuses, {}, []
        for name, status in statuses.items():
            job = self._jobs.pop(name, None)
            if job and job.status is status and job.interval == status.plan.check.interval:
                jobs[name] = job
                continue
            if job:
                job.slot = None
            jobs[name] = _Job(status)
            to_schedule.append(jobs[name])
        for gone in self._jobs.values():
            gone.slot = None
        self._jobs = jobs
        self._start_up(to_schedule)

    async def stop(self) -> None:
        for job in self._jobs.values():
            job.slot = None
        self._jobs = {}
        await cancel(set(self._engine.running.values()))

    def run_soon(self, name: str) -> None:
        """Run a check now, or once more as soon as its current run ends."""
        job = self._jobs.get(name)
        if job and job.task:
            job.again = True
        elif job:
            self._schedule(job, time.monotonic())

    def watch_the_clock(self) -> None:
        """After a suspend or a change of the clock, what has gone stale must not wait its turn."""
        wall, monotonic = clock.now(), time.monotonic()
        jump, self._clock_offset = wall - monotonic - self._clock_offset, wall - monotonic
        if abs(jump) > _CLOCK_JUMP_SECONDS:
            for job in self._jobs.values():
                job.again = job.task is not None  # its result will be dated by the old clock
            idle = [job for job in self._jobs.values() if not job.task]
            self._start_up(idle)

    def _start_up(self, jobs: list[_Job]) -> None:
        """A check with a current result keeps its schedule; the others run within seconds."""
        wall, now = clock.now(), time.monotonic()
        due_now = []
        for job in jobs:
            status, result = job.status, job.status.result
            counts = result is not None and status.is_fresh(wall, now) and result.attempts
            age = (
                wall - result.started_at.timestamp() if result is not None and counts else math.inf
            )
            if age < status.plan.check.interval:
                self._schedule(job, now + status.plan.check.interval - max(age, 0))
            else:
                due_now.append(job)
        self._spread(due_now, now)

    def _spread(self, jobs: list[_Job], now: float) -> None:
        window = min(len(jobs) / _STARTS_A_SECOND, _LONGEST_START_UP)
        totals = Counter(job.status.plan.check.interval for job in jobs)
        seen: Counter[float] = Counter()
        for index, job in enumerate(jobs):
            interval = job.status.plan.check.interval
            delay = window * index / len(jobs)
            # The second run comes early, at a phase of its own; a late one would leave a gap.
            early = (seen[interval] / totals[interval] + delay / interval) % 1
            job.shift = 0.0 if job.status.plan.kind.asks_model else -early * interval
            seen[interval] += 1
            self._schedule(job, now + delay)

    def _schedule(self, job: _Job, due: float) -> None:
        grid = _GRID_SECONDS if job.status.plan.check.interval >= 1 else _FINE_GRID_SECONDS
        job.due, job.slot = due, round(math.ceil(due / grid) * grid, 2)
        if job.slot not in self._slots:
            self._slots[job.slot] = []
            delay = job.slot - time.monotonic()
            asyncio.get_running_loop().call_later(delay, self._start_slot, job.slot)
        self._slots[job.slot].append(job)

    def _start_slot(self, slot: float) -> None:
        self.lag = max(time.monotonic() - slot, 0)
        for job in self._slots.pop(slot):
            if job.slot == slot:  # else it was moved or dropped
                job.slot = None
                self._start(job)

    def _start(self, job: _Job) -> None:
        engine, plan = self._engine, job.status.plan
        if engine.statuses.get(plan.check.name) is not job.status:
            return None  # a reload is about to drop it
        if plan.check.depends_on and engine.dependencies.awaits_a_result(plan):
            return self._schedule_next(job)  # that result will start this check
        job.task = engine.start(job.status)
        job.task.add_done_callback(functools.partial(self._on_done, job))
        return None

    def _on_done(self, job: _Job, task: asyncio.Task[Run]) -> None:
        job.task = None
        if self._jobs.get(job.status.plan.check.name) is not job:
            return
        try:
            # While the lock is busy the last result stands, for as long as it counts.
            job.again |= not task.cancelled() and task.result().result.reason == "lock_busy"
        finally:
            self._schedule_next(job)

    def _schedule_next(self, job: _Job) -> None:
        now, due = time.monotonic(), job.due + job.interval + job.shift
        # Runs that were missed are not made up for.
        self._schedule(job, now if job.again else max(due, now))
        job.again, job.shift = False, 0.0

    def _wake_dependents(self, before: Result, result: Result) -> None:
        lets_through = _lets_through(result)
        if before.reason not in _UNKNOWN and _lets_through(before) == lets_through:
            return
        for name in self._engine.alerter.router.graph.children[result.check]:
            reason = self._engine.statuses[name].current().reason
            if reason in _UNKNOWN or lets_through == (reason == "dependency"):
                self.run_soon(name)


def _lets_through(dependency: Result) -> bool:
    return dependency.state in WORKING or dependency.reason == "lock_busy"
