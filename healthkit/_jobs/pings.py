"""Judging a job's run as it ends, while all that it printed is at hand."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from healthkit._config.plans import Plan
from healthkit._judging.order import FIND_TEXT
from healthkit._judging.recognition import own_notice, recognise
from healthkit._model.check import Check
from healthkit._model.measures import take_measures
from healthkit._model.pings import End, Start, StoredVerdict
from healthkit._model.results import WORKING, Output, State, Verdict
from healthkit._model.rules import ON_MEASUREMENTS, Rules, tables_of
from healthkit._model.text import clean, excerpts, one_line
from healthkit._run.attempt import Replay
from healthkit._run.stalls import StallDetector
from healthkit._system import clock

LARGEST_BODY = 1 << 20
# How `wrap --url` sends what a body cannot say: an `Extras` as JSON.
EXTRAS_HEADER = "Healthkit-Job"

# With these healthkit could not judge the job, which is not the job's fault.
_UNJUDGED = frozenset({"plugin_error", "local_error", "timeout", "no_evidence", "output_too_large"})
_IGNORE_THE_TEXT = ON_MEASUREMENTS | {"exit_code", "source"}


class Extras(msgspec.Struct, frozen=True, kw_only=True):
    """What only `wrap` knows of a run."""

    cut: bool = False
    """It printed more than was kept."""
    seconds: float | None = None
    program: str = "the job"
    command: str = ""
    nonce: bool = False
    """It ended with its nonce."""
    trouble: str = ""
    """Why it failed, whatever the rules say."""
    cause: str | None = None
    """The reason of the notice that it printed."""
    stderr_bytes: int = 0
    """In a request: this much of the body's end is stderr."""


class Ping(Extras, frozen=True, kw_only=True):
    """How one run of a job ended."""

    stdout: bytes = b""
    stderr: bytes = b""
    exit_code: int = 0
    rid: str | None = None
    at: float = msgspec.field(default_factory=lambda: clock.now())

    def within(self, most: int) -> "Ping":
        """Each stream cut to a size, at a line's end so that no rule holds on half a line."""
        if not self.cut and max(len(self.stdout), len(self.stderr)) <= most:
            return self
        stdout, stderr = (_whole_lines(data, most) for data in (self.stdout, self.stderr))
        return replace(self, stdout=stdout, stderr=stderr, cut=True)

    def output(self) -> Output:
        measured = {} if self.seconds is None else {"job_seconds": round(self.seconds, 3)}
        stdout, stderr = as_text(self.stdout), as_text(self.stderr)
        return Output(stdout, stderr, self.exit_code, measured, program=self.program)

    def with_notice(self, notice: Verdict | None) -> "Ping":
        """The run has failed, since it printed this notice or help dump in place of an answer."""
        if notice is None or self.cause:
            return self
        said = notice.message
        if notice.reason == "unexpected_output":
            said = f"{self.program} printed an error instead of an answer: {said}"
        elif notice.reason != "usage_error":
            said = f"{self.program} printed a notice ({notice.reason}): {said}"
        return replace(self, cause=notice.reason, trouble=said).with_trouble(self.trouble)

    def with_trouble(self, trouble: str) -> "Ping":
        return replace(self, trouble="; ".join(filter(None, (self.trouble, trouble))))


def as_text(data: bytes) -> str:
    return clean(data.decode("utf-8-sig", "replace"))


def _whole_lines(data: bytes, most: int) -> bytes:
    if len(data) < min(most, LARGEST_BODY):  # it was the other stream that did not fit
        return data
    return data[: data.rfind(b"\n", 0, most) + 1 or most]


def notice_in(plan: Plan | None, ping: Ping) -> Verdict | None:
    """The notice or help dump that the job printed in place of an answer."""
    check = plan.check if plan else Check(name="", kind="", folder=Path())
    is_an_answer = ping.nonce or (ping.cut and len(ping.stdout) > LARGEST_BODY // 2)
    if is_an_answer:
        return own_notice(check, ping.output())
    return recognise(check, ping.output(), only=True)


def blames_the_job(verdict: Verdict | None) -> bool:
    return verdict is not None and verdict.state not in WORKING and verdict.reason not in _UNJUDGED


async def judge(plan: Plan | None, ping: Ping) -> Verdict | None:
    """For a ping that has its notice. None if it would take the rules, and there is no check."""
    if ping.trouble:
        treated = plan.check.treat.get("job_failed") if plan else None
        return Verdict("job_failed", ping.trouble, State(treated or State.FAILED))
    if plan is None:
        return None
    ping = ping.within(plan.check.max_output)
    attempt = Replay(plan, ping.output())
    await attempt.run(StallDetector(), plan.check.timeout)
    if ping.cut and not _stands_whatever_follows(plan, ping, attempt.verdict):
        limit = f"max_output ({plan.check.max_output:,} bytes; for /ping at most 1 MiB)"
        message = f"the job printed more than {limit}, and the rules would need the rest"
        state = plan.check.treat.get("output_too_large", State.COULD_NOT_RUN)
        return Verdict("output_too_large", message, State(state))
    return attempt.verdict


def _stands_whatever_follows(plan: Plan, ping: Ping, verdict: Verdict) -> bool:
    check, stay_true = plan.check, _IGNORE_THE_TEXT | FIND_TEXT
    if verdict.state not in WORKING:
        found = _use_only(check.failed_if, stay_true) and check.failed_if.holds(ping.output())
        return bool(ping.exit_code) or found
    return (
        not plan.validators
        and _use_only(check.ok_if, stay_true)
        and _use_only(check.failed_if, _IGNORE_THE_TEXT)
        and _use_only(check.degraded_if, _IGNORE_THE_TEXT)
    )


def _use_only(rules: Rules, matchers: frozenset[str]) -> bool:
    return all(table.keys() <= matchers for table in tables_of(rules))


def stored_start(plan: Plan | None, rid: str | None, slot: int | None = None) -> Start:
    return Start(at=clock.now(), stamp=_stamp(plan), rid=rid, slot=slot)


def stored_end(plan: Plan | None, ping: Ping, verdict: Verdict | None) -> End:
    output = ping.output()
    stdout, stderr = excerpts(output.stdout, output.stderr)
    # Without the configuration we do not know its secrets. And the core would refuse an excerpt
    # past a small max_output, before the check could give the stored verdict.
    if plan is None or max(len(stdout), len(stderr)) > plan.check.max_output:
        stdout = stderr = ""
    whole = (stdout, stderr) == (output.stdout, output.stderr) and not (ping.cut or ping.trouble)
    measured = take_measures(plan.check.measure, output) if plan and not whole else {}
    return End(
        at=ping.at,
        stamp=_stamp(plan),
        rid=ping.rid,
        command=one_line(ping.command if plan else ping.program, 500),
        exit_code=ping.exit_code,
        stdout=stdout,
        stderr=stderr,
        measurements={**measured, **output.measurements},
        whole=whole,
        verdict=stored_verdict(verdict) if verdict else None,
        failed=bool(ping.exit_code) or blames_the_job(verdict),
        nonce=ping.nonce,
        cause=ping.cause or _cause_of_failure(plan, output),
    )


def _cause_of_failure(plan: Plan | None, output: Output) -> str | None:
    """A job that got part of the way has a notice among its other output."""
    notice = recognise(plan.check, output) if plan and output.exit_code else None
    return notice.reason if notice else None


def stored_verdict(verdict: Verdict) -> StoredVerdict:
    return StoredVerdict(verdict.reason, one_line(verdict.message), State(verdict.state or ""))


def _stamp(plan: Plan | None) -> Any:
    stamp = getattr(plan.owner.plugin.module, "stamp_ping", None) if plan else None
    return stamp() if stamp else None
