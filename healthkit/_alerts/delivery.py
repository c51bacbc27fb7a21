"""Getting each message in the ledger to someone, once: groups, retries, fallbacks and resends."""

import asyncio
import contextlib
import dataclasses
import math
import sqlite3
from collections import defaultdict
from functools import partial
from typing import NamedTuple

from healthkit._alerts.messages import as_resend, compose_group, via_fallback
from healthkit._alerts.routing import Router
from healthkit._alerts.sending import NotifierLocks, outcome_of, send
from healthkit._config.loading import Config
from healthkit._config.notifiers import Notifier
from healthkit._model.results import Message
from healthkit._model.text import warn
from healthkit._run.context import Runtime
from healthkit._store import ledger, routes
from healthkit._store.failover import FailoverStore
from healthkit._store.ledger import Batch, Queue, Try
from healthkit._system import clock

_LONGEST_WAIT = 60.0
_LONGEST_RETRY_AFTER = 3600.0
_QUICK_TRIES = 3
_QUICK_RETRY_SECONDS = 5.0
_FIRST_WAIT_AFTER_LOSSES, _LONGEST_WAIT_AFTER_LOSSES = 60.0, 1800.0
# People get counts and a few names. A program gets every event, and its body must stay small.
_LARGEST_GROUP_FOR_PEOPLE, _LARGEST_GROUP_FOR_PROGRAMS = 10_000, 500


class _Backoff(NamedTuple):
    """A notifier's failures since it last delivered. Each process finds them out for itself."""

    failures: int = 0
    since: float = 0.0
    seconds: float = 0.0
    position: int = 0
    """Of the newest message at the last failure. A later one gets its first try at once."""


class _Delay(NamedTuple):
    """Why a notifier still has a message."""

    wait: float
    """Until its next try; infinite if there is to be none."""
    is_brief: bool = False
    """A quick retry is next, so the fallback does not get the message yet."""
    was_tried: bool = False
    """A try has just failed."""
    is_retry_after: bool = False
    lost: int = 0
    """How many tries may have arrived."""


class _Offer(NamedTuple):
    """What one notifier is to send: all of a batch, or one of its parts."""

    owner: str
    """The notifier whose queue the batch is in. `notifier` is that one, or a fallback of it."""
    batch: Batch
    notifier: Notifier
    message: Message

    @property
    def parts(self) -> tuple[Message, ...]:
        return self.message.parts or (self.message,)

    def tries(self, db: sqlite3.Connection) -> list[Try]:
        """A part may have been tried in its group, and a group's parts one by one."""
        ids = {self.batch.group_id or self.message.id, *(part.id for part in self.parts)}
        return ledger.tries(db, self.notifier.name, ids)

    def lost(self, tries: list[Try]) -> int:
        inherited = self.batch.lost_before if self.notifier.name == self.owner else 0
        return inherited + sum(each.outcome == "lost" for each in tries)


class Dispatcher:
    """Works through the ledger. Any number of processes may do so at once."""

    def __init__(self, store: FailoverStore, runtime: Runtime):
        self._store, self._runtime, self._locks = store, runtime, NotifierLocks(store)
        self._router = Router(Config({}))
        self._backoffs: defaultdict[str, _Backoff] = defaultdict(_Backoff)
        self._last_delivered_by: dict[str, str] = {}
        """For each notifier, who delivered its last message: itself, or one of its fallbacks."""

    def configure(self, router: Router) -> None:
        self._router = router
        self._backoffs.clear()  # a reload may have fixed them

    async def deliver(self, name: str, *, exiting: bool = False) -> float | None:
        """Try what is due. Returns the seconds until more is, or None if nothing is left.

        If the process is `exiting`, no group waits for its interval, and it stays for the quick
        retries before a fallback and for a short `Retry-After`.
        """
        while delays := await self._deliver_due(name, exiting):
            wait, last = min(each.wait for each in delays), delays[-1]
            has_fallback = len(delays) < len(self._router.chain(name))
            is_worth_staying = last.is_brief and (last.is_retry_after or has_fallback)
            if not (exiting and is_worth_staying):
                return wait
            await asyncio.sleep(wait)
        return None

    async def _deliver_due(self, name: str, exiting: bool) -> list[_Delay]:
        """Returns what holds up the next batch, at the notifier and each fallback that had it."""
        queue = Queue(name, self._router.config.source)
        is_waiting = await self._store.read(lambda db: ledger.is_waiting(db, queue))
        if not is_waiting or name not in self._router.senders:
            return []
        async with self._locks.hold(self._router.chain(name)):
            while notifier := self._router.senders.get(name):
                batch = await self._store.read(lambda db: ledger.next_batch(db, queue))
                if batch and not batch.group_id and (grouping := self._grouping(notifier)):
                    if not exiting and (wait := await self._group_interval_left(grouping)):
                        return [_Delay(wait)]
                    batch = await self._store.write(partial(_make_group, grouping, queue))
                if batch is None:
                    break
                if delays := await self._deliver_batch(name, batch):
                    return delays
        return []

    def _grouping(self, owner: Notifier) -> Notifier | None:
        """The notifier whose `group_interval` applies: the owner, or the fallback now in use."""
        in_use = self._last_delivered_by.get(owner.name)
        chain = self._router.chain(owner.name)
        candidates = (each for each in chain if each is owner or each.name == in_use)
        return next((each for each in candidates if each.group_interval), None)

    async def _group_interval_left(self, notifier: Notifier) -> float:
        name, interval = notifier.name, notifier.group_interval
        return await self._store.read(
            lambda db: ledger.group_interval_left(db, name, clock.now(), interval)
        )

    async def _deliver_batch(self, owner: str, batch: Batch) -> list[_Delay]:
        """Offer a batch to a notifier and then its fallbacks. Returns nothing once it is over."""
        chain, parts = self._router.chain(owner), batch.parts
        delays: list[_Delay] = []
        for index, notifier in enumerate(chain):
            # The caller holds the owner's lock.
            async with self._locks.hold(chain[index:]) if index else contextlib.nullcontext():
                parts, delay = await self._offer(owner, batch._replace(parts=parts), notifier)
            if not parts:
                return []
            delays.append(delay)
            if delay.is_brief:
                break
        if not delays:  # a reload took the notifier away
            return []
        ids, now = [part.id for part in parts], clock.now()
        if all(each.wait == math.inf for each in delays):
            await self._store.write(lambda db: ledger.settle(db, owner, ids, "abandoned", now))
            warn(f"notifier {owner} gave up on message {batch.group_id or ids[0]}")
            return []
        stuck = max(each.lost for each in delays) >= _QUICK_TRIES
        if any(each.was_tried for each in delays):
            await self._store.write(
                lambda db: ledger.count_failure(db, owner, ids, now, stuck=stuck)
            )
        return delays

    async def _offer(
        self, owner: str, batch: Batch, notifier: Notifier
    ) -> tuple[list[Message], _Delay]:
        """Returns the parts that are left, and why."""
        left = await self._left_to_send(owner, batch, notifier)
        messages = [part for part in left if notifier.can_send(part)]
        if messages and batch.is_group and notifier.group_interval:
            messages = [compose_group(messages, batch.group_id)]
        for message in messages:
            offer = _Offer(owner, batch, notifier, message)
            if delay := await self._try_if_due(offer):
                return left, delay
            sent = {part.id for part in offer.parts}
            left = [part for part in left if part.id not in sent]
        return left, _Delay(math.inf)

    async def _left_to_send(self, owner: str, batch: Batch, notifier: Notifier) -> list[Message]:
        """Without what it has sent for another notifier, and reminders if it has no `repeat`."""
        name, ids = notifier.name, [part.id for part in batch.parts]
        arrived = await self._store.read(lambda db: ledger.delivered_by(db, name, ids))
        unwanted = {p.id for p in batch.parts if p.event == "reminder" and not notifier.repeat}

        def settle(db: sqlite3.Connection) -> None:
            ledger.settle(db, owner, list(arrived), "delivered", clock.now(), name)
            ledger.settle(db, owner, list(unwanted), "dropped", clock.now())

        if arrived or unwanted:
            await self._store.write(settle)
        return [part for part in batch.parts if part.id not in arrived and part.id not in unwanted]

    async def _try_if_due(self, offer: _Offer) -> _Delay | None:
        """Returns None once the message needs no further try."""
        delay = await self._store.read(lambda db: self._delay(db, offer))
        if delay.wait > 0:
            return delay
        if await self._try(offer):
            return None
        delay = await self._store.read(lambda db: self._delay(db, offer))
        return delay._replace(wait=max(delay.wait, 0.01), was_tried=True)

    def _delay(self, db: sqlite3.Connection, offer: _Offer) -> _Delay:
        name, tries, now = offer.notifier.name, offer.tries(db), clock.now()
        lost, backoff = offer.lost(tries), self._backoffs.get(name, _Backoff())
        if any(each.outcome == "rejected" for each in tries):
            return _Delay(math.inf)
        retry_after = ledger.retry_after_left(db, name, now)
        waits = [retry_after, _wait_after_losses(tries, now)]
        if offer.batch.position <= backoff.position:
            waits.append(ledger.time_left(backoff.since, backoff.seconds, now))
        has_quick_tries = max(backoff.failures, len(tries)) < _QUICK_TRIES
        is_brief = has_quick_tries and not lost and max(waits) <= _QUICK_RETRY_SECONDS
        return _Delay(max(waits), is_brief, is_retry_after=retry_after > 0, lost=lost)

    async def _try(self, offer: _Offer) -> bool:
        name, message, began = offer.notifier.name, offer.message, clock.now()
        ids = [part.id for part in offer.parts]

        def begin(db: sqlite3.Connection) -> list[Try] | None:
            if not ledger.are_pending(db, offer.owner, ids):
                return None  # another process has just delivered it, or a reload has moved it
            earlier = offer.tries(db)
            ledger.begin_try(db, message.id, name, began)
            return earlier

        if (earlier := await self._store.write(begin)) is None:
            return True
        to_send = message if name == offer.owner else via_fallback(message, offer.owner)
        repeats = offer.lost(earlier) + sum(each.outcome == "delivered" for each in earlier)
        error = await send(offer.notifier, as_resend(to_send, repeats), self._runtime)
        outcome, detail = outcome_of(error)

        def end(db: sqlite3.Connection) -> int:
            ledger.end_try(db, message.id, name, Try(outcome, began), detail)
            if error is None:
                self._note_delivered(db, offer)
            elif error.retry_after:
                ledger.note_retry_after(
                    db, name, clock.now(), min(error.retry_after, _LONGEST_RETRY_AFTER)
                )
            return ledger.newest_position(db)

        newest = await self._store.write(end)
        failures = self._backoffs.pop(name, _Backoff()).failures
        if error:
            seconds = _doubled(1, max(failures, len(earlier)), _LONGEST_WAIT)
            self._backoffs[name] = _Backoff(failures + 1, clock.now(), seconds, newest)
            if len(earlier) < _QUICK_TRIES:
                warn(f"notifier {name} did not deliver message {message.id}: {detail}")
        else:
            self._last_delivered_by[offer.owner] = name
        return error is None

    def _note_delivered(self, db: sqlite3.Connection, offer: _Offer) -> None:
        owner, notifier, now = offer.owner, offer.notifier, clock.now()
        ids = [part.id for part in offer.parts]
        ledger.settle(db, owner, ids, "delivered", now, notifier.name)
        routes.note_heard(db, owner, {part.result.check for part in offer.parts}, now)
        if notifier.tracks_incidents and notifier.name != owner:
            self._router.follow_up(db, owner, notifier.name, offer.message)


def _make_group(notifier: Notifier, queue: Queue, db: sqlite3.Connection) -> Batch | None:
    """Make a group of what waits. It stays as it is, so that each of its tries has one id."""
    largest = _LARGEST_GROUP_FOR_PEOPLE if notifier.for_people else _LARGEST_GROUP_FOR_PROGRAMS
    parts = ledger.ungrouped(db, queue, largest)
    if not parts:  # only stuck messages are left, from before this notifier grouped
        batch = ledger.next_batch(db, queue)
        parts = batch.parts if batch and not batch.group_id else []
    if parts:
        message = parts[0]
        if len(parts) > 1:
            message = dataclasses.replace(compose_group(parts), parts=())
            ledger.add(db, message, [], clock.now())
        ledger.put_in_group(db, queue.notifier, [part.id for part in parts], message.id)
    if len(parts) < largest:  # else more is waiting, and goes at once
        ledger.start_group_interval(db, notifier.name, clock.now())
    return ledger.next_batch(db, queue)


def _wait_after_losses(tries: list[Try], now: float) -> float:
    """A receiver that takes messages but never confirms them must get no flood."""
    lost = [each.at for each in tries if each.outcome == "lost"]
    if len(lost) < _QUICK_TRIES:
        return 0.0
    seconds = _doubled(
        _FIRST_WAIT_AFTER_LOSSES, len(lost) - _QUICK_TRIES, _LONGEST_WAIT_AFTER_LOSSES
    )
    return ledger.time_left(lost[-1], seconds, now)


def _doubled(seconds: float, times: int, longest: float) -> float:
    return min(seconds * (1 << min(times, 10)), longest)
