"""What the HTTP notifiers share: one POST, and what its outcome means for the message."""

import asyncio
import json
import re
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yarl import URL

import healthkit
from healthkit import Context, Fault, Secret, net
from healthkit_plugins.options import raise_problems, url_problems

_LONGEST_REPLY = 64 << 10


@dataclass(kw_only=True)
class HttpOptions:
    """The options that all HTTP notifiers have."""

    url: Secret
    proxy: Secret | None = None
    """An HTTP proxy's URL. `HTTP_PROXY` and the like are ignored."""
    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""

    def __post_init__(self) -> None:
        raise_problems(url_problems(url=self.url, proxy=self.proxy))


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    """Without the receiver's address. Empty if the body could not be read."""
    retry_after: float | None

    def confirm(self, *, permanent: bool = False) -> None:
        """Raise `Undelivered` unless the receiver took the message."""
        if 200 <= self.status < 300:
            return
        # Following a redirect can turn the POST into a GET, whose 200 would pass for delivery.
        said = "a redirect; set url to where it leads" if 300 <= self.status < 400 else self.text
        raise healthkit.Undelivered(
            f"HTTP {self.status}{f': {said}' if said else ''}",
            permanent=permanent,
            retry_after=self.retry_after,
        )


async def post(
    url: URL,
    content: str | Mapping[str, Any],
    options: HttpOptions,
    context: Context,
    headers: Mapping[str, str] | None = None,
) -> Response:
    """Post text or JSON. Raises `Undelivered` if there is no reply."""
    is_text = isinstance(content, str)
    body = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    sent = {"content-type": "text/plain; charset=utf-8" if is_text else "application/json"}
    sent |= {name.lower(): value for name, value in (headers or {}).items()}
    try:
        tls = net.Tls(options.ca_file)
        async with net.request(
            context, "POST", url, headers=sent, body=body, tls=tls, proxy=options.proxy
        ) as response:
            text = await _read(response.text(), context.seconds_left / 2)
            said = _without_address(text.strip()[:_LONGEST_REPLY], url, context)
            return Response(response.status, said, response.retry_after)
    except Fault as fault:
        lost = not isinstance(fault, net.NotSent)
        raise healthkit.Undelivered(_without_address(str(fault), url, context), lost=lost) from None


async def _read(text: Awaitable[str], seconds: float) -> str:
    """The status has said whether the message arrived. A bad body must not undo that."""
    try:
        return await asyncio.wait_for(text, seconds)
    except (Fault, TimeoutError):
        return ""


def _without_address(text: str, url: URL, context: Context) -> str:
    """A host or a short path can be the secret part of a URL, and the core masks neither alone."""
    text = context.mask(text)
    if len(url.raw_path) > 1:
        text = text.replace(url.raw_path, "/***").replace(url.path, "/***")
    host = re.escape(url.raw_host or "")
    return re.sub(rf"(?i)(?<![\w.-])\[?{host}\]?(:\d+)?(?![\w-])", "the receiver", text)
