import sqlite3
from collections.abc import Collection

import click

from healthkit._cli.shared import duration, with_paths, with_selector
from healthkit._config.choosing import choose
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector, is_pattern
from healthkit._model.text import MESSAGE_BYTES, one_line, warn
from healthkit._model.values import Duration
from healthkit._store import history, routes, silences
from healthkit._store.database import read_store, write_store
from healthkit._system import clock
from healthkit._system.times import local_time

_MOST_NAMED = 10


def reason(text: str) -> str:
    """A click type, for `--why`."""
    if len(text.encode(errors="replace")) > MESSAGE_BYTES:
        raise ValueError(f"it has more than {MESSAGE_BYTES:,} bytes")
    return one_line(text)


@click.command("mute", epilog="Example: healthkit mute 'api-*' --for 2h --why 'moving racks'")
@with_selector
@click.option("--all", "everything", is_flag=True, help="Every check.")
@click.option("--for", "length", type=duration, required=True, help="How long, such as 2h.")
@click.option("--why", type=reason, default="", help="Shown by status and explain.")
@with_paths
def command(paths: Paths, selector: Selector, everything: bool, length: Duration, why: str) -> None:
    """Silence notifications and restarts for a while.

    The checks keep running. It takes effect at once, and an exact name works even while the
    configuration is broken.
    """
    if length <= 0:
        raise click.BadParameter("must be positive", param_hint="'--for'")
    names, now = chosen_names(paths, selector, everything), clock.now()

    def mute(db: sqlite3.Connection) -> None:
        silences.mute(db, names, now, now + length, why)
        routes.drop_reminders(db, names)

    write_store(paths.state, mute)
    paths.warn_if_a_daemon_is_elsewhere(names)
    click.echo(f"{subject(names)} muted for {length}, until {local_time(now + length)}")


def chosen_names(
    paths: Paths, selector: Selector, everything: bool = False, also: Collection[str] = ()
) -> list[str]:
    """The names in `also` count as checks, although the configuration may no longer have them."""
    if bool(selector) == everything:
        raise click.UsageError("choose checks by name, pattern or --label, or else give --all")
    if selector.names and not selector.labels and all(name in also for name in selector.names):
        return list(selector.names)
    try:
        config = paths.load()
    except ConfigError:
        recorded = read_store(paths.state, history.check_names)
        unknown = [name for name in selector.names if name not in recorded]
        are_exact = all(name.isprintable() and not is_pattern(name) for name in unknown)
        if selector.labels or everything or not are_exact:
            raise
        for name in unknown:
            warn(f"the configuration is broken, and the history has no check {name!r} so far")
        return list(selector.names)
    return list(dict.fromkeys([*choose(config, selector), *(also if everything else ())]))


def subject(names: list[str], one: str = "is", several: str = "are") -> str:
    """Such as `a, b and 3 more are`."""
    shown = ", ".join(one_line(name, 200) for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return f"{shown}{more} {one if len(names) == 1 else several}"
