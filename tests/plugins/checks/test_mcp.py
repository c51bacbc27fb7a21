import json
import socket
import sys

import pytest

import healthkit
from harness.basics import HELP_DUMP, LOGIN_NOTICE, eventually, is_alive
from harness.mcp_sdks import CHECKS, assert_judged_rightly
from harness.sandbox import brief
from harness.web import Answer
from healthkit import Output, testing
from healthkit_plugins.checks import mcp
from healthkit_plugins.checks.mcp.stdio import Stdio

pytestmark = pytest.mark.usefixtures("here")

OK, WRONG, ERROR = "ok/passed", "failed/unexpected_output", "failed/server_error"
MISTAKE = "could_not_run/usage_error"
TOOLS = {"capabilities": {"tools": {}}}
OLD = {"initialize": {"protocolVersion": "2025-03-26", "serverInfo": {"name": "a"}, **TOOLS}}
LAST_OLD = {"initialize": {"protocolVersion": "2025-11-25", **TOOLS}}
NEW = {"server/discover": {"supportedVersions": ["2026-07-28"], **TOOLS}}
SCHEMA = {"properties": {"n": {"type": "integer"}, "zone": {"x-mcp-header": "Zone"}}}
LIST = {"tools/list": {"tools": [{"name": "add", "inputSchema": SCHEMA}]}}
CALL = {"call": {"tool": "add", "arguments": {"n": 1}}}


@pytest.mark.parametrize(
    ("transport", "checks"), [("stdio", CHECKS[:1]), ("streamable-http", CHECKS)]
)
def test_a_server_of_the_current_sdk_is_judged_rightly(box, transport, checks):
    assert_judged_rightly(box, sys.executable, transport, checks)


def error(code, **data):
    return {"error": {"code": code, "message": "no", "data": data}}


def text(words, **more):
    return {"tools/call": {"content": [{"type": "text", "text": words}], **more}}


def reply_to(request, results):
    """A result is a value, an `error`, None for silence, or a function of the request."""
    if "method" not in request or "id" not in request:
        return None
    result = results.get(request["method"], error(-32601))
    result = result(request) if callable(result) else result
    if result is None:
        return None
    body = result if "error" in result else {"result": result}
    return {"jsonrpc": "2.0", "id": request["id"], **body}


def ask(results, before="", heard=None, **keys):
    """A scripted server on stdio, which prints `before` ahead of each reply."""

    def answer(line):
        (heard if heard is not None else []).append(json.loads(line))
        reply = reply_to(json.loads(line), results)
        return reply and Output(f"{before}{json.dumps(reply)}\r\n", LOGIN_NOTICE)

    check = {"kind": "mcp", "command": ["server"], "timeout": 60, **keys}
    return brief(
        testing.run_check(check, plugins={"mcp": mcp}, commands={"server": answer}).as_dict()
    )


def pages(*cursors):
    def page(request):
        number = [None, *cursors].index(request["params"].get("cursor"))
        return {"tools": [{"name": f"t{number}"}], "nextCursor": [*cursors, None][number]}

    return {"tools/list": page}


@pytest.mark.parametrize("opening", [OLD, NEW], ids=["old", "new"])
@pytest.mark.parametrize(
    ("results", "keys", "want"),
    [
        (pages("", "b"), {"tools": ["t0", "t2"], "ok_if": {"line": "t1"}}, OK),
        (pages("a", "a"), {}, WRONG),
        ({"tools/list": {"tools": "none"}}, {}, WRONG),
        ({"tools/list": error(-32603)}, {}, ERROR),
        ({}, {"call": {"tool": "other"}}, WRONG),
        (text("3"), {**CALL, "ok_if": {"equals": "4"}}, WRONG),
        (text("3", isError=True), {**CALL, "ok_if": {"equals": "3"}}, ERROR),
        (text("3", isError=True), {"call": {"tool": "add", "arguments": {"n": "x"}}}, MISTAKE),
        (text(LOGIN_NOTICE), CALL, "could_not_run/logged_out"),
        ({"tools/call": error(-32602)}, CALL, MISTAKE),
        ({"tools/call": {}}, CALL, WRONG),
        (text("queued", resultType="task"), CALL, "could_not_run/no_evidence"),
        ({"tools/list": {"error": {"message": LOGIN_NOTICE}}}, {}, "could_not_run/logged_out"),
        ({"tools/call": {"structuredContent": {"n": 2}}}, {**CALL, "ok_if": {"json": "n"}}, OK),
        ({"tools/call": {"resultType": "input_required"}}, CALL, "could_not_run/no_evidence"),
    ],
)
def test_what_a_server_answers_is_judged(opening, results, keys, want):
    assert ask(opening | LIST | results, **keys) == want


@pytest.mark.parametrize(
    ("results", "want"),
    [
        (OLD | {"server/discover": None}, OK),
        (OLD | {"server/discover": {}}, OK),
        (OLD | {"server/discover": error(-32022, supported=["2025-03-26"])}, OK),
        ({"server/discover": error(-32022, supported=["2099-01-01"])}, MISTAKE),
        ({"initialize": {"capabilities": {}}}, WRONG),
        ({}, ERROR),
    ],
)
def test_the_revision_is_found_out(monkeypatch, results, want):
    monkeypatch.setattr(Stdio, "discover_timeout", 0.01)
    assert ask(LIST | results) == want


def test_a_slow_start_is_not_taken_for_an_older_server(box, monkeypatch):
    monkeypatch.setattr(Stdio, "discover_timeout", 0.01)
    replies = [(1, NEW["server/discover"]), (2, error(-32022)), (3, LIST["tools/list"])]
    lines = [json.dumps(reply_to({"id": n, "method": ""}, {"": each})) for n, each in replies]
    script = "read a; read b; echo '{}'; echo '{}'; read c; echo '{}'".format(*lines)
    assert healthkit.run_check({"kind": "mcp", "command": script, "tools": ["add"], "timeout": 60})


def test_a_server_without_tools_is_not_asked_for_them():
    results, heard = {"initialize": {"protocolVersion": "2024-11-05"}}, []
    assert ask(results, heard=heard) == OK
    assert heard[-1]["method"] == "notifications/initialized"
    assert ask(results, tools=["add"]) == WRONG


def test_banners_and_notifications_are_passed_over_and_requests_answered():
    own = [{"method": "ping", "id": 3}, {"method": "roots/list", "id": "r"}, {"method": "log"}]
    before = "Starting up\n" + json.dumps([{"jsonrpc": "2.0", **each} for each in own]) + "\n"
    heard = []
    assert ask(OLD | LIST, before, heard, tools=["add"]) == OK
    answers = {each["id"]: "result" in each for each in heard if "method" not in each}
    assert answers == {3: True, "r": False}


def run(command, **keys):
    return healthkit.run_check({"kind": "mcp", "command": command, "timeout": 60, **keys})


@pytest.mark.parametrize("choke", ["exit 1", "echo Traceback: server/discover >&2; sleep 99"])
def test_an_older_server_that_chokes_on_the_first_request_gets_another_try(monkeypatch, choke):
    monkeypatch.setattr(Stdio, "discover_timeout", 0.01)
    reply = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"protocolVersion": "2024-11-05"}})
    assert run(f"read a; case $a in *discover*) {choke};; esac; echo '{reply}'; cat >/dev/null")


@pytest.mark.parametrize(
    ("command", "want", "says"),
    [
        ("echo 'KeyError: shelf' >&2; exit 1", "failed/crashed", "shelf"),
        ("kill -SEGV $$", "failed/crashed", "signal 11"),
        (f"echo '{HELP_DUMP}'", MISTAKE, "help"),
        (f"echo '{LOGIN_NOTICE}' >&2; exit 1", "could_not_run/logged_out", "Not logged in"),
        ("true", MISTAKE, "without speaking MCP"),
        ("no-such-tool", "could_not_run/tool_missing", "no-such-tool"),
    ],
    ids=range(6),
)
def test_a_server_that_ends_is_told_from_a_wrong_command(command, want, says):
    result = run(command)
    assert (brief(result.as_dict()), says in result.message) == (want, True)


@pytest.mark.parametrize(
    ("rest", "keys", "reasons"),
    [
        ("yes '{}'", {"max_output": "100kB"}, ["output_too_large"]),
        ("wait", {"timeout": 2}, ["timeout", "local_error"]),  # the second on a stalled machine
    ],
)
def test_a_server_that_floods_or_hangs_leaves_no_process(here, rest, keys, reasons):
    assert run(f"setsid sleep 300 & echo $$ $! >pids; {rest}", **keys).reason in reasons
    eventually(lambda: not any(map(is_alive, (here / "pids").read_text().split())))


def test_a_server_that_dies_leaves_no_detached_child(here):
    child = "setsid sh -c 'echo $$ >>pids; exec sleep 300' </dev/null >/dev/null 2>&1 &"
    assert run(f"{child} until grep -qs $! pids; do sleep 0.02; done; exit 1").reason == "crashed"
    eventually(lambda: not any(map(is_alive, (here / "pids").read_text().split())))


def over_http(results, stream=False):
    def answer(handler):
        reply = handler.asked.body and reply_to(handler.asked.json, results)
        headers = {"Mcp-Session-Id": "s1"} if b'"initialize"' in handler.asked.body else {}
        if not reply:
            return Answer(status=202)(handler)
        if "error" in reply:
            return Answer(reply | {"id": "other"}, 400)(handler)
        if not stream:
            return Answer(reply, headers=headers)(handler)
        handler.send_response(200)
        for header in (headers | {"Content-Type": "text/event-stream"}).items():
            handler.send_header(*header)
        handler.end_headers()
        handler.wfile.write(f"id: 1\ndata:\n\n: hi\ndata: {json.dumps(reply)}\n\n".encode())
        return handler.server.closing.wait(60)

    return answer


def at(server, **keys):
    table = {"kind": "mcp", "url": f"{server.url}/mcp", "timeout": 60, **keys}
    return brief(healthkit.run_check(table).as_dict())


@pytest.mark.parametrize("stream", [False, True])
def test_an_older_servers_session_is_kept_and_ended(web, stream):
    server = web(over_http(OLD | LIST, stream))
    assert at(server, tools=["add"], bearer_token="made-up-token") == OK
    assert {each.headers["authorization"] for each in server.asked} == {"Bearer made-up-token"}
    later = [
        (each.method, each.headers["mcp-session-id"], each.headers["mcp-protocol-version"])
        for each in server.asked[1:]
    ]
    assert later == [(method, "s1", "2025-03-26") for method in ("POST", "POST", "DELETE")]


def test_a_shared_server_gets_the_current_revision_only_if_it_may_know_it(web):
    for opening, want in ((OLD, False), (LAST_OLD, True)):
        server = web(over_http(opening | NEW | LIST))
        assert at(server, tools=["add"]) == OK
        assert any(b"2026-07-28" in each.body for each in server.asked) == want
        assert server.asked[-1].method == "DELETE"


def test_a_call_repeats_in_headers_what_the_schema_asks_for(web):
    server = web(over_http(NEW | LIST | text("2")))
    assert at(server, call={"tool": "add", "arguments": {"n": 1, "zone": "é"}}) == OK
    sent = {name: value for name, value in server.asked[-1].headers.items() if "mcp-" in name}
    assert sent == {
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "add",
        "mcp-param-zone": "=?base64?w6k=?=",
    }


EVENTS = {"Content-Type": "text/event-stream"}
COMPLETE = {"tools/list": {**LIST["tools/list"], "resultType": "complete"}}
REFUSALS = {
    **{status: Answer(status=status) for status in (202, 400, 403, 404, 406, 500, 501, 503)},
    "error": over_http({}),
    "hangs up": lambda handler: handler.connection.shutdown(socket.SHUT_RDWR),
    "silent": lambda handler: handler.server.closing.wait(60),
}


def but_for_initialize(refusal, answer):
    return lambda handler: (refusal if b'"initialize"' in handler.asked.body else answer)(handler)


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_current_server_passes_however_it_refuses_initialize(web, refusal):
    server = web(but_for_initialize(REFUSALS[refusal], over_http(NEW | COMPLETE)))
    assert at(server, tools=["add"], timeout=8 if refusal == "silent" else 60) == OK


def test_a_refusal_of_initialize_does_not_hide_a_lost_login(web):
    server = web(but_for_initialize(over_http({}), Answer(status=401)))
    assert at(server) == "could_not_run/logged_out"


def test_an_unsteady_older_server_gets_no_method_that_it_does_not_know(web):
    server = web(Answer(status=502), over_http(OLD | LIST))
    assert at(server, tools=["add"]) == OK
    assert not any(b"server/discover" in each.body for each in server.asked)


@pytest.mark.parametrize(
    ("answers", "want"),
    [
        ([Answer(status=403)], "could_not_run/logged_out"),
        ([Answer({"jsonrpc": "2.0", **error(-32000)}, 402)], "could_not_run/out_of_credit"),
        ([Answer(status=429)], "could_not_run/rate_limited"),
        ([Answer(status=404)], "could_not_run/bad_status"),
        ([Answer(status=502)], ERROR),
        ([Answer({"status": "up"})], WRONG),
        ([Answer(": nothing\n\n", headers=EVENTS)], ERROR),
        ([Answer(status=400), over_http(NEW | LIST)], OK),
        ([over_http(LAST_OLD), Answer(status=500), over_http(LIST)], OK),
        ([Answer(status=307, headers={"Location": "/mcp/"}), over_http(NEW | LIST)], OK),
    ],
)
def test_an_answer_that_is_no_reply_is_judged_by_its_status(web, answers, want):
    assert at(web(*answers)) == want


def test_the_older_event_stream_works_but_leads_to_no_other_host(web):
    results = [(1, OLD["initialize"]), (2, LIST["tools/list"])]
    replies = (json.dumps({"jsonrpc": "2.0", "id": n, "result": each}) for n, each in results)
    events = "".join(f"data: {each}\n\n" for each in replies)
    other = web()
    for address, want in (("/post?s=1", OK), (other.url, "could_not_run/bad_status")):
        stream = Answer(f"event: endpoint\ndata: {address}\n\n{events}", headers=EVENTS)
        server = web(over_http({}), Answer(status=405), stream, Answer(status=202))
        assert at(server, tools=["add"]) == want
    assert not other.asked


def test_every_mistake_in_the_options_comes_at_once():
    with pytest.raises(healthkit.ConfigError) as caught:
        healthkit.run_check({"kind": "mcp", "cwd": ".", "headers": {"a b": "c"}})
    for part in ("either command or url", "cwd goes with command", "'a b'"):
        assert part in str(caught.value)
