"""Statuses as Prometheus metrics.

prometheus-client defines the families and does all escaping and formatting. `Exposition` only
keeps what it produced, so that a scrape redoes no more than what has changed.
"""

import functools
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from prometheus_client import exposition
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.utils import floatToGoString

from healthkit._alerts.silences import Silences
from healthkit._model.masking import without_password
from healthkit._model.results import Result, State
from healthkit._model.version import VERSION
from healthkit._run.status import Status
from healthkit._system import clock

_END = b"# EOF\n"
_STATES = [state.value for state in State]


class Family(NamedTuple):
    name: str
    label: str
    """The label that it has besides those of the check, if any."""
    help: str

    def empty(self) -> Metric:
        make = CounterMetricFamily if self.name.endswith("_total") else GaugeMetricFamily
        return make(self.name, self.help)

    def filled(self, values: Mapping[str, float]) -> Metric:
        """With a sample for each value of its label."""
        metric = self.empty()
        for key, value in values.items():
            metric.add_sample(self.name, {self.label: key}, value)
        return metric


FAMILIES = [
    Family(f"healthkit_check_{name}", label, text)
    for name, label, text in (
        ("state", "state", "1 for the check's current state, 0 for the other three."),
        ("reason", "reason", "1, for the check's current reason only."),
        ("last_run_timestamp_seconds", "", "When the last run started."),
        ("last_ok_timestamp_seconds", "", "When the last run that was ok started."),
        ("duration_seconds", "", "How long the last run took, with its retries."),
        ("stale_after_timestamp_seconds", "", "When the last result stops counting."),
        ("attempts_total", "state", "Attempts by the state in which they ended, retries too."),
        ("measurement", "name", "A number from the last run, in base units."),
    )
]

Samples = tuple[tuple[str, float], ...]
"""For one check and family: each value of the family's own label, with the sample's value."""


def _samples(status: Status, result: Result) -> tuple[Samples, ...]:
    """In the order of FAMILIES."""
    latest, last = status.latest, status.result
    attempts = latest.attempts if latest else {}
    return (
        _state_samples(result.state),
        ((result.reason, 1),),
        (("", last.started_at.timestamp()),) if last is not None else (),
        (("", latest.last_ok),) if latest and latest.last_ok else (),
        (("", last.duration_seconds),) if last is not None else (),
        (("", status.counts_until),) if last is not None else (),
        tuple((state, attempts.get(state, 0)) for state in _STATES),
        tuple(result.measurements.items()),
    )


@functools.cache
def _state_samples(current: State) -> Samples:
    return tuple((state, int(state == current)) for state in _STATES)


def _labels(status: Status) -> dict[str, str]:
    check = status.plan.check
    labels = {"check": check.name, "kind": check.kind, **check.labels}
    return {name: without_password(value) for name, value in labels.items()}


def check_families(pairs: Iterable[tuple[Status, Result]]) -> list[Metric]:
    """The checks' metrics in the library's own model."""
    metrics = [family.empty() for family in FAMILIES]
    for status, result in pairs:
        labels = _labels(status)
        for metric, family, samples in zip(
            metrics, FAMILIES, _samples(status, result), strict=True
        ):
            for key, value in samples:
                own = {family.label: key} if family.label else {}
                metric.add_sample(family.name, labels | own, value)
    return metrics


def daemon_families(reloaded: bool, lag: float, errors: Mapping[str, int]) -> list[Metric]:
    reload_help = "0 if the last reload was refused, so that an older configuration is running."
    lag_help = "How long after they were due the last checks were started."
    errors_help = "Calls of a reporter that failed."
    return [
        GaugeMetricFamily("healthkit_config_reload_success", reload_help, reloaded),
        GaugeMetricFamily("healthkit_scheduler_lag_seconds", lag_help, lag),
        Family("healthkit_reporter_errors_total", "reporter", errors_help).filled(errors),
        Family("healthkit_build_info", "version", "1, with the version.").filled({VERSION: 1}),
    ]


def muted_family(statuses: Iterable[Status], silences: Silences) -> Metric:
    metric = GaugeMetricFamily("healthkit_check_muted", "1 while a mute or maintenance lasts.")
    if silences.mutes or silences.windows:  # else a scrape is spared the walk
        for status in statuses:
            if silences.muted(status.plan.check.name):
                metric.add_sample(metric.name, _labels(status), 1)
    return metric


def waiting_family(counts: Mapping[str, int]) -> Metric:
    text = "Messages that a notifier has yet to deliver."
    return Family("healthkit_messages_waiting", "notifier", text).filled(counts)


class _Collected(NamedTuple):
    metrics: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def render(metrics: Iterable[Metric], *, open_metrics: bool = False) -> bytes:
    generate: Any = openmetrics.generate_latest if open_metrics else exposition.generate_latest
    return bytes(generate(_Collected(metrics)))


@functools.lru_cache(maxsize=4096)
def _label_text(name: str, value: str) -> str:
    """`name="value"`, as the library escapes it."""
    metric = Metric("m", "", "gauge")
    metric.add_sample("m", {name: value}, 0)
    return render([metric]).decode().partition("{")[2].rpartition("}")[0]


# Counts and status codes repeat from check to check.
_number = functools.lru_cache(maxsize=256)(floatToGoString)


@functools.cache
def _heading(family: Family, open_metrics: bool) -> bytes:
    return render([family.empty()], open_metrics=open_metrics).removesuffix(_END)


def _shape(status: Status) -> object:
    """What an edit can change in the lines of a check that keeps its result."""
    return status.plan.check.labels, status.plan.lifetime


class _Lines:
    """One check's lines in each family."""

    __slots__ = ("around", "made_for", "result", "samples", "status", "texts")

    def __init__(self, status: Status):
        self.status, self.made_for = status, _shape(status)
        self.result: Result | None = None
        self.samples: tuple[Samples | None, ...] = (None,) * len(FAMILIES)
        self.texts = [b""] * len(FAMILIES)
        pairs = [
            (name, _label_text(name, value)) for name, value in sorted(_labels(status).items())
        ]
        self.around = {label: _around(pairs, label) for label in {f.label for f in FAMILIES}}

    def update(self, result: Result) -> None:
        samples = _samples(self.status, result)
        for index, (new, old) in enumerate(zip(samples, self.samples, strict=True)):
            if new != old:
                self.texts[index] = "".join(self._lines(FAMILIES[index], new)).encode()
        self.result, self.samples = result, samples

    def _lines(self, family: Family, samples: Samples) -> list[str]:
        name, label, _ = family
        before, after = self.around[label]
        return [
            f"{name}{{{before}{label and _label_text(label, key)}{after}}} {_number(value)}\n"
            for key, value in samples
        ]


def _around(pairs: list[tuple[str, str]], label: str) -> tuple[str, str]:
    """The check's labels before and after a family's own, since the library sorts them."""
    if not label:
        return ",".join(text for _, text in pairs), ""
    before = "".join(f"{text}," for name, text in pairs if name < label)
    return before, "".join(f",{text}" for name, text in pairs if name > label)


class Exposition:
    """The same bytes as `render(check_families(...) + own)`, at the cost of what has changed."""

    def __init__(self) -> None:
        self._statuses: Mapping[str, Status] | None = None
        self._lines: list[_Lines] = []
        self._bodies: list[bytes] = []

    def chunks(
        self, statuses: Mapping[str, Status], own: list[Metric], *, open_metrics: bool = False
    ) -> list[bytes]:
        """Staleness is worked out here, at scrape time. A reload must bring a new mapping."""
        if statuses is not self._statuses:
            kept = {
                lines.status: lines
                for lines in self._lines
                if lines.made_for == _shape(lines.status)
            }
            self._lines = [kept.get(status) or _Lines(status) for status in statuses.values()]
            self._statuses, self._bodies = statuses, []
        if self._refresh() or not self._bodies:
            columns = zip(*(lines.texts for lines in self._lines), strict=True)
            self._bodies = [b"".join(column) for column in columns] or [b""] * len(FAMILIES)
        chunks: list[bytes] = []
        for family, body in zip(FAMILIES, self._bodies, strict=True):
            chunks += (_heading(family, open_metrics), body)
        return [*chunks, render(own, open_metrics=open_metrics)]

    def _refresh(self) -> bool:
        wall, monotonic, changed = clock.now(), time.monotonic(), False
        for lines in self._lines:
            result = lines.status.current(wall, monotonic)
            if result is not lines.result:
                lines.update(result)
                changed = True
        return changed
