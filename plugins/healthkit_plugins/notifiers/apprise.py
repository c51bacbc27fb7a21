"""Send through any service that Apprise knows: mail, Telegram, Matrix, Pushover and more."""

import asyncio
import importlib.util
import re
from dataclasses import dataclass

import healthkit

_TYPES = {"failed": "failure", "ok": "success", "recovered": "success", "test": "info"}


@dataclass
class Options:
    url: healthkit.Secret
    """An Apprise URL, such as `tgram://TOKEN/CHAT`."""

    def __post_init__(self) -> None:
        if importlib.util.find_spec("apprise") is None:
            raise ValueError(
                "Apprise is not installed; install healthkit-core with its extra, [apprise]"
            )
        if self.url.literal is not None and "://" not in self.url.literal:
            raise ValueError("url must be an Apprise URL, such as tgram://TOKEN/CHAT")


@healthkit.hookimpl
async def healthkit_send_message(options: Options, message: healthkit.Message) -> None:
    await asyncio.to_thread(_send, options.url.reveal(), message)


def _send(url: str, message: healthkit.Message) -> None:
    import apprise

    services = apprise.Apprise()
    if not services.add(url):
        raise healthkit.Undelivered("Apprise does not understand the url")
    delivered = services.notify(
        title=_inert(message.title),
        body=_inert(message.text),
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=apprise.NotifyType(_TYPES.get(message.event, "warning")),
    )
    if not delivered:
        # Apprise does not say whether it may have arrived, and its log can quote the URL.
        cause = "Apprise reports a failure; `apprise -vv --body test URL` shows why"
        raise healthkit.Undelivered(cause, lost=True)


def _inert(text: str) -> str:
    """Apprise passes mentions on. A zero-width space breaks them, whatever the service."""
    return re.sub(r"@|<(?=[!#])", "\\g<0>\u200b", text)
