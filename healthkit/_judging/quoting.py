"""Choosing the part of an output that a message quotes: the part that names the cause."""

import json
import re
from collections.abc import Sequence
from typing import Any

from healthkit._model.masking import mask
from healthkit._model.matchers import NOT_JSON, parse_json, streams
from healthkit._model.results import Output
from healthkit._model.rules import ON_MEASUREMENTS, Matcher
from healthkit._model.text import one_line
from healthkit._model.values import compile_re2, escape_re2

_LONGEST = 300
_CHARACTERS_BEFORE_A_MATCH = 80
_SEARCHED = 64 << 10
_TRACEBACK = "Traceback (most recent call last):"
_ERROR_LINE = r"(?im)^.{0,80}?(?:error|exception|fatal|panic)\b[^\n:]{0,20}:.*"
_TITLE = r"(?i)<(?:title|h1)\b[^<>]*>([^<>]+)<"
# Where APIs put the reason for an error, the most readable first.
_ERROR_KEYS = (
    "error_description",
    "error",
    "errors",
    "detail",
    "message",
    "msg",
    "reason",
    "title",
)


def quote(output: Output) -> str:
    """The part of an output most likely to name the cause, masked and on one short line.

    That is a traceback's own error line, an error body's reason, a page's title, or else the text's
    start, or its end if the command failed. It is empty if there is no text.
    """
    texts = (output.stderr, output.stdout) if output.exit_code else (output.stdout, output.stderr)
    text = next(filter(None, map(str.strip, texts)), "")
    if output.private or not text:
        return ""
    is_error = bool(output.exit_code) or (output.status or 0) >= 400
    cause = _raised(text) or _page_title(text) or _reason_in_json(text, is_error)
    if not cause and output.exit_code and len(text) > _LONGEST:
        errors = re.findall(_ERROR_LINE, mask(text)[-_SEARCHED:])
        cause = errors[-1] if errors else quote_end(text)
    return one_line(cause or text, _LONGEST)


def quote_end(text: str) -> str:
    """The last lines that fit."""
    text = mask(text.strip())
    if len(text) > _LONGEST:
        end = text[-_LONGEST + 10 :]
        text = "…" + (end.partition("\n")[2] or end)
    return one_line(text, 3 * _LONGEST)


def _raised(text: str) -> str:
    """The first line after the last traceback's frames, which are indented."""
    _, found, rest = text.rpartition(_TRACEBACK)
    lines = rest.split("\n") if found else []
    return next((line for line in lines if line and not line[0].isspace()), "")


def _page_title(text: str) -> str:
    found = text.startswith("<") and len(text) > _LONGEST and re.search(_TITLE, text[:_SEARCHED])
    return found[1].strip() if found else ""


def _reason_in_json(text: str, is_error: bool) -> str:
    document = parse_json(text) if text.startswith(("{", "[")) else None
    says_error = isinstance(document, dict) and (document.get("error") or document.get("errors"))
    return _reason_in(document, depth=4) if is_error or says_error else ""


def _reason_in(value: Any, depth: int) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list) and value and depth:
        return _reason_in(value[0], depth - 1)
    if isinstance(value, dict) and depth:
        reasons = (_reason_in(value.get(key), depth - 1) for key in _ERROR_KEYS)
        return ": ".join(dict.fromkeys(filter(None, reasons)))
    return ""


def matched_line(matchers: Sequence[Matcher], output: Output) -> str:
    """The line on which the first of these matchers that reads lines holds; else empty."""
    for matcher in () if output.private else matchers:
        if matcher.name == "line":
            return one_line(matcher.value, _LONGEST)
        if matcher.name in ("contains", "regex"):
            pattern = matcher.value if matcher.name == "regex" else escape_re2(matcher.value)
            lines = (line_with(pattern, text) for text in streams(output, matcher.source))
            return next(filter(None, lines), "")
    return ""


def line_with(pattern: str, text: str) -> str:
    """The line of a pattern's first match. Of a long line, the part around the match."""
    data = text.encode(errors="replace")
    if not (match := compile_re2(f"(?m){pattern}").search(data)):
        return ""
    start, end = data.rfind(b"\n", 0, match.start()) + 1, data.find(b"\n", match.end())
    line = mask(data[start : len(data) if end < 0 else end].decode(errors="replace"))
    skipped = line.find(match[0].decode(errors="replace")) - _CHARACTERS_BEFORE_A_MATCH
    is_cut = skipped > 0 and len(line) > _LONGEST
    return one_line(f"…{line[skipped:]}" if is_cut else line, _LONGEST)


def found_value(matchers: Sequence[Matcher], output: Output) -> str:
    """The measurements or JSON values that these matchers looked at, as the end of a message."""
    names = (name for each in matchers if each.name in ON_MEASUREMENTS for name in each.value)
    if measured := [output.measurements[name] for name in names if name in output.measurements]:
        return f", and found {', '.join(f'{round(value, 6):.15g}' for value in measured)}"
    matcher = next((each for each in matchers if each.name == "json"), None)
    if matcher is None or output.private:
        return ""
    document = parse_json(getattr(output, matcher.source or "stdout"))
    if document is NOT_JSON:
        return ", but it is not JSON"
    from healthkit._model.expressions import compared_values

    values = compared_values(matcher.value, document)
    shown = ", ".join(json.dumps(value, ensure_ascii=False) for value in values)
    return f", and found {one_line(shown, 100)}" if values else ""
