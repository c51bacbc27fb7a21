"""Some sites set a cookie, redirect, and loop without it. Cookies last for one attempt."""

import email.message
import http.cookiejar
import ipaddress
import re
import types
import urllib.request
from typing import Any

from yarl import URL

from healthkit._model.secrets import Secret
from healthkit._net.sending import Request
from healthkit._net.session import Session
from healthkit._net.urls import family_of

# A shorter value is a setting, such as a language.
_SHORTEST_SECRET = 12


def with_cookies(request: Request, session: Session) -> Request:
    jar = http.cookiejar.CookieJar()
    for url, values in session.cookies:
        headers = email.message.Message()
        # The jar never sends back a cookie whose domain has no dot, such as localhost.
        dotless = rf"(?i);\s*domain=\.?(?![^;]*\.){re.escape(url.raw_host or '')}\s*(?=;|$)"
        for value in values:
            headers["Set-Cookie"] = re.sub(dotless, "", value)
        response: Any = types.SimpleNamespace(info=lambda headers=headers: headers)
        jar.extract_cookies(response, _for_the_jar(url))
    jar_request = _for_the_jar(request.url)
    jar.add_cookie_header(jar_request)
    if not (ours := jar_request.get_header("Cookie")):
        return request
    kept = (cookie.value or "" for cookie in jar)  # a server may echo them
    session.secrets += [Secret(value) for value in kept if len(value) >= _SHORTEST_SECRET]
    given = [text for name, text in request.headers.items() if name.lower() == "cookie"]
    others = {name: text for name, text in request.headers.items() if name.lower() != "cookie"}
    return request._replace(headers={**others, "Cookie": "; ".join([*given, ours])})


def _for_the_jar(url: URL) -> urllib.request.Request:
    """As in curl and browsers, loopback also gets the cookies that are marked `Secure`."""
    host = url.raw_host or ""
    if host == "localhost" or (family_of(host) and ipaddress.ip_address(host).is_loopback):
        url = url.with_scheme("https")
    return urllib.request.Request(str(url.with_user(None)))
