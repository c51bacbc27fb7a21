"""An HTTP response, whose body is read up to a limit and known to be whole."""

import asyncio
import time
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence

from yarl import URL

from healthkit._model.results import Fault, Output
from healthkit._net.exchange import Exchange
from healthkit._net.session import Session
from healthkit._net.statuses import retry_after
from healthkit._net.tls import Certificate

_PIECE = 256 << 10
_GZIP_OR_ZLIB, _RAW_DEFLATE = zlib.MAX_WBITS | 32, -zlib.MAX_WBITS
_CODED_BY = ("content-encoding", "transfer-encoding")
# These are about the client or its network, so a body that breaks off or hangs shows no outage.
_REFUSALS = (401, 402, 403, 429, 511)
_INFLATED = frozenset({"gzip", "x-gzip", "deflate"})
# Some servers put a character set or "none" in Content-Encoding, and send the body as it is.
_NO_CODING = ("identity", "none", "utf", "iso-", "8bit", "7bit", "binary", "text", "plain")


class Response:
    """An HTTP response. Read its body once, inside the `async with`.

    Reading raises a `Fault` if the body is cut short, damaged or longer than `max_output`.
    """

    def __init__(
        self,
        session: Session,
        exchange: Exchange,
        url: URL,
        redirects: int,
        certificates: Sequence[Certificate],
    ):
        self.status: int = exchange.status
        """The HTTP status."""
        self.headers: Mapping[str, str] = exchange.headers
        """By lower-case name. The values of a repeated header are joined with commas."""
        self.url: URL = url
        """The `yarl.URL` that answered."""
        self.peer: str = exchange.peer
        """Its host and port."""
        self.redirects: int = redirects
        """How many redirects were followed."""
        self.certificates: Sequence[Certificate] = certificates
        """With HTTPS, the chains of all servers along the way."""
        self._session, self._exchange = session, exchange
        self._size = 0
        self._inflaters: list[_Inflater] = []
        self._undecodable = ""
        if codings := [self.headers[name] for name in _CODED_BY if name in self.headers]:
            self._read_codings(",".join(codings))

    @property
    def retry_after(self) -> float | None:
        """The seconds that a `Retry-After` header asks for."""
        return retry_after(self.headers)

    async def output(self) -> Output:
        """The status, the headers and the text, for the check's rules.

        A body in an unknown encoding, or an incomplete error page, is marked `unreadable`.
        """
        body, unreadable = bytearray(), self._undecodable
        try:
            if self.status in _REFUSALS:
                unreadable = await self._read_until_cutoff(body) or unreadable
            else:
                await self._read_into(body)
        except Fault as fault:
            if fault.reason == "incomplete_reply":  # the server dropped the connection
                raise Fault("unreachable", fault.message) from None
            if fault.reason != "output_too_large" or self.status < 300:
                raise
            unreadable = fault.message
        except BaseException:
            self._session.partial = Output(self._decode(body), status=self.status) if body else None
            raise
        text = self._decode(body)
        return Output(
            text,
            status=self.status,
            headers=self.headers,
            unreadable=unreadable if self._size or self.status in _REFUSALS else "",
        )

    async def text(self) -> str:
        """The body, in its declared charset or UTF-8."""
        self._require_known_coding()
        body = bytearray()
        await self._read_into(body)
        return self._decode(body)

    async def chunks(self) -> AsyncIterator[bytes]:
        """Use as `async for`: the decompressed body as it arrives. It ends only if it is whole."""
        self._require_known_coding()
        while data := await self._exchange.read():
            for chunk in self._decompress(data):
                yield chunk
        self._check_end()

    async def _read_into(self, body: bytearray) -> None:
        started = time.monotonic()
        while data := await self._exchange.read():
            for chunk in self._decompress(data):
                body += chunk
        self._check_end()
        self._session.spent("transfer", started)

    async def _read_until_cutoff(self, body: bytearray) -> str:
        """Returns why the body is not whole, if it is not."""
        try:
            async with asyncio.timeout_at(self._session.cutoff()):
                await self._read_into(body)
        except TimeoutError:
            return f"the body from {self.peer} did not end"
        except Fault as fault:
            return fault.message
        return ""

    def _read_codings(self, header: str) -> None:
        for coding in reversed([each.strip().lower() for each in header.split(",")]):
            if coding in _INFLATED:
                self._inflaters.append(_Inflater(coding, maybe_doubled=bool(self._inflaters)))
            elif coding not in ("", "chunked") and not coding.startswith(_NO_CODING):
                self._undecodable = f"the body from {self.peer} is compressed with {coding[:40]}"
        # Each one takes memory, and no server needs more.
        del self._inflaters[0 if self._undecodable else 4 :]

    def _decompress(self, data: bytes) -> Iterator[bytes]:
        chunks: Iterable[bytes] = (data,)
        for inflater in self._inflaters:
            chunks = inflater.feed(chunks)
        limit = self._session.max_output
        try:
            for chunk in chunks:
                self._size += len(chunk)
                if self._size > limit:
                    too_large = f"the body from {self.peer} is more than {limit:,} bytes"
                    yield chunk[: limit - self._size]
                    raise Fault("output_too_large", f"{too_large} (max_output)")
                yield chunk
        except zlib.error:
            damaged = f"the compressed body from {self.peer} is damaged"
            raise Fault("unexpected_output", damaged) from None

    def _require_known_coding(self) -> None:
        if self._undecodable:
            raise Fault("local_error", f"{self._undecodable}; only gzip and deflate are read")

    def _check_end(self) -> None:
        if any(inflater.unfinished for inflater in self._inflaters):
            raise self._exchange.cut_short()

    def _decode(self, body: bytearray) -> str:
        from w3lib import encoding

        data, content_type = bytes(body), self.headers.get("content-type", "")[:200]
        charset, mark = encoding.read_bom(data)
        charset = charset or encoding.http_content_type_encoding(content_type)
        # Any other text, such as JSON, may only quote a declaration.
        if not charset and data[:256].lstrip().startswith(b"<"):
            charset = encoding.html_body_declared_encoding(data)
        return encoding.to_unicode(data[len(mark or b"") :], charset or "utf-8")


class _Inflater:
    """Decompresses in small pieces, so that a bomb never takes more memory than the limit."""

    def __init__(self, coding: str, *, maybe_doubled: bool):
        self.unfinished = False
        self._coding, self._maybe_doubled = coding, maybe_doubled
        self._stream: zlib._Decompress | None = None
        self._is_plain = False

    def feed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for data in chunks:
            has_header = data[0] == 0x1F or (self._coding == "deflate" and data[0] & 0x0F == 8)
            if self._stream is None and not self._is_plain:
                # A proxy may repeat the header without compressing again.
                self._is_plain = self._maybe_doubled and not has_header
                is_raw = self._coding == "deflate" and not has_header
                self._stream = zlib.decompressobj(_RAW_DEFLATE if is_raw else _GZIP_OR_ZLIB)
            yield from (data,) if self._is_plain else self._inflate(data)

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        assert self._stream
        chunk = b""
        while data or (self.unfinished and len(chunk) == _PIECE):
            if self._stream.eof:  # gzip streams can follow one another, and so can padding
                if not b"\x1f\x8b".startswith(data[:2]):
                    return
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            chunk = self._stream.decompress(data, _PIECE)
            self.unfinished = not self._stream.eof
            data = self._stream.unconsumed_tail if self.unfinished else self._stream.unused_data
            if chunk:
                yield chunk
