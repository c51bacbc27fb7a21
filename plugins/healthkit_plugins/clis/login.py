"""Asking a CLI who is logged in."""

import contextlib
import dataclasses
from collections.abc import Mapping
from datetime import UTC, datetime

import healthkit
from healthkit_plugins.clis.preset import Login, load
from healthkit_plugins.clis.reading import Printed, cause, first_case, unexplained

REMAINING = "token_remaining_seconds"


async def who_am_i(
    tool: str,
    context: healthkit.Context,
    *,
    executable: str | None,
    args: list[str],
    env: Mapping[str, healthkit.Secret],
    with_expiry: bool,
) -> healthkit.Output:
    """The CLI's output, without its token. If it proves no login, `details` is the verdict."""
    preset = load(tool)
    login = preset.login
    assert login
    extra = login.expiry_arguments if with_expiry else []
    output = await context.run(
        [executable or tool, *preset.arguments, *extra, *args],
        env={**preset.environment, **env},
        private=login.token is not None,
    )
    printed = Printed(_without_token(login, output))
    if not accounts(login, printed.output):
        verdict = cause(preset, printed, context)
        verdict = verdict or unexplained(f"{tool} named no account", printed, context, preset.error)
        return dataclasses.replace(printed.output, details=verdict)
    remaining = _seconds_remaining(login, printed)
    return dataclasses.replace(
        printed.output,
        measurements={} if remaining is None else {REMAINING: remaining},
        details=first_case(login.unless, printed.output, ""),
    )


def accounts(login: Login, output: healthkit.Output) -> list[str]:
    """The names under which the server knows the login; the first is the one to show."""
    return [] if output.exit_code else Printed(output).texts(login.account)


def _without_token(login: Login, output: healthkit.Output) -> healthkit.Output:
    if not login.token:
        return output
    tokens = Printed(output).texts(login.token)
    # In output of another shape, the token could be anywhere.
    stdout, stderr = output.stdout if accounts(login, output) else "", output.stderr
    for token in tokens:
        stdout, stderr = stdout.replace(f'"{token}"', '"***"'), stderr.replace(token, "***")
    return healthkit.Output(stdout, stderr, output.exit_code)


def _seconds_remaining(login: Login, printed: Printed) -> float | None:
    """None for a token that does not end, which these CLIs show as 0 or not at all."""
    for text in printed.texts(login.expiry):
        with contextlib.suppress(ValueError):
            end = datetime.fromisoformat(text.replace(" UTC", "Z"))
            return round(
                (end.replace(tzinfo=end.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
            )
    return printed.number(login.expiry) or None
