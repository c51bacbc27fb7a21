"""Run a command for each event, with the event's JSON on its stdin."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import healthkit
from healthkit import Context, Secret


@dataclass
class Options:
    command: healthkit.Command
    """A list of program and arguments, or a string for `sh -c`. Exit 0 means delivered."""
    env: dict[str, Secret] = field(default_factory=dict)
    """Extra environment variables."""
    cwd: Path | None = None
    """The working directory. By default, the configuration's."""


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    line = json.dumps(message.as_dict()) + "\n"
    output = await context.run(
        options.command, env=options.env, cwd=options.cwd, stdin=line, leave_running=True
    )
    if output.exit_code:
        said = output.stderr.strip() or output.stdout.strip() or "it printed nothing"
        raise healthkit.Undelivered(f"{options.command.program} exited {output.exit_code}: {said}")
    # A tool can answer with its help or a login notice, and exit 0. An echo of ours is neither.
    printed, result = output.stdout + output.stderr, message.result
    repeats = any(ours in printed for ours in (message.id, result.message, result.reason))
    seen = None if repeats else context.recognise(output, only=True)
    if seen and seen.reason in ("usage_error", "logged_out"):
        raise healthkit.Undelivered(seen.message, lost=True)
