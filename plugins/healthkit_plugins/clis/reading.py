"""Finding a preset's fields in what a CLI printed, and the cause when it gave no answer."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterator
from typing import Any

import healthkit
from healthkit import Check, Output, State, Verdict
from healthkit_plugins.clis.preset import Case, Field, Preset

_STARTS_LIKE_JSON = re.compile(r'^[{\["]', re.MULTILINE)
# Each failure costs a pass over the text.
_MOST_FALSE_STARTS = 50


class Printed:
    """One run's output, from which fields are picked."""

    def __init__(self, output: Output):
        self.output = output

    @functools.cached_property
    def _values(self) -> list[Any]:
        return [*_json_values(self.output.stdout), *_json_values(self.output.stderr)]

    def pick(self, field: Field | None) -> Any:
        """The field's value, or None if the output does not have it."""
        if field and field.regex:
            pattern = healthkit.Pattern(field.regex)
            if found := pattern.search(self.output.stdout) or pattern.search(self.output.stderr):
                return found[1]
        if field and field.json:
            import jmespath

            try:
                return jmespath.search(field.json, self._values)
            except (jmespath.exceptions.JMESPathTypeError, TypeError):  # JSON of another shape
                return None
        return None

    def texts(self, field: Field | None) -> list[str]:
        value = self.pick(field)
        values = value if isinstance(value, list) else [value]
        return [each for each in values if isinstance(each, str) and each.strip()]

    def number(self, field: Field | None) -> float | None:
        value = self.pick(field)
        if field and type(value) in (int, float) and 0 <= value < 1e18:
            return float(value / field.per_unit)
        return None


def _json_values(text: str) -> Iterator[Any]:
    """Each JSON value that starts a line. CLIs print them among warnings, headers and traces."""
    decoder, position, false_starts = json.JSONDecoder(), 0, 0
    while false_starts < _MOST_FALSE_STARTS and (start := _STARTS_LIKE_JSON.search(text, position)):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, false_starts = start.end(), false_starts + 1
        else:
            yield value


def cause(preset: Preset, printed: Printed, check: Check) -> Verdict | None:
    """Why there is no answer, if the output says: a help dump, the preset's cases, a notice."""
    general = healthkit.recognise(check, _without_noise(printed.output, preset.noise))
    said = "\n".join(printed.texts(preset.error))
    if general and (
        _is_users_own(general, check) or (general.reason == "usage_error" and not said)
    ):
        return general
    status = int(printed.number(preset.status) or 0)
    output = dataclasses.replace(printed.output, status=status if 400 <= status < 600 else None)
    if said:
        said += f" (HTTP {status})" if output.status else ""
        as_an_error = Output(stderr=f"error: {' '.join(said.split())}", exit_code=1)
        general = healthkit.recognise(check, as_an_error)
        general = general and Verdict(general.reason, said)
    cases = [case for case in preset.errors if not (general and case.fallback)]
    verdict = first_case(cases, output, said or healthkit.quote(output)) or general
    if verdict and verdict.reason == "logged_out":
        return Verdict("logged_out", f"{preset.how_to_log_in}: {verdict.message}")
    return verdict


def _is_users_own(notice: Verdict, check: Check) -> bool:
    return any(each.found_in(notice.message) for each in check.notices.get(notice.reason, ()))


def _without_noise(output: Output, noise: str | None) -> Output:
    if not noise:
        return output
    pattern = healthkit.Pattern(noise)
    kept = (line for line in output.stderr.split("\n") if not pattern.found_in(line))
    return dataclasses.replace(output, stderr="\n".join(kept))


def first_case(cases: list[Case], output: Output, said: str) -> Verdict | None:
    case = next((case for case in cases if case.holds(output)), None)
    return Verdict(case.reason, case.message or said) if case else None


def unexplained(what: str, printed: Printed, error: Field | None) -> Verdict:
    """For a run with neither an answer nor a known cause: it is evidence of nothing."""
    said = " ".join(printed.texts(error)) or healthkit.quote(printed.output)
    message = f"{what} (exit {printed.output.exit_code}): {said or 'no output'}"
    return Verdict("unexpected_output", message, State.COULD_NOT_RUN)
