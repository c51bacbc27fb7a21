"""Recognising what tools print in place of an answer: no login, no credit, no network.

No list of phrases knows every tool, and ordinary text is full of such phrases. So a line that names
a cause is only a candidate. The signs for and against it (signs.py) have the weights below, and it
is a notice if they add up to `ENOUGH`. The words behind each sign are in wording.toml.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from healthkit._judging import wording
from healthkit._judging.signs import (
    Line,
    signs_against,
    signs_for,
    signs_in_other_lines,
    signs_of_an_answer,
    strange_words,
)
from healthkit._judging.statements import Statement, statements_in
from healthkit._judging.wording import GENERAL, Cause
from healthkit._model.results import Output
from healthkit._model.values import Pattern

ENOUGH = 4
WEIGHTS = {
    "a vendor's wording": 4,
    "a cause": 2,
    "a possible cause": 1,
    "an error prefix": 2,
    "an alarm or a word of failure": 1,
    "nothing but an error": 2,
    "trouble that its reader is to fix": 2,
    "a status code": 1,
    "a remedy": 1,
    "the cause comes first": 1,
    "only the words of notices": 1,
    "a failing exit code": 2,
    "words on another subject": -1,
    "another line of content": -1,
    "far into a paragraph": -1,
    "a long sentence": -1,
    "a remark before it": -1,
    "part of another statement": -1,
    "a list from the start": -2,
    "only a warning": -1,
    "the words of people who discuss it": -3,
    "content beside an error of no known cause": -2,
    "an item of a list": -1,
    "an ending without an error": -2,
    "it goes on trying": -2,
    "a success before it": -1,
    "a row in a table of states": -3,
    "the cause is only spoken of": -4,
    "a story": -4,
    "a count": -6,
    "a later success": -6,
}
# An output of more statements is an answer.
_MOST_STATEMENTS = 60

_URL = re.compile(r"\bhttps?://[^\s\"'<>)]*[^\s\"'<>).,:;]")
_URL_SORTS = {
    "<billing-url>": ("billing", "pricing", "credits", "upgrade", "/plans", "payment"),
    "<status-url>": ("//status.",),
    "<login-url>": ("login", "signin", "authorize", "device", "activate", "sso", "/auth"),
}
_WORD_BREAK = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])_(?=[A-Za-z])"
_SPELLED_OUT = {
    "can't": "cannot",
    "can not": "cannot",
    "won't": "will not",
    "n't": " not",
    "'re ": " are ",
    "'ve ": " have ",
    "'ll ": " will ",
    "i'm ": "i am ",
    "there's": "there is",
    "it's": "it is",
}


class Notice(msgspec.Struct, frozen=True):
    reason: str
    line: str
    signs: list[str]
    """Why it counts as one."""

    @property
    def weight(self) -> int:
        return sum(WEIGHTS[sign] for sign in self.signs)


def find_notice(
    output: Output, added: Mapping[str, Sequence[Pattern]] = {}, *, only: bool = False
) -> Notice | None:
    """The notice in an output. `added` is further wording of vendors, by reason.

    With `only`, the output must be that notice and no answer, and an error of no known cause
    counts too. The exit code does not, since the report of a failure is an answer. Stderr counts
    only if stdout is blank.
    """
    texts = [output.stderr, output.stdout]
    if only:
        texts = [output.stdout if output.stdout.strip() else output.stderr]
    notices = []
    for text in filter(str.strip, texts):
        statements = statements_in(text)
        if not (only and len(statements) > _MOST_STATEMENTS):
            lines = [_read(each, added, len(statements) == 1) for each in statements]
            notices += _notices(lines, has_failed=bool(output.exit_code) and not only)
    if not notices:
        return None
    _, surest = min(notices, key=lambda pair: pair[0])
    heaviest = max((notice for _, notice in notices), key=lambda notice: notice.weight)
    best = Notice(surest.reason, surest.line, heaviest.signs)
    # A job that works may well log an error, and have nothing else to say.
    may_be_general = only and bool(output.stdout.strip())
    return best if best.reason != GENERAL or may_be_general else None


def _read(statement: Statement, added: Mapping[str, Sequence[Pattern]], is_alone: bool) -> Line:
    (text, tone), words = statement, _as_words(statement, is_alone)
    own = (reason for reason, each in added.items() if any(p.found_in(text) for p in each))
    causes = [Cause(reason, "vendor", "", words, "") for reason in own] + wording.causes_in(words)
    if tone == "error":
        causes.append(Cause(GENERAL, "error", "", "", words))
    return Line(text, tone, words, causes, strange_words(text) if causes else [])


def _as_words(statement: Statement, is_alone: bool) -> str:
    """The text in the form that wording.toml is written for."""
    words = _URL.sub(_sort_of_url, statement.text)
    if statement.tone in ("error", "alarm") or (is_alone and " " not in words):
        words = re.sub(_WORD_BREAK, " ", words.replace("OAuth", "Oauth"))
    words = words.lower()
    for short, long in _SPELLED_OUT.items():
        words = words.replace(short, long)
    return words


def _sort_of_url(url: re.Match[str]) -> str:
    sorts = (sort for sort, parts in _URL_SORTS.items() if any(part in url[0] for part in parts))
    return next(sorts, "<url>")


def _notices(lines: list[Line], *, has_failed: bool) -> list[tuple[tuple[int, int], Notice]]:
    """Each cause that is weighed as a notice, with how sure it makes us of the reason."""
    candidates = [number for number, line in enumerate(lines) if line.causes]
    in_favour = {
        number: _in_favour(lines, number, has_failed) for number in candidates[:8] + candidates[-8:]
    }
    if all(each.weight < ENOUGH for causes in in_favour.values() for each in causes.values()):
        return []  # most output ends here, and the signs against take the longest
    found, is_notice = [], False
    for number, causes in in_favour.items():
        # A command that failed may print any amount before and after it says why.
        around = [] if has_failed else signs_of_an_answer(lines, number)
        for cause, notice in causes.items():
            notice.signs.extend(_joined(signs_against(lines[number], cause), around))
            is_notice |= notice.weight >= ENOUGH
            # Once the text is a notice, any cause that little speaks against can name its reason.
            if notice.weight >= ENOUGH or all(WEIGHTS[sign] > -2 for sign in notice.signs):
                found.append((wording.rank(cause), notice))
    return found if is_notice else []


def _in_favour(lines: list[Line], number: int, has_failed: bool) -> dict[Cause, Notice]:
    """Each cause in a line, with only the signs that speak for it."""
    line = lines[number]
    around = ["a failing exit code"] * has_failed + signs_in_other_lines(lines, number)
    return {
        cause: Notice(cause.reason, line.text, _joined(signs_for(line, cause), around))
        for cause in line.causes
    }


def _joined(in_line: Iterable[str], around: list[str]) -> list[str]:
    """A sign that is both in a line and around it counts once."""
    own = list(in_line)
    return own + [sign for sign in around if sign not in own]
