"""A plain exchange of bytes over TCP or TLS."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator

from healthkit_plugins.net.addresses import Endpoint, IpVersion
from healthkit_plugins.net.connections import connect


class Stream(asyncio.Protocol):
    """Unlike asyncio's reader, it keeps what arrived before a reset."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.received = bytearray()
        self.ended = False
        self.error: OSError | None = None
        self._news = asyncio.Event()

    def data_received(self, data: bytes) -> None:
        self.received += data
        self._news.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended, self.error = True, exc if isinstance(exc, OSError) else None
        self._news.set()

    async def wait(self, until: float) -> bool:
        """Wait for more bytes or for the end. False if neither came in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self._news.wait()
        came = self._news.is_set()
        self._news.clear()
        return came


@contextlib.asynccontextmanager
async def open_stream(
    endpoint: Endpoint,
    *,
    until: float,
    ip_version: IpVersion | None = None,
    tls: ssl.SSLContext | None = None,
    server_name: str | None = None,
) -> AsyncIterator[Stream]:
    transport, stream = await connect(
        Stream, endpoint, until=until, ip_version=ip_version, tls=tls, server_name=server_name
    )
    stream.transport = transport
    try:
        yield stream
    finally:
        transport.abort()  # a polite end of TLS would let a hung peer hold the descriptor
