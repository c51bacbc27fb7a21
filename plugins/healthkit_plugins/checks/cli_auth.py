"""Ask a server, through a CLI, whether the CLI is still logged in."""

import dataclasses
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Kind, Output, Secret, State, Verdict
from healthkit_plugins.clis import asking, login
from healthkit_plugins.clis.preset import Preset, bundled, find, tools_for, version_command
from healthkit_plugins.options import raise_problems
from healthkit_plugins.starters import commented_out

_FAILED = frozenset({"logged_out", "wrong_account"})
_PRESETS_ONLY = ("executable", "args", "account", "expiry_warning")


@dataclass
class Options:
    tool: str | None = None
    """A preset: `aws`, `claude`, `codex`, `gcloud`, `gemini`, `gh`, `glab`, `hf`, `kubectl`, `npm`,
    `vault`, or one of your own."""
    executable: str | None = None
    """The preset's program, if it is not on `PATH` under the preset's name."""
    args: list[str] = field(default_factory=list)
    """Arguments to append to the preset's, such as `["--profile", "work"]`."""
    env: dict[str, Secret] = field(default_factory=dict)
    """Extra environment variables."""
    account: str | None = None
    """Who must be logged in. Anyone else is `wrong_account`."""
    expiry_warning: healthkit.Duration | None = None
    """`degraded` this long before the token expires."""
    command: healthkit.Command | None = None
    """Your own command, in place of `tool`. It needs `ok_if`; `failed_if` gives `logged_out`."""
    preset: Preset | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        raise_problems(self._problems())

    def _problems(self) -> Iterator[str]:
        if (self.tool is None) == (self.command is None):
            yield "give either tool (a preset) or command (your own)"
        elif self.tool is None:
            given = (key for key in _PRESETS_ONLY if getattr(self, key) not in (None, []))
            yield from (f"{key} goes with tool, not with command" for key in given)
        for key in ("executable", "account"):
            if (value := getattr(self, key)) is not None and not value.strip():
                yield f"{key} is empty"
        if any("\0" in word for word in (self.executable or "", *self.args)):
            yield "executable and args cannot contain a NUL character"


class _Details(NamedTuple):
    run: asking.CliRun
    accounts: list[str]


@healthkit.hookimpl
def healthkit_describe_check(options: Options, presets: Mapping[str, Path]) -> Kind:
    if options.tool is None:
        return Kind(failed=_FAILED, failed_if_reason="logged_out", needs_rule=True)
    cli = options.preset = find(options.tool, "cli-auth", presets)
    if options.account is not None and not (cli.login or (cli.ping and cli.ping.account)):
        raise ValueError(f"account: {cli.name} does not say whose login the server accepted")
    if options.expiry_warning is not None and not (cli.login and cli.login.expiry):
        raise ValueError(f"expiry_warning: {cli.name} does not say when its token expires")
    return Kind(
        failed=_FAILED,
        failed_if_reason="logged_out",
        asks_model=cli.ping is not None,
        lock=cli.name if cli.ping else None,
        version_command=version_command(cli, options.executable),
    )


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    cli, executable, args, env = options.preset, options.executable, options.args, options.env
    if cli is None:
        assert options.command
        return await context.run(options.command, env=env)
    if not cli.ping:
        with_expiry = options.expiry_warning is not None
        return await login.who_am_i(
            cli, context, executable=executable, args=args, env=env, with_expiry=with_expiry
        )
    is_chosen = any(word.partition("=")[0] in cli.ping.model_flags for word in args)
    model = None if is_chosen else cli.ping.cheap_model
    reply = await asking.ask(
        cli, check, context, executable=executable, args=args, env=env, model=model
    )
    run: asking.CliRun = reply.details
    names = []
    if options.account and (not run.printed.exit_code or asking.side_effect(cli, run)):
        names = await login.accounts_behind_ping(cli, context, executable, env)
    return dataclasses.replace(reply, details=_Details(run, names))


@healthkit.hookimpl
def healthkit_validate_output(check: Check, options: Options, output: Output) -> Verdict | None:
    if (cli := options.preset) is None:
        return None
    if cli.login is None:
        return _judge_ping(check, options, cli, output)
    if verdict := login.why_no_login(cli, check, output):
        return verdict
    names = login.accounts(cli.login, output)
    wrong = _judge_account(options, names, ignore_case=cli.login.ignore_case)
    return wrong or _judge_expiry(options, names[0], output.measurements.get(login.REMAINING))


def _judge_ping(check: Check, options: Options, cli: Preset, output: Output) -> Verdict:
    """Whatever a model said or did, a server took the credential first."""
    run, names = output.details or _Details(asking.CliRun(output, []), [])
    effect, text = asking.side_effect(cli, run), output.stdout.strip()
    if not effect and (verdict := asking.why_no_reply(cli, check, output, run)):
        return verdict
    if not (effect or text or output.measurements.get("output_tokens")):
        return Verdict("unexpected_output", f"{cli.name} gave an empty reply, and used no tokens")
    if wrong := _judge_account(options, names):
        return wrong
    if effect:
        return Verdict("side_effect", f"logged in, but {effect}", State.DEGRADED)
    if re.fullmatch(r"(?i)ok\W*", text):
        return Verdict("passed", "logged in: the model answered the ping")
    message = f'logged in, but the ping asked for "ok" and got: {text or "nothing"}'
    return Verdict("unexpected_output", message, State.DEGRADED)


def _judge_account(
    options: Options, names: list[str], *, ignore_case: bool = True
) -> Verdict | None:
    fold = str.casefold if ignore_case else str
    if not options.account or fold(options.account.strip()) in map(fold, names):
        return None
    if not names:
        message = f"logged in, but {options.tool} names no account; is it using a key or a token?"
        return Verdict("no_evidence", message)
    return Verdict("wrong_account", f"logged in as {names[0]}, not as {options.account}")


def _judge_expiry(options: Options, name: str, remaining: float | None) -> Verdict:
    who = f"logged in as {name}"
    warning = options.expiry_warning
    if warning is not None and remaining is not None and remaining <= warning:
        return Verdict("expiring", f"{who}, but the token expires within {warning}")
    return Verdict("passed", who)


def starter() -> str:
    free, paid = [], []
    for tool in filter(shutil.which, tools_for("cli-auth")):
        table = f'[checks.{tool}-login]\nkind = "cli-auth"\ntool = "{tool}"\n'
        if bundled(tool).ping:
            heading = f"Is {tool} logged in? Each run calls a model, which costs tokens."
            paid.append(commented_out(heading, f"{table}max_runs_per_day = 200"))
        else:
            free.append(f'{table}interval = "10m"\n')
    heading = "## Is each CLI still logged in? Delete those that you do not log in to.\n"
    return "\n".join([heading + "\n".join(free), *paid] if free else paid)
