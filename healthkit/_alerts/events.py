"""When a check's results become events. All of it is a function of its arguments."""

import dataclasses
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from healthkit._model.check import Check
from healthkit._model.reasons import WAITING
from healthkit._model.results import WORKING, Result, State
from healthkit._store.activity import Activity
from healthkit._store.alert_states import AlertState

# Waiting will not fix these, so they are worth a message even in an outage that is known.
_NEEDS_A_PERSON = frozenset({"logged_out", "out_of_credit"})


class Event(NamedTuple):
    name: str
    result: Result
    ends: AlertState | None = None
    """If the check was announced as `failed` or `could_not_run` and now works: its state then."""
    notice: str = ""


def evaluate(
    state: AlertState,
    check: Check,
    result: Result,
    job_runs: Sequence[Activity] = (),
    dependencies: Sequence[AlertState] = (),
    *,
    now: float,
    muted: bool = False,
) -> tuple[AlertState, list[Event]]:
    """The state after one more result, and the events that it makes.

    `job_runs` are the runs of the check's job that had been recorded when the check ran. While a
    check is muted nothing is counted, so what outlasts the mute is told afterwards.
    """
    started_at = result.started_at.timestamp()
    # Another process has counted a later run, perhaps while this one was suspended. A change in
    # the future means instead that the clock was set back.
    if started_at < state.changed_at <= now:
        return state, []
    new_runs = _not_counted(state, job_runs)
    after, events = _note_job(state, now, new_runs, dependencies), []
    if not muted and result.reason not in WAITING:
        for each, cause in _to_count(after, result, new_runs, dependencies):
            after, event = _count(after, check, each, cause)
            events += [event] if event else []
    if after == state:
        return state, events
    return replace(after, changed_at=started_at, revision=state.revision + 1), events


def counted_until(state: AlertState) -> float:
    """The runs of a job that were recorded by this time have been counted."""
    return state.jobs_until or state.changed_at


def _not_counted(state: AlertState, job_runs: Sequence[Activity]) -> list[Activity]:
    """In the order of their ends. A good run that reports after a later one is no recovery."""
    until = counted_until(state)
    new = (run for run in job_runs if run.recorded_at > until)
    current = (run for run in new if run.at >= until or run.state not in WORKING)
    return sorted(current, key=lambda run: run.at)


def _note_job(
    state: AlertState, now: float, new_runs: list[Activity], dependencies: Sequence[AlertState]
) -> AlertState:
    if new_runs:
        until, cause = max(run.recorded_at for run in new_runs), new_runs[-1].cause or ""
        state = replace(state, jobs_until=until, job_cause=cause, job_explained=False)
    elif state.jobs_until > now + 1:  # the clock was set back
        state = replace(state, jobs_until=now)
    if state.job_cause and any(d.explains(state.job_cause, state.jobs_until) for d in dependencies):
        return replace(state, job_explained=True)
    return state


def _to_count(
    state: AlertState, result: Result, new_runs: list[Activity], dependencies: Sequence[AlertState]
) -> list[tuple[Result, str]]:
    """The job's runs since the last result, and then this result. Each comes with its cause.

    A run is left out if people have been told of its cause as a dependency's outage.
    """
    if new_runs and (new_runs[-1].state in WORKING) == (result.state in WORKING):
        new_runs = new_runs[:-1]  # the result is about this one
    counted = [
        (_as_result(run, result), run.cause or run.reason or "")
        for run in new_runs
        if run.state and not any(each.explains(run.cause, run.at) for each in dependencies)
    ]
    if result.reason != "job_failed":
        counted.append((result, result.reason))
    elif not state.job_explained:
        counted.append((result, state.job_cause or "job_failed"))
    return counted


def _as_result(run: Activity, result: Result) -> Result:
    return dataclasses.replace(
        result,
        state=run.state or result.state,
        reason=run.reason or "",
        message=run.message,
        started_at=datetime.fromtimestamp(run.at, UTC),
        measurements={},
    )


def _count(
    state: AlertState, check: Check, result: Result, cause: str
) -> tuple[AlertState, Event | None]:
    now, working = result.state, result.state in WORKING
    if state.is_bad:
        working_since = (state.working_since or result.started_at.timestamp()) if working else 0.0
        state = replace(state, working_since=working_since)
    elif check.alert_out_of:
        recent = (state.recent + now[0])[-check.alert_out_of :]
        state = replace(state, recent=recent.lstrip("o"))
    if now is state.announced or (now is State.OK and state.announced is None):
        return _unchanged(state, result, cause)
    alike = state.alike + 1 if working == state.working else 1
    state = replace(state, differing=state.differing + 1, alike=alike, working=working)
    if not _has_enough_runs(state, check, now):
        return state, None
    announced = replace(_settled(state, now), recent="")
    if working:
        name = "recovered" if state.outage else now.value
        event = Event(name, result, ends=state if state.is_bad else None)
        return replace(announced, outage=False), event
    if not state.is_bad:
        announced = replace(announced, bad_since=result.started_at.timestamp(), working_since=0.0)
    outage = state.outage or now is State.FAILED
    return replace(announced, outage=outage, cause=cause), Event(now.value, result)


def _unchanged(state: AlertState, result: Result, cause: str) -> tuple[AlertState, Event | None]:
    if state.differing or state.announced is None:
        state = _settled(state, result.state)
    if not state.is_bad or cause == state.cause:
        return state, None
    notice = None
    if cause in _NEEDS_A_PERSON and state.cause:  # 0.1.0 stored no cause, but told it
        text = f"the cause is now {cause}, which waiting will not fix: {result.message}"
        notice = Event("notice", result, notice=text)
    return replace(state, cause=cause), notice


def _settled(state: AlertState, announced: State) -> AlertState:
    return replace(state, announced=announced, differing=0, alike=0, working=False)


def _has_enough_runs(state: AlertState, check: Check, now: State) -> bool:
    was_well = state.announced in (None, State.OK)
    if now is State.DEGRADED and was_well:
        # Failed runs count towards `degraded` too.
        not_ok = len(state.recent) - state.recent.count("o")
        return max(state.differing, not_ok) >= check.alert_after
    if now in WORKING:
        return state.alike >= check.recover_after
    bad = state.recent.count("f") + state.recent.count("c")
    return max(state.alike, bad) >= check.alert_after
