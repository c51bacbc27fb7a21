"""Send through any service that Apprise knows: email, Telegram, Matrix, Pushover and more."""

import asyncio
import contextlib
import hashlib
import importlib.util
import re
from dataclasses import dataclass, field
from typing import Any

import healthkit
from healthkit import Context, Fault, Secret

FOR_PEOPLE = True
_TYPES = {"failed": "failure", "ok": "success", "recovered": "success", "test": "info"}
_KEY = "reached"
_MOST_REMEMBERED = 1000


@dataclass
class Options:
    url: Secret
    """An Apprise URL, such as `tgram://TOKEN/CHAT`, or several with commas between them."""
    reached: list[str] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        if importlib.util.find_spec("apprise") is None:
            # Imported here, since it brings the network layer, which Apprise does not use.
            from healthkit_plugins.network.drivers import how_to_add

            raise ValueError(f"Apprise is not installed; {how_to_add('apprise')}")
        if self.url.literal is not None and "://" not in self.url.literal:
            raise ValueError("url must be an Apprise URL, such as tgram://TOKEN/CHAT")


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    """Each service gets a message once, however often another has to be tried again."""
    services = await asyncio.to_thread(_services, options.url)
    if len(services) > 1 and not options.reached:
        with contextlib.suppress(Fault):
            options.reached = await context.recall(_KEY) or []

    async def send(number: int, service: Any) -> bool:
        address = hashlib.sha256(service.url(privacy=True).encode(errors="replace")).hexdigest()
        mark = f"{message.id} {number} {address[:8]}"
        if mark in options.reached:
            return True
        delivered = await asyncio.to_thread(_send, service, message)
        if delivered and len(services) > 1:
            options.reached = [*options.reached, mark][-_MOST_REMEMBERED:]
            with contextlib.suppress(Fault):
                await context.remember(_KEY, options.reached)
        return delivered

    outcomes = await asyncio.gather(*(send(*each) for each in enumerate(services)))
    if not all(outcomes):
        # Apprise does not say whether it may have arrived, and its log can quote the URL.
        which = f" for URL {outcomes.index(False) + 1}" if len(outcomes) > 1 else ""
        cause = f"Apprise reports a failure{which}; `apprise -vv --body test URL` shows why"
        raise healthkit.Undelivered(cause, lost=True)


def _services(url: Secret) -> list[Any]:
    import apprise

    services = apprise.Apprise()
    if not services.add(url.reveal()):
        raise healthkit.Undelivered("Apprise does not understand the url")
    return list(services)


def _send(service: Any, message: healthkit.Message) -> bool:
    import apprise

    types = {_TYPES.get(each.event, "warning") for each in message.parts or [message]}
    worst = next(each for each in ("failure", "warning", "info", "success") if each in types)
    return bool(
        apprise.Apprise(service).notify(
            title=_without_mentions(message.title),
            body=_without_mentions(message.text),
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=apprise.NotifyType(worst),
        )
    )


def _without_mentions(text: str) -> str:
    """Apprise passes mentions on. A zero-width space breaks them, whatever the service."""
    return re.sub(r"@|<(?=[!#])", "\\g<0>\u200b", text)
