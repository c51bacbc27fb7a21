"""Google's Gemini API."""

from typing import Any
from urllib.parse import quote

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Completion, Json, Question
from healthkit_plugins.events import ServerSentEvents

URL = "https://generativelanguage.googleapis.com"
KEY_VARIABLE = "GEMINI_API_KEY"
MODEL = "gemini-flash-lite-latest"
PARSER = ServerSentEvents


class _Call(Struct):
    name: str | None = None


class _Part(Struct, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    function_call: _Call | None = None
    executable_code: Any = None


class _Content(Struct):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel"):
    index: int | None = 0
    content: _Content | None = None
    finish_reason: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Response(Struct, rename="camel"):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: Any = None
    model_version: Any = None


def headers(key: str | None) -> dict[str, str]:
    return {"x-goog-api-key": key} if key else {}


def request(question: Question) -> tuple[str, Json]:
    named_in_full = question.model.startswith(("models/", "tunedModels/"))
    model = quote(question.model if named_in_full else f"models/{question.model}")
    method = "streamGenerateContent?alt=sse" if question.stream else "generateContent"
    body: Json = {
        "contents": [{"role": "user", "parts": [{"text": question.prompt}]}],
        "generationConfig": {"maxOutputTokens": question.max_tokens},
    }
    if question.system:
        body["systemInstruction"] = {"role": "user", "parts": [{"text": question.system}]}
    # Names such as gemini-flash-latest exist only in v1beta.
    return f"/v1beta/{model}:{method}", body


def read_body(document: Any, completion: Completion) -> None:
    read_event(document, completion)
    if not (document.get("candidates") or completion.refusal):
        raise ValueError("it has no `candidates`")


def read_event(document: Any, completion: Completion) -> None:
    response = convert(document, _Response)
    completion.name_model(response.model_version)
    usage = response.usage_metadata
    completion.measure("input_tokens", usage, "promptTokenCount")
    completion.measure("output_tokens", usage, "candidatesTokenCount", "thoughtsTokenCount")
    first = next((each for each in response.candidates or () if not each.index), _Candidate())
    for part in (first.content or _Content()).parts or ():
        completion.add(None if part.thought else part.text)
        completion.thought |= bool(part.thought)
        if part.function_call or part.executable_code:
            completion.tools.append((part.function_call or _Call()).name or "")
    _read_finish(
        first.finish_reason or (response.prompt_feedback or _Feedback()).block_reason, completion
    )


def _read_finish(reason: str | None, completion: Completion) -> None:
    if not reason or reason == "FINISH_REASON_UNSPECIFIED":
        return
    completion.stopped = completion.ended = True
    if reason in ("MAX_TOKENS", "CONTINUATION"):
        completion.capped = True
    elif "_CALL" in reason:
        completion.tools.append("")
    elif reason != "STOP":  # SAFETY, RECITATION and a list that keeps growing
        completion.refusal = reason
