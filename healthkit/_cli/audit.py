from collections import Counter

import click

from healthkit._cli import lies
from healthkit._cli.shared import Places, run_until_signalled, with_places
from healthkit._config.loading import Config
from healthkit._config.plans import Plan
from healthkit._config.problems import ConfigError
from healthkit._engine.pulse import Pulse
from healthkit._model import State
from healthkit._rules import Rules, tables_of
from healthkit._text import did_you_mean, one_line

_SOUND, _LOOSE = "sound", "loose"
_NOT_APPLICABLE, _UNJUDGED = "not applicable", "could not be judged"
_MENDS = {
    "contains": "contains also finds its text inside other words and sentences; use line or "
    "equals, or a longer text",
    "regex": "anchor the regex with ^ and $, around what only a healthy answer has",
    "json": "compare the value, as in json = \"status == 'up'\"",
    "json_schema": "have the schema require a field with a const or enum value",
    "max_words": "max_words takes any short text; add equals, line or regex",
}


@click.command("audit", epilog="Example: healthkit audit queue")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@with_places
def command(places: Places, names: tuple[str, ...]) -> int:
    """Show each check's rules the known lies, without running anything.

    The lies are silence, a login notice, a help dump, an error page and an echo of the command.

    The exit code is 1 if one of them would pass.
    """
    reports = run_until_signalled(_audit_all(_chosen(places.load(), names)))
    for _, text in reports:
        click.echo(text)
    counts = Counter(outcome for outcome, _ in reports)
    click.echo("\n" + ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items()))
    return 1 if counts[_LOOSE] else 3 if counts[_UNJUDGED] else 0


def _chosen(config: Config, names: tuple[str, ...]) -> list[Plan]:
    plans = config.plans | {name: each.sample for name, each in config.templates.items()}
    if unknown := [name for name in names if name not in plans]:
        raise ConfigError(
            *(f"there is no check {name!r}{did_you_mean(name, list(plans))}" for name in unknown)
        )
    return [plans[name] for name in dict.fromkeys(names or plans)]


async def _audit_all(plans: list[Plan]) -> list[tuple[str, str]]:
    pulse = Pulse()
    reports = []
    for plan in plans:
        outcome, cause, details = await _audit(plan, pulse)
        head = f"{one_line(plan.check.name, 200)}: {outcome}: {one_line(cause)}"
        reports.append((outcome, "\n  ".join([head, *map(one_line, details)])))
    return reports


async def _audit(plan: Plan, pulse: Pulse) -> tuple[str, str, list[str]]:
    if why := lies.why_not_applicable(plan):
        return _NOT_APPLICABLE, why, []
    try:
        believed = await lies.believed_by(plan, pulse)
    except lies.CannotJudge as error:
        return _UNJUDGED, str(error), []
    if not believed:
        return _SOUND, "no known lie passes", []
    mends = dict.fromkeys(f"mend: {_mend(plan, each)}" for each in believed)
    return _LOOSE, "a lie would pass", [*map(_shown, believed), *mends]


def _shown(believed: lies.Believed) -> str:
    (name, output), verdict = believed
    text = one_line(output.stdout or output.stderr, 90)
    ending = f" with exit {output.exit_code}" if output.exit_code else ""
    return f"{name}{ending} would be {verdict.state}" + (f": {text}" if text else "")


def _mend(plan: Plan, believed: lies.Believed) -> str:
    check, (name, output) = plan.check, believed.lie
    key = "ok_if" if believed.verdict.state is State.OK else "degraded_if"
    tables = tables_of(getattr(check, key))
    table = next((each for each in tables if Rules(each).holds(output)), tables[0])
    if not Rules(table).asks_for_output:
        instead = "in place of trust_exit_code, " if check.trust_exit_code else ""
        return f"{instead}ask in {key} for text that only a real answer has, with line or contains"
    if name == lies.HELP_DUMP and check.allow_usage:
        return "remove allow_usage, or ask for a whole line that the help text does not have"
    general = "ask for text that only a real answer has"
    return f"in {key}, {next((_MENDS[each] for each in table if each in _MENDS), general)}"
