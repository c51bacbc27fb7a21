"""Reading one line as a record of a message."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

import healthkit

# The time as it is written, the text, and the values of the key fields.
Record = tuple[Any, str, tuple[str | None, ...]]
Reader = Callable[[bytes], Record | None]

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OLD_MAC = "has old Mac line ends (CR); save it with LF"
_EDGES = "\ufeff\0\r\n"


class Unreadable(Exception):
    """A line that is no record. If it `may_be_a_message`, it could be the second copy of one."""

    def __init__(self, why: str, *, may_be_a_message: bool):
        super().__init__(why)
        self.may_be_a_message = may_be_a_message


def _text_of(line: bytes, errors: str) -> str:
    """`errors` must keep bad bytes distinct, or texts that differ only in them would be equal."""
    text = line.decode(errors=errors).strip(_EDGES).rstrip()
    if "\0" in text:
        raise Unreadable("has NUL bytes, as UTF-16 does; save it as UTF-8", may_be_a_message=True)
    return _COLOUR.sub("", text) if "\x1b" in text else text


def plain_reader(pattern: healthkit.Pattern, key_fields: Sequence[str]) -> Reader:
    def read(line: bytes) -> Record | None:
        text = _text_of(line, "backslashreplace")
        if "\r" in text and any(map(pattern.found_in, text.split("\r", 100)[1:])):
            raise Unreadable(_OLD_MAC, may_be_a_message=True)
        groups = pattern.search(text)
        if not groups and (tidy := text.lstrip().replace("\xa0", " ")) != text:
            groups = pattern.search(tidy)
        if not groups or not groups["text"]:
            return None
        return groups["time"], groups["text"], tuple(groups[name] for name in key_fields)

    return read


def json_reader(time_field: str, text_field: str, key_fields: Sequence[str]) -> Reader:
    decode = msgspec.json.Decoder(dict).decode
    name = re.escape(text_field.rpartition(".")[2])
    has_a_text = healthkit.Pattern(rf"""{name}["'”]?\s*:\s*["'“](?:[^"\\]|\\.)*["'”]""")

    def read(line: bytes) -> Record | None:
        fields: dict[str, Any] | None
        try:
            fields = decode(line)
        except (ValueError, RecursionError):
            fields = _decode_untidy(_text_of(line, "surrogateescape"), has_a_text)
        if fields is None:
            return None
        text = fields.get(text_field) or _nested(fields, text_field)
        if text is None or text == "":  # another sort of event, or a picture without words
            return None
        keys = tuple(_spelled(_nested(fields, name)) for name in key_fields) if key_fields else ()
        when = fields.get(time_field) or _nested(fields, time_field)
        return when, text if type(text) is str else _spelled(text) or "", keys

    return read


def _decode_untidy(text: str, has_a_text: healthkit.Pattern) -> dict[str, Any] | None:
    """Also takes a line of an array that has one object on each."""
    inner = text.strip().removeprefix("[").removesuffix("]").strip(",\x1e\x1a ")
    if not inner:
        return None
    try:
        fields = json.loads(inner, strict=False)
    except (ValueError, RecursionError):
        fields = None
    if isinstance(fields, dict):
        return fields
    why = "is not one JSON object; write one on each line, or give a pattern for a plain log"
    raise Unreadable(
        _OLD_MAC if "}\r{" in text else why, may_be_a_message=has_a_text.found_in(text)
    )


def _nested(fields: Any, name: str) -> Any:
    """The field of that name, or the one that a path such as `message.text` leads to."""
    if name in fields:
        return fields[name]
    for part in name.split("."):
        fields = fields.get(part) if isinstance(fields, dict) else None
    return fields


def _spelled(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, sort_keys=True)
