"""Getting one request to its server, directly or through a proxy."""

import asyncio
import base64
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from yarl import URL

import healthkit
from healthkit_plugins.net.addresses import Endpoint, IpVersion
from healthkit_plugins.net.certificates import Expiry, Trust, context_for, expiry_of
from healthkit_plugins.net.connections import connect, handshake_fault
from healthkit_plugins.net.exchange import Exchange, request_head
from healthkit_plugins.net.faults import NotSent

_ALWAYS = {
    "User-Agent": f"healthkit/{healthkit.__version__}",
    "Accept": "*/*",
    "Accept-Encoding": "gzip",
    "Connection": "close",
}


class Request(NamedTuple):
    method: str
    url: URL
    headers: Mapping[str, str]
    body: bytes | None
    trust: Trust
    proxy: URL | None
    ip_version: IpVersion | None
    until: float | None
    """When to give up a lookup or a connect, on the loop's clock."""


async def send(asked: Request, peer: str) -> tuple[Exchange, Expiry | None]:
    """The caller must close the exchange. Every fault is a `NotSent`."""
    url, proxy, headers = asked.url, asked.proxy, _headers(asked)
    tls = await context_for(asked.trust) if url.scheme == "https" else None
    target = url.raw_path_qs
    if proxy and not tls:
        target = f"http://{url.host_port_subcomponent}{target}"
        headers |= _basic("Proxy-Authorization", proxy)
    head = request_head(asked.method, target, headers, peer)
    exchange = Exchange(asked.method, peer)
    if proxy is None:
        await _connect(exchange, url, asked, tls, _server_name(asked) if tls else None)
    elif tls is None:
        await _connect_to_proxy(exchange, proxy, asked)
    else:
        await _tunnel(exchange, proxy, asked, tls)
    expiry = expiry_of(exchange.transport) if tls else None
    exchange.transport.write(head + (asked.body or b""))
    return exchange, expiry


def _headers(asked: Request) -> dict[str, str]:
    headers = {"Host": asked.url.host_port_subcomponent or "", **_ALWAYS}
    headers |= _basic("Authorization", asked.url)
    if asked.body:
        headers["Content-Type"] = "application/octet-stream"
    if asked.headers:
        given = {name.lower() for name in asked.headers}
        headers = {name: text for name, text in headers.items() if name.lower() not in given}
        framing = ("content-length", "transfer-encoding")
        headers |= {n: text for n, text in asked.headers.items() if n.lower() not in framing}
    if asked.body or asked.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(len(asked.body or b""))
    return headers


def _basic(header: str, url: URL) -> dict[str, str]:
    if url.raw_user is None and url.raw_password is None:
        return {}
    token = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
    healthkit.Secret(token)  # a server may echo it
    return {header: f"Basic {token}"}


def _server_name(asked: Request) -> str:
    """A `Host` header also says which certificate to ask for and to expect."""
    hosts = [text for name, text in asked.headers.items() if name.lower() == "host"]
    try:
        return (URL(f"//{hosts[0]}") if hosts else asked.url).raw_host or ""
    except ValueError:
        raise NotSent("local_error", "the Host header is not the name of a host") from None


async def _connect(
    exchange: Exchange, url: URL, asked: Request, tls: ssl.SSLContext | None, name: str | None
) -> None:
    exchange.transport, _ = await connect(
        lambda: exchange,
        Endpoint(url.raw_host or "", url.port or 0),
        until=asked.until,
        ip_version=asked.ip_version,
        tls=tls,
        server_name=name,
    )


async def _connect_to_proxy(exchange: Exchange, proxy: URL, asked: Request) -> None:
    tls = await context_for(asked.trust) if proxy.scheme == "https" else None
    try:
        await _connect(exchange, proxy, asked, tls, None)
    except NotSent as fault:
        raise NotSent("local_error", f"cannot use the proxy: {fault}") from None


async def _tunnel(exchange: Exchange, proxy: URL, asked: Request, tls: ssl.SSLContext) -> None:
    goal, name = Endpoint(asked.url.raw_host or "", asked.url.port or 0), _server_name(asked)
    headers = {"Host": str(goal), **_basic("Proxy-Authorization", proxy)}
    head, opening = request_head("CONNECT", str(goal), headers, str(goal)), Exchange("CONNECT", "")
    await _connect_to_proxy(opening, proxy, asked)
    try:
        opening.transport.write(head)
        await _opened(opening, goal)
        secured = await asyncio.get_running_loop().start_tls(
            opening.transport, exchange, tls, server_hostname=name.rstrip(".")
        )
        if secured is None:
            raise ConnectionError
        exchange.transport = secured
    except BaseException as error:
        opening.close()
        if isinstance(error, OSError):
            raise handshake_fault(error, goal, tls) from None
        raise


async def _opened(opening: Exchange, goal: Endpoint) -> None:
    try:
        await opening.head()
    except healthkit.Fault:
        raise NotSent("local_error", f"the proxy gave no usable answer for {goal}") from None
    if not 200 <= opening.status < 300:
        reason = "unreachable" if opening.status in (502, 503, 504) else "local_error"
        raise NotSent(reason, f"the proxy did not connect to {goal}: HTTP {opening.status}")
