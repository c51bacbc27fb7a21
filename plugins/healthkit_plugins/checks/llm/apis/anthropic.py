"""Anthropic's Messages API."""

from typing import Any

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Completion, Json, Question
from healthkit_plugins.events import ServerSentEvents

URL = "https://api.anthropic.com"
KEY_VARIABLE = "ANTHROPIC_API_KEY"
MODEL = "claude-haiku-5-5"
PARSER = ServerSentEvents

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


def read_body(document: Any, completion: Completion) -> None:
    message = convert(document, _Message)
    completion.name_model(message.model)
    for block in message.content or ():
        _read_block(block, completion)
    _read_stop(message, message.usage, completion)


def read_event(document: Any, completion: Completion) -> None:
    match convert(document, Json):
        case {"type": "message_start", "message": dict(message)}:
            read_body({"content": None} | message, completion)
        case {"type": "content_block_start"}:
            _read_block(convert(document.get("content_block"), _Block), completion)
        case {"type": "content_block_delta"}:
            _read_block(convert(document.get("delta"), _Block), completion)
        case {"type": "message_delta"}:
            _read_stop(convert(document.get("delta"), _Stop), document.get("usage"), completion)
        case {"type": "message_stop"}:
            completion.stopped = completion.ended = True


def _read_block(block: _Block, completion: Completion) -> None:
    completion.thought |= bool(block.thinking)
    if block.type in ("text", "text_delta"):
        completion.add(block.text)
    elif block.type.endswith("tool_use"):
        completion.tools.append(block.name or "")


def _read_stop(stop: _Stop, usage: Any, completion: Completion) -> None:
    completion.measure("input_tokens", usage, *_INPUT)
    completion.measure("output_tokens", usage, "output_tokens")
    if stop.stop_reason == "refusal":
        completion.refusal = "".join(completion.pieces)
    completion.finish(stop.stop_reason)
