"""A conversation over TCP or TLS."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

from healthkit._model.results import Fault
from healthkit._net.faults import fault_for
from healthkit._net.lookups import IpVersion
from healthkit._net.session import Channel, Session
from healthkit._net.sockets import open_socket
from healthkit._net.tls import Certificate, Tls, start_tls
from healthkit._net.urls import host_and_port

if TYPE_CHECKING:
    from healthkit._run.context import Context


class Stream:
    """An open connection. Its errors are `Fault`s, as is receiving more than `max_output` in all.

    A read waits until the attempt times out. It is safe to cancel sooner.
    """

    def __init__(self, session: Session, channel: Channel, host: str, peer: str):
        self.peer: str = peer
        """The host and port."""
        self.certificates: Sequence[Certificate] = ()
        """With TLS, the server's chain from its own certificate to the root."""
        self._session, self._channel, self._host = session, channel, host
        self._unread = bytearray()
        self._bytes_left = session.max_output

    async def send(self, data: str | bytes) -> None:
        """Send bytes, or text as UTF-8."""
        encoded = data.encode(errors="replace") if isinstance(data, str) else data
        # If the peer has hung up, the next read says so, after whatever it said first.
        try:
            await self._channel.send(encoded)
        except ConnectionError:
            pass
        except OSError as error:
            raise fault_for(error, self.peer) from None

    async def read(self) -> bytes:
        """The next bytes. Empty at the end."""
        data = bytes(self._unread) or await self._receive()
        self._unread.clear()
        return data

    async def read_line(self) -> str | None:
        """The next line as UTF-8 without its line ending, or None at the end."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not (data := await self._receive()):
                if not self._unread:
                    return None
                data = b"\n"
            self._unread += data
        line = self._unread[:end].decode(errors="replace").removesuffix("\r")
        del self._unread[: end + 1]
        return line

    async def start_tls(self, tls: Tls) -> None:
        """Switch to TLS. Unread plain text is dropped, since it could be injected."""
        self._unread.clear()
        session = self._session
        if not session.fake:
            self._channel = await start_tls(session, self._channel, tls, self._host, self.peer)
            assert session.handshake
            self.certificates = session.handshake.verified or session.handshake.sent

    async def _receive(self) -> bytes:
        try:
            data = await self._channel.recv()
        except OSError as error:
            raise fault_for(error, self.peer) from None
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            limit = f"max_output ({self._session.max_output:,} bytes)"
            raise Fault("output_too_large", f"{self.peer} sent more than {limit}")
        return data


@contextlib.asynccontextmanager
async def connect(
    context: "Context",
    host: str,
    port: int,
    *,
    tls: Tls | None = None,
    ip_version: IpVersion | None = None,
    address: str | None = None,
) -> AsyncIterator[Stream]:
    """Use as `async with`: open a TCP connection, and give its `Stream`. Raises `NotSent`.

    Every address of the host is tried, or only `address` if that is given. With `tls`, the
    handshake comes first.
    """
    session, peer = context._network, host_and_port(host, port)
    if session.fake:
        channel = session.fake(peer)
    else:
        channel = await open_socket(session, host, port, ip_version, address)
    try:
        stream = Stream(session, channel, host, peer)
        if tls:
            await stream.start_tls(tls)
        yield stream
    finally:
        channel.close()
