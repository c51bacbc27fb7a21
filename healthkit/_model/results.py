"""What passes between the core and its plugins: output -> verdict -> result -> message."""

import os
import signal
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec

from healthkit._model.frozen import Frozen
from healthkit._model.masking import without_password


class State(StrEnum):
    """`OK`, `DEGRADED`, `FAILED` or `COULD_NOT_RUN`. Each equals its name in lower case."""

    OK = "ok"
    DEGRADED = "degraded"
    FAILED = "failed"
    COULD_NOT_RUN = "could_not_run"


# A shell reports a child's signal as 128 + its number. Other such codes are often a tool's own.
_FATAL_SIGNALS = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGKILL, signal.SIGSEGV)
EXIT_CODES = {State.OK: 0, State.DEGRADED: 1, State.FAILED: 2, State.COULD_NOT_RUN: 3}
SEVERITY = {State.OK: 0, State.DEGRADED: 1, State.COULD_NOT_RUN: 2, State.FAILED: 3}
WORKING = frozenset({State.OK, State.DEGRADED})
EVENTS = ("failed", "could_not_run", "degraded", "ok", "recovered")


def worst(states: Iterable[State]) -> State:
    """The state of several checks together. No checks are no evidence."""
    return max(states, key=SEVERITY.__getitem__, default=State.COULD_NOT_RUN)


@dataclass(frozen=True, slots=True)
class Output:
    """What a run gathered."""

    stdout: str = ""
    """The text that rules read."""
    stderr: str = ""
    """A command's stderr."""
    exit_code: int | None = None
    """Set for a command. Then `ok_if` implies 0, and help text is recognised."""
    measurements: Mapping[str, float] = field(default_factory=dict)
    """Numbers in base units (seconds, bytes), for rules and metrics."""
    _: KW_ONLY
    status: int | None = None
    """An HTTP status. If set, `ok_if` implies 2xx."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """HTTP headers, by lower-case name."""
    placeholders: Mapping[str, str] = field(default_factory=dict)
    """Values for `{name}` in the check's rules, such as this run's nonce."""
    details: Any = None
    """Any data for the kind's validate hook. It is not stored."""
    program: str = field(default="", compare=False)
    """The program's name, set by `Context.run`."""
    tool_version: str | None = None
    """The server's or model's version. A `version_command` wins."""
    unreadable: str = ""
    """Why the text could not be decoded. A rule that finds nothing in it is then undecided."""
    ignore_case: bool = False
    """Rules ignore case. Give the text in lower case."""
    private: bool = False
    """Rules read the text, but no message quotes it and it is not stored."""

    @property
    def shell_signal(self) -> int | None:
        """The signal that a shell's exit code reports."""
        number = (self.exit_code or 0) - 128
        return number if number in _FATAL_SIGNALS else None


@dataclass(frozen=True, slots=True)
class Verdict:
    """A judgement of one output."""

    reason: str
    """`passed`, another known reason, or one that the plugin declared."""
    message: str = ""
    """The cause, and any next step. It is masked and shortened."""
    state: State | None = None
    """By default, it follows from the reason and `Kind.failed`."""
    _: KW_ONLY
    fallback: bool = False
    """From a kind: use it only if no rule matches."""
    final: bool = False
    """From a kind: skip all rules and validators."""
    retry_after: float | None = None
    """From a kind: the seconds to wait before a retry."""


class Fault(Exception):
    """The run itself went wrong, so there is no output to judge.

    `retry_after` is the seconds that the server asked to wait before a retry.
    """

    def __init__(self, reason: str, message: str = "", *, retry_after: float | None = None):
        super().__init__(message or reason)
        self.reason = reason
        self.message = message
        self.retry_after = retry_after


class Result(Frozen, frozen=True, kw_only=True):
    """The outcome of one run. Only an `ok` result is truthy."""

    check: str
    """The check's name."""
    kind: str
    """Its kind."""
    state: State
    """Its `State`."""
    reason: str
    """What was seen."""
    message: str
    """One masked line."""
    started_at: datetime
    """A `datetime` in UTC."""
    duration_seconds: float = 0.0
    """With retries, but without the wait for a lock."""
    attempts: int = 0
    """0 if the core did not let it run."""
    measurements: Mapping[str, float] = msgspec.field(default_factory=dict)
    """From the last attempt."""
    tool_version: str | None = None
    """The first line from `version_command`, or else the output's `tool_version`."""
    overlapped: tuple[str, ...] = ()
    """For a result that is not `ok`: what else ran the same program at that moment."""

    def __bool__(self) -> bool:
        return self.state is State.OK

    def as_dict(self) -> dict[str, Any]:
        """The form that `healthkit run --format json` prints."""
        return {
            "check": without_password(self.check),
            "kind": self.kind,
            "state": self.state.value,
            "reason": self.reason,
            "message": self.message,
            "started_at": iso_time(self.started_at),
            "duration_seconds": self.duration_seconds,
            "attempts": self.attempts,
            "measurements": dict(self.measurements),
            "tool_version": self.tool_version,
            "overlapped": list(self.overlapped),
        }


def iso_time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def report(results: Iterable[Result]) -> dict[str, Any]:
    """Several results as one JSON object."""
    results = list(results)
    overall = worst(result.state for result in results)
    return {"state": overall.value, "results": [result.as_dict() for result in results]}


class Message(Frozen, frozen=True, kw_only=True):
    """What a notifier sends."""

    id: str
    """The same for every attempt and notifier."""
    event: str
    """An event's name; `notice`, `reminder`, `group` or `test`; or `alive` or `fail` for a
    dead-man ping."""
    result: Result
    """The result that it is about. For a group, the worst."""
    title: str
    """One short line for people."""
    text: str
    """The lines below the title. They quote a tool, so escape them."""
    resend: int = 0
    """How many earlier attempts may have arrived."""
    host: str = msgspec.field(default_factory=lambda: os.uname().nodename)
    """The machine that ran the check."""
    labels: Mapping[str, str] = msgspec.field(default_factory=dict)
    """The check's labels."""
    description: str = ""
    """The check's description."""
    dependents: tuple[str, ...] = ()
    """For a failure: up to 100 of the checks that depend on this one."""
    resolved: bool = False
    """A check that was `failed` or `could_not_run` works again, or has left the configuration."""
    parts: tuple["Message", ...] = ()
    """For a group: the message of each event, in order."""

    def as_dict(self) -> dict[str, Any]:
        """What the `webhook` notifier posts."""
        head = {"id": self.id, "event": self.event}
        marks = {"resend": True, "resend_count": self.resend} if self.resend else {}
        if self.parts:
            return {**head, **marks, "events": [part.as_dict() for part in self.parts]}
        about = {"host": self.host, "labels": dict(self.labels), "description": self.description}
        waiting = {"dependents": list(self.dependents)} if self.dependents else {}
        return {**head, **marks, **self.result.as_dict(), **about, **waiting}


class Undelivered(Exception):
    """A notifier could not send a message.

    It is retried, no sooner than `retry_after` seconds. `lost` means that it may have arrived, and
    `permanent` that a retry cannot help.
    """

    def __init__(
        self,
        message: str,
        *,
        lost: bool = False,
        permanent: bool = False,
        retry_after: float | None = None,
    ):
        super().__init__(message)
        self.lost = lost
        self.permanent = permanent
        self.retry_after = retry_after
