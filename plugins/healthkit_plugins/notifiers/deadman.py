"""Ping an outside service, which alerts when the pings stop (a dead man's switch)."""

from dataclasses import dataclass

import healthkit
from healthkit import Context, Secret, net
from healthkit_plugins.notifiers.posting import HttpOptions, post

DEAD_MAN = True


@dataclass
class Options(HttpOptions):
    url: Secret
    """The ping URL of the outside service."""


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    url = net.read_url(options.url)
    if message.event == "fail":
        url = url.with_path(f"{url.raw_path.rstrip('/')}/fail", encoded=True, keep_query=True)
    response = await post(url, message.result.message, options, context)
    response.confirm()
    if response.text.startswith("OK ("):  # Healthchecks.io's "OK (not found)", with status 200
        raise healthkit.Undelivered(f"the service ignored the ping: {response.text}")
