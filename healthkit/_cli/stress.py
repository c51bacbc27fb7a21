import asyncio
import contextlib
import dataclasses
import math
import os
import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import click
import msgspec

from healthkit._cli.formats import columns
from healthkit._cli.shared import Places, duration, run_until_signalled, with_places
from healthkit._config.plans import Plan
from healthkit._engine.context import Surroundings
from healthkit._engine.once import select
from healthkit._engine.runner import Runner
from healthkit._model import Fault, Result
from healthkit._process import Process
from healthkit._store.database import Store
from healthkit._text import one_line, warn
from healthkit._threads import cancel
from healthkit._values import Command, Duration

_NO_DIFFERENCE, _ONLY_IN_COMPANY, _UNKNOWN = 0, 2, 3
_RIVAL_OUTPUT = 64 << 20


def shell_string(text: str) -> Command:
    return Command(text)


@click.command("stress", epilog="Example: healthkit stress ping --beside 'agent hello' --times 20")
@click.argument("name")
@click.option(
    "--beside",
    required=True,
    type=shell_string,
    metavar="COMMAND",
    help="The company: a shell string, started anew for each run.",
)
@click.option(
    "--times",
    type=click.IntRange(1, 100_000),
    default=10,
    metavar="N",
    help="Runs alone, and as many in company. Default: 10.",
)
@click.option(
    "--jitter",
    type=duration,
    default="20ms",
    help="Either starts up to this long before the other. Default: 20ms.",
)
@click.option("--target", help="Fill in {target}, for a check that has probe_targets.")
@with_places
def command(
    places: Places, name: str, beside: Command, times: int, jitter: float, target: str | None
) -> int:
    """Run a check alone and beside another command, and compare.

    It obeys the check's lock and max_runs_per_day. It does not retry, record, act or notify.

    The exit code is 0 if every run is ok, 2 if it goes wrong only in company, and 3 if it also
    does alone or the comparison could not be made.
    """
    [plan] = (each for each in select(places.load(), [name], target) if each.check.name == name)
    # A retry would hide the very fault that is looked for.
    plan = msgspec.structs.replace(plan, check=dataclasses.replace(plan.check, retries=0))
    if plan.kind.asks_model:
        warn(f"{name} asks a model, and is about to run {2 * times:,} times")
    with contextlib.closing(Store(places.state)) as store:
        trial = _Trial(Runner(Surroundings(store)), plan, beside, jitter)
        run_until_signalled(trial.run(times))
    code, conclusion = _conclude(trial, times)
    remarks = [
        f"The other command {ending}, in {count} of {len(trial.company)} runs."
        for ending, count in trial.rival_endings.items()
    ]
    click.echo("\n".join([_table(trial), *remarks, conclusion]))
    return code


@dataclass
class _Trial:
    runner: Runner
    plan: Plan
    rival: Command
    jitter: float
    alone: list[Result] = field(default_factory=list)
    company: list[Result] = field(default_factory=list)
    rival_endings: Counter[str] = field(default_factory=Counter)

    async def run(self, times: int) -> None:
        """In turns, so that a fault that comes and goes with time strikes both sides alike."""
        for turn in range(1, times + 1):
            for side, results in (("alone", self.alone), ("in company", self.company)):
                result = await (self._check(0) if results is self.alone else self._in_company())
                results.append(result)
                print(f"{turn}/{times} {side}: {result.state} ({result.reason})", file=sys.stderr)
                if result.reason == "budget_spent":
                    return

    async def _check(self, delay: float) -> Result:
        await asyncio.sleep(delay)
        return (await self.runner.run(self.plan)).result

    async def _in_company(self) -> Result:
        lead = random.uniform(-self.jitter, self.jitter)
        rival = asyncio.create_task(self._run_rival(max(-lead, 0)))
        try:
            result = await self._check(max(lead, 0))
            # A call that is killed halfway can leave things behind that spoil the next run alone.
            patience = Duration(self.plan.check.timeout)
            await asyncio.wait([rival], timeout=patience + max(-lead, 0))
            if not rival.done():
                self.rival_endings[f"was ended, {patience} after the check"] += 1
            elif ending := rival.result():
                self.rival_endings[ending] += 1
            return result
        finally:
            await cancel({rival})

    async def _run_rival(self, delay: float) -> str:
        """How it ended, if not well."""
        await asyncio.sleep(delay)
        try:
            output = await Process(self.rival, _RIVAL_OUTPUT).run(os.environb, Path.cwd(), None)
        except Fault as fault:
            if fault.reason in ("tool_missing", "local_error"):
                problem = f"--beside could not be started: {one_line(fault.message)}"
                raise click.ClickException(problem) from None
            return f"was cut short: {one_line(fault.message)}"
        return f"exited {output.exit_code}" if output.exit_code else ""


def _table(trial: _Trial) -> str:
    sides = [Counter((r.state, r.reason) for r in side) for side in (trial.alone, trial.company)]
    examples = {(r.state, r.reason): r.message for r in (*trial.alone, *trial.company)}
    rows = [
        (*key, *(f"{side[key]} of {side.total()}" for side in sides), message)
        for key, message in examples.items()
    ]
    return columns([("STATE", "REASON", "ALONE", "IN COMPANY", "LAST MESSAGE"), *rows])


def _conclude(trial: _Trial, times: int) -> tuple[int, str]:
    check = trial.plan.check
    name = one_line(check.name, 200)
    # A run that its lock or budget kept from starting says nothing either way.
    alone, company = ([r for r in side if r.attempts] for side in (trial.alone, trial.company))
    if not all(alone):
        return _UNKNOWN, f"{name} goes wrong even alone; mend that first."
    if alone and not all(company):
        lock = one_line(check.lock or "NAME", 200)
        first = "Run" if check.lock else 'Give it lock = "NAME", and run'
        mend = f"{first} the other calls with `healthkit lock {lock} -- COMMAND`."
        return _ONLY_IN_COMPANY, f"{name} goes wrong only in company. {mend}"
    if refused := [result for result in (*trial.alone, *trial.company) if not result.attempts]:
        return _UNKNOWN, f"Not every run could be made: {refused[-1].message}."
    rate = math.ceil(100 * (1 - 0.05 ** (1 / times)))
    return _NO_DIFFERENCE, (
        f"{name} was ok every time. With 95% confidence, it goes wrong in under {rate}% of such "
        "runs in company."
    )
