import contextlib

import click

from healthkit._alerts.silences import Silences
from healthkit._cli.mute import chosen_names, subject
from healthkit._cli.shared import with_paths, with_selector
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector
from healthkit._model.text import warn
from healthkit._store import silences
from healthkit._store.database import read_store, write_store
from healthkit._system import clock


@click.command("unmute", epilog="Example: healthkit unmute box")
@with_selector
@click.option("--all", "everything", is_flag=True, help="Every check.")
@with_paths
def command(paths: Paths, selector: Selector, everything: bool) -> None:
    """End a mute early.

    If a check's state has changed meanwhile, its next run sends the alert.
    """
    now = clock.now()
    muted = read_store(paths.state, lambda db: silences.mutes(db, now))
    names = chosen_names(paths, selector, everything, also=muted)
    if ended := [name for name in names if name in muted]:
        write_store(paths.state, lambda db: silences.unmute(db, ended, now))
        click.echo(f"{subject(ended)} no longer muted")
    else:
        click.echo(f"{subject(names, 'was', 'were')} not muted")
    paths.warn_if_a_daemon_is_elsewhere(names)
    with contextlib.suppress(ConfigError):
        if held := list(filter(Silences(paths.load().maintenance).muted, names)):
            warn(f"{subject(held)} in a [maintenance] window, which only an edit ends early")
