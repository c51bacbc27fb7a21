"""Making a tool's text fit to be judged, shown and stored."""

import functools
import logging
import re

from healthkit._model.masking import mask, masks

MESSAGE_BYTES = 1024
_STORED_OUTPUT_BYTES = 2048

# No branch can run past the next escape character, so this is linear.
_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]"
# This much more than is shown is masked, since spaces and secrets shrink.
_MARGIN = 8192
_SHORT = 200


def clean(text: str) -> str:
    """What rules see: no ANSI escapes and no carriage returns."""
    if "\x1b" in text:
        text = re.sub(_ESCAPES, "", text)
    return text.replace("\r", "")


def printable(text: str, start: int = 0, end: int | None = None) -> str:
    """A part of a text, masked, that cannot steer a terminal or break XML."""
    masked = mask(clean(text), start, end)
    is_plain = masked.replace("\n", "").isprintable()  # most text, and much faster to tell
    return masked if is_plain else re.sub(_UNPRINTABLE, "\ufffd", masked)


def one_line(text: str, limit: int = MESSAGE_BYTES) -> str:
    """Printable text on one line, of at most `limit` bytes."""
    if len(text) <= _SHORT:
        return _recent_line(text, limit, masks.revision)
    return _line(text, limit)


@functools.lru_cache(maxsize=8192)
def _recent_line(text: str, limit: int, masks_revision: int) -> str:
    """A check says the same few things with every run."""
    return _line(text, limit)


def _line(text: str, limit: int) -> str:
    data = " ".join(printable(text.lstrip(), 0, limit + _MARGIN).split()).encode()
    if len(data) <= limit:
        return data.decode()
    return data[: limit - 3].decode(errors="ignore") + "…"


def excerpt(text: str, limit: int) -> str:
    """Printable text of at most `limit` bytes: all of it, or its start and its end."""
    if not text:
        return ""
    text = clean(text)
    head = printable(text, 0, limit + _MARGIN).encode()
    if len(head) <= limit and len(text) <= limit + _MARGIN:
        return head.decode()
    tail = printable(text, max(len(text) - limit - _MARGIN, 0)).encode()
    half = limit // 2 - 4
    return (head[:half] + "\n[…]\n".encode() + tail[-half:]).decode(errors="ignore")


def excerpts(stdout: str, stderr: str) -> tuple[str, str]:
    """What is stored of an output. Beside stdout, stderr gets at most half of the room."""
    stderr = excerpt(stderr, _STORED_OUTPUT_BYTES // (2 if stdout else 1))
    return excerpt(stdout, _STORED_OUTPUT_BYTES - len(stderr.encode())), stderr


def warn(text: str) -> None:
    """Log one masked line. The command sends the logger `healthkit` to stderr."""
    logging.getLogger("healthkit").warning("%s", one_line(text))


def did_you_mean(word: str, known: list[str]) -> str:
    """The end of an error message: the nearest valid spelling, or else the choices if few."""
    import difflib

    if nearest := difflib.get_close_matches(word[:100].lower(), known, n=1):
        return f"; did you mean {nearest[0]!r}?"
    return f"; choose from {', '.join(sorted(known))}" if 0 < len(known) <= 16 else ""
