"""The engine of `serve` and `run --act`, whose results raise events, actions and notifications."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from healthkit._alerts.alerter import Alerter
from healthkit._alerts.deadman import DeadMan
from healthkit._alerts.events import counted_until
from healthkit._alerts.messages import compose
from healthkit._alerts.outbox import Outbox
from healthkit._config import daemons
from healthkit._config.files import is_same_source
from healthkit._config.loading import Config
from healthkit._model.results import Message, Result
from healthkit._model.text import warn
from healthkit._monitor.causes import Causes
from healthkit._monitor.engine import Engine
from healthkit._monitor.recorder import Record, Recorder
from healthkit._run.results import Run
from healthkit._run.status import Status
from healthkit._store import alert_states, reports, unstored
from healthkit._store.activity import Activity
from healthkit._store.database import StoreError
from healthkit._store.results import Latest
from healthkit._system import clock

# How long a one-shot run's group waits for what restarts and captures have to add.
_GROUP_WAIT_SECONDS = 30.0


class ActingEngine(Engine):
    _by_hand = False

    def __init__(self, state_folder: Path | None, *, daemon: bool = False):
        super().__init__(state_folder)
        self._is_daemon = daemon
        self.alerter = Alerter()
        self.outbox = Outbox(self.failover, self.alerter, self.runtime)
        self.dead_man = DeadMan(self.failover, self.alerter, self.outbox, self.runtime)
        self.recorder = Recorder(self.failover, self._on_written, self.alerter, fold=daemon)
        self.reporters.notify = self._notify
        self._causes = Causes(self, self.alerter)
        self.on_result: Callable[[Result, Result], None] = lambda before, result: None
        """Called for a check that others depend on."""

    def _load(self, db: sqlite3.Connection, names: set[str]) -> dict[str, Latest | None]:
        self.alerter.states |= alert_states.load(db, names)
        self._causes.load(db)
        stored = unstored.load(db, self.store.folder, names)
        return {name: each.to_act_on() for name, each in stored.items()}

    def _configure_parts(self, config: Config) -> None:
        super()._configure_parts(config)
        self.alerter.configure(config, closes_removed=self._knows_what_is_removed(config))
        self.outbox.configure()

    def _knows_what_is_removed(self, config: Config) -> bool:
        """A daemon of the same configuration may not have reloaded, and still run such a check."""
        folder = self.store.folder
        if self._is_daemon or not (folder and daemons.has_daemon(folder)):
            return True
        theirs = [each.config for each in daemons.running() if each.state_folder == folder]
        return bool(theirs) and not is_same_source(theirs[0], config.source)

    async def _run_and_publish(self, status: Status, extra: bool) -> Run:
        if status.plan.check.depends_on:
            await self._causes.run_unannounced(status.plan.check)
        # First, so that the result is never older than the runs that are counted before it.
        job_runs = await self._job_runs(status.plan.check.name) if status.plan.takes_pings else []
        run = await self.run(status.plan)
        if self._keeps_last_result(run.result, extra) and status.is_current():
            return run
        if status.plan.check.depends_on:
            run = await self._causes.blame_dependency(status.plan, run, job_runs)
        self._publish(status, run, job_runs)
        return run

    def _keeps_last_result(self, result: Result, extra: bool) -> bool:
        """Whether a run that could not be made leaves the last result in place."""
        if result.reason == "lock_busy":
            return extra or self._is_daemon  # the scheduler tries again at once
        return extra and result.reason == "budget_spent"

    async def _job_runs(self, name: str) -> list[Activity]:
        now, folder = clock.now(), self.store.folder
        after = min(counted_until(self.alerter.state(name)), now)
        try:
            found = await self.store.read_async(
                lambda db: reports.job_runs(db, folder, name, after)
            )
        except StoreError:  # the check says so itself
            return []
        return [each for each in found if each.recorded_at <= now]

    def _publish(self, status: Status, run: Run, job_runs: Sequence[Activity] = ()) -> None:
        has_dependents = status.plan.check.name in self.alerter.router.graph.children
        before = status.current() if has_dependents else None
        super()._publish(status, run, job_runs)
        if before is not None:
            self.on_result(before, status.last())

    def _on_written(self, records: list[Record], messages: list[Message]) -> None:
        if self._is_daemon:
            for message in messages:
                result = message.result
                warn(f"{result.check}: {message.event} ({result.reason}): {result.message}")
        if messages:
            self.outbox.wake()
        super()._on_written(records, messages)

    async def _notify(self, record: Record, text: str) -> None:
        notice = compose("notice", record.latest.result, record.plan.check, notice=text)
        await self.outbox.post(notice)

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
