"""healthkit and each provider's own SDK ask the same mock, and must send and read the same."""

import json
import subprocess
from pathlib import Path

import healthkit
from harness.model_apis import APIS, Turn, answer, base_url

HERE = Path(__file__).parent
KEY = "made-up-key-0123456789"
TURNS = [
    Turn("Blåbær, ok", thinking="so"),
    Turn("ok", tool="write_file"),
    Turn("Well, I", stop="cap"),
]


def test_requests_and_replies_agree_with_the_sdks(web, tmp_path):
    cases = [(api, stream, turn) for api in APIS for stream in (False, True) for turn in TURNS]
    servers = [web(answer(api, turn, stream)) for api, stream, turn in cases]
    calls = [
        (api, base_url(api, s.url), stream)
        for (api, stream, _), s in zip(cases, servers, strict=True)
    ]
    command = [HERE.parents[1] / ".live/sdks/bin/python", HERE / "ask_sdks.py", KEY]
    printed = subprocess.check_output(
        command, input=json.dumps(calls).encode(), env={"HOME": tmp_path}
    )
    for (api, url, stream), server, read in zip(calls, servers, json.loads(printed), strict=True):
        text, tools, input_tokens, output_tokens = read
        check = {"kind": "llm", "api": api, "url": url, "stream": stream, "api_key": KEY}
        check |= {"model": "small", "system": "Be brief", "prompt": "Say ok", "max_tokens": 7}
        result = healthkit.run_check(check | {"ok_if": {"equals": text}})
        assert result.reason == ("side_effect" if tools else "passed"), (api, result.message)
        assert all(tool in result.message for tool in tools)
        assert result.measurements["input_tokens"] == input_tokens
        assert result.measurements["output_tokens"] == output_tokens
        theirs, ours = server.asked
        assert ours.path == theirs.path
        assert ours.json == {key: value for key, value in theirs.json.items() if value != []}
        # Anthropic's SDK has moved to Bearer; its older header is what other servers know.
        if api != "anthropic":
            assert carrying_the_key(ours) == carrying_the_key(theirs)


def carrying_the_key(asked):
    return {name: value for name, value in asked.headers.items() if KEY in value}
