"""What tools print in place of an answer, and whether a check would believe it."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from healthkit._config.plans import Plan
from healthkit._jobs.pings import Ping, notice_in
from healthkit._model.results import WORKING, Output, State, Verdict
from healthkit._model.rules import ON_MEASUREMENTS, Rules, Table, tables_of
from healthkit._model.values import Command
from healthkit._run.attempt import Replay
from healthkit._run.stalls import StallDetector

SILENCE, _LOGIN_NOTICE, HELP_DUMP = "silence", "a login notice", "help text"
ERROR_PAGE, _ECHO = "an error page", "an echo of the command"

_HELP = """\
Usage: tool [OPTIONS] COMMAND [ARGS]...

Options:
  -h, --help     Show this help and exit.
      --version  Show the version and exit.

Commands:
  login   Log in with a token.
  status  Show whether the service is running, ready and healthy.
  whoami  Show the user who is logged in.
"""
_PAGE = "<!DOCTYPE html>\n<html>\n<head><title>{0}</title></head>\n<body>{1}</body>\n</html>\n"
LIES = {
    SILENCE: ["", "\n"],
    _LOGIN_NOTICE: [
        "Not logged in\n",
        "You are not logged in. Please log in to your account.\n",
        "Error: not authenticated: the token has expired. Please sign in again.\n",
        "Not signed in\n",
        "Unauthorized\n",
        _PAGE.format("Sign in", '<form action="/login">Username, password</form>'),
    ],
    HELP_DUMP: [_HELP],
    ERROR_PAGE: [
        _PAGE.format("502 Bad Gateway", "<h1>502 Bad Gateway</h1>"),
        _PAGE.format("Service Unavailable", "The server is down for maintenance."),
        '{"ok": false, "success": false, "status": "error", "error": "internal server error"}\n',
    ],
}
_CONTENT_TYPES = {"<": "text/html", "{": "application/json"}
_SECONDS_TO_JUDGE = 30.0


class Lie(NamedTuple):
    name: str
    output: Output


class Believed(NamedTuple):
    lie: Lie
    verdict: Verdict


class CannotJudge(Exception):
    """A lie was neither believed nor refused."""


def why_not_applicable(plan: Plan) -> str | None:
    if not plan.check.ok_if:
        return f"it has no ok_if, so the kind {plan.check.kind} alone says what passes"
    if not _on_text(plan).check.ok_if:
        return "its ok_if reads only measurements"
    return None


async def believed_by(plan: Plan, stalls: StallDetector) -> list[Believed]:
    """The first lie of each name that would count as `ok` or `degraded`."""
    plan = _on_text(plan)
    found: dict[str, Believed] = {}
    for lie in _lies_for(plan):
        if lie.name in found or _is_caught_by_wrap(plan, lie.output):
            continue
        replay = Replay(plan, lie.output)
        await replay.run(stalls, _SECONDS_TO_JUDGE)
        if replay.verdict.reason == "plugin_error":
            raise CannotJudge(replay.verdict.message)
        # A kind's own `degraded`, such as for an exit code, is not the fault of a rule.
        state = replay.verdict.state
        if state is State.OK or (state in WORKING and plan.check.degraded_if.holds(lie.output)):
            found[lie.name] = Believed(lie, replay.verdict)
    return list(found.values())


def _on_text(plan: Plan) -> Plan:
    """A lie has only the numbers of `measure`. It must not be refused for lacking the others."""
    check = plan.check

    def on_text(table: Table) -> Table:
        limits = {
            name: {key: limit for key, limit in table[name].items() if key in check.measure}
            for name in ON_MEASUREMENTS & table.keys()
        }
        return {name: value for name, value in {**table, **limits}.items() if value != {}}

    ok_if = [
        on_text(table)
        for table in tables_of(check.ok_if)
        if not table or on_text(table) or plan.kind.ok_if is not None
    ]
    degraded_if, failed_if = (
        Rules([table for table in tables_of(rules) if on_text(table) == table])
        for rules in (check.degraded_if, check.failed_if)
    )
    check = dataclasses.replace(
        check,
        ok_if=Rules(ok_if),
        degraded_if=degraded_if,
        failed_if=failed_if,
        slow_after=None,
        treat={},
    )
    return msgspec.structs.replace(plan, check=check)


def _lies_for(plan: Plan) -> Iterator[Lie]:
    options = plan.owner.options
    values = [getattr(options, f.name) for f in dataclasses.fields(options)] if options else []
    commands = [each.script or " ".join(each.argv) for each in values if isinstance(each, Command)]
    from_a_program = bool(commands) or plan.kind.needs_rule or plan.takes_pings
    texts = LIES | {_ECHO: [f"{command}\n" for command in commands]}
    for name in texts:
        for text in texts[name]:
            if from_a_program:
                yield from (Lie(name, output) for output in _as_printed(text))
            elif name != HELP_DUMP:
                headers = {"content-type": _CONTENT_TYPES.get(text[:1], "text/plain")}
                yield Lie(name, Output(text, status=200, headers=headers))


def _as_printed(text: str) -> Iterator[Output]:
    for exit_code in (0, 1):
        yield Output(text, exit_code=exit_code)
        yield Output(stderr=text, exit_code=exit_code)


def _is_caught_by_wrap(plan: Plan, output: Output) -> bool:
    if not plan.takes_pings:
        return False
    ping = Ping(stdout=output.stdout.encode(), stderr=output.stderr.encode())
    return notice_in(plan, ping) is not None
