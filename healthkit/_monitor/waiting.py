"""`run --wait`: repeating checks until all of them pass, and have done so for long enough."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable, Set

from healthkit._config.plans import Plan
from healthkit._model.results import State
from healthkit._run.status import Status

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 5.0
_RUNS_WHILE_STABLE = 10


async def run_until_passing(
    run: Callable[[list[Plan]], Awaitable[list[Status]]],
    plans: list[Plan],
    passing: Set[State],
    wait: float,
    stable_for: float,
) -> list[Status]:
    """Each round runs every check again, except one that asks a model and has passed."""
    deadline, pause = time.monotonic() + wait, _FIRST_PAUSE
    statuses: dict[str, Status] = {}
    last_bad: dict[str, Status] = {}
    passing_since = None
    while True:
        began = time.monotonic()
        statuses |= {status.plan.check.name: status for status in await run(plans)}
        now = time.monotonic()
        bad = {name: each for name, each in statuses.items() if each.last().state not in passing}
        last_bad |= {name: copy.copy(each) for name, each in bad.items()}
        passing_since = None if bad else passing_since or now
        if passing_since and (not stable_for or began - passing_since >= stable_for):
            return list(statuses.values())
        if last_bad and now >= deadline:
            return list((statuses | (last_bad if stable_for else {})).values())
        if passing_since:
            step = min(max(stable_for / _RUNS_WHILE_STABLE, _FIRST_PAUSE), _LONGEST_PAUSE)
            await asyncio.sleep(min(step, passing_since + stable_for - now))
        else:
            await asyncio.sleep(min(pause, deadline - now))
            pause = min(pause * 2, _LONGEST_PAUSE)
        plans = [
            status.plan
            for status in statuses.values()
            if not (status.plan.kind.asks_model and status.current().state in passing)
        ]
