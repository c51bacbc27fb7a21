"""One description of each CLI, shared by the kinds `cli-auth` and `llm`."""

from dataclasses import dataclass, field
from pathlib import Path

import healthkit


@dataclass(frozen=True)
class Reply:
    """What a model said through a CLI."""

    text: str
    measurements: dict[str, float] = field(default_factory=dict)
    side_effect: str | None = None
    """What the CLI did besides replying, as a message."""
    verdict: healthkit.Verdict | None = None
    """Set if the CLI ended without a reply and named no cause. It carries its own state."""


def model_clis() -> list[str]:
    return ["claude", "codex", "gemini", "llm"]


def version_command(tool: str, executable: str | None) -> healthkit.Command | None:
    return healthkit.Command([executable or tool, "--version"])


async def ask(
    tool: str,
    context: healthkit.Context,
    *,
    executable: str | None,
    args: list[str],
    env: dict[str, healthkit.Secret],
    model: str | None,
    prompt: str | None,
    system: str | None,
    folder: Path | None = None,
) -> Reply:
    """Pass `folder=check.folder`, where a relative `executable` starts."""
    raise NotImplementedError


async def ask_command(
    command: healthkit.Command,
    context: healthkit.Context,
    *,
    env: dict[str, healthkit.Secret],
    folder: Path,
) -> Reply:
    raise NotImplementedError
