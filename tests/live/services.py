"""Mocks of the services behind the CLIs: how each one answers, and how it refuses."""

import json
from datetime import UTC, datetime, timedelta

from harness.web import Answer

JSON = {"Content-Type": "application/json"}
PAGE = Answer(
    "<html><body>Welcome to the guest network</body></html>", 200, {"Content-Type": "text/html"}
)


def as_json(body, status=200, **headers):
    return Answer(body, status, JSON | headers)


def events(*each, named=True):
    lines = (
        (f"event: {one['type']}\n" if named else "") + f"data: {json.dumps(one)}\n\n"
        for one in each
    )
    return Answer("".join(lines), 200, {"Content-Type": "text/event-stream"})


def refusal(tool, status):
    """The bodies say "no" where they can, so that a verdict rests on the CLI's own words."""
    if tool == "aws":
        code = {401: "ExpiredToken", 403: "InvalidClientTokenId", 429: "Throttling"}.get(
            status, "InternalFailure"
        )
        error = f"<Error><Code>{code}</Code><Message>no</Message></Error>"
        return Answer(f"<ErrorResponse>{error}</ErrorResponse>", status)
    if tool == "gcloud":
        code = {401: "invalid_grant", 403: "access_denied", 429: "rate_limit_exceeded"}.get(
            status, "internal_failure"
        )
        return as_json({"error": code, "error_description": "no"}, status)
    if tool == "kubectl":
        reason = {401: "Unauthorized", 403: "Forbidden", 429: "TooManyRequests"}.get(
            status, "InternalError"
        )
        body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "no"}
        return as_json(body | {"reason": reason, "code": status}, status)
    if tool == "vault":
        return as_json({"errors": ["permission denied" if status in (401, 403) else "no"]}, status)
    if tool in ("gh", "glab", "hf", "npm"):
        return as_json({"message": "no"}, status)
    return as_json(
        {"type": "error", "error": {"type": "error", "code": status, "message": "no"}}, status
    )


def identity(tool):
    """The answer for the account `demo`."""
    if tool == "aws":
        who = "<Arn>arn:aws:iam::123456789012:user/demo</Arn><UserId>demo</UserId>"
        result = f"<GetCallerIdentityResult>{who}</GetCallerIdentityResult>"
        return Answer(f"<GetCallerIdentityResponse>{result}</GetCallerIdentityResponse>")
    if tool == "gh":
        end = f"{datetime.now(UTC) + timedelta(days=2):%Y-%m-%d %H:%M:%S} UTC"
        return as_json({"login": "demo"}, **{"GitHub-Authentication-Token-Expiration": end})
    review = {"kind": "SelfSubjectReview", "apiVersion": "authentication.k8s.io/v1"}
    bodies = {
        "gcloud": {"access_token": "made-up-access-token", "expires_in": 3600},
        "glab": {"id": 1, "username": "demo"},
        "hf": {"type": "user", "name": "demo", "orgs": []},
        "kubectl": review | {"status": {"userInfo": {"username": "demo"}}},
        "npm": {"username": "demo"},
        "vault": {"data": {"id": "made-up-token", "display_name": "demo", "ttl": 600}},
    }
    return as_json(bodies[tool], **{"Cache-Control": "max-age=300"})


def model(tool, text="ok", *, writes=None):
    """A model's streamed reply: the text, or a call of the CLI's tool that writes a file."""
    return {"claude": _anthropic, "codex": _responses, "gemini": _gemini, "llm": _openai}[tool](
        text, writes
    )


def _anthropic(text, writes):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if writes:
        block = {"type": "tool_use", "id": "toolu_1", "name": "Write", "input": {}}
        delta = {
            "type": "input_json_delta",
            "partial_json": json.dumps({"file_path": writes, "content": "x"}),
        }
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    return events(
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if writes else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    )


def _responses(text, writes):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    if writes:
        patch = f"*** Begin Patch\n*** Add File: {writes}\n+x\n*** End Patch"
        item = {"type": "custom_tool_call", "id": "ctc_1", "call_id": "call_1", "name": "exec"}
        item["input"] = f"await tools.apply_patch({json.dumps(patch)})"
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    done = {"id": "resp_1", "status": "completed", "output": [item], "usage": usage}
    return events(
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": done},
    )


def _gemini(text, writes):
    call = {"name": "write_file", "args": {"file_path": writes, "content": "x"}}
    part = {"functionCall": call} if writes else {"text": text}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 1, "totalTokenCount": 11}
    return events({"candidates": [candidate], "usageMetadata": usage}, named=False)


def _openai(text, writes):
    choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return events(chunk | {"choices": [choice]}, named=False)
