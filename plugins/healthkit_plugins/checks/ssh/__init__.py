"""Prove that a host runs a command for us, or judge what a command there prints."""

import dataclasses
import functools
import shutil
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Verdict
from healthkit_plugins.checks.ssh import openssh
from healthkit_plugins.checks.ssh.connecting import connect
from healthkit_plugins.checks.ssh.options import Options
from healthkit_plugins.checks.ssh.sentinel import Sentinel
from healthkit_plugins.starters import commented_out

__all__ = ["Options"]

_SSH_FAILED = 255


class _Details(NamedTuple):
    """What a run gathered, besides what the rules see."""

    printed: Output
    """All that ssh or the wrapper printed."""
    answer: Output | None
    """What the command alone printed; None if the sentinel does not vouch for any."""
    began: bool = False
    """The first sentinel came back."""
    other_key: str | None = None
    """The key that the host took, if it is not `identity_file`."""


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> Kind:
    about_the_host = not options.command or not options.sentinel
    return Kind(
        failed={"unreachable", "timeout"} if about_the_host else set(),
        needs_rule=bool(options.command),
        allow_usage=True,  # a banner is no help dump, so we look for one ourselves
    )


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    script, sentinel = options.command.script if options.command else None, Sentinel()
    remote = sentinel.command(script) if options.sentinel else script or ""
    so_far = functools.partial(_printed_so_far, options, sentinel)
    try:
        printed, other_key = await connect(options, remote, context, so_far)
    except Fault as fault:
        raise Fault(fault.reason, sentinel.hidden_in(fault.message)) from None
    began = sentinel.is_in(printed)
    if not options.sentinel:
        answer: Output | None = _without_banner(options, printed)
    elif script:
        answer = sentinel.framed(printed)
    else:
        answer = Output() if began else None
    details = _Details(sentinel.hidden_from(printed), answer, began, other_key)
    if answer is None or _connection_fault(options, details):
        return dataclasses.replace(details.printed, details=details)
    return Output(answer.stdout, exit_code=answer.exit_code, details=details)


def _printed_so_far(options: Options, sentinel: Sentinel, printed: Output) -> Output:
    """What counts at a timeout. Banners and greetings do not, but a wrapper's own notice does."""
    if not options.sentinel:
        return printed if options.via else Output(printed.stdout)
    if sentinel.is_in(printed):
        return Output(sentinel.started_in(printed))
    return Output(stderr=sentinel.hidden_in(printed.stderr + printed.stdout) if options.via else "")


def _without_banner(options: Options, output: Output) -> Output:
    """After a run of ssh that went well, stderr holds the host's banner, and no cause."""
    return output if options.via or output.exit_code else dataclasses.replace(output, stderr="")


@healthkit.hookimpl
def healthkit_validate_output(check: Check, options: Options, output: Output) -> Verdict | None:
    details: _Details = output.details or _Details(output, output if options.command else None)
    if fault := _fault(check, options, details):
        return dataclasses.replace(fault, final=True)
    if not options.command or details.answer is None:
        return Verdict("passed", "the host computed a fresh sentinel")
    # Rules do not see stderr, but it can still say why none of them holds.
    verdict = healthkit.judge(check, dataclasses.replace(output, stderr=details.answer.stderr))
    if verdict.final:  # a help dump
        return verdict
    if verdict.reason == "passed":
        return None
    # The host did answer, so a refused connection in its output is to another host.
    reached = not options.sentinel and not (options.via and output.exit_code)
    is_about_another_host = reached and verdict.reason == "unreachable"
    return Verdict(
        "unexpected_output" if is_about_another_host else verdict.reason,
        verdict.message,
        fallback=True,
    )


def _fault(check: Check, options: Options, details: _Details) -> Verdict | None:
    """Why there is no answer for the rules to judge."""
    if details.other_key:
        rejected = f"the host does not take the identity_file {options.identity_file}"
        return Verdict("logged_out", f"{rejected}; it took {details.other_key} from ssh_config")
    if details.answer is not None and options.sentinel:
        return _fault_of_the_shell(details.answer)
    printed = _without_banner(options, details.printed)
    known = None if details.began else healthkit.recognise(check, printed)
    if options.via and known and known.reason == "usage_error":
        return known  # a wrapper's help text may quote ssh's complaints
    if fault := _connection_fault(options, details):
        return fault
    if details.answer is not None:
        return None
    if known and (known.reason != "unreachable" or (options.via and printed.exit_code)):
        return known
    said = healthkit.quote(printed)
    lacking = "the command's end" if details.began else "the sentinel"
    got = f'"{said}"' if said else "no output"
    message = f"{lacking} did not come back (exit {printed.exit_code}); got {got}"
    return Verdict("unexpected_output", message)


def _connection_fault(options: Options, details: _Details) -> Verdict | None:
    """What ssh itself says kept it from the host."""
    printed = details.printed
    if details.answer is not None and options.sentinel:
        return None
    if not options.via:
        # With any other exit code ssh got in, so such words are the host's, about something else.
        return openssh.fault_in(printed.stderr) if printed.exit_code == _SSH_FAILED else None
    # A wrapper may hide ssh's exit code and merge its streams. But where no sentinel is missing,
    # exit 0 may mean that a second try got through.
    if not options.sentinel:
        return openssh.fault_in(printed.stderr) if printed.exit_code else None
    return openssh.fault_in(f"{printed.stderr}\n{printed.stdout}")


def _fault_of_the_shell(answer: Output) -> Verdict | None:
    """As for a local command: these exit codes are the shell's words, not the command's."""
    code = answer.exit_code or 0
    if code in (126, 127):
        said = answer.stderr.strip().rpartition("\n")[2] or "the command cannot be run"
        return Verdict("tool_missing", f"on the host: {said} (exit {code})")
    if number := answer.shell_signal:
        return Verdict("crashed", f"the command on the host was ended by signal {number}")
    return None


def starter() -> str:
    table = '[checks.box]\nkind = "ssh"\nhost = "box.example.net"'
    return commented_out("Does a host run a command for us?", table) if shutil.which("ssh") else ""
