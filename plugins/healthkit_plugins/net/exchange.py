"""One HTTP/1.1 request and its answer, on a connection of their own. llhttp does the parsing.

A general client's pools, sessions and hooks are of no use to a probe, and cost more than all the
rest of a check.
"""

import asyncio
import re
from collections.abc import Mapping

import httptools

import healthkit
from healthkit_plugins.net.faults import NotSent, fault_for

LONGEST_HEADER = 64 << 10
MOST_HEADERS = 256
_MOST_WITHOUT_BODY = 1 << 20
_MOST_UNREAD = 1 << 20
_FORBIDDEN = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# What browsers and curl put up with. None of it can confuse a connection that is used once.
_LENIENCIES = {
    "lenient_headers": True,
    "lenient_chunked_length": True,
    "lenient_optional_cr_before_lf": True,
    "lenient_spaces_after_chunk_size": True,
}


def request_head(method: str, target: str, headers: Mapping[str, str], peer: str) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
    if _FORBIDDEN.search("".join(lines)):
        cause = "a header or a token holds a line break or another character that HTTP forbids"
        raise NotSent("local_error", f"cannot write the request for {peer}: {cause}")
    return "\r\n".join([*lines, "", ""]).encode(errors="replace")


class Exchange(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, method: str, peer: str):
        self.status = 0
        self.headers: dict[str, str] = {}
        """By lower-case name. The values of a repeated header are joined with commas."""
        self.cookies: list[str] = []
        self._method, self._peer = method, peer
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(**_LENIENCIES)
        self._unread = bytearray()
        self._header_count = self._since_body = 0
        self._fault: healthkit.Fault | None = None
        self._news: asyncio.Future[None] | None = None

    async def head(self) -> None:
        """Wait until `status` and `headers` are in."""
        while not self.status:
            if self._fault:
                raise self._fault
            await self._wait()

    async def read(self) -> bytes:
        """More of the body as it was sent, or nothing once it is whole."""
        while self._parser and not self._unread:
            await self._wait()
        if self._fault and not self._unread:
            raise self._fault
        data = bytes(self._unread)
        self._unread.clear()
        if len(data) > _MOST_UNREAD and self._parser:
            self.transport.resume_reading()
        return data

    def close(self) -> None:
        self._parser = self._fault = None
        self.transport.abort()  # a polite end of TLS would let a hung peer hold the descriptor

    def _wait(self) -> asyncio.Future[None]:
        self._news = asyncio.get_running_loop().create_future()
        return self._news

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def _end(self, fault: healthkit.Fault | None = None) -> None:
        """Whatever comes after the end, such as a body with a 204, is not looked at."""
        if self._parser:
            self._parser, self._fault = None, fault

    def cut_short(self) -> healthkit.Fault:
        message = f"the body from {self._peer} was cut short (HTTP {self.status})"
        return healthkit.Fault("incomplete_reply", message)

    def _too_many_headers(self) -> healthkit.Fault:
        limits = f"{MOST_HEADERS} headers, or one of more than {LONGEST_HEADER:,} bytes"
        return healthkit.Fault("output_too_large", f"{self._peer} sent more than {limits}")

    # asyncio calls these.

    def data_received(self, data: bytes) -> None:
        if not self._parser:
            return
        self._since_body += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            invalid = f"the answer from {self._peer} is not valid HTTP"
            self._end(
                self.cut_short() if self.status else healthkit.Fault("unexpected_output", invalid)
            )
        if self._since_body > _MOST_WITHOUT_BODY:
            self._end(self._too_many_headers())
        if len(self._unread) > _MOST_UNREAD:
            self.transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self._parser:
            return
        if self.status:
            chunked = "chunked" in self.headers.get("transfer-encoding", "").lower()
            ends_at_close = not chunked and "content-length" not in self.headers
            self._end(None if ends_at_close and exc is None else self.cut_short())
        elif isinstance(exc, OSError) and exc.errno:
            self._end(fault_for(exc, self._peer))
        else:
            silent = f"{self._peer} closed the connection without an answer"
            self._end(healthkit.Fault("unreachable", silent))
        self._wake()

    # The parser calls these.

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        self._header_count += 1
        if self._header_count > MOST_HEADERS or len(raw_value) > LONGEST_HEADER:
            self._end(self._too_many_headers())
        if self.status or not self._parser:  # a trailer
            return
        name = raw_name.decode(errors="replace").lower()
        value = raw_value.decode(errors="replace").strip()
        self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        if name == "set-cookie":
            self.cookies.append(value)

    def on_headers_complete(self) -> None:
        if not self._parser:
            return
        status = self._parser.get_status_code()
        if 100 <= status < 200 and status != 101:  # the real answer follows
            self.headers.clear()
        elif status < 100:
            self._end(healthkit.Fault("unexpected_output", f"{self._peer} sent no valid status"))
        else:
            self.status = status
            if self._method in ("HEAD", "CONNECT") or status in (101, 204, 304):
                self._end()

    def on_body(self, data: bytes) -> None:
        if self._parser:
            self._unread += data
            self._since_body = 0

    def on_message_complete(self) -> None:
        if self.status:
            self._end()
