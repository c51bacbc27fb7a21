"""Storing results in batches. An event is decided in the same transaction, so it happens once."""

from __future__ import annotations

import asyncio
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from healthkit._config.loading import Config
from healthkit._config.plans import Plan
from healthkit._model.results import Message, Result
from healthkit._model.text import warn
from healthkit._store import reports, results, retention, samples, spool, unstored
from healthkit._store.activity import Activity
from healthkit._store.failover import FailoverStore
from healthkit._system import clock

if TYPE_CHECKING:  # a run by hand is spared the imports
    from healthkit._alerts.alerter import Alerter, Decision

_UPKEEP_EVERY_SECONDS = 10.0
_MOST_KEPT_UNSTORED = 10_000


class Record(msgspec.Struct):
    """A result on its way through the store to the reporters."""

    plan: Plan
    latest: results.Latest
    evidence: results.Evidence
    previous: Result | None
    job_runs: Sequence[Activity] = ()
    decision: Decision | None = None
    """Set once it is written, if healthkit may act."""

    @property
    def may_act(self) -> bool:
        return self.decision is not None and not self.decision.muted

    @property
    def event(self) -> str | None:
        """The event that this result made. One of a job's earlier runs may have made others."""
        messages = self.decision.messages if self.decision else []
        return next((each.event for each in messages if each.result is self.latest.result), None)


class Recorder:
    """One task at a time writes. Others wait for it, and cancelling them loses nothing."""

    def __init__(
        self,
        store: FailoverStore,
        on_written: Callable[[list[Record], list[Message]], None],
        alerter: Alerter | None = None,
        *,
        fold: bool = False,
    ):
        self._store, self._alerter, self._on_written, self._fold = store, alerter, on_written, fold
        self._config = Config({})
        self._pending: list[Record] = []
        self._unstored: list[Record] = []
        self._samples: samples.Pending = {}
        self._samples_minute = 0.0
        self._in_flight: Counter[str] = Counter()
        self._writing: asyncio.Task[None] | None = None
        self._upkeep_at = 0.0
        self._followed: Config | None = None
        """The last configuration to which waiting messages and open outages were adjusted."""
        self._warned_of_size = False
        self._clock_offset = clock.offset()

    def configure(self, config: Config) -> None:
        self._config, self._upkeep_at = config, 0.0

    def add(self, record: Record) -> None:
        self._pending.append(record)
        self._in_flight[record.plan.check.name] += 1
        if record.latest.result.attempts and not record.latest.by_hand:
            samples.collect(self._samples, record.latest.result)

    async def catch_up(self, check: str) -> None:
        """Wait until a check's results have been written and passed to the reporters."""
        if self._in_flight[check]:
            await self.flush()

    async def flush(self) -> None:
        """Wait until all that has been added is written."""
        if self._writing and not self._writing.done():
            await asyncio.wait([self._writing])
        if not self._writing or self._writing.done():
            self._writing = asyncio.create_task(self._write_batch())
        await asyncio.shield(self._writing)

    async def finish(self) -> None:
        """The last flush of a daemon."""
        self._samples_minute = self._upkeep_at = 0.0
        await self.flush()

    def close(self) -> None:
        if self._unstored and (folder := self._store.store.folder):
            unstored.keep(folder, [(each.latest, each.evidence) for each in self._unstored])

    def _take_samples(self) -> samples.Pending:
        """A daemon stores them once a minute."""
        minute = clock.now() // samples.MINUTE
        if self._fold and minute == self._samples_minute:
            return {}
        taken, self._samples, self._samples_minute = self._samples, {}, minute
        return taken

    async def _write_batch(self) -> None:
        batch, self._pending = self._pending, []
        try:
            if batch or self._store.is_failed_over or time.monotonic() >= self._upkeep_at:
                await self._write(batch)
        finally:
            self._in_flight -= Counter(record.plan.check.name for record in batch)

    async def read_silences(self) -> None:
        if self._alerter:
            await self._alerter.read_silences(self._store.store)

    async def _write(self, batch: list[Record]) -> None:
        config, alerter, to_store = self._config, self._alerter, [*self._unstored, *batch]
        folder = self._store.store.folder
        needs_upkeep = time.monotonic() >= self._upkeep_at
        # A result of a check that has just been removed would open an outage that nothing ends.
        current = [each for each in batch if each.plan.check.name in config.plans]
        notices: list[Message] = []
        entered: list[Path] = []
        measured = self._take_samples()

        def save(db: sqlite3.Connection) -> None:
            if needs_upkeep:
                entered[:] = [*unstored.enter(db, folder), *reports.enter_spooled(db, folder)]
            results.save(db, [(each.latest, each.evidence) for each in to_store], fold=self._fold)
            if measured:
                samples.save(db, measured)
            if needs_upkeep:
                notices[:] = self._upkeep(db, config)

        def decide(db: sqlite3.Connection) -> list[Decision]:
            runs = ((each.plan.check, each.latest.result, each.job_runs) for each in current)
            return alerter.decide(db, runs) if alerter else []

        await self.read_silences()
        decisions, is_stored = await self._store.write_with_results(decide, save)
        self._unstored = [] if is_stored else to_store[-_MOST_KEPT_UNSTORED:]
        if is_stored and needs_upkeep and config is self._config:
            spool.remove(entered)
            pause = min(_UPKEEP_EVERY_SECONDS, config.settings.retention)
            self._followed, self._upkeep_at = config, time.monotonic() + pause
        for record, decision in zip(current, decisions, strict=False):
            record.decision = decision
            if alerter:
                alerter.states[record.plan.check.name] = decision.state
        messages = [message for decision in decisions for message in decision.messages]
        self._on_written(batch, [*notices, *messages] if is_stored else messages)

    def _upkeep(self, db: sqlite3.Connection, config: Config) -> list[Message]:
        """What is done every few seconds, and at once for a new configuration."""
        now, notices = clock.now(), []
        longest = retention.declare(db, config.source, config.settings.retention, now)
        if self._alerter:
            last_acted = retention.note_acting(db, config.source, now) or now
            since = max(min(last_acted, now), now - longest)
            notices = self._alerter.upkeep(db, since, now, is_new=config is not self._followed)
        # A clock that jumps ahead while we run counts for nothing at all.
        now = min(now, time.monotonic() + self._clock_offset)
        if retention.prune(db, retention.cutoff(db, now, longest)) and not self._warned_of_size:
            self._warned_of_size = True
            warn("the history has reached its limit of 1 GiB, so the oldest is dropped early")
        return notices
