"""Getting each message in the ledger to someone, once: retries, fallbacks and marked resends."""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import AsyncIterator, Mapping

from healthkit._check import Check
from healthkit._config.notifiers import Notifier
from healthkit._engine.context import Context, Surroundings, Trace
from healthkit._locks import FileLock, file_name
from healthkit._model import Fault, Message, Undelivered
from healthkit._store import ledger
from healthkit._store.database import Store, StoreError
from healthkit._text import one_line, warn
from healthkit._threads import cancel
from healthkit._values import Duration

_LONGEST_WAIT = 60.0
_LONGEST_RETRY_AFTER = 3600.0
_TRIES_BEFORE_FALLBACK = 3
_QUICK_RETRY_SECONDS = 5.0


async def send(notifier: Notifier, message: Message, shared: Surroundings) -> Undelivered | None:
    """One try. Returns what went wrong, if anything did."""
    plugin, options = notifier.sender
    check = Check(name=f"notify.{notifier.name}", kind=plugin.name, folder=notifier.folder)
    context = Context(shared, check, notifier.timeout, Trace())
    task = asyncio.create_task(
        plugin.call("healthkit_send_message", [], options=options, message=message, context=context)
    )
    try:
        done, _ = await asyncio.wait([task], timeout=notifier.timeout)
    finally:
        await cancel(set() if task.done() else {task})
    if not done or task.cancelled():
        return Undelivered(f"no reply within {Duration(notifier.timeout)}", lost=True)
    error = task.exception()
    if isinstance(error, Fault):
        # A missing secret or program stops it before anything is sent.
        return Undelivered(str(error), lost=error.reason not in ("local_error", "tool_missing"))
    return error if isinstance(error, Undelivered) else None


class Courier:
    """Works through the ledger of one store. Any number of processes may do so at once."""

    def __init__(self, store: Store, surroundings: Surroundings):
        self.notifiers: Mapping[str, Notifier] = {}
        self._store, self._surroundings = store, surroundings
        self._turns: dict[str, asyncio.Lock] = {}
        self._failures_in_a_row: dict[str, int] = {}

    async def deliver(self, name: str, *, hurry: bool = False) -> float | None:
        """Try what is due. Returns the seconds until a retry, or None if nothing is left.

        `hurry` is for a process that is about to exit: it waits out a few quick retries if they
        are all that stands between a message and the fallback.
        """
        try:
            while wait := await self._deliver_due(name):
                notifier = self.notifiers.get(name)
                tried = self._failures_in_a_row.get(name, 0)
                near = 0 < tried < _TRIES_BEFORE_FALLBACK and wait <= _QUICK_RETRY_SECONDS
                if not (hurry and notifier and notifier.fallback and near):
                    return wait
                await asyncio.sleep(wait)
        except (StoreError, OSError):  # the recorder says so; the ledger keeps the message
            return _QUICK_RETRY_SECONDS
        return None

    async def _deliver_due(self, name: str) -> float | None:
        async with self._turn(name):
            while name in self.notifiers:
                delivery = await self._store.read_async(lambda db: ledger.next_delivery(db, name))
                if delivery is None:
                    break
                waited = time.time() - delivery.tried_at
                if 0 <= waited < delivery.wait:  # a clock that was set back makes it due
                    return delivery.wait - waited
                await self._deliver_one(self.notifiers[name], delivery)
        return None

    async def _deliver_one(self, notifier: Notifier, delivery: ledger.Delivery) -> None:
        message = delivery.message
        error = await self._try(notifier, message)
        failures = self._failures_in_a_row.get(notifier.name, 0) + 1 if error else 0
        self._failures_in_a_row[notifier.name] = failures
        wait = min(2.0 ** min(delivery.failures, 6), _LONGEST_WAIT)
        errors = [error]
        if error:
            wait = max(wait, min(error.retry_after or 0, _LONGEST_RETRY_AFTER))
            tried_enough = max(failures, delivery.failures + 1) >= _TRIES_BEFORE_FALLBACK
            if error.lost or error.permanent or tried_enough or wait > _QUICK_RETRY_SECONDS:
                errors += await self._fall_back(notifier, message)
        status: ledger.Status = "pending"
        if errors[-1] is None:
            status = "delivered"
        elif all(each and each.permanent for each in errors):
            status = "abandoned"
        await self._store.write_async(
            lambda db: ledger.settle(db, delivery.id, status, time.time(), wait)
        )

    async def _fall_back(self, failed: Notifier, message: Message) -> list[Undelivered | None]:
        """Try each fallback in the chain until one delivers."""
        errors: list[Undelivered | None] = []
        text = f"{message.text}\nSent here because {failed.name} could not deliver it."
        for notifier in self._fallbacks(failed):
            async with self._turn(notifier.name):
                errors.append(await self._try(notifier, dataclasses.replace(message, text=text)))
            if errors[-1] is None:
                break
        return errors

    def _fallbacks(self, notifier: Notifier) -> list[Notifier]:
        fallback = self.notifiers.get(notifier.fallback or "")
        return [fallback, *self._fallbacks(fallback)] if fallback else []

    async def _try(self, notifier: Notifier, message: Message) -> Undelivered | None:
        store, name = self._store, notifier.name
        earlier = await store.read_async(lambda db: ledger.outcomes(db, message.id, name))
        if "delivered" in earlier:
            return None
        try_id = await store.write_async(
            lambda db: ledger.begin_try(db, message.id, name, time.time())
        )
        error = await send(notifier, _marked(message, earlier.count("lost")), self._surroundings)
        outcome: ledger.Outcome = "delivered" if not error else "lost" if error.lost else "refused"
        detail = one_line(str(error or ""), 300)
        await store.write_async(lambda db: ledger.end_try(db, try_id, outcome, detail))
        if error and len(earlier) < _TRIES_BEFORE_FALLBACK:
            warn(f"notifier {name} did not deliver message {message.id}: {detail}")
        return error

    @contextlib.asynccontextmanager
    async def _turn(self, name: str) -> AsyncIterator[None]:
        """Only one task, of all processes on this store, sends through a notifier at a time."""
        async with self._turns.setdefault(name, asyncio.Lock()):
            if self._store.folder is None:
                yield
                return
            with FileLock(self._store.folder / "locks" / f"notify-{file_name(name)}") as lock:
                await lock.acquire_soon()
                yield


def _marked(message: Message, may_have_arrived: int) -> Message:
    if not may_have_arrived:
        return message
    title = f"{message.title} (resend {may_have_arrived}; you may have seen it)"
    return dataclasses.replace(message, title=title, resend=may_have_arrived)
