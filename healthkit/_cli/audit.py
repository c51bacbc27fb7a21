from collections import Counter

import click

from healthkit._cli.shared import run_until_signalled, with_paths, with_selector
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector
from healthkit._trials.audit import LOOSE, UNJUDGED, audit_all


@click.command("audit", epilog="Example: healthkit audit 'api-*' --label team=pay")
@with_selector
@with_paths
def command(paths: Paths, selector: Selector) -> int:
    """Find rules that a misleading output would pass.

    It runs nothing, and tries the rules on silence, a login notice, help text, an error page and
    an echo of the command.

    The exit code is 1 if one of them would pass.
    """
    config = paths.load()
    plans = config.plans | {name: each.sample for name, each in config.target_checks.items()}
    labelled = {**config.labelled, **{name: plan.check.labels for name, plan in plans.items()}}
    chosen = [plans[name] for name in selector.require(labelled) if name in plans]
    if not chosen:
        raise ConfigError(f"{selector} has enabled = false")
    reports = run_until_signalled(audit_all(chosen))
    for _, text in reports:
        click.echo(text)
    counts = Counter(outcome for outcome, _ in reports)
    click.echo("\n" + ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()))
    return 1 if counts[LOOSE] else 3 if counts[UNJUDGED] else 0
