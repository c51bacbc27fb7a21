import re
import sqlite3
from datetime import datetime

import click

from healthkit._cli import record
from healthkit._cli.shared import with_paths, with_selector
from healthkit._config.loading import Config
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Labelled, Selector
from healthkit._model.text import did_you_mean
from healthkit._store import history
from healthkit._store.database import read_store
from healthkit._system import clock
from healthkit._views import report
from healthkit._views.uptime import Uptime

_USUAL_PERIOD = 30 * 86400


def month(text: str) -> tuple[float, float]:
    """In local time. The month that is under way ends now."""
    found = re.fullmatch(r"(2\d{3})[-/](0?[1-9]|1[0-2])", text.strip())
    if not found:
        raise ValueError(f"{text!r} is not a month; write it as 2027-01")
    year, number = int(found[1]), int(found[2])
    start = datetime(year, number, 1).timestamp()
    end = datetime(year + number // 12, number % 12 + 1, 1).timestamp()
    return start, clock.now() if start < clock.now() < end else end


@click.command("report", epilog=f"{record.TIMES}\n\nExample: healthkit report --month 2027-01")
@with_selector
@click.option("--since", type=record.time, help="Default: 30 days before --until.")
@click.option("--until", type=record.end_time, help="Default: now.")
@click.option("--month", "whole_month", type=month, help="A calendar month, such as 2027-01.")
@click.option("--by", metavar="LABEL", help="One row for each value of this label.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="Default: table.",
)
@with_paths
def command(
    paths: Paths,
    selector: Selector,
    since: float | None,
    until: float | None,
    whole_month: tuple[float, float] | None,
    by: str | None,
    form: str,
) -> None:
    """Show uptime, coverage and outages for a period.

    Coverage is the share of the period in which a check's state was known. Uptime is the share of
    that time in which it worked.
    """
    if whole_month and (since is not None or until is not None):
        raise click.UsageError("--month cannot be combined with --since or --until")
    end = clock.now() if until is None else until
    start, end = whole_month or (end - _USUAL_PERIOD if since is None else since, end)
    record.validate_period(start, end)
    config = paths.load()

    def read(db: sqlite3.Connection) -> list[report.Row]:
        checks, uptime = _chosen(db, config, selector), Uptime(db, start, end)
        tallies = {name: uptime.tally(name, start, end) for name in checks}
        return report.rows(tallies, _groups(checks, by) if by else None)

    rows = read_store(paths.state, read)
    if form == "table":
        return click.echo(report.as_table(rows, start, end, by), nl=False)
    text = report.as_json(rows, start, end) if form == "json" else report.as_csv(rows)
    return click.echo(text.encode(), nl=False)


def _chosen(db: sqlite3.Connection, config: Config, selector: Selector) -> Labelled:
    """A check that is disabled, or only in the record, is reported when it is named."""
    checks: Labelled = {name: plan.check.labels for name, plan in config.plans.items()}
    if others := [name for name in selector.names if name not in checks]:
        known: Labelled = {**{name: {} for name in history.check_names(db)}, **config.labelled}
        checks = {**checks, **{name: known[name] for name in others if name in known}}
    return {name: checks[name] for name in selector.require(checks)}


def _groups(checks: Labelled, label: str) -> dict[str, str]:
    known = sorted({name for labels in checks.values() for name in labels})
    if label not in known:
        raise ConfigError(f"--by: no check has the label {label!r}{did_you_mean(label, known)}")
    return {name: labels.get(label, report.NO_VALUE) for name, labels in checks.items()}
