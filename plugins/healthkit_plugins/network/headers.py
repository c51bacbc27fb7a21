"""Headers that a check sends."""

import re
from collections.abc import Iterator, Mapping

from yarl import URL

from healthkit import Secret, net

TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def header_problems(
    headers: Mapping[str, Secret], bearer_token: Secret | None = None
) -> Iterator[str]:
    if bearer_token and CONTROL.search(bearer_token.literal or ""):
        yield "bearer_token contains a line break or another control character"
    for name, value in headers.items():
        if not TOKEN.fullmatch(name):
            yield f"headers: {name!r} cannot be the name of a header"
        if CONTROL.search(value.literal or ""):
            yield f"headers.{name} contains a line break or another control character"


def has_credential(url: URL, headers: Mapping[str, Secret]) -> bool:
    """Whether a request holds anything that a 401 or 403 may be about."""
    names = [*headers, *(url.query if url.raw_query_string else ())]
    return (
        any(map(net.is_credential, names))
        or any(value.literal is None for value in headers.values())
        or bool(url.raw_user or url.raw_password)
    )
