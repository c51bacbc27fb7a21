"""Accepting connections: with TLS if it is configured, and leaving descriptors for checks."""

import asyncio
import contextlib
import errno
import socket
import ssl
import time
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from healthkit._config.problems import ConfigError
from healthkit._config.server import ServerKeys
from healthkit._model.text import warn
from healthkit._run.admission import client_descriptors
from healthkit._system.threads import cancel, in_thread, start_task

_NO_SUCH_FAMILY = (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL)
_IDLE_AFTER_SECONDS = 0.5
_PAUSE_SECONDS = 0.05
_RENEW_EVERY_SECONDS = 60.0


class Listener:
    """At the limit, the connection that has been idle for longest makes room for a new one."""

    def __init__(self, settings: Callable[[], ServerKeys]):
        self._settings = settings
        self._tls: ssl.SSLContext | None = None
        self._tls_for: ServerKeys | None = None
        self._tls_until = 0.0
        self._sockets: list[socket.socket] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._clients: dict[int, socket.socket] = {}
        self._idle_since: dict[int, float] = {}
        """By descriptor, the oldest first."""

    def start(self, server: web.Server, host: str, port: int) -> str:
        """Returns the URL. Raises ConfigError if the address or the certificate cannot be used."""
        self._tls = _tls_context(self._settings())
        try:
            found = socket.getaddrinfo(
                host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
            )
            self._bind({(family, address) for family, *_, address in found})
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise ConfigError(f"cannot listen on {host}:{port}: {cause.split(' (')[0]}") from None
        for each in self._sockets:
            each.setblocking(False)
            start_task(self._keep_accepting(each, server), self._tasks)
        address, port = self._sockets[0].getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        return f"{'https' if self._tls else 'http'}://{shown}:{port}/"

    def _bind(self, addresses: set[tuple[socket.AddressFamily, tuple[object, ...]]]) -> None:
        for family, address in sorted(addresses, key=str):
            try:
                self._sockets.append(socket.create_server(address, family=family, backlog=512))
            except OSError as error:
                # A name can resolve to IPv6 on a machine that has it turned off.
                if not (self._sockets and error.errno in _NO_SUCH_FAMILY):
                    raise

    async def stop(self) -> None:
        await cancel(set(self._tasks))
        for each in self._sockets:
            each.close()

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """A connection is not idle while its request is being answered."""
        descriptor = (
            request.transport.get_extra_info("socket").fileno() if request.transport else -1
        )
        client = self._clients.get(descriptor)
        self._idle_since.pop(descriptor, None)
        try:
            return await handler(request)
        finally:
            if client and self._clients.get(descriptor) is client:
                self._idle_since[descriptor] = time.monotonic()

    async def _keep_accepting(self, listening: socket.socket, server: web.Server) -> None:
        while True:
            await self._make_room()
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(listening)
            except OSError:  # out of descriptors, or the client has gone
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            self._clients[client.fileno()] = client
            self._idle_since.pop(client.fileno(), None)
            self._idle_since[client.fileno()] = time.monotonic()
            start_task(self._hand_over(client, server), self._tasks)

    async def _make_room(self) -> None:
        while len(self._clients) >= client_descriptors():
            self._clients = {n: each for n, each in self._clients.items() if each.fileno() == n}
            self._idle_since = {n: t for n, t in self._idle_since.items() if n in self._clients}
            if len(self._clients) < client_descriptors():
                return
            descriptor, since = next(iter(self._idle_since.items()), (-1, float("inf")))
            if time.monotonic() - since < _IDLE_AFTER_SECONDS:
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            with contextlib.suppress(OSError):  # its transport sees the end, and closes it
                self._clients.pop(descriptor).shutdown(socket.SHUT_RDWR)
            await asyncio.sleep(0)

    async def _hand_over(self, client: socket.socket, server: web.Server) -> None:
        try:
            tls = await self._current_tls()
            await asyncio.get_running_loop().connect_accepted_socket(server, client, ssl=tls)
        except OSError:  # such as plain HTTP on a TLS port
            client.close()

    async def _current_tls(self) -> ssl.SSLContext | None:
        """Read again after a reload, and once a minute, so that a renewal needs no restart."""
        settings = self._settings()
        if settings is not self._tls_for or time.monotonic() > self._tls_until:
            self._tls_for, self._tls_until = settings, time.monotonic() + _RENEW_EVERY_SECONDS
            try:
                self._tls = await in_thread(lambda: _tls_context(settings))
            except ConfigError as error:
                warn(str(error))
        if settings.cert_file and self._tls is None:
            raise ConnectionError("the certificate cannot be used, and plain HTTP is not served")
        return self._tls


def _tls_context(settings: ServerKeys) -> ssl.SSLContext | None:
    if settings.cert_file is None:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        for path in filter(None, (settings.cert_file, settings.key_file)):
            path.open().close()  # OpenSSL would not say which file it cannot open
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError:
        problem = "they must be a PEM certificate and its key, without a passphrase"
        raise ConfigError(f"[server] cert_file and key_file cannot be used: {problem}") from None
    except OSError as error:
        raise ConfigError(f"[server] cannot read {error.filename}: {error.strerror}") from None
    return context
