"""Which known lies would pass a check, and how to fix its rules."""

from healthkit._config.plans import Plan
from healthkit._model.results import State
from healthkit._model.rules import Rules, tables_of
from healthkit._model.text import one_line
from healthkit._run.stalls import StallDetector
from healthkit._trials import lies

_SOUND, LOOSE = "sound", "loose"
_NOT_APPLICABLE, UNJUDGED = "not applicable", "could not be judged"
_FIXES = {
    "contains": "contains also finds its text inside other words and sentences; use line or "
    "equals, or a longer text",
    "regex": "anchor the regex with ^ and $, around what only a healthy answer has",
    "json": "compare the value, as in json = \"status == 'up'\"",
    "json_schema": "have the schema require a field with a const or enum value",
    "max_words": "max_words takes any short text; add equals, line or regex",
}


async def audit_all(plans: list[Plan]) -> list[tuple[str, str]]:
    stalls = StallDetector()
    reports = []
    for plan in plans:
        outcome, cause, details = await _audit(plan, stalls)
        head = f"{one_line(plan.check.name, 200)}: {outcome}: {one_line(cause)}"
        reports.append((outcome, "\n  ".join([head, *map(one_line, details)])))
    return reports


async def _audit(plan: Plan, stalls: StallDetector) -> tuple[str, str, list[str]]:
    if why := lies.why_not_applicable(plan):
        return _NOT_APPLICABLE, why, []
    try:
        believed = await lies.believed_by(plan, stalls)
    except lies.CannotJudge as error:
        return UNJUDGED, str(error), []
    if not believed:
        return _SOUND, "no known misleading output passes", []
    fixes = dict.fromkeys(f"fix: {_fix(plan, each)}" for each in believed)
    return LOOSE, "a misleading output would pass", [*map(_describe, believed), *fixes]


def _describe(believed: lies.Believed) -> str:
    (name, output), verdict = believed
    text = one_line(output.stdout or output.stderr, 90)
    ending = f" with exit {output.exit_code}" if output.exit_code else ""
    return f"{name}{ending} would be {verdict.state}" + (f": {text}" if text else "")


def _fix(plan: Plan, believed: lies.Believed) -> str:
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
    return f"in {key}, {next((_FIXES[each] for each in table if each in _FIXES), general)}"
