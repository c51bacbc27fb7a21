"""Getting a token with OAuth 2 client credentials (RFC 6749, section 4.4)."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote_plus, urlencode

from healthkit import Context, Fault, Output, Secret, net
from healthkit_plugins.checks.http.requests import PreparedRequest, faults_named, private_output
from healthkit_plugins.documents import dig, parse_json
from healthkit_plugins.options import raise_problems, url_problems

_FORM = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
_REFUSALS = ("logged_out", "bad_status")
_SHARE_OF_LIFE = 0.8
_LONGEST_KEPT = 86400.0


class _Token(NamedTuple):
    secret: Secret
    until: float
    """How long it is used, on the monotonic clock."""


@dataclass
class OAuth2:
    token_url: Secret
    """The token endpoint."""
    client_id: Secret
    """The client's id."""
    client_secret: Secret
    """Its secret."""
    scopes: list[str] = field(default_factory=list)
    """The scopes to ask for."""
    _token: _Token | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        raise_problems(url_problems(token_url=self.token_url))

    def cached(self) -> Secret | None:
        """The token of an earlier run, while it is good. Providers ration and bill new ones."""
        return self._token.secret if self._token and time.monotonic() < self._token.until else None

    async def fetch(self, main: PreparedRequest, context: Context) -> Secret:
        self._token = None
        async with faults_named("oauth2.token_url", context):
            self._token = await self._fetch(main, context)
        return self._token.secret

    async def _fetch(self, main: PreparedRequest, context: Context) -> _Token:
        url = net.read_url(self.token_url, "token_url")
        context.note(f"POST {self.token_url.reveal()}")
        client = {"client_id": self.client_id.reveal()}
        client["client_secret"] = self.client_secret.reveal()
        form = {"grant_type": "client_credentials"}
        form |= {"scope": " ".join(self.scopes)} if self.scopes else {}
        user, password = map(quote_plus, client.values())
        request = PreparedRequest("POST", url, _FORM, urlencode(form), has_credential=True)
        request = request.routed_like(main)
        as_basic = request._replace(url=url.with_user(user).with_password(password))
        answer = await _post(as_basic, context)
        token = _token_in(answer)
        if not token and answer.status in (400, 401, 403):  # some take the client only in the body
            token = _token_in(await _post(request._replace(body=urlencode(form | client)), context))
        if not token:
            raise _fault_for(answer)
        return token


async def _post(request: PreparedRequest, context: Context) -> Output:
    async with request.send(context) as response:
        return await private_output(response)


def _token_in(answer: Output) -> _Token | None:
    document = parse_json(answer.stdout)
    token = dig(document, "access_token")
    if not (200 <= (answer.status or 0) < 300 and token and isinstance(token, str)):
        return None
    try:
        life = min(float(document.get("expires_in", 0)) * _SHARE_OF_LIFE, _LONGEST_KEPT)
    except (ValueError, TypeError, OverflowError):
        life = 0
    return _Token(Secret(token), time.monotonic() + life)


def _fault_for(answer: Output) -> Fault:
    verdict, error = net.judge_status(answer), dig(parse_json(answer.stdout), "error")
    if isinstance(error, str) and (verdict is None or verdict.reason in _REFUSALS):
        keys = "scopes" if error == "invalid_scope" else "client_id and client_secret"
        return Fault("logged_out", f"refused with {error[:80]}; check {keys}")
    if verdict and verdict.reason in _REFUSALS and answer.status == 400:  # not in OAuth's format
        return Fault("logged_out", f"refused with {verdict.message}")
    if verdict is None:  # it is not quoted, since it may hold a token under another name
        return Fault("unexpected_output", "the answer has no access_token")
    return Fault(verdict.reason, verdict.message, retry_after=verdict.retry_after)
