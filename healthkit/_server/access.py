"""Who may see what: the password, and what counts as a local request."""

import base64
import contextlib
import hmac
import ipaddress
import os
import weakref
from pathlib import Path

from aiohttp import HttpVersion11, web
from aiohttp.typedefs import Handler, Middleware

from healthkit._model.results import Fault
from healthkit._model.secrets import Secret
from healthkit._model.text import warn
from healthkit._monitor.daemon import Daemon
from healthkit._system.threads import in_thread

_OPEN_TO_ALL = ("status", "badge", "ping", "-")
_OPEN_WITHOUT_A_PASSWORD = ("metrics", "probe")
_NOT_LOCAL = (
    "This answers only a request from this machine and this user, with no proxy in between.\n"
    "To reach it from elsewhere, set [server] password.\n"
)
_owned: weakref.WeakKeyDictionary[object, bool] = weakref.WeakKeyDictionary()


def guard(daemon: Daemon) -> Middleware:
    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        # By the route that matched, so that no spelling of a path can get past.
        resource = request.match_info.route.resource
        route = resource.canonical.split("/")[1] if resource else "-"
        password = daemon.engine.config.server.password
        # With `format=json`, a probe gives the tool's message.
        is_scrape = route in _OPEN_WITHOUT_A_PASSWORD and "format" not in request.query
        if route in _OPEN_TO_ALL or password is False:
            return await handler(request)
        if isinstance(password, Secret):
            _require(password, request)
        elif not is_scrape and not await is_local(request):
            raise web.HTTPForbidden(text=_NOT_LOCAL)
        return await handler(request)

    return middleware


async def sees_output(daemon: Daemon, request: web.Request) -> bool:
    """Whether a request that `guard` let in may also see commands and what they printed."""
    return daemon.engine.config.server.password is not False or await is_local(request)


def _require(password: Secret, request: web.Request) -> None:
    try:
        wanted = password.reveal().encode(errors="replace")
    except Fault as fault:
        warn(f"[server] password: {fault.message}")
        raise web.HTTPServiceUnavailable(
            text="the password cannot be read; see the log\n"
        ) from None
    if not hmac.compare_digest(_given_password(request), wanted):
        raise web.HTTPUnauthorized(
            text="give the [server] password, as Basic with any user name or as a Bearer token\n",
            headers={"WWW-Authenticate": 'Basic realm="healthkit", charset="UTF-8"'},
        )


def _given_password(request: web.Request) -> bytes:
    if basic := credentials(request, "basic"):
        with contextlib.suppress(ValueError):
            return base64.b64decode(basic).partition(b":")[2]
    return credentials(request, "bearer")


def credentials(request: web.Request, scheme: str) -> bytes:
    """What follows this scheme in the Authorization header. Empty for another scheme."""
    given, _, value = request.headers.get("Authorization", "").partition(" ")
    return value.strip().encode(errors="surrogateescape") if given.lower() == scheme else b""


async def is_local(request: web.Request) -> bool:
    """From this machine and this user, and not passed on by a proxy that happens to run here.

    nginx's plain `proxy_pass` rewrites `Host` and adds no header, but it speaks HTTP/1.0 and
    usually runs as another user. Another `Host` means a proxy too, or a web site that has pointed
    its own name at loopback.
    """
    transport, names = request.transport, [name.lower() for name in request.headers]
    if transport is None or request.version != HttpVersion11:
        return False
    if any(name in ("forwarded", "x-real-ip") or name.startswith("x-forwarded-") for name in names):
        return False
    if not (_is_loopback(request.remote) and _is_loopback(_host(request))):
        return False
    if transport not in _owned:
        theirs, ours = (transport.get_extra_info(end)[1] for end in ("peername", "sockname"))
        _owned[transport] = await in_thread(lambda: _comes_from_our_user(theirs, ours))
    return _owned[transport]


def _host(request: web.Request) -> str | None:
    try:
        return request.url.host
    except ValueError:
        return None


def _is_loopback(host: str | None) -> bool:
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _comes_from_our_user(their_port: int, our_port: int) -> bool:
    """Linux lists each socket with its owner. Where there is no such list, nothing is known."""
    theirs, ours = f":{their_port:04X}", f":{our_port:04X}"
    rows = []
    for name in ("tcp", "tcp6"):
        with contextlib.suppress(FileNotFoundError, PermissionError):
            lines = Path("/proc/net", name).read_text().splitlines()
            rows += [line.split() for line in lines if ours in line]
    # A socket that was closed has no inode, and is listed as root's.
    owners = [
        int(uid)
        for _, local, remote, _, _, _, _, uid, _, inode, *_ in rows
        if local.endswith(theirs) and remote.endswith(ours) and inode != "0"
    ]
    return not rows or (bool(owners) and set(owners) <= {0, os.geteuid()})
