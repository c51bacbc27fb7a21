"""The status page in a real browser, and `/api/v1/checks`."""

import json
import re
import signal
import time

import pytest

from harness import past
from harness.basics import HELP_DUMP, accepts, eventually, need, request, unused_port
from harness.browser import Browser, Firefox
from harness.sandbox import Sandbox
from healthkit._store import retractions

MARKUP = "<img src=x onerror=document.title='run'></pre><script>alert(1)</script>{{7*7}}"
ODD_NAME = "../a b+c&d=é#?%2F<i>\"'"
ANSWERS = {"fine": "up", "slowish": "slow", ODD_NAME: MARKUP, "help": HELP_DUMP, "dead": "down"}


def check(name, command):
    return f"""
        [checks.{json.dumps(name)}]
        kind = "command"
        command = {json.dumps(command)}
        ok_if.line = "up"
        degraded_if.line = "slow"
        failed_if.line = "down"
    """


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("browser"))
    yield started
    started.close()


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Checks in all four states. `fine` has a retracted outage in its past."""
    box, start = Sandbox(tmp_path_factory.mktemp("page")), int(time.time()) - 12 * 3600

    def fill(db):
        past.save_minutes(db, start, 120, check="fine")
        past.save_minutes(db, start + 7200, 120, "failed", check="fine", printed="long ago")
        retractions.add(db, "fine", retractions.Retraction(start + 7200, start + 14400, MARKUP, 0))

    past.write(box.state, fill)
    box.config(*(check(name, ["echo", text]) for name, text in ANSWERS.items()))
    try:
        served = box.serve()
        eventually(lambda: box.cli("history", "--since", "1h").stdout.count("\n") > len(ANSWERS))
        yield served
    finally:
        box.close()


def test_the_worst_comes_first_with_its_state_in_words(browser, daemon):
    browser.open(daemon.url)
    assert browser.texts("h1") == ["1 of 5 checks failed"]
    assert browser.texts(".name") == ["dead", ODD_NAME, "help", "slowish", "fine"]
    assert browser.texts(".badge") == ["failed", *["could not run"] * 2, "degraded", "ok"]
    assert all(re.fullmatch(r"ran \w+ ago", age) for age in browser.texts(".checks .age"))
    browser.click(".filters a[href*=degraded]")
    assert browser.texts(".name") == ["slowish"]


def test_names_and_output_stay_text_and_nothing_else_is_loaded(browser, daemon):
    browser.errors()
    browser.open(daemon.url)
    assert MARKUP in browser.texts(".message")[1]
    browser.click(".checks li:nth-child(2) .name")
    assert browser.texts("h1") == [ODD_NAME]
    assert browser.texts("pre")[-1] == MARKUP
    assert browser.value("document.querySelectorAll('img, main script, h1 i').length") == 0
    loaded = "performance.getEntriesByType('resource').filter(e => e.initiatorType != 'fetch')"
    assert browser.value(loaded) == []
    assert browser.errors() == []


def test_retracted_and_unobserved_time_are_neither_up_nor_down(browser, daemon):
    browser.open(f"{daemon.url}/?q=fine")
    cells = browser.value("[...document.querySelectorAll('.checks i')].map(e => e.className)")
    assert set(cells) - {"partly_ok"} == {"ok", "retracted", "unobserved"}
    shapes = browser.value("""[...document.querySelectorAll('.legend i')]
        .map(e => getComputedStyle(e, '::before'))
        .map(s => [s.top, s.bottom, s.borderTopWidth, s.backgroundImage != 'none'].join())""")
    assert len(set(shapes)) == len(shapes) == 8


def test_the_timeline_leads_to_a_past_result(browser, daemon):
    browser.open(f"{daemon.url}/?check=fine")
    assert browser.texts(".timeline .badge") == ["ok", "unobserved", "retracted", "ok"]
    browser.click(".timeline li:nth-child(3) a")
    assert browser.texts("pre") == ["long ago"]
    assert MARKUP in browser.texts(".caution")[0]


@pytest.mark.parametrize("path", ["/", "/?check=help"])
def test_it_fits_a_phone_and_follows_dark_mode(browser, daemon, path):
    grounds = []
    for scheme in ("light", "dark"):
        browser.open(daemon.url + path, width=320, scheme=scheme)
        assert browser.value("document.documentElement.scrollWidth") == 320
        colour = browser.value("getComputedStyle(document.body).backgroundColor")
        grounds.append(max(map(int, re.findall(r"\d+", colour))))
    assert grounds[1] < 64 < 192 < grounds[0]


def test_it_follows_a_change_goes_stale_and_comes_back(browser, box):
    box.write("answer", "up\n")
    box.config(check("it", "cat answer"), 'interval = "250ms"')
    daemon = box.serve()
    daemon.wait_for("it", "ok")
    browser.open(daemon.url)
    box.write("answer", "down\n")
    eventually(lambda: browser.texts(".badge") == ["failed"])
    assert browser.texts("#stale") == []
    daemon.process.send_signal(signal.SIGSTOP)  # it still takes connections, and never answers
    browser.value("void refresh()")
    assert "has not answered" in eventually(lambda: browser.texts("#stale"))[0]
    assert browser.value("document.title").startswith("No answer")
    daemon.process.send_signal(signal.SIGCONT)
    browser.value("refresh()")
    eventually(lambda: not browser.texts("#stale"))
    daemon.stop()
    browser.value("refresh()")
    assert eventually(lambda: browser.texts("#stale"))


def test_five_thousand_checks_are_paged_and_searched_while_typing(browser, box):
    waiting = (check(f"host-{n}", "echo up") + 'depends_on = ["gate"]' for n in range(4999))
    box.config(*waiting, check("gate", "echo down"))
    daemon = box.serve()
    eventually(lambda: "1 of 5,000 checks failed" in daemon.get("/").text, patience=90)
    browser.open(daemon.url)
    assert browser.texts(".name") == ["gate", *(f"host-{n}" for n in range(49))]
    browser.click("[rel=next]")
    assert browser.texts(".name")[0] == "host-49"
    browser.type("[name=q]", "HOST-4321")
    eventually(lambda: browser.texts(".name") == ["host-4321"])
    assert browser.value("document.activeElement.value") == "HOST-4321"
    assert len(json.loads(daemon.get("/api/v1/checks").body)["results"]) == 5000


@pytest.mark.parametrize(
    ("query", "status", "text"),
    [
        ("check=%3Cb%3E%ff", 404, "no check named “&lt;b&gt;"),
        ("check=fine&at=10:30", 400, "names no day"),
        ("check=fine&at=2001-01-01", 200, "No result is on record"),
        ("state=bad", 400, "must be one of"),
        ("page=-1", 400, "must be a number"),
        ("page=99", 200, "slowish"),
        ("q=%22%3E%3Cb%3E", 200, 'value="&#34;&gt;&lt;b&gt;"'),
    ],
)
def test_an_odd_query_gets_a_plain_answer(daemon, query, status, text):
    reply = daemon.get(f"/?{query}")
    assert reply.status == status
    assert text in reply.text


def test_it_only_reads(daemon):
    for path in ("/", "/api/v1/checks"):
        assert request(daemon.url + path, "POST").status == 405


def test_states_are_shown_when_the_store_is_damaged(box):
    box.write("state/healthkit.db", "not a database " * 100)
    box.config(check("it", "echo down"))
    daemon = box.serve()
    daemon.wait_for("it", "failed")
    for path in ("/", "/?check=it"):
        text = daemon.get(path).text
        assert "The store cannot be read" in text
        assert "rule_matched" in text


NGINX = """
    daemon off; master_process off; pid {0}/nginx.pid; events {{}}
    http {{
      access_log off; client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0};
      uwsgi_temp_path {0}; scgi_temp_path {0}; proxy_max_temp_file_size 0;
      server {{ listen 127.0.0.1:{1}; location /ops/health/ {{ proxy_pass {2}/; }} }}
    }}
"""


@pytest.fixture(params=["chromium", "firefox"])
def either_browser(request, tmp_path_factory):
    if request.param == "chromium":
        yield request.getfixturevalue("browser")
    else:
        yield (firefox := Firefox(tmp_path_factory.mktemp("firefox")))
        firefox.close()


def test_behind_a_path_prefix_focus_selection_and_scroll_stay_with_their_check(either_browser, box):
    browser, port = either_browser, unused_port()
    box.write("answer", "up\n")
    checks = (check(f"c{n}", "echo up") + 'interval = "1h"' for n in range(30))
    server = '[server]\npassword = false\n[page]\npublic = ["c1"]'
    box.config(server, *checks, check("last", "cat answer"), 'interval = "250ms"')
    daemon = box.serve()
    settings = box.write("nginx.conf", NGINX.format(box.folder, port, daemon.url))
    box.start(need("nginx"), "-e", "stderr", "-c", settings)
    eventually(lambda: accepts(port) and "All 31 checks are ok" in daemon.get("/").text)
    browser.open(url := f"http://127.0.0.1:{port}/ops/health/", height=500)
    link = "document.querySelector('[data-key=\"check c20\"] .name')"
    browser.value(f"({link}.focus(), getSelection().selectAllChildren({link}))")
    where = (
        f"[document.activeElement.text, `${{getSelection()}}`, {link}.getBoundingClientRect().y]"
    )
    before = browser.value(where)
    box.write("answer", "down\n")
    daemon.wait_for("last", "failed")
    eventually(lambda: browser.value("refresh()") or browser.texts(".name")[0] == "last")
    assert browser.value(where) == ["c20", "c20", pytest.approx(before[2], abs=1)]
    browser.open(browser.value(f"{link}.href"), width=360)
    assert browser.texts("h1") == ["c20"] and browser.texts(".chart b") == ["duration"]
    assert browser.value("document.documentElement.scrollWidth") <= 360
    assert browser.value("document.querySelector('.back').href") == f"{url}?"
    browser.open(f"{url}status")
    browser.value("refresh()")
    assert (browser.texts(".public h2"), browser.texts("#stale")) == (["c1"], [])
