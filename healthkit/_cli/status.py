import click

from healthkit._alerts.silences import load_silences
from healthkit._cli.output import Printer, with_printer
from healthkit._cli.shared import with_paths, with_selector
from healthkit._config.choosing import choose
from healthkit._config.paths import Paths
from healthkit._config.selector import Selector
from healthkit._store.database import read_store
from healthkit._views.current import load_statuses


@click.command("status", epilog="Example: healthkit status -l team=pay")
@with_selector
@with_printer
@with_paths
def command(paths: Paths, selector: Selector, printer: Printer) -> int:
    """Show each check's current state, without running it.

    The exit code is the worst state: 0 ok, 1 degraded, 2 failed, 3 could not run.
    """
    config = paths.load()
    plans = [config.plans[name] for name in choose(config, selector)]
    statuses, silences = read_store(
        paths.state,
        lambda db: (load_statuses(db, paths.state, plans), load_silences(db, config.maintenance)),
    )
    pairs = [(status, status.current()) for status in statuses]
    printer.print(pairs, silences)
    return printer.exit_code(pairs)
