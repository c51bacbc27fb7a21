"""Veto any output that holds one of some phrases, whatever its check's rules say."""

from dataclasses import dataclass

import healthkit


@dataclass
class Options:
    phrases: list[str]
    """Text that no healthy output holds."""


@healthkit.hookimpl
async def healthkit_validate_output(
    options: Options, output: healthkit.Output
) -> healthkit.Verdict | None:
    for phrase in options.phrases:
        if phrase in output.stdout or phrase in output.stderr:
            return healthkit.Verdict("unexpected_output", f"the output holds {phrase!r}")
    return None
