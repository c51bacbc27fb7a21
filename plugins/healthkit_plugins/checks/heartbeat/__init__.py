"""A scheduled job runs on time and succeeds. `healthkit wrap` or `/ping/NAME` feeds it."""

import dataclasses
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Duration, Kind, Output, PingRecord, State, Verdict
from healthkit_plugins.checks.heartbeat.clock import by_the_present_clock, moved_since, read_clock
from healthkit_plugins.checks.heartbeat.options import Options
from healthkit_plugins.starters import commented_out

__all__ = ["Options"]

TAKES_PINGS = True
# Its value is stored with each ping, as "stamp".
stamp_ping = read_clock

_FUTURE_SECONDS = 60
# Cron does not run a job again when the clock is set back by less than this.
_CRON_REMEMBERS_SECONDS = 3 * 3600
_MENTION_A_FAILURE_FOR = Duration("1w")


class _Details(NamedTuple):
    """What a run of the check gathered. All times are by the clock as it is set now."""

    record: PingRecord
    now: float
    deadline: float


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> Kind:
    return Kind(
        failed={"overdue", "job_failed"},
        new_reasons={"too_often": "two runs of the job ended within `min_gap`"},
        failed_if_reason="job_failed",
        # A job's reply may quote help text. One that is nothing else is caught as the ping arrives.
        allow_usage=True,
        summary=options.in_words(),
        ping_token=options.token,
    )


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    stored = await context.pings()
    record = by_the_present_clock(stored)
    if stored.last is None or record.last is None:
        deadline = options.deadline_after(await _first_seen(context))
        details = _Details(record, context.now, deadline)
        return Output(measurements=_measure(details), details=details)
    last, ended = record.last, record.last.at
    context.note(f"read the ping of {options.show(ended)}")
    if options.cron and 0 < stored.last.at - ended < _CRON_REMEMBERS_SECONDS:
        ended = stored.last.at
    details = _Details(record, context.now, options.deadline_after(options.counts_for(ended)))
    return Output(last.stdout, last.stderr, last.exit_code, _measure(details), details=details)


async def _first_seen(context: Context) -> float:
    """Stored, so that a restart does not put off the first deadline."""
    if seen := await context.recall("first_seen"):
        at = float(seen["at"] + moved_since(seen["stamp"]))
        if at <= context.now + _FUTURE_SECONDS:
            return at
    at = context.now
    await context.remember("first_seen", {"at": at, "stamp": read_clock()})
    return at


def _measure(details: _Details) -> dict[str, float]:
    measured = {
        "deadline_timestamp_seconds": round(details.deadline, 3),
        "failed_runs": details.record.failed_runs,
    }
    if last := details.record.last:
        measured |= {"last_ping_timestamp_seconds": round(last.at, 3), **last.measurements}
    return measured


@healthkit.hookimpl
async def healthkit_validate_output(check: Check, options: Options, output: Output) -> Verdict:
    details: _Details | None = output.details
    if details is None:  # a run is being judged as it ends
        return _by_the_output(check, output)
    verdict = _by_the_times(options, details) or _as_judged_before(check, output, details.record)
    verdict = dataclasses.replace(verdict, final=True) if verdict else _by_the_output(check, output)
    if verdict.reason != "passed":
        return verdict
    return dataclasses.replace(_good_run(check, options, details.record), final=verdict.final)


def _by_the_times(options: Options, details: _Details) -> Verdict | None:
    record, due = details.record, options.show(details.deadline)
    if (started := _stuck_since(options, details)) is not None:
        run = f"the run that started at {options.show(started)}"
        return Verdict("overdue", f"{run} has not ended within {options.max_runtime}")
    if details.now > details.deadline:
        return Verdict("overdue", f"a run was due by {due}; {_last_heard(options, record)}")
    if record.last is None:
        return Verdict("not_yet_run", f"the first run is due by {due}")
    if record.last.at > details.now + _FUTURE_SECONDS:
        dated = options.show(record.last.at)
        return Verdict("no_evidence", f"the last ping is dated {dated}; was the clock set back?")
    return None


def _stuck_since(options: Options, details: _Details) -> float | None:
    good_start = details.record.good_start
    for start in details.record.running if options.max_runtime else ():
        limit = start.at + (options.max_runtime or 0)
        # A run without a slot may have been killed. A good run that began later is our only sign.
        is_superseded = start.slot is None and good_start is not None and good_start.at > limit
        if details.now > limit and not is_superseded:
            return start.at
    return None


def _last_heard(options: Options, record: PingRecord) -> str:
    if record.running_since:
        return f"the run that started at {options.show(record.running_since)} has not ended"
    if record.last:
        return f"the last one ended at {options.show(record.last.at)}"
    return "the job has never reported; run it with `healthkit wrap`, or have it call /ping"


def _as_judged_before(check: Check, output: Output, record: PingRecord) -> Verdict | None:
    """None if the rules can be tried on what is stored."""
    last = record.last
    assert last
    if last.whole:  # `notices` may have gained a pattern since
        notice = None if last.nonce else healthkit.recognise(check, output, only=True)
        said = notice and f"the job printed a notice ({notice.reason}): {notice.message}"
        return Verdict("job_failed", said) if said else None
    if stored := last.verdict:
        # `treat` may have changed since, so the state of these is worked out afresh.
        afresh = stored.reason in ("job_failed", "output_too_large")
        return Verdict(stored.reason, stored.message, None if afresh else stored.state)
    if last.exit_code or not (check.ok_if or check.failed_if or check.degraded_if or check.notices):
        return None
    return Verdict("no_evidence", "the job ran, but `wrap` could not read the rules to judge it")


def _by_the_output(check: Check, output: Output) -> Verdict:
    said = f': "{text}"' if (text := healthkit.quote(output)) else ""
    if output.exit_code:
        return Verdict("job_failed", f"the job exited {output.exit_code}{said}")
    if check.ok_if and not check.ok_if.holds(output):
        missed = f"ok_if wants {check.ok_if!r}, but the job printed{said or ' nothing'}"
        return Verdict("job_failed", missed, fallback=True)
    return Verdict("passed", "the job exited 0")


def _good_run(check: Check, options: Options, record: PingRecord) -> Verdict:
    last = record.last
    assert last
    if options.min_gap and record.previous and abs(last.at - record.previous.at) < options.min_gap:
        both = f"{options.show(record.previous.at)} and {options.show(last.at)}"
        message = f"two runs ended at {both}, but min_gap is {options.min_gap}"
        return Verdict("too_often", message, State.DEGRADED)
    if last.nonce:
        message = "the job succeeded: it ended with its nonce"
    elif check.ok_if.asks_for_output or (check.ok_if and check.measure):
        message = "the job succeeded: it printed what ok_if asks for"
    else:
        message = "the job exited 0; no nonce or ok_if checks what it printed"
    # A failure that a good run followed before anyone looked must still reach the history.
    if (failure := record.failure) and 0 < last.at - failure.at <= _MENTION_A_FAILURE_FOR:
        message += f"; an earlier run failed at {options.show(failure.at)}: {failure.message}"
    return Verdict("passed", message)


def starter() -> str:
    table = '[checks.backup]\nkind = "heartbeat"\nevery = "1d"'
    return commented_out(
        "Does a scheduled job work? Run it as `healthkit wrap backup -- COMMAND`.", table
    )
