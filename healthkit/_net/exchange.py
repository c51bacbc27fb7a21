"""One HTTP/1.1 request and its response, on a connection of their own.

A general client's pools, sessions and hooks are of no use to a probe, and cost more than all the
rest of a check. The response is read as leniently as curl reads it: nothing sloppy can confuse a
connection that is used once.
"""

import contextlib
import re
from collections.abc import Mapping

from healthkit._model.results import Fault
from healthkit._net.faults import NotSent, fault_for
from healthkit._net.session import Channel

LONGEST_HEADER = 64 << 10
MOST_HEADERS = 256
# Bytes of headers or chunk framing in a row, without any of the body.
_MOST_OVERHEAD = 1 << 20
_FORBIDDEN = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(r"HTTP/(\d(?:\.\d)?) +([1-9]\d\d)(?!\S)")
# With the line end that closes the chunk before.
_CHUNK_SIZE = re.compile(rb"\r?\n[ \t]*([0-9A-Fa-f]{1,32})(?:[ \t;\r][^\n]*)?\n")
_FOLD = re.compile(r"\r?\n[ \t]+")
# A proxy that adds one of these to the server's own does not make a list of it.
_SINGLE = frozenset({"location", "content-type", "retry-after"})


def request_head(method: str, target: str, headers: Mapping[str, str], peer: str) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
    if _FORBIDDEN.search("".join(lines)):
        cause = "a header or a token contains a line break or another character that HTTP forbids"
        raise NotSent("local_error", f"cannot write the request for {peer}: {cause}")
    return "\r\n".join([*lines, "", ""]).encode(errors="replace")


class Exchange:
    def __init__(self, channel: Channel, method: str, peer: str):
        self.channel, self.peer = channel, peer
        self.status, self.version, self.length = 0, 0.0, -1
        self.headers: dict[str, str] = {}
        """By lower-case name. The values of a repeated header are joined with commas."""
        self.cookies: list[str] = []
        self.location = ""
        """With the bytes that are not UTF-8 kept as surrogates."""
        self._method = method
        self._unread = b""
        self._left: int | None = None
        """How much of the body is still to come. None if it ends when the connection does."""
        self._chunks: _Chunks | None = None
        self._overhead_left = _MOST_OVERHEAD

    async def ask(self, request: bytes) -> None:
        """Send the request, and wait until `status` and `headers` are in."""
        try:
            with contextlib.suppress(ConnectionError):  # it may have answered before it hung up
                await self.channel.send(request)
            while not self.status or (self.status < 200 and self.status != 101):
                self._parse_head(await self._read_head())
        except OSError as error:
            raise fault_for(error, self.peer) from None
        self._find_end_of_body()

    async def _read_head(self) -> str:
        data, searched = self._unread.lstrip(), 0
        while not (end := _END_OF_HEAD.search(data, searched)):
            if not b"HTTP/".startswith(data[:5]):
                raise self._not_http()
            searched = max(len(data) - 2, 0)
            if not (more := await self.channel.recv()):
                raise Fault("unreachable", f"{self.peer} closed the connection without an answer")
            self._count_overhead(len(more))
            data = data + more if data else more.lstrip()
        self._unread = data[end.end() :]
        return data[: end.start()].decode(errors="surrogateescape")

    def _parse_head(self, head: str) -> None:
        if "\n " in head or "\n\t" in head:
            head = _FOLD.sub(" ", head)
        first, *lines = head.split("\n")
        if not (start := _STATUS_LINE.match(first)):
            raise self._not_http()
        if len(lines) > MOST_HEADERS or max(map(len, lines), default=0) > LONGEST_HEADER:
            raise self._too_many_headers()
        self.version, self.status = float(start[1]), int(start[2])
        headers = self.headers = {}
        for line in lines:
            name, _, value = _as_utf8(line).partition(":")
            name, value = name.strip().lower(), value.strip()
            if name not in headers:
                headers[name] = value
                if name == "location":
                    self.location = line.partition(":")[2].strip(" \t\r")
            elif name not in _SINGLE:
                headers[name] += f", {value}"
            if name == "set-cookie":
                self.cookies.append(value)

    def _find_end_of_body(self) -> None:
        lengths = {each.strip() for each in self.headers.get("content-length", "").split(",")}
        length = lengths.pop()
        valid = not lengths and length.isascii() and length.isdigit() and len(length) < 20
        chunked = "chunked" in self.headers.get("transfer-encoding", "").lower()
        if valid and not chunked:
            self._left = self.length = int(length)
        if self._method in ("HEAD", "CONNECT") or self.status in (101, 204, 304):
            self._left = 0
        elif chunked:
            self._chunks = _Chunks()
        elif (length or lengths) and not valid:
            raise self._not_http()

    async def read(self) -> bytes:
        """More of the body as it was sent, or nothing once it is whole."""
        while self._left != 0:
            try:
                data, self._unread = self._unread or await self.channel.recv(), b""
            except OSError:
                raise self.cut_short() from None
            if not data and (self._chunks or self._left is not None):
                raise self.cut_short()
            if self._chunks is None:
                if self._left is None:
                    return data
                data = data[: self._left]
                self._left -= len(data)
                return data
            if body := self._unchunk(self._chunks, data):
                return body
        return b""

    def _unchunk(self, chunks: "_Chunks", data: bytes) -> bytes:
        body = chunks.feed(data)
        if body is None:
            raise self.cut_short()
        if chunks.ended:
            self._left = 0
        if body:
            self._overhead_left = _MOST_OVERHEAD
        else:
            self._count_overhead(len(data))
        return body

    def _count_overhead(self, size: int) -> None:
        self._overhead_left -= size
        if self._overhead_left < 0:
            raise self._too_many_headers()

    def cut_short(self) -> Fault:
        message = f"the body from {self.peer} was cut short (HTTP {self.status})"
        return Fault("incomplete_reply", message)

    def _not_http(self) -> Fault:
        return Fault("unexpected_output", f"the answer from {self.peer} is not valid HTTP")

    def _too_many_headers(self) -> Fault:
        limits = f"{MOST_HEADERS} headers, or one of more than {LONGEST_HEADER:,} bytes"
        return Fault("output_too_large", f"{self.peer} sent more than {limits}")


def _as_utf8(text: str) -> str:
    if text.isascii():
        return text
    return text.encode(errors="surrogateescape").decode(errors="replace")


class _Chunks:
    """A chunked body. llhttp refuses some extensions and line ends that curl takes."""

    def __init__(self) -> None:
        self.ended = False
        self._left = 0
        """Of the chunk that is being read."""
        self._unread = b"\n"  # as after a chunk

    def feed(self, data: bytes) -> bytes | None:
        """The part of the body in this data. None if the chunks are broken."""
        data, position, pieces = self._unread + data, 0, []
        while not self.ended:
            pieces.append(data[position : position + self._left])
            position += len(pieces[-1])
            self._left -= len(pieces[-1])
            if not (size := _CHUNK_SIZE.match(data, position)):
                break
            position, self._left = size.end(), int(size[1], 16)
            self.ended = not self._left  # no rule reads the trailers
        self._unread = data[position:]
        is_broken = not self.ended and self._unread.count(b"\n") > 1
        return None if is_broken else b"".join(pieces)
