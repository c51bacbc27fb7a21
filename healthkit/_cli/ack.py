import sqlite3

import click

from healthkit._alerts.routing import Router
from healthkit._cli.mute import chosen_names, reason, subject
from healthkit._cli.shared import with_paths, with_selector
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector
from healthkit._store import alert_states, ledger, routes, silences
from healthkit._store.database import read_store, write_store
from healthkit._store.routes import Orphan
from healthkit._system import clock


@click.command("ack", epilog="Example: healthkit ack box --why 'on my way'")
@with_selector
@click.option("--all", "everything", is_flag=True, help="Every check.")
@click.option("--why", type=reason, default="", help="Shown by status and explain.")
@with_paths
def command(paths: Paths, selector: Selector, everything: bool, why: str) -> None:
    """Acknowledge an outage, and stop its reminders.

    It lasts until the check's next event. It also drops the check's waiting notifications that no
    notifier matches any more.
    """
    stranded = _stranded(paths)
    about = {orphan.message.result.check for orphan in stranded}
    names, now = chosen_names(paths, selector, everything, also=about), clock.now()
    chosen = set(names)
    given_up = [orphan for orphan in stranded if orphan.message.result.check in chosen]

    def ack(db: sqlite3.Connection) -> list[str]:
        bad = [name for name, state in alert_states.load(db, names).items() if state.is_bad]
        for name in bad:
            silences.ack(db, name, now, why)
        routes.drop_reminders(db, bad)
        for orphan in given_up:
            ledger.settle(db, orphan.notifier, [orphan.message.id], "dropped", now)
        return bad

    if acked := write_store(paths.state, ack):
        click.echo(f"{subject(acked)} acked: no reminder until the next event")
    else:
        click.echo(f"{subject(names, 'has', 'have')} no announced outage to ack")
    if given_up:
        click.echo(f"Gave up {len(given_up):,} waiting message{'s' * (len(given_up) > 1)}.")
    paths.warn_if_a_daemon_is_elsewhere(names)


def _stranded(paths: Paths) -> list[Orphan]:
    try:
        return read_store(paths.state, Router(paths.load()).stranded)
    except ConfigError:
        return []
