"""Ollama's own chat API."""

from typing import Any

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Draft, Json, Question, bearer
from healthkit_plugins.checks.llm.apis.openai import ToolCall
from healthkit_plugins.events import JsonLines

URL = "http://127.0.0.1:11434"
KEY_VARIABLE = None
MODEL = None
STREAM = JsonLines

headers = bearer


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[ToolCall] | None = None


class _Chunk(Struct):
    done: bool
    done_reason: str | None = None
    message: _Message | None = None
    model: Any = None


def request(question: Question) -> tuple[str, Json]:
    return "/api/chat", {
        "model": question.model,
        "messages": question.messages,
        "stream": question.stream,
        "options": {"num_predict": question.max_tokens},
    }


def read_body(document: Any, draft: Draft) -> None:
    read_event(document, draft)
    if not draft.ended:
        draft.broken_off = "done is false"


def read_event(document: Any, draft: Draft) -> None:
    chunk = convert(document, _Chunk)
    message = chunk.message or _Message()
    draft.add(message.content)
    draft.thought |= bool(message.thinking)
    draft.tools += [call.name for call in message.tool_calls or ()]
    draft.name_model(chunk.model)
    draft.finish(chunk.done_reason)
    draft.stopped = draft.ended = chunk.done
    draft.measure("input_tokens", document, "prompt_eval_count")
    draft.measure("output_tokens", document, "eval_count")
