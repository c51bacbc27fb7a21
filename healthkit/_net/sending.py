"""Getting one request to its server, directly or through a proxy."""

import base64
import dataclasses
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from yarl import URL

from healthkit._model.results import Fault
from healthkit._model.secrets import Secret
from healthkit._model.version import VERSION
from healthkit._net.exchange import Exchange, request_head
from healthkit._net.faults import NotSent
from healthkit._net.lookups import IpVersion
from healthkit._net.session import Channel, Session
from healthkit._net.sockets import open_socket
from healthkit._net.tls import Handshake, Tls, start_tls
from healthkit._net.urls import host_and_port, read_url

_ALWAYS = {
    "User-Agent": f"healthkit/{VERSION}",
    "Accept": "*/*",
    "Accept-Encoding": "gzip",
    "Connection": "close",
}
_PROXY_ERROR = re.compile(r";\s*error=(\w+)")
# The errors of RFC 9209 that a proxy has from the server. Any other is its own.
_FROM_THE_SERVER = ("connection_", "destination_unavailable", "dns_error", "http_response_", "tls_")


class Request(NamedTuple):
    method: str
    url: URL
    headers: Mapping[str, str]
    body: bytes | None
    tls: Tls
    proxy: URL | None
    ip_version: IpVersion | None
    address: str | Path | None


async def send(session: Session, request: Request) -> tuple[Exchange, Handshake | None]:
    """Wait for the head of the response. The caller must close the exchange's channel."""
    url, proxy, headers = request.url, request.proxy, _headers(session, request)
    peer, target = host_and_port(url.raw_host or "", url.port), url.raw_path_qs
    if forwarded := proxy is not None and url.scheme == "http":
        target = f"http://{url.host_port_subcomponent}{target}"
        headers |= _basic(session, "Proxy-Authorization", proxy)
    head = request_head(request.method, target, headers, peer)
    channel, handshake = await _open(session, request, peer)
    started = time.monotonic()
    try:
        exchange = Exchange(channel, request.method, peer)
        await exchange.ask(head + (request.body or b""))
        if forwarded and (fault := _proxy_fault(exchange)):
            raise fault
    except BaseException:
        channel.close()
        raise
    finally:
        session.spent("processing", started)
    return exchange, handshake


def _headers(session: Session, request: Request) -> dict[str, str]:
    headers = {"Host": request.url.host_port_subcomponent or "", **_ALWAYS}
    headers |= _basic(session, "Authorization", request.url)
    if request.body:
        headers["Content-Type"] = "application/octet-stream"
    if request.headers:
        given = {name.lower() for name in request.headers}
        headers = {name: text for name, text in headers.items() if name.lower() not in given}
        framing = ("content-length", "transfer-encoding")
        headers |= {n: text for n, text in request.headers.items() if n.lower() not in framing}
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(len(request.body or b""))
    return headers


def _basic(session: Session, header: str, url: URL | None) -> dict[str, str]:
    if url is None or (url.raw_user is None and url.raw_password is None):
        return {}
    token = base64.b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
    session.secrets.append(Secret(token))  # a server may echo it
    return {header: f"Basic {token}"}


async def _open(session: Session, request: Request, peer: str) -> tuple[Channel, Handshake | None]:
    """Every fault is a `NotSent`."""
    url, host = request.url, request.url.raw_host or ""
    if session.fake:
        return session.fake(str(url)), None
    channel: Channel
    if request.proxy:
        channel = await _open_proxy(session, request.proxy, request)
    else:
        channel = await open_socket(
            session, host, url.port or 0, request.ip_version, request.address
        )
    if url.scheme == "http":
        session.handshake = None  # it may be the proxy's
        return channel, None
    try:
        if request.proxy:
            await _open_tunnel(session, channel, request.proxy, peer)
        secured = await start_tls(session, channel, request.tls, _server_name(request), peer)
    except BaseException:
        channel.close()
        raise
    return secured, session.handshake


def _server_name(request: Request) -> str:
    """A `Host` header also says which certificate to ask for and to expect."""
    hosts = [text for name, text in request.headers.items() if name.lower() == "host"]
    try:
        return (read_url(f"https://{hosts[0]}") if hosts else request.url).raw_host or ""
    except ValueError:
        raise NotSent("local_error", "the Host header is not the name of a host") from None


async def _open_proxy(session: Session, proxy: URL, request: Request) -> Channel:
    host, port = proxy.raw_host or "", proxy.port or 0
    try:
        channel = await open_socket(session, host, port, request.ip_version)
        if proxy.scheme == "http":
            return channel
        try:
            tls = dataclasses.replace(request.tls, server_name=None)
            return await start_tls(session, channel, tls, host, host_and_port(host, port))
        except BaseException:
            channel.close()
            raise
    except NotSent as fault:
        raise NotSent("local_error", f"cannot use the proxy: {fault}") from None


async def _open_tunnel(session: Session, channel: Channel, proxy: URL, peer: str) -> None:
    headers = {"Host": peer, **_basic(session, "Proxy-Authorization", proxy)}
    head, opening = request_head("CONNECT", peer, headers, peer), Exchange(channel, "CONNECT", peer)
    try:
        await opening.ask(head)
    except Fault:
        raise NotSent("local_error", f"the proxy gave no usable answer for {peer}") from None
    if not 200 <= opening.status < 300:
        reason = "unreachable" if opening.status in (502, 503, 504) else "local_error"
        refused = NotSent(reason, f"the proxy did not connect to {peer}: HTTP {opening.status}")
        raise _proxy_fault(opening) or refused


def _proxy_fault(exchange: Exchange) -> Fault | None:
    """For a response that a proxy has marked as its own."""
    if exchange.status == 407:
        return NotSent("local_error", "HTTP 407; the proxy wants a user and password that it knows")
    # Each proxy adds its member at the end, so the last is ours. The server may have one too.
    found = _PROXY_ERROR.search(exchange.headers.get("proxy-status", "").rpartition(",")[2])
    denied = exchange.headers.get("x-squid-error", "").startswith("ERR_ACCESS_DENIED")
    if exchange.status < 400 or not (found or denied):
        return None
    error = found[1][:60] if found else "http_request_denied"
    theirs = error.startswith(_FROM_THE_SERVER) and error != "connection_limit_reached"
    message = f"the proxy did not get {exchange.peer}: {error} (HTTP {exchange.status})"
    return Fault("unreachable" if theirs else "local_error", message)
