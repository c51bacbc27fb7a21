"""A scheduled job runs on time and succeeds. `healthkit wrap` or `/ping/NAME` feeds it."""

import dataclasses
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import healthkit
from healthkit import Duration, Output, Verdict
from healthkit_plugins import starters
from healthkit_plugins.checks.heartbeat.clock import moved_since, read_clock
from healthkit_plugins.checks.heartbeat.schedule import next_run, zone

starter = starters.heartbeat

TAKES_PINGS = True
# Its value is stored with each ping, as "stamp".
stamp_ping = read_clock

_LONGEST_DEFAULT_GRACE = 3600
# Another machine's cron may start a job just before its time by our clock.
_EARLY_SECONDS = 2
_FUTURE_SECONDS = 60
# Cron does not run a job again when the clock is set back by less than this.
_CRON_REMEMBERS_SECONDS = 3 * 3600
_MENTION_A_FAILURE_FOR = Duration("1w")


@dataclass
class Options:
    every: Duration | None = None
    """The job ends at least this often. Give this or `cron`."""
    cron: str | None = None
    """The job's schedule, as in a crontab: five fields, or a word such as `@daily`."""
    timezone: str | None = None
    """The zone of `cron`, such as `"Europe/Berlin"`. By default, this machine's."""
    grace: Duration | None = None
    """How late the job may end. With `cron` this includes the time that it runs. By default half
    the time between two runs, and at most `1h`."""
    token: healthkit.Secret | None = None
    """What `/ping` asks for. Required unless `serve` listens on loopback only."""
    # As the core's key, the check would wait for it, and a hung job would hide its own lateness.
    lock: str | None = None
    """A lock that `wrap` shares while the job runs. The heartbeat itself does not take it."""

    def __post_init__(self) -> None:
        if problems := [ValueError(problem) for problem in self._problems()]:
            raise ExceptionGroup("heartbeat", problems)

    def _problems(self) -> Iterator[str]:
        if (self.every is None) == (self.cron is None):
            yield 'give either every, such as "1h", or cron, such as "30 7 * * *"'
        if self.every is not None and not self.every:
            yield "every: must be positive"
        if self.timezone is not None and self.cron is None:
            yield "timezone: works only with cron"
        if self.lock is not None and (not self.lock.strip() or "\0" in self.lock):
            yield "lock: must be a name or a path"
        if self.token and self.token.literal == "":
            yield "token: is empty"
        try:
            zone(self.timezone)
        except ValueError as error:
            yield str(error)
        try:
            if self.cron is not None:
                next_run(self.cron, zone("UTC"), time.time())
        except ValueError as error:
            yield str(error)

    def due_after(self, moment: float) -> float:
        if self.cron is None:
            return moment + (self.every or 0)
        return next_run(self.cron, zone(self.timezone), moment)

    def deadline_after(self, moment: float) -> float:
        due = self.due_after(moment)
        if self.grace is not None:
            return due + self.grace
        return due + min((self.due_after(due) - due) / 2, _LONGEST_DEFAULT_GRACE)

    def show(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, zone(self.timezone)):%Y-%m-%d %H:%M:%S %Z}"


@dataclass(frozen=True)
class _Findings:
    verdict: Verdict | None = None
    """Set where the stored output is not what decides."""
    note: str = ""


@healthkit.hookimpl
def healthkit_describe_check() -> healthkit.Kind:
    # A job's reply may quote help text. One that is nothing else is caught as the ping arrives.
    return healthkit.Kind(
        failed={"overdue", "job_failed"}, failed_if_reason="job_failed", allow_usage=True
    )


@healthkit.hookimpl
async def healthkit_run_check(
    check: healthkit.Check, options: Options, context: healthkit.Context
) -> Output:
    record = await context.recall("ping") or {}
    last = record.get("last")
    if last is None:
        deadline = options.deadline_after(await _first_seen(context))
        waiting = Verdict("not_yet_run", f"the first run is due by {options.show(deadline)}")
        verdict = _overdue(options, record, deadline) or waiting
        return Output(measurements=_measure(record, deadline), details=_Findings(verdict))
    context.note(f"read the ping of {options.show(_when(last))}")
    deadline = options.deadline_after(_covered_until(options, last))
    found = _overdue(options, record, deadline) or _stored_verdict(check, options, last)
    findings = _Findings(found, _earlier_failure(options, record))
    measured = _measure(record, deadline)
    return Output(last["stdout"], last["stderr"], last["exit_code"], measured, details=findings)


@healthkit.hookimpl
async def healthkit_validate_output(check: healthkit.Check, output: Output) -> Verdict:
    findings = output.details or _Findings()
    if findings.verdict:
        verdict = dataclasses.replace(findings.verdict, final=True)
    elif output.exit_code:
        verdict = Verdict("job_failed", f"the job exited {output.exit_code}{_quote(output)}")
    elif check.ok_if and not check.ok_if.holds(output):
        missed = f"ok_if wants {check.ok_if!r}, but the job printed{_quote(output) or ' nothing'}"
        verdict = Verdict("job_failed", missed, fallback=True)
    else:
        verdict = Verdict("passed", "the job ran and succeeded")
    note = findings.note if verdict.reason == "passed" else ""
    return dataclasses.replace(verdict, message=verdict.message + note)


def _quote(output: Output) -> str:
    """Where a failed job says why: at the end of stderr."""
    texts = (output.stderr, output.stdout) if output.exit_code else (output.stdout, output.stderr)
    # Masked before the last cut, which could otherwise leave half a secret.
    text = healthkit.Context.mask(next(filter(None, map(str.strip, texts)), "")[-16384:])
    return f': "{text if len(text) <= 300 else "…" + text[-300:]}"' if text else ""


async def _first_seen(context: healthkit.Context) -> float:
    """Stored, so that a restart does not put off the first deadline."""
    seen = await context.recall("first_seen")
    if seen is None or _when(seen) > time.time() + _FUTURE_SECONDS:
        seen = {"at": time.time(), "stamp": read_clock()}
        await context.remember("first_seen", seen)
    return _when(seen)


def _when(stamped: dict[str, Any]) -> float:
    """A stored time, by the clock as it is set now."""
    return float(stamped["at"] + moved_since(stamped["stamp"]))


def _covered_until(options: Options, last: dict[str, Any]) -> float:
    ended = _when(last)
    if options.cron is None:
        return ended
    if 0 < last["at"] - ended < _CRON_REMEMBERS_SECONDS:
        ended = last["at"]
    seconds: float = last["measurements"].get("job_seconds", 0)
    return ended + max(_EARLY_SECONDS - seconds, 0)


def _overdue(options: Options, record: dict[str, Any], deadline: float) -> Verdict | None:
    if time.time() <= deadline:
        return None
    if started := record.get("running_since"):
        known = f"the run that started at {options.show(started)} has not ended"
    elif last := record.get("last"):
        known = f"the last one ended at {options.show(_when(last))}"
    else:
        known = "the job has never reported; run it with `healthkit wrap`, or have it call /ping"
    return Verdict("overdue", f"a run was due by {options.show(deadline)}; {known}")


def _stored_verdict(
    check: healthkit.Check, options: Options, last: dict[str, Any]
) -> Verdict | None:
    """None if the rules can be tried on what is stored."""
    if _when(last) > time.time() + _FUTURE_SECONDS:
        dated = options.show(_when(last))
        return Verdict("no_evidence", f"the last ping is dated {dated}; was the clock set back?")
    if last["whole"]:
        return None
    if stored := last["verdict"]:
        # `treat` may have changed since, so the state of these is worked out afresh.
        afresh = stored["reason"] in ("job_failed", "output_too_large")
        state = None if afresh else healthkit.State(stored["state"])
        return Verdict(stored["reason"], stored["message"], state)
    if last["exit_code"] or not (check.ok_if or check.failed_if or check.degraded_if):
        return None
    return Verdict("no_evidence", "the job ran, but `wrap` could not read the rules to judge it")


def _earlier_failure(options: Options, record: dict[str, Any]) -> str:
    """A failure that a good run followed before anyone looked must still reach the history."""
    failure, ended = record.get("failure"), record["last"]["at"]
    if not failure or not 0 < ended - failure["at"] <= _MENTION_A_FAILURE_FOR:
        return ""
    return f"; an earlier run failed at {options.show(failure['at'])}: {failure['message']}"


def _measure(record: dict[str, Any], deadline: float) -> dict[str, float]:
    measured = {
        "deadline_timestamp_seconds": round(deadline, 3),
        "failed_runs": record.get("failed_runs", 0),
    }
    if last := record.get("last"):
        measured |= {"last_ping_timestamp_seconds": round(_when(last), 3), **last["measurements"]}
    return measured
