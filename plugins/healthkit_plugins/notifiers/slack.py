"""Post to a Slack channel's incoming webhook."""

import asyncio
import html
import time
from dataclasses import dataclass, field

import healthkit
from healthkit import Context, Secret, net
from healthkit_plugins.notifiers.lengths import fitted
from healthkit_plugins.notifiers.posting import HttpOptions, post

FOR_PEOPLE = True
_LONGEST = 3000
_SECONDS_BETWEEN = 1.0


@dataclass
class Options(HttpOptions):
    url: Secret
    """The incoming webhook's URL."""
    free_at: float = field(default=0.0, init=False)


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    text = fitted(f"{message.title}\n{message.text}", lambda text: len(_escape(text)) <= _LONGEST)
    body = {"text": _escape(text), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    # Slack takes one message a second.
    await asyncio.sleep(min(options.free_at - time.monotonic(), context.seconds_left / 2))
    response = await post(net.read_url(options.url), body, options, context)
    response.confirm()
    options.free_at = time.monotonic() + _SECONDS_BETWEEN


def _escape(text: str) -> str:
    """Every mention and link in Slack is written between `<` and `>`."""
    return html.escape(text, quote=False)
