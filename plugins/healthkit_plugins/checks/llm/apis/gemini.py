"""Google's Gemini API."""

from typing import Any
from urllib.parse import quote

from msgspec import Struct, convert

from healthkit_plugins.checks.llm.apis import Draft, Json, Question
from healthkit_plugins.events import ServerSentEvents

URL = "https://generativelanguage.googleapis.com"
KEY_VARIABLE = "GEMINI_API_KEY"
MODEL = "gemini-flash-lite-latest"
STREAM = ServerSentEvents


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


def read_body(document: Any, draft: Draft) -> None:
    read_event(document, draft)
    if not (document.get("candidates") or draft.refusal):
        raise ValueError("it has no `candidates`")


def read_event(document: Any, draft: Draft) -> None:
    response = convert(document, _Response)
    draft.name_model(response.model_version)
    usage = response.usage_metadata
    draft.measure("input_tokens", usage, "promptTokenCount")
    draft.measure("output_tokens", usage, "candidatesTokenCount", "thoughtsTokenCount")
    first = next((each for each in response.candidates or () if not each.index), _Candidate())
    for part in (first.content or _Content()).parts or ():
        draft.add(None if part.thought else part.text)
        draft.thought |= bool(part.thought)
        if part.function_call or part.executable_code:
            draft.tools.append((part.function_call or _Call()).name or "")
    _read_finish(
        first.finish_reason or (response.prompt_feedback or _Feedback()).block_reason, draft
    )


def _read_finish(reason: str | None, draft: Draft) -> None:
    if not reason or reason == "FINISH_REASON_UNSPECIFIED":
        return
    draft.stopped = draft.ended = True
    if reason in ("MAX_TOKENS", "CONTINUATION"):
        draft.capped = True
    elif "_CALL" in reason:
        draft.tools.append("")
    elif reason != "STOP":  # SAFETY, RECITATION and a list that keeps growing
        draft.refusal = reason
