"""The one HTTP client.

It never retries, and keeps no connection or cookie from one request to the next. Every error is a
`healthkit.Fault`, or a `NotSent` if the request certainly never left. Messages name a host and a
port, never a path or a query, which can be secret.
"""

import contextlib
import email.utils
import math
import re
import time
from collections.abc import AsyncIterator, Mapping

from yarl import URL

import healthkit
from healthkit_plugins.net.addresses import Endpoint, IpVersion, cutoff, is_host
from healthkit_plugins.net.certificates import Trust
from healthkit_plugins.net.faults import NotSent
from healthkit_plugins.net.redirects import Cookies, redirected
from healthkit_plugins.net.responses import Response
from healthkit_plugins.net.sending import Request, send

__all__ = ["NotSent", "Response", "Trust", "read_url", "request", "retry_after"]

MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_WELL_QUOTED = re.compile(r"(?:[\w.~:/?#\[\]@!$&'()*+,;=-]|%[0-9A-Fa-f]{2})*", re.ASCII)
_SYSTEM_TRUST = Trust()


def read_url(text: str, key: str = "url") -> URL:
    """Raises a ValueError that does not quote the text."""
    try:
        url = _as_written(text.strip())
        if url.scheme in ("http", "https") and is_host(url.raw_host or "") and url.port:
            return url
    except ValueError:
        pass
    raise ValueError(f"{key} must be http:// or https://, then a host and an optional port")


def _as_written(text: str) -> URL:
    """Quoted only if it has to be: a signed address stops working if it is quoted anew."""
    return URL(text, encoded=bool(_WELL_QUOTED.fullmatch(text)))


@contextlib.asynccontextmanager
async def request(
    method: str,
    url: str | URL,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    follow_redirects: bool = False,
    seconds_left: float | None = None,
    trust: Trust = _SYSTEM_TRUST,
    proxy: URL | None = None,
    ip_version: IpVersion | None = None,
) -> AsyncIterator[Response]:
    """Send a request, and give its response once the headers are in.

    Pass `context.seconds_left`, so that a lookup or a connect without an answer is named as such
    just before the timeout. Nothing else here has a time limit.
    """
    try:
        url = url if isinstance(url, URL) else read_url(url)
    except ValueError as error:
        raise NotSent("local_error", str(error)) from None
    until = None if seconds_left is None else cutoff(seconds_left)
    asked = Request(method, url, headers or {}, body, trust, proxy, ip_version, until)
    cookies, expiry = None, None
    for redirects in range(MOST_REDIRECTS + 1):
        peer = str(Endpoint(asked.url.raw_host or "", asked.url.port or 0))
        try:
            exchange, ends = await send(cookies.added_to(asked) if cookies else asked, peer)
        except NotSent as fault:
            if not redirects:
                raise
            raise healthkit.Fault(fault.reason, f"after a redirect: {fault}") from None
        try:
            await exchange.head()
            expiry = min(expiry, ends) if expiry and ends else expiry or ends
            location = exchange.headers.get("location")
            if not (follow_redirects and exchange.status in _REDIRECTS and location):
                yield Response(exchange, asked.url, peer, redirects > 0, expiry)
                return
        finally:
            exchange.close()
        if exchange.cookies:
            cookies = cookies or Cookies()
            cookies.take(asked.url, exchange.cookies)
        asked = redirected(asked, exchange.status, _next_url(asked.url, location, peer))
    raise healthkit.Fault("bad_status", f"more than {MOST_REDIRECTS} redirects, the last by {peer}")


def _next_url(current: URL, location: str, peer: str) -> URL:
    try:
        url = current.join(_as_written(location))
        read_url(str(url))
    except ValueError:
        message = f"{peer} redirects to something that is not an HTTP address"
        raise healthkit.Fault("bad_status", message) from None
    return url


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or as a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = email.utils.parsedate_to_datetime(value).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
