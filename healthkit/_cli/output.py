"""How `run`, `status` and `recheck` print their report, and the exit code that goes with it."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO, TypeVar

import click
import msgspec

from healthkit._alerts.silences import Silences
from healthkit._model.results import EXIT_CODES, WORKING, State, worst
from healthkit._system.files import replace_file
from healthkit._views import formats
from healthkit._views.formats import Pairs

T = TypeVar("T")


class Printer(msgspec.Struct):
    form: str
    output: Path | None
    allow_degraded: bool
    stdout: TextIO = msgspec.field(default_factory=lambda: sys.stdout)

    @property
    def passing(self) -> frozenset[State]:
        return WORKING if self.allow_degraded else frozenset({State.OK})

    @property
    def on_terminal(self) -> bool:
        return self.form == "table" and self.output is None and self.stdout.isatty()

    def print(self, pairs: Pairs, silences: Silences | None = None) -> None:
        """With `silences`, the report is that of `status`."""
        if self.on_terminal:
            from healthkit._views.terminal import print_table

            return print_table(formats.rows(pairs, silences), [r for _, r in pairs], self.stdout)
        text = formats.render(self.form, pairs, silences, allow_degraded=self.allow_degraded)
        if self.output:
            return _write(self.output, text.encode())
        # A program expects UTF-8, whatever the locale.
        return click.echo(text if self.form == "table" else text.encode(), self.stdout, nl=False)

    def exit_code(self, pairs: Pairs) -> int:
        state = worst(result.state for _, result in pairs)
        return 0 if state in self.passing else EXIT_CODES[state]


def with_printer(function: Callable[..., T]) -> Callable[..., T]:
    """Adds `--format`, `--output` and `--allow-degraded`, which the command gets as `printer`."""

    @click.option(
        "--format",
        "form",
        type=click.Choice(formats.NAMES),
        default="table",
        help="Default: table.",
    )
    @click.option(
        "--output",
        type=click.Path(path_type=Path, dir_okay=False, readable=False),
        help="Write the report to this file, atomically.",
    )
    @click.option("--allow-degraded", is_flag=True, help="Count degraded as passing, and exit 0.")
    @functools.wraps(function)
    def command(form: str, output: Path | None, allow_degraded: bool, **others: Any) -> T:
        return function(printer=Printer(form, output, allow_degraded), **others)

    return command


def _write(path: Path, data: bytes) -> None:
    try:
        # Renaming over a pipe, or over the file behind /dev/stdout, would destroy it.
        if str(path.parent) in ("/dev", "/dev/fd") or (path.exists() and not path.is_file()):
            with open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as stream:
                stream.write(data)
        else:
            replace_file(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
