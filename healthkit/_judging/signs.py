"""The signs for and against a line being a notice. notices.py weighs them."""

import re
from collections.abc import Iterator

import msgspec

from healthkit._judging import wording
from healthkit._judging.wording import Cause, has_sign

_SIGN_OF_LEVEL = {
    "vendor": "a vendor's wording",
    **dict.fromkeys(("names", "abroad", "suggests", "topic"), "a cause"),
    "hints": "a possible cause",
    "error": "nothing but an error",
}
# `re` compiles these when they are first used. Most output has no cause, and needs none.
_PROSE_WORD = r"(?<![^\s(])[a-z]{3,}(?=[.,;:!?)]*(?:\s|$))"
_QUOTED = r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)"
_CODE = r"(?:40[1-3]|429|50[0-4]|529)"
_STATUS = rf"(?<![\w.:/,-]){_CODE}(?![\w/%-]|[.,]\d)"
_NUMBER = rf"(?!{_CODE}\b)\d[\d,.]{{0,6}}%?"
_COUNT_AFTER = (
    rf"\w?(?: [a-z]+){{0,4}}?[\"')]*(?: ?[:=|] ?|\s{{2,}}|\t)\s*"
    rf"(?:{_NUMBER}|none|false|never|off|(?<=[a-z]: )no)(?:\s*$|\s*[;|)]|, |\s+\S+=|\s\s| \()"
)
_COUNT_BEFORE = (
    rf"(?:^|[ (])(?:(?![45]\d\d )\d[\d,]*x? (?:{_CODE} )?|(?:no|zero|without|not) )(?:[a-z]+ )?$"
)
_CLAUSE_END = r"[.:;,!|·•—–(\]] ?| - |\b(?:because|or|but|so)\b"  # noqa: RUF001


class Line(msgspec.Struct, frozen=True):
    text: str
    tone: str
    words: str
    """The text in the form that wording.toml is written for."""
    causes: list[Cause]
    strange: list[str]
    """Its words that notices do not use."""


def signs_for(line: Line, cause: Cause) -> Iterator[str]:
    if cause.level in _SIGN_OF_LEVEL:
        yield _SIGN_OF_LEVEL[cause.level]
    if line.tone == "error":
        yield "an error prefix"
    elif line.tone == "alarm" or has_sign("failure", f"{cause.before} {cause.after}"):
        yield "an alarm or a word of failure"
    if any(_is_remedy_beside(other, cause) for other in line.causes):
        yield "a remedy"
    if cause.level == "remedy":
        yield from _signs_for_advice(line, cause)
    elif cause.level != "error":
        yield from _signs_for_wording(line, cause)


def _is_remedy_beside(other: Cause, cause: Cause) -> bool:
    """Some words, such as "please log in", are both a cause and a remedy, but count once."""
    is_same = cause.level not in ("remedy", "error") and other.before == cause.before
    return other.level == "remedy" and not is_same


def _signs_for_advice(line: Line, cause: Cause) -> Iterator[str]:
    """For a notice whose cause is put in words that we do not know."""
    is_trouble = has_sign("trouble", f"{cause.before} {cause.after}")
    if is_trouble and has_sign("reader", line.words) and cause.reason != wording.GENERAL:
        yield "trouble that its reader is to fix"
        if len(line.strange) <= (2 if cause.reason == "logged_out" else 1):
            yield "only the words of notices"


def _signs_for_wording(line: Line, cause: Cause) -> Iterator[str]:
    has_status = re.search(rf"{_STATUS}(?! [a-z]{{3,}}s (?:per|a|an|in)\b)", line.words)
    if has_status and not re.fullmatch(_STATUS, cause.words.strip("()[]")):
        yield "a status code"
    lead = re.split(_CLAUSE_END, cause.before)[-1]
    if cause.level == "abroad":  # we know too few words of that language to judge the rest by
        comes_first, is_plain = len(lead) <= 24, len(line.text) <= 140
    else:
        strange = _strange_beside(line, cause)
        longest_lead = 6 if line.tone in ("error", "alarm") else 3
        comes_first = len(lead.split()) <= longest_lead and set(lead.split()).isdisjoint(strange)
        is_plain = len(strange) <= line.text.count(" ") // 12 and not _opens_strangely(line, cause)
    if comes_first and not cause.words.isdigit():
        yield "the cause comes first"
    if is_plain:
        yield "only the words of notices"


def signs_against(line: Line, cause: Cause) -> Iterator[str]:
    is_error = line.tone == "error"
    if _is_counted(cause, is_error):
        yield "a count"
    if _is_spoken_of(line, cause):
        yield "the cause is only spoken of"
    if has_sign("story", line.words):
        yield "a story"
    if _tells_of_success(cause.after):
        yield "a later success"
    if _tells_of_success(cause.before):
        yield "a success before it"
    if line.tone == "item":
        yield "an item of a list"
    if line.tone == "log" and not has_sign("gave_up", line.words):
        yield "only a warning"
    if not is_error and cause.level not in ("abroad", "vendor"):
        yield from _signs_of_prose(line, cause)


def _signs_of_prose(line: Line, cause: Cause) -> Iterator[str]:
    """People who write about an error use the same words as the notice, in other sentences."""
    sentence = re.split(r"[.!?;] ", cause.before)[-1] + re.split(r"[.!?;] ", cause.after)[0]
    if has_sign("talk", line.words):
        yield "the words of people who discuss it"
    is_long = sentence.count(" ") > (10 if cause.level in ("topic", "hints") else 18)
    if is_long and not any(each.level == "remedy" for each in line.causes):
        yield "a long sentence"
    if cause.level != "remedy" and _is_in_another_statement(cause):
        yield "part of another statement"
    if _follows_a_remark(line, cause):
        yield "a remark before it"
    if len(cause.before) > 160:
        yield "far into a paragraph"
    yield from ["words on another subject"] * min((len(_strange_beside(line, cause)) - 1) // 2, 3)


def _is_in_another_statement(cause: Cause) -> bool:
    """In a notice the cause is the statement, and only its circumstances follow."""
    following = re.match(r"\w* ([a-z]+)\b", cause.after)
    last = cause.words.rpartition(" ")[2]
    is_cut_short = has_sign("circumstance", last) and not last.endswith("ed")
    goes_on = following and not is_cut_short and not has_sign("circumstance", following[1])
    return bool(goes_on) or has_sign("general_truth", re.split(r"[.!?:] ", cause.before)[-1])


def _follows_a_remark(line: Line, cause: Cause) -> bool:
    """A notice gets to the trouble in its first sentence."""
    first, *rest = re.split(r"[.!?] ", cause.before)
    has_cause = any(len(each.before) < len(first) for each in line.causes if each.level != "hints")
    is_calm = not (
        has_cause or has_sign("trouble" if cause.level == "remedy" else "failure", first)
    )
    return bool(rest) and first.count(" ") > 4 and is_calm


def _opens_strangely(line: Line, cause: Cause) -> bool:
    """With a word that notices do not use, whose capital is only that of a sentence."""
    first = re.match(r"[A-Z][a-z]+(?= [a-z])", line.text)
    return bool(first and cause.before.strip() and not wording.is_known(first[0].lower()))


def _strange_beside(line: Line, cause: Cause) -> list[str]:
    """A topic's pattern takes any words along, so they are not vouched for."""
    return [word for word in line.strange if cause.level == "topic" or word not in cause.words]


def _is_counted(cause: Cause, is_error: bool) -> bool:
    is_an_amount = cause.words[-1:].isdigit() and re.match(
        r" (?!status|this|was|has|access)[a-z]{2,}s\b", cause.after
    )
    follows_a_count = not is_error and re.search(_COUNT_BEFORE, cause.before)
    return bool(is_an_amount or follows_a_count or re.match(_COUNT_AFTER, cause.after))


def _is_spoken_of(line: Line, cause: Cause) -> bool:
    if line.tone == "error" or cause.level == "vendor":  # a compiler's errors are its answer
        return cause.level == "error" and has_sign("listing", line.words)
    before = cause.before.replace("“", '"').replace("”", '"')
    is_a_value = re.search('=["]|": ?"', before)
    is_quoted = (before.count('"') % 2 or before.count("`") % 2) and not is_a_value
    return bool(
        is_quoted
        or has_sign("listing", line.words)
        or has_sign("spoken_of_before", re.split(r"[.!?] ", before)[-1])
        or has_sign("denied", cause.words)
        or (cause.level != "remedy" and has_sign("spoken_of_after", cause.after))
    )


def signs_in_other_lines(lines: list[Line], number: int) -> list[str]:
    others = lines[:number] + lines[number + 1 :]
    found = {
        "a remedy": any(cause.level == "remedy" for each in others for cause in each.causes),
        "an alarm or a word of failure": lines[number].tone != "error"
        and any(each.tone == "error" for each in others),
    }
    return [sign for sign, is_there in found.items() if is_there]


def signs_of_an_answer(lines: list[Line], number: int) -> list[str]:
    """What shows that the text is more than a notice."""
    line, earlier, later = lines[number], lines[:number], lines[number + 1 :]
    last_error = max((n for n, each in enumerate(later) if _is_trouble(each)), default=-1)
    calm = later[last_error + 1 :]
    before = [
        each for each in earlier if _is_content(each) and not has_sign("progress", each.words)
    ]
    after = [each for each in later if _is_content(each)]
    has_answer = any(each.tone == "answer" for each in lines)
    is_plain = line.tone != "error"
    found = {
        "a later success": has_answer or any(_tells_of_success(each.words) for each in calm),
        "an ending without an error": any(_tells_of_success(each.words, "ending") for each in calm),
        "a success before it": any(_tells_of_success(each.words) for each in earlier[-4:]),
        "a row in a table of states": is_plain and _is_a_table(lines, earlier),
        "content beside an error of no known cause": line.causes[0].level == "error"
        and bool(before + after),
        "a list from the start": lines[0].tone == "item",
        "it goes on trying": _goes_on_trying([line, *later]),
        "a story": any(has_sign("story", each.words) for each in before + after),
    }
    # One unknown line must not veto the rest. What follows a notice counts more than a banner.
    # And a program that goes on for long after a line without an error prefix was not stopped.
    goes_on = sum(not each.causes for each in calm) // 4 if is_plain else 0
    content = ["another line of content"] * (max(len(before) + 2 * len(after) - 2, 0) + goes_on)
    return [sign for sign, is_there in found.items() if is_there] + content


def _is_trouble(line: Line) -> bool:
    return line.tone == "error" or line.words.startswith(("failed to", "w: failed"))


def _is_a_table(lines: list[Line], earlier: list[Line]) -> bool:
    """One run has one cause, or perhaps two, and does not begin with rows that are fine."""
    causes = [each.causes[0] for each in lines if each.causes and each.tone != "error"]
    different = {cause.words for cause in causes if cause.level in ("names", "suggests")}
    is_list = len(different) > 2 and not any(cause.level == "remedy" for cause in causes)
    return is_list or any(has_sign("good_row", each.words) for each in earlier)


def _goes_on_trying(lines: list[Line]) -> bool:
    if any(each.tone == "error" or has_sign("gave_up", each.words) for each in lines):
        return False
    return has_sign("retrying", lines[0].words) or has_sign("retrying", lines[-1].words)


def _tells_of_success(words: str, sign: str = "success") -> bool:
    clauses = (re.split(r"[.;!] ", before)[-1] for before in wording.texts_before(sign, words))
    return any(not has_sign("not_yet", clause) for clause in clauses)


def _is_content(line: Line) -> bool:
    """Whether a line is neither part of a notice nor of a tool's log."""
    if line.tone in ("error", "heading") or any(cause.level == "remedy" for cause in line.causes):
        return False
    if line.tone == "data" or has_sign("listing", line.words):
        return True
    if line.tone == "log" or "url>" in line.words:
        return False
    return len(strange_words(line.text[:1].lower() + line.text[1:])) > line.text.count(" ") // 6


def strange_words(text: str) -> list[str]:
    """Those that notices do not use. Names, numbers and whatever is quoted say nothing."""
    words = re.findall(_PROSE_WORD, re.sub(_QUOTED, "", text))
    return [word for word in words if not wording.is_known(word)]
