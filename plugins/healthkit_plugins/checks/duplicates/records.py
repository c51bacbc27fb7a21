"""Reading one line as a record of a message."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import healthkit
from healthkit import Context
from healthkit_plugins.documents import dig

# The time as it is written, the text, and the values of the key fields.
Record = tuple[Any, str, tuple[str | None, ...]]
Reader = Callable[[str], Record | None]

_NOT_ONE_LINE = "has a NUL or CR inside; save the file as UTF-8, with LF or CRLF line ends"


class Unreadable(Exception):
    """A line that is no record. If it `may_be_a_message`, it could be the second copy of one."""

    def __init__(self, why: str, *, may_be_a_message: bool):
        super().__init__(why)
        self.may_be_a_message = may_be_a_message


def text_of(line: bytes) -> str:
    """Bad bytes stay distinct, or texts that differ only in them would be equal."""
    text = line.decode("utf-8", "surrogateescape").strip("\ufeff\0\r\n").rstrip()
    if "\0" in text:
        raise Unreadable(_NOT_ONE_LINE, may_be_a_message=True)
    return Context.clean(text) if "\x1b" in text else text


def plain_reader(pattern: healthkit.Pattern, key_fields: Sequence[str]) -> Reader:
    def read(line: str) -> Record | None:
        if "\r" in line and any(map(pattern.found_in, line.split("\r", 100)[1:])):
            raise Unreadable(_NOT_ONE_LINE, may_be_a_message=True)
        text = line if line.isascii() else line.encode(errors="backslashreplace").decode()
        groups = pattern.search(text)
        if not groups and (tidy := text.lstrip().replace("\xa0", " ")) != text:
            groups = pattern.search(tidy)
        if not groups or not groups["text"]:
            return None
        return groups["time"], groups["text"], tuple(groups[name] for name in key_fields)

    return read


def json_reader(time_field: str, text_field: str, key_fields: Sequence[str]) -> Reader:
    decode = json.JSONDecoder(strict=False).raw_decode
    name = re.escape(text_field.rpartition(".")[2])
    has_a_text = healthkit.Pattern(rf"""{name}["'”]?\s*:\s*["'“](?:[^"\\]|\\.)*["'”]""")
    why = "is not one JSON object; write one on each line, or give a pattern for a plain log"

    def read(line: str) -> Record | None:
        inner = line
        if line[:1] != "{" or line[-1] != "}":  # an array with one object on each line will do too
            inner = line.lstrip().removeprefix("[").removesuffix("]").strip(", \t\x1e\x1a")
        if not inner:
            return None
        try:
            fields, end = decode(inner)
        except (ValueError, RecursionError):
            fields, end = None, 0
        if type(fields) is not dict or end < len(inner):
            raise Unreadable(why, may_be_a_message=has_a_text.found_in(line))
        text = fields.get(text_field) or _nested(fields, text_field)
        if text is None or text == "":  # another sort of event, or a picture without words
            return None
        keys = tuple(_spelled(_nested(fields, name)) for name in key_fields) if key_fields else ()
        when = fields.get(time_field) or _nested(fields, time_field)
        return when, text if type(text) is str else _spelled(text) or "", keys

    return read


def _nested(fields: Any, name: str) -> Any:
    """The field of that name, or the one that a path such as `message.text` leads to."""
    return fields[name] if name in fields else dig(fields, *name.split("."))


def _spelled(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, sort_keys=True)
