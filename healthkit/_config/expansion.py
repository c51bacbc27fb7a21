"""From the tables that the user wrote to one table for each check.

Variables are filled in, templates applied and `for_each` multiplied out. Each key keeps the
location where it was written, so that an error names that.
"""

import graphlib
import itertools
import math
import os
import re
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from healthkit._config.problems import Location
from healthkit._model.placeholders import fill, names_in
from healthkit._model.rules import ESCAPES
from healthkit._model.values import escape_re2

MOST_CHECKS = 50_000
_LONGEST_VARIABLE = 1_000_000
_MERGED = frozenset({"labels", "headers", "env", "treat", "measure"})
_RESERVED = ("target", "nonce")
_RULES = ("ok_if", "degraded_if", "failed_if")


class Entry(NamedTuple):
    """A key of a section."""

    value: Any
    location: Location
    folder: Path


Section = dict[str, Entry]
Variables = Mapping[str, str]
OptionsOf = Callable[[Mapping[str, Any]], Container[str]]
"""The options of a table's kind. One of these hides the core's key of the same name."""


def tables(section: Section) -> Iterator[tuple[str, Entry]]:
    for name, entry in section.items():
        if not isinstance(entry.value, dict):
            entry.location.report(f"must be a table, such as [{entry.location.keys[0]}.NAME]")
        elif not (isinstance(name, str) and name.strip()) or "\0" in name:
            entry.location.report("needs a name that is not blank and has no NUL character")
        else:
            yield name, entry


def read_variables(section: Section) -> dict[str, str]:
    """One that is written out may use the others, in any order."""
    variables = {name: _variable(name, value, at) for name, (value, at, _) in section.items()}
    uses = {
        name: [used for used in names_in(entry.value) if used in section]
        for name, entry in section.items()
    }
    try:
        for name in filter(uses.get, graphlib.TopologicalSorter(uses).static_order()):
            if sum(len(variables[used]) for used in uses[name]) > _LONGEST_VARIABLE:
                section[name].location.report(f"would have over {_LONGEST_VARIABLE:,} characters")
                break
            variables[name] = fill(variables[name], variables)
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        section[cycle[0]].location.report(f"forms a cycle: {' -> '.join(cycle)}")
    return variables


def _variable(name: str, value: Any, location: Location) -> str:
    if name in _RESERVED:
        location.report(f"healthkit fills in {{{name}}} itself; choose another name")
    elif not re.fullmatch(r"[^\W\d][\w-]*", name):
        location.report("a variable's name is letters, digits, _ and -, and starts with a letter")
    match value:
        case bool():
            return str(value).lower()
        case str() | int() | float():
            return str(value)
        case {"env": str(variable)} if len(value) == 1:
            if text := os.environ.get(variable):
                return text
            location.report(f"the environment variable {variable} is not set, or is empty")
        case _:
            location.report('must be text, a number or { env = "NAME" }')
    return ""


def filled(value: Any, variables: Variables, key: str = "", *, in_rule: bool = False) -> Any:
    """Within a rule's pattern or expression, a variable's value stands for itself alone."""
    if isinstance(value, dict) and not (in_rule and key in ESCAPES):
        in_rule = in_rule or key in _RULES
        return {k: filled(item, variables, k, in_rule=in_rule) for k, item in value.items()}
    if isinstance(value, list):
        return [filled(item, variables, key, in_rule=in_rule) for item in value]
    if isinstance(value, str) and value[1:-1] in variables:  # the variable is the whole pattern
        return fill(value, variables)
    if key == "probe_targets":
        return fill(value, variables, escape_re2)
    return fill(value, variables, ESCAPES.get(key, str) if in_rule else str)


class Expansion(msgspec.Struct, frozen=True):
    checks: Section
    disabled: Section


class _Written(msgspec.Struct, frozen=True):
    """A check as it was written, with its templates applied."""

    name: str
    entry: Entry
    size: int
    copies: Iterator[Variables]
    enabled: Any


def expand(
    checks: Section, templates: Section, variables: Variables, options_of: OptionsOf
) -> Expansion:
    """Raises ConfigError, before any copy is made, if there would be too many."""
    resolver = _Templates(templates)
    written = [
        each
        for name, entry in tables(checks)
        if (each := _read(name, entry, resolver, variables, options_of))
    ]
    if (total := sum(each.size for each in written)) > MOST_CHECKS:
        location = max(written, key=lambda each: each.size).entry.location
        location.report(f"there would be {total:,} checks, over the limit of {MOST_CHECKS:,}")
        location.raise_problems()
    found = Expansion({}, {})
    for each in written:
        _add_copies(each, found)
    return found


def _read(
    name: str, entry: Entry, templates: "_Templates", variables: Variables, options_of: OptionsOf
) -> _Written | None:
    if "extends" in entry.value and "extends" not in options_of(entry.value):
        if (extended := templates.apply(entry)) is None:
            return None
        entry = extended
    ours = entry.value.keys() & ("for_each", "enabled")
    keys = {key: entry.value[key] for key in ours if key not in options_of(entry.value)}
    if keys:
        entry = entry._replace(value={k: v for k, v in entry.value.items() if k not in keys})
    count, copies = 1, iter([variables])
    if "for_each" in keys:
        count, copies = _for_each(keys["for_each"], entry.location / "for_each", variables)
    return _Written(name, entry, count, copies, keys.get("enabled", True))


def _for_each(
    value: Any, location: Location, variables: Variables
) -> tuple[int, Iterator[Variables]]:
    """How many copies there are, and the variables of each, which are made only when asked for."""

    def read(name: str, item: Any, at: Location) -> str:
        return _variable(name, fill(item, variables), at)

    if value and isinstance(value, list) and all(isinstance(row, dict) for row in value):
        if odd := next((n for n, row in enumerate(value) if row.keys() != value[0].keys()), None):
            (location / odd).report(f"must have the keys of the first: {', '.join(value[0])}")
        rows = (
            {name: read(name, item, location / n / name) for name, item in row.items()}
            for n, row in enumerate(value)
        )
        return len(value), ({**variables, **row} for row in rows)
    if value and isinstance(value, dict) and all(v and isinstance(v, list) for v in value.values()):
        lists = [[read(name, item, location / name) for item in value[name]] for name in value]
        products = (zip(value, each, strict=True) for each in itertools.product(*lists))
        return math.prod(map(len, lists)), ({**variables, **dict(each)} for each in products)
    location.report(
        'must be a table of lists, such as { region = ["eu", "us"] }, or a list of tables, and '
        "none may be empty"
    )
    return 0, iter(())


def _add_copies(written: _Written, found: Expansion) -> None:
    table, location, folder = written.entry
    varying = {key: value for key, value in table.items() if any(names_in(value))}
    saved = _saved_names(table)
    for values in written.copies:
        if both := [name for name in saved if name in values]:
            problem = f"save.{both[0]} has the name of a variable, which would be filled in first"
            return (location / "before").report(f"{problem}; rename one of them")
        name = fill(written.name, values)
        if other := found.checks.get(name) or found.disabled.get(name):
            again = "put each variable of for_each in the name"
            cause = again if other.location is location else f"so is {other.location}"
            return location.report(f"a second check would be called {name!r}; {cause}")
        enabled = fill(written.enabled, values)
        if enabled not in (True, False, "true", "false"):
            return (location / "enabled").report("must be true or false")
        section = found.checks if enabled in (True, "true") else found.disabled
        section[name] = Entry(table | filled(varying, values), location, folder)
    return None


def _saved_names(table: Mapping[str, Any]) -> list[str]:
    """The placeholders that the steps of `before` fill in during a run."""
    steps = table["before"] if isinstance(table.get("before"), list) else []
    saves = (step.get("save") for step in steps if isinstance(step, dict))
    return [name for save in saves if isinstance(save, dict) for name in save]


class _Templates:
    def __init__(self, section: Section):
        self._written = dict(tables(section))
        self._resolved: dict[str, Entry | None] = {}
        for name in self._written:  # an unused one may be wrong too
            self._resolve(name, [])

    def apply(self, entry: Entry, chain: list[str] | None = None) -> Entry | None:
        """A table over the template that it extends. None if that has been reported as wrong."""
        name, location, chain = entry.value["extends"], entry.location / "extends", chain or []
        if not isinstance(name, str):
            location.report("must be a template's name in quotes")
        elif name not in self._written:
            location.report_unknown(f"template {name!r}", name, list(self._written))
        elif name in chain:
            location.report(f"forms a cycle: {' -> '.join([*chain[chain.index(name) :], name])}")
        elif template := self._resolve(name, chain):
            return _merged(template, entry)
        return None

    def _resolve(self, name: str, chain: list[str]) -> Entry | None:
        if name not in self._resolved:
            entry = self._written[name]
            extends = "extends" in entry.value
            self._resolved[name] = self.apply(entry, [*chain, name]) if extends else entry
        return self._resolved[name]


def _merged(template: Entry, entry: Entry) -> Entry:
    own = {key: value for key, value in entry.value.items() if key != "extends"}
    table = template.value | own
    origins = {key: template.location / key for key in template.value.keys() - own.keys()}
    for key in own.keys() & template.value.keys() & _MERGED:
        if isinstance(own[key], dict) and isinstance(template.value[key], dict):
            # Header names have no letter case.
            fold = str.lower if key == "headers" else str
            replaced = set(map(fold, own[key]))
            kept = {k: v for k, v in template.value[key].items() if fold(k) not in replaced}
            table[key] = kept | own[key]
            inner = {name: template.location / key / name for name in kept}
            origins[key] = msgspec.structs.replace(entry.location / key, origins=inner)
    return Entry(table, msgspec.structs.replace(entry.location, origins=origins), entry.folder)
