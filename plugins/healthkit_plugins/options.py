"""Validating and reading the options that several plugins have."""

import pwd
from collections.abc import Callable, Iterable, Iterator, Mapping

from healthkit import Fault, Secret, net


def raise_problems(problems: Iterable[str]) -> None:
    """For `__post_init__`. The core reports each one on a line of its own."""
    if errors := [ValueError(problem) for problem in problems]:
        raise ExceptionGroup("invalid options", errors)


def url_problems(
    read: Callable[[str, str], object] | None = None, **urls: Secret | None
) -> Iterator[str]:
    """A URL from the environment or a file is not read until it is used."""
    for key, url in urls.items():
        try:
            if url and url.literal is not None:
                (read or net.read_url)(url.literal, key)
        except ValueError as error:
            yield str(error)


def revealed(secrets: Mapping[str, Secret]) -> dict[str, str]:
    return {name: secret.reveal() for name, secret in secrets.items()}


def bearer(token: Secret | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token.reveal()}"} if token else {}


def user_id(user: str | int | None) -> int | None:
    """From a name or an id."""
    if user is None or str(user).isdecimal():
        return None if user is None else int(user)
    try:
        return pwd.getpwnam(str(user)).pw_uid
    except (KeyError, ValueError):
        raise Fault("local_error", f"there is no user {user!r} on this machine") from None
