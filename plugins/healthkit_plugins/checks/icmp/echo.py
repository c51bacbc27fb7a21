"""ICMP echo.

icmplib matches a reply by a 16-bit id alone, so on a raw socket another host's reply could pass
for this one's. Here the socket is connected, and a reply must return a random payload.
"""

import asyncio
import contextlib
import os
import socket
import struct

from healthkit import Fault
from healthkit_plugins.network.hosts import socket_address

# The protocol, and the types of a request and of a reply.
_NUMBERS = {
    socket.AF_INET: (socket.IPPROTO_ICMP, 8, 0),
    socket.AF_INET6: (socket.IPPROTO_ICMPV6, 128, 129),
}
_ECHO = struct.Struct("!BxH2sH16s")  # type, checksum, id, sequence, payload
_GAP_SECONDS = 0.1
_LAST_WAIT_SECONDS = 1.0


async def ping(address: str, count: int, until: float) -> list[float]:
    """The round-trip time of each answered ping. An OSError means that one could not leave."""
    loop = asyncio.get_running_loop()
    gap = min(_GAP_SECONDS, (until - loop.time()) / 2 / count)
    family, sockaddr = socket_address(address, 0)
    with _open(family) as sock:
        sock.setblocking(False)
        sock.connect(sockaddr)
        echoes = _Echoes(sock, count)
        loop.add_reader(sock, echoes.receive)
        try:
            for sequence in range(count):
                await asyncio.sleep(gap if sequence else 0)
                echoes.send()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(until):
                    await echoes.first.wait()
                    timeout = max(_LAST_WAIT_SECONDS, 2 * max(echoes.times.values()))
                    async with asyncio.timeout(timeout):
                        await echoes.all.wait()
        finally:
            loop.remove_reader(sock)
    return list(echoes.times.values())


def _open(family: socket.AddressFamily) -> socket.socket:
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        with contextlib.suppress(PermissionError):
            return socket.socket(family, kind, _NUMBERS[family][0])
    fix = "put this user's group in the sysctl net.ipv4.ping_group_range, or grant CAP_NET_RAW"
    raise Fault("local_error", f"no permission to send pings; {fix}")


class _Echoes:
    def __init__(self, sock: socket.socket, count: int):
        self._socket, self._count = sock, count
        _, self._request, self._reply = _NUMBERS[sock.family]
        self._payload = os.urandom(16)
        self._clock = asyncio.get_running_loop().time
        self._sent: list[float] = []
        self.times: dict[int, float] = {}
        self.first, self.all = asyncio.Event(), asyncio.Event()

    def send(self) -> None:
        rest = (self._payload[:2], len(self._sent), self._payload)
        # The ones' complement sum of 16-bit words is a remainder. For IPv6 the kernel replaces it.
        checksum = -int.from_bytes(_ECHO.pack(self._request, 0, *rest)) % 0xFFFF
        # A router's complaint about an earlier ping would fail this send.
        self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        self._sent.append(self._clock())
        self._socket.send(_ECHO.pack(self._request, checksum, *rest))

    def receive(self) -> None:
        # Read all that waits: a raw socket also gets the replies to other checks of this host.
        with contextlib.suppress(OSError):
            for _ in range(256):
                self._take(self._socket.recv(256))

    def _take(self, packet: bytes) -> None:
        if len(packet) < _ECHO.size or not packet.endswith(self._payload):
            return
        kind, _, _, sequence, _ = _ECHO.unpack(packet[-_ECHO.size :])  # after any IP header
        if kind == self._reply and sequence < len(self._sent):
            self.times.setdefault(sequence, self._clock() - self._sent[sequence])
            self.first.set()
            if len(self.times) == self._count:
                self.all.set()
