"""Anthropic's Messages API."""

from typing import Any

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Draft, Json, Question
from healthkit_plugins.events import ServerSentEvents

URL = "https://api.anthropic.com"
KEY_VARIABLE = "ANTHROPIC_API_KEY"
MODEL = "claude-haiku-5-5"
STREAM = ServerSentEvents

_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class _Block(Struct):
    """A block of content, or a delta of one."""

    type: str
    text: str | None = None
    thinking: str | None = None
    name: str | None = None


class _Stop(Struct, kw_only=True):
    stop_reason: str | None = None


class _Message(_Stop):
    content: list[_Block] | None
    usage: Any = None
    model: Any = None


def headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def request(question: Question) -> tuple[str, Json]:
    body = {
        "model": question.model,
        "messages": [{"role": "user", "content": question.prompt}],
        "max_tokens": question.max_tokens,
        "stream": question.stream,
    }
    return "/v1/messages", body | ({"system": question.system} if question.system else {})


def read_body(document: Any, draft: Draft) -> None:
    message = convert(document, _Message)
    draft.name_model(message.model)
    for block in message.content or ():
        _read_block(block, draft)
    _read_stop(message, message.usage, draft)


def read_event(document: Any, draft: Draft) -> None:
    match convert(document, Json):
        case {"type": "message_start", "message": dict(message)}:
            read_body({"content": None} | message, draft)
        case {"type": "content_block_start"}:
            _read_block(convert(document.get("content_block"), _Block), draft)
        case {"type": "content_block_delta"}:
            _read_block(convert(document.get("delta"), _Block), draft)
        case {"type": "message_delta"}:
            _read_stop(convert(document.get("delta"), _Stop), document.get("usage"), draft)
        case {"type": "message_stop"}:
            draft.stopped = draft.ended = True


def _read_block(block: _Block, draft: Draft) -> None:
    draft.thought |= bool(block.thinking)
    if block.type in ("text", "text_delta"):
        draft.add(block.text)
    elif block.type.endswith("tool_use"):
        draft.tools.append(block.name or "")


def _read_stop(stop: _Stop, usage: Any, draft: Draft) -> None:
    draft.measure("input_tokens", usage, *_INPUT)
    draft.measure("output_tokens", usage, "output_tokens")
    if stop.stop_reason == "refusal":
        draft.refusal = "".join(draft.pieces)
    draft.finish(stop.stop_reason)
