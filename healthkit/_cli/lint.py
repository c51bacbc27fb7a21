import os
import re
import sys
from collections.abc import Iterator

import click

from healthkit._model.text import one_line, warn

LARGEST = 4 << 20
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\n]*\b(?:ba|da|a|k|z)?sh\b")
_SUFFIXES = (".sh", ".bash")
_CLEAN, _FOUND, _UNREAD = 0, 1, 3
_ADVICE = """
Help text, a login notice or an error page can have any exit code. Judge the output instead:
  healthkit check --contains TEXT -- COMMAND
Where the exit code is the answer, put `# healthkit: ignore` on the line or above it."""


@click.command("lint", epilog="Example: healthkit lint watchdog.sh scripts/")
@click.argument(
    "paths", nargs=-1, required=True, metavar="PATH...", type=click.Path(readable=False)
)
def command(paths: tuple[str, ...]) -> int:
    """Find shell probes that trust an exit code.

    A probe is reported if it discards its output and the script branches on its exit code. A
    folder is searched for shell scripts. `# healthkit: ignore` on a probe's line, or alone above
    it, silences it.

    The exit code is 1 if there is a finding, and 3 if a file could not be read.
    """
    unlisted: list[OSError] = []
    codes = [_lint(file) for path in dict.fromkeys(paths) for file in _files(path, unlisted)]
    for error in unlisted:
        warn(f"{error.filename}: cannot be read: {error.strerror}")
    if not codes:
        warn(f"there is no shell script in {', '.join(paths)}")
    if _FOUND in codes:
        sys.stdout.flush()
        click.echo(_ADVICE, err=True)
    return _UNREAD if unlisted else max(codes, default=_CLEAN)


def _files(path: str, unlisted: list[OSError]) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=unlisted.append):
        folders[:] = sorted(set(folders) - {".git", ".venv", "node_modules"})
        yield from filter(_is_script, (os.path.join(folder, name) for name in sorted(names)))


def _is_script(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return path.endswith(_SUFFIXES) or bool(_SHEBANG.match(file.readline(200)))
    except OSError:
        return path.endswith(_SUFFIXES)


def _lint(path: str) -> int:
    from healthkit._trials.shell.findings import examine
    from healthkit._trials.shell.syntax import TooIntricate

    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read(LARGEST + 1)
    except OSError as error:
        warn(f"{path}: cannot be read: {error.strerror}")
        return _UNREAD
    if "\0" in text:
        warn(f"{path}: skipped: it has NUL characters, so it is binary or UTF-16")
        return _CLEAN
    if len(text) > LARGEST:
        warn(f"{path}: cannot be read: it is larger than the limit of {LARGEST >> 20} MiB")
        return _UNREAD
    try:
        findings, broken_line = examine(text)
    except TooIntricate:
        cause = "look for an unclosed bracket, or a very long line in a here-document"
        warn(f"{path}: cannot be parsed in reasonable time; {cause}")
        return _UNREAD
    if broken_line:
        warn(f"{path}: line {broken_line} could not be parsed; probes from there on may be missed")
    for line, column, program in findings:
        problem = "its output is discarded, and its exit code alone is trusted"
        print(f"{path}:{line}:{column}: {one_line(program, 80)}: {problem}")
    return _FOUND if findings else _CLEAN
