"""Publish to an ntfy topic."""

import re
from dataclasses import dataclass

from yarl import URL

import healthkit
from healthkit import Context, Secret, State, net
from healthkit_plugins.notifiers.lengths import fitted
from healthkit_plugins.notifiers.posting import HttpOptions, post
from healthkit_plugins.options import bearer
from healthkit_plugins.starters import commented_out

FOR_PEOPLE = True
_LONGEST = 4096
_USUAL, _HIGH = 3, 4


@dataclass
class Options(HttpOptions):
    url: Secret
    """The topic's URL, such as `https://ntfy.sh/TOPIC`. It can hold a user and a password."""
    token: Secret | None = None
    """An access token."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.url.literal is not None:
            _read_url(self.url)


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    try:
        url = _read_url(options.url)
    except ValueError as error:
        raise healthkit.Undelivered(str(error)) from None
    # The JSON form goes to the server's root. Unlike a header, it carries any title.
    root, _, topic = url.raw_path.rstrip("/").rpartition("/")
    server = url.with_path(f"{root}/", encoded=True, keep_query=True)
    body = {
        "topic": topic,
        "title": message.title,
        "message": fitted(message.text, lambda text: len(text.encode()) < _LONGEST),
        "priority": _HIGH if any(map(_is_urgent, message.parts or [message])) else _USUAL,
    }
    response = await post(server, body, options, context, bearer(options.token))
    response.confirm()


def _is_urgent(message: healthkit.Message) -> bool:
    if message.event == "reminder":
        return message.result.state is State.FAILED
    return message.event in ("failed", "notice") and not message.resolved


def _read_url(secret: Secret) -> URL:
    url = net.read_url(secret)
    if not re.search(r"/[\w-]{1,64}/*\Z", url.raw_path, re.ASCII):
        raise ValueError("url must end with the topic: up to 64 letters, digits, - and _")
    return url


def starter() -> str:
    table = '[notify.phone]\nkind = "ntfy"\nurl = "https://ntfy.sh/A-TOPIC-THAT-NOBODY-CAN-GUESS"'
    heading = "Without a notifier, no alert is sent. `healthkit plugins` lists the other kinds."
    return commented_out(heading, table)
