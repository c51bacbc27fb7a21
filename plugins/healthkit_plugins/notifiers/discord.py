"""Post to a Discord channel's webhook."""

import dataclasses
import json
import math
import re
from dataclasses import dataclass, field

from yarl import URL

import healthkit
from healthkit import Context, Secret, net
from healthkit_plugins.notifiers.lengths import fitted
from healthkit_plugins.notifiers.posting import HttpOptions, Response, post

FOR_PEOPLE = True
_LONGEST = 2000
_NO_LINK_PREVIEWS = 4


@dataclass
class Options(HttpOptions):
    url: Secret
    """The webhook's URL. Add `?thread_id=ID` to post in a thread."""
    gone: URL | None = field(default=None, init=False, repr=False)


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    url = net.read_url(options.url)
    # Without `wait`, Discord reports no error for a message that it did not save.
    url = url.update_query(wait="true")
    if url == options.gone:  # Discord bans those who keep on after a 404
        raise healthkit.Undelivered("the webhook is gone (HTTP 404); set a new url")
    body = {
        "content": _content(message),
        "allowed_mentions": {"parse": []},
        "flags": _NO_LINK_PREVIEWS,
    }
    response = await post(url, body, options, context)
    if response.status == 429:
        response = dataclasses.replace(response, retry_after=_asked_wait(response))
    elif response.status == 404:
        options.gone = url
    response.confirm()


def _content(message: healthkit.Message) -> str:
    """The text goes in a code block, where nothing is markup, a link or a mention."""
    title = re.sub(r"[\\*_~`|<\[]", r"\\\g<0>", message.title)
    text = message.text.replace("```", "'''")
    content = f"**{title}**\n```\n{text}\n```"
    return fitted(content, lambda text: len(text.encode("utf-16-le")) <= 2 * _LONGEST)


def _asked_wait(response: Response) -> float | None:
    """The body has it in seconds; the header has been seen in milliseconds."""
    try:
        seconds = float(json.loads(response.text)["retry_after"])
    except (ValueError, TypeError, KeyError):
        return response.retry_after
    return seconds if 0 <= seconds < math.inf else response.retry_after
