"""What must hold for the keys that every check shares, and their defaults."""

import json
import math
import re
from collections.abc import Mapping, Set
from typing import Any

from healthkit._config.problems import Location
from healthkit._model.check import NO_RULES
from healthkit._model.kind import Kind
from healthkit._model.reasons import FAULTS, FROM_THE_CORE, REASONS
from healthkit._model.rules import (
    TAKE_A_LIST_OF_TEXTS,
    Rules,
    all_ask_for_output,
    tables_of,
    with_default,
)
from healthkit._model.values import Duration, Pattern

_TAKEN_LABELS = ("check", "kind", "state", "reason", "name", "job", "instance")
_WHERE_A_MODEL_IS_ASKED = {"interval": Duration("10m"), "timeout": Duration("60s")}


def validate_values(values: Mapping[str, Any], location: Location) -> None:
    """Report what is wrong whatever the kind."""
    for key, value in values.items():
        if key == "lock" and (not value.strip() or "\0" in value):
            (location / key).report("must be a name or a path")
        elif key in ("failed_if", "degraded_if"):
            _validate_lists(key, value, location)
        elif key == "labels":
            _validate_labels(value, location / key)


def _validate_lists(key: str, rules: Rules, location: Location) -> None:
    """A list of texts means each of them, but here people would read it as "any"."""
    for table in tables_of(rules):
        for name, value in table.items():
            if name in TAKE_A_LIST_OF_TEXTS and isinstance(value, list):
                fix = ", ".join(f"{{ {name} = {json.dumps(item)} }}" for item in value)
                problem = f"a list is ambiguous here; for any of them write {key} = [{fix}]"
                (location / key / name).report(problem)


def _validate_labels(labels: Mapping[str, str], location: Location) -> None:
    for name in labels:
        if name in _TAKEN_LABELS:
            (location / name).report("healthkit or Prometheus sets this label; choose another name")
        elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or name.startswith("__"):
            (location / name).report(
                "a label's name is letters, digits and _, and starts with a letter"
            )


def complete(
    own: Mapping[str, Any],
    defaults: Mapping[str, Any],
    kind: Kind,
    location: Location,
    unread: Set[str],
) -> dict[str, Any]:
    """A check's own values over `[defaults]` over its kind's. `unread` keys were reported."""
    values = {"version_command": kind.version_command, "lock": kind.lock, **defaults, **own}
    for key in ("labels", "treat", "measure"):
        if key in own and key in defaults:
            values[key] = defaults[key] | own[key]
    for key, least in _WHERE_A_MODEL_IS_ASKED.items() if kind.asks_model else ():
        values[key] = own.get(key, max(defaults.get(key, least), least))
    if own.get("alert_out_of", math.inf) < values.get("alert_after", 1):
        (location / "alert_out_of").report("is less than alert_after, so it could never count")
    validate_treat(own.get("treat", {}), kind.new_reasons.keys(), location / "treat")
    validate_notices(own.get("notices", {}), kind.new_reasons.keys(), location / "notices")
    values["notices"] = _joined(own.get("notices", {}), defaults.get("notices", {}), kind)
    if "ok_if" not in unread and "measure" not in unread:
        values["ok_if"] = _ok_if(values, kind, location)
    return values


def validate_treat(treat: Mapping[str, str], added: Set[str], location: Location) -> None:
    for reason in treat:
        if reason in FROM_THE_CORE or reason == "passed":
            (location / reason).report("the state of this reason cannot be changed")
        elif reason not in REASONS and reason not in added:
            (location / reason).report_unknown("reason", reason, [*REASONS, *added])


def validate_notices(
    notices: Mapping[str, list[Pattern]], added: Set[str], location: Location
) -> None:
    faults = {*FAULTS, *added}
    for reason, patterns in notices.items():
        if reason in REASONS and reason not in faults:
            (location / reason).report("a notice names a fault, such as logged_out or rate_limited")
        elif reason not in faults:
            (location / reason).report_unknown("reason", reason, sorted(faults))
        elif any(pattern.found_in("") for pattern in patterns):
            (location / reason).report("has a pattern that needs no text, so anything would match")


def _joined(
    own: Mapping[str, list[Pattern]], shared: Mapping[str, list[Pattern]], kind: Kind
) -> dict[str, list[Pattern]]:
    """A check's own notices come first. A reason that a plugin adds is for its checks alone."""
    reasons = (each for each in {**own, **shared} if each in REASONS or each in kind.new_reasons)
    return {reason: [*own.get(reason, ()), *shared.get(reason, ())] for reason in reasons}


def _ok_if(values: Mapping[str, Any], kind: Kind, location: Location) -> Rules:
    rules: Rules = values.get("ok_if", NO_RULES)
    measures = values.get("measure", {})
    if kind.ok_if is not None:
        try:
            rules = with_default(rules, kind.ok_if, measures)
        except ValueError as error:
            location.report(f"the plugin's default ok_if is wrong: {error}")
    if values.get("trust_exit_code") and kind.needs_rule:
        return rules or Rules({"exit_code": 0})
    if kind.needs_rule and not all_ask_for_output(rules, measures):
        (location / "ok_if").report(
            'must require some output, such as ok_if.contains = "running", since '
            "help text exits 0 too; if the exit code is the answer, set trust_exit_code = true"
        )
    return rules
