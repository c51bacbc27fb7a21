"""Asking a model through a CLI, in a fresh folder, and reading its reply."""

import dataclasses
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import healthkit
from healthkit_plugins.clis.preset import Ping, Preset, load
from healthkit_plugins.clis.reading import Printed, cause, unexplained
from healthkit_plugins.clis.scratch import fill, fresh_folder

_ONE_WORD = "Reply with exactly one word: ok"
# Without a system prompt of ours, these CLIs send their own, which is that of an agent.
_PLAIN_SYSTEM = "Answer the message as it asks. You have no tools."
_ANY_COMMAND = Preset(arguments=[], how_to_log_in="log in again", ping=Ping(model_flags=[]))


@dataclass(frozen=True)
class Reply:
    """What a model said through a CLI."""

    text: str
    measurements: dict[str, float] = field(default_factory=dict)
    side_effect: str | None = None
    """What the CLI did besides replying, as a message."""
    verdict: healthkit.Verdict | None = None
    """Set if the CLI ended without a reply and named no cause. It carries its own state."""


async def ask(
    tool: str,
    context: healthkit.Context,
    *,
    executable: str | None,
    args: list[str],
    env: Mapping[str, healthkit.Secret],
    model: str | None,
    prompt: str | None,
    system: str | None,
    folder: Path = Path(),
) -> Reply:
    """Send a prompt, by default the one-word ping. A relative `executable` starts at `folder`.

    Raises `Fault` if there is no reply and the CLI says why.
    """
    preset = load(tool)
    assert preset.ping
    values = {
        "prompt": _as_text(prompt or _ONE_WORD),
        "system": system or (_PLAIN_SYSTEM if prompt else _ONE_WORD),
    }
    files = {name: fill(text, values) for name, text in preset.ping.files.items()}
    with fresh_folder(files) as fresh:
        values["folder"] = str(fresh)
        arguments = [fill(argument, values) for argument in preset.arguments]
        choice = [preset.ping.model_flags[0], model] if model else []
        command = healthkit.Command([executable or tool, *arguments, *choice, *args])
        own = {name: text and fill(text, values) for name, text in preset.environment.items()}
        return await _run(preset, _anchored(command, folder), context, {**own, **env}, fresh)


async def ask_command(
    command: healthkit.Command,
    context: healthkit.Context,
    *,
    env: Mapping[str, healthkit.Secret],
    folder: Path,
) -> Reply:
    """Run a user's own command, whose stdout is the reply."""
    with fresh_folder({}) as fresh:
        return await _run(_ANY_COMMAND, _anchored(command, folder), context, env, fresh)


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
    context: healthkit.Context,
    env: Mapping[str, str | healthkit.Secret | None],
    fresh: Path,
) -> Reply:
    assert preset.ping
    before = _contents(fresh)
    printed = Printed(await context.run(command, env={"PWD": str(fresh), **env}, cwd=fresh))
    changed = sorted({name for name, _ in before ^ _contents(fresh)})
    reply = _read(preset.ping, printed)
    if changed:
        wrote = f"a change to {', '.join(changed[:5])} in its working folder"
        reply = dataclasses.replace(reply, side_effect=wrote)
    if reply.side_effect:
        message = f"{command.program} did more than reply: {reply.side_effect}"
        return dataclasses.replace(reply, side_effect=message)
    if _is_from_a_model(reply, preset.ping, printed, context):
        return reply
    if known := cause(preset, printed, context):
        raise healthkit.Fault(known.reason, known.message)
    if not printed.output.exit_code and not preset.ping.reply:
        return reply  # an empty stdout, which the rules will miss
    verdict = unexplained(f"{command.program} gave no reply", printed, context, preset.error)
    return Reply("", verdict=verdict)


def _read(ping: Ping, printed: Printed) -> Reply:
    numbers = {name: printed.number(place) for name, place in ping.measurements.items()}
    return Reply(
        "\n".join(printed.texts(ping.reply)) if ping.reply else printed.output.stdout,
        {name: number for name, number in numbers.items() if number is not None},
        next(iter(printed.texts(ping.side_effect)), None),
    )


def _is_from_a_model(
    reply: Reply, ping: Ping, printed: Printed, context: healthkit.Context
) -> bool:
    """Some CLIs exit 0 with a notice, or with nothing, where the reply should be."""
    if printed.output.exit_code or (ping.reply and printed.pick(ping.reply) is None):
        return False
    if reply.measurements.get("output_tokens"):
        return True
    return bool(reply.text.strip()) and not context.recognise(
        healthkit.Output(reply.text), only=True
    )
