"""One run of a job under `healthkit wrap`: start it, judge what it prints, and pass that on."""

import shlex
import subprocess
import time
from pathlib import Path

import msgspec
from msgspec.structs import replace

from healthkit._jobs import nonce
from healthkit._jobs.child import Child, NotStarted, sharing
from healthkit._jobs.pings import LARGEST_BODY, Ping, as_text, blames_the_job, notice_in
from healthkit._jobs.relay import Hold, Relay, relay_until_exit
from healthkit._jobs.remote import Answer
from healthkit._jobs.reporting import JobReport
from healthkit._judging.quoting import quote, quote_end
from healthkit._judging.recognition import own_notice
from healthkit._model.results import WORKING, Output, Verdict
from healthkit._model.text import warn
from healthkit._model.values import Command, Duration
from healthkit._system import clock

JUDGED_FAILED, TIMED_OUT = 3, 124
# Two calls to one CLI disturb each other as they start, when both write its files.
_START_UP_SECONDS = 5


class Flags(msgspec.Struct, frozen=True, kw_only=True):
    stream: bool = False
    nonce: bool = False
    no_overlap: bool = False
    hold: float | None = None
    timeout: Duration | None = None


class WrappedJob:
    """Whatever is wrong with healthkit's configuration or store, the job runs."""

    def __init__(self, report: JobReport, argv: tuple[str, ...], flags: Flags):
        self._report, self._argv, self._flags = report, argv, flags
        self._plan = report.plan
        self._nonce = nonce.fresh_nonce() if flags.nonce else None
        self._ping = Ping(program=_program(argv), command=shlex.join(argv), rid=report.rid)
        self._own_notice: Verdict | None = None
        self._timed_out = False
        self._out: Relay

    def run(self) -> int:
        """The exit code."""
        if not self._report.take_slot(alone=self._flags.no_overlap):
            warn(f"{self._report.name}: not started, since an earlier run is still running")
            return JUDGED_FAILED
        try:
            with sharing(*self._lock()):
                ping, err = self._run_child()
        except NotStarted as refusal:
            ping = replace(
                self._ping, exit_code=refusal.exit_code, trouble=str(refusal), at=clock.now()
            )
            return self._end(ping, self._report.tell_daemon(ping))
        ping = self._with_what_was_printed(ping, err)
        # The daemon may know notices that we do not, so it is asked before stdout goes out.
        answer = self._report.tell_daemon(ping)
        lacks_proof = self._nonce is not None and not ping.nonce
        if self._out.held and (lacks_proof or ping.cause or (answer and answer.cause)):
            self._out.divert(2)
        self._out.release()
        error = self._out.error
        if error and not ping.trouble and not isinstance(error, BrokenPipeError):
            # On a full disk the job itself would have failed, but we took the error in its place.
            ping = ping.with_trouble(f"the job's output could not be written: {error.strerror}")
            answer = self._report.tell_daemon(ping)
        self._out.hand_over()
        err.hand_over()
        return self._end(ping, answer)

    def _lock(self) -> tuple[str | None, Path, float | None]:
        """The lock to share, the folder that its path starts at, and for how long."""
        plan, hold = self._plan, self._flags.hold
        if plan and plan.job_lock:
            return plan.job_lock, plan.check.folder, hold
        if self._report.is_a_lock(self._ping.program):
            return self._ping.program, Path(), _START_UP_SECONDS if hold is None else hold
        return None, Path(), None

    def _run_child(self) -> tuple[Ping, Relay]:
        argv, variables = self._argv, {}
        if self._nonce:
            argv = tuple(word.replace(nonce.PLACEHOLDER, self._nonce) for word in argv)
            variables = {nonce.VARIABLE: self._nonce}
        child = Child(argv, subprocess.PIPE, variables, self._flags.timeout)
        started = time.monotonic()
        self._report.start(self._ping.program, child.process.pid)
        assert child.process.stdout and child.process.stderr
        check = self._plan.check if self._plan else None
        keep = max(check.max_output if check else 0, LARGEST_BODY)
        watch = self._look_for_own_notice if check and check.notices else None
        hold: Hold = "all" if self._nonce else "kept"
        self._out = out = Relay(
            child.process.stdout, 1, keep, watch, None if self._flags.stream else hold
        )
        err = Relay(child.process.stderr, 2, keep, watch)
        code = relay_until_exit(child, out, err)
        seconds, self._timed_out = time.monotonic() - started, child.timed_out
        return replace(self._ping, exit_code=code, seconds=seconds, at=clock.now()), err

    def _look_for_own_notice(self, lines: bytes) -> None:
        """As the lines come, since only the start of a long output is kept."""
        if self._plan and not self._own_notice:
            self._own_notice = own_notice(self._plan.check, Output(as_text(lines)))
            if self._own_notice and not self._flags.stream:
                self._out.sink = 2

    def _with_what_was_printed(self, ping: Ping, err: Relay) -> Ping:
        out = self._out
        proof = nonce.bytes_of_proof(self._nonce, out.end) if self._nonce and out.held else 0
        out.drop_end(proof)
        ping = replace(ping, stdout=bytes(out.kept), stderr=bytes(err.kept), nonce=bool(proof))
        ping = replace(ping, cut=out.cut or err.cut)
        notice = self._own_notice or self._report.safely(
            "its output was not judged", lambda: notice_in(self._plan, ping)
        )
        if self._timed_out:
            last_words = "" if notice else quote_end(as_text(err.end or out.end))
            ping = replace(ping, exit_code=TIMED_OUT)
            ping = ping.with_trouble(f"it was ended after {self._flags.timeout}{_said(last_words)}")
        elif self._nonce and not proof:
            said = "" if notice else quote(ping.output())
            lack = out.not_held or f"it exited {ping.exit_code} and did not end with its nonce"
            ping = ping.with_trouble(lack + _said(said).replace(self._nonce, nonce.PLACEHOLDER))
        return ping.with_notice(notice)

    def _end(self, ping: Ping, answer: Answer | None) -> int:
        verdict = self._report.end(ping, answer)
        if verdict and (ping.trouble or (verdict.state not in WORKING and not ping.exit_code)):
            warn(f"{self._report.name}: {verdict.message}")
        return ping.exit_code or (JUDGED_FAILED if blames_the_job(verdict) else 0)


def _said(text: str) -> str:
    return f': "{text}"' if text else ""


def _program(argv: tuple[str, ...]) -> str:
    """The tool that the job runs, also behind `sh -c`."""
    is_script = len(argv) > 2 and argv[0].endswith("sh") and argv[1] == "-c" and argv[2].strip()
    return Command(argv[2] if is_script else argv).program
