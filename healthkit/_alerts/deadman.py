"""The ping to an outside watcher, which notices what healthkit cannot: that it has gone quiet."""

import sqlite3
import time
from collections.abc import Container, Mapping

from healthkit._alerts.alerter import Alerter
from healthkit._alerts.messages import about_healthkit
from healthkit._alerts.outbox import Outbox
from healthkit._alerts.sending import send
from healthkit._config.notifiers import Notifier
from healthkit._model.reasons import WAITING
from healthkit._model.results import WORKING, State
from healthkit._model.text import one_line, warn
from healthkit._run.context import Runtime
from healthkit._run.status import Status
from healthkit._store import memory
from healthkit._store.failover import FailoverStore
from healthkit._system import clock

_AWAITED = "healthkit.awaited"


class DeadMan:
    def __init__(self, store: FailoverStore, alerter: Alerter, outbox: Outbox, runtime: Runtime):
        self._store, self._alerter, self._outbox, self._runtime = store, alerter, outbox, runtime

    async def ping(
        self, notifier: Notifier, statuses: Mapping[str, Status], just_ran: Container[str] = ()
    ) -> bool:
        """Tell the watcher what is wrong, or else that all is well. False if neither is known."""
        problems = self._bad_checks(notifier, statuses)
        if await self._store.read(self._outbox.is_behind):
            problems.append("a notification could not be delivered")
        if self._store.error:
            problems.append(self._store.error)
        are_finishing = await self._checks_are_finishing(statuses, just_ran)
        if problems:
            message = about_healthkit("fail", State.FAILED, one_line("; ".join(problems)))
        elif are_finishing:
            message = about_healthkit("alive", State.OK, "checks are finishing")
        else:
            return False
        if error := await send(notifier, message, self._runtime):
            warn(f"the dead-man ping {notifier.name} did not get through: {error}")
        return True

    def _bad_checks(self, notifier: Notifier, statuses: Mapping[str, Status]) -> list[str]:
        """The chosen checks and their dependencies. A stale one stops the ping instead."""
        if not notifier.selector:
            return []
        router, muted = self._alerter.router, self._alerter.silences.muted
        chosen = [
            name for name in notifier.selector.choose(router.config.labelled) if not muted(name)
        ]
        causes = [name for name in router.graph.dependencies(*chosen) if not muted(name)]
        watched = [statuses[name] for name in (*chosen, *causes) if name in statuses]
        return sorted(
            f"{result.check}: {result.state} ({result.reason})"
            for result in (status.last() for status in watched)
            if result.state not in WORKING and result.reason not in WAITING
        )

    async def _checks_are_finishing(
        self, statuses: Mapping[str, Status], just_ran: Container[str]
    ) -> bool:
        """Some check has a current result, none is stale, and none is overdue for its first."""
        wall, monotonic = clock.now(), time.monotonic()
        without_current = {
            name: status
            for name, status in statuses.items()
            if name not in just_ran and not status.is_fresh(wall, monotonic)
        }
        if statuses and len(without_current) == len(statuses):
            return False
        new = {name: status for name, status in without_current.items() if status.result is None}
        since = await self._awaited_since(new) if new else {}
        is_any_stale = len(new) < len(without_current)
        is_any_late = any(abs(wall - since[name]) > new[name].plan.check.interval for name in new)
        return not (is_any_stale or is_any_late)

    async def _awaited_since(self, new: Mapping[str, Status]) -> dict[str, float]:
        """Since when each has lacked a result. It is stored, so that one-shot runs share it."""
        owner, now = f"config.{self._alerter.router.config.source}", clock.now()
        keys = {name: f"{status.plan.fingerprint} {name}" for name, status in new.items()}

        def note(db: sqlite3.Connection) -> dict[str, float]:
            stored = memory.recall(db, owner, _AWAITED) or {}
            since = {key: stored.get(key, now) for key in keys.values()}
            if since != stored:
                memory.remember(db, owner, _AWAITED, since)
            return {name: since[key] for name, key in keys.items()}

        return await self._store.write(note)
