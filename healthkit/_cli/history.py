import heapq
import itertools
import json
import math
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterable, Iterator

import click

from healthkit._cli import record
from healthkit._cli.shared import with_paths
from healthkit._config.paths import Paths
from healthkit._model.text import one_line, warn
from healthkit._store import activity
from healthkit._store.activity import Activity
from healthkit._store.database import read_store
from healthkit._store.history import Entry, entries
from healthkit._system import clock
from healthkit._system.times import local_time, roughly
from healthkit._views.explanation import summary
from healthkit._views.formats import columns
from healthkit._views.timeline import Stretch, stretches

_MOST_LINES = 10_000
_SPOOL_BYTES = 8 << 20


@click.command("history", epilog=f"{record.TIMES}\n\nExample: healthkit history box --since 2d")
@click.argument("name", required=False)
@click.option("--since", type=record.time, help="Leave out what ended before this time.")
@click.option("--until", type=record.end_time, help="Leave out what began after this time.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json"]),
    default="table",
    help="Default: table.",
)
@with_paths
def command(
    paths: Paths, name: str | None, since: float | None, until: float | None, form: str
) -> int:
    """Show past results, of one check or of all.

    Restarts, captures and job runs are listed too. The daemon need not be running.
    """
    record.validate_period(since, until)
    start, end = -math.inf if since is None else since, math.inf if until is None else until

    def read(db: sqlite3.Connection) -> Iterator[Entry]:
        if name is not None:
            record.validate_name(db, paths, name)
        return entries(db, name, start, end)

    def as_json(db: sqlite3.Connection) -> Iterator[str]:
        yield from _json('{"results"', read(db))
        yield from _json(', "activity"', activity.between(db, name, start, end))
        yield "}\n"

    def as_lines(db: sqlite3.Connection) -> list[Stretch | Activity]:
        timeline = stretches(read(db), min(end, clock.now()), activity.daemon_stops(db))
        done = activity.between(db, name, start, end, _MOST_LINES + 1)
        lines: Iterable[Stretch | Activity] = itertools.chain(timeline, done)
        return heapq.nlargest(_MOST_LINES + 1, lines, key=_period)[::-1]

    if form == "json":
        # Read to the end before printing: a pager would keep the store from being checkpointed.
        with tempfile.SpooledTemporaryFile(_SPOOL_BYTES, "w+", encoding="ascii") as spool:
            read_store(paths.state, lambda db: spool.writelines(as_json(db)))
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout)
        return 0
    found = read_store(paths.state, as_lines)
    if found:
        record.print_lines(_timeline(found[-_MOST_LINES:], with_names=name is None))
    else:
        period = "" if since is None and until is None else " in that period"
        warn(f"the history in {paths.state} has no result{period}")
    if len(found) > _MOST_LINES:
        warn(f"only the newest {_MOST_LINES:,} lines are shown; use --until, or --format json")
    return 0


def _json(key: str, found: Iterable[Entry | Activity]) -> Iterator[str]:
    yield f"{key}: ["
    for index, entry in enumerate(found):
        yield f"{',' if index else ''}\n  {json.dumps(entry.as_dict())}"
    yield "\n]"


def _period(line: Stretch | Activity) -> tuple[float, float]:
    return (line.at, line.at) if isinstance(line, Activity) else (line.start, line.end)


def _timeline(found: list[Stretch | Activity], *, with_names: bool) -> list[tuple[str, str]]:
    rows = [("FROM", "FOR", "STATE", "CHECK", "REASON", "RUNS", "MESSAGE"), *map(_cells, found)]
    text = columns([row if with_names else row[:3] + row[4:] for row in rows])
    return list(zip(text.splitlines(), ["", *(row[2] for row in rows[1:])], strict=True))


def _cells(line: Stretch | Activity) -> tuple[str, ...]:
    if isinstance(line, Stretch):
        return _stretch_cells(line)
    text = f"{summary(line)}{f' [{line.command}]' if line.command else ''}"
    name, reason = one_line(line.check, 200), line.reason or "-"
    return local_time(line.at), "-", f"({line.kind})", name, reason, "-", one_line(text, 2000)


def _stretch_cells(stretch: Stretch) -> tuple[str, ...]:
    entry = stretch.first
    return (
        local_time(stretch.start),
        roughly(stretch.end - stretch.start),
        stretch.label,
        one_line(stretch.check, 200),
        entry.reason if entry else "-",
        f"{stretch.runs:,}" if entry else "-",
        stretch.text,
    )
