"""The keys of an `http` check."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import healthkit
from healthkit import Secret, net
from healthkit_plugins.checks.http.oauth2 import OAuth2
from healthkit_plugins.checks.http.requests import (
    PreparedRequest,
    masked_password,
    prepare,
    read_url,
    request_problems,
)
from healthkit_plugins.checks.http.steps import Step
from healthkit_plugins.network.hosts import IpVersion
from healthkit_plugins.options import bearer, raise_problems, url_problems


@dataclass
class BasicAuth:
    user: str
    """The user's name."""
    password: Secret
    """Its password."""

    def __post_init__(self) -> None:
        if ":" in self.user:
            raise ValueError("user cannot contain a colon, which Basic auth puts after it")


@dataclass(slots=True)
class Options:
    url: Secret
    """Without a scheme, `http://` is meant. A user and password in it are sent as Basic auth."""
    method: str = "GET"
    """The HTTP method."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Headers to send. `Host` also names the certificate to expect."""
    body: Secret | None = None
    """Text to send, as UTF-8. Give its `Content-Type` in `headers`."""
    bearer_token: Secret | None = None
    """Sent as `Authorization: Bearer`."""
    basic_auth: BasicAuth | None = None
    """`{ user, password }`, sent as Basic auth."""
    oauth2: OAuth2 | None = None
    """Get a Bearer token with client credentials first."""
    before: list[Step] = field(default_factory=list)
    """Requests that go first, such as a login."""
    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""
    cert_file: Path | None = None
    """A PEM client certificate."""
    key_file: Path | None = None
    """Its unencrypted key, if that is not in `cert_file`."""
    proxy: Secret | None = None
    """An HTTP proxy's URL. `HTTP_PROXY` and the like are ignored."""
    unix_socket: Path | None = None
    """Connect to this socket in place of the host in `url`."""
    verify: bool = True
    """With `false`, any certificate is accepted."""
    require_tls: bool = False
    """Fail unless the last answer, after any redirects, came over HTTPS."""
    follow_redirects: bool = True
    """Follow up to 10 redirects, and judge the last answer."""
    expiry_warning: healthkit.Duration | None = None
    """`degraded` this long before a certificate expires; 0 for never. By default 14 days, at most a
    sixth of its lifetime."""
    ip_version: IpVersion | None = None
    """Use only IPv4, or only IPv6."""
    all_addresses: bool = False
    """Every IP address of the host must pass."""
    _fixed: PreparedRequest | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self.method = self.method.upper()
        raise_problems(self._problems())
        password = self.basic_auth.password if self.basic_auth else None
        secrets = (self.url, self.proxy, self.body, self.bearer_token, password)
        if all(each.literal is not None for each in (*secrets, *self.headers.values()) if each):
            self._fixed = self._prepare({})

    def _problems(self) -> Iterator[str]:
        yield from request_problems(self, self.bearer_token)
        yield from url_problems(read_url, proxy=self.proxy)
        if self.key_file and not self.cert_file:
            yield "key_file needs cert_file"
        logins = [key for key in ("bearer_token", "basic_auth", "oauth2") if getattr(self, key)]
        logins += [f"headers.{name}" for name in self.headers if name.lower() == "authorization"]
        if len(logins) > 1:
            yield f"{' and '.join(logins)} say the same thing; keep one"
        routes = [key for key in ("proxy", "unix_socket", "all_addresses") if getattr(self, key)]
        if len(routes) > 1:
            yield f"{' and '.join(routes)} each say where to connect; keep one"

    def prepared(self, saved: dict[str, str]) -> PreparedRequest:
        """The request. It is put together anew only if a secret or a saved value goes into it."""
        return self._fixed if self._fixed and not saved else self._prepare(saved)

    def _prepare(self, saved: dict[str, str]) -> PreparedRequest:
        request = prepare(self, saved)
        url = request.url
        if self.basic_auth:
            url = url.with_user(self.basic_auth.user)
            url = url.with_password(self.basic_auth.password.reveal())
        logs_in = self.bearer_token or self.basic_auth or self.oauth2 or self.before
        has_own_tls = self.ca_file or self.cert_file or not self.verify
        tls = net.Tls(self.ca_file, self.cert_file, self.key_file, self.verify)
        proxy = read_url(self.proxy.reveal(), "proxy") if self.proxy else None
        return request._replace(
            url=url,
            headers=request.headers | bearer(self.bearer_token),
            has_credential=request.has_credential or bool(logs_in or self.cert_file),
            follow_redirects=self.follow_redirects,
            tls=tls if has_own_tls else request.tls,
            proxy=proxy,
            ip_version=self.ip_version,
            address=self.unix_socket,
            masked=request.masked + masked_password(proxy),
        )
