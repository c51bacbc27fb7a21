"""Looking a name up, afresh for each run: a cached address would hide that the name is gone."""

import asyncio
import resource
import socket
import time
from typing import TYPE_CHECKING, Literal

from healthkit._net.faults import NotSent, not_sent
from healthkit._net.session import Session
from healthkit._net.urls import family_of
from healthkit._net.workers import Workers

if TYPE_CHECKING:
    from healthkit._run.context import Context

IpVersion = Literal[4, 6]

_FAMILIES = {None: socket.AF_UNSPEC, 4: socket.AF_INET, 6: socket.AF_INET6}
_NO_SUCH_NAME = {
    getattr(socket, name, None) for name in ("EAI_NONAME", "EAI_NODATA", "EAI_ADDRFAMILY")
}
_MOST_REMEMBERED = 50_000


def _most_lookups() -> int:
    """A hung lookup holds a socket for each of up to three name servers."""
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 128 if descriptors < 0 else min(max(descriptors // 32, 2), 128)


# Names that got no answer last time wait apart, so that they cannot hold up the others.
_workers, _workers_for_unanswered = Workers(_most_lookups), Workers(_most_lookups)
_unanswered: set[str] = set()


async def lookup(context: "Context", host: str, ip_version: IpVersion | None = None) -> list[str]:
    """The IP addresses of a host, for a driver that makes its own connection.

    A name that does not exist is `unreachable`, and a resolver that fails is a `local_error`. The
    time that it takes does not count against the server.
    """
    session = context._network
    if session.fake:
        session.fake(host).close()
        raise NotSent("unreachable", f"{host}: a test cannot fake a driver's own connection")
    return await resolve(session, host, ip_version)


async def resolve(session: Session, host: str, ip_version: IpVersion | None) -> list[str]:
    wanted = _FAMILIES[ip_version]
    if family := family_of(host):
        if wanted not in (family, socket.AF_UNSPEC):
            raise NotSent("local_error", f"{host} is not an IPv{ip_version} address")
        addresses = [host]
    else:
        started = time.monotonic()
        try:
            addresses = await _ask_resolver(host, ip_version, session.cutoff())
        finally:
            session.local_seconds += session.spent("resolve", started) - started
    session.ip_version = 6 if ":" in addresses[0] else 4
    return addresses


async def _ask_resolver(host: str, ip_version: IpVersion | None, until: float) -> list[str]:
    workers = _workers_for_unanswered if host in _unanswered else _workers
    try:
        async with asyncio.timeout_at(until):
            return await workers.call((host, ip_version), lambda: _addresses(host, ip_version))
    except TimeoutError:
        raise NotSent("local_error", f"the resolver gave no answer for {host}") from None
    except UnicodeError:
        raise NotSent("unreachable", f"{host} cannot be the name of a host") from None
    except OSError as error:
        raise _lookup_fault(error, host, ip_version) from None


def _addresses(host: str, ip_version: IpVersion | None) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, _FAMILIES[ip_version], socket.SOCK_STREAM)
    except socket.gaierror as error:
        if error.errno == socket.EAI_AGAIN and len(_unanswered) < _MOST_REMEMBERED:
            _unanswered.add(host)
        raise
    _unanswered.discard(host)
    sockaddrs = (each[4] for each in found)
    texts = (f"{ip}%{rest[-1]}" if any(rest[1:]) else str(ip) for ip, _, *rest in sockaddrs)
    return list(dict.fromkeys(texts))


def _lookup_fault(error: OSError, host: str, ip_version: IpVersion | None) -> NotSent:
    try:
        # Without a free descriptor, the C library can report that the name does not exist.
        socket.socket().close()
    except OSError as exhausted:
        return not_sent(exhausted, host)
    if isinstance(error, socket.gaierror) and error.errno in _NO_SUCH_NAME:
        problem = f"has no IPv{ip_version} address" if ip_version else "does not exist"
        return NotSent("unreachable", f"the name {host} {problem}")
    return NotSent("local_error", f"the resolver could not look up {host}: {error.strerror}")
