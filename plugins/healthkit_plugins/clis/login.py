"""Asking a CLI who is logged in."""

import dataclasses
from collections.abc import Mapping
from datetime import UTC

import healthkit
from healthkit import Check, Context, Output, Secret, Verdict
from healthkit_plugins.clis.preset import Login, Preset
from healthkit_plugins.clis.reading import Printed, cause, first_case, unexplained
from healthkit_plugins.clis.scratch import fresh_folder

REMAINING = "token_remaining_seconds"
_NO_WAY_THROUGH = ("unreachable", "local_error", "server_error", "rate_limited")


async def who_am_i(
    preset: Preset,
    context: Context,
    *,
    executable: str | None,
    args: list[str],
    env: Mapping[str, Secret],
    with_expiry: bool,
) -> Output:
    """The CLI's output, without its token."""
    login, program = preset.login, executable or preset.name
    assert login
    environment = {**preset.environment, **env}
    if login.network_test:
        tried = await context.run([program, *login.network_test, *args], env=environment)
        notice = context.recognise(tried) if tried.exit_code else None
        if notice and notice.reason in _NO_WAY_THROUGH:
            return tried
    extra = login.expiry_arguments if with_expiry else []
    with fresh_folder({}) as fresh:
        arguments = healthkit.fill(preset.arguments, {"folder": str(fresh)})
        command = [program, *arguments, *extra, *args]
        output = await context.run(command, env=environment, private=login.token is not None)
    shown = _without_token(login, output)
    remaining = _seconds_remaining(login, Printed(shown), context.now)
    measured = {} if remaining is None else {REMAINING: remaining}
    set_aside = "" if shown.stdout else output.stdout
    return dataclasses.replace(shown, measurements=measured, details=set_aside)


def why_no_login(preset: Preset, check: Check, output: Output) -> Verdict | None:
    """None if the output proves a login."""
    assert preset.login
    if accounts(preset.login, output):
        return first_case(preset.login.unless, output, "")
    printed = Printed(output)
    # Stdout was set aside for the token that it might hold. A mere notice has none.
    set_aside = Output(output.details or "")
    return (
        cause(preset, printed, check)
        or healthkit.recognise(check, set_aside, only=True)
        or unexplained(f"{preset.name} named no account", printed, preset.error)
    )


async def accounts_behind_ping(
    preset: Preset, context: Context, executable: str | None, env: Mapping[str, Secret]
) -> list[str]:
    """Whose login an LLM CLI has stored. None is named for an API key."""
    assert preset.ping
    command = [executable or preset.name, *preset.ping.account_arguments]
    output = await context.run(command, env={**preset.environment, **env})
    return Printed(output).texts(preset.ping.account)


def accounts(login: Login, output: Output) -> list[str]:
    """The names under which the server knows the login; the first is the one to show."""
    return [] if output.exit_code else Printed(output).texts(login.account)


def _without_token(login: Login, output: Output) -> Output:
    if not login.token:
        return output
    tokens = Printed(output).texts(login.token)
    # In output of another shape, the token could be anywhere.
    stdout, stderr = output.stdout if accounts(login, output) else "", output.stderr
    for token in tokens:
        stdout, stderr = stdout.replace(f'"{token}"', '"***"'), stderr.replace(token, "***")
    return dataclasses.replace(output, stdout=stdout, stderr=stderr)


def _seconds_remaining(login: Login, printed: Printed, now: float) -> float | None:
    """None for a token that does not end, which these CLIs show as 0 or not at all."""
    for text in printed.texts(login.expiry):
        if (end := healthkit.read_time(text, zone=UTC)) is not None:
            return round(end - now)
    return printed.number(login.expiry) or None
