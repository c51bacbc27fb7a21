"""Why an API gave no reply. The status alone does not tell: a 429 or a 400 can mean no money."""

import json
from http import HTTPStatus
from typing import Any

import healthkit
from healthkit_plugins.checks.llm.replies import quoted

# Words in an error's type, code, status or details. They say more than the HTTP status does.
_BY_LABEL = {
    "out_of_credit": ("insufficient_quota", "credit_balance", "spend_limit", "billing"),
    "logged_out": ("api_key_invalid", "invalid_api_key", "authentication_error", "unauthenticated"),
    "usage_error": ("model_not_found",),
    "bad_status": ("unsupported_country", "service_disabled"),
}
_NO_MONEY = healthkit.Pattern(
    r"(?i)credit balance|spend(?:ing)?[ _](?:limit|cap)|api usage limits|credits are depleted"
    r"|insufficient[ _](?:balance|credits?|funds|quota)"
    r"|exceeded[^\n]*quota[^\n]*(?:billing|\bplan\b)"
)
_BAD_KEY = healthkit.Pattern(
    r"(?i)(?:invalid|incorrect)[ _]api[ _]key|api[ _]key[ _](?:is )?(?:not valid|invalid|expired)"
)
_BY_STATUS = {
    401: "logged_out",
    402: "out_of_credit",
    403: "logged_out",
    407: "local_error",
    429: "rate_limited",
    **dict.fromkeys((400, 404, 405, 413, 415, 422), "usage_error"),
}
# After a 200, an error's label stands in for the status that it would have had.
_STATUS_OF_LABEL = {
    "rate_limit": 429,
    "resource_exhausted": 429,
    "permission": 403,
    "not_found": 404,
    "invalid_": 400,
}
_NEXT_STEP = {
    "logged_out": "check api_key",
    "usage_error": "check model, url and extra_body",
    "bad_status": "check url",
    "local_error": "check proxy",
}


def error_in(document: Any) -> dict[str, Any] | None:
    """The error object of a body or an event, in any of the shapes that servers give it."""
    match document:
        case [{"error": dict(error)}] | {"error": dict(error)} if any(error.values()):
            return error
        case {"error": str(text)} if text:
            return {"message": text}
        case {"type": "error"} | {"object": "error"}:
            return dict(document)
    return None


def parsed(text: str) -> Any:
    """The JSON in a text, or None. Unlike msgspec, this takes the NaN that Python servers write."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def is_web_page(text: str) -> bool:
    return text.lstrip().startswith("<")


def fault_for_status(status: int, body: str, retry_after: float | None) -> healthkit.Fault:
    """For an answer whose status is not 2xx."""
    error = error_in(parsed(body)) or {"message": body}
    # A 403 that is a web page comes from a firewall or a proxy, which has not judged the key.
    reason = "bad_status" if status == 403 and is_web_page(body) else _reason(error, status)
    phrase = next((f" {each.phrase}" for each in HTTPStatus if each == status), "")
    return _fault(reason, f"HTTP {status}{phrase}", error, retry_after)


def fault_for_error(error: dict[str, Any]) -> healthkit.Fault:
    """For an error that came with a 200, in the body or in a stream."""
    labels = _labels(error)
    stated = [status for status in _BY_STATUS if error.get("code") in (status, str(status))]
    implied = [status for label, status in _STATUS_OF_LABEL.items() if label in labels]
    status = (stated or implied or [500])[0]
    return _fault(_reason(error, status), "the server sent an error", error, None)


def _reason(error: dict[str, Any], status: int) -> str:
    labels = _labels(error)
    for reason, words in _BY_LABEL.items():
        if any(word in labels for word in words):
            return reason
    if status >= 500:
        return "server_error"
    message = str(error.get("message"))
    if _BAD_KEY.found_in(message):
        return "logged_out"
    # Gemini words a limit for each minute as it does a quota that is used up.
    if "perminute" not in labels and _NO_MONEY.found_in(message):
        return "out_of_credit"
    return _BY_STATUS.get(status, "bad_status")


def _objects(value: Any) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def _labels(error: dict[str, Any]) -> str:
    """The parts of an error that are meant for programs."""
    details = _objects(error.get("details"))
    violations = [each for detail in details for each in _objects(detail.get("violations"))]
    keys = ("type", "code", "status", "reason", "error_code", "quotaId")
    values = (each.get(key) for each in (error, *details, *violations) for key in keys)
    return " ".join(value.lower() for value in values if isinstance(value, str))


def _retry_delay(error: dict[str, Any]) -> float | None:
    """Gemini says in the body what others say in Retry-After."""
    delays = (detail.get("retryDelay") for detail in _objects(error.get("details")))
    try:
        return healthkit.Duration(next(filter(None, delays), ""))
    except ValueError:
        return None


def _fault(
    reason: str, lead: str, error: dict[str, Any], retry_after: float | None
) -> healthkit.Fault:
    texts = (error.get(key) for key in ("message", "code", "type", "status"))
    said = next((f": {quoted(text)}" for text in texts if text and isinstance(text, str)), "")
    step = f"; {_NEXT_STEP[reason]}" if reason in _NEXT_STEP else ""
    return healthkit.Fault(
        reason, lead + said + step, retry_after=retry_after or _retry_delay(error)
    )
