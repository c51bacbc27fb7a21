"""The one HTTP client.

It never retries, and keeps no connection or cookie from one request to the next. Every error is a
`healthkit.Fault`, or a `NotSent` if the request certainly never left. Messages name a host and a
port, never a path or a query, which can be secret.
"""

import base64
import contextlib
import dataclasses
import email.utils
import math
import re
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass

import aiohttp
from yarl import URL

import healthkit
from healthkit_plugins.net.addresses import Endpoint, IpVersion, cutoff, is_host
from healthkit_plugins.net.certificates import Trust, context_for
from healthkit_plugins.net.connections import handshake_fault
from healthkit_plugins.net.faults import NotSent, fault_for
from healthkit_plugins.net.responses import Response
from healthkit_plugins.net.session import LONGEST_HEADER, MOST_HEADERS, Line, current_line, session

__all__ = ["NotSent", "Response", "Trust", "read_url", "request", "retry_after"]

MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
# Any other header could be a credential, whatever its name.
_FOR_ANY_HOST = ("accept", "accept-encoding", "accept-language", "content-type", "user-agent")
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


@dataclass(slots=True)
class _Request:
    method: str
    url: URL
    headers: Mapping[str, str]
    body: bytes | None
    trust: Trust
    proxy: URL | None
    cookies: aiohttp.CookieJar | None = None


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
    asked = _Request(method, url, headers or {}, body, trust, proxy)
    until = None if seconds_left is None else cutoff(seconds_left)
    expiry = None
    for redirects in range(MOST_REDIRECTS + 1):
        line = Line(until, ip_version, proxied=proxy is not None)
        peer = Endpoint(asked.url.raw_host or "", asked.url.port or 0)
        try:
            raw = await _send(asked, line, peer)
        except NotSent as fault:
            if not redirects:
                raise
            raise healthkit.Fault(fault.reason, f"after a redirect: {fault}") from None
        try:
            expiry = min(filter(None, (expiry, line.expiry)), default=None)
            if not (follow_redirects and raw.status in _REDIRECTS and "location" in raw.headers):
                response = Response(raw, line, str(peer))
                response.redirected, response.expiry = redirects > 0, expiry
                yield response
                return
            asked = _redirected(asked, raw, peer)
        finally:
            raw.close()
    raise healthkit.Fault("bad_status", f"more than {MOST_REDIRECTS} redirects, the last by {peer}")


async def _send(asked: _Request, line: Line, peer: Endpoint) -> aiohttp.ClientResponse:
    url, headers = asked.url, asked.headers
    if url.raw_user is not None or url.raw_password is not None:
        url, headers = url.with_user(None), _with_basic_auth(url, headers)
    secure = url.scheme == "https" or (asked.proxy and asked.proxy.scheme == "https")
    tls = await context_for(asked.trust) if secure else None
    current_line.set(line)
    try:
        return await (await session()).request(
            asked.method,
            url,
            headers=headers,
            data=asked.body,
            cookies=asked.cookies.filter_cookies(url) if asked.cookies else None,
            allow_redirects=False,
            proxy=asked.proxy,
            ssl=tls or True,
            server_hostname=_server_name(headers) if tls else None,
        )
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if line.protocol is None:
            raise _fault_before_sending(error, peer, tls) from None
        raise _fault_after_connecting(error, peer) from None


def _with_basic_auth(url: URL, headers: Mapping[str, str]) -> Mapping[str, str]:
    if any(name.lower() == "authorization" for name in headers):
        return headers
    token = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
    healthkit.Secret(token)  # a server may echo it
    return {**headers, "Authorization": f"Basic {token}"}


def _server_name(headers: Mapping[str, str]) -> str | None:
    """A `Host` header also says which certificate to ask for and to expect."""
    hosts = (
        URL(f"//{value}").raw_host for name, value in headers.items() if name.lower() == "host"
    )
    return next(hosts, None)


def _fault_before_sending(
    error: Exception, peer: Endpoint, tls: ssl.SSLContext | None
) -> healthkit.Fault:
    """Faults of a direct connection have their reason already, so these are mostly a tunnel's."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        reason = "unreachable" if error.status in (502, 503, 504) else "local_error"
        return NotSent(reason, f"the proxy did not connect to {peer}: HTTP {error.status}")
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.__cause__, OSError):
        return handshake_fault(error.__cause__, peer, tls)
    if isinstance(error, ValueError):
        return _malformed(peer)
    return NotSent("local_error", f"the proxy gave no usable answer for {peer}")


def _fault_after_connecting(error: Exception, peer: Endpoint) -> healthkit.Fault:
    if isinstance(error, ValueError):
        return _malformed(peer)
    if isinstance(error, aiohttp.ClientResponseError):
        if "Got more than" in error.message or "Too many headers" in error.message:
            limits = f"{MOST_HEADERS} headers, or one of more than {LONGEST_HEADER:,} bytes"
            return healthkit.Fault("output_too_large", f"{peer} sent more than {limits}")
        return healthkit.Fault("unexpected_output", f"the answer from {peer} is not valid HTTP")
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    if isinstance(cause, OSError) and cause.errno:
        return fault_for(cause, str(peer))
    return healthkit.Fault("unreachable", f"{peer} closed the connection without an answer")


def _malformed(peer: Endpoint) -> NotSent:
    cause = "a header or a token holds a line break or another character that HTTP forbids"
    return NotSent("local_error", f"cannot write the request for {peer}: {cause}")


def _redirected(asked: _Request, raw: aiohttp.ClientResponse, peer: Endpoint) -> _Request:
    try:
        url = asked.url.join(_as_written(raw.headers["location"]))
        read_url(str(url))
    except ValueError:
        message = f"{peer} redirects to something that is not an HTTP address"
        raise healthkit.Fault("bad_status", message) from None
    cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
    following = dataclasses.replace(asked, url=url, cookies=asked.cookies or cookies)
    assert following.cookies is not None
    following.cookies.update_cookies(raw.cookies, asked.url)
    if not _is_same_service(asked.url, url):
        following.headers = {n: v for n, v in asked.headers.items() if n.lower() in _FOR_ANY_HOST}
        following.trust = asked.trust._replace(cert_file=None, key_file=None)
    elif url.raw_user is None and url.raw_password is None:
        following.url = url.with_user(asked.url.user).with_password(asked.url.password)
    if (raw.status == 303 and asked.method != "HEAD") or (
        raw.status in (301, 302) and asked.method == "POST"
    ):
        following.method, following.body = "GET", None
        kept = following.headers.items()
        following.headers = {n: v for n, v in kept if not n.lower().startswith("content-")}
    return following


def _is_same_service(old: URL, new: URL) -> bool:
    """The same host and port, or the usual step from http up to https."""
    before, after = (old.scheme, old.port), (new.scheme, new.port)
    upgrade = before == ("http", 80) and after == ("https", 443)
    return str(old.raw_host).lower() == str(new.raw_host).lower() and (before == after or upgrade)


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
