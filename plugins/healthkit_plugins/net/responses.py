"""An HTTP response, whose body is read up to a limit and known to be whole."""

import email.message
import functools
import zlib
from collections.abc import AsyncIterator, Iterator

from yarl import URL

import healthkit
from healthkit_plugins.net.certificates import Expiry
from healthkit_plugins.net.exchange import Exchange

_PIECE = 256 << 10
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class Response:
    def __init__(
        self, exchange: Exchange, url: URL, peer: str, redirected: bool, expiry: Expiry | None
    ):
        self._exchange = exchange
        self.status, self.headers, self.url = exchange.status, exchange.headers, url
        self.peer = peer
        """The host and port that answered."""
        self.redirected = redirected
        self.expiry = expiry
        """Of the certificate that ends first, along all redirects."""

    async def read(self, limit: int) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(limit)])

    async def text(self, limit: int) -> str:
        """The body in its declared charset, else as UTF-8."""
        body = await self.read(limit)
        return body.decode(_charset(self.headers.get("content-type", "")[:200]), "replace")

    async def chunks(self, limit: int) -> AsyncIterator[bytes]:
        """The decompressed body as it arrives. It ends only if the body is whole."""
        encoding, size = self.headers.get("content-encoding", "").lower(), 0
        inflater = _Inflater() if encoding in ("gzip", "x-gzip", "deflate") else None
        try:
            while data := await self._exchange.read():
                if encoding in ("br", "zstd"):
                    unread = f"the body from {self.peer} is compressed with {encoding}"
                    raise healthkit.Fault("local_error", f"{unread}; only gzip is read")
                for chunk in inflater.feed(data) if inflater else (data,):
                    size += len(chunk)
                    if size > limit:
                        too_large = f"the body from {self.peer} is more than {limit:,} bytes"
                        raise healthkit.Fault("output_too_large", f"{too_large} (max_output)")
                    yield chunk
        except zlib.error:
            message = f"the compressed body from {self.peer} is damaged"
            raise healthkit.Fault("unexpected_output", message) from None
        if inflater and inflater.unfinished:
            raise self._exchange.cut_short()


@functools.lru_cache(maxsize=64)
def _charset(content_type: str) -> str:
    """A server that names no real charset has declared none."""
    header = email.message.Message()
    header["Content-Type"] = content_type
    declared = header.get_content_charset("utf-8")
    try:
        b"-".decode(declared, "replace")
    except (LookupError, ValueError):
        return "utf-8-sig"
    return "utf-8-sig" if declared in ("utf-8", "utf8") else declared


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
