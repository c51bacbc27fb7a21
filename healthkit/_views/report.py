"""The uptime report, as a table, JSON or CSV."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from healthkit._model.masking import without_password
from healthkit._model.results import iso_time
from healthkit._model.text import one_line
from healthkit._system.times import local_time, roughly
from healthkit._views.formats import columns
from healthkit._views.uptime import LABELS, MAINTENANCE, Tally, percent

NO_VALUE = "(none)"
_FIGURES = ("uptime", "coverage", "outages", "longest_outage_seconds")


class Row(NamedTuple):
    name: str
    time: Tally
    outages: int
    longest_outage: float

    @classmethod
    def of(cls, name: str, tallies: list[Tally]) -> Self:
        """For several checks, the seconds are their mean, so they still add up to the period."""
        means = {k: sum(t.seconds.get(k, 0.0) for t in tallies) / len(tallies) for k in LABELS}
        longest = max(tally.longest_outage for tally in tallies)
        outages = sum(tally.outages for tally in tallies)
        return cls(without_password(name), Tally(means), outages, longest)

    def as_dict(self) -> dict[str, Any]:
        figures = (
            self.time.uptime,
            self.time.coverage,
            self.outages,
            round(self.longest_outage, 3),
        )
        seconds = {label: round(value, 3) for label, value in self.time.seconds.items()}
        return {"name": self.name, **dict(zip(_FIGURES, figures, strict=True)), "seconds": seconds}


def rows(tallies: Mapping[str, Tally], groups: Mapping[str, str] | None) -> list[Row]:
    """One for each check or, given each check's group, for each group."""
    members = defaultdict(list)
    for name, tally in tallies.items():
        members[groups[name] if groups else name].append(tally)
    return [Row.of(name, members[name]) for name in (sorted(members) if groups else members)]


def as_json(found: list[Row], since: float, until: float) -> str:
    period = {"since": since, "until": until}
    times = {key: iso_time(datetime.fromtimestamp(at, UTC)) for key, at in period.items()}
    return json.dumps({**times, "rows": [row.as_dict() for row in found]}, indent=2) + "\n"


def as_csv(found: list[Row]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["name", *_FIGURES, *(f"{label}_seconds" for label in LABELS)])
    for row in found:
        form, name = row.as_dict(), one_line(row.name)
        # A spreadsheet would compute a cell that starts like a formula.
        name = f"'{name}" if name.startswith(("=", "+", "-", "@")) else name
        writer.writerow([name, *(form[key] for key in _FIGURES), *form["seconds"].values()])
    return text.getvalue()


def as_table(found: list[Row], since: float, until: float, by: str | None) -> str:
    times = {"FAILED": "failed", "COULD NOT RUN": "could_not_run", "UNOBSERVED": "unobserved"}
    for label in ("retracted", MAINTENANCE):
        if any(row.time.seconds[label] for row in found):
            times[label.upper()] = label
    head = (one_line(by or "check").upper(), "UPTIME", "COVERAGE", "OUTAGES", "LONGEST", *times)
    lines = [
        (
            one_line(row.name, 200),
            percent(row.time.uptime),
            percent(row.time.coverage),
            f"{row.outages:,}",
            *map(_length, (row.longest_outage, *(row.time.seconds[k] for k in times.values()))),
        )
        for row in found
    ]
    return f"From {local_time(since)} to {local_time(until)}\n\n{columns([head, *lines])}"


def _length(seconds: float) -> str:
    return roughly(seconds) if seconds else "-"
