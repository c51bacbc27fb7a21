"""Runs checks, keeps their statuses, and passes each result to the store and the reporters."""

import asyncio
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from healthkit._config.loading import Config
from healthkit._config.plans import Plan
from healthkit._model.results import Message
from healthkit._monitor.dependencies import Dependencies
from healthkit._monitor.recorder import Record, Recorder
from healthkit._monitor.reporters import Reporters
from healthkit._run.context import Runtime
from healthkit._run.results import Run
from healthkit._run.runner import Runner
from healthkit._run.status import Status
from healthkit._store import unstored
from healthkit._store.activity import Activity
from healthkit._store.database import Store
from healthkit._store.failover import FailoverStore
from healthkit._store.results import Latest
from healthkit._system.threads import cancel


class Engine:
    """Its results are by hand, and tell nobody. `ActingEngine` adds the alerts."""

    config: Config
    _by_hand = True

    def __init__(self, state: Path | Store | None):
        """`state` is the state folder, or a store that the caller will close."""
        self.store = state if isinstance(state, Store) else Store(state)
        self._owns_store = self.store is not state
        self.failover = FailoverStore(self.store)
        self.runtime = Runtime(self.store)
        self.runner = Runner(self.runtime)
        self.reporters = Reporters(self.runtime)
        self.recorder = Recorder(self.failover, self._on_written)
        self.statuses: dict[str, Status] = {}
        self.running: dict[str, asyncio.Task[Run]] = {}
        self.dependencies = Dependencies(self.runner.waiting_for_lock)

    async def configure(self, config: Config) -> None:
        """Take a configuration. A check whose verdict cannot have changed keeps its result."""
        new = config.plans.keys() - self.statuses.keys()
        stored = await self.failover.read(lambda db: self._load(db, new))
        await self.recorder.read_silences()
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
        self._configure_parts(config)
        await cancel(tasks)

    def _load(self, db: sqlite3.Connection, names: set[str]) -> dict[str, Latest | None]:
        stored = unstored.load(db, self.store.folder, names)
        return {name: each.newest() for name, each in stored.items()}

    def _configure_parts(self, config: Config) -> None:
        self.runner.admission.max_concurrent = config.settings.max_concurrent
        self.recorder.configure(config)
        actions = (action for plan in config.plans.values() for action in plan.actions)
        self.reporters.configure(config.reporters, actions)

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
            if status.plan.actions:  # it must not run while they restart its subject
                await self.recorder.catch_up(name)
                if acting := self.reporters.acting.get(name):
                    await asyncio.wait([acting])
            return await self._run_and_publish(status, extra)
        finally:
            if self.running.get(name) is asyncio.current_task():
                del self.running[name]

    async def _run_and_publish(self, status: Status, extra: bool) -> Run:
        self._publish(status, run := await self.run(status.plan))
        return run

    def _publish(self, status: Status, run: Run, job_runs: Sequence[Activity] = ()) -> None:
        """Make a run the check's result. It is stored and reported at the next flush."""
        last = status.latest
        previous = last.result if last and (self._by_hand or not last.by_hand) else None
        latest = status.update(run, by_hand=self._by_hand)
        self.recorder.add(Record(status.plan, latest, run.evidence, previous, job_runs))

    def _on_written(self, records: list[Record], messages: list[Message]) -> None:
        for record in records:
            self.reporters.dispatch(record)

    async def finish(self) -> None:
        """What a one-shot run does before it exits."""
        await self.recorder.flush()
        await self.reporters.finish()

    def close(self) -> None:
        self.recorder.close()
        if self._owns_store:
            self.store.close()
        self.failover.close()
