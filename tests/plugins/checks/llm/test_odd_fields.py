"""Each field of each answer is given each odd value. Anything but a `Fault` is a `plugin_error`."""

import asyncio
import contextlib
import json

import pytest

import healthkit
from harness.model_apis import APIS, Turn, documents, frame
from healthkit_plugins.checks.llm import apis
from healthkit_plugins.checks.llm.errors import why_no_reply
from healthkit_plugins.checks.llm.options import Options
from healthkit_plugins.checks.llm.reader import Reader

ODD = [None, True, -1, 10**400, float("inf"), "", "\ud800", [], [None], {}, {"\ud800": [{}]}]


def spoiled(value):
    """Copies of a JSON value with one part replaced, or left out."""
    yield from ODD
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: odd} for odd in spoiled(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], odd, *value[index + 1 :]] for odd in spoiled(item))


class Received:
    """A response whose body is already there."""

    def __init__(self, text):
        self.headers = {}
        self.body = text.encode(errors="backslashreplace")

    async def text(self):
        return self.body.decode()

    async def chunks(self):
        yield self.body


@pytest.mark.parametrize("api", APIS)
def test_odd_field_gives_a_sound_completion_or_a_fault(api):
    body, events = documents(api, Turn(thinking="so", tool="write"))
    cases = [(Reader.read_body, json.dumps(each)) for each in spoiled(body)]
    cases += [(Reader.read_stream, frame(api, odd)) for each in events for odd in spoiled(each)]

    async def read_all():
        for read, text in cases:
            reader = Reader(apis.load(api))
            with contextlib.suppress(healthkit.Fault):
                await read(reader, Received(text))
            completion = reader.completion
            assert all(
                isinstance(t, str)
                for t in (*completion.pieces, *completion.tools, completion.refusal)
            )
            assert all(0 <= number < 1e17 for number in completion.measurements.values()), text

    asyncio.run(read_all())


def test_odd_field_in_an_error_leaves_the_status_to_speak():
    check, options = healthkit.Check(name="", kind="", folder=None), Options(api="openai")
    details = [{"retryDelay": "1s", "reason": "r", "violations": [{"quotaId": "q"}]}]
    for body in spoiled({"error": {"code": 429, "type": "t", "message": "m", "details": details}}):
        fault = why_no_reply(
            check, options, healthkit.Output(json.dumps(body), status=429), apis.Completion()
        )
        assert (fault.reason, fault.retry_after in (None, 1)) == ("rate_limited", True), body
    for error in spoiled({"code": 500, "message": "m"}):
        if isinstance(error, dict):
            fault = why_no_reply(check, options, healthkit.Output(), apis.Completion(error=error))
            assert fault.reason == "server_error"
