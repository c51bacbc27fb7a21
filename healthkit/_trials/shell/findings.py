"""From a script's bytes to findings, each with its line and column."""

import bisect
import re
from typing import NamedTuple

from healthkit._trials.shell.flow import Call, Flow
from healthkit._trials.shell.probes import is_probe, program_of
from healthkit._trials.shell.syntax import Script, broken_at

_SILENCE = re.compile(r"#\s*healthkit:\s*ignore\b")
_SIGNS_OF_DISCARDING = ("/dev/null", ">&-", "--spider")


class Finding(NamedTuple):
    line: int
    column: int
    program: str


class Report(NamedTuple):
    findings: list[Finding]
    broken_line: int | None
    """The first line that could not be parsed, if any."""


def examine(text: str) -> Report:
    """`text` has LF line ends. Raises `TooIntricate`."""
    if not any(sign in text for sign in _SIGNS_OF_DISCARDING):
        return Report([], None)
    script = Script(text.encode())
    starts = [0, *(match.end() for match in re.finditer(b"\n", script.source))]
    flow = Flow(script)
    silenced = _silenced_lines(script, flow, starts)
    probes = {c.node.start_byte: c for c in flow.deciding_calls() if is_probe(c, script)}
    findings, column, reached = [], 1, 0
    for offset, call in sorted(probes.items()):
        line = bisect.bisect(starts, offset)
        if starts[line - 1] > reached:
            column, reached = 1, starts[line - 1]
        column, reached = column + len(script.source[reached:offset].decode()), offset
        if silenced.isdisjoint(range(line, _last_line(call, script, starts) + 1)):
            findings.append(Finding(line, column, program_of(call)))
    broken = broken_at(script.root)
    return Report(findings, None if broken is None else bisect.bisect(starts, broken))


def _silenced_lines(script: Script, flow: Flow, starts: list[int]) -> set[int]:
    """A comment silences its own line, or the next one if it stands alone."""
    lines = set()
    for comment in flow.comments:
        if _SILENCE.search(script.text(comment)):
            line = bisect.bisect(starts, comment.start_byte)
            alone = not script.source[starts[line - 1] : comment.start_byte].strip()
            lines.add(line + alone)
    return lines


def _last_line(call: Call, script: Script, starts: list[int]) -> int:
    """No comment fits after a backslash, so a continued line is silenced where it ends."""
    line = bisect.bisect(starts, call.node.end_byte - 1)
    limit = min(line + 20, len(starts))
    while line < limit and script.source.endswith(b"\\\n", 0, starts[line]):
        line += 1
    return line
