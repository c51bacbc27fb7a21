import contextlib
import time

import click
from msgspec.structs import replace

from healthkit._cli.output import Printer, with_printer
from healthkit._cli.shared import with_paths, with_selector
from healthkit._config.choosing import choose
from healthkit._config.daemons import has_daemon
from healthkit._config.paths import Paths
from healthkit._config.plans import Plan
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector
from healthkit._run.status import Status
from healthkit._store import rechecks
from healthkit._store.database import Store, StoreError
from healthkit._store.results import Latest
from healthkit._system import clock

_POLL_SECONDS = 0.1
# A run may first wait for a restart of its subject.
_SLACK_SECONDS = 900.0


@click.command("recheck", epilog="Example: healthkit recheck claude-login")
@with_selector
@with_printer
@with_paths
def command(paths: Paths, selector: Selector, printer: Printer) -> int:
    """Make the daemon run checks now.

    Output and exit code are as for `run`, but the results count for alerts, dependencies and
    metrics.
    """
    if not selector:
        raise click.UsageError("choose checks by name, pattern or --label")
    config = paths.load()
    plans = [config.plans[name] for name in choose(config, selector)]
    if not has_daemon(paths.state):
        paths.warn_if_a_daemon_is_elsewhere(plan.check.name for plan in plans)
        raise ConfigError(f"no `healthkit serve` is using {paths.state}; try `healthkit run --act`")
    answers = _ask(paths, plans)
    pairs = []
    for plan in plans:
        if (latest := answers[plan.check.name]) is None:
            raise ConfigError(f"the daemon has no check {plan.check.name!r}; reload it with SIGHUP")
        pairs.append((Status(plan, replace(latest, fingerprint=plan.fingerprint)), latest.result))
    printer.print(pairs)
    return printer.exit_code(pairs)


def _ask(paths: Paths, plans: list[Plan]) -> dict[str, Latest | None]:
    names, began = [plan.check.name for plan in plans], time.monotonic()
    longest_run = max(plan.lifetime - 2 * plan.check.interval for plan in plans)
    with contextlib.closing(Store(paths.state)) as store:
        ids = store.write(lambda db: rechecks.ask(db, names, clock.now()))
        try:
            while True:
                time.sleep(_POLL_SECONDS)
                taken, answers = store.read(lambda db: rechecks.progress(db, ids))
                if len(answers) == len(names):
                    return answers
                if not has_daemon(paths.state):
                    raise ConfigError("the daemon stopped before the checks had run")
                waited = time.monotonic() - began
                if not taken and waited > rechecks.TAKEN_WITHIN_SECONDS:
                    raise ConfigError("the daemon does not answer; if it is an old one, restart it")
                if waited > 2 * longest_run + _SLACK_SECONDS:
                    raise ConfigError("the daemon has given no result; see its log")
        finally:
            with contextlib.suppress(StoreError):
                store.write(lambda db: rechecks.withdraw(db, ids))
