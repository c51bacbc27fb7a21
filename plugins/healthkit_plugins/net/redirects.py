"""Following a redirect without handing a credential to another host."""

import email.message
import http.cookiejar
import types
import urllib.request
from typing import Any

from yarl import URL

from healthkit_plugins.net.sending import Request

# Any other header could be a credential, whatever its name.
_FOR_ANY_HOST = ("accept", "accept-encoding", "accept-language", "content-type", "user-agent")


def redirected(asked: Request, status: int, url: URL) -> Request:
    following = asked._replace(url=url)
    if not _is_same_service(asked.url, url):
        following = following._replace(
            headers={n: v for n, v in asked.headers.items() if n.lower() in _FOR_ANY_HOST},
            trust=asked.trust._replace(cert_file=None, key_file=None),
        )
    elif url.raw_user is None and url.raw_password is None:
        url = url.with_user(asked.url.user).with_password(asked.url.password)
        following = following._replace(url=url)
    if (status == 303 and asked.method != "HEAD") or (status < 303 and asked.method == "POST"):
        return following._replace(method="GET", body=None)
    return following


def _is_same_service(old: URL, new: URL) -> bool:
    """The same host and port, or the usual step from http up to https."""
    before, after = (old.scheme, old.port), (new.scheme, new.port)
    upgrade = before == ("http", 80) and after == ("https", 443)
    return old.raw_host == new.raw_host and (before == after or upgrade)


class Cookies:
    """Some sites set a cookie, redirect, and loop without it. They last for one request."""

    def __init__(self) -> None:
        self._jar = http.cookiejar.CookieJar()

    def take(self, url: URL, values: list[str]) -> None:
        headers = email.message.Message()
        for value in values:
            headers["Set-Cookie"] = value
        answer: Any = types.SimpleNamespace(info=lambda: headers)
        self._jar.extract_cookies(answer, urllib.request.Request(str(url.with_user(None))))

    def added_to(self, asked: Request) -> Request:
        request = urllib.request.Request(str(asked.url.with_user(None)))
        self._jar.add_cookie_header(request)
        if not (ours := request.get_header("Cookie")):
            return asked
        given = [text for name, text in asked.headers.items() if name.lower() == "cookie"]
        others = {name: text for name, text in asked.headers.items() if name.lower() != "cookie"}
        return asked._replace(headers={**others, "Cookie": "; ".join([*given, ours])})
