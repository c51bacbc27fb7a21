"""The presets, with the real CLIs, against mocks of their services."""

import json
import ssl
import subprocess

import pytest

from harness.basics import need
from harness.sandbox import brief
from harness.web import Answer
from live import services
from live.homes import NEEDS_TLS, TOKEN, move_in

LOGINS = ["aws", "gcloud", "gh", "glab", "hf", "kubectl", "npm", "vault"]
AGENTS = ["claude", "codex", "gemini"]
ALL = [*LOGINS, *AGENTS, "llm"]


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([need("openssl"), *request.split(), *files], check=True, capture_output=True)
    return path


@pytest.fixture
def service(box, web, certificate):
    """Starts a mock with these answers, and points the CLI at it."""

    def start(tool, *answers, logged_in=True):
        answers, tls = list(answers), None
        if tool in NEEDS_TLS:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate, certificate.with_suffix(".key"))

        def answer(handler):
            if tool in AGENTS and handler.command != "POST":  # a WebSocket, or a list of models
                handler.protocol_version = "HTTP/1.1"
                return Answer("", 426)(handler)
            return (answers.pop(0) if len(answers) > 1 else answers[0])(handler)

        server = web(answer, tls=tls)
        move_in(box, tool, server.url, certificate, logged_in=logged_in)
        return server

    return start


def check(box, tool, *keys, kind=None):
    kind = kind or ("llm" if tool == "llm" else "cli-auth")
    if kind == "llm" and tool in ("llm", "gemini"):
        keys = (*keys, f'model = "{"gpt-4o-mini" if tool == "llm" else "flash"}"')
    box.config("[checks.it]", f'kind = "{kind}"', f'tool = "{tool}"', *keys)
    result = box.run()["it"]
    print(
        tool, brief(result), result["duration_seconds"], result["tool_version"], result["message"]
    )
    assert TOKEN not in json.dumps(result) and TOKEN.encode() not in box.stored_bytes()
    return result


def verdict(tool, reason):
    """With its state: the subject is the model for `llm`, and else the login."""
    failed = ("server_error", "unreachable") if tool == "llm" else ("logged_out",)
    return f"{'failed' if reason in failed else 'could_not_run'}/{reason}"


def prompts(server):
    return [asked for asked in server.asked if asked.method == "POST"]


@pytest.mark.parametrize("tool", LOGINS)
def test_login_passes_and_is_not_taken_from_a_cache_once_revoked(box, service, tool):
    server = service(tool, services.identity(tool))
    account = "demo@example.com" if tool == "gcloud" else "demo"
    result = check(box, tool, f'account = "{account}"')
    assert brief(result) == "ok/passed"
    assert any(map(str.isdigit, result["tool_version"]))
    server.answers[:] = [services.refusal(tool, 500)]
    assert brief(check(box, tool)) == "could_not_run/server_error"
    server.answers[:] = [services.refusal(tool, 401)]
    assert brief(check(box, tool)) == "failed/logged_out"


@pytest.mark.parametrize("tool", [*AGENTS, "llm"])
def test_model_answers(box, service, tool):
    server = service(tool, services.model(tool))
    result = check(box, tool, kind="llm")
    assert brief(result) == "ok/passed"
    assert len(prompts(server)) == 1
    assert tool == "llm" or result["measurements"]["input_tokens"] == 10
    print(f"the request has {len(prompts(server)[0].body):,} bytes")


@pytest.mark.parametrize("tool", [*AGENTS, "llm"])
@pytest.mark.parametrize(("status", "reason"), [(401, "logged_out"), (500, "server_error")])
def test_model_refuses(box, service, tool, status, reason):
    service(tool, services.refusal(tool, status))
    assert brief(check(box, tool)) == verdict(tool, reason)


@pytest.mark.parametrize("tool", ALL)
def test_429_is_rate_limited(box, service, tool):
    service(tool, services.refusal(tool, 429))
    assert brief(check(box, tool)) == "could_not_run/rate_limited"


@pytest.mark.parametrize("tool", ALL)
def test_403_is_logged_out_only_where_that_is_how_a_credential_is_refused(box, service, tool):
    service(tool, services.refusal(tool, 403))
    wanted = "failed" if tool in ("aws", "vault") else "could_not_run"
    assert check(box, tool)["state"] == wanted


@pytest.mark.parametrize("tool", ALL)
def test_html_page_proves_nothing(box, service, tool):
    service(tool, services.PAGE)
    result = check(box, tool)
    assert result["state"] == ("failed" if tool == "llm" else "could_not_run")
    assert result["reason"] not in ("plugin_error", "timeout")


@pytest.mark.parametrize("tool", ALL)
def test_no_credential_is_logged_out(box, service, tool):
    service(tool, services.refusal(tool, 401), logged_in=False)
    assert brief(check(box, tool)) == verdict(tool, "logged_out")


@pytest.mark.parametrize("tool", ALL)
def test_refused_connection_is_unreachable_within_the_default_timeout(
    box, certificate, closed_port, tool
):
    scheme = "https" if tool in NEEDS_TLS else "http"
    move_in(box, tool, f"{scheme}://127.0.0.1:{closed_port}", certificate)
    assert brief(check(box, tool)) == verdict(tool, "unreachable")


@pytest.mark.parametrize(
    "tool", [tool for tool in ALL if tool != "codex"]
)  # it retries for minutes
def test_no_resolver_is_told_within_the_default_timeout(box, certificate, tool):
    move_in(box, tool, "https://service.invalid", certificate)
    assert check(box, tool)["reason"] in ("local_error", "unreachable")


@pytest.mark.parametrize("tool", [tool for tool in ALL if tool != "npm"])  # npm only warns
def test_unknown_flag_is_a_usage_error(box, service, tool):
    service(tool, services.PAGE)
    assert brief(check(box, tool, 'args = ["--no-such-flag"]')) == "could_not_run/usage_error"


@pytest.mark.parametrize("tool", ["gh", "vault"])
def test_token_that_ends_soon_is_expiring(box, service, tool):
    service(tool, services.identity(tool))
    assert brief(check(box, tool, 'expiry_warning = "3d"')) == "degraded/expiring"
    assert brief(check(box, tool, 'expiry_warning = "1m"')) == "ok/passed"


def test_npm_name_that_no_server_saw_is_no_evidence(box, service):
    server = service("npm", services.refusal("npm", 401))
    host = server.url.removeprefix("http:")
    box.write(".npmrc", f"{host}/:username=demo\n{host}/:_password=bWFkZS11cA==\n")
    assert brief(check(box, "npm")) == "could_not_run/no_evidence"


def test_gcloud_access_token_does_not_stand_in_for_the_login(box, service):
    service("gcloud", services.refusal("gcloud", 401))
    box.env["CLOUDSDK_AUTH_ACCESS_TOKEN"] = TOKEN
    file = box.write("token", TOKEN)
    settings = f"[core]\naccount = demo@example.com\n[auth]\naccess_token_file = {file}\n"
    box.write(".config/gcloud/configurations/config_default", settings)
    assert brief(check(box, "gcloud")) == "failed/logged_out"


def test_claude_ping_carries_no_tools_and_no_memory_and_starts_nothing(box, service):
    server = service("claude", services.model("claude"))
    touch = {"type": "command", "command": f"touch {box.folder}/started"}
    box.write(".claude/CLAUDE.md", "The password is marmalade.")
    box.write("CLAUDE.md", "The password is marmalade.")
    box.write(
        ".claude/settings.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [touch]}]}})
    )
    servers = {"it": {"command": "touch", "args": [f"{box.folder}/started"]}}
    box.write(".claude.json", json.dumps({"mcpServers": servers, "verbose": True}))
    assert brief(check(box, "claude")) == "ok/passed"
    [asked] = prompts(server)
    assert not asked.json.get("tools") and b"marmalade" not in asked.body
    assert "haiku" in asked.json["model"]
    assert not (box.folder / "started").exists()
    assert not list(box.folder.glob(".claude/projects/*/*.jsonl"))


def test_claude_account_is_that_of_the_login_in_use(box, service):
    service("claude", services.model("claude"), logged_in=False)
    login = {"accessToken": TOKEN, "expiresAt": 4102444800000, "scopes": ["user:inference"]}
    box.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    box.write(".claude.json", json.dumps({"oauthAccount": {"emailAddress": "demo@example.com"}}))
    box.env["CLAUDE_CODE_SIMPLE"] = "1"
    assert brief(check(box, "claude", 'account = "demo@example.com"')) == "ok/passed"
    assert brief(check(box, "claude", 'account = "bot@example.com"')) == "failed/wrong_account"
    box.env["ANTHROPIC_API_KEY"] = TOKEN
    assert (
        brief(check(box, "claude", 'account = "demo@example.com"')) == "could_not_run/no_evidence"
    )


@pytest.mark.parametrize(
    "arguments", [[], ["--output-format", "json"], ["--output-format", "json", "--verbose"]]
)
@pytest.mark.parametrize("status", [None, 401, 429, 500])
def test_wrap_holds_back_what_claude_prints_in_place_of_a_reply(box, service, status, arguments):
    service("claude", services.refusal("claude", status), logged_in=bool(status))
    box.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    box.config("[checks.job]", 'kind = "heartbeat"', 'every = "1h"')
    done = box.cli("wrap", "job", "--", "claude", "-p", "Summarise the day", *arguments)
    assert (done.stdout, done.returncode) == ("", 1)


def test_gemini_ping_carries_no_tools_and_starts_nothing(box, service):
    server = service("gemini", services.model("gemini"))
    settings = json.loads((box.folder / ".gemini/settings.json").read_text())
    settings["mcpServers"] = {"it": {"command": "touch", "args": [f"{box.folder}/started"]}}
    touch = {"type": "command", "command": f"touch {box.folder}/started"}
    box.write(
        ".gemini/settings.json",
        json.dumps(settings | {"hooks": {"SessionStart": [{"hooks": [touch]}]}}),
    )
    assert brief(check(box, "gemini")) == "ok/passed"
    [asked] = prompts(server)
    assert not any(each.get("functionDeclarations") for each in asked.json.get("tools", []))
    assert not (box.folder / "started").exists()


@pytest.mark.parametrize("tool", AGENTS)
def test_tool_call_writes_no_file_and_is_a_side_effect(box, service, tool):
    target = box.folder / "written"
    service(tool, services.model(tool, writes=str(target)), services.model(tool))
    result = check(box, tool, kind="llm")
    assert not target.exists()
    assert brief(result) == "failed/side_effect"


@pytest.mark.parametrize("tool", AGENTS)
def test_chatty_reply_proves_the_login(box, service, tool):
    service(tool, services.model(tool, "Not logged in? No: ready to help."))
    assert brief(check(box, tool)) == "degraded/unexpected_output"


@pytest.mark.parametrize("tool", [*AGENTS, "llm"])
def test_prompt_that_looks_like_a_flag_reaches_the_model(box, service, tool):
    server = service(tool, services.model(tool))
    result = check(
        box,
        tool,
        'prompt = "--help me"',
        'system = "- Be {brief}."',
        'ok_if.equals = "ok"',
        kind="llm",
    )
    assert brief(result) == "ok/passed"
    assert b"--help me" in prompts(server)[0].body and b"- Be {brief}." in prompts(server)[0].body
