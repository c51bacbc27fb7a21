"""Post each event as JSON."""

import json
from dataclasses import dataclass, field
from typing import Any

import healthkit
from healthkit import Context, Secret, net
from healthkit_plugins.notifiers.posting import HttpOptions, post
from healthkit_plugins.options import bearer, revealed


@dataclass
class Options(HttpOptions):
    url: Secret
    """Where to post."""
    token: Secret | None = None
    """Sent as a Bearer token."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Headers to add."""
    json: dict[str, Any] | None = None
    """Your own payload. Its strings can use `{title}`, `{text}` and the default payload's keys."""

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            json.dumps(self.json, allow_nan=False)
        except (TypeError, ValueError):
            raise ValueError("json has a date, inf or nan, which JSON lacks; quote it") from None


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    headers = bearer(options.token) | revealed(options.headers)
    body = message.as_dict() if options.json is None else _own_body(options.json, message)
    response = await post(net.read_url(options.url), body, options, context, headers)
    response.confirm()


def _own_body(table: dict[str, Any], message: healthkit.Message) -> dict[str, Any]:
    """In a group, the keys of a single event are those of its worst."""
    worst = next((part for part in message.parts if part.result is message.result), message)
    keys: dict[str, Any] = {"resend": False, "resend_count": 0, "dependents": []}
    keys |= worst.as_dict() | message.as_dict() | {"title": message.title, "text": message.text}
    if message.resend:  # the table may have no place for the title or the keys that say so
        for key in ("text", "message"):
            keys[key] = f"{keys.get(key, '')} (resend {message.resend}; you may have seen it)"
    texts = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in keys.items()
    }
    body: dict[str, Any] = healthkit.fill(table, texts)
    return body
