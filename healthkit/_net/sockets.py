"""Connecting to whichever address of a host answers, and using the socket.

asyncio's transports cost more than all the rest of a check, and its race of addresses merges the
errors, which say whose fault it is.
"""

import asyncio
import errno
import os
import socket
import time
from pathlib import Path
from typing import Any

from healthkit._net.faults import NotSent, most_relevant, not_sent
from healthkit._net.lookups import IpVersion, resolve
from healthkit._net.session import Session
from healthkit._net.urls import host_and_port

_HEAD_START_SECONDS = 0.25  # as in RFC 8305
_READ_BYTES = 64 << 10


class Socket:
    """A `Channel`. It reads only while someone waits, so a fast peer cannot fill the memory."""

    __slots__ = ("_loop", "_received", "_socket", "_waiter", "_watching")

    def __init__(self, connected: socket.socket):
        self._socket = connected
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._received: bytes | OSError | None = None
        self._watching = False

    async def recv(self) -> bytes:
        if self._received is None:
            if not self._watching:
                self._loop.add_reader(self._socket.fileno(), self._on_readable)
                self._watching = True
            self._waiter = self._loop.create_future()
            await self._waiter
        received, self._received = self._received, None
        if isinstance(received, OSError):
            raise received
        return received or b""

    def _on_readable(self) -> None:
        if self._waiter is None or self._waiter.done():
            self._stop_watching()
            return
        try:
            self._received = self._socket.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError as error:
            self._received = error
        self._waiter.set_result(None)

    async def send(self, data: bytes) -> None:
        await self._loop.sock_sendall(self._socket, data)

    def close(self) -> None:
        self._stop_watching()
        self._socket.close()

    def _stop_watching(self) -> None:
        if self._watching:
            self._loop.remove_reader(self._socket.fileno())
            self._watching = False


async def open_socket(
    session: Session,
    host: str,
    port: int,
    ip_version: IpVersion | None,
    address: str | Path | None = None,
) -> Socket:
    """Connect to the host, or to `address` in its place. Every fault is a `NotSent`."""
    if isinstance(address, Path):
        return await _open_unix_socket(address, session.cutoff())
    addresses = await resolve(session, address or host, ip_version)
    started, until = time.monotonic(), session.cutoff()
    try:
        if len(addresses) == 1:
            connected = await _dial(addresses[0], port, until)
        else:
            connected = await _race(addresses, port, until)
            session.ip_version = 6 if connected.family == socket.AF_INET6 else 4
    except TimeoutError:
        if session.phases.get("resolve", 0.0) > (session.deadline - started) / 9:
            raise NotSent("local_error", f"the lookup of {host} left too little time") from None
        silent = f"{host_and_port(host, port)}: no answer to a connect"
        raise NotSent("unreachable", silent) from None
    except OSError as error:
        raise not_sent(error, host_and_port(host, port)) from None
    finally:
        session.spent("connect", started)
    return Socket(connected)


async def _open_unix_socket(path: Path, until: float) -> Socket:
    try:
        return Socket(await _connect(socket.AF_UNIX, str(path), until))
    except (FileNotFoundError, BlockingIOError, TimeoutError):
        raise NotSent("unreachable", f"{path}: nothing is listening there") from None
    except OSError as error:
        if error.errno is None:
            raise NotSent("local_error", f"cannot use the socket {path}: {error}") from None
        raise not_sent(error, str(path)) from None


async def _dial(address: str, port: int, until: float) -> socket.socket:
    if ":" not in address:
        return await _connect(socket.AF_INET, (address, port), until)
    # This turns a zone, as in "fe80::1%eth0", into its number. It asks no resolver.
    sockaddr = socket.getaddrinfo(address, port, flags=socket.AI_NUMERICHOST)[0][4]
    return await _connect(socket.AF_INET6, sockaddr, until)


async def _connect(family: socket.AddressFamily, sockaddr: Any, until: float) -> socket.socket:
    sock = socket.socket(family, socket.SOCK_STREAM)
    try:
        sock.setblocking(False)
        if family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        code = sock.connect_ex(sockaddr)
        if code == errno.EINPROGRESS:  # within this machine, it is settled by now
            code = sock.connect_ex(sockaddr)
        if code in (errno.EINPROGRESS, errno.EALREADY):
            code = await _wait_for_connect(sock, until)
        if code not in (0, errno.EISCONN):
            raise OSError(code, os.strerror(code))
    except BaseException:
        sock.close()
        raise
    return sock


async def _wait_for_connect(sock: socket.socket, until: float) -> int:
    """The error number that a connect ends with."""
    loop, settled = asyncio.get_running_loop(), asyncio.Event()
    loop.add_writer(sock.fileno(), settled.set)
    try:
        async with asyncio.timeout_at(until):
            await settled.wait()
    finally:
        loop.remove_writer(sock.fileno())
    return sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)


async def _race(addresses: list[str], port: int, until: float) -> socket.socket:
    waiting, errors = list(addresses), []
    running: set[asyncio.Task[socket.socket]] = set()
    try:
        while waiting or running:
            if waiting:
                running.add(asyncio.create_task(_dial(waiting.pop(0), port, until)))
            timeout = _HEAD_START_SECONDS if waiting else None
            done, _ = await asyncio.wait(running, timeout=timeout, return_when="FIRST_COMPLETED")
            for task in done:
                running.remove(task)
                try:
                    return task.result()
                except OSError as error:
                    errors.append(error)
        raise most_relevant(errors)
    finally:
        for task in running:
            if not task.cancel() and not task.exception():
                task.result().close()
