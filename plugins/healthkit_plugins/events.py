"""Cutting a streamed body into events, wherever its chunks happen to end."""

import codecs
import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple


class Event(NamedTuple):
    name: str
    data: str


class EventParser(ABC):
    """Events that are made of lines."""

    def __init__(self) -> None:
        self.stray: list[str] = []
        """Lines that do not belong in such a stream: a web page, or a bare error object."""
        text = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(text, translate=True)
        self._pieces: list[str] = []

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that this chunk completes."""
        # Not splitlines: a JSON string may hold U+2028, which ends no line here.
        *ended, rest = self._decoder.decode(chunk).split("\n")
        if ended:
            ended[0] = "".join([*self._pieces, ended[0]])
            self._pieces.clear()
        self._pieces.append(rest)
        return filter(None, map(self._take, ended))

    def close(self) -> Iterator[Event]:
        """An event that the body left open. It may be cut short."""
        return self.feed(b"\n\n")

    @abstractmethod
    def _take(self, line: str) -> Event | None:
        """Note a line, and return the event that it completes."""


class JsonLines(EventParser):
    """One JSON object a line."""

    def _take(self, line: str) -> Event | None:
        if line.lstrip().startswith("{"):
            return Event("", line)
        if line.strip():
            self.stray.append(line)
        return None


class ServerSentEvents(EventParser):
    """`text/event-stream`, as the HTML standard defines it."""

    def __init__(self) -> None:
        super().__init__()
        self._name = ""
        self._data: list[str] = []

    def _take(self, line: str) -> Event | None:
        if not line:
            event = Event(self._name, "\n".join(self._data))
            self._name, self._data = "", []
            return event if event.data.strip() else None
        field, _, value = line.partition(":")
        if field == "data":
            self._data.append(value.removeprefix(" "))
        elif field == "event":
            self._name = value.removeprefix(" ")
        elif field not in ("", "id", "retry") and line.strip():
            self.stray.append(line)
        return None
