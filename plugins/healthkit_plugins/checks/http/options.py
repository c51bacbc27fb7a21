"""The keys of an `http` check, and the request that they describe."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from yarl import URL

import healthkit
from healthkit_plugins.net import client
from healthkit_plugins.net.addresses import IpVersion

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SCHEME = re.compile(r"\s*[A-Za-z][\w+.-]*:/")
_CREDENTIAL = re.compile(
    r"(?i)(?:^|[-_]|api|access|auth)(?:key|token|secret|pass(?:word|wd)?|auth|authorization"
    r"|authentication|cookie|credentials?|session(?:id)?|sig(?:nature)?|jwt)(?:$|[-_])"
)


class Prepared(NamedTuple):
    url: URL
    headers: dict[str, str] | None
    body: bytes | None
    trust: client.Trust
    proxy: URL | None
    has_credential: bool


@dataclass(slots=True)
class Options:
    url: healthkit.Secret
    """Without a scheme, `http://` is meant. A user and password in it are sent as Basic auth."""
    method: str = "GET"
    """The HTTP method."""
    headers: dict[str, healthkit.Secret] = field(default_factory=dict)
    """Headers to send. `Host` also names the certificate to expect."""
    body: str | None = None
    """Text to send, as UTF-8. Give its `Content-Type` in `headers`."""
    bearer_token: healthkit.Secret | None = None
    """Sent as `Authorization: Bearer`."""
    ca_file: Path | None = None
    """PEM certificates to trust in place of the system's."""
    cert_file: Path | None = None
    """A PEM client certificate."""
    key_file: Path | None = None
    """Its unencrypted key, if that is not in `cert_file`."""
    proxy: healthkit.Secret | None = None
    """The URL of an HTTP proxy. The environment's proxy variables are not read."""
    verify: bool = True
    """With `false`, any certificate is accepted."""
    follow_redirects: bool = True
    """Follow up to 10 redirects, and judge the last answer."""
    expiry_warning: healthkit.Duration | None = None
    """The check is `degraded` when a certificate ends within this time."""
    ip_version: IpVersion | None = None
    """Use only addresses of this version."""
    _fixed: Prepared | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.method = self.method.upper()
        if problems := [ValueError(problem) for problem in self._problems()]:
            raise ExceptionGroup("the options of an http check", problems)
        secrets = (self.url, self.proxy, self.bearer_token, *self.headers.values())
        if all(secret.literal is not None for secret in secrets if secret):
            self._fixed = self._prepare()

    def _problems(self) -> Iterator[str]:
        for key, secret in (("url", self.url), ("proxy", self.proxy)):
            try:
                if secret and secret.literal is not None:
                    _read_url(key, secret.literal)
            except ValueError as error:
                yield str(error)
        if not _TOKEN.fullmatch(self.method):
            yield 'method must be one word, such as "GET"'
        if self.key_file and not self.cert_file:
            yield "key_file needs cert_file"
        if self.bearer_token and "authorization" in map(str.lower, self.headers):
            yield "bearer_token and headers.Authorization say the same thing; keep one"
        yield from self._header_problems()

    def _header_problems(self) -> Iterator[str]:
        for name in self.headers:
            if not _TOKEN.fullmatch(name):
                yield f"headers: {name!r} cannot be the name of a header"
        values = {f"headers.{name}": value for name, value in self.headers.items()}
        for key, value in {**values, "bearer_token": self.bearer_token}.items():
            if value and _CONTROL.search(value.literal or ""):
                yield f"{key} holds a line break or another control character"

    def prepared(self) -> Prepared:
        """The request. It is put together anew only if a secret has to be read for it."""
        try:
            return self._fixed or self._prepare()
        except ValueError as error:
            raise healthkit.Fault("local_error", str(error)) from None

    def _prepare(self) -> Prepared:
        url = _read_url("url", self.url.reveal())
        headers = {name: value.reveal() for name, value in self.headers.items()}
        if self.bearer_token:
            headers["Authorization"] = f"Bearer {self.bearer_token.reveal()}"
        names = [*headers, *(url.query if url.raw_query_string else ())]
        has_credential = (
            any(map(_CREDENTIAL.search, names))
            or any(value.literal is None for value in self.headers.values())
            or bool(url.raw_user or url.raw_password or self.cert_file)
        )
        return Prepared(
            url,
            headers or None,
            None if self.body is None else self.body.encode(errors="replace"),
            client.Trust(self.ca_file, self.cert_file, self.key_file, self.verify),
            _read_url("proxy", self.proxy.reveal()) if self.proxy else None,
            has_credential,
        )


def _read_url(key: str, text: str) -> URL:
    url = client.read_url(text if _SCHEME.match(text) else f"http://{text.strip()}", key)
    if url.password and not _SCHEME.match(text):
        healthkit.Secret(url.raw_password)  # the core finds a password only after a scheme
    return url
