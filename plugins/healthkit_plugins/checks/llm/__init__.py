"""Ask a model through a CLI or an API, and judge the shape of its reply."""

import dataclasses
import functools
import importlib
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Secret, Verdict
from healthkit_plugins.checks.llm.apis import Completion
from healthkit_plugins.checks.llm.files import watch
from healthkit_plugins.checks.llm.options import NONCE, Options
from healthkit_plugins.checks.llm.replies import quoted, visible
from healthkit_plugins.clis import asking
from healthkit_plugins.clis.preset import find, tools_for, version_command
from healthkit_plugins.starters import commented_out

_ONE_WORD = {"regex": r"(?i)\A\s*ok[\pP\s]*\z"}
_KIND = Kind(
    failed={"unexpected_output", "incomplete_reply", "side_effect", "server_error", "unreachable"},
    ok_if=_ONE_WORD,
    asks_model=True,
)


class _Details(NamedTuple):
    """What a run gathered besides the text."""

    answer: asking.CliRun | Completion | None = None
    change: str | None = None
    """What happened to `must_not_change`."""


@healthkit.hookimpl
def healthkit_describe_check(options: Options, presets: Mapping[str, Path]) -> Kind:
    if options.tool is not None:
        cli = options.preset = find(options.tool, "llm", presets)
        version = version_command(cli, options.executable)
        return dataclasses.replace(_KIND, lock=cli.name, version_command=version)
    if options.api:
        # The HTTP client is slow to import, which must not count against a run's timeout.
        importlib.import_module(f"{__name__}.call")
        return dataclasses.replace(
            _KIND,
            # A CLI can hang for reasons of its own, so only an API's silence is evidence.
            failed={*_KIND.failed, "timeout", "wrong_model"},
            new_reasons={"wrong_model": "another model answered than `expect_model`"},
            descriptors=1,
        )
    return _KIND


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    if NONCE in repr(check.ok_if) and NONCE not in f"{options.prompt} {options.system}":
        raise Fault("usage_error", f"ok_if wants {NONCE}, but the prompt has none")
    values = {"nonce": secrets.token_hex(4)}
    prompt, system = healthkit.fill([options.prompt, options.system], values)
    ask = functools.partial(_ask, prompt, system, check, options, context)
    output, change = await watch(options.must_not_change, ask, check, context)
    return dataclasses.replace(
        output,
        stdout=visible(output.stdout),
        exit_code=0 if options.command and output.stdout and not change else None,
        placeholders=values,
        details=_Details(output.details, change),
    )


async def _ask(
    prompt: str, system: str | None, check: Check, options: Options, context: Context
) -> Output:
    if options.command:
        told = {"PROMPT": prompt, "SYSTEM": system, "MODEL": options.model}
        env = {f"HEALTHKIT_{k}": Secret(v or "", public=True) for k, v in told.items()}
        return await asking.ask_command(options.command, check, context, env | options.env)
    if options.preset:
        is_ping = prompt == asking.PING and system is None
        return await asking.ask(
            options.preset,
            check,
            context,
            executable=options.executable,
            args=options.args,
            env=options.env,
            model=options.model,
            prompt=None if is_ping else prompt,
            system=system,
        )
    from healthkit_plugins.checks.llm.call import ask_api

    return await ask_api(prompt, system, options, context)


@healthkit.hookimpl
def healthkit_validate_output(check: Check, options: Options, output: Output) -> Verdict:
    answer, change = output.details or _Details()
    cli = options.preset or asking.ANY_COMMAND
    effect = verdict = None
    if isinstance(answer, asking.CliRun):
        effect = asking.side_effect(cli, answer)
        verdict = asking.why_no_reply(cli, check, output, answer)
    elif isinstance(answer, Completion):
        from healthkit_plugins.checks.llm.errors import why_no_reply

        effect = _tool_call(answer)
        verdict = why_no_reply(check, options, output, answer) or _by_model(check, options, output)
    if change or effect:
        then = f"and then: {verdict.message}" if verdict and not effect else None
        return Verdict("side_effect", "; ".join(filter(None, (change, effect, then))))
    return verdict or _by_text(
        check, options, output, isinstance(answer, Completion) and answer.capped
    )


def _tool_call(completion: Completion) -> str | None:
    if not completion.tools:
        return None
    name = next(filter(None, completion.tools), None)
    return f"the model called {f'the tool {quoted(name)}' if name else 'a tool'}"


def _by_model(check: Check, options: Options, output: Output) -> Verdict | None:
    if options.expect_model is None:
        return None
    wanted, name = options.expect_model.pattern, output.tool_version
    if name and not healthkit.Pattern(rf"\A(?:{wanted})\z").found_in(name):
        return Verdict("wrong_model", f"{quoted(name)} answered, but expect_model is '{wanted}'")
    # A wrong reply has failed, whichever model gave it.
    if not name and (check.ok_if.holds(output) or check.degraded_if.holds(output)):
        return Verdict("no_evidence", "the answer names no model, so expect_model cannot be tested")
    return None


def _by_text(check: Check, options: Options, output: Output, capped: bool) -> Verdict:
    # The rules' own messages would quote the nonce, and so differ in every run.
    if check.ok_if.holds(output):
        return Verdict("passed", "the model replied as asked")
    # A model may speak of a rate limit without having hit one. A command prints what it likes.
    if notice := healthkit.recognise(check, output, only=options.command is None):
        return Verdict(notice.reason, notice.message, fallback=True)
    text = output.stdout.replace(output.placeholders.get("nonce", NONCE), NONCE)
    said = f"replied {quoted(text)}" if text.strip() else "replied with no text"
    cut = ", cut off at max_tokens" if capped else ""
    wanted = repr(check.ok_if).replace(repr(healthkit.Rules(_ONE_WORD)), "the one word ok")
    message = f"the model {said}{cut}; ok_if wants {wanted}"
    return Verdict("unexpected_output", message, fallback=True)


def starter() -> str:
    """Only for the CLIs whose login check does not already ask the model."""
    tools = sorted(set(tools_for("llm")) - set(tools_for("cli-auth")))
    return "\n".join(
        commented_out(
            f"Does {tool} get a one-word reply from its model? Each run is paid for.",
            f'[checks.{tool}-reply]\nkind = "llm"\ntool = "{tool}"\nmax_runs_per_day = 200',
        )
        for tool in filter(shutil.which, tools)
    )
