"""Turning a table into a dataclass of options, field by field, so that all errors come at once."""

import dataclasses
import functools
import json
import re
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from healthkit._config.problems import Location
from healthkit._config.values import OWN_TYPES, OptionType, Reader, Schema, table_schema
from healthkit._model.rules import RuleError
from healthkit._plugins.plugin import summary

T = TypeVar("T")
Field = dataclasses.Field[Any] | msgspec.structs.FieldInfo

_EXPECTED = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}
_WORDS = {str: "text", int: "integer", float: "number", bool: "boolean", Any: "any"}
_OWN_WORDS = {each.words for each in OWN_TYPES.values()}
_LIMITED_TYPES = (int, float, str, list, tuple, set, frozenset, dict)
# From msgspec's "Expected `int` >= 1" to words for someone who writes TOML.
_LIMIT_WORDS = {
    r"^Expected `\w+` of length >= 1$": "must not be empty",
    r"^Expected `\w+` of length": "its length must be",
    r"^Expected `\w+`": "must be",
    r"\.0$": "",
    r"> 0$": "positive",
    r" >= ": " at least ",
    r" <= ": " at most ",
    r" > ": " more than ",
    r" < ": " less than ",
    r"be matching regex": "match",
    r"be that's": "be",
}


@functools.cache
def option_types(owner: type | None) -> dict[str, OptionType]:
    """The keys that a dataclass takes."""
    if owner is None:
        return {}
    hints = typing.get_type_hints(owner, include_extras=True)
    return {each.name: _type_of(hints[each.name]) for each in option_fields(owner)}


def option_fields(owner: Any) -> list[Field]:
    """A plugin's options are a dataclass. The core's keys are structs, which import faster."""
    if issubclass(owner, msgspec.Struct):
        return list(msgspec.structs.fields(owner))
    return [each for each in dataclasses.fields(owner) if each.init]


def is_required(field: Field) -> bool:
    is_unset = field.default is dataclasses.MISSING or field.default is msgspec.NODEFAULT
    return is_unset and not callable(field.default_factory)


def read_values(
    owner: type | None,
    table: Mapping[str, Any],
    location: Location,
    folder: Path,
    also_known: Iterable[str] = (),
) -> dict[str, Any]:
    """The values that are fine. The rest are reported. `also_known` only improves the hints."""
    known, values = option_types(owner), {}
    for key, value in table.items():
        if key not in known:
            (location / key).report_unknown("key", key, [*known, *also_known])
            continue
        before = len(location.problems)
        read = _guarded(known[key].read, value, location / key, folder)
        if len(location.problems) == before:
            values[key] = read
    return values


def read_options(
    owner: type[T] | None,
    table: Mapping[str, Any],
    location: Location,
    folder: Path,
    also_known: Iterable[str] = (),
) -> T | None:
    """An instance of `owner`, or None if it has no options or something was reported."""
    plain: type | None = owner
    try:
        option_types(plain)
    except NameError as error:
        location.report(f"the plugin's Options have a type that it does not import: {error}")
        return None
    table = {**_written_defaults(plain), **table}
    values = read_values(owner, table, location, folder, also_known)
    if owner is None or plain is None:
        return None
    missing = [name for name in _required(plain) if name not in table]
    for name in missing:
        (location / name).report("is required")
    if missing or len(values) < len(table):
        return None
    try:
        return owner(**values)
    except* ValueError as group:
        for problem in group.exceptions:
            # A message that opens with a key from a template is about that template.
            key = re.split(r"[^\w-]", str(problem), maxsplit=1)[0]
            origin = (location.origins or {}).get(key)
            (origin.parent() if origin else location).report(str(problem))
    except* (Exception, SystemExit) as group:
        location.report(f"the plugin's Options raised {summary(group.exceptions[0])}")
    return None


@functools.cache
def _written_defaults(owner: type | None) -> dict[str, str]:
    """A default such as `"1h"` for a Duration is read as if the user had written it."""
    fields = option_fields(owner) if owner else ()
    own = [each for each in fields if option_types(owner)[each.name].words in _OWN_WORDS]
    return {each.name: each.default for each in own if isinstance(each.default, str)}


@functools.cache
def _required(owner: type) -> list[str]:
    return [each.name for each in option_fields(owner) if is_required(each)]


def _guarded(reader: Reader, value: Any, location: Location, folder: Path) -> Any:
    try:
        return reader(value, location, folder)
    except RuleError as error:
        for suffix, problem in error.problems:
            location.report(problem, suffix)
    except ValueError as error:
        location.report(str(error))
    return None


def _type_of(hint: Any) -> OptionType:
    """The one place that takes a type apart: for reading, for the docs and for the schema."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _limited(_type_of(arguments[0]), arguments[1:])
    if origin in (typing.Union, types.UnionType):
        # TOML has no null, so None is only ever a default.
        return _union(hint, [each for each in arguments if each is not types.NoneType])
    if origin in (list, Sequence, set, frozenset) or (origin is tuple and arguments[1:] == (...,)):
        item = _type_of(arguments[0])
        read = functools.partial(_list, list if origin is Sequence else origin, item.read)
        schema = lambda: {"type": "array", "items": item.schema()}  # noqa: E731
        return OptionType(read, f"list of {item.words}", schema)
    if origin in (dict, Mapping):
        item = _type_of(arguments[1])
        schema = lambda: {"type": "object", "additionalProperties": item.schema()}  # noqa: E731
        return OptionType(functools.partial(_table, item.read), f"table of {item.words}", schema)
    if origin is Literal:
        words = " or ".join(map(json.dumps, arguments))
        return OptionType(functools.partial(_choice, arguments), words, lambda: _schema_of(hint))
    if hint in OWN_TYPES:
        return OWN_TYPES[hint]
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return OptionType(
            lambda value, location, folder: read_options(hint, as_table(value), location, folder),
            "table",
            lambda: table_schema({k: each.schema() for k, each in option_types(hint).items()}),
        )
    words = _WORDS.get(hint) or str(getattr(hint, "__name__", hint)).lower()
    return OptionType(functools.partial(_plain, hint), words, lambda: _schema_of(hint))


def _union(hint: Any, hints: list[Any]) -> OptionType:
    choices = [_type_of(each) for each in hints]
    if len(choices) == 1:
        return choices[0]
    own = next((OWN_TYPES[each] for each in hints if each in OWN_TYPES), None)

    def read(value: Any, location: Location, folder: Path) -> Any:
        """msgspec knows none of our types, so one of them takes what no plain type fits."""
        reader = own.read if own else functools.partial(_plain, hint)
        return value if type(value) in hints else reader(value, location, folder)

    words = " or ".join(each.words for each in choices)
    return OptionType(read, words, lambda: {"anyOf": [each.schema() for each in choices]})


def _schema_of(hint: Any) -> Schema:
    """Text is allowed for any plain value, since it may hold a variable or a number in quotes."""
    try:
        schema = msgspec.json.schema(hint)
    except TypeError:
        return {}
    if hint is str or "$defs" in schema:
        return {} if "$defs" in schema else schema
    return {"anyOf": [schema, {"type": "string", "pattern": r"\{.+\}|^(-?[\d.]+|true|false)$"}]}


def _limited(inner: OptionType, annotations: Iterable[Any]) -> OptionType:
    """`msgspec.Meta` limits are applied once the value is read, so they work on a Duration too."""
    limits = [each for each in annotations if isinstance(each, msgspec.Meta)]

    def read(value: Any, location: Location, folder: Path) -> Any:
        value = inner.read(value, location, folder)
        plain = next((each for each in _LIMITED_TYPES if isinstance(value, each)), None)
        for limit in limits if plain else ():
            _hold_to(limit, plain, value)
        return value

    return OptionType(read, inner.words, inner.schema)


def _hold_to(limit: msgspec.Meta, plain: Any, value: Any) -> None:
    try:
        msgspec.convert(plain(value), Annotated[plain, limit])
    except TypeError as error:
        raise ValueError(f"the plugin gives it a limit that does not fit: {error}") from None
    except msgspec.ValidationError as error:
        problem = str(error)
        for pattern, words in _LIMIT_WORDS.items():
            problem = re.sub(pattern, words, problem)
        raise ValueError(problem) from None


def _plain(hint: Any, value: Any, location: Location, folder: Path) -> Any:
    if type(value) is hint:
        return value
    try:
        return msgspec.convert(value, hint, strict=False)  # so that a number in quotes works
    except msgspec.ValidationError as error:
        raise ValueError(
            f"must be {_EXPECTED[hint]}" if hint in _EXPECTED else str(error)
        ) from None
    except TypeError:
        raise ValueError(f"the plugin gives it the type {hint}, which cannot be read") from None


def _list(collect: Any, reader: Reader, value: Any, location: Location, folder: Path) -> Any:
    if not isinstance(value, list | tuple):
        raise ValueError('must be a list in square brackets, such as ["one", "two"]')
    return collect(_guarded(reader, item, location / n, folder) for n, item in enumerate(value))


def as_table(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("must be a table")
    return value


def _table(reader: Reader, value: Any, location: Location, folder: Path) -> dict[str, Any]:
    items = as_table(value).items()
    return {key: _guarded(reader, item, location / key, folder) for key, item in items}


def _choice(choices: tuple[Any, ...], value: Any, location: Location, folder: Path) -> Any:
    for choice in choices:
        if str(choice) == str(value):
            return choice
    location.report_unknown(f"value {value!r}", str(value), list(map(str, choices)))
    return None
