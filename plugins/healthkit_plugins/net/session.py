"""aiohttp, set up for probing: each request gets one fresh connection, opened our way."""

import asyncio
import functools
import ssl
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

import healthkit
from healthkit_plugins.net.addresses import Endpoint, IpVersion
from healthkit_plugins.net.certificates import Expiry, expiry_of
from healthkit_plugins.net.connections import connect
from healthkit_plugins.net.faults import NotSent

LONGEST_HEADER = 64 << 10
MOST_HEADERS = 256


class _Protocol(ResponseHandler):
    broken = False
    _in_body = False

    def data_received(self, data: bytes) -> None:
        # The parser drops a sound head if bad bytes come with it, such as a body after a 204.
        if not self._in_body and (end := data.find(b"\r\n\r\n") + 4) > 3:
            self._in_body = True
            super().data_received(data[:end])
            data = data[end:]
            if not data:
                return
        super().data_received(data)

    def set_exception(self, exc: BaseException, *args: Any) -> None:
        # aiohttp would leave whoever reads a body with a broken chunk waiting for ever.
        if self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(exc)
        super().set_exception(exc, *args)

    def close(self) -> None:
        self.abort()  # a polite end of TLS would let a hung peer hold the descriptor

    def connection_lost(self, exc: BaseException | None) -> None:
        self.broken = exc is not None
        super().connection_lost(exc)


@dataclass(slots=True)
class Line:
    """How to open one request's connection, and what came of it."""

    until: float | None
    ip_version: IpVersion | None
    proxied: bool
    protocol: _Protocol | None = None
    expiry: Expiry | None = None


# aiohttp hands a connector nothing of the caller's, but it calls it in the caller's task.
current_line: ContextVar[Line] = ContextVar("current_line")


class _Connector(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0, force_close=True)
        self._factory: Any = functools.partial(_Protocol, loop=self._loop)

    async def _create_connection(self, req: aiohttp.ClientRequest, *args: Any) -> Any:
        protocol: Any = await super()._create_connection(req, *args)
        line = current_line.get()
        line.protocol = protocol
        if req.is_ssl() and protocol.transport:
            line.expiry = expiry_of(protocol.transport)
        return protocol

    async def _create_direct_connection(
        self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any
    ) -> Any:
        line, url = current_line.get(), req.url
        try:
            return await connect(
                self._factory,
                Endpoint(url.raw_host or "", url.port or 0),
                until=line.until,
                ip_version=line.ip_version,
                tls=req.ssl if req.is_ssl() and isinstance(req.ssl, ssl.SSLContext) else None,
                server_name=req.server_hostname,
            )
        except NotSent as fault:
            if line.proxied:
                raise NotSent("local_error", f"cannot use the proxy: {fault}") from None
            raise


_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}


async def session() -> aiohttp.ClientSession:
    """The running loop's session."""
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        keeper = _keep_session(loop)
        _sessions[loop] = await anext(keeper), keeper
    return _sessions[loop][0]


async def _keep_session(loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
    """Stays parked at its `yield` until the loop shuts down its generators."""
    opened = aiohttp.ClientSession(
        connector=_Connector(),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": f"healthkit/{healthkit.__version__}", "Accept-Encoding": "gzip"},
        auto_decompress=False,  # aiohttp takes a gzip stream that is cut short for a whole one
        max_line_size=LONGEST_HEADER,
        max_field_size=LONGEST_HEADER,
        max_headers=MOST_HEADERS,
    )
    opened._retry_connection = False  # a silent second try would hide the first one's failure
    try:
        yield opened
    finally:
        del _sessions[loop]
        await opened.close()
