"""What a file in `presets/` can say about a CLI. docs/presets.md explains each key."""

import functools
import os
import shlex
from pathlib import Path
from typing import Any

import msgspec
import tomli

import healthkit

_FOLDER = Path(__file__).with_name("presets")


class _Table(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key in a preset is an error."""


class Field(_Table, frozen=True, kw_only=True):
    """Where a value stands in what a CLI printed."""

    json: str | None = None
    """JMESPath, over the list of JSON values in the output."""
    regex: str | None = None
    """RE2; the value is the first group. With both, this is tried first."""
    per_unit: float = 1
    """What to divide a number by, such as 1000 for milliseconds."""


class Case(_Table, frozen=True, kw_only=True):
    """A reason, and the rules by which the CLI's output shows it."""

    reason: str
    when: dict[str, Any] | list[dict[str, Any]]
    message: str = ""
    fallback: bool = False
    """Try it only after the notices that all tools share."""

    def holds(self, output: healthkit.Output) -> bool:
        return healthkit.Rules(self.when).holds(output)


class Login(_Table, frozen=True, kw_only=True):
    """For a CLI that asks a server who is logged in."""

    account: Field
    """One name or several. Finding one is the proof of the login."""
    ignore_case: bool = False
    unless: list[Case] = []
    """Outputs that name an account and still prove nothing."""
    token: Field | None = None
    """The secrets that the CLI prints."""
    expiry: Field | None = None
    """Seconds that are left, or an ISO 8601 time."""
    expiry_arguments: list[str] = []
    network_test: list[str] = []
    """Arguments to run first, if the preset's own retry for long where these fail at once."""


class Ping(_Table, frozen=True, kw_only=True):
    """For a CLI that asks a model."""

    model_flags: list[str]
    """Each spelling of the flag that chooses the model."""
    cheap_model: str | None = None
    files: dict[str, str] = {}
    reply: Field | None = None
    """Without it, stdout is the reply."""
    side_effect: Field | None = None
    measurements: dict[str, Field] = {}
    account_arguments: list[str] = []
    """A local question, asked once the ping has shown that the login is good."""
    account: Field | None = None


class Preset(_Table, frozen=True, kw_only=True):
    arguments: list[str]
    kinds: tuple[str, ...] = ("cli-auth",)
    version_arguments: tuple[str, ...] = ("--version",)
    version_ends_at: str | None = None
    """A character from which on the version line is not the same from run to run."""
    env: dict[str, str] = {}
    unset: list[str] = []
    how_to_log_in: str
    login: Login | None = None
    ping: Ping | None = None
    error: Field | None = None
    """The CLI's final word on a failure, where the rest of its output would mislead."""
    noise: str | None = None
    """RE2 for the lines on stderr that read like a cause and are none."""
    status: Field | None = None
    """The HTTP status that goes with it."""
    errors: list[Case] = []

    @property
    def environment(self) -> dict[str, str | None]:
        return {**dict.fromkeys(self.unset), **self.env}


@functools.cache
def load(tool: str) -> Preset:
    table = tomli.loads((_FOLDER / f"{tool}.toml").read_text(encoding="utf-8"))
    return msgspec.convert(table, Preset)


@functools.cache
def tools_for(kind: str) -> tuple[str, ...]:
    names = sorted(path.stem for path in _FOLDER.glob("*.toml"))
    return tuple(name for name in names if kind in load(name).kinds)


def version_command(tool: str, executable: str | None) -> healthkit.Command:
    preset = load(tool)
    argv = [os.path.expanduser(executable or tool), *preset.version_arguments]
    if end := preset.version_ends_at:
        cut = f'echo "$said" | cut -f1 -d{shlex.quote(end)}'
        return healthkit.Command(f"said=$({shlex.join(argv)}) && {cut}")
    return healthkit.Command(argv)
