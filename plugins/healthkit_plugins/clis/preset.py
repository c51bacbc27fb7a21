"""What a file in `presets/` can say about a CLI. docs/presets.md explains each key."""

import functools
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import tomli

import healthkit
from healthkit import Output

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

    def holds(self, output: Output) -> bool:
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
    name: str = ""
    """The name of its file, and of the program."""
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
    notices: dict[str, list[str]] = {}
    """Wording for the recogniser that all checks share. The core reads it."""

    @property
    def environment(self) -> dict[str, str | None]:
        return {**dict.fromkeys(self.unset), **self.env}


def find(tool: str, kind: str, others: Mapping[str, Path]) -> Preset:
    """The preset of that name. One of the user's or a package's wins over a bundled one."""
    files = _bundled_files() | dict(others)
    if tool not in files:
        import difflib

        known = sorted({*tools_for(kind), *others})
        nearest = difflib.get_close_matches(tool[:100].lower(), known, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
        raise ValueError(f"tool: there is no preset {tool!r}; {hint}")
    preset = _read_and_validate(tool, files[tool]) if tool in others else bundled(tool)
    if kind not in preset.kinds:
        raise ValueError(f"tool: the preset {tool!r} is for {' and '.join(preset.kinds)} only")
    return preset


@functools.cache
def _bundled_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


@functools.cache
def bundled(tool: str) -> Preset:
    return _read(tool, _bundled_files()[tool])


def tools_for(kind: str) -> list[str]:
    """The bundled presets that serve a kind."""
    return [name for name in _bundled_files() if kind in bundled(name).kinds]


def _read(tool: str, path: Path) -> Preset:
    table = tomli.loads(path.read_text(encoding="utf-8-sig"))
    return msgspec.convert(table | {"name": tool}, Preset)


def _read_and_validate(tool: str, path: Path) -> Preset:
    """Compiling every pattern takes time, which the bundled presets are spared by their tests."""
    try:
        preset = _read(tool, path)
        if (preset.login is None) == (preset.ping is None):
            raise ValueError("it needs either [login] or [ping]")
        if preset.login and "llm" in preset.kinds:
            raise ValueError("the kind llm needs [ping]")
        if preset.ping and not preset.ping.model_flags:
            raise ValueError("ping.model_flags is empty")
        healthkit.Pattern(preset.noise or "")
        _validate(preset)
    except (OSError, ValueError) as error:
        raise ValueError(f"tool: the preset {path} cannot be used: {error}") from None
    return preset


def _validate(part: object) -> None:
    if isinstance(part, Field):
        if not (part.json or part.regex) or part.per_unit <= 0:
            raise ValueError("a field needs json or regex, and a positive per_unit")
        if part.regex and 1 not in (healthkit.Pattern(f"{part.regex}|").search("") or {}):
            raise ValueError(f"the regex {part.regex!r} needs a group around the value")
        healthkit.Rules({"json": part.json} if part.json else ())
    elif isinstance(part, Case):
        if part.reason in ("passed", "slow", "expiring") or not part.when:
            raise ValueError("a case needs the reason for a fault, and a rule in `when`")
        healthkit.Rules(part.when)
    elif isinstance(part, _Table):
        _validate(list(msgspec.structs.astuple(part)))
    elif isinstance(part, list | dict):
        for each in part.values() if isinstance(part, dict) else part:
            _validate(each)


def version_command(preset: Preset, executable: str | None) -> healthkit.Command:
    argv = [os.path.expanduser(executable or preset.name), *preset.version_arguments]
    if end := preset.version_ends_at:
        cut = f'echo "$said" | cut -f1 -d{shlex.quote(end)}'
        return healthkit.Command(f"said=$({shlex.join(argv)}) && {cut}")
    return healthkit.Command(argv)
