"""Which notifiers get a message, also after the configuration has changed."""

import dataclasses
import sqlite3
from collections.abc import Mapping

from healthkit._alerts.graph import DependencyGraph
from healthkit._config.loading import Config
from healthkit._config.notifiers import Notifier
from healthkit._model.results import WORKING, Message
from healthkit._store import ledger, routes
from healthkit._store.routes import Orphan, Told
from healthkit._system import clock

_BAD_NEWS = ("failed", "could_not_run")
_RESOLVE_AGAIN_SECONDS = 60.0


class Router:
    def __init__(self, config: Config):
        self.config = config
        self.graph = DependencyGraph(config.plans)
        notifiers = [each for each in config.notifiers.values() if not each.every]
        fallbacks = {each.fallback for each in notifiers}
        self.primaries = [each for each in notifiers if each.name not in fallbacks]
        """The notifiers that are nobody's fallback."""
        self.senders = {
            each.name: each
            for each in notifiers
            if each.name not in fallbacks or each.tracks_incidents
        }
        """The notifiers with a queue: those, and the fallbacks that must resolve incidents."""

    def chain(self, name: str | None) -> list[Notifier]:
        """A notifier and its fallbacks."""
        notifier = self.config.notifiers.get(name or "")
        return [notifier, *self.chain(notifier.fallback)] if notifier else []

    def post(self, db: sqlite3.Connection, message: Message) -> None:
        """Enter a message within the caller's transaction."""
        check, now = message.result.check, clock.now()
        names = self._wanting(message)
        if message.event in _BAD_NEWS:
            for name in names:
                routes.note_told(db, check, name, message.event, now)
        elif message.resolved:
            for name in routes.told_of(db, check):
                notifier = self.senders.get(name)
                if notifier and name not in names and notifier.wants_the_end(message):
                    names.append(name)
            routes.forget(db, check)
        ledger.add(db, message, names, now, self.config.source)

    def _wanting(self, message: Message) -> list[str]:
        check = message.result.check
        if _is_removal(message):
            return []  # its check is gone, so only those who were told of the outage hear
        is_outage = message.resolved or message.result.state not in WORKING
        choosing = self._choosing(check, message.labels, is_outage=is_outage)
        return [each.name for each in choosing if each.wants(message)]

    def _choosing(
        self, check: str, labels: Mapping[str, str], *, is_outage: bool
    ) -> list[Notifier]:
        """An outage silences the check's dependents, so whoever chose one of them is told."""
        labelled = self.config.labelled
        affected = {check: labels}
        if is_outage:
            affected |= {name: labelled[name] for name in self.graph.dependents(check)}
        return [
            notifier
            for notifier in self.primaries
            if any(notifier.selector.matches(*each, labelled) for each in affected.items())
        ]

    def follow_up(self, db: sqlite3.Connection, owner: str, fallback: str, sent: Message) -> None:
        """A fallback that has opened an incident must hear of its end, even if the owner does."""
        if sent.result.state in WORKING or sent.resolved:
            return
        check, deliveries = sent.result.check, routes.deliveries_from(db, sent)
        sent_ids = {each.message_id for each in deliveries if each.notifier == fallback} | {sent.id}
        for later in deliveries:
            if later.notifier == owner and later.message_id not in sent_ids:
                ledger.enqueue(db, later.message_id, fallback, self.config.source)
        if owner in routes.told_of(db, check):
            routes.note_told(db, check, fallback, sent.result.state, clock.now())

    def retry_resolves(self, db: sqlite3.Connection) -> None:
        """A fallback can tell people of a recovery, but only the owner can close its incident."""
        before = clock.now() - _RESOLVE_AGAIN_SECONDS
        for name in (each.name for each in self.primaries if each.tracks_incidents):
            for message in routes.delivered_by_a_fallback(db, name, before):
                since = routes.deliveries_from(db, message)
                ids = {each.message_id for each in since if each.notifier == name}
                is_newest = ids == {message.id}
                if message.resolved and is_newest:
                    routes.reopen(db, message, name)

    def follow_configuration(self, db: sqlite3.Connection) -> None:
        """Give the messages and outages of renamed or removed notifiers to their successors."""
        config = self.config
        routes.claim(db, config.source, config.plans)
        routes.note_outages_of_first_release(db, clock.now())
        new_names = self._new_names(db)
        for orphan in self._orphans(db):
            successors, is_stranded = self._successors(db, orphan, new_names)
            for name in successors:
                routes.hand_over(db, orphan, name, config.source)
            if not is_stranded:
                ledger.settle(db, orphan.notifier, [orphan.message.id], "moved", clock.now())
        for told in routes.told_to_others(db, self.senders):
            if plan := config.plans.get(told.check):
                self._pass_on_outage(db, told, plan.check.labels)

    def _new_names(self, db: sqlite3.Connection) -> dict[str, list[str]]:
        """For each former notifier, the present ones that send to the same place."""
        notifiers = self.config.notifiers
        present = {name: each.destination for name, each in notifiers.items()}
        known = routes.note_destinations(db, self.config.source, present)
        return {
            former: [name for name in present if present[name] == known[former]]
            for former in known.keys() - present.keys()
        }

    def post_removal(self, db: sqlite3.Connection, notice: Message) -> Message:
        """One edit may have removed the check and renamed the notifier that was told of it."""
        check = notice.result.check
        earlier = routes.newest_message(db, check) or notice
        notice = dataclasses.replace(notice, labels=earlier.labels, description=earlier.description)
        for told in routes.told_to_others(db, self.senders, check):
            self._pass_on_outage(db, told, notice.labels)
        self.post(db, notice)
        return notice

    def _pass_on_outage(
        self, db: sqlite3.Connection, told: Told, labels: Mapping[str, str]
    ) -> None:
        """Reminders and the recovery go to those that have taken a former notifier's place."""
        choosing = self._choosing(told.check, labels, is_outage=True)
        successors = {each.name for each in choosing if told.event in each.on}
        for name in successors.difference(routes.told_of(db, told.check)):
            routes.note_told(db, told.check, name, told.event, clock.now())
        if successors:
            routes.forget(db, told.check, told.notifier)

    def stranded(self, db: sqlite3.Connection) -> list[Orphan]:
        """The waiting messages that no notifier has had, and that none would get."""
        return [orphan for orphan in self._orphans(db) if self._successors(db, orphan, {})[1]]

    def _orphans(self, db: sqlite3.Connection) -> list[Orphan]:
        source, plans = self.config.source, self.config.plans
        return [
            orphan
            for orphan in routes.orphans(db, self.senders)
            if orphan.config == source or orphan.message.result.check in plans
        ]

    def _successors(
        self, db: sqlite3.Connection, orphan: Orphan, new_names: Mapping[str, list[str]]
    ) -> tuple[list[str], bool]:
        """The notifiers that should get a message now, and whether it is stranded."""
        message = orphan.message
        if message.event == "reminder":
            return [], False
        wanting = self._wanting(message)
        if _is_removal(message):
            wanting = [each.name for each in self.primaries]
        deliveries = routes.deliveries_from(db, message)
        delivered = [each for each in deliveries if each.status == "delivered"]
        queued = [
            each
            for each in deliveries
            if each.status == "pending"
            and each.notifier in self.senders
            and each.message_id == message.id
        ]
        up_to_date = {name for each in (*delivered, *queued) for name in (each.notifier, each.via)}
        up_to_date.update(*(new_names[name] for name in new_names.keys() & up_to_date))
        reaches_someone = any(each.message_id == message.id for each in (*delivered, *queued))
        successors = [name for name in wanting if name not in up_to_date]
        return successors, not (wanting or reaches_someone)


def _is_removal(message: Message) -> bool:
    return message.resolved and message.event == "notice"
