"""Keeping each notifier's messages moving, and saying which of them are stuck."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Iterable

from healthkit._alerts.alerter import Alerter
from healthkit._alerts.delivery import Dispatcher
from healthkit._config.notifiers import Notifier
from healthkit._model.results import Message
from healthkit._run.context import Runtime
from healthkit._store import ledger, routes
from healthkit._store.failover import FailoverStore
from healthkit._system import clock

# Another process can leave a message behind without waking us.
_POLL_EVERY_SECONDS = 5.0
_OVERDUE_SECONDS = 300.0


class Outbox:
    def __init__(self, store: FailoverStore, alerter: Alerter, runtime: Runtime):
        self._store, self._alerter = store, alerter
        self._dispatcher = Dispatcher(store, runtime)
        self.posted = 0
        """How many notices plugins have raised."""
        self._wake: dict[str, asyncio.Event] = {}

    def configure(self) -> None:
        self._dispatcher.configure(self._alerter.router)
        self.wake()

    @property
    def senders(self) -> dict[str, Notifier]:
        return self._alerter.router.senders

    async def post(self, message: Message) -> None:
        """Enter a plugin's notice. While the store is broken, a plugin cannot recall its last."""

        def enter(db: sqlite3.Connection) -> None:
            last = routes.newest_message(db, message.result.check) if self._store.error else None
            if not last or (last.event, last.result.message) != ("notice", message.result.message):
                self._alerter.router.post(db, message)

        await self._store.write(enter)
        self.posted += 1
        self.wake()

    def wake(self) -> None:
        for event in self._wake.values():
            event.set()

    async def keep_delivering(self, name: str) -> None:
        """Deliver for one notifier until it leaves the configuration."""
        wake = self._wake.setdefault(name, asyncio.Event())
        while name in self.senders:
            wake.clear()
            wait = await self._dispatcher.deliver(name) or _POLL_EVERY_SECONDS
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(wake.wait(), min(wait, _POLL_EVERY_SECONDS))

    async def deliver_once(self, names: Iterable[str]) -> None:
        """The tries that a process makes before it exits."""
        await asyncio.gather(*(self._dispatcher.deliver(name, exiting=True) for name in names))

    def waiting(self, db: sqlite3.Connection) -> dict[str, int]:
        """For each notifier, its undelivered messages, unless they only wait for their group."""
        counts = dict.fromkeys(self.senders, 0)
        for name, backlog in ledger.backlogs(db, self._alerter.router.config.source).items():
            notifier = self.senders.get(name)
            if not (notifier and notifier.group_interval) or self._is_late(name, backlog):
                counts[name] = backlog.messages
        return counts

    def is_behind(self, db: sqlite3.Connection) -> bool:
        """Whether a message could not be delivered."""
        backlogs = ledger.backlogs(db, self._alerter.router.config.source)
        if any(self._is_late(name, backlog) for name, backlog in backlogs.items()):
            return True
        return any(ledger.has_given_up(db, name) for name in self.senders)

    def _is_late(self, name: str, backlog: ledger.Backlog) -> bool:
        notifier = self.senders.get(name)
        if notifier is None or backlog.failures:
            return True
        return clock.now() - backlog.oldest > notifier.group_interval + _OVERDUE_SECONDS
