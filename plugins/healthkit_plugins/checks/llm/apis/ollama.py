"""Ollama's own chat API."""

from typing import Any

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Completion, Json, Question, bearer
from healthkit_plugins.checks.llm.apis.openai import ToolCall
from healthkit_plugins.events import JsonLines

URL = "http://127.0.0.1:11434"
KEY_VARIABLE = None
MODEL = None
PARSER = JsonLines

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


def read_body(document: Any, completion: Completion) -> None:
    read_event(document, completion)
    if not completion.ended:
        completion.broken_off = "done is false"


def read_event(document: Any, completion: Completion) -> None:
    chunk = convert(document, _Chunk)
    message = chunk.message or _Message()
    completion.add(message.content)
    completion.thought |= bool(message.thinking)
    completion.tools += [call.name for call in message.tool_calls or ()]
    completion.name_model(chunk.model)
    completion.finish(chunk.done_reason)
    completion.stopped = completion.ended = chunk.done
    completion.measure("input_tokens", document, "prompt_eval_count")
    completion.measure("output_tokens", document, "eval_count")
