"""The options of a dataclass as rows for people: the source of `healthkit plugins` and the docs."""

import ast
import itertools
import json
import linecache
import sys
from pathlib import Path
from typing import NamedTuple

from healthkit._config.options import Field, is_required, option_fields, option_types
from healthkit._model.rules import Rules
from healthkit._model.secrets import Secret
from healthkit._model.values import Duration

_BLOCKS = (ast.ClassDef, ast.FunctionDef)


class Option(NamedTuple):
    name: str
    type: str
    default: str
    meaning: str


def options_of(owner: type | None) -> list[Option]:
    """An option's meaning is the string that stands below its field."""
    if owner is None:
        return []
    known = option_types(owner)
    meanings: dict[str, str] = {}
    for base in reversed(owner.__mro__):
        meanings |= field_meanings(base)
    return [
        Option(field.name, known[field.name].words, _default(field), meanings.get(field.name, ""))
        for field in option_fields(owner)
    ]


def field_meanings(owner: type) -> dict[str, str]:
    """The strings that stand below the attributes in a class's own source, by attribute."""
    path = getattr(sys.modules.get(owner.__module__), "__file__", None) or ""
    linecache.checkcache(path)
    nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
    classes = [n for n in nodes if isinstance(n, ast.ClassDef) and n.name == owner.__name__]
    bodies = [n.body for n in ast.walk(classes[0]) if isinstance(n, _BLOCKS)] if classes else []
    return {
        ast.unparse(field.target).removeprefix("self."): " ".join(str(below.value.value).split())
        for body in bodies
        for field, below in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(below, ast.Expr)
        and isinstance(below.value, ast.Constant)
    }


def _default(field: Field) -> str:
    if is_required(field):
        return "required"
    value = field.default_factory() if callable(field.default_factory) else field.default
    if value is None or isinstance(value, Secret):
        return ""
    if isinstance(value, str | list | tuple | dict | Rules) and not value:
        return ""
    return json.dumps(str(value) if isinstance(value, Duration | Path) else value, default=str)
