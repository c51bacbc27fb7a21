"""Trigger and resolve alerts in PagerDuty, through its Events API v2."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import healthkit
from healthkit import Context, Secret, State, net
from healthkit_plugins.notifiers.posting import HttpOptions, post

TRACKS_INCIDENTS = True
_EVENTS_API = "https://events.pagerduty.com/v2/enqueue"
_SEVERITIES = {State.FAILED: "critical", State.COULD_NOT_RUN: "error"}
_LONGEST_SUMMARY = 1024
_LONGEST_KEY = 255


@dataclass(kw_only=True)
class Options(HttpOptions):
    routing_key: Secret
    """The integration key of a service."""
    url: Secret = field(default_factory=lambda: Secret(_EVENTS_API, public=True))
    """By default `https://events.pagerduty.com/v2/enqueue`."""


@healthkit.hookimpl
async def healthkit_send_message(
    options: Options, message: healthkit.Message, context: Context
) -> None:
    trigger: dict[str, Any] = {"event_action": "trigger", "payload": _payload(message)}
    resolve: dict[str, Any] = {"event_action": "resolve"}
    if message.event == "test":
        events = [trigger, resolve]
    elif message.resolved or message.result.state not in _SEVERITIES:
        events = [resolve]
    else:
        events = [trigger]
    common = {"routing_key": options.routing_key.reveal(), "dedup_key": _dedup_key(message)}
    for event in events:
        response = await post(net.read_url(options.url), common | event, options, context)
        response.confirm(permanent=response.status == 400)


def _dedup_key(message: healthkit.Message) -> str:
    """One for each machine and check. A long one is hashed, since two that are cut could match."""
    check = f"test/{message.id}" if message.event == "test" else message.result.check
    key = f"healthkit/{message.host}/{check}".encode(errors="replace")
    return (
        key.decode() if len(key) <= _LONGEST_KEY else f"healthkit/{hashlib.sha256(key).hexdigest()}"
    )


def _payload(message: healthkit.Message) -> dict[str, Any]:
    result, details = message.result, message.as_dict()
    summary = f"{message.title} on {message.host}: {result.message}".encode(errors="replace")
    return {
        "summary": summary[:_LONGEST_SUMMARY].decode(errors="ignore"),
        "source": message.host or "healthkit",
        "severity": _SEVERITIES.get(result.state, "info"),
        "timestamp": details["started_at"],
        "component": result.check,
        "class": result.reason,
        "custom_details": details,
    }
