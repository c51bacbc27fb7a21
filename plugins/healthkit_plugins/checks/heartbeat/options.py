"""A heartbeat's keys, and when they make a run due."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from healthkit import Duration, Secret
from healthkit_plugins.checks.heartbeat import schedule

_LONGEST_DEFAULT_GRACE = 3600
# The clock of the machine that runs the job may be ahead of ours.
_EARLIEST_SECONDS = 60


@dataclass
class Options:
    every: Duration | None = None
    """The job must finish at least this often. Give this or `cron`."""
    cron: str | None = None
    """The job's schedule, as in a crontab: five fields, or a word such as `@daily`."""
    timezone: str | None = None
    """The zone of `cron`, such as `"Europe/Berlin"`. By default this machine's, whatever `TZ`
    says."""
    grace: Duration | None = None
    """How late the job may finish. With `cron`, include its run time. By default half the period,
    at most `1h`."""
    max_runtime: Duration | None = None
    """A run that takes longer is `overdue`."""
    min_gap: Duration | None = None
    """Two runs that end closer than this are `too_often`."""
    token: Secret | None = None
    """The token for `/ping`. Without one, only local requests are accepted."""

    def __post_init__(self) -> None:
        if problems := [ValueError(problem) for problem in self._problems()]:
            raise ExceptionGroup("heartbeat", problems)

    def _problems(self) -> Iterator[str]:
        if (self.every is None) == (self.cron is None):
            yield 'give either every, such as "1h", or cron, such as "30 7 * * *"'
        for key in ("every", "max_runtime", "min_gap"):
            if getattr(self, key) == 0:
                yield f"{key}: must be positive"
        if self.timezone is not None and self.cron is None:
            yield "timezone: works only with cron"
        if self.token and self.token.literal == "":
            yield "token: is empty"
        try:
            if self.timezone is not None:
                schedule.zone(self.timezone)
        except ValueError as error:
            yield str(error)
        try:
            if self.cron is not None:
                schedule.next_run(self.cron, UTC, time.time())
        except ValueError as error:
            yield str(error)

    def due_after(self, moment: float) -> float:
        if self.cron is None:
            return moment + (self.every or 0)
        return schedule.next_run(self.cron, schedule.zone(self.timezone), moment)

    def deadline_after(self, moment: float) -> float:
        due = self.due_after(moment)
        return due + self._grace(self.due_after(due) - due)

    def _grace(self, period: float) -> float:
        return min(period / 2, _LONGEST_DEFAULT_GRACE) if self.grace is None else self.grace

    def counts_for(self, ended: float) -> float:
        """A run that ends just before its `cron` time is the run of that time."""
        if self.cron is None:
            return ended
        due = self.due_after(ended)
        if due - ended > _EARLIEST_SECONDS:
            return ended
        period = due - schedule.previous_run(self.cron, schedule.zone(self.timezone), due)
        return due if due - ended <= period / 4 else ended

    def show(self, moment: float) -> str:
        zone = schedule.zone(self.timezone)
        return f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d %H:%M:%S %Z}"

    def in_words(self) -> str:
        grace = self.grace
        if self.cron is None:
            when, grace = f"Every {self.every}", Duration(self._grace(self.every or 0))
        else:
            zone = self.timezone or "this machine's time"
            when = f"{schedule.in_words(self.cron)} ({zone})"
        late = "half a period, or 1h if that is less," if grace is None else grace
        limits = (
            f"A run may take {self.max_runtime}." if self.max_runtime else "",
            f"Runs must end {self.min_gap} apart." if self.min_gap else "",
        )
        return " ".join(filter(None, (f"{when}, and at most {late} late.", *limits)))
