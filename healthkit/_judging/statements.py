"""From a text to what it states: lines without their decoration, and JSON or HTML as lines."""

import json
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from healthkit._judging.wording import has_sign

Tone = Literal["error", "alarm", "log", "plain", "heading", "item", "data", "answer"]
"""`alarm` is a warning sign or a program's name before the line, and `log` a level below error."""

_END_CHARACTERS, _MOST_PIECES = 8192, 400
_LONGEST_JSON, _MOST_FALSE_STARTS = 1 << 20, 20
_LONGEST_LINE, _WRAP_WIDTH = 1000, 45

# Stack frames quote source code, which names every error that the tool can have.
_FRAME = re.compile(
    r'\s+(?:File ".*|at \S.*|from \S+:\d+.*|\.\.\. \d+ more|\d+: \S+|/\S+:\d+.*|[~^]+)$|#\d+ [/{]'
    r"|During handling of|The above exception|goroutine \d"
)
_TIME = re.compile(
    r"(?:[\[(]?(?:\d{4}[-/]\d\d[-/]\d\d[T ]?|[A-Z][a-z]{2} +\d\d? )?"
    r"\d\d:\d\d:\d\d[\d.,]*(?:Z| ?[+-]\d\d:?\d\d| UTC)?[\])]?[ :|-]*)"
)
_EDGES = re.compile(r"^[^\w\[(<\"'`/$]+|[\s─-▟_=#|-]+$")
_BOLD = re.compile(r"\*\*(?=\w)|(?<=[\w:.!])\*\*")
_BULLET = re.compile(r"\s*(?:[-*•+]|\d\d?[.)]) ")
_ERROR_SYMBOLS, _ALARM_SYMBOLS = frozenset("✖✗✘❌⛔🚫×🛑■"), frozenset("⚠!❗🔒⏳🚨")  # noqa: RUF001
_GOOD_SYMBOLS = frozenset("✓✔✅☑🟢🎉")
_HIDDEN = r"(?is)<(script|style)\b.*?(?:</\1>|\Z)"

_TEXT_KEYS = ("error", "errors", "err", "exception", "fault", "message", "msg", "detail", "details")
_LABEL_KEYS = ("type", "subtype", "code", "status", "reason", "title", "summary", "description")
_NOTICE_KEYS = {
    *_TEXT_KEYS,
    "code",
    "cod",
    "status",
    "type",
    "documentation_url",
    "request_id",
    "retry_after",
}
_ANSWER_KEYS = frozenset(
    {"data", "result", "results", "items", "output", "content", "text", "answer", "response"}
    | {"processed", "summary", "choices", "rows", "records", "count", "total", "subject", "reply"}
)


class Statement(NamedTuple):
    text: str
    tone: Tone = "plain"


def statements_in(text: str) -> list[Statement]:
    text = text.strip("\n")
    may_be_json = text.startswith(("{", "[{")) and len(text) <= _LONGEST_JSON
    if len(text) > 2 * _END_CHARACTERS and not (may_be_json and text.count("\n") < _MOST_PIECES):
        # A notice is not in the middle of a long output.
        head, tail = text[:_END_CHARACTERS], text[-_END_CHARACTERS:]
        text = head.rpartition("\n")[0] + "\n" + tail.partition("\n")[2]
    if re.match(r"\s*<[!?a-zA-Z][^<>]*>\s*<", text):
        return _of_markup(text)
    statements: list[Statement] = []
    for piece in deque(_lines_and_documents(text), _MOST_PIECES):
        previous = statements[-1] if statements else None
        if not isinstance(piece, str):
            statements += _of_json(piece) if len(statements) < 2 * _MOST_PIECES else ()
        elif previous and _goes_on(previous, piece):
            statements[-1] = previous._replace(text=f"{previous.text} {piece.strip()}")
        else:
            statements += _of_line(piece, previous)
    return statements[-_MOST_PIECES:]


def _lines_and_documents(text: str) -> Iterator[Any]:
    """Each JSON object or list that starts a line, and each other line that is no stack frame."""
    decoder, position, false_starts, in_frame = json.JSONDecoder(), 0, 0, False
    while position < len(text):
        if text.startswith(("{", "[{", "[\n"), position) and false_starts < _MOST_FALSE_STARTS:
            try:
                document, position = decoder.raw_decode(text, position)
                yield document
                continue
            except (ValueError, RecursionError):
                false_starts += 1
        end = text.find("\n", position)
        end = len(text) if end < 0 else end
        line, position = text[position:end][:_LONGEST_LINE], end + 1
        in_frame = bool(_FRAME.match(line)) or (in_frame and line.startswith("    "))
        if not in_frame:
            yield line


def _goes_on(previous: Statement, line: str) -> bool:
    """Whether a line is the rest of a sentence that was wrapped."""
    is_open = _WRAP_WIDTH < len(previous.text) < _LONGEST_LINE and previous.text[-1] not in ".!?)]"
    starts_in_a_sentence = re.match(r"\s*[a-z]+[,.]?(?: (?![-=])|$)|\s\s+[a-z]+: ", line)
    is_prose = previous.tone in ("plain", "item") and not previous.text.endswith("…")
    return (
        is_open and is_prose and bool(starts_in_a_sentence) and not has_sign("error", line.strip())
    )


def _of_line(line: str, previous: Statement | None) -> list[Statement]:
    bare = _EDGES.sub("", " ".join(line.split()) if "  " not in line else line.strip())
    decoration = set(line[: line.find(bare)])
    text = _BOLD.sub("", _TIME.sub("", bare, count=1)).replace("\u2019", "'").strip()
    if not text:
        return []
    if decoration & _GOOD_SYMBOLS:
        return [Statement(f"✓ {text}")]
    is_announced = previous and previous.tone == "error" and _explains(text, previous.text)
    is_error = decoration & _ERROR_SYMBOLS or text.startswith("Traceback (most recent")
    if is_error or is_announced or (has_sign("error", text) and not has_sign("no_error", text)):
        return [Statement(text, "error")]
    if has_sign("warning", text):
        return [Statement(text, "log")]
    if _BULLET.match(line):
        return [Statement(_BULLET.sub("", text, count=1), "item")]
    if decoration & _ALARM_SYMBOLS or has_sign("program", text):
        return [Statement(text, "alarm")]
    return [Statement(text, "heading" if "#" in decoration or "=" in decoration else "plain")]


def _explains(text: str, error: str) -> bool:
    """Whether a line gives an error's cause, or follows an "Error:" that stands alone."""
    is_a_cause = re.match(r"(?i)(?:cause|because|reason|details?|inner \w+|due to):", text)
    return bool(is_a_cause or re.fullmatch(r"\D{1,16}", error))


def _of_markup(text: str) -> list[Statement]:
    pieces = re.split(r"<[^<>]*>", re.sub(_HIDDEN, "", text))
    lines = dict.fromkeys(" ".join(piece.split())[:_LONGEST_LINE] for piece in pieces)
    is_error = re.search(r"<(?:\w+:)?(?:Error|ErrorResponse|Fault)\b|<title>\s*[45]\d\d ", text)
    return [Statement(line, "error" if is_error else "plain") for line in lines if line]


def _of_json(document: Any) -> list[Statement]:
    items = document[-_MOST_PIECES:] if isinstance(document, list) else [document]
    return [_of_object(each) if isinstance(each, dict) else Statement("", "data") for each in items]


def _of_object(document: dict[str, Any]) -> Statement:
    fields = {key.lower().lstrip("_@"): value for key, value in document.items()}
    labels = " ".join(str(fields.get(key))[:40] for key in ("type", "event", "status", "level"))
    status = _status_in(fields)
    says_so = (
        fields.get("is_error") is True
        or fields.get("iserror") is True
        or any(fields.get(key) is False for key in ("ok", "success"))
        or re.search("(?i)err|fail|fatal|exception", labels)
    )
    has_error = any(_texts(value, 3) for key, value in fields.items() if key.startswith("err"))
    has_answer = any(fields.get(key) for key in _ANSWER_KEYS)
    said = ": ".join(dict.fromkeys(_texts(fields, 4, bool(says_so))))[:_LONGEST_LINE]
    if says_so or (not has_answer and (has_error or (status and said))):
        return Statement(f"{said or 'error'}{f' (status {status})' if status else ''}", "error")
    if "level" in fields:
        return Statement(said, "log")
    if said and len(fields.keys() - _NOTICE_KEYS) <= len(fields) // 3 and not has_answer:
        return Statement(said, "alarm")
    if not has_answer and (sentence := _only_sentence(fields)):
        return Statement(sentence)
    return Statement("", "answer" if _is_answer(fields) else "heading")


def _only_sentence(fields: dict[str, Any]) -> str:
    """Some APIs refuse with one sentence, under a key of their own and perhaps beside a code."""
    rest = [value for key, value in fields.items() if not key.endswith("code")]
    text = " ".join(_texts(rest[0], 0)) if len(rest) == 1 and "type" not in fields else ""
    return text if text.count(" ") > 2 or not text.isascii() else ""


def _is_answer(fields: dict[str, Any]) -> bool:
    """Anything but an event that a CLI prints on its way to an error."""
    if isinstance(item := fields.get("item"), dict):
        return item.get("type") != "error"
    kind = fields.get("type", fields.get("event"))
    return kind is None or (kind in ("assistant", "result", "message") and "error" not in fields)


def _status_in(fields: dict[str, Any]) -> int | None:
    inner = fields.get("error")
    pairs = [*fields.items(), *(inner.items() if isinstance(inner, dict) else ())]
    values = (str(value)[:9] for key, value in pairs if key.lower().endswith(("status", "code")))
    return next((int(value) for value in values if re.fullmatch("[45][0-9][0-9]", value)), None)


def _texts(value: Any, depth: int, with_result: bool = False) -> list[str]:
    """The strings that say what went wrong, the readable ones first."""
    if isinstance(value, str):
        text = " ".join(value[:_LONGEST_LINE].replace("\u2019", "'").split())
        return [] if text.lower() in ("", "error", "result", "success", "none", "ok") else [text]
    if not depth or not isinstance(value, dict | list):
        return []
    if isinstance(value, list):
        return [text for item in value[:5] for text in _texts(item, depth - 1)]
    keys = (*(("result", "content") if with_result else ()), *_TEXT_KEYS, "text", "extensions")
    fields = {key.lower(): item for key, item in value.items()}
    chosen = [key for key in fields if key.startswith("error") and key not in keys]
    parts = (fields.get(key) for key in (*keys, *chosen, *_LABEL_KEYS))
    return [text for part in parts for text in _texts(part, depth - 1)]
