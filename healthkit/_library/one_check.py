"""Running one check from a program: no store, no notifier, no signal handler."""

import asyncio
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Any, TypeVar

from healthkit._config.plans import Plan, Planner
from healthkit._config.problems import Location
from healthkit._model.results import Result
from healthkit._plugins.catalog import Catalog
from healthkit._run.context import Runtime
from healthkit._run.runner import Runner
from healthkit._store.database import Store
from healthkit._system.threads import run_loop

T = TypeVar("T")

_NEED_A_CONFIGURATION = ("depends_on", "max_runs_per_day", "probe_targets")


def run_check(check: Mapping[str, Any], *, name: str = "check") -> Result:
    """Run one check, given as a dict of its keys, and return its result.

    Relative paths start at the working folder. Raises `ConfigError` if the table is wrong.
    """
    return run_blocking(run_check_async(check, name=name), "healthkit.run_check_async")


def run_blocking(work: Coroutine[Any, Any, T], instead: str) -> T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        work.close()
        raise RuntimeError(f"an event loop is running; use `await {instead}(...)`")
    return run_loop(work)


async def run_check_async(check: Mapping[str, Any], *, name: str = "check") -> Result:
    """The async form of `run_check`."""
    plan = plan_alone(Planner(Catalog()), check, name)
    store = Store(None)
    try:
        return (await Runner(Runtime(store)).run(plan)).result
    finally:
        store.close()


def plan_alone(planner: Planner, table: Mapping[str, Any], name: str) -> Plan:
    """The plan for a check that has no file around it."""
    location = Location("", ("checks", name))
    for key in table.keys() & _NEED_A_CONFIGURATION:
        (location / key).report("works only in a configuration file")
    plan = planner.plan(name, table, location, Path.cwd())
    location.raise_problems()
    assert plan
    return plan
