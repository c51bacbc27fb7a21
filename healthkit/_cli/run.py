import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from healthkit._cli.output import Printer, with_printer
from healthkit._cli.shared import duration, run_until_signalled, with_paths, with_selector
from healthkit._config.choosing import select
from healthkit._config.paths import Paths
from healthkit._config.plans import Plan
from healthkit._config.selector import Selector
from healthkit._monitor.engine import Engine
from healthkit._monitor.once import run_once
from healthkit._monitor.waiting import run_until_passing
from healthkit._run.admission import raise_descriptor_limit
from healthkit._run.status import Status
from healthkit._system.log import printing_in_background


@click.command("run", epilog="Example: healthkit run claude-login box --format json")
@with_selector
@with_printer
@click.option("--act", is_flag=True, help="Also restart, capture and notify, as serve does.")
@click.option("--due", is_flag=True, help="With --act: run only checks whose interval has passed.")
@click.option("--wait", type=duration, help="Repeat until all pass, for at most this long.")
@click.option("--stable-for", type=duration, help="Pass only once all have passed for this long.")
@click.option("--target", help="Fill in {target}, for a check that has probe_targets.")
@with_paths
def command(
    paths: Paths,
    selector: Selector,
    printer: Printer,
    act: bool,
    due: bool,
    wait: float | None,
    stable_for: float | None,
    target: str | None,
) -> int:
    """Run checks once, with their dependencies.

    The exit code is the worst state: 0 ok, 1 degraded, 2 failed, 3 could not run. With --act, a
    check that calls a model runs only when due, unless you give its exact name.
    """
    if due and not act:
        raise click.UsageError("--due needs --act, since a run by hand keeps no schedule")
    if wait is not None and (stable_for or 0) > wait:
        raise click.UsageError("--stable-for is longer than --wait, so it could never pass")
    raise_descriptor_limit()
    config = paths.load()
    plans = select(config, selector, target)
    paths.warn_if_a_daemon_is_elsewhere(plan.check.name for plan in plans)

    def is_due(status: Status) -> bool:
        is_paid = status.plan.kind.asks_model and status.plan.check.name not in selector.names
        keeps_interval = due or (act and is_paid)
        return status.is_due() if keeps_interval else True

    async def run_and_report(engine: Engine) -> int:
        await engine.configure(config)
        with _stdout_kept_clear(), _progress(plans, printer.on_terminal) as on_done:
            statuses = await run_until_passing(
                lambda plans: run_once(engine, plans, on_done, is_due),
                plans,
                printer.passing,
                wait or 0,
                stable_for or 0,
            )
        pairs = [(status, status.last()) for status in statuses]
        # Alerts must not wait for a pipe that nobody reads.
        cannot_block = printer.on_terminal or (printer.output and printer.output.is_file())
        prints_first = cannot_block or not act
        try:
            if prints_first:
                printer.print(pairs)
        finally:
            with _stdout_kept_clear():
                await engine.finish()
        if not prints_first:
            printer.print(pairs)
        return printer.exit_code(pairs)

    unattended = act and not os.isatty(2)
    with (
        printing_in_background() if unattended else contextlib.nullcontext(),
        contextlib.closing(_engine(paths.state, act)) as engine,
    ):
        return run_until_signalled(run_and_report(engine))


def _engine(state_folder: Path, act: bool) -> Engine:
    if not act:
        return Engine(state_folder)
    from healthkit._monitor.acting import ActingEngine

    return ActingEngine(state_folder)


@contextlib.contextmanager
def _stdout_kept_clear() -> Iterator[None]:
    """What a plugin's own child process prints goes to stderr, and not into the report."""
    stdout = os.dup(1)
    try:
        with contextlib.suppress(OSError):  # stderr is closed
            os.dup2(2, 1)
        yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


@contextlib.contextmanager
def _progress(plans: list[Plan], on_terminal: bool) -> Iterator[Callable[[Status], None]]:
    if on_terminal:
        from healthkit._views.terminal import live_progress

        with live_progress([plan.check.name for plan in plans]) as show:
            yield lambda status: show(status.last())
    else:
        yield lambda status: None
