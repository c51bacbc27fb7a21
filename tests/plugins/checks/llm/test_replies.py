"""What a model says, through each API, plain and streamed."""

import json
import re

import pytest

from harness.basics import LOGIN_NOTICE
from harness.model_apis import APIS, INPUT_TOKENS, OUTPUT_TOKENS, Turn, answer, documents, frames
from harness.web import Answer

every_way = pytest.mark.parametrize(("api", "stream"), [(a, s) for a in APIS for s in (0, 1)])


def verdict(result):
    return f"{result.state}/{result.reason}"


@every_way
def test_one_word_passes_with_its_measurements(ask, api, stream):
    result = ask(api, answer(api, Turn(thinking="easy"), stream), stream=stream)
    measured = dict(result.measurements)
    assert verdict(result) == "ok/passed"
    assert (0 < measured.pop("first_token_seconds", 0) <= result.duration_seconds) == bool(stream)
    assert measured == {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}


@every_way
@pytest.mark.parametrize(
    ("turn", "expected", "says"),
    [
        (Turn("No.", thinking="ok"), "failed/unexpected_output", '"No."'),
        (Turn(""), "failed/unexpected_output", "no text"),
        (Turn("", thinking="ok", stop="cap"), "could_not_run/token_limit", "raise max_tokens"),
        (Turn("<think>ok, so", stop="cap"), "could_not_run/token_limit", "raise max_tokens"),
        (Turn("Well, I", stop="cap"), "failed/unexpected_output", "cut off at max_tokens"),
        (Turn("ok", stop="cap"), "ok/passed", ""),
        (Turn("ok", tool="write_file"), "failed/side_effect", "write_file"),
    ],
    ids=["thought", "empty", "cap", "inline-cap", "long", "just-enough", "tool"],
)
def test_only_visible_text_without_a_tool_call_counts(ask, api, stream, turn, expected, says):
    result = ask(api, answer(api, turn, stream), stream=stream, ok_if={"contains": "ok"})
    assert verdict(result) == expected
    assert says in result.message


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", [api for api in APIS if api != "ollama"])
def test_filtered_reply_fails_even_if_its_text_would_pass(ask, api, stream):
    result = ask(api, answer(api, Turn(stop="filter"), stream), stream=stream)
    assert verdict(result) == "failed/unexpected_output"
    assert "refused" in result.message


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("openai", {"choices": [{"message": {"content": None, "refusal": "Not ok with me"}}]}),
        (
            "openai-responses",
            {
                "output": [
                    {"type": "message", "content": [{"type": "refusal", "refusal": "Not ok"}]}
                ]
            },
        ),
        ("gemini", {"promptFeedback": {"blockReason": "Not ok"}}),
    ],
)
def test_refusal_is_quoted_but_is_no_reply(ask, api, body):
    result = ask(api, Answer(body), ok_if={"contains": "ok"})
    assert verdict(result) == "failed/unexpected_output"
    assert re.search('refused.*"Not ok', result.message)


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        *((text, True) for text in ("OK", " Ok.\n", "ok!!", "ok。", "ok\r\n")),
        *((text, False) for text in ("not ok", "okay", "ok ok", "ok\nI also tidied up.", "ok 1")),
        ("<think>a\nb</think>\n\nok", True),
        ("<thinking>a</thinking>ok<think>b</think>", True),
        ("the template opened the tag\n</think>\nok", True),
        ("<think>ok</think>", False),
        ("<think>ok", False),
    ],
)
def test_default_rule_takes_the_one_word_after_thinking(ask, text, passes):
    result = ask("openai", answer("openai", Turn(text)))
    assert bool(result) == passes
    assert passes or result.message.endswith("ok_if wants the one word ok")


def test_notice_in_place_of_a_reply_is_named_but_a_mention_is_only_a_wrong_reply(ask):
    mention = Turn("I cannot help with unauthorized access, or say if a rate limit exceeded.")
    assert verdict(ask("openai", answer("openai", mention))) == "failed/unexpected_output"
    assert ask("openai", answer("openai", Turn(LOGIN_NOTICE))).reason == "logged_out"


def test_nonce_is_fresh_in_each_run_and_stays_out_of_the_message(ask):
    def echo(handler):
        answer("openai", Turn(handler.asked.json["messages"][-1]["content"]))(handler)

    keys = {"prompt": "{nonce}", "ok_if": {"equals": "{nonce}"}}
    first = ask("openai", echo, **keys)
    nonce = ask.server.asked[0].json["messages"][-1]["content"]
    assert first and re.fullmatch("[0-9a-f]{8}", nonce)
    assert ask("openai", echo, **keys).message == first.message
    cached = ask("openai", answer("openai", Turn(nonce)), **keys)
    assert verdict(cached) == "failed/unexpected_output"
    chatty = ask("openai", echo, **keys | {"prompt": "Say {nonce}"})
    assert chatty.message == 'the model replied "Say {nonce}"; ok_if wants equals = "{nonce}"'


def test_rule_on_a_nonce_that_is_never_sent_is_refused_before_the_paid_call(ask):
    result = ask("openai", ok_if={"contains": "{nonce}"})
    assert (verdict(result), ask.server.asked) == ("could_not_run/usage_error", [])


@pytest.mark.parametrize(
    ("text", "passes"),
    [('{"city": "Oslo"}', True), ('{"city": 5}', False), ('```\n{"city": "Oslo"}\n```', False)],
)
def test_json_reply_is_held_to_a_schema(ask, text, passes):
    schema = {"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}}}
    reply = answer("anthropic", Turn(text), stream=True)
    result = ask("anthropic", reply, stream=True, ok_if={"json_schema": schema})
    assert verdict(result) == ("ok/passed" if passes else "failed/unexpected_output")


def test_rules_on_measurements_and_headers_lower_only_a_right_reply(ask):
    wordy = {"degraded_if": {"above": {"input_tokens": 5}}}
    assert ask("openai", answer("openai", Turn()), **wordy).state == "degraded"
    assert ask("openai", answer("openai", Turn("no")), **wordy).state == "failed"
    late = {"degraded_if": {"above": {"first_token_seconds": 2}}}
    assert ask("openai", answer("openai", Turn()), **late).reason == "no_evidence"
    last_one = Answer(documents("openai", Turn())[0], headers={"X-Left": "0"})
    assert ask("openai", last_one, degraded_if={"header": {"x-left": "^0$"}}).state == "degraded"


@pytest.mark.parametrize("api", APIS)
def test_events_without_a_token_do_not_count_as_the_first_token(ask, api):
    silent = answer(api, Turn(""), stream=True)
    result = ask(api, silent, stream=True, failed_if={"equals": ""})
    assert set(result.measurements) == {"input_tokens", "output_tokens"}


@pytest.mark.parametrize("api", APIS)
def test_reply_counts_at_its_last_event_though_the_connection_stays_open(ask, api):
    def linger(handler):
        Answer("".join(frames(api, Turn())), headers={"Content-Length": 10**6})(handler)
        handler.server.closing.wait()

    assert ask(api, linger, stream=True)


def test_dialects_of_compatible_servers_are_read(ask):
    content = [{"type": "thinking", "thinking": [{"text": "no"}]}, {"type": "text", "text": "ok"}]
    message = {"content": content, "tool_calls": [], "refusal": None, "function_call": None}
    usage = {"prompt_tokens": None, "completion_tokens": "4", "cost": 0.25}
    body = {"error": None, "choices": [{"message": message, "score": float("nan")}], "usage": usage}
    result = ask("openai", Answer("\ufeff" + json.dumps(body)))
    assert (verdict(result), result.measurements) == ("ok/passed", {"cost_usd": 0.25})


def test_cached_tokens_count_as_input(ask):
    body = documents("anthropic", Turn())[0]
    body["usage"] |= {"cache_read_input_tokens": 100, "cache_creation_input_tokens": None}
    assert ask("anthropic", Answer(body)).measurements["input_tokens"] == INPUT_TOKENS + 100
