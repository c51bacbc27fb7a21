"""Configurations and receivers for the tests of notifications."""

from datetime import UTC, datetime

from healthkit import Result, State

SWITCH = """
    [checks.it]
    kind = "command"
    command = "cat answer; echo run >>runs"
    interval = "100ms"
    timeout = "1m"
    ok_if.line = "up"
    degraded_if.line = "slow"
    failed_if.line = "down"
    """


def notifier(name, url, *lines, kind="webhook"):
    return "\n".join([f"[notify.{name}]", f'kind = "{kind}"', f'url = "{url}"', *lines])


def events(server):
    return [asked.json["event"] for asked in server.asked]


def hang(handler):
    handler.server.closing.wait()


def result(state="failed", reason="rule_matched", message="it is down", check="it", **others):
    others = {"started_at": datetime(2027, 1, 5, tzinfo=UTC)} | others
    return Result(
        check=check, kind="command", state=State(state), reason=reason, message=message, **others
    )
