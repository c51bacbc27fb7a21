"""Reading healthkit's own types of option: paths, sizes, secrets, durations, commands, rules."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from healthkit._config.problems import Location
from healthkit._model.masking import is_credential
from healthkit._model.matchers import MATCHERS
from healthkit._model.rules import Rules, read_rules
from healthkit._model.secrets import Secret, token_file
from healthkit._model.values import Command, Duration, Pattern, Size

Reader = Callable[[Any, Location, Path], Any]
Schema = dict[str, Any]

_SHOWN = ("url", "host", "proxy", "body", "send", "token_url", "client_id")
_SWITCH = r"(?i)true|false|yes|no|on|off|none|\d{0,3}"


class OptionType(msgspec.Struct, frozen=True):
    """How a type is read, what the docs call it, and what an editor should accept."""

    read: Reader
    words: str
    schema: Callable[[], Schema]


def _path(value: Any, location: Location, folder: Path) -> Path:
    if not isinstance(value, str | os.PathLike) or not value or "\0" in str(value):
        raise ValueError("must be a path in quotes")
    return folder / os.path.expanduser(value)


def _secret(value: Any, location: Location, folder: Path) -> Secret:
    match value:
        case bool():
            return Secret(str(value).lower(), public=True)
        case str() | int() | float():
            return Secret(str(value), public=_is_public(location, str(value)))
        case {"env": str(name)} if name and len(value) == 1:
            return Secret(env=name)
        case {"file": path} if len(value) == 1:
            file, keys = _path(path, location, folder), ("", "", *map(str, location.keys))
            is_token = is_credential(keys[-1]) and keys[-2] not in ("env", "headers")
            return token_file(file) if is_token else Secret(file=file)
    raise ValueError('must be a string, { env = "NAME" } or { file = "path" }')


def _is_public(location: Location, value: str) -> bool:
    """Whether a value written in the file may be shown: what a check asks, or a plain setting."""
    section, _, *keys = location.keys if len(location.keys) > 2 else ("", "", "")
    if len(keys) > 1 and keys[-2] in ("env", "headers"):
        return not is_credential(str(keys[-1])) or bool(re.fullmatch(_SWITCH, value))
    return section in ("checks", "templates") and keys[-1] in _SHOWN


def table_schema(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _secret_schema() -> Schema:
    reference = table_schema({"env": _TEXT, "file": _TEXT}) | {"minProperties": 1}
    return {"anyOf": [{"type": ["string", "number", "boolean"]}, reference]}


def _rules_schema() -> Schema:
    matchers: dict[str, Schema] = {name: {} for name in MATCHERS}
    rule = table_schema(matchers | {"source": {"enum": ["stdout", "stderr"]}})
    return {"anyOf": [rule, {"type": "array", "items": rule}]}


def _made_by(make: Callable[[Any], Any]) -> Reader:
    return lambda value, location, folder: make(value)


_TEXT: Schema = {"type": "string"}
_TEXT_OR_NUMBER: Schema = {"type": ["string", "number"]}
OWN_TYPES: dict[Any, OptionType] = {
    Path: OptionType(_path, "path", _TEXT.copy),
    Size: OptionType(_made_by(Size), "size", _TEXT_OR_NUMBER.copy),
    Secret: OptionType(_secret, "secret", _secret_schema),
    Duration: OptionType(_made_by(Duration), "duration", _TEXT_OR_NUMBER.copy),
    Pattern: OptionType(_made_by(Pattern), "pattern", _TEXT.copy),
    Command: OptionType(
        _made_by(Command), "command", lambda: {"type": ["string", "array"], "items": _TEXT}
    ),
    Rules: OptionType(lambda value, _, folder: read_rules(value, folder), "rules", _rules_schema),
}
