"""OpenAI's Responses API."""

from typing import Any

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Completion, Json, Question, bearer, openai

URL, KEY_VARIABLE, MODEL, PARSER = openai.URL, openai.KEY_VARIABLE, openai.MODEL, openai.PARSER

headers = bearer


class _Part(Struct):
    type: str
    text: str | None = None
    refusal: str | None = None


class _Item(Struct):
    type: str
    name: str | None = None
    phase: str | None = None
    content: list[_Part] | None = None


class _Details(Struct):
    reason: str | None = None


class _Response(Struct):
    output: list[_Item] | None = None
    status: str | None = None
    error: Json | None = None
    incomplete_details: _Details | None = None
    usage: Any = None
    model: Any = None


def request(question: Question) -> tuple[str, Json]:
    body = {
        "model": question.model,
        "input": question.prompt,
        "max_output_tokens": question.max_tokens,
        "store": False,  # or each ping is kept for 30 days
        "stream": question.stream,
    }
    return "/responses", body | ({"instructions": question.system} if question.system else {})


def read_body(document: Any, completion: Completion) -> None:
    response = convert(document, _Response)
    _read(response, response.status or "completed", completion)
    if (
        response.output is None
        and completion.error is None
        and not (completion.capped or completion.refusal or completion.broken_off)
    ):
        raise ValueError("it has no `output`")


def read_event(document: Any, completion: Completion) -> None:
    match convert(document, Json):
        case {"type": "response.output_text.delta"}:
            delta = convert(document.get("delta"), str)
            completion.add(None if completion.in_commentary else delta)
        case {"type": str(name), "delta": delta} if name.startswith("response.reasoning"):
            completion.thought |= bool(delta)
        case {"type": "response.output_item.added" | "response.output_item.done"}:
            item = convert(document.get("item"), _Item)
            completion.in_commentary = item.phase == "commentary"
            _note_call(item, completion)
        case {"type": "response.completed" | "response.incomplete" | "response.failed" as name}:
            response = convert(document.get("response", {}), _Response)
            _read(response, name.removeprefix("response."), completion)
            # Azure gives the cause of a failure in a further event.
            completion.stopped, completion.ended = True, completion.error != {}


def _read(response: _Response, status: str, completion: Completion) -> None:
    completion.name_model(response.model)
    if response.error or status == "failed":
        completion.error = response.error or {}
        return
    completion.measure("input_tokens", response.usage, "input_tokens")
    completion.measure("output_tokens", response.usage, "output_tokens")
    completion.measure("cost_usd", response.usage, "cost")
    items = response.output or []
    for item in items:
        _note_call(item, completion)
    answers = [item for item in items if item.type == "message" and item.phase != "commentary"]
    parts = [part for item in answers for part in item.content or ()]
    # The last event of a stream repeats the text, though some servers leave it out there.
    whole = [part.text for part in parts if part.type == "output_text" and part.text]
    completion.pieces = completion.pieces or whole
    completion.refusal = "".join(
        part.refusal or part.type for part in parts if part.type == "refusal"
    )
    reason = (response.incomplete_details or _Details()).reason
    completion.capped = reason == "max_output_tokens"
    if reason == "content_filter":
        completion.refusal = completion.refusal or reason
    elif status != "completed" and not completion.capped:
        completion.broken_off = reason or status


def _note_call(item: _Item, completion: Completion) -> None:
    if item.type.endswith("_call") or item.type == "mcp_approval_request":
        completion.tools.append(item.name or item.type)
