"""An HTTP response, whose body is read up to a limit and known to be whole."""

import codecs
import zlib
from collections.abc import AsyncIterator, Iterator

import aiohttp
from aiohttp.http import HttpProcessingError

import healthkit
from healthkit_plugins.net.session import Line

_PIECE = 256 << 10
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Response:
    def __init__(self, raw: aiohttp.ClientResponse, line: Line, peer: str):
        self._raw, self._line = raw, line
        self.peer = peer
        """The host and port that answered."""
        self.status = raw.status
        self.url = raw.url
        self.redirected = False
        self.expiry = line.expiry
        """Of the certificate that ends first, along all redirects."""
        self.headers: dict[str, str] = {}
        """By lower-case name. The values of a repeated header are joined with commas."""
        for name, value in raw.headers.items():
            name = name.lower()
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value

    async def read(self, limit: int) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(limit)])

    async def text(self, limit: int) -> str:
        """The body in its declared charset, else as UTF-8."""
        body = await self.read(limit)
        try:
            charset = codecs.lookup(self._raw.charset or "utf-8").name
            return body.decode("utf-8-sig" if charset == "utf-8" else charset, "replace")
        except (LookupError, ValueError):
            return body.decode("utf-8-sig", "replace")

    async def chunks(self, limit: int) -> AsyncIterator[bytes]:
        """The decompressed body as it arrives. It ends only if the body is whole."""
        inflater, size = self._inflater(), 0
        try:
            while data := await self._raw.content.readany():
                for chunk in inflater.feed(data) if inflater else (data,):
                    size += len(chunk)
                    if size > limit:
                        too_large = f"the body from {self.peer} is more than {limit:,} bytes"
                        raise healthkit.Fault("output_too_large", f"{too_large} (max_output)")
                    yield chunk
        except zlib.error:
            message = f"the compressed body from {self.peer} is damaged"
            raise healthkit.Fault("unexpected_output", message) from None
        except (aiohttp.ClientError, HttpProcessingError, OSError):
            raise self._cut_short() from None
        if (inflater and inflater.unfinished) or self._ended_by_a_reset():
            raise self._cut_short()

    def _inflater(self) -> "_Inflater | None":
        encoding = self.headers.get("content-encoding", "").lower()
        if encoding in ("br", "zstd") and not self._raw.content.at_eof():
            message = f"the body from {self.peer} is compressed with {encoding}; only gzip is read"
            raise healthkit.Fault("local_error", message)
        return _Inflater() if encoding in ("gzip", "x-gzip", "deflate") else None

    def _ended_by_a_reset(self) -> bool:
        framed = "content-length" in self.headers or "transfer-encoding" in self.headers
        return not framed and self._line.protocol is not None and self._line.protocol.broken

    def _cut_short(self) -> healthkit.Fault:
        message = f"the body from {self.peer} was cut short (HTTP {self.status})"
        return healthkit.Fault("incomplete_reply", message)


class _Inflater:
    """Decompresses in small pieces, so that a bomb never takes more memory than the limit."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self.unfinished = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        chunk = b""
        while data or (self.unfinished and len(chunk) == _PIECE):
            if self._stream.eof:  # gzip streams can follow one another
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            chunk = self._stream.decompress(data, _PIECE)
            self.unfinished = not self._stream.eof
            data = self._stream.unconsumed_tail if self.unfinished else self._stream.unused_data
            if chunk:
                yield chunk
