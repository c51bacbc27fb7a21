"""A request as a check or one of its steps writes it, ready to be sent."""

import asyncio
import contextlib
import dataclasses
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import quote

from yarl import URL

import healthkit
from healthkit import Context, Fault, Output, Secret, net
from healthkit_plugins.network.deadlines import last_moment
from healthkit_plugins.network.headers import TOKEN, has_credential, header_problems
from healthkit_plugins.network.hosts import IpVersion
from healthkit_plugins.options import revealed, url_problems

_SCHEME = re.compile(r"\s*[A-Za-z][\w+.-]*:/")


class RequestOptions(Protocol):
    url: Secret
    method: str
    headers: dict[str, Secret]
    body: Secret | None


class PreparedRequest(NamedTuple):
    method: str
    url: URL
    headers: dict[str, str]
    body: str | None
    has_credential: bool
    follow_redirects: bool = True
    tls: net.Tls = net.Tls()
    proxy: URL | None = None
    ip_version: IpVersion | None = None
    address: str | Path | None = None
    masked: tuple[Secret, ...] = ()

    def send(self, context: Context) -> contextlib.AbstractAsyncContextManager[net.Response]:
        return net.request(
            context,
            self.method,
            self.url,
            headers=self.headers,
            body=self.body,
            follow_redirects=self.follow_redirects,
            tls=self.tls,
            proxy=self.proxy,
            ip_version=self.ip_version,
            address=self.address,
        )

    def routed_like(self, main: "PreparedRequest") -> "PreparedRequest":
        """A step goes the check's way. Only the check's own server gets its client certificate."""
        routed = self._replace(proxy=main.proxy, ip_version=main.ip_version)
        if self.url.origin() == main.url.origin():
            return routed._replace(tls=main.tls, address=main.address)
        return routed._replace(tls=dataclasses.replace(main.tls, cert_file=None, key_file=None))


@contextlib.asynccontextmanager
async def faults_named(name: str, context: Context) -> AsyncIterator[None]:
    """For a request that goes before the check's own: whatever goes wrong says which it was."""
    try:
        async with asyncio.timeout_at(last_moment(context)):
            yield
    except TimeoutError:
        raise Fault("timeout", f"{name}: no complete response within timeout") from None
    except Fault as fault:
        message = f"{name}: {fault.message}"
        raise Fault(fault.reason, message, retry_after=fault.retry_after) from None


async def private_output(response: net.Response) -> Output:
    """An answer that may hold a token. Unlike `response.output`, a timeout stores none of it."""
    try:
        text = await response.text()
    except Fault as fault:
        if response.status < 400:
            cut_short = fault.reason == "incomplete_reply"
            raise Fault("unreachable", fault.message) if cut_short else fault from None
        text = ""  # the status says enough
    cleaned = Context.clean(text)
    return Output(cleaned, status=response.status, headers=response.headers)


def request_problems(options: RequestOptions, bearer_token: Secret | None = None) -> Iterator[str]:
    yield from url_problems(read_url, url=options.url)
    if not TOKEN.fullmatch(options.method):
        yield 'method must be one word, such as "GET"'
    yield from header_problems(options.headers, bearer_token)


def prepare(options: RequestOptions, saved: dict[str, str]) -> PreparedRequest:
    """With each `{name}` that an earlier step has saved filled in, escaped for where it stands."""
    url = read_url(healthkit.fill(options.url.reveal(), saved, _for_a_url))
    headers = healthkit.fill(revealed(options.headers), saved)
    body, secret_body = None, False
    if options.body:
        body = healthkit.fill(options.body.reveal(), saved, _escape_for_body(headers))
        secret_body = options.body.literal is None
    credential = secret_body or has_credential(url, options.headers)
    return PreparedRequest(
        options.method, url, headers, body, credential, masked=masked_password(url)
    )


def read_url(text: str, key: str = "url") -> URL:
    """As `net.read_url`, but without a scheme it is `http://`."""
    return net.read_url(text if _SCHEME.match(text) else f"http://{text.strip()}", key)


def masked_password(url: URL | None) -> tuple[Secret, ...]:
    """The core finds a password only after a scheme, which this may have been written without."""
    return (Secret(url.raw_password),) if url and url.raw_password else ()


def _for_a_url(value: str) -> str:
    return quote(value, safe="", errors="replace")


def _escape_for_body(headers: dict[str, str]) -> Callable[[str], str]:
    types = (text.lower() for name, text in headers.items() if name.lower() == "content-type")
    content_type = next(types, "")
    if "json" in content_type:
        return lambda value: json.dumps(value)[1:-1]
    return _for_a_url if "x-www-form-urlencoded" in content_type else str
