import json
from pathlib import Path

import pytest

from harness.basics import accepts, eventually, request, unused_port
from harness.notifying import SWITCH, notifier

NTFY = Path(__file__).parents[2] / ".live/ntfy/bin/ntfy"


@pytest.fixture
def ntfy(box):
    if not NTFY.exists():
        pytest.skip("ntfy is not installed; run tests/live/install-ntfy")
    port, settings = unused_port(), box.write("server.yml", "")
    box.start(NTFY, "serve", f"--config={settings}", f"--listen-http=127.0.0.1:{port}")
    eventually(lambda: accepts(port))
    return f"http://127.0.0.1:{port}"


def test_a_real_ntfy_server_keeps_titles_and_text_as_they_are(box, ntfy):
    box.config(
        SWITCH.replace("checks.it", 'checks."café"'),
        notifier("phone", f"{ntfy}/my-topic", kind="ntfy"),
    )
    for answer in ("down", '"ü" \\n *x* ' + "😀" * 5000, "up"):
        box.write("answer", f"{answer}\n")
        assert box.cli("run", "--act").stderr == ""
    kept = map(json.loads, request(f"{ntfy}/my-topic/json?poll=1").text.splitlines())
    failed, unknown, recovered = kept
    assert (failed["title"], failed["priority"]) == ("🔴 FAILED: café", 4)
    assert recovered["title"] == "🟢 RECOVERED: café"
    assert '"ü" \\n *x* 😀' in unknown["message"]


def test_a_real_ntfy_servers_refusal_is_shown(box, ntfy):
    box.config(SWITCH, notifier("phone", f"{ntfy}/settings", kind="ntfy"))
    done = box.cli("notify-test")
    assert (done.returncode, "HTTP 400" in done.stdout) == (2, True), done.stdout
