"""Answers that are no reply: errors, streams that break off, and junk."""

import time

import pytest

from harness.model_apis import APIS, Turn, answer, documents, frame, frames
from harness.web import Answer

QUOTA = "You exceeded your current quota, please check your plan and billing details."
EACH_MINUTE = {"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}
PAGE = "<!doctype html>\n<html>\n\n<body>ok</body></html>\n"


def verdict(result):
    return f"{result.state}/{result.reason}"


def error(**fields):
    return {"error": fields}


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (401, error(code="invalid_api_key"), "logged_out"),
        (401, PAGE, "logged_out"),
        (403, error(type="permission_error"), "logged_out"),
        (400, [error(details=[{"reason": "API_KEY_INVALID"}])], "logged_out"),
        (400, {"error": "Incorrect API key provided"}, "logged_out"),
        (400, {"error": {"message": "API_KEY_INVALID"}}, "logged_out"),
        (403, "", "logged_out"),
        (403, PAGE, "bad_status"),
        (429, {"error": {"message": "enforced_spend_limit_reached"}}, "out_of_credit"),
        (200, error(code="429"), "rate_limited"),
        (403, error(code="unsupported_country_region_territory"), "bad_status"),
        (403, error(code="model_not_found"), "usage_error"),
        (404, {"error": "model not found"}, "usage_error"),
        (422, {"detail": [{"msg": "field required"}]}, "usage_error"),
        (402, "", "out_of_credit"),
        (429, error(type="insufficient_quota"), "out_of_credit"),
        (429, error(code="project_spend_limit_exceeded"), "out_of_credit"),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), "out_of_credit"),
        (429, error(message=QUOTA), "out_of_credit"),
        (400, error(message="Your credit balance is too low"), "out_of_credit"),
        (400, error(message="You have reached your specified API usage limits"), "out_of_credit"),
        (429, error(message=QUOTA, details=[EACH_MINUTE]), "rate_limited"),
        (429, error(message="Rate limit reached. For more, see /billing"), "rate_limited"),
        (429, PAGE, "rate_limited"),
        (500, error(message="cannot look up the credit balance"), "server_error"),
        (529, error(type="overloaded_error"), "server_error"),
        (502, PAGE, "server_error"),
        (500, documents("openai", Turn())[0], "server_error"),
        (200, {"error": "no such route"}, "server_error"),
        (200, error(code=429), "rate_limited"),
        (200, error(code="insufficient_quota"), "out_of_credit"),
        (200, {"object": "error", "code": 400}, "usage_error"),
        (
            200,
            {"choices": [{"message": {"content": "ok"}, "finish_reason": "error"}]},
            "server_error",
        ),
    ],
)
def test_error_gets_its_reason_from_status_and_body(ask, status, body, reason):
    state = "failed" if reason == "server_error" else "could_not_run"
    assert verdict(ask("openai", Answer(body, status))) == f"{state}/{reason}"


def test_status_speaks_when_the_body_of_an_error_is_too_large(ask):
    assert ask("openai", Answer("x" * 5000, 429), max_output=1000).reason == "rate_limited"


def test_key_that_a_server_echoes_is_masked_even_where_the_quote_ends(ask):
    key = "made-up-key-0123456789"
    result = ask("openai", Answer(error(message="x " * 95 + key), 401), api_key=key)
    assert "***" in result.message and "made-up" not in result.message


def test_redirect_is_not_followed_with_the_key(ask, web):
    elsewhere = web(answer("openai", Turn()))
    result = ask("openai", Answer("", 307, {"Location": elsewhere.url}), api_key="made-up-key")
    assert (verdict(result), elsewhere.asked) == ("could_not_run/bad_status", [])


def test_refused_connection_fails(ask, closed_port):
    assert verdict(ask("ollama", url=f"http://127.0.0.1:{closed_port}")) == "failed/unreachable"


@pytest.mark.parametrize(
    "throttle",
    [
        lambda seconds: Answer("", 429, {"Retry-After": seconds}),
        lambda seconds: Answer(error(details=[{"retryDelay": f"{seconds}s"}]), 429),
    ],
    ids=["header", "body"],
)
def test_retry_waits_as_long_as_the_server_asks_or_is_not_made(ask, throttle):
    keys = {"retries": 1, "retry_wait": "1ms"}
    started = time.monotonic()
    result = ask("gemini", throttle(0.3), answer("gemini", Turn()), **keys)
    assert (verdict(result), result.attempts) == ("ok/passed", 2)
    assert time.monotonic() - started >= 0.3
    result = ask("gemini", throttle(3600), answer("gemini", Turn()), **keys)
    assert (result.reason, result.attempts) == ("rate_limited", 1)


@pytest.mark.parametrize("api", APIS)
def test_stream_that_is_cut_anywhere_is_incomplete(ask, api):
    pieces = frames(api, Turn())
    for count, piece in enumerate(pieces):
        for tail in ("", piece[: 3 if count else 6], piece[:-4]):
            result = ask(api, Answer("".join(pieces[:count]) + tail), stream=True)
            assert verdict(result) == "failed/incomplete_reply", (count, tail)
    assert ask(api, Answer("".join(pieces).rstrip()), stream=True)


def test_done_without_a_finish_reason_is_incomplete(ask):
    pieces = frames("openai", Turn())
    cut = Answer("".join(pieces[:3] + pieces[-1:]))
    assert verdict(ask("openai", cut, stream=True)) == "failed/incomplete_reply"


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("ollama", {"message": {"content": "ok"}, "done": False}),
        ("openai-responses", documents("openai-responses", Turn())[0] | {"status": "in_progress"}),
        ("openai", {"choices": [{"message": {"content": "ok"}, "finish_reason": "abort"}]}),
    ],
)
def test_plain_reply_that_says_it_is_unfinished_is_incomplete(ask, api, body):
    assert verdict(ask(api, Answer(body))) == "failed/incomplete_reply"


@pytest.mark.parametrize(
    ("api", "last", "reason"),
    [
        ("openai", error(code=502, message="gone"), "server_error"),
        ("openai", "event: error\ndata: gone\n\n", "server_error"),
        ("openai-responses", {"type": "error", "code": "x", "message": "gone"}, "server_error"),
        (
            "openai-responses",
            {
                "type": "response.failed",
                "response": error(code="rate_limit_exceeded", message="gone"),
            },
            "rate_limited",
        ),
        ("anthropic", {"type": "error"} | error(type="api_error", message="gone"), "server_error"),
        ("anthropic", error(type="billing_error", message="gone"), "out_of_credit"),
        ("ollama", {"error": "gone"}, "server_error"),
        ("gemini", '{\n "error": {"code": 429, "message": "gone"}\n}\n', "rate_limited"),
    ],
)
def test_error_in_a_stream_overrules_the_text_before_it(ask, api, last, reason):
    last = last if isinstance(last, str) else frame(api, last)
    result = ask(api, Answer("".join(frames(api, Turn())[:-1]) + last), stream=True)
    assert result.reason == reason
    assert '"gone"' in result.message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_web_page_is_named(ask, api, stream):
    result = ask(api, Answer(PAGE), stream=stream)
    assert verdict(result) == "failed/unexpected_output"
    assert "a web page" in result.message


@pytest.mark.parametrize("api", APIS)
def test_body_that_is_not_a_reply_is_unexpected(ask, api):
    another_api = documents(APIS[APIS.index(api) - 1], Turn())[0]
    for body in ("", "ok", '"ok"', "null", "[]", "{}", '{"a": ', "[" * 10**5, b"\xff", another_api):
        assert verdict(ask(api, Answer(body))) == "failed/unexpected_output", body


def test_broken_event_spoils_a_stream_that_goes_on(ask):
    broken = Answer('data: {"choices": [\n\n' + "".join(frames("openai", Turn())))
    result = ask("openai", broken, stream=True)
    assert verdict(result) == "failed/unexpected_output"
    assert "not JSON" in result.message


def endless(piece, pause):
    def send(handler):
        handler.send_response(200)
        handler.end_headers()
        while not handler.server.closing.wait(pause):
            handler.wfile.write(piece.encode())

    return send


@pytest.mark.parametrize("api", APIS)
def test_endless_stream_ends_at_max_output(ask, api):
    for piece in (frames(api, Turn())[0] * 50, "x" * 5000):
        result = ask(api, endless(piece, 0), stream=True, max_output="64KiB")
        assert verdict(result) == "could_not_run/output_too_large"


def test_stream_that_only_keeps_alive_times_out(ask):
    result = ask("openai", endless(": wait\n\n", 0.05), stream=True, timeout="3s")
    assert verdict(result) == "failed/timeout"
