"""The `healthkit` command. Each subcommand is a module here, imported only when it is used."""

import importlib
import io
import os
import sys

import click

from healthkit._cli.shared import offer_check_names
from healthkit._config.problems import ConfigError
from healthkit._model.text import did_you_mean, warn
from healthkit._model.version import VERSION
from healthkit._plugins.plugin import summary
from healthkit._store.database import StoreError
from healthkit._system.log import log_to_stderr

# A mistake in how healthkit was called says nothing about any subject: it could not run.
REFUSED = 3
SECTIONS = {
    "Run checks": ("run", "serve", "status", "recheck", "check"),
    "Set up": ("init", "validate", "plugins", "schema", "completion"),
    "Watch scheduled jobs": ("wrap", "lock"),
    "Read and correct the history": ("history", "report", "explain", "retract"),
    "Notifications": ("mute", "unmute", "ack", "notify-test"),
    "Test the checks themselves": ("audit", "stress", "lint"),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        if ctx.resilient_parsing:  # the shell is asking for completions
            offer_check_names(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"there is no command {args[0]!r}{did_you_mean(args[0], names)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            rows = [(n.ljust(11), c.get_short_help_str(64)) for n, c in commands.items() if c]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Example: healthkit init && healthkit run",
)
@click.version_option(VERSION, message="healthkit %(version)s")
def cli() -> None:
    """Health checks that say ok or failed only on evidence, or else why they could not run."""


def run_command_line() -> int:
    """The exit code. Whatever is wrong with the call ends as a message, not a traceback."""
    _prepare_standard_streams()
    log_to_stderr()
    try:
        code = _dispatch()
        sys.stdout.flush()
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # as when `head` has seen enough
            warn(f"{error.filename or 'error'}: {error.strerror or error}")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        code = REFUSED
    return code


def _prepare_standard_streams() -> None:
    """One that is closed, as by `>&-`, becomes /dev/null, so that no file takes its place."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", closefd=False)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def _dispatch() -> int:
    try:
        return int(cli.main(prog_name="healthkit", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(sys.stderr)
    except click.Abort:
        warn("interrupted")
    except ConfigError as error:
        for problem in error.problems:
            warn(problem)
    except StoreError as error:
        warn(str(error))
    except OSError:
        raise
    except Exception as error:  # Python's own exit code, 1, would say "degraded"
        warn(f"internal error: {summary(error)}")
    return REFUSED
