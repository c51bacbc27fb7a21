"""What several commands have in common: flags, and how they run."""

import asyncio
import contextlib
import functools
import signal
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import click

from healthkit._config.loading import names_in
from healthkit._config.paths import Paths, config_path
from healthkit._config.problems import ConfigError
from healthkit._config.selector import Selector
from healthkit._model.values import Duration
from healthkit._system.threads import run_loop

T = TypeVar("T")


def with_paths(function: Callable[..., T]) -> Callable[..., T]:
    """Adds `--config` and `--state-dir`, which the command gets as `paths`."""

    @click.option(
        "--config",
        type=click.Path(path_type=Path, readable=False),
        envvar="HEALTHKIT_CONFIG",
        help="A TOML file or a folder of them. Default: $HEALTHKIT_CONFIG, ./healthkit.toml, then "
        "your config folder.",
    )
    @click.option(
        "--state-dir",
        type=click.Path(path_type=Path, readable=False),
        envvar="HEALTHKIT_STATE_DIR",
        help="The state folder. Default: $HEALTHKIT_STATE_DIR, then a folder for this "
        "configuration in your state folder.",
    )
    @functools.wraps(function)
    def command(config: Path | None, state_dir: Path | None, **others: Any) -> T:
        return function(paths=Paths(config, state_dir), **others)

    return command


def with_selector(function: Callable[..., T]) -> Callable[..., T]:
    """Adds names or patterns and `--label`, which the command gets as `selector`."""

    @click.argument("names", nargs=-1, metavar="[CHECK]...")
    @click.option(
        "--label",
        "-l",
        "labels",
        multiple=True,
        metavar="NAME=VALUE",
        help="Only checks with this label. A CHECK is a name or a pattern, such as 'api-*'.",
    )
    @functools.wraps(function)
    def command(names: tuple[str, ...], labels: tuple[str, ...], **others: Any) -> T:
        return function(selector=Selector.from_flags(names, labels), **others)

    return command


def offer_check_names(command: click.Command) -> None:
    """Complete a command's NAME from the configuration, without loading any plugin."""
    section = {"notify-test": "notify", "plugins": None, "lock": None}.get(
        command.name or "", "checks"
    )

    def names(context: click.Context, _: click.Parameter, start: str) -> list[str]:
        try:
            found = names_in(config_path(context.params.get("config")), section or "")
        except ConfigError:
            return []
        return [name for name in found if name.startswith(start)]

    for parameter in command.params if section else ():
        if parameter.name in ("name", "names"):
            parameter._custom_shell_complete = names


def duration(text: str) -> Duration:
    """A click type: its name is shown in the help, and its ValueError as the complaint."""
    return Duration(text)


def run_until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """Run checks with stdout kept for the report. A signal ends their processes, then us."""

    async def main() -> T:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        with contextlib.redirect_stdout(sys.stderr):
            return run_loop(main())
    except asyncio.CancelledError:
        raise click.Abort from None


def with_job(function: Callable[..., T]) -> Callable[..., T]:
    """Adds `--hold` and the command line, which the command gets as `hold` and `argv`."""
    hold = click.option(
        "--hold",
        type=duration,
        help="Release the lock after this long, so that the check can run.",
    )
    return hold(click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND...")(function))
