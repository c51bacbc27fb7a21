"""Turning results and timers into messages. What takes `db` is part of a transaction."""

import contextlib
import sqlite3
from collections import ChainMap
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from healthkit._alerts.events import Event, evaluate
from healthkit._alerts.messages import compose, lasted, names_after
from healthkit._alerts.routing import Router
from healthkit._alerts.silences import Silences, load_silences, record_maintenance
from healthkit._config.files import is_same_source
from healthkit._config.loading import Config
from healthkit._model.check import Check
from healthkit._model.reasons import WAITING
from healthkit._model.results import WORKING, Message, Result, State
from healthkit._run.status import Status
from healthkit._store import activity, alert_states, ledger, routes, silences
from healthkit._store.activity import Activity
from healthkit._store.alert_states import AlertState
from healthkit._store.database import Store, StoreError
from healthkit._store.results import load
from healthkit._system import clock

_UNKNOWN = AlertState()


class Observation(NamedTuple):
    check: Check
    result: Result
    job_runs: Sequence[Activity] = ()


class Decision(NamedTuple):
    state: AlertState
    messages: list[Message]
    muted: bool


class Alerter:
    def __init__(self) -> None:
        self.router = Router(Config({}))
        self.silences = Silences()
        self.states: dict[str, AlertState] = {}
        """What this process last knew of each check, for when the store has lost it."""
        self._closes_removed = True

    def configure(self, config: Config, *, closes_removed: bool = True) -> None:
        self._closes_removed = closes_removed
        self.router = Router(config)
        self.silences = replace(self.silences, windows=config.maintenance)
        self.states = {name: each for name, each in self.states.items() if name in config.plans}

    async def read_silences(self, store: Store) -> None:
        """While the store cannot be read, those that were last seen hold."""
        with contextlib.suppress(StoreError):
            found = await store.read_async(load_silences)
            self.silences = replace(found, windows=self.router.config.maintenance)

    def upkeep(
        self, db: sqlite3.Connection, since: float, now: float, *, is_new: bool
    ) -> list[Message]:
        """Done every few seconds. Returns the notices that a new configuration raises."""
        router = self.router
        router.retry_resolves(db)
        record_maintenance(db, router.config.source, router.config.maintenance, since, now)
        if is_new:
            router.follow_configuration(db)
        return self._close_removed(db) if is_new and self._closes_removed else []

    def state(self, check: str) -> AlertState:
        return self.states.get(check, _UNKNOWN)

    def would_alert(self, observation: Observation) -> bool:
        """Whether this would raise a `failed` or `could_not_run`, as far as this process knows."""
        _, events = self._evaluate(self.state(observation.check.name), observation, self.states)
        return any(event.result.state not in WORKING for event in events)

    def _evaluate(
        self,
        state: AlertState,
        observation: Observation,
        others: Mapping[str, AlertState],
        *,
        muted: bool = False,
    ) -> tuple[AlertState, list[Event]]:
        has_job = observation.job_runs or state.job_cause
        names = self.router.graph.dependencies(observation.check.name) if has_job else ()
        dependencies = [others[name] for name in names if name in others]
        return evaluate(state, *observation, dependencies, now=clock.now(), muted=muted)

    def decide(
        self, db: sqlite3.Connection, runs: Iterable[tuple[Check, Result, Sequence[Activity]]]
    ) -> list[Decision]:
        """The caller puts each state into `states` once the transaction is committed."""
        observations = list(map(Observation._make, runs))
        stored = alert_states.load(db, {observation.check.name for observation in observations})
        decisions, source = [], self.router.config.source
        newest = ChainMap(stored, self.states)
        for observation in observations:
            name, muted = observation.check.name, bool(self.silences.muted(observation.check.name))
            before = max(stored[name], self.state(name), key=lambda each: each.revision)
            state, events = self._evaluate(before, observation, newest, muted=muted)
            if state.jobs_until < before.jobs_until:  # the clock was set back
                activity.mark_as_counted(db, name, state.jobs_until)
            if state.is_bad and state.config != source:
                state = replace(state, config=source, revision=state.revision + 1)
            if state is not stored[name]:
                alert_states.save(db, name, state)
                stored[name] = state
            messages = [self._announce(db, observation.check, event) for event in events]
            decisions.append(Decision(state, messages, muted))
        return decisions

    def _announce(self, db: sqlite3.Connection, check: Check, event: Event) -> Message:
        is_bad_news = event.result.state not in WORKING
        message = compose(
            event.name,
            event.result,
            check,
            notice=event.notice,
            dependents=self.router.graph.dependents(check.name) if is_bad_news else (),
            remarks=self._recovery_remarks(check, event.ends) if event.ends else (),
            resolved=event.ends is not None,
        )
        if not event.notice:
            silences.end_ack(db, check.name)
        self.router.post(db, message)
        return message

    def _recovery_remarks(self, check: Check, outage: AlertState) -> list[str]:
        """A job that failed for the same cause gets no message of its own, so it is named here."""
        dependents = self.router.graph.dependents(check.name)
        jobs = [name for name in dependents if self.state(name).job_explained]
        return [
            lasted(outage.bad_since, outage.working_since) if outage.bad_since else "",
            names_after("Jobs that failed meanwhile", jobs),
        ]

    def due_reminders(
        self, db: sqlite3.Connection, statuses: Mapping[str, Status], just_ran: Container[str]
    ) -> dict[str, list[str]]:
        """For each check, the notifiers that should hear of it again.

        A stale result, as after a suspend, gets no reminder: the next run may well be a recovery.
        """
        due: dict[str, list[str]] = {}
        for notifier in (each for each in self.router.primaries if each.repeat):
            for name in routes.due_for_a_reminder(db, notifier.name, clock.now(), notifier.repeat):
                status = statuses.get(name)
                is_known = status and (name in just_ran or status.is_current())
                if status and is_known and self._is_worth_a_reminder(status.last()):
                    due.setdefault(name, []).append(notifier.name)
        states = alert_states.load(db, due) if due else {}
        return {name: notifiers for name, notifiers in due.items() if states[name].is_bad}

    def _is_worth_a_reminder(self, result: Result) -> bool:
        if result.state in WORKING or result.reason in WAITING:
            return False
        return not (self.silences.muted(result.check) or self.silences.acked(result.check))

    def remind(
        self, db: sqlite3.Connection, statuses: Mapping[str, Status], just_ran: Container[str]
    ) -> None:
        for name, notifiers in self.due_reminders(db, statuses, just_ran).items():
            status, now = statuses[name], clock.now()
            result, dependents = status.last(), self.router.graph.dependents(name)
            remarks = [lasted(status.since(result) or now)]
            message = compose(
                "reminder", result, status.plan.check, dependents=dependents, remarks=remarks
            )
            ledger.add(db, message, notifiers, now, self.router.config.source)
            for notifier in notifiers:
                routes.note_heard(db, notifier, [name], now)

    def _close_removed(self, db: sqlite3.Connection) -> list[Message]:
        """End the outages of the checks that have left this configuration."""
        config, messages = self.router.config, []
        gone = {
            name: state
            for name, state in alert_states.load_bad(db).items()
            if name not in config.plans and is_same_source(state.config, config.source)
        }
        stored = load(db, gone)
        for name, state in gone.items():
            latest = stored[name].current() if name in stored else None
            result = latest.result if latest else _as_announced(name, state)
            text = "this check was removed or disabled during an outage, so no recovery will follow"
            notice = compose("notice", result, notice=text, resolved=True)
            messages.append(self.router.post_removal(db, notice))
            # With the time, so that a job's old runs are not told again if the check comes back.
            fresh = AlertState(changed_at=clock.now(), revision=state.revision + 1)
            alert_states.save(db, name, fresh)
            silences.end_ack(db, name)
        return messages


def _as_announced(check: str, state: AlertState) -> Result:
    """For an outage whose results were lost with a broken store."""
    return Result(
        check=check,
        kind="unknown",
        state=state.announced or State.COULD_NOT_RUN,
        reason=state.cause,
        message="",
        started_at=datetime.fromtimestamp(state.changed_at, UTC),
    )
