"""Run a command, and judge what it prints."""

from dataclasses import dataclass, field
from pathlib import Path

import healthkit
from healthkit import Context, Kind, Output, Secret
from healthkit_plugins.starters import commented_out


@dataclass
class Options:
    command: healthkit.Command
    """A list of program and arguments, or a string for `sh -c`."""
    env: dict[str, Secret] = field(default_factory=dict)
    """Extra environment variables."""
    cwd: Path | None = None
    """The working directory. By default, the configuration's."""


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(needs_rule=True)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    return await context.run(options.command, env=options.env, cwd=options.cwd)


def starter() -> str:
    table = '[checks.docker]\nkind = "command"\ncommand = ["docker", "info"]\n'
    table += 'ok_if.contains = "Server Version"'
    return commented_out(
        "Any command, judged by what it prints: an exit code alone proves nothing.", table
    )
