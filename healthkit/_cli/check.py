import contextlib
import os
import re
from collections.abc import Callable
from typing import Any

import click

from healthkit._cli.shared import run_until_signalled
from healthkit._config.plans import Plan, Planner
from healthkit._config.problems import ConfigError, Location
from healthkit._library.one_check import plan_alone
from healthkit._model.results import EXIT_CODES, State
from healthkit._model.rules import TAKE_A_LIST_OF_TEXTS
from healthkit._plugins.catalog import Catalog
from healthkit._run.context import Runtime
from healthkit._run.runner import Runner
from healthkit._run.status import Status
from healthkit._store.database import Store
from healthkit._views import formats

_MATCHERS = {
    "contains": ("TEXT", "The output has this text."),
    "not_contains": ("TEXT", "The output does not have this text."),
    "line": ("TEXT", "The output has this whole line."),
    "regex": ("PATTERN", "The output matches this RE2 pattern."),
    "equals": ("TEXT", "Stdout, trimmed, is this text."),
    "max_words": ("N", "Stdout has 1 to N words."),
    "json": ("EXPRESSION", "Stdout is JSON, for which this JMESPath expression is true."),
    "json_schema": ("FILE", "Stdout is JSON that fits this schema."),
    "exit_code": ("N", "The exit code is this, or one of these. Default: 0."),
}
_REPEATABLE = TAKE_A_LIST_OF_TEXTS | {"exit_code"}


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _matcher_flags(function: Callable[..., int]) -> Callable[..., int]:
    for name, (metavar, meaning) in reversed(_MATCHERS.items()):
        function = click.option(_flag(name), multiple=True, metavar=metavar, help=meaning)(function)
    return function


@click.command(
    "check",
    context_settings={"allow_interspersed_args": False},
    epilog="Example: healthkit check --line 'state: running' --failed-if 'line=state: stopped' "
    "-- queuectl status",
)
@_matcher_flags
@click.option(
    "--source", type=click.Choice(["stdout", "stderr"]), help="Every matcher reads only this."
)
@click.option(
    "--failed-if",
    multiple=True,
    metavar="MATCHER=VALUE",
    help="It is failed if this matches, such as contains=stopped. Of several, any one.",
)
@click.option("--degraded-if", multiple=True, metavar="MATCHER=VALUE", help="Likewise, degraded.")
@click.option("--timeout", metavar="DURATION", help="Default: 10s.")
@click.option("--lock", metavar="NAME", help="Hold this lock exclusively while the command runs.")
@click.option("--trust-exit-code", is_flag=True, help="Pass without a matcher on the output.")
@click.option("--allow-usage", is_flag=True, help="Do not treat help text as a usage error.")
@click.option("--format", "form", type=click.Choice(formats.NAMES), help="Default: one line.")
@click.option("--quiet", "-q", is_flag=True, help="Print nothing if it is ok.")
@click.argument("argv", nargs=-1, required=True, metavar="-- COMMAND [ARGUMENT]...")
def command(argv: tuple[str, ...], form: str | None, quiet: bool, **flags: Any) -> int:
    """Judge one command by its output, without a configuration.

    It is ok if all the matchers match. Nothing is recorded.

    The exit code is the state: 0 ok, 1 degraded, 2 failed, 3 could not run.
    """
    status = Status(_plan(argv, flags))
    with contextlib.closing(Store(None)) as store:
        status.update(run_until_signalled(Runner(Runtime(store)).run(status.plan)))
    result = status.last()
    if not quiet or result.state is not State.OK:
        line = f"{result.state} ({result.reason}): {result.message}\n"
        click.echo(formats.render(form, [(status, result)]) if form else line, nl=False)
    return EXIT_CODES[result.state]


def _plan(argv: tuple[str, ...], flags: dict[str, Any]) -> Plan:
    source = {"source": flags["source"]} if flags["source"] else {}
    ok_if = {name: _value(name, flags[name]) for name in _MATCHERS if flags[name]}
    table = {
        "kind": "command",
        "command": list(argv),
        "ok_if": ok_if and ok_if | source,
        **{k: [_rule(k, text) | source for text in flags[k]] for k in ("failed_if", "degraded_if")},
        **{key: flags[key] for key in ("timeout", "lock", "trust_exit_code", "allow_usage")},
    }
    # An empty value is kept, and refused: it is usually a shell variable that was not set.
    given = {key: value for key, value in table.items() if value or value == ""}
    name = os.path.basename(argv[0])
    try:
        return plan_alone(Planner(Catalog()), given, name)
    except ConfigError as error:
        location = f"{Location('', ('checks', name))}."
        raise ConfigError(*(_in_flags(p.removeprefix(location)) for p in error.problems)) from None


def _value(matcher: str, values: tuple[str, ...]) -> str | list[str]:
    if len(values) > 1 and matcher not in _REPEATABLE:
        raise ConfigError(f"{_flag(matcher)} can be given only once")
    return list(values) if len(values) > 1 else values[0]


def _rule(key: str, text: str) -> dict[str, str]:
    name, equals, value = text.partition("=")
    matcher = name.strip().replace("-", "_")
    if not equals or matcher not in _MATCHERS:
        known = ", ".join(_flag(each)[2:] for each in _MATCHERS)
        raise ConfigError(
            f"{_flag(key)} takes MATCHER=VALUE, such as contains=stopped; the matchers are {known}"
        )
    return {matcher: value}


def _in_flags(problem: str) -> str:
    """A problem that names a key of the table, as one that names the flag."""
    location, _, text = problem.partition(": ")
    key, _, matcher = re.sub(r"\[\d+\]", "", location).partition(".")
    if key == "ok_if" and not matcher:
        return (
            "say what healthy output contains, such as --contains running, since help text exits "
            "0 too; if the exit code is the answer, add --trust-exit-code"
        )
    if key == "command":
        return f"COMMAND {text}"
    flag = _flag(matcher) if key == "ok_if" else f"{_flag(key)} {_flag(matcher)[2:]}".strip()
    return f"{flag}: {text.replace(' in quotes', '')}"
