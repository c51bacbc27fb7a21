"""A real Ollama with a small model, asked through each API that it speaks."""

import subprocess
from pathlib import Path

import pytest

import healthkit
from harness.basics import accepts, eventually, unused_port
from harness.model_apis import base_url

LIVE = Path(__file__).parents[2] / ".live"
SPOKEN = ["ollama", "openai", "openai-responses", "anthropic"]
CAP = 6

pytestmark = pytest.mark.timeout(900)
every_way = pytest.mark.parametrize(("api", "stream"), [(a, s) for a in SPOKEN for s in (0, 1)])


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("ollama"), unused_port()
    ollama = LIVE / "ollama/bin/ollama"
    env = {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_MODELS"] = str(LIVE / "ollama-models")
    # Without sampling, the model says the same each time.
    settings = {"temperature": 0, "num_thread": 1, "num_ctx": 512}
    lines = [f"FROM {LIVE / 'smollm'}", *(f"PARAMETER {k} {v}" for k, v in settings.items())]
    (home / "Modelfile").write_text("\n".join(lines))
    with (
        open(home / "log", "wb") as log,
        subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log) as server,
    ):
        try:
            eventually(lambda: accepts(port))
            if subprocess.run([ollama, "show", "small"], env=env, capture_output=True).returncode:
                subprocess.run([ollama, "create", "small"], env=env, cwd=home, check=True)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def ask(origin, api, stream, **keys):
    check = {"kind": "llm", "api": api, "url": base_url(api, origin), "stream": stream}
    return healthkit.run_check(check | {"model": "small", "max_tokens": CAP, "timeout": 300} | keys)


@every_way
def test_real_reply_passes_its_rule_and_is_measured(origin, api, stream):
    prompts = {"system": "Be brief.", "prompt": "What is the capital of France?"}
    result = ask(origin, api, stream, **prompts, max_tokens=12, ok_if={"contains": "Paris"})
    assert result, result.message
    assert result.measurements["input_tokens"] > 10
    assert 1 <= result.measurements["output_tokens"] <= 12
    assert ("first_token_seconds" in result.measurements) == bool(stream)


@every_way
def test_real_chatty_reply_fails_and_stops_at_the_cap(origin, api, stream):
    result = ask(origin, api, stream, prompt="Tell me a long story.")
    assert (result.state, result.reason) == ("failed", "unexpected_output"), result.message
    assert result.measurements["output_tokens"] == CAP


@every_way
def test_unknown_model_is_a_usage_error(origin, api, stream):
    result = ask(origin, api, stream, model="absent")
    assert (result.state, result.reason) == ("could_not_run", "usage_error"), result.message
    assert "absent" in result.message


def test_json_reply_fits_the_schema_that_it_was_asked_for(origin):
    fields = {"wet": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": ["wet"]}
    keys = {"prompt": "Is water wet?", "extra_body": {"format": schema}, "max_tokens": 24}
    result = ask(origin, "ollama", False, **keys, ok_if={"json_schema": schema})
    assert result, result.message


def test_api_that_it_does_not_speak_is_a_usage_error(origin):
    assert ask(origin, "gemini", False).reason == "usage_error"
