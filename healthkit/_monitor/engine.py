"""Joins the runner, the recorder, the reporters and the alerts, for one store."""

import asyncio
import functools
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from healthkit._alerts.alerter import Alerter, Observation
from healthkit._alerts.events import counted_until
from healthkit._config import daemons
from healthkit._config.files import is_same_source
from healthkit._config.loading import Config
from healthkit._config.plans import Plan
from healthkit._model.results import WORKING, Message, Result, State
from healthkit._model.text import warn
from healthkit._monitor.dependencies import Dependencies
from healthkit._monitor.recorder import Record, Recorder
from healthkit._monitor.reporters import Reporters
from healthkit._run.context import Runtime
from healthkit._run.results import Run
from healthkit._run.runner import Runner
from healthkit._run.status import Status
from healthkit._store import alert_states, reports, results, unstored
from healthkit._store.activity import Activity
from healthkit._store.database import Store, StoreError
from healthkit._store.failover import FailoverStore
from healthkit._system import clock
from healthkit._system.threads import cancel

if TYPE_CHECKING:
    from healthkit._alerts.deadman import DeadMan
    from healthkit._alerts.outbox import Outbox

# How long a one-shot run's group waits for what restarts and captures have to add.
_GROUP_WAIT_SECONDS = 30.0


class Engine:
    """Runs checks, keeps their statuses, and passes each result to the store and the reporters.

    `act` allows events, and with them actions and notifications. Without it, results are by hand.
    """

    config: Config

    def __init__(self, state: Path | Store | None, *, act: bool, daemon: bool = False):
        """`state` is the state folder, or a store that the caller will close."""
        self.act, self._is_daemon = act, daemon
        self.store = state if isinstance(state, Store) else Store(state)
        self._owns_store = self.store is not state
        self.failover = FailoverStore(self.store)
        self.runtime = Runtime(self.store)
        self.runner = Runner(self.runtime)
        self.alerter = Alerter()
        self.reporters = Reporters(self.runtime, lambda notice: self.outbox.post(notice))
        alerter = self.alerter if act else None
        self.recorder = Recorder(self.failover, alerter, self._on_written, fold=daemon)
        self.statuses: dict[str, Status] = {}
        self.running: dict[str, asyncio.Task[Run]] = {}
        self.dependencies = Dependencies(
            self.failover,
            self.running,
            lambda status: self.start(status, extra=True),
            self.runner.waiting_for_lock,
        )
        self.on_result: Callable[[Result, Result], None] = lambda before, result: None

    @functools.cached_property
    def outbox(self) -> "Outbox":
        from healthkit._alerts.outbox import Outbox  # a plain run is spared the imports

        return Outbox(self.failover, self.alerter, self.runtime)

    @functools.cached_property
    def dead_man(self) -> "DeadMan":
        from healthkit._alerts.deadman import DeadMan

        return DeadMan(self.failover, self.alerter, self.outbox, self.runtime)

    async def configure(self, config: Config) -> None:
        """Take a configuration. A check whose verdict cannot have changed keeps its result."""
        new = config.plans.keys() - self.statuses.keys()
        stored = await self._load(new)
        statuses = {}
        for name, plan in config.plans.items():
            old = self.statuses.get(name)
            if old and old.plan.fingerprint == plan.fingerprint:
                statuses[name] = old
                old.replan(plan)
            else:
                statuses[name] = Status(plan, old.latest if old else stored.get(name))
        outdated = [name for name in self.running if statuses.get(name) is not self.statuses[name]]
        tasks = {self.running.pop(name) for name in outdated}
        self.config = config
        self.statuses = self.dependencies.statuses = statuses
        self.runner.admission.max_concurrent = config.settings.max_concurrent
        self.alerter.configure(config)
        self.recorder.configure(config, closes_removed=self._knows_what_is_removed(config))
        if self.act:
            self.outbox.configure()
        actions = (action for plan in config.plans.values() for action in plan.actions)
        self.reporters.configure(config.reporters, actions)
        await cancel(tasks)

    def _knows_what_is_removed(self, config: Config) -> bool:
        """A daemon of the same configuration may not have reloaded, and still run such a check."""
        folder = self.store.folder
        if self._is_daemon or not (self.act and folder and daemons.has_daemon(folder)):
            return True
        theirs = [each.config for each in daemons.running() if each.state_folder == folder]
        return bool(theirs) and not is_same_source(theirs[0], config.source)

    async def _load(self, names: set[str]) -> dict[str, results.Latest | None]:
        def read(db: sqlite3.Connection) -> dict[str, results.Stored]:
            if self.act:
                self.alerter.states |= alert_states.load(db, names)
                self.dependencies.load(db)
            return unstored.load(db, self.store.folder, names)

        stored = (await self.failover.read(read)).items()
        await self.recorder.read_silences()
        return {name: each.to_act_on() if self.act else each.newest() for name, each in stored}

    async def run(self, plan: Plan, deadline: float | None = None) -> Run:
        """Run a check, unless one that it depends on does not work. Nothing is recorded."""
        return self.dependencies.held_back(plan) or await self.runner.run(plan, deadline)

    def start(self, status: Status, *, extra: bool = False) -> asyncio.Task[Run]:
        """Run a check and record its result, or join its run if one is under way.

        An `extra` run is outside its schedule, so one that cannot be made replaces no result.
        """
        name = status.plan.check.name
        if name not in self.running:
            self.running[name] = asyncio.create_task(self._run_and_record(status, extra))
        return self.running[name]

    async def _run_and_record(self, status: Status, extra: bool) -> Run:
        name = status.plan.check.name
        try:
            await self._prepare(status.plan)
            # First, so that the result is never older than the runs that are counted before it.
            job_runs = await self._job_runs(name) if self.act and status.plan.takes_pings else []
            run = await self.run(status.plan)
            if self._keeps_last_result(run.result, extra) and status.is_current():
                return run
            if self.act and status.plan.check.depends_on:
                run = await self._blame_dependency(status.plan, run, job_runs)
            self._publish(status, run, job_runs)
            return run
        finally:
            if self.running.get(name) is asyncio.current_task():
                del self.running[name]

    def _keeps_last_result(self, result: Result, extra: bool) -> bool:
        """Whether a run that could not be made leaves the last result in place."""
        if result.reason == "lock_busy":
            return extra or self._is_daemon  # the scheduler tries again at once
        return extra and result.reason == "budget_spent"

    async def _prepare(self, plan: Plan) -> None:
        name = plan.check.name
        if plan.actions:  # it must not run while they restart its subject
            await self.recorder.catch_up(name)
            if acting := self.reporters.acting.get(name):
                await asyncio.wait([acting])
        if plan.check.depends_on and (unannounced := self.dependencies.unannounced_causes):
            for cause in unannounced.intersection(self.alerter.router.graph.dependencies(name)):
                await self._run_unannounced_cause(cause, plan.check.interval)

    async def _run_unannounced_cause(self, name: str, interval: float) -> None:
        """It must reach its `alert_after` at the pace of the check whose failure it hides."""
        await self.recorder.catch_up(name)
        if not (status := self.statuses.get(name)) or name in self.dependencies.just_ran:
            return
        result = status.last()
        is_announced = self.alerter.state(name).is_bad or self.alerter.silences.muted(name)
        if is_announced or result.state in WORKING or result.reason == "dependency":
            await self.dependencies.note_unannounced_cause(name, is_unannounced=False)
        else:
            since = time.monotonic() - interval / 2
            await self.dependencies.run_again(name, since, if_working=False)

    async def _job_runs(self, name: str) -> list[Activity]:
        now, store = clock.now(), self.store
        after = min(counted_until(self.alerter.state(name)), now)
        try:
            found = await store.read_async(
                lambda db: reports.job_runs(db, store.folder, name, after)
            )
        except StoreError:  # the check says so itself
            return []
        return [each for each in found if each.recorded_at <= now]

    async def _blame_dependency(self, plan: Plan, run: Run, job_runs: list[Activity]) -> Run:
        """Before a run leads to bad news or a restart, see whether a dependency is the cause."""
        check, result = plan.check, run.result
        is_well = result.state in WORKING and not job_runs
        if is_well or not result.attempts or self.alerter.silences.muted(check.name):
            return run
        await self.recorder.catch_up(check.name)
        is_news = self.alerter.would_alert(Observation(check, result, job_runs))
        if is_news or (plan.actions and result.state is State.FAILED):
            return await self.dependencies.confirm(plan, run, is_news=is_news) or run
        return run

    def _publish(self, status: Status, run: Run, job_runs: list[Activity]) -> None:
        """Make a run the check's result. It is stored and reported at the next flush."""
        last = status.latest
        counts = last is not None and not (last.by_hand and self.act)
        previous = last.result if last and counts else None
        has_dependents = status.plan.check.name in self.alerter.router.graph.children
        before = status.current() if has_dependents else None
        latest = status.update(run, by_hand=not self.act)
        self.recorder.add(Record(status.plan, latest, run.evidence, previous, job_runs))
        if before is not None:
            self.on_result(before, latest.result)

    def _on_written(self, records: list[Record], messages: list[Message]) -> None:
        if self._is_daemon:
            for message in messages:
                result = message.result
                warn(f"{result.check}: {message.event} ({result.reason}): {result.message}")
        if messages:
            self.outbox.wake()
        for record in records:
            self.reporters.dispatch(record)

    async def remind(self) -> None:
        alerter, statuses, just_ran = self.alerter, self.statuses, self.dependencies.just_ran
        if not any(notifier.repeat for notifier in alerter.router.primaries):
            return
        if await self.failover.read(lambda db: alerter.due_reminders(db, statuses, just_ran)):
            await self.failover.write(lambda db: alerter.remind(db, statuses, just_ran))
            self.outbox.wake()

    async def finish(self) -> None:
        """What a one-shot run does before it exits: store, act, and try each message."""
        await self.recorder.flush()
        if not self.act:
            await self.reporters.finish()
            return
        await self.remind()
        senders, outbox = self.outbox.senders, self.outbox
        reporting = asyncio.create_task(self.reporters.finish())

        async def deliver(name: str) -> None:
            """People hear of a failure at once, not after a restart has waited for a process."""
            if senders[name].group_interval:
                await asyncio.wait([reporting], timeout=_GROUP_WAIT_SECONDS)
            posted = outbox.posted
            await outbox.deliver_once([name])
            await reporting
            if outbox.posted > posted:
                await outbox.deliver_once([name])

        await asyncio.gather(reporting, *map(deliver, senders))
        # What a fallback has just triggered may already have its resolve waiting.
        fallbacks = senders.keys() - {each.name for each in self.alerter.router.primaries}
        await outbox.deliver_once(fallbacks)
        watchers = (each for each in self.config.notifiers.values() if each.every)
        just_ran = self.dependencies.just_ran
        await asyncio.gather(*(self.dead_man.ping(n, self.statuses, just_ran) for n in watchers))

    def close(self) -> None:
        self.recorder.close()
        if self._owns_store:
            self.store.close()
        self.failover.close()
