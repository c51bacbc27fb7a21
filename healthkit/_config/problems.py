"""Collecting what is wrong with a configuration, so that all of it can be said at once."""

import json
import re
from collections.abc import Mapping
from typing import Any

import msgspec

from healthkit._model.text import did_you_mean, one_line

_MOST_SHOWN = 200


class ConfigError(ValueError):
    """The configuration is invalid. `problems` lists each error."""

    def __init__(self, *problems: str):
        self.problems = [one_line(problem) for problem in problems[:_MOST_SHOWN]]
        if len(problems) > _MOST_SHOWN:
            self.problems.append(f"and {len(problems) - _MOST_SHOWN:,} more")
        super().__init__("\n".join(self.problems))


class Location(msgspec.Struct, frozen=True):
    """A key in a file. Every location that stems from one shares its problems and warnings."""

    file: str = ""
    keys: tuple[str | int, ...] = ()
    problems: list[str] = []
    warnings: list[str] = []
    origins: "Mapping[Any, Location] | None" = None
    """The keys below this one that were written elsewhere, in a template."""

    def __truediv__(self, key: str | int) -> "Location":
        if self.origins and key in self.origins:
            return self.origins[key]
        return Location(self.file, (*self.keys, key), self.problems, self.warnings)

    def parent(self) -> "Location":
        return Location(self.file, self.keys[:-1], self.problems, self.warnings)

    def __str__(self) -> str:
        path = "".join(map(_spelled, self.keys)).lstrip(".")
        return ": ".join(filter(None, (self.file, path)))

    def report(self, problem: str, suffix: str = "") -> None:
        self.problems.append(": ".join(filter(None, (f"{self}{suffix}", problem))))

    def warn(self, warning: str) -> None:
        """For what may be meant, and so does not keep the configuration from loading."""
        self.warnings.append(": ".join(filter(None, (str(self), warning))))

    def afresh(self) -> "Location":
        """The same key, with problems and warnings of its own."""
        return self._sharing([], [])

    def _sharing(self, problems: list[str], warnings: list[str]) -> "Location":
        origins = (self.origins or {}).items()
        moved = {key: each._sharing(problems, warnings) for key, each in origins}
        return Location(self.file, self.keys, problems, warnings, moved)

    def report_unknown(self, what: str, word: str, known: list[str]) -> None:
        # Looking for the nearest spelling is slow, and pointless for a line that is not shown.
        hint = did_you_mean(word, known) if len(self.problems) < _MOST_SHOWN else ""
        self.report(f"unknown {what}{hint}")

    def raise_problems(self) -> None:
        if self.problems:
            raise ConfigError(*dict.fromkeys(self.problems))


def _spelled(key: str | int) -> str:
    if isinstance(key, int):
        return f"[{key}]"
    return "." + (key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False))
