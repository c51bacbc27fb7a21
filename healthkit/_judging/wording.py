"""The patterns of wording.toml. Each is compiled when it is first used."""

import functools
import re
from pathlib import Path
from typing import Any

import msgspec
import tomli

from healthkit._model.placeholders import fill
from healthkit._model.values import compile_re2

# From the surest way to tell a reason to the least sure.
LEVELS = ("vendor", "names", "abroad", "suggests", "topic", "hints", "remedy")
GENERAL = "unexpected_output"

_WITHOUT_STEMS = ("vendor", "abroad")
_NOT_WHOLE_WORDS = ("abroad", "error", "no_error", "warning", "program", "progress", "listing")
_IN_TROUBLE = r"(?:TOPIC)(?: [a-z]+){0,5} {bad}|{lacking}(?: [a-z]+){0,5} (?:TOPIC)"
_MOST_MEMORY = 2 << 20
_ENGLISH = re.compile(r"^[^a-z]*$|\b(?:the|and|to|with|for|not|you|are|this|from)\b|[a-z]{3}ed\b")
_PUNCTUATION = b" .,:;=\"'`|("
_ENDINGS = ("", "s", "es", "d", "ed", "ing", "ly", "er")


class Cause(msgspec.Struct, frozen=True):
    """Words in a line that name a reason, with what stands before and after them."""

    reason: str
    level: str
    before: str
    words: str
    after: str


@functools.cache
def _file() -> dict[str, Any]:
    return tomli.loads(Path(__file__).with_name("wording.toml").read_text(encoding="utf-8"))


@functools.cache
def _terms() -> dict[str, str]:
    terms: dict[str, str] = {}
    for name, pattern in _file()["terms"].items():
        terms[name] = f"(?:{fill(pattern, terms)})"
    return terms


def _any_of(patterns: list[str], key: str) -> str:
    either = "|".join(f"(?:{fill(pattern, _terms())})" for pattern in patterns)
    if key in _NOT_WHOLE_WORDS or key.startswith("spoken_of"):
        return either
    # RE2 cannot look around, so the edge of a pattern that starts with a sign is taken along.
    return rf"(?:\b|^|\W)(?:{either})(?:\b|$|\W)"


@functools.cache
def _patterns(reason: str, level: str) -> list[str]:
    """Those that have no stems are always tried, so they are joined into one."""
    table = _file()["vendors"] if level == "vendor" else _file()["reasons"].get(reason, {})
    patterns = table.get(reason if level == "vendor" else level, [])
    if patterns and level in _WITHOUT_STEMS:
        return [_any_of(patterns, level)]
    if level == "topic":
        patterns = [_IN_TROUBLE.replace("TOPIC", each) for each in patterns]
    return [_any_of([each], level) for each in patterns]


@functools.cache
def _compiled(pattern: str) -> Any:
    return compile_re2(pattern, _MOST_MEMORY)


@functools.lru_cache(maxsize=4096)
def _to_try(reason: str, level: str, stems: tuple[str, ...]) -> list[Any]:
    """Compiling takes time, so a pattern is tried only on a line that shares a stem with it."""
    return [
        _compiled(pattern)
        for pattern in _patterns(reason, level)
        if level in _WITHOUT_STEMS or any(stem in pattern for stem in stems)
    ]


@functools.cache
def _stems() -> dict[str, list[str]]:
    return {reason: table["stems"].split() for reason, table in _file()["reasons"].items()}


@functools.cache
def _sign(name: str) -> Any:
    return compile_re2(_any_of(_file()["signs"][name], name))


def has_sign(name: str, text: str) -> bool:
    return _sign(name).search(text.encode(errors="replace")) is not None


def texts_before(name: str, text: str) -> list[str]:
    """For each place where a text has the sign, what stands before it."""
    data = text.encode(errors="replace")
    return [data[: each.start()].decode(errors="ignore") for each in _sign(name).finditer(data)]


def causes_in(line: str) -> list[Cause]:
    causes = _causes_in(line)
    if causes and has_sign("look_alike", line):
        return _causes_in(_sign("look_alike").sub(b" ~ ", line.encode(errors="replace")).decode())
    return causes


def _causes_in(line: str) -> list[Cause]:
    """For each level and reason the first, the surest level first."""
    stems = {reason: tuple([s for s in each if s in line]) for reason, each in _stems().items()}
    likely = [reason for reason in stems if stems[reason]]
    # What is not English has no stems, but shows by its lack of English words.
    is_english = line.isascii() and (_ENGLISH.search(line) or is_known(line))
    reasons = {"vendor": _file()["vendors"], "abroad": () if is_english else _stems()}
    data, causes = line.encode(errors="replace"), []
    for level in LEVELS:
        for reason in reasons.get(level, likely):
            patterns = _to_try(reason, level, stems.get(reason, ()))
            if matches := [match for each in patterns if (match := each.search(data))]:
                found = min(matches, key=lambda match: match.start())
                start = found.end() - len(found[0].lstrip(_PUNCTUATION))
                end = found.start() + len(found[0].rstrip(_PUNCTUATION + b"<"))
                parts = (data[:start], data[start:end], data[end:])
                causes.append(Cause(reason, level, *(p.decode(errors="ignore") for p in parts)))
    return causes


def rank(cause: Cause) -> tuple[int, int]:
    """The lower, the surer. A failure of no particular cause yields to any cause at all."""
    if cause.reason == GENERAL:
        return len(LEVELS), 0
    level = "names" if cause.level in ("vendor", "abroad") else cause.level
    return LEVELS.index(level), [*_file()["reasons"], cause.reason].index(cause.reason)


@functools.cache
def _vocabulary() -> frozenset[str]:
    return frozenset(_file()["vocabulary"]["words"].split())


@functools.lru_cache(maxsize=4096)
def is_known(word: str) -> bool:
    """Whether notices use this word, in lower case and with any ending."""
    known = _vocabulary()
    stems = (word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending))
    return any(stem in known or f"{stem}e" in known or stem[:-1] in known for stem in stems)
