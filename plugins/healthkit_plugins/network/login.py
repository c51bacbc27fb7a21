"""Recognising that a redirect has led to a login page."""

import functools
import re

from yarl import URL

import healthkit
from healthkit.net import Response

_ANYWHERE = frozenset({"login", "logon", "signin", "signon", "wplogin", "servicelogin"})
# These also name whole services, whose other pages are no login.
_AT_THE_END = frozenset({"auth", "authenticate", "authorize", "saml", "saml2", "sso"})
_HOSTS = frozenset({"login", "signin", "sso"})
_FORM = (
    r"""(?i)<input\b[^<>]*\btype\s*=\s*["']?password\b"""
    r"|(?:\A|<(?:html|body|title|h1|form)\b[^<>]*>)\s*(?:please )?(?:log|sign)[ -]?(?:in|on)\b"
    r"|\b(?:log|sign)[ -]?in to continue\b"
)
_LOOKED_AT = 256 << 10

_pattern = functools.cache(healthkit.Pattern)


def leads_to_login(asked: URL, response: Response, body: str) -> bool:
    """Never for a check that asked for the login page itself."""
    status = response.status
    if 300 <= status < 400 and "location" in response.headers:
        return redirects_to_login(asked, response.url, response.headers["location"])
    if not response.redirects or not (200 <= status < 300 or status in (401, 403)):
        return False
    if _login_words(response.url) - _login_words(asked):
        return True
    moved = _page(response.url) != _page(asked) and not _login_words(asked) & _ANYWHERE
    return moved and _pattern(_FORM).found_in(body[:_LOOKED_AT])


def redirects_to_login(asked: URL, answered: URL, location: str) -> bool:
    """For a redirect that was not followed."""
    try:
        return bool(_login_words(answered.join(URL(location))) - _login_words(asked))
    except ValueError:
        return False


def _login_words(url: URL) -> set[str]:
    """The words of an address that mark it as a login's."""
    words = [re.sub(r"[.;].*|[-_]", "", part).lower() for part in url.path.split("/") if part]
    found = set(_ANYWHERE.intersection(words) | _AT_THE_END.intersection(words[-1:]))
    label = (url.raw_host or "").partition(".")[0]
    return found | {f"{label}."} if label in _HOSTS else found


def _page(url: URL) -> tuple[str, str]:
    """The same after a redirect that only tidies the address."""
    return (url.raw_host or "").removeprefix("www."), url.path.rstrip("/")
