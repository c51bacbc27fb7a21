"""The `Fault` for a command that could not start, or that did not end by its own choice."""

import errno
import os
import re
import signal
from pathlib import Path

from healthkit._model.results import Fault, Output
from healthkit._model.text import one_line
from healthkit._model.values import Command

_NOT_FOUND = r"(?m)^/bin/sh: (?:line )?(?:\d+: )?(\S+): (?:command )?not found$"
_NOT_EXECUTABLE = (errno.ENOENT, errno.EACCES, errno.ENOEXEC, errno.ENOTDIR, errno.ELOOP)


def raise_for_exit(command: Command, output: Output) -> None:
    code, stderr = output.exit_code or 0, output.stderr
    if code in (126, 127):
        said = one_line(stderr.strip().rpartition("\n")[2], 300)
        raise Fault("tool_missing", f"{said or command.program} (exit {code})")
    if command.script and (missing := _missing_in_pipeline(command.script, stderr)):
        raise Fault("tool_missing", f"{missing!r} was not found; is it on PATH?")
    if number := -code if code < 0 else command.script and output.shell_signal:
        cause = f"signal {number} ({signal.strsignal(int(number))})"
        raise Fault("crashed", f"{command.program} was ended by {cause}")


def _missing_in_pipeline(script: str, stderr: str) -> str | None:
    """In `tool | wc -l` the exit code is the last command's, and the count looks like an answer."""
    for name in re.findall(_NOT_FOUND, stderr[:4096]):
        if re.search(rf"{re.escape(name)}[^;&|\n]*(?:\|(?!\|)|\))", script):
            return str(name)
    return None


def fault_for_start(error: OSError | ValueError, program: str, cwd: Path) -> Fault:
    if isinstance(error, ValueError):
        return Fault("local_error", f"cannot start {program}: {error}")
    if error.filename == cwd:
        return Fault("local_error", f"cannot enter the folder {cwd}: {error.strerror}")
    if error.errno not in _NOT_EXECUTABLE:
        return Fault("local_error", f"cannot start {program}: {error.strerror}")
    if error.errno != errno.ENOENT:
        return Fault("tool_missing", f"{program!r} cannot be executed: {error.strerror}")
    if "/" in program and os.path.exists(cwd / program):
        hint = "its #! line names no installed program, or ends in CRLF"
        return Fault("tool_missing", f"{program!r} cannot be executed: {hint}")
    hint = "put each argument in quotes of its own" if " " in program else "is it on PATH?"
    return Fault("tool_missing", f"{program!r} was not found; {hint}")
