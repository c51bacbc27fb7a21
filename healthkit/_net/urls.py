"""The one reader of URLs."""

import re
import socket
from collections.abc import Sequence
from urllib.parse import quote

from yarl import URL

from healthkit._model.secrets import Secret
from healthkit._net.faults import NotSent

_NEEDS_QUOTING = re.compile(r"[^\w.~:/?#\[\]@!$&'()*+,;=%-]+|%(?![0-9A-Fa-f]{2})", re.ASCII)
_ORIGIN = re.compile(r"(?:(?:[A-Za-z][\w+.-]*:)?//[^/?#]*)?")


class _BadUrl(NotSent, ValueError):
    """A configuration error while options are read, and a `local_error` in a run."""


def read_url(
    url: str | Secret, key: str = "url", schemes: Sequence[str] = ("http", "https")
) -> URL:
    """A `yarl.URL` with one of these schemes and a valid host, its escapes kept as written.

    The error names `key`, not the URL. It is both a `ValueError` and a `NotSent`.
    """
    text = url.reveal() if isinstance(url, Secret) else url
    try:
        found = as_written(text.strip())
        if found.scheme in schemes and is_host(found.raw_host or "") and found.port != 0:
            return found
    except ValueError:
        pass
    starts = " or ".join(f"{scheme}://" for scheme in schemes)
    hint = "; in a password, write / as %2F, ? as %3F and # as %23" if "@" in text else ""
    raise _BadUrl("local_error", f"{key} must be {starts}, then a host and an optional port{hint}")


def as_written(text: str) -> URL:
    """Only what must be quoted is: a signed address stops working if `%2F` becomes `/`."""
    origin = _ORIGIN.match(text)
    assert origin
    rest = _NEEDS_QUOTING.sub(_quoted, text[origin.end() :])
    return URL(f"{URL(origin[0])}{rest}", encoded=True)


def _quoted(match: re.Match[str]) -> str:
    return quote(match[0], safe="", errors="surrogateescape")


def is_host(text: str) -> bool:
    if family_of(text):
        return True
    try:
        name = text.encode("idna")
    except UnicodeError:
        return False
    # The resolver would take "10.1" or "010.0.0.1" for an address that nobody meant.
    letters = name.translate(None, b".-_")
    return letters.isalnum() and not name.replace(b".", b"").isdigit() and len(name) <= 254


def family_of(host: str) -> socket.AddressFamily | None:
    """The family of an IP address. None for a name."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.inet_pton(family, host.partition("%")[0])
    except (OSError, ValueError):
        return None
    return family


def host_and_port(host: str, port: int | None) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
