"""One check in detail: how it stands, its strips, charts, changes and one result explained."""

import itertools
import sqlite3
from typing import Any, NamedTuple

from healthkit._model.results import Result
from healthkit._run.status import Status
from healthkit._server.page.strips import DAY, HOUR, MONTH, Scale
from healthkit._server.page.view import Refusal, View
from healthkit._store import history, retractions, samples
from healthkit._store.history import Entry
from healthkit._store.samples import DURATION, Bucket
from healthkit._system.times import parse_time
from healthkit._views import charts
from healthkit._views.explanation import explain, who_was_told
from healthkit._views.timeline import UNOBSERVED
from healthkit._views.uptime import Span, Uptime

_MOST_CHANGES = 30
_SCALES = {scale.key: scale for scale in (HOUR, DAY, MONTH)}
_CHART_WIDTHS = dict(zip(_SCALES, samples.WIDTHS, strict=True))


class Change(NamedTuple):
    span: Span
    first: Entry | None
    last: Entry | None


def page(view: View, found: tuple[Status, Result] | None, *, with_output: bool) -> str:
    if found is None:
        raise Refusal(404, f"There is no check named “{view.query['check'][:200]}”.")
    (status, result), now = found, view.now
    at, before = _time(view, "at"), _time(view, "before")
    if view.query.get("range", "") not in ("", *_SCALES):
        raise Refusal(400, f"The range must be one of {', '.join(_SCALES)}.")

    def read(db: sqlite3.Connection) -> dict[str, Any]:
        name = result.check
        is_new = (history.first_time(db, name) or now) > now - HOUR.length
        scale = _SCALES.get(view.query.get("range", ""), HOUR if is_new else DAY)
        return {
            "strips": {
                s: view.strips.of_checks(db, [name], s, now)[name] for s in _SCALES.values()
            },
            "scale": scale,
            "charts": _charts(db, status, scale, now),
            "changes": _changes(db, name, min(before or now, now)),
            "explanation": explain(db, name, now, at),
            "told": who_was_told(db, name, status.since(result) or now),
        }

    return view.render(
        "detail.html",
        record=view.read(read),
        status=status,
        result=result,
        state=result.state,
        moments={n: v for n, v in result.measurements.items() if charts.is_timestamp(n)},
        at=at,
        before=before,
        most_changes=_MOST_CHANGES,
        with_output=with_output,
    )


def _time(view: View, key: str) -> float | None:
    try:
        return parse_time(view.query[key]) if key in view.query else None
    except ValueError as error:
        raise Refusal(400, f"{error}.") from None


def _changes(db: sqlite3.Connection, check: str, until: float) -> list[Change]:
    """One more than is shown, if there are older ones."""

    def entry(span: Span, moment: float) -> Entry | None:
        return None if span.label == UNOBSERVED else history.counted_entry_at(db, check, moment)

    spans = itertools.islice(Uptime(db, until, until).changes(check, until), _MOST_CHANGES + 1)
    return [Change(s, entry(s, s.start), entry(s, max(s.end - 0.001, s.start))) for s in spans]


def _charts(db: sqlite3.Connection, status: Status, scale: Scale, now: float) -> list[charts.Chart]:
    check, width, since = status.plan.check, _CHART_WIDTHS[scale.key], now - scale.length
    marks = retractions.of_check(db, check.name)
    series: dict[str, list[charts.Point]] = {
        name: [(min(start + width / 2, now), bucket) for start, bucket in buckets]
        for name, buckets in samples.between(db, check.name, width, since, now).items()
    }
    last = status.result
    if last is not None and last.attempts:  # the minute that is under way is not stored yet
        moment = last.started_at.timestamp()
        for name, value in {DURATION: last.duration_seconds, **last.measurements}.items():
            points = series.setdefault(name, [])
            if moment > (points[-1][0] + width / 2 if points else since):
                points.append((moment, Bucket(1, value, value, value)))
    # One empty bucket is a gap, unless the check runs less often than that.
    gap = 1.5 * width if check.interval < width else check.interval + 1.5 * width
    kept = {
        name: [point for point in points if not retractions.covering(marks, point[0])]
        for name, points in series.items()
        if not charts.is_timestamp(name)
    }
    return [charts.chart(name, points, since, now, gap) for name, points in kept.items() if points]
