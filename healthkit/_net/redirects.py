"""Following a redirect without handing a credential or a body to another service."""

import dataclasses

from yarl import URL

from healthkit._model.results import Fault
from healthkit._net.exchange import Exchange
from healthkit._net.sending import Request
from healthkit._net.urls import as_written, host_and_port, read_url

# Any other header could be a credential, whatever its name.
_FOR_ANY_HOST = ("accept", "accept-encoding", "accept-language", "content-type", "user-agent")


def redirected(request: Request, exchange: Exchange) -> Request:
    url, status = _next_url(request.url, exchange), exchange.status
    following = request._replace(url=url)
    if (status == 303 and request.method != "HEAD") or (status < 303 and request.method == "POST"):
        following = following._replace(method="GET", body=None)
    if _is_same_service(request.url, url):
        if url.raw_user is None and url.raw_password is None:
            url = url.with_user(request.url.user).with_password(request.url.password)
        return following._replace(url=url)
    if following.body:
        target = f"{url.scheme}://{host_and_port(url.raw_host or '', url.port)}"
        problem = f"{exchange.peer} redirects to {target}, which was not given the body"
        raise Fault("no_evidence", f"{problem}; if it is meant to have it, set url to it")
    return following._replace(
        headers={n: v for n, v in request.headers.items() if n.lower() in _FOR_ANY_HOST},
        tls=dataclasses.replace(request.tls, cert_file=None, key_file=None, server_name=None),
        address=request.address if url.raw_host == request.url.raw_host else None,
    )


def _next_url(current: URL, exchange: Exchange) -> URL:
    try:
        return read_url(str(current.join(as_written(exchange.location))))
    except ValueError:
        message = f"{exchange.peer} redirects to something that is not an HTTP address"
        raise Fault("bad_status", message) from None


def _is_same_service(old: URL, new: URL) -> bool:
    """The same host and port, or the usual step from http up to https."""
    before, after = (old.scheme, old.port), (new.scheme, new.port)
    upgrade = before == ("http", 80) and after == ("https", 443)
    return old.raw_host == new.raw_host and (before == after or upgrade)
