"""The lists of checks: the whole one with its search, and the public one."""

import math
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import Any

from healthkit._model.masking import without_password
from healthkit._model.reasons import WAITING
from healthkit._model.results import SEVERITY, Result, State, worst
from healthkit._run.status import Status
from healthkit._server.page.strips import DAY, MONTH, Scale
from healthkit._server.page.view import Refusal, View

# A page costs the same whatever the number of checks, since only these rows have a strip.
_ROWS = 50
_WORST_FIRST = sorted(State, key=SEVERITY.__getitem__, reverse=True)

Row = tuple[Status, Result]


def overview(view: View, rows: list[Row]) -> str:
    chosen, search = view.query.get("state", ""), view.query.get("q", "")[:200]
    if chosen not in ("", *State):
        raise Refusal(400, f"The state must be one of {', '.join(State)}.")
    found = _searched(rows, search)
    # A cause comes before the checks that only wait for it; otherwise the file's order holds.
    listed = [row for row in found if not chosen or row[1].state == chosen]
    listed.sort(key=lambda row: (-SEVERITY[row[1].state], row[1].reason in WAITING))
    if view.keys.group_by:
        listed = _grouped(listed, view.keys.group_by)
    values = _paged(view, listed, DAY) | _counted(result for _, result in found)
    return view.render("overview.html", **values, searched=len(rows) if search.strip() else None)


def public(view: View, rows: list[Row]) -> str:
    """A check in maintenance is not called down, and is not counted."""
    counted = [result for _, result in rows if not view.silences.maintenance(result.check)]
    rows = sorted(rows, key=lambda row: -SEVERITY[row[1].state])
    values = _paged(view, rows, MONTH) | _counted(counted)
    return view.render("public.html", **values, in_maintenance=len(rows) - len(counted))


def page_number(view: View, rows: int) -> int:
    number = view.query.get("page") or "1"
    if not (number.isdecimal() and len(number) < 10):
        raise Refusal(400, "The page must be a number.")
    return max(min(int(number), math.ceil(rows / _ROWS)), 1)


def _paged(view: View, rows: list[Row], scale: Scale) -> dict[str, Any]:
    page = page_number(view, len(rows))
    shown = rows[(page - 1) * _ROWS : page * _ROWS]

    def read(db: sqlite3.Connection) -> dict[str, Any]:
        return view.strips.of_checks(db, [result.check for _, result in shown], scale, view.now)

    return {
        "rows": shown,
        "strips": view.read(read),
        "found": len(rows),
        "first": (page - 1) * _ROWS + 1,
        "page": page,
        "pages": max(math.ceil(len(rows) / _ROWS), 1),
    }


def _counted(results: Iterable[Result]) -> dict[str, Any]:
    counts = Counter(result.state for result in results)
    return {"state": worst(counts), "counts": {each: counts[each] for each in _WORST_FIRST}}


def _grouped(rows: list[Row], label: str) -> list[Row]:
    """`rows` have the worst first. So have the groups, and within them the order is kept."""
    groups: dict[str, list[Row]] = {}
    for status, result in rows:
        groups.setdefault(status.plan.check.labels.get(label, ""), []).append((status, result))
    values = sorted(
        groups, key=lambda value: (-SEVERITY[groups[value][0][1].state], not value, value)
    )
    return [row for value in values for row in groups[value]]


def _searched(rows: list[Row], search: str) -> list[Row]:
    """`NAME=VALUE` finds exactly that label. Any other word is looked for in the texts."""
    for word in re.findall(r'(?:"[^"]*"?|[^\s"])+', search):
        name, equals, value = (word := word.replace('"', "")).partition("=")
        if equals and any(name in status.plan.check.labels for status, _ in rows):
            rows = [row for row in rows if row[0].plan.check.labels.get(name) == value]
        else:
            rows = [row for row in rows if word.casefold() in _texts(*row)]
    return rows


def _texts(status: Status, result: Result) -> str:
    check = status.plan.check
    texts = (check.name, check.kind, check.description, *check.labels.values())
    return without_password("\n".join((*texts, result.reason, result.message))).casefold()
