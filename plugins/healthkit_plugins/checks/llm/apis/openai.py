"""OpenAI's Chat Completions, which most other servers speak too."""

from typing import Any

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Completion, Json, Question, bearer
from healthkit_plugins.events import ServerSentEvents

URL = "https://api.openai.com/v1"
KEY_VARIABLE = "OPENAI_API_KEY"
MODEL = "gpt-6-luna"
PARSER = ServerSentEvents

headers = bearer


class _Part(Struct):
    type: str = "text"
    text: str | None = None


class _Function(Struct):
    name: str | None = None


class ToolCall(Struct):
    function: _Function | None = None

    @property
    def name(self) -> str:
        return (self.function or _Function()).name or ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None
    function_call: _Function | None = None


class _Choice(Struct):
    index: int | None = 0
    message: _Message | None = None
    delta: _Message | None = None
    finish_reason: str | None = None
    error: Json | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: Any = None
    model: Any = None


def request(question: Question) -> tuple[str, Json]:
    body = {
        "model": question.model,
        "messages": question.messages,
        "max_tokens": question.max_tokens,
        "stream": question.stream,  # some gateways stream unless they are told not to
    }
    if question.stream:
        body |= {"stream_options": {"include_usage": True}}
    return "/chat/completions", body


def fixed_request(body: Json, complaint: str) -> Json | None:
    """The request for a server that refused this one, if we chose the field that it names.

    OpenAI's newer models know the cap only by its new name, which Ollama silently ignores.
    """
    rest = dict(body)
    if "max_tokens" in body and "max_tokens" in complaint and "support" in complaint:
        return {"max_completion_tokens": rest.pop("max_tokens"), **rest}
    if "stream_options" in complaint and rest.pop("stream_options", None):
        return rest
    return None


def read_body(document: Any, completion: Completion) -> None:
    read_event(document, completion)
    if not document.get("choices"):
        raise ValueError("it has no `choices`")


def read_event(document: Any, completion: Completion) -> None:
    chunk = convert(document, _Chunk)
    completion.name_model(chunk.model)
    completion.measure("input_tokens", chunk.usage, "prompt_tokens")
    completion.measure("output_tokens", chunk.usage, "completion_tokens")
    completion.measure("cost_usd", chunk.usage, "cost")
    if choice := next((each for each in chunk.choices or () if not each.index), None):
        if choice.error or choice.finish_reason == "error":
            completion.error, completion.ended = choice.error or {}, True
            return
        _read_message(choice.delta or choice.message or _Message(), completion)
        completion.finish(choice.finish_reason)


def _read_message(message: _Message, completion: Completion) -> None:
    parts = message.content if isinstance(message.content, list) else [_Part(text=message.content)]
    for part in parts:
        completion.add(part.text if part.type == "text" else None)
        completion.thought |= part.type == "thinking"
    completion.thought |= bool(message.reasoning or message.reasoning_content)
    completion.refusal += message.refusal or ""
    completion.tools += [call.name for call in message.tool_calls or ()]
    if message.function_call and message.function_call.name:
        completion.tools.append(message.function_call.name)
