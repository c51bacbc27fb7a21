"""Running a check alone and beside another command, and comparing."""

import asyncio
import math
import os
import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import click

from healthkit._config.plans import Plan
from healthkit._model.results import Fault, Result, State
from healthkit._model.text import one_line
from healthkit._model.values import Command, Duration
from healthkit._run.runner import Runner
from healthkit._system.process import Process
from healthkit._system.threads import cancel

_NO_DIFFERENCE, _ONLY_BESIDE, _UNKNOWN = 0, 2, 3
_MOST_OUTPUT = 64 << 20


@dataclass
class Trial:
    runner: Runner
    plan: Plan
    other: Command
    jitter: float
    alone: list[Result] = field(default_factory=list)
    beside: list[Result] = field(default_factory=list)
    other_endings: Counter[str] = field(default_factory=Counter)

    async def run(self, times: int) -> None:
        """In turns, so that a fault that comes and goes with time strikes both sides alike."""
        for turn in range(1, times + 1):
            for side, results in (("alone", self.alone), ("beside", self.beside)):
                result = await (self._check(0) if results is self.alone else self._check_beside())
                results.append(result)
                print(f"{turn}/{times} {side}: {result.state} ({result.reason})", file=sys.stderr)
                if result.reason == "budget_spent":
                    return

    async def _check(self, delay: float) -> Result:
        await asyncio.sleep(delay)
        return (await self.runner.run(self.plan)).result

    async def _check_beside(self) -> Result:
        lead = random.uniform(-self.jitter, self.jitter)
        other = asyncio.create_task(self._run_other(max(-lead, 0)))
        try:
            result = await self._check(max(lead, 0))
            # A call that is killed halfway can leave things behind that spoil the next run alone.
            patience = Duration(self.plan.check.timeout)
            await asyncio.wait([other], timeout=patience + max(-lead, 0))
            if not other.done():
                self.other_endings[f"was ended, {patience} after the check"] += 1
            elif ending := other.result():
                self.other_endings[ending] += 1
            return result
        finally:
            await cancel({other})

    async def _run_other(self, delay: float) -> str:
        """How it ended, if not well."""
        await asyncio.sleep(delay)
        try:
            output = await Process(self.other, _MOST_OUTPUT).run(os.environb, Path.cwd(), None)
        except Fault as fault:
            if fault.reason in ("tool_missing", "local_error"):
                problem = f"--beside could not be started: {one_line(fault.message)}"
                raise click.ClickException(problem) from None
            return f"was cut short: {one_line(fault.message)}"
        return f"exited {output.exit_code}" if output.exit_code else ""


def conclude(trial: Trial, times: int) -> tuple[int, str]:
    check = trial.plan.check
    name = one_line(check.name, 200)
    # A run that its lock or budget kept from starting says nothing either way.
    alone, beside = ([r for r in side if r.attempts] for side in (trial.alone, trial.beside))
    if not _all_ok(alone):
        return _UNKNOWN, f"{name} goes wrong even alone; fix that first."
    if alone and not _all_ok(beside):
        lock = one_line(check.lock or "NAME", 200)
        first = "Run" if check.lock else 'Give it lock = "NAME", and run'
        fix = f"{first} the other calls with `healthkit lock {lock} -- COMMAND`."
        return _ONLY_BESIDE, f"{name} goes wrong only beside the other command. {fix}"
    if refused := [result for result in (*trial.alone, *trial.beside) if not result.attempts]:
        return _UNKNOWN, f"Not every run could be made: {refused[-1].message}."
    rate = math.ceil(100 * (1 - 0.05 ** (1 / times)))
    return _NO_DIFFERENCE, (
        f"{name} was ok every time. With 95% confidence, it goes wrong in under {rate}% of such "
        "runs."
    )


def _all_ok(results: list[Result]) -> bool:
    return all(result.state is State.OK for result in results)
