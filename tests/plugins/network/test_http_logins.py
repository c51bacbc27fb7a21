import base64
from urllib.parse import parse_qs

import pytest

from harness.network import check, check_all, refusal, verdict, wait_for_hang_up
from harness.web import Answer, hang_up

TOKEN = Answer({"access_token": "made-up-access", "token_type": "bearer", "expires_in": 3600})


def get(url, **keys):
    return check("http", url=url, **keys)


def client(url, **keys):
    return {"token_url": f"{url}/token", "client_id": "a b", "client_secret": "made:up", **keys}


def test_basic_auth_is_sent_as_it_is_and_masked(web):
    server = web(lambda handler: Answer(handler.headers["Authorization"], 401)(handler))
    result = get(server.url, basic_auth={"user": "mé", "password": "made-up:p@ss%41+"})
    sent = base64.b64encode("mé:made-up:p@ss%41+".encode()).decode()
    assert server.asked[0].headers["authorization"] == f"Basic {sent}"
    assert result.reason == "logged_out" and sent not in result.message


def test_only_one_way_to_log_in_or_to_connect_is_taken():
    keys = {"bearer_token": "made-up-token", "oauth2": client("http://a.test")}
    error = refusal("http", url="a.test", unix_socket="s", all_addresses=True, **keys)
    assert "bearer_token and oauth2" in error and "unix_socket and all_addresses" in error


def test_oauth2_form_encodes_the_client_and_sends_the_token(web):
    server = web(TOKEN, Answer("up"))
    assert get(server.url, oauth2=client(server.url, scopes=["a", "b"]), headers={"X-Own": "1"})
    first, second = server.asked
    assert base64.b64decode(first.headers["authorization"][6:]) == b"a+b:made%3Aup"
    assert parse_qs(first.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["a b"]}
    assert "x-own" not in first.headers
    assert second.headers["authorization"] == "Bearer made-up-access"


def test_oauth2_tries_the_form_if_basic_is_refused(web):
    server = web(Answer({"error": "invalid_client"}, 400), TOKEN, Answer("up"))
    assert get(server.url, oauth2=client(server.url))
    assert "authorization" not in server.asked[1].headers
    assert parse_qs(server.asked[1].body.decode())["client_secret"] == ["made:up"]


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        (Answer({"error": "invalid_client"}, 400), "could_not_run/logged_out"),
        (Answer({"error": "invalid_scope"}, 400), "could_not_run/logged_out"),
        (Answer({"error": {"code": "bad_client"}}, 400), "could_not_run/logged_out"),
        (Answer("no", 401), "could_not_run/logged_out"),
        (Answer({"error": "slow_down"}, 429), "could_not_run/rate_limited"),
        (Answer({"error": "server_error"}, 503), "failed/server_error"),
        (Answer({"id_token": "made-up-other"}), "failed/unexpected_output"),
        (hang_up, "failed/unreachable"),
    ],
)
def test_without_a_token_the_service_is_not_asked(web, answer, wanted):
    service = web()
    result = get(service.url, oauth2=client(web(answer).url))
    assert (verdict(result), service.asked) == (wanted, [])
    assert "token_url" in result.message and "made-up" not in result.message


def test_a_token_is_kept_until_it_is_rejected(web):
    tokens, service = web(TOKEN), web(Answer(status=503), Answer(status=401), Answer("up"))
    assert get(service.url, oauth2=client(tokens.url), retries=1, retry_wait="1ms")
    assert (len(tokens.asked), len(service.asked)) == (2, 3)


def test_saved_values_are_escaped_for_where_they_go(web):
    value = 'made-up "a/b&c"'
    login = Answer({"t": value}, headers={"Set-Cookie": "s=1", "X-Id": "made-up-id"})
    server = web(login, Answer("<i v='made-up-form'>"), Answer("up"))
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    steps = [
        {"url": server.url, "save": {"t": {"json": "t"}, "id": {"header": "x-ID"}}},
        {"url": f"{server.url}/{{t}}", "method": "post", "headers": form, "body": "t={t}"},
    ]
    steps[1]["save"] = {"v": {"regex": "v='(.*)'"}}
    headers = {"Content-Type": "application/json", "X-Id": "{id}"}
    assert get(
        server.url, method="PUT", headers=headers, body='["{t}", "{v}", "{x}"]', before=steps
    )
    first, second, last = server.asked
    assert "x-id" not in first.headers
    assert second.path == "/made-up%20%22a%2Fb%26c%22"
    assert parse_qs(second.body.decode()) == {"t": [value]}
    assert last.json == [value, "made-up-form", "{x}"]
    assert (last.headers["x-id"], last.headers["cookie"]) == ("made-up-id", "s=1")


@pytest.mark.parametrize(
    ("answer", "keys", "wanted"),
    [
        (Answer(status=403), {}, "could_not_run/logged_out"),
        (Answer(status=500), {}, "failed/server_error"),
        (Answer("{}"), {"ok_if": {"json": "ready"}}, "failed/unexpected_output"),
        (Answer("{}"), {"save": {"t": {"json": "t"}}}, "failed/unexpected_output"),
        (Answer("", 200, {"cf-mitigated": "challenge"}), {}, "could_not_run/no_evidence"),
        (hang_up, {}, "failed/unreachable"),
    ],
)
def test_a_step_that_goes_wrong_is_named_and_ends_the_run(web, answer, keys, wanted):
    service, first = web(), {"url": web(Answer(status=404)).url, "ok_if": {"status": 404}}
    result = get(service.url, before=[first, {"url": web(answer).url, **keys}])
    assert (verdict(result), service.asked) == (wanted, [])
    assert result.message.startswith("step 2 of before: ")


def test_a_wrong_step_is_refused_at_load():
    steps = [{"url": "ftp://a", "save": {"nonce": {"json": "a"}}}, {"url": "a", "save": {"t": {}}}]
    error = refusal("http", url="a.test", before=steps)
    assert "url must be" in error and "'nonce'" in error and "one of json, regex" in error


def test_no_token_is_printed_or_stored(box, web):
    def echo(handler):
        Answer(f"unknown: {handler.headers['X-Pass']}, {handler.headers['Authorization'][7:]}")(
            handler
        )

    saving, tokens = web(Answer({"value": "made-up-saved"})), web(TOKEN)
    box.config(f"""
        [checks.it]
        kind = "http"
        url = "{web(echo).url}"
        headers.X-Pass = "{{t}}"
        ok_if.contains = "welcome"
        oauth2.token_url = "{tokens.url}"
        oauth2.client_id = "me"
        oauth2.client_secret = "made-up-client"
        before = [{{ url = "{saving.url}", save.t.json = "value" }}]
    """)
    shown = str(box.run()).encode() + box.stored_bytes()
    assert b"unknown" in shown and b"made-up" not in shown


def test_a_request_that_hangs_before_the_checks_own_is_named(raw):
    url = f"http://{raw(wait_for_hang_up).address}"
    tables = {"step 1": {"before": [{"url": url}]}, "token_url": {"oauth2": client(url)}}
    results = check_all("http", {n: {"url": url, "timeout": 4, **t} for n, t in tables.items()})
    for name, result in results.items():
        assert verdict(result) == "failed/timeout" and name in result.message


def test_a_token_endpoint_may_have_moved_on_its_own_server(web):
    tokens = web(Answer(status=308, headers={"Location": "/token/"}), TOKEN)
    assert get(web(Answer("up")).url, oauth2=client(tokens.url))
    assert tokens.asked[1].body == tokens.asked[0].body


def test_a_step_can_read_a_redirect_itself(web):
    server = web(Answer(status=302, headers={"Location": "/home", "X-Id": "made-up-id"}), Answer())
    step = {"url": server.url, "follow_redirects": False, "save": {"id": {"header": "X-Id"}}}
    assert get(f"{server.url}/{{id}}", before=[step])
    assert [each.path for each in server.asked] == ["/", "/made-up-id"]


def test_a_saved_id_blots_out_no_message(web):
    server = web(Answer({"id": 127}), Answer(status=500))
    result = get(server.url, before=[{"url": server.url, "save": {"id": {"json": "id"}}}])
    assert "127.0.0.1" in result.message


def test_a_session_cookie_reaches_loopback_and_is_masked(web):
    login = Answer(headers={"Set-Cookie": "sid=made-up-cookie; Secure; Path=/"})
    server = web(login, Answer("no session made-up-cookie", 500))
    result = get(server.url, before=[{"url": server.url}])
    assert server.asked[1].headers["cookie"] == "sid=made-up-cookie"
    assert "no session ***" in result.message


def test_a_password_within_a_body_is_masked_if_the_server_repeats_it(web, tmp_path):
    (tmp_path / "login").write_text("user=me&password=made-up+formed")
    bodies = {"made-up formed": {"file": str(tmp_path / "login")}}
    bodies["made-up-written"] = '{"user": "me", "password": "made-up-written"}'
    for password, body in bodies.items():
        result = get(web(Answer(f"{password} is too short", 422)).url, method="POST", body=body)
        assert '"*** is too short"' in result.message


@pytest.mark.parametrize(
    ("before", "within"), [('[vars]\nid = "7"', ""), ("", "for_each.id = [7]")]
)
def test_a_saved_value_cannot_have_the_name_of_a_variable(box, before, within):
    step = 'before = [{ url = "a.test", save.id.json = "id" }]'
    box.config(f'{before}\n[checks.it]\nkind = "http"\nurl = "a.test/{{id}}"\n{step}\n{within}')
    assert "before: save.id has the name of a variable" in box.cli("validate").stderr


@pytest.mark.parametrize("save", [{"token": {"json": "n"}}, {"t": {"header": "X-Auth"}}])
def test_a_saved_credential_is_masked_however_short(web, save):
    value = {"token": "q7z", "t": "z9q"}[next(iter(save))]
    server = web(Answer({"n": value}, headers={"X-Auth": value}), Answer(f"not {value}", 500))
    assert '"not ***"' in get(server.url, before=[{"url": server.url, "save": save}]).message


def test_a_cookie_may_name_a_host_without_a_dot(web):
    server = web(Answer(headers={"Set-Cookie": "s=1; Domain=localhost; Path=/"}), Answer())
    url = server.url.replace("127.0.0.1", "localhost")
    assert get(url, before=[{"url": url}])
    assert server.asked[1].headers["cookie"] == "s=1"
