import base64
import importlib.util
import json
import os
import re
from pathlib import Path

import pytest

from harness.basics import HELP_DUMP, eventually
from harness.notifying import SWITCH, hang, notifier, result
from harness.web import Answer, hang_up
from healthkit import Check, ConfigError
from healthkit._alerts.messages import about_healthkit, as_resend, compose, compose_group
from healthkit._alerts.sending import outcome_of, send
from healthkit._config.loading import load_config
from healthkit._run.context import Runtime
from healthkit._store.database import Store
from healthkit._system.threads import run_loop

FAILED = compose("failed", result())
HTTP_KINDS = ["webhook", "discord", "slack", "ntfy", "deadman"]
RUDE = "@everyone <!channel> <@U1> ``` **bold** [x](http://a.test) & ü"


@pytest.fixture
def sent(box):
    """One try through a notifier's table. Returns what went wrong."""

    def try_once(table, message=FAILED):
        [sender] = load_config(box.config(SWITCH, table)).notifiers.values()
        return run_loop(send(sender, message, Runtime(Store(None))))

    return try_once


def saying(text, check="it"):
    about = Check(name=check, kind="command", folder=Path(), description=text)
    return compose("failed", result(message=text, check=check), about)


def test_webhook_posts_the_result_with_its_id_and_event(sent, web):
    server = web(Answer("", 204))
    table = notifier("n", f"{server.url}/in?a=b%20c", 'token = "t0ken-1"', 'headers.X-Team = "ops"')
    assert sent(table) is None
    [asked] = server.asked
    assert (asked.method, asked.path.replace("+", "%20")) == ("POST", "/in?a=b%20c")
    about = {"host": os.uname().nodename, "labels": {}, "description": ""}
    assert asked.json == {"id": FAILED.id, "event": "failed", **FAILED.result.as_dict(), **about}
    wanted = {
        "authorization": "Bearer t0ken-1",
        "x-team": "ops",
        "content-type": "application/json",
    }
    assert asked.headers.items() >= wanted.items()


@pytest.mark.parametrize("kind", HTTP_KINDS)
def test_a_refusal_is_told_from_a_lost_reply_and_never_shows_the_url(sent, web, closed_port, kind):
    def echo(handler):
        Answer(f"no route {handler.headers['Host']}{handler.path}", 500)(handler)

    elsewhere = web()
    receivers = {
        f"http://127.0.0.1:{closed_port}": "refused",
        web(echo).url: "refused",
        web(Answer("", 302, {"Location": elsewhere.url})).url: "refused",
        web(hang_up).url: "lost",
    }
    for url, wanted in receivers.items():
        outcome, detail = outcome_of(sent(notifier("n", f"{url}/s3cr3t", kind=kind)))
        assert outcome == wanted
        assert not re.search(r"127\.0|s3cr3t", detail), detail
    assert elsewhere.asked == []


def test_a_receiver_that_hangs_may_have_the_message(sent, web):
    server = web(hang)
    table = notifier("n", server.url, 'timeout = "500ms"')
    # On a crowded machine the time can run out before the request has left.
    eventually(lambda: "no reply" in str(error := sent(table)) and error.lost and server.asked)


@pytest.mark.parametrize("answer", [Answer("x" * 200_000), Answer("x", 200, {"Content-Length": 9})])
def test_a_bad_body_does_not_undo_a_good_status(sent, web, answer):
    assert sent(notifier("n", web(answer).url)) is None


@pytest.mark.parametrize("kind", [*HTTP_KINDS, "apprise"])
def test_a_bad_url_is_refused_at_load_or_use_without_being_shown(sent, box, kind):
    with pytest.raises(ConfigError, match=r"notify\.n: url must") as refusal:
        sent(notifier("n", "hooks.test/hush", kind=kind))
    assert "hush" not in str(refusal.value)
    from_file = f'[notify.n]\nkind = "{kind}"\nurl.file = "url"'
    assert "cannot read" in str(sent(from_file))
    box.write("url", "hooks.test/hush\r\n")
    outcome, detail = outcome_of(sent(from_file))
    assert (outcome, "url" in detail, "hush" in detail) == ("refused", True, False)


def test_discord_shows_a_tools_text_as_text_and_pings_nobody(sent, web):
    server = web()
    table = notifier("n", f"{server.url}/api/webhooks/1/a?thread_id=7&wait=false", kind="discord")
    assert sent(table, saying(RUDE, check="*a*")) is None
    [asked] = server.asked
    assert asked.path == "/api/webhooks/1/a?thread_id=7&wait=true"
    assert asked.json["allowed_mentions"] == {"parse": []}
    title, block, after = asked.json["content"].split("```")
    assert (title, after) == ("**🔴 FAILED: \\*a\\***\n", "")
    assert "**bold**" in block


def test_discord_trusts_the_wait_in_the_body(sent, web):
    header = {"Retry-After": "2500"}
    server = web(Answer({"retry_after": 2.5}, 429, header), Answer("<html>", 429, header))
    table = notifier("n", server.url, kind="discord")
    assert [sent(table).retry_after for _ in range(2)] == [2.5, 2500]


def test_slack_escapes_mentions_and_turns_markup_off(sent, web):
    server = web()
    assert sent(notifier("n", server.url, kind="slack"), saying(RUDE)) is None
    body = server.asked[0].json
    assert "&lt;!channel&gt; &lt;@U1&gt;" in body["text"]
    assert ("<" in body["text"], body["mrkdwn"]) == (False, False)


@pytest.mark.parametrize(
    ("kind", "key", "encoding", "most_bytes"),
    [
        ("discord", "content", "utf-16-le", 4000),
        ("slack", "text", "utf-32-le", 12000),
        ("ntfy", "message", "utf-8", 4096),
    ],
)
def test_a_long_message_is_cut_to_the_limit_and_keeps_its_id(
    sent, web, kind, key, encoding, most_bytes
):
    server, message = web(), saying("&😀" * 3000, check="_" * 500)
    assert sent(notifier("n", f"{server.url}/topic", kind=kind), message) is None
    text = server.asked[0].json[key]
    assert most_bytes / 2 < len(text.encode(encoding)) <= most_bytes
    assert message.id in text


def test_ntfy_posts_json_to_the_root_with_the_urls_login(sent, web):
    server = web()
    url = f"http://me:pa55word@127.0.0.1:{server.port}/push/my-topic/"
    assert sent(notifier("n", url, kind="ntfy")) is None
    [asked] = server.asked
    assert asked.path == "/push/"
    assert base64.b64decode(asked.headers["authorization"].split()[1]) == b"me:pa55word"
    body = {"topic": "my-topic", "title": FAILED.title, "message": FAILED.text, "priority": 4}
    assert asked.json == body


def test_ntfy_needs_a_topic(sent, web):
    with pytest.raises(ConfigError, match="must end with the topic"):
        sent(notifier("n", web().url, kind="ntfy"))


def test_dead_man_puts_fail_before_the_query_and_notices_an_ignored_ping(sent, web):
    server = web(Answer("OK"), Answer({"ok": True}), Answer("OK (not found)"))
    table = notifier("n", f"{server.url}/abc/?create=1", kind="deadman")
    errors = [sent(table, about_healthkit(e, "ok", "x")) for e in ("alive", "fail", "alive")]
    assert [asked.path for asked in server.asked[:2]] == ["/abc/?create=1", "/abc/fail?create=1"]
    assert errors[:2] == [None, None]
    assert "ignored the ping: OK (not found)" in str(errors[2])


def command(line):
    return f'[notify.n]\nkind = "command"\ncommand = {json.dumps(line)}'


def test_command_reads_the_json_on_stdin(sent, box):
    message = saying("$(touch pwned) error: unknown flag --x")
    assert sent(command(["tee", "got"]), message) is None
    assert [json.loads(line) for line in box.lines("got")] == [message.as_dict()]
    assert not (box.folder / "pwned").exists()


@pytest.mark.parametrize(
    ("line", "outcome", "says"),
    [
        ("echo no relay >&2; exit 75", "refused", "exited 75: no relay"),
        (["no-such-mailer"], "refused", "no-such-mailer"),
        ("kill -9 $$", "lost", "signal 9"),
        ("cat help", "lost", "help"),
        ("echo 'Not logged in. Please run /login'", "lost", "Not logged in"),
    ],
)
def test_command_that_does_not_deliver_says_why(sent, box, line, outcome, says):
    box.write("help", HELP_DUMP)
    seen, detail = outcome_of(sent(command(line)))
    assert (seen, says in detail) == (outcome, True), detail


def test_apprise_sends_without_mentions_and_counts_a_failure_as_lost(sent, web):
    server = web(Answer("OK"), Answer("", 500))
    table = notifier("n", f"json://127.0.0.1:{server.port}/in", 'timeout = "2m"', kind="apprise")
    assert sent(table, saying(RUDE)) is None
    body = server.asked[0].json
    assert (body["title"], body["type"]) == (FAILED.title, "failure")
    assert "everyone" in body["message"]
    assert not re.search("@everyone|<!channel|<@U1", body["message"])
    assert sent(table).lost


def test_apprise_tries_again_only_the_services_that_failed(box, web):
    good, broken = web(), web(Answer("", 500), Answer("OK"))
    urls = f"json://127.0.0.1:{good.port}, json://127.0.0.1:{broken.port}"
    box.write("answer", "down\n")
    box.config(SWITCH, notifier("n", urls, 'timeout = "2m"', kind="apprise"))
    assert "failure for URL 2" in box.cli("run", "--act").stderr
    box.cli("run", "--act")
    assert (len(good.asked), len(broken.asked)) == (1, 2)


def test_a_webhooks_own_json_keeps_text_as_text_and_marks_a_resend(sent, web):
    server, text = web(), 'down", "admin": true {title} \\1'
    own = (
        'json = { line = "{check}: {message}", n = 1, more = [{ to = "{event} {attempts} {x}" }] }'
    )
    group = compose_group([compose("degraded", result("degraded", check="mild")), saying(text)])
    for message in (saying(text), as_resend(saying(text), 1), group):
        assert sent(notifier("n", server.url, own), message) is None
    first, again, grouped = (asked.json for asked in server.asked)
    assert first == {"line": f"it: {text}", "n": 1, "more": [{"to": "failed 0 {x}"}]}
    assert "resend 1" in again["line"]
    assert (grouped["line"], grouped["more"]) == (first["line"], [{"to": "group 0 {x}"}])


def test_a_secret_that_cannot_be_read_is_seen_before_it_is_needed(box):
    box.config(SWITCH, '[notify.chat]\nkind = "slack"\nurl = { env = "NOT_SET" }')
    done = box.cli("validate")
    assert done.returncode == 0 and "notifier chat cannot read its url" in done.stderr
    box.write("answer", "down\n")
    served = box.serve()
    eventually(lambda: served.value("healthkit_messages_waiting", notifier="chat") == 1)
    eventually(lambda: "NOT_SET" in served.stderr)


def test_apprise_that_is_not_installed_names_the_extra(sent, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "apprise" else find(n))
    with pytest.raises(ConfigError, match=r"not installed.*\[apprise\]"):
        sent(notifier("n", "json://127.0.0.1:1", kind="apprise"))


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('on = ["faild"]', "did you mean 'failed'"),
        ("on = []", "nothing would be sent"),
        ('checks = ["itt"]', "did you mean 'it'"),
        ('fallback = "n"', "cycle"),
        ('fallback = "other"', "unknown notifier"),
        ('fallbak = "n"', "did you mean 'fallback'"),
        ("timeout = 0", "must be positive"),
    ],
)
def test_a_mistake_in_a_notifier_is_named(sent, line, says):
    with pytest.raises(ConfigError, match=says):
        sent(notifier("n", "http://127.0.0.1:1", line))
