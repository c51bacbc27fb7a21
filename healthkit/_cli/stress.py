import contextlib
import dataclasses
from collections import Counter

import click
import msgspec

from healthkit._cli.shared import duration, run_until_signalled, with_paths
from healthkit._config.choosing import select
from healthkit._config.paths import Paths
from healthkit._config.selector import Selector
from healthkit._model.text import warn
from healthkit._model.values import Command
from healthkit._run.context import Runtime
from healthkit._run.runner import Runner
from healthkit._store.database import Store
from healthkit._trials.stress import Trial, conclude
from healthkit._views.formats import columns


def shell_string(text: str) -> Command:
    return Command(text)


@click.command("stress", epilog="Example: healthkit stress ping --beside 'agent hello' --times 20")
@click.argument("name")
@click.option(
    "--beside",
    required=True,
    type=shell_string,
    metavar="COMMAND",
    help="The other command: a shell string, started anew for each run.",
)
@click.option(
    "--times",
    type=click.IntRange(1, 100_000),
    default=10,
    metavar="N",
    help="Runs alone, and as many beside it. Default: 10.",
)
@click.option(
    "--jitter",
    type=duration,
    default="20ms",
    help="Either starts up to this long before the other. Default: 20ms.",
)
@click.option("--target", help="Fill in {target}, for a check that has probe_targets.")
@with_paths
def command(
    paths: Paths, name: str, beside: Command, times: int, jitter: float, target: str | None
) -> int:
    """Run a check alone and beside another command, and compare.

    It obeys the check's lock and max_runs_per_day. It does not retry, run dependencies, record or
    notify.

    The exit code is 0 if every run is ok, 2 if it goes wrong only beside the other command, and 3
    if it also does alone or the comparison could not be made.
    """
    [plan] = (
        each for each in select(paths.load(), Selector((name,)), target) if each.check.name == name
    )
    # A retry would hide the very fault that is looked for.
    plan = msgspec.structs.replace(plan, check=dataclasses.replace(plan.check, retries=0))
    if plan.kind.asks_model:
        warn(f"{name} calls a model, and is about to run {2 * times:,} times")
    with contextlib.closing(Store(paths.state)) as store:
        trial = Trial(Runner(Runtime(store)), plan, beside, jitter)
        run_until_signalled(trial.run(times))
    code, conclusion = conclude(trial, times)
    remarks = [
        f"The other command {ending}, in {count} of {len(trial.beside)} runs."
        for ending, count in trial.other_endings.items()
    ]
    click.echo("\n".join([_table(trial), *remarks, conclusion]))
    return code


def _table(trial: Trial) -> str:
    sides = [Counter((r.state, r.reason) for r in side) for side in (trial.alone, trial.beside)]
    examples = {(r.state, r.reason): r.message for r in (*trial.alone, *trial.beside)}
    rows = [
        (*key, *(f"{side[key]} of {side.total()}" for side in sides), message)
        for key, message in examples.items()
    ]
    return columns([("STATE", "REASON", "ALONE", "BESIDE", "LAST MESSAGE"), *rows])
