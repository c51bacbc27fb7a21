"""Run a Nagios plugin: its exit code is the state, and its perfdata are the measurements."""

import dataclasses
import re

import healthkit
from healthkit import Context, Output, State, Verdict
from healthkit_plugins.checks.command import Options
from healthkit_plugins.checks.nagios.perfdata import read_perfdata

__all__ = ["Options"]

_MEANINGS = {
    0: ("passed", State.OK),
    1: ("rule_matched", State.DEGRADED),
    2: ("rule_matched", State.FAILED),
    3: ("no_evidence", State.COULD_NOT_RUN),
}
# The state word follows at most a service's name. "UNKNOWN: 0" is a count.
_SAYS_UNKNOWN = re.compile(
    r"(?:(?!OK|WARN|CRIT)[^\W\d][\w./-]*:? +(?:- )?){0,3}\[?UNKNOWN\b(?!\W*\d+ *(?:$|[,;]))"
    r"|(?i:unknown)(?: -|:) (?!\d+ *(?:$|[,;]))"
    r"|(?i:(?!ok|warn|crit)[^\W\d][\w./-]*:? +unknown)(?: -|:) (?!\d|none)"
)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    output = await context.run(options.command, env=options.env, cwd=options.cwd)
    return dataclasses.replace(output, measurements=read_perfdata(output.stdout))


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict:
    program, code = options.command.program, output.exit_code
    # An interpreter that crashes also exits 1 or 2, but it writes to stderr.
    if not output.stdout.strip():
        last_words = healthkit.quote(output)
        message = f"{program} printed nothing on stdout (exit {code})"
        return Verdict("unexpected_output", f"{message}: {last_words}".removesuffix(": "))
    if code and output.stdout.lstrip().startswith("Traceback (most recent call last):"):
        raised = healthkit.quote(Output(output.stdout))
        return Verdict("unexpected_output", f"{program} raised {raised}")
    status = output.stdout.lstrip().partition("\n")[0].partition("|")[0].strip()
    if code not in _MEANINGS:
        message = f"{program} exited {code}, which is no Nagios state: {status}"
        return Verdict("unexpected_output", message)
    # `negate` swaps the other states on purpose, but UNKNOWN with exit 0 is never meant to pass.
    reason, state = _MEANINGS[3 if code == 0 and _SAYS_UNKNOWN.match(status) else code]
    return Verdict(reason, status or f"{program} exited {code}", state)
