"""A check, and the keys that every kind shares."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from healthkit._model.frozen import Frozen
from healthkit._model.measures import Measure
from healthkit._model.rules import Rules
from healthkit._model.values import Command, Count, Duration, Pattern, Positive, Size

NO_RULES = Rules()
LONGEST_RETRY_WAIT = 60.0
# An edit of one of these cannot change a verdict, so the check keeps its result.
NOT_JUDGING = frozenset(
    {"description", "labels", "interval", "alert_after", "alert_out_of", "recover_after"}
)


class SharedKeys(Frozen, frozen=True, kw_only=True, eq=False):
    """The keys of every check."""

    interval: Positive = Duration("1m")
    """How often to run the check. `10m` if it calls a model."""
    timeout: Positive = Duration("10s")
    """The time limit for one attempt. `1m` if it calls a model."""
    retries: Annotated[int, Meta(ge=0, le=100)] = 0
    """Further attempts after `timeout`, `unreachable`, `server_error`, `rate_limited` or
    `incomplete_reply`."""
    retry_wait: Duration = Duration("1s")
    """The wait before the first retry. It doubles up to a minute, with jitter."""
    ok_if: Rules = NO_RULES
    """Output that means `ok`."""
    degraded_if: Rules = NO_RULES
    """Output that means `degraded`."""
    failed_if: Rules = NO_RULES
    """Output that means `failed`."""
    measure: dict[str, Measure] = field(default_factory=dict)
    """Numbers to extract from the output, by name."""
    notices: dict[str, list[Pattern]] = field(default_factory=dict)
    """Patterns for your own notices, by reason, added to `[notices]`."""
    trust_exit_code: bool = False
    """Let a command pass without a rule on its output."""
    allow_usage: bool = False
    """Do not treat help text as a `usage_error`."""
    slow_after: Positive | None = None
    """An attempt that passes but takes longer is `degraded`."""
    treat: dict[str, Literal["degraded", "failed", "could_not_run"]] = field(default_factory=dict)
    """Another state for a reason, such as `treat.timeout = "failed"`."""
    lock: str | None = None
    """A lock to hold during the run: a name, or a path (with a `/`) that other programs can
    `flock`."""
    lock_wait: Duration | None = None
    """How long to wait for the lock. By default, `timeout`."""
    depends_on: list[str] = field(default_factory=list)
    """Skip this check while one of these is `failed` or `could_not_run`."""
    max_output: Annotated[Size, Meta(gt=0)] = Size(4 << 20)
    """The most to read from each stream or body, such as `"8MiB"`."""
    max_runs_per_day: Count | None = None
    """The most attempts in any 24 hours, across restarts."""
    version_command: Command | None = None
    """Prints the tool's version, for `tool_version`. A change is noted in the message."""
    alert_after: Count = 1
    """Alert after this many bad runs in a row."""
    alert_out_of: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """Count the bad runs among this many latest ones, instead of in a row."""
    recover_after: Count = 1
    """Report a recovery after this many better runs in a row."""
    probe_targets: list[Pattern] = field(default_factory=list)
    """The targets that `/probe` may fill in for `{target}`. The check is then not scheduled."""
    description: str = ""
    """Shown on the status page and in notifications."""
    labels: dict[str, str] = field(default_factory=dict)
    """Labels for metrics, and for selecting checks."""


class Check(SharedKeys, frozen=True, kw_only=True):
    """One configured check. It also has an attribute for each key that all kinds share."""

    name: str
    """As in `[checks.NAME]`."""
    kind: str
    """The name of its kind."""
    folder: Path
    """The folder of its configuration file."""
    options: Any = None
    """The options of its kind."""
    # Not promised to plugins: what presets add to the wording of notices, by reason.
    wording: dict[str, list[Pattern]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Check(name={self.name!r}, kind={self.kind!r})"
