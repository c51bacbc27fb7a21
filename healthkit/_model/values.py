"""Types of option that healthkit reads from a configuration for a plugin."""

import functools
import math
import os
import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Any, Self

import msgspec

_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PART = re.compile(r"(\d+\.\d+|\.\d+|\d+)\s*(ms|[wdhms])\s*")
_LONGEST = 36500 * 86400


class Duration(float):
    """Seconds, from a number or from text such as "1m30s". As text it reads "1m30s" again."""

    def __new__(cls, value: str | float) -> Self:
        seconds = _parse_duration(value) if isinstance(value, str) else value
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or seconds != seconds:
            raise ValueError(f'{value!r} is not a duration; write "30s", "1m30s", "250ms" or "2d"')
        if not 0 <= seconds <= _LONGEST:
            raise ValueError(f"{value!r} is out of range; a duration is from 0 to 100 years")
        return super().__new__(cls, seconds)

    def __str__(self) -> str:
        if 0 < self < 1:
            return f"{round(self * 1000, 3):g}ms"
        rest, parts = round(self, 3), []
        for unit in "dhm":
            count, rest = divmod(rest, _SECONDS[unit])
            parts.append(f"{count:.0f}{unit}" if count else "")
        return "".join(parts) + (f"{round(rest, 3):g}s" if rest or not any(parts) else "")


class Size(int):
    """Bytes, from a number or from text such as "4MiB" or "20GB"."""

    def __new__(cls, value: str | float) -> Self:
        found = re.fullmatch(
            r"(\d{1,21}(?:\.\d+)?)\s*(?:([kmgtp])(i?))?b?", str(value).strip().lower()
        )
        if not found:
            raise ValueError('must be a number of bytes, or a size such as "8MiB"')
        unit = (1024 if found[3] else 1000) ** ("kmgtp".index(found[2]) + 1) if found[2] else 1
        return super().__new__(cls, float(found[1]) * unit)


Positive = Annotated[Duration, msgspec.Meta(gt=0)]
Count = Annotated[int, msgspec.Meta(ge=1)]


def _parse_duration(text: str) -> float:
    text = text.strip()
    if len(text) > 64:
        return math.nan
    if text and not _PART.sub("", text):
        return math.fsum(float(count) * _SECONDS[unit] for count, unit in _PART.findall(text))
    try:
        return float(text)
    except ValueError:
        return math.nan


class Command:
    """A command line. A list of program and arguments, or a string for `sh -c`."""

    __slots__ = ("_text", "argv", "program", "script")

    def __init__(self, command: str | Sequence[str]):
        words = [command] if isinstance(command, str) else command
        if not isinstance(words, list | tuple) or not all(isinstance(w, str) for w in words):
            raise ValueError('must be a string, or a list of strings such as ["tool", "status"]')
        if not words or not words[0].strip():
            raise ValueError("is empty")
        if any("\0" in word for word in words):
            raise ValueError("contains a NUL character")
        self.script: str | None = command if isinstance(command, str) else None
        """The shell string, or None for a list."""
        self.argv: tuple[str, ...] = ("/bin/sh", "-c", *words) if self.script else tuple(words)
        """What is started."""
        self.program: str = _program_of(self.script.split() if self.script else self.argv)
        """The name of the program; for a shell string, of the first one in it."""
        self._text = self.script or shlex.join(self.argv)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Command({self.script or list(self.argv)!r})"


def _program_of(words: Sequence[str]) -> str:
    skipped = ("exec", "env", "command", "nice", "nohup")
    first = next((word for word in words if "=" not in word and word not in skipped), words[0])
    return os.path.basename(first.strip("\"'();"))


class Pattern:
    """An RE2 pattern, with `^` and `$` at line ends. Matching takes linear time."""

    __slots__ = ("_compiled", "_names", "_numbers", "pattern")

    def __init__(self, pattern: str):
        if not isinstance(pattern, str):
            raise ValueError("must be a pattern in quotes")
        self.pattern: str = pattern
        """As it was written."""
        self._compiled = compile_re2(f"(?m){pattern}")
        self._numbers = range(self._compiled.groups + 1)
        self._names = tuple((name.decode(), n) for name, n in self._compiled.groupindex.items())

    def found_in(self, text: str) -> bool:
        """Whether it matches anywhere in the text."""
        return self._compiled.search(text.encode(errors="replace")) is not None

    def search(self, text: str) -> dict[int | str, str] | None:
        """The groups of the first match by number and by name (0 is the whole), or None."""
        match = self._compiled.search(text.encode(errors="replace"))
        if match is None:
            return None
        groups: dict[int | str, str] = {
            number: (match[number] or b"").decode(errors="replace") for number in self._numbers
        }
        for name, number in self._names:
            groups[name] = groups[number]
        return groups

    def __repr__(self) -> str:
        return f"Pattern({self.pattern!r})"


@functools.lru_cache(maxsize=512)
def compile_re2(pattern: str, max_memory: int = 8 << 20) -> Any:
    """A pattern for UTF-8 bytes, which spares RE2 from converting each offset."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = max_memory
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
        raise ValueError(f"is not a valid RE2 pattern: {cause}") from None


def escape_re2(text: str) -> str:
    import re2

    return str(re2.escape(text.encode(errors="replace")).decode())
