"""Ask a server, through a CLI, whether the CLI is still logged in."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import healthkit
from healthkit_plugins import clis, starters
from healthkit_plugins.clis import login, preset

starter = starters.cli_auth

_FAILED = frozenset({"logged_out", "wrong_account"})
_PRESETS_ONLY = ("executable", "args", "account", "expiry_warning")


@dataclass
class Options:
    tool: str | None = None
    """A preset: `aws`, `claude`, `codex`, `gcloud`, `gemini`, `gh`, `glab`, `hf`, `kubectl`, `npm`
    or `vault`."""
    executable: str | None = None
    """The preset's program, if it is not on `PATH` under the preset's name."""
    args: list[str] = field(default_factory=list)
    """Arguments to append to the preset's, such as `["--profile", "work"]`."""
    env: dict[str, healthkit.Secret] = field(default_factory=dict)
    """Variables to add to the environment."""
    account: str | None = None
    """Who must be logged in. Anyone else is `wrong_account`."""
    expiry_warning: healthkit.Duration | None = None
    """A token that ends within this time is `degraded`."""
    command: healthkit.Command | None = None
    """Your own command, in place of `tool`. It needs `ok_if`; `failed_if` gives `logged_out`."""

    def __post_init__(self) -> None:
        if problems := [ValueError(problem) for problem in self._problems()]:
            raise ExceptionGroup("cli-auth", problems)

    def _problems(self) -> Iterator[str]:
        if (self.tool is None) == (self.command is None):
            yield "give either tool (a preset) or command (your own)"
        elif self.tool is None:
            given = (key for key in _PRESETS_ONLY if getattr(self, key) not in (None, []))
            yield from (f"{key} goes with tool, not with command" for key in given)
        elif self.tool not in (tools := preset.tools_for("cli-auth")):
            nearest = difflib.get_close_matches(self.tool[:100].lower(), tools, n=1)
            hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(tools)}"
            yield f"tool: there is no preset {self.tool!r}; {hint}"
        else:
            yield from self._problems_with(preset.load(self.tool))

    def _problems_with(self, cli: preset.Preset) -> Iterator[str]:
        if self.account is not None and not (cli.login or (cli.ping and cli.ping.account)):
            yield f"account: {self.tool} does not say whose login the server accepted"
        if self.expiry_warning is not None and not (cli.login and cli.login.expiry):
            yield f"expiry_warning: {self.tool} does not say when its token ends"
        for key in ("executable", "account"):
            if (value := getattr(self, key)) is not None and not value.strip():
                yield f"{key} is empty"
        if any("\0" in word for word in (self.executable or "", *self.args)):
            yield "executable and args cannot hold a NUL character"


class _Pinged(NamedTuple):
    reply: clis.Reply
    accounts: list[str]


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> healthkit.Kind:
    if options.tool is None:
        return healthkit.Kind(failed=_FAILED, failed_if_reason="logged_out", needs_rule=True)
    return healthkit.Kind(
        failed=_FAILED,
        failed_if_reason="logged_out",
        asks_model=preset.load(options.tool).ping is not None,
        version_command=clis.version_command(options.tool, options.executable),
    )


@healthkit.hookimpl
async def healthkit_run_check(
    check: healthkit.Check, options: Options, context: healthkit.Context
) -> healthkit.Output:
    if options.tool is None:
        assert options.command
        return await context.run(options.command, env=options.env)
    if not (ping := preset.load(options.tool).ping):
        return await login.who_am_i(
            options.tool,
            context,
            executable=options.executable,
            args=options.args,
            env=options.env,
            with_expiry=options.expiry_warning is not None,
        )
    chosen = any(word.partition("=")[0] in ping.model_flags for word in options.args)
    reply = await clis.ask(
        options.tool,
        context,
        executable=options.executable,
        args=options.args,
        env=options.env,
        model=None if chosen else ping.cheap_model,
        prompt=None,
        system=None,
        folder=check.folder,
    )
    names = []
    if options.account and not reply.verdict:
        names = await login.accounts_behind_ping(
            options.tool, context, options.executable, options.env
        )
    return healthkit.Output(
        reply.text, measurements=reply.measurements, details=_Pinged(reply, names)
    )


@healthkit.hookimpl
async def healthkit_validate_output(
    options: Options, output: healthkit.Output
) -> healthkit.Verdict | None:
    if options.tool is None:
        return None
    if isinstance(output.details, _Pinged):
        reply, names = output.details
        return reply.verdict or _judge_account(options, names) or _judge_reply(reply)
    if isinstance(output.details, healthkit.Verdict):
        return output.details
    tells = preset.load(options.tool).login
    if tells and (names := login.accounts(tells, output)):
        wrong = _judge_account(options, names, ignore_case=tells.ignore_case)
        return wrong or _judge_expiry(options, names[0], output.measurements.get(login.REMAINING))
    return healthkit.Verdict("unexpected_output", f"nothing shows that {options.tool} is logged in")


def _judge_reply(reply: clis.Reply) -> healthkit.Verdict:
    """Whatever a model said or did, a server took the credential first."""
    if reply.side_effect:
        message = f"logged in, but {reply.side_effect}"
        return healthkit.Verdict("side_effect", message, healthkit.State.DEGRADED)
    if re.fullmatch(r"(?i)ok\W*", reply.text.strip()):
        return healthkit.Verdict("passed", "logged in: the model answered the ping")
    message = f'logged in, but the ping asked for "ok" and got: {reply.text.strip() or "nothing"}'
    return healthkit.Verdict("unexpected_output", message, healthkit.State.DEGRADED)


def _judge_account(
    options: Options, names: list[str], *, ignore_case: bool = True
) -> healthkit.Verdict | None:
    fold = str.casefold if ignore_case else str
    if not options.account or fold(options.account.strip()) in map(fold, names):
        return None
    if not names:
        message = f"logged in, but {options.tool} names no account; is it using a key or a token?"
        return healthkit.Verdict("no_evidence", message)
    return healthkit.Verdict("wrong_account", f"logged in as {names[0]}, not as {options.account}")


def _judge_expiry(options: Options, name: str, remaining: float | None) -> healthkit.Verdict:
    who = f"logged in as {name}"
    warning = options.expiry_warning
    if warning is not None and remaining is not None and remaining <= warning:
        return healthkit.Verdict("expiring", f"{who}, but the token ends within {warning}")
    return healthkit.Verdict("passed", who)
