"""How a reply ended, and which model gave it."""

import pytest

from harness.model_apis import APIS, Turn, answer, documents, frame, frames
from harness.web import Answer

PARSER = {"Content-Type": "text/event-stream"}


def verdict(result):
    return f"{result.state}/{result.reason}"


def ending(api, reason):
    body, _ = documents(api, Turn())
    holder, key = {
        "openai": (body.get("choices", [{}])[0], "finish_reason"),
        "anthropic": (body, "stop_reason"),
        "ollama": (body, "done_reason"),
    }[api]
    holder[key] = reason
    return Answer(body)


@pytest.mark.parametrize(
    ("api", "reason", "want"),
    [
        ("openai", "eos", "ok/passed"),
        ("openai", "aborted", "failed/incomplete_reply"),
        ("openai", "something_new", "could_not_run/no_evidence"),
        ("anthropic", "schema_enforcement_failed", "failed/unexpected_output"),
        ("ollama", "something_new", "could_not_run/no_evidence"),
    ],
)
def test_only_a_clean_stop_passes(ask, api, reason, want):
    assert verdict(ask(api, ending(api, reason))) == want


@pytest.mark.parametrize("stream", [False, True])
def test_commentary_is_not_the_answer(ask, stream):
    body, events = documents("openai-responses", Turn())
    part = {"type": "output_text", "text": "Let me see."}
    aside = {"type": "message", "phase": "commentary", "content": [part]}
    first = [
        {"type": "response.output_item.added", "item": aside},
        {"type": "response.output_text.delta", "delta": part["text"]},
        {"type": "response.output_item.added", "item": body["output"][0]},
    ]
    text = "".join(frame("openai-responses", event) for event in (*first, *events))
    whole = body | {"output": [aside, *body["output"]]}
    assert ask("openai-responses", Answer(text if stream else whole), stream=stream)


def test_cause_of_a_failed_response_may_come_in_the_next_event(ask):
    failed = {"type": "response.failed", "response": {"error": None}}
    cause = {"type": "error", "error": {"code": "insufficient_quota"}}
    for events, reason in (([failed, cause], "out_of_credit"), ([failed], "server_error")):
        text = "".join(frame("openai-responses", event) for event in events)
        assert ask("openai-responses", Answer(text), stream=True).reason == reason


def test_stream_that_was_not_asked_for_is_read(ask):
    assert ask("openai", Answer("".join(frames("openai", Turn())), headers=PARSER))
    assert ask.server.asked[0].json["stream"] is False


@pytest.mark.parametrize("api", APIS)
def test_such_a_stream_is_read_in_each_format_and_under_a_wrong_content_type(ask, api):
    label = "application/x-ndjson" if api == "ollama" else "application/json"
    assert ask(api, Answer("".join(frames(api, Turn())), headers={"Content-Type": label}))


@pytest.mark.parametrize(
    ("status", "error", "reason", "says"),
    [
        (400, {"type": "authentication_error", "message": "Budget exceeded"}, "out_of_credit", ""),
        (403, {"message": "Key is over its rate limit"}, "rate_limited", ""),
        (400, {"message": "max_tokens was reached"}, "token_limit", "raise max_tokens"),
        (404, {"message": "The model `x` does not exist"}, "usage_error", "set the key model"),
        (408, {"message": "late"}, "timeout", ""),
        (400, {"message": "Kasse leer"}, "out_of_credit", "Kasse leer"),
    ],
)
def test_error_is_named_by_its_body(ask, status, error, reason, says):
    notices = {"out_of_credit": ["^Kasse"]}
    result = ask("openai", Answer({"error": error}, status=status), notices=notices)
    assert (result.reason, says in result.message) == (reason, True)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_model_that_answered_is_named_and_held_to_the_whole_pattern(ask, api, stream):
    def run(pattern):
        return ask(api, answer(api, Turn(), stream), stream=stream, expect_model=pattern)

    assert run("tiny|sm.ll").tool_version == "small"
    assert [verdict(run(each)) for each in ("small", "sma")] == ["ok/passed", "failed/wrong_model"]


def test_answer_without_a_models_name_is_no_evidence_but_a_wrong_one_has_failed(ask):
    for text, reason in (("ok", "no_evidence"), ("no", "unexpected_output")):
        body = documents("openai", Turn(text))[0] | {"model": None}
        assert ask("openai", Answer(body), expect_model="small").reason == reason


def test_reasoning_tags_are_thinking(ask):
    assert ask("openai", answer("openai", Turn("<reasoning>Short.</reasoning>ok")))
