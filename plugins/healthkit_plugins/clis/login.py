"""Asking a CLI who is logged in."""

import contextlib
import dataclasses
from collections.abc import Mapping
from datetime import UTC, datetime

import healthkit
from healthkit_plugins.clis.preset import Login, load
from healthkit_plugins.clis.reading import Printed, cause, first_case, unexplained
from healthkit_plugins.clis.scratch import fill, fresh_folder

REMAINING = "token_remaining_seconds"
_NO_WAY_THROUGH = ("unreachable", "local_error", "server_error", "rate_limited")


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
    environment = {**preset.environment, **env}
    if login.network_test:
        tried = await context.run([executable or tool, *login.network_test, *args], env=environment)
        notice = context.recognise(tried) if tried.exit_code else None
        if notice and notice.reason in _NO_WAY_THROUGH:
            return dataclasses.replace(tried, details=notice)
    extra = login.expiry_arguments if with_expiry else []
    with fresh_folder({}) as fresh:
        arguments = [fill(argument, {"folder": str(fresh)}) for argument in preset.arguments]
        output = await context.run(
            [executable or tool, *arguments, *extra, *args],
            env=environment,
            private=login.token is not None,
        )
    printed = Printed(_without_token(login, output))
    if not accounts(login, printed.output):
        verdict = cause(preset, printed, context) or context.recognise(output, only=True)
        verdict = verdict or unexplained(f"{tool} named no account", printed, context, preset.error)
        return dataclasses.replace(printed.output, details=verdict)
    remaining = _seconds_remaining(login, printed)
    return dataclasses.replace(
        printed.output,
        measurements={} if remaining is None else {REMAINING: remaining},
        details=first_case(login.unless, printed.output, ""),
    )


async def accounts_behind_ping(
    tool: str,
    context: healthkit.Context,
    executable: str | None,
    env: Mapping[str, healthkit.Secret],
) -> list[str]:
    """Whose login an LLM CLI has stored. None is named for an API key."""
    preset = load(tool)
    assert preset.ping
    command = [executable or tool, *preset.ping.account_arguments]
    output = await context.run(command, env={**preset.environment, **env})
    return Printed(output).texts(preset.ping.account)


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
