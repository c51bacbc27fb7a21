"""The one HTTP client. It never retries, and keeps no connection from one request to the next.

Its messages name a host and a port, never a path or a query, which can be secret.
"""

import contextlib
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from yarl import URL

from healthkit._model.results import Fault
from healthkit._model.secrets import Secret
from healthkit._net.faults import NotSent
from healthkit._net.lookups import IpVersion
from healthkit._net.redirects import redirected
from healthkit._net.responses import Response
from healthkit._net.sending import Request, send
from healthkit._net.session import LastResponse, Session
from healthkit._net.tls import Certificate, Tls
from healthkit._net.urls import read_url

if TYPE_CHECKING:
    from healthkit._run.context import Context

MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_SYSTEM_TRUST = Tls()


@contextlib.asynccontextmanager
async def request(
    context: "Context",
    method: str,
    url: str | Secret | URL,
    *,
    headers: Mapping[str, str] | None = None,
    body: str | bytes | None = None,
    follow_redirects: bool = False,
    tls: Tls | None = None,
    proxy: str | Secret | URL | None = None,
    ip_version: IpVersion | None = None,
    address: str | Path | None = None,
) -> AsyncIterator[Response]:
    """Use as `async with`: send an HTTP request, and give its `Response` once the headers are in.

    Raises a `Fault`, which is a `NotSent` if the request certainly never left. A user and password
    in a URL are sent as Basic auth, and cookies last for the attempt. `address` is an IP address,
    or the `Path` of a Unix socket, to connect to in place of the URL's host.
    """
    session = context._network
    first = Request(
        method,
        url if isinstance(url, URL) else read_url(url),
        headers or {},
        body.encode(errors="replace") if isinstance(body, str) else body,
        tls or _SYSTEM_TRUST,
        proxy if proxy is None or isinstance(proxy, URL) else read_url(proxy, "proxy"),
        ip_version,
        address,
    )
    response = await _follow(session, first, follow_redirects)
    try:
        yield response
    finally:
        response._exchange.channel.close()


async def _follow(session: Session, request: Request, follow_redirects: bool) -> Response:
    certificates: list[Certificate] = []
    for redirects in range(MOST_REDIRECTS + 1):
        session.response = session.handshake = None
        try:
            exchange, handshake = await send(session, _with_cookies(session, request))
        except NotSent as fault:
            if not redirects:
                raise
            raise Fault(fault.reason, f"after a redirect: {fault}") from None
        session.response = LastResponse(
            exchange.status, exchange.version, exchange.length, redirects, bool(handshake)
        )
        if handshake:
            certificates += handshake.verified or handshake.sent
        if exchange.cookies:
            session.cookies.append((request.url, exchange.cookies))
        if not (follow_redirects and exchange.status in _REDIRECTS and exchange.location):
            return Response(session, exchange, request.url, redirects, certificates)
        exchange.channel.close()
        request = redirected(request, exchange)
    too_many = f"more than {MOST_REDIRECTS} redirects, the last by {exchange.peer}"
    raise Fault("bad_status", too_many)


def _with_cookies(session: Session, request: Request) -> Request:
    if not session.cookies:
        return request
    from healthkit._net.cookies import with_cookies  # slow to import, and seldom needed

    return with_cookies(request, session)
