"""Why an API gave no reply. The status alone does not tell: a 429 or a 400 can mean no money."""

import contextlib
import json
import re
from http import HTTPStatus
from typing import Any

import healthkit
from healthkit import Check, Output, Verdict, net
from healthkit_plugins.checks.llm.apis import Completion
from healthkit_plugins.checks.llm.options import Options
from healthkit_plugins.checks.llm.replies import quoted
from healthkit_plugins.documents import parse_json

# Words in an error's type, code, status or details. They say more than the HTTP status does.
_BY_LABEL = {
    "out_of_credit": ("insufficient_quota", "credit_balance", "spend_limit", "billing", "budget"),
    "logged_out": ("api_key_invalid", "invalid_api_key", "authentication_error", "unauthenticated"),
    "usage_error": ("model_not_found",),
    "bad_status": ("unsupported_country", "service_disabled"),
}
_NO_MONEY = healthkit.Pattern(
    r"(?i)credit balance|spend(?:ing)?[ _](?:limit|cap)|api usage limits|credits are depleted"
    r"|insufficient[ _](?:balance|credits?|funds|quota)"
    r"|exceeded[^\n]*quota[^\n]*(?:billing|\bplan\b)"
    r"|budget[^\n.]{0,40}(?:exceeded|exhausted|reached)|exceeded[^\n.]{0,40}budget"
)
_TOKEN_CAP = healthkit.Pattern(r"(?i)(?:max_(?:\w+_)?tokens|output limit)[^\n.]{0,40} was reached")
_UNKNOWN_MODEL = healthkit.Pattern(
    r"(?i)model_not_found|(?:unknown|invalid|no such) model|^model: "
    r"|model[^\n]{0,120}(?:not found|not exist|deprecated|decommissioned|retired|no longer)"
)
_BAD_KEY = healthkit.Pattern(
    r"(?i)(?:invalid|incorrect)[ _]api[ _]key|api[ _]key[ _](?:is )?(?:not valid|invalid|expired)"
)
# What these statuses mean from a model's API. The providers' SDKs retry a 408 and a 409.
_BY_STATUS = {
    408: "timeout",
    409: "rate_limited",
    **dict.fromkeys((400, 404, 405, 413, 415, 422), "usage_error"),
}
# After a 200, an error's label stands in for the status that it would have had.
_STATUS_OF_LABEL = {
    "rate_limit": 429,
    "too_many_requests": 429,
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
    "token_limit": "raise max_tokens",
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


def is_web_page(text: str) -> bool:
    return text.lstrip().startswith("<")


def why_no_reply(
    check: Check, options: Options, output: Output, completion: Completion
) -> Verdict | None:
    """None if the text is a model's reply, for the rules to judge."""
    if general := net.judge_status(output):
        if general.final:  # it did not come from the API
            return general
        error = error_in(parse_json(output.stdout)) or {"message": output.stdout}
        return _verdict(check, options, f"HTTP {_with_phrase(output.status or 0)}", error, output)
    if completion.error is not None:
        stated = Output(json.dumps(completion.error), status=_status_of(completion.error))
        return _verdict(check, options, "the server sent an error", completion.error, stated)
    if completion.broken_off:
        reason = "incomplete_reply"
        said = f"the server broke the reply off: {quoted(completion.broken_off)}"
    elif completion.refusal:
        reason = "unexpected_output"
        said = f"the model refused, or a filter stopped it: {quoted(completion.refusal)}"
    elif completion.capped and not output.stdout:
        reason = "token_limit"
        said = "the token cap was used up before any visible text; raise max_tokens"
    elif completion.unknown_end:
        reason = "no_evidence"
        said = (
            f"the reply ended with {quoted(completion.unknown_end)}, which is no known clean stop"
        )
    else:
        return None
    return Verdict(reason, said, final=True)


def _with_phrase(status: int) -> str:
    return next((f"{status} {each.phrase}" for each in HTTPStatus if each == status), str(status))


def _status_of(error: dict[str, Any]) -> int:
    """For an error that came with a 200, in the body or in a stream."""
    labels, code = _labels(error), str(error.get("code"))
    stated = [int(code)] if re.fullmatch("4[0-9][0-9]", code) else []
    implied = [status for label, status in _STATUS_OF_LABEL.items() if label in labels]
    return (stated or implied or [500])[0]


def _verdict(
    check: Check, options: Options, lead: str, error: dict[str, Any], answer: Output
) -> Verdict:
    texts = (error.get(key) for key in ("message", "code", "type", "status"))
    said = next((text for text in texts if text and isinstance(text, str)), "")
    own = [reason for reason, each in check.notices.items() if any(p.found_in(said) for p in each)]
    reason = own[0] if own else _reason(error, answer)
    step = _NEXT_STEP.get(reason)
    if reason == "usage_error" and _UNKNOWN_MODEL.found_in(f"{said}\n{_labels(error)}"):
        default = "" if options.model else "the default model may be gone, so "
        step = f"{default}set the key model to one that this provider has"
    message = lead + (f": {quoted(said)}" if said else "") + (f"; {step}" if step else "")
    return Verdict(reason, message, final=True, retry_after=_retry_after(error, answer))


def _reason(error: dict[str, Any], answer: Output) -> str:
    labels, message, status = _labels(error), str(error.get("message")), answer.status or 0
    general = net.judge_status(answer)
    assert general
    # Gemini words a limit for each minute as it does a quota that is used up.
    is_per_minute = "perminute" in labels
    # A gateway may label a spent budget as an error of authentication.
    if status < 500 and not is_per_minute and _NO_MONEY.found_in(message):
        return "out_of_credit"
    if status in (400, 403) and general.reason in ("rate_limited", "out_of_credit"):
        return general.reason
    for reason, words in _BY_LABEL.items():
        if any(word in labels for word in words):
            return reason
    if status >= 500:
        return "server_error"
    if status == 403 and is_web_page(answer.stdout):  # a firewall, which has not judged the key
        return "bad_status"
    if _BAD_KEY.found_in(message):
        return "logged_out"
    if _TOKEN_CAP.found_in(message):
        return "token_limit"
    return _BY_STATUS.get(status, general.reason)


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


def _retry_after(error: dict[str, Any], answer: Output) -> float | None:
    """OpenAI and Anthropic have a finer header than Retry-After, and Gemini says it in the body."""
    delays = [detail.get("retryDelay") for detail in _objects(error.get("details"))]
    for delay in (f"{answer.headers.get('retry-after-ms')}ms", *delays):
        with contextlib.suppress(ValueError):
            return healthkit.Duration(delay or "")
    general = net.judge_status(answer)
    return general.retry_after if general else None
