"""Asking a model through a CLI, in a fresh folder, and judging whether a reply came."""

import dataclasses
import functools
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Output, Secret, Verdict
from healthkit_plugins.clis.preset import Ping, Preset
from healthkit_plugins.clis.reading import Printed, cause, unexplained
from healthkit_plugins.clis.scratch import fresh_folder

PING = "Reply with exactly one word: ok"
# Without a system prompt of ours, these CLIs send their own, which is that of an agent.
_PLAIN_SYSTEM = "Answer the message as it asks. You have no tools."
ANY_COMMAND = Preset(arguments=[], how_to_log_in="log in again", ping=Ping(model_flags=[]))


class CliRun(NamedTuple):
    """The `details` of an output whose text is a model's reply."""

    printed: Output
    changed: list[str]
    """The files that it wrote in its working folder."""


async def ask(
    preset: Preset,
    check: Check,
    context: Context,
    *,
    executable: str | None,
    args: list[str],
    env: Mapping[str, Secret],
    model: str | None,
    prompt: str | None = None,
    system: str | None = None,
) -> Output:
    """Send a prompt, by default the one-word ping."""
    assert preset.ping
    values = {
        "prompt": _as_text(prompt or PING),
        "system": system or (_PLAIN_SYSTEM if prompt else PING),
    }
    files = healthkit.fill(preset.ping.files, values)
    with fresh_folder(files) as fresh:
        values["folder"] = str(fresh)
        arguments = healthkit.fill(preset.arguments, values)
        choice = [preset.ping.model_flags[0], model] if model else []
        command = healthkit.Command([executable or preset.name, *arguments, *choice, *args])
        own = healthkit.fill(preset.environment, values)
        return await _run(preset, command, check, context, {**own, **env}, fresh)


async def ask_command(
    command: healthkit.Command, check: Check, context: Context, env: Mapping[str, Secret]
) -> Output:
    """Run a user's own command, whose stdout is the reply."""
    with fresh_folder({}) as fresh:
        return await _run(ANY_COMMAND, command, check, context, env, fresh)


def _as_text(prompt: str) -> str:
    """A leading space keeps a prompt from being taken for a flag or a subcommand."""
    return f" {prompt}" if re.match(r"-|[a-z-]+\Z", prompt) else prompt


def _anchored(command: healthkit.Command, folder: Path) -> healthkit.Command:
    """The command, with a relative path to its program starting at `folder`."""
    if command.script:
        relative = re.match(r"""["']?[\w.-]+/""", command.script.lstrip())
        start = shlex.quote(f"{folder.absolute()}/") if relative else ""
        return healthkit.Command(start + command.script.lstrip())
    program, *arguments = command.argv
    if "/" in program:
        program = str(folder.absolute() / os.path.expanduser(program))
    return healthkit.Command([program, *arguments])


def _contents(folder: Path) -> set[tuple[str, int]]:
    """What stands in the top two levels, which is as deep as a preset's files go."""
    paths = [*folder.glob("*"), *folder.glob("*/*")]
    return {(str(path.relative_to(folder)), path.lstat().st_mtime_ns) for path in paths}


async def _run(
    preset: Preset,
    command: healthkit.Command,
    check: Check,
    context: Context,
    env: Mapping[str, str | Secret | None],
    fresh: Path,
) -> Output:
    assert preset.ping
    before = _contents(fresh)
    output = await context.run(
        _anchored(command, check.folder),
        env={"PWD": str(fresh), **env},
        cwd=fresh,
        on_timeout=functools.partial(_printed_so_far, preset, check),
    )
    changed = sorted({name for name, _ in before ^ _contents(fresh)})
    printed = Printed(output)
    numbers = {name: printed.number(place) for name, place in preset.ping.measurements.items()}
    return Output(
        _reply_in(preset, printed) or "",
        measurements={name: number for name, number in numbers.items() if number is not None},
        details=CliRun(output, changed),
    )


def _reply_in(preset: Preset, printed: Printed) -> str | None:
    """None if the CLI did not get to the end of a reply."""
    field = preset.ping.reply if preset.ping else None
    if printed.output.exit_code or (field and printed.pick(field) is None):
        return None
    return "\n".join(printed.texts(field)) if field else printed.output.stdout


def _printed_so_far(preset: Preset, check: Check, output: Output) -> Output:
    """What counts at a timeout. Rules are about the reply, so of the rest only a cause is kept."""
    printed = Printed(output)
    known = cause(preset, printed, check)
    return Output(_reply_in(preset, printed) or "", known.message if known else "")


def side_effect(preset: Preset, run: CliRun) -> str | None:
    """What the CLI did besides replying, as a message."""
    did = Printed(run.printed).texts(preset.ping.side_effect if preset.ping else None)
    if run.changed:
        did = [f"a change to {', '.join(run.changed[:5])} in its working folder"]
    return f"{run.printed.program} did more than reply: {did[0]}" if did else None


def why_no_reply(preset: Preset, check: Check, output: Output, run: CliRun) -> Verdict | None:
    """None if the text is from a model. Some CLIs exit 0 with a notice in its place."""
    printed = Printed(run.printed)
    reply = _reply_in(preset, printed)
    if reply is not None and output.measurements.get("output_tokens"):
        return None
    notice = healthkit.recognise(check, Output(reply), only=True) if reply else None
    if reply and reply.strip() and not notice:
        return None
    verdict = cause(preset, printed, check)
    if verdict is None and reply is not None and not notice:
        return None  # a reply that is complete and empty, which the rules will miss
    verdict = verdict or unexplained(f"{run.printed.program} gave no reply", printed, preset.error)
    return dataclasses.replace(verdict, final=True)
