"""Finding a configuration's files and its state folder, and parsing the TOML."""

import fnmatch
import os
from pathlib import Path
from typing import Any

import tomli

from healthkit._config.problems import Location

LARGEST = 16 << 20
_PASTED = {
    "```": "the line is a Markdown code fence; delete it",
    "~~~": "the line is a Markdown code fence; delete it",
    "\u00a0": "the line has a no-break space (U+00A0); type an ordinary space",
    "\u202f": "the line has a no-break space (U+202F); type an ordinary space",
    "\u200b": "the line has an invisible zero-width space (U+200B); retype it",
    "\ufeff": "the line has an invisible byte-order mark (U+FEFF); retype it",
    "\u201c": 'the line has curly quotes; type straight ones (")',
    "\u201d": 'the line has curly quotes; type straight ones (")',
    "\u2018": "the line has curly quotes; type straight ones (')",
    "\0": "the file has NUL characters, as UTF-16 does; save it as UTF-8",
    "\r": "the file has old Mac line ends (CR); save it with LF or CRLF",
}


def config_files(path: Path) -> list[Path]:
    return sorted(path.glob("[!.]*.toml")) if os.path.isdir(path) else [path]


def source_of(path: Path) -> str:
    """A configuration's identity. A folder and the healthkit.toml in it are one."""
    path = path.parent if path.name == "healthkit.toml" else path
    return os.fsencode(os.path.abspath(path)).decode(errors="replace")


def is_same_source(one: str, other: str) -> bool:
    return one == other or bool(one and other and os.path.realpath(one) == os.path.realpath(other))


def unread_file(path: Path, plugin_dir: Path | None) -> Path | None:
    """A `.toml` file in a subfolder. Only `validate` looks, since a subfolder may hang."""
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(n for n in folders if n[0] != "." and Path(folder, n) != plugin_dir)
        if Path(folder) != path and (found := fnmatch.filter(names, "[!.]*.toml")):
            return Path(folder, min(found))
    return None


def read_files(path: Path, root: Location) -> list[tuple[Location, Path, dict[str, Any]]]:
    """Each file's location, folder and tables."""
    files = config_files(path)
    if not files:
        root.report(f"{path} has no .toml file")
    found, room = [], LARGEST
    for file in files:
        location = Location(str(file), (), root.problems, root.warnings)
        try:
            with file.open("rb") as stream:
                data = stream.read(room + 1)
        except OSError as error:
            location.report(f"cannot be read: {error.strerror}")
            continue
        room -= len(data)
        if room < 0:
            location.report(f"the configuration is larger than the limit of {LARGEST >> 20} MiB")
            break
        found.append((location, file.parent, _parse(data, location)))
    return found


def _parse(data: bytes, location: Location) -> dict[str, Any]:
    try:
        return tomli.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        location.report(f"line {line} is not UTF-8; save the file as UTF-8")
    except tomli.TOMLDecodeError as error:
        location.report(f"line {error.lineno}, column {error.colno}: {error.msg}{_hint(error)}")
    except RecursionError:
        location.report("tables or lists are nested too deeply")
    except ValueError as error:  # such as an integer of thousands of digits
        location.report(str(error))
    return {}


def _hint(error: tomli.TOMLDecodeError) -> str:
    line = error.doc.split("\n")[error.lineno - 1]
    for sign, hint in _PASTED.items():
        if sign in line:
            return f"; {hint}"
    if "\\" in line and "nescaped" in error.msg:
        return "; put a pattern or path with backslashes in 'single quotes'"
    if error.msg.startswith(("Invalid value", "Expected newline")) and "=" in line:
        return '; text and durations go in quotes, as in "10s"'
    return ""
