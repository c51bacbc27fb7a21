"""What the commands that read the record have in common: its names, times and colours."""

import sqlite3
import sys

import click

from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._model.results import State
from healthkit._model.text import did_you_mean
from healthkit._store import activity
from healthkit._store.history import check_names
from healthkit._system.times import local_time, parse_time

TIMES = (
    "A time is ISO 8601 (2027-01-05T10:00:00Z), a duration ago (2h), or now. Without a zone it is "
    "this machine's local time."
)


def time(text: str) -> float:
    """A click type, like `duration`."""
    return parse_time(text)


def end_time(text: str) -> float:
    """A date alone takes in that whole day."""
    return parse_time(text, end_of_day=True)


end_time.__name__ = "time"  # click shows the name in the help


def validate_period(since: float | None, until: float | None) -> None:
    if since is not None and until is not None and since > until:
        raise click.UsageError(
            f"--since ({local_time(since)}) is after --until ({local_time(until)})"
        )


def validate_name(db: sqlite3.Connection, paths: Paths, name: str) -> None:
    """A name must be in the record or, only failing that, in the configuration."""
    known = check_names(db)
    if name in known:
        return
    known += activity.check_names(db)
    try:
        config = paths.load()
        known += [*config.plans, *config.target_checks]
    except ConfigError:
        pass
    if name not in known:
        nearest = did_you_mean(name, sorted(set(known)))
        raise ConfigError(f"the history in {paths.state} has no check {name!r}{nearest}")


def print_lines(lines: list[tuple[str, str]]) -> None:
    """Each line comes with the state in it, if any, which gets its colour on a terminal."""
    if not (sys.stdout and sys.stdout.isatty()):
        return click.echo("".join(f"{line}\n" for line, _ in lines), nl=False)
    from rich.console import Console
    from rich.text import Text

    from healthkit._views.terminal import STYLES

    texts = []
    for line, state in lines:
        texts.append(text := Text(line))
        if state in STYLES:
            text.stylize(STYLES[State(state)], line.index(state), line.index(state) + len(state))
        elif state:
            text.stylize("dim")
    return Console().print(Text("\n").join(texts), soft_wrap=True)
