"""Save a command's diagnostics when a check fails or recovers, and mark invalid ones."""

import asyncio
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

import healthkit
from healthkit import Check, Context, Fault, Output

ORDER = 10
"""Before `restart`, which destroys the evidence."""

_MOST_VALID, _MOST_INVALID = 100, 20
_ANY_TEXT = {"regex": r"\S"}


@dataclass
class Options:
    command: healthkit.Command
    """Prints the diagnostics."""
    ok_if: healthkit.Rules | None = None
    """What real diagnostics look like. By default, anything but help text or a known notice."""
    on: list[Literal["failed", "could_not_run", "degraded", "ok", "recovered"]] = field(
        default_factory=lambda: ["failed", "recovered"]
    )
    """The events at which to capture."""
    timeout: Annotated[healthkit.Duration, msgspec.Meta(gt=0)] | None = None
    """The command's time limit. A restart waits for it. By default, the check's."""


@healthkit.hookimpl
async def healthkit_report_result(
    check: Check, options: Options, event: str | None, context: Context
) -> None:
    if event not in options.on:
        return
    folder = context.folder("captures")
    name = f"{datetime.fromtimestamp(context.now, UTC):%Y%m%dT%H%M%S.%fZ}-{event}"
    output, problem = await _take(options, options.timeout or check.timeout, context)
    text = "\n".join(filter(None, (output.stdout, output.stderr)))
    if problem:
        name, text = f"{name}-invalid", f"healthkit: not a valid capture: {problem}\n\n{text}"
    path = folder / f"{name}.txt"
    await context.write_file(path, text)
    await context.record("capture", f"{path} is not valid: {problem}" if problem else str(path))
    await asyncio.to_thread(_remove_oldest, path)


async def _take(options: Options, timeout: float, context: Context) -> tuple[Output, str]:
    """What the command printed, and why that is not valid if it is not."""
    try:
        async with asyncio.timeout(timeout):
            output = await context.run(options.command)
    except TimeoutError:
        return Output(), f"no answer from {options.command.program} in {timeout}"
    except Fault as fault:
        return Output(), fault.message
    rules = options.ok_if or healthkit.Rules(_ANY_TEXT)
    verdict = await asyncio.to_thread(context.judge, output, rules)
    if verdict.reason == "passed" and not options.ok_if:
        verdict = context.recognise(output, only=True) or verdict
    return output, "" if verdict.reason == "passed" else verdict.message


def _remove_oldest(path: Path) -> None:
    # Each sort is counted alone, so that no flood of invalid captures pushes out a valid one.
    invalid = path.stem.endswith("-invalid")
    alike = [p for p in path.parent.glob("[0-9]*Z-*.txt") if p.stem.endswith("-invalid") == invalid]
    for old in sorted(set(alike) - {path})[: 1 - (_MOST_INVALID if invalid else _MOST_VALID)]:
        old.unlink(missing_ok=True)
