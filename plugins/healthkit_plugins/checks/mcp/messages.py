"""JSON-RPC messages, and what a transport for them must do."""

import json
from typing import Any, Protocol

from healthkit_plugins.documents import parse_json

Message = dict[str, Any]

CURRENT_VERSION = "2026-07-28"
# These begin with `initialize`.
OLDER_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
META_PREFIX = "io.modelcontextprotocol/"
# The reasons of notices that say nothing against a server.
NOT_ITS_FAULT = ("logged_out", "out_of_credit", "rate_limited")


class Transport(Protocol):
    async def send(self, message: Message, headers: dict[str, str]) -> None:
        """`headers` are for HTTP."""

    async def receive(self) -> list[Message]:
        """What the server says next. Raises `Fault` if no more can come."""


def encode(message: Message) -> str:
    return json.dumps(message, separators=(",", ":"), default=str)  # TOML also has dates


def decode(text: str) -> list[Message]:
    """The messages in a line, an event or a body. There are none in any other text."""
    value = parse_json(text)
    batch = value if isinstance(value, list) else [value]
    return [each for each in batch if isinstance(each, dict) and each.get("jsonrpc") == "2.0"]
