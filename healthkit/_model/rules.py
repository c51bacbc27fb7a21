"""Rules: tables of matchers that an output is held against."""

import json
import os
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from healthkit._model.matchers import MATCHERS, NOT_JSON, Test, Undecided, parse_json, streams
from healthkit._model.placeholders import fill, names_in
from healthkit._model.results import Output
from healthkit._model.text import did_you_mean
from healthkit._model.values import escape_re2

Table = Mapping[str, Any]


class RuleError(ValueError):
    """Everything that is wrong with some rules, as (key, problem) pairs."""

    def __init__(self, problems: list[tuple[str, str]]):
        super().__init__("; ".join(f"{key.lstrip('.')}: {text}" for key, text in problems))
        self.problems = problems


class Matcher(msgspec.Struct, frozen=True):
    name: str
    value: Any
    source: str | None
    test: Test
    shown: str

    def __str__(self) -> str:
        return self.shown


class Outcome(msgspec.Struct, frozen=True):
    """How some rules came out: `held` is None if undecided, and `why` names the matchers."""

    held: bool | None
    why: str
    matchers: Sequence[Matcher] = ()
    """Those of the rule that held, or else the ones that missed."""
    unreadable: bool = False
    """It is undecided because the text could not be read."""


class _Unreadable(Undecided):
    """A matcher found nothing in a text that it could not read."""


TAKE_A_LIST_OF_TEXTS = frozenset({"contains", "not_contains", "line", "regex", "json"})
ON_MEASUREMENTS = frozenset({"above", "below"})
# How a placeholder's value is written in a matcher, so that it stays plain text.
ESCAPES: dict[str, Callable[[str], str]] = {
    "regex": escape_re2,
    "header": escape_re2,
    "json": lambda text: text.replace("'", "\\'"),
}
_POSITIVE = frozenset({"contains", "line", "regex", "equals", "max_words", "json", "json_schema"})
_ON_TEXT = _POSITIVE | {"not_contains"}


def _as_written(value: Any) -> str:
    needs_escapes = isinstance(value, str) and ("\\" in value or '"' in value)
    if needs_escapes and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)


def _matchers(table: Table, where: str, problems: list[tuple[str, str]]) -> Iterator[Matcher]:
    source = table.get("source")
    if source not in (None, "stdout", "stderr"):
        problems.append((f"{where}.source", 'must be "stdout" or "stderr"'))
    for name, value in table.items():
        try:
            if name == "source":
                continue
            if name not in MATCHERS:
                raise ValueError("unknown matcher" + did_you_mean(name, [*MATCHERS, "source"]))
            if value == []:
                raise ValueError("is an empty list")
            several = name in TAKE_A_LIST_OF_TEXTS and isinstance(value, list)
            for item in value if several else [value]:
                test = MATCHERS[name](item, source)
                shown = "…" if name == "json_schema" else _as_written(item)
                yield Matcher(name, item, source, test, f"{name} = {shown}")
        except ValueError as error:
            problems.append((f"{where}.{name}", str(error)))


class Rules:
    """A table of matchers that must all match, or a list of such alternatives.

    Empty rules are falsy, and never match.
    """

    __slots__ = ("__weakref__", "_has_placeholders", "_rules", "_tables")

    def __init__(self, rules: Table | Sequence[Table] = ()):
        self._tables = [rules] if isinstance(rules, Mapping) else list(rules)
        problems: list[tuple[str, str]] = []
        self._rules = [
            list(_matchers(table, "" if table is rules else f"[{index}]", problems))
            for index, table in enumerate(self._tables)
        ]
        if problems:
            raise RuleError(problems)
        self._has_placeholders = any(names_in(list(map(dict, self._tables))))

    def __bool__(self) -> bool:
        return bool(self._rules)

    def __repr__(self) -> str:
        return " or ".join(" and ".join(map(str, rule)) for rule in self._rules)

    @property
    def asks_for_output(self) -> bool:
        """Whether every rule requires some text."""
        return all_ask_for_output(self)

    @property
    def reads_text(self) -> bool:
        """Whether any rule reads the text."""
        return any(matcher.name in _ON_TEXT for rule in self._rules for matcher in rule)

    def holds(self, output: Output) -> bool:
        """Whether any rule matches, with no exit code or status implied."""
        return bool(evaluate(self, output).held)


def asks_for_output(rule: Sequence[Matcher], measures: Collection[str] = ()) -> bool:
    """`measures` names the measurements that are taken from the text."""
    return any(
        any(name in measures for name in matcher.value)
        if matcher.name in ON_MEASUREMENTS
        else matcher.name in _POSITIVE and not matcher.test(Output())
        for matcher in rule
    )


def all_ask_for_output(rules: Rules, measures: Collection[str] = ()) -> bool:
    return bool(rules) and all(asks_for_output(rule, measures) for rule in rules._rules)


def tables_of(rules: Rules) -> list[Table]:
    return rules._tables


def with_default(rules: Rules, default: Table, measures: Collection[str]) -> Rules:
    """A rule that asks for nothing in the output narrows the kind's default, not replaces it."""
    if all_ask_for_output(rules, measures):
        return rules
    pairs = zip(rules._tables, rules._rules, strict=True)
    joined = [
        table if asks_for_output(rule, measures) else {**default, **table} for table, rule in pairs
    ]
    return Rules(joined or default)


def evaluate(
    rules: Rules,
    output: Output,
    *,
    implied: bool = False,
    measurements: bool = True,
    strict: bool = False,
) -> Outcome:
    """Hold an output against rules. `implied` adds exit code 0 and a 2xx status, as for `ok_if`.

    With `strict`, as for `failed_if`, a text that a matcher could not read is no miss.
    """
    if rules._has_placeholders and output.placeholders:
        rules = Rules([_filled(table, output.placeholders) for table in rules._tables])
    if output.ignore_case:
        rules = Rules([{k: _caseless(k, v) for k, v in table.items()} for table in rules._tables])
    outcomes = []
    for rule in rules._rules:
        if not measurements:
            rule = [matcher for matcher in rule if matcher.name not in ON_MEASUREMENTS]
        implied_miss = _implied_miss(rule, output) if implied else None
        outcomes.append(implied_miss or _evaluate_one(rule, output, strict))
        if outcomes[-1].held:
            return outcomes[-1]
    undecided = next((outcome for outcome in outcomes if outcome.held is None), None)
    missed = [matcher for outcome in outcomes for matcher in outcome.matchers]
    return undecided or Outcome(False, " or ".join(outcome.why for outcome in outcomes), missed)


def _caseless(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [_caseless(name, each) for each in value]
    if name == "regex":
        return value if value == value.lower() else f"(?i){value}"
    return value.lower() if name in ("contains", "not_contains", "line", "equals") else value


def _implied_miss(rule: list[Matcher], output: Output) -> Outcome | None:
    if output.exit_code and all(matcher.name != "exit_code" for matcher in rule):
        return Outcome(False, "exit_code = 0")
    unwanted = output.status is not None and not 200 <= output.status < 300
    if unwanted and all(matcher.name != "status" for matcher in rule):
        return Outcome(False, "status = 2xx")
    return None


def _evaluate_one(rule: list[Matcher], output: Output, strict: bool) -> Outcome:
    undecided = None
    for matcher in rule:
        try:
            if not _holds(matcher, output, strict):
                return Outcome(False, str(matcher), [matcher])
        except Undecided as error:
            why = f"{matcher}: {error}"
            undecided = Outcome(None, why, [matcher], unreadable=isinstance(error, _Unreadable))
    return undecided or Outcome(True, " and ".join(matcher.shown for matcher in rule), rule)


def _holds(matcher: Matcher, output: Output, strict: bool) -> bool:
    holds = matcher.test(output)
    found_nothing = holds if matcher.name == "not_contains" else not holds
    if found_nothing and matcher.name in _ON_TEXT:
        why = output.unreadable or (_why_unreadable(matcher, output) if strict else "")
        if why:
            raise _Unreadable(why)
    return holds


def _why_unreadable(matcher: Matcher, output: Output) -> str:
    reads_json = matcher.name in ("json", "json_schema")
    if reads_json and parse_json(getattr(output, matcher.source or "stdout")) is NOT_JSON:
        return "the output is not JSON"
    # What could not be decoded may be the very letter that the matcher looks for.
    lost_bytes = not matcher.shown.isascii() and matcher.name != "json_schema"
    if lost_bytes and any("\ufffd" in text for text in streams(output, matcher.source)):
        return "the output has bytes that could not be decoded"
    return ""


def _filled(table: Table, values: Mapping[str, str]) -> Table:
    return {name: fill(item, values, ESCAPES.get(name, str)) for name, item in table.items()}


_in_use: weakref.WeakValueDictionary[str, Rules] = weakref.WeakValueDictionary()


def read_rules(value: Any, folder: Path) -> Rules:
    """Rules as a user writes them, where a schema can be a path."""
    tables = value if isinstance(value, list) else [value]
    if not tables or not all(
        isinstance(table, dict) and table.keys() - {"source"} for table in tables
    ):
        raise ValueError(
            'must be a table of matchers such as { contains = "up" }, or a list of them'
        )
    tables = [_with_schema_read(table, folder) for table in tables]
    value = tables if isinstance(value, list) else tables[0]
    # Thousands of checks often have the same rule.
    rules = _in_use.get(key := repr(value)) or Rules(value)
    _in_use[key] = rules
    return rules


def _with_schema_read(table: Table, folder: Path) -> Table:
    if not isinstance(name := table.get("json_schema"), str):
        return table
    path = folder / os.path.expanduser(name)
    try:
        if not path.is_file():
            raise ValueError("no such file")
        return {**table, "json_schema": json.loads(path.read_text(encoding="utf-8-sig"))}
    except (OSError, ValueError, RecursionError) as error:
        raise RuleError([(".json_schema", f"cannot read {path} as UTF-8 JSON: {error}")]) from None
