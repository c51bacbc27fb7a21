"""What the pages, badges and the API say. tests/e2e has them in a browser."""

import html
import json
import os
import re
import time
from xml.etree import ElementTree

import pytest

from harness import past
from harness.basics import eventually
from harness.sandbox import Sandbox
from healthkit._store import retractions, silences
from healthkit._system.times import local_time
from healthkit._views.uptime import percent

NOW = int(time.time())
BEGAN, FLAPPED = NOW - 4 * 3600, NOW - 8 * 3600
CONFIG = """
    server.password = false
    page = { title = "Acme", public = ["web", "upgrading"], group_by = "team" }
    maintenance.work = { checks = ["upgrading"], from = "2020-01-01", until = "2100-01-01" }

    [templates.echo]
    kind = "command"
    command = "echo up; echo heron"
    ok_if.line = "up"
    failed_if.line = "down"
    interval = "1h"

    [checks]
    web = { extends = "echo", labels.team = "infra", description = "The shop" }
    eu = { extends = "echo", labels.team = "infra-eu", command = "echo down" }
    sub = { extends = "echo", labels.subteam = "infra" }
    upgrading = { extends = "echo", command = "echo down" }
    "https://me:pear-tree@db/" = { extends = "echo" }
    job = { kind = "heartbeat", cron = "30 7 * * *" }
"""


def text_of(page):
    body = page.text.partition("<main>")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def names(page):
    return re.findall(r'class="name" href="[^"]*">([^<]*)', page.text)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """`web` has flapped, and then had an outage of 1,200 runs whose message kept changing."""

    def fill(db):
        for n in range(40):
            past.save(db, FLAPPED + 60 * n, "ok" if n % 2 else "failed", check="web")
        for n in range(1200):
            past.save(db, BEGAN + 5 * n, "failed", check="web", message=f"{n} stuck", attempts=2)
        retractions.add(
            db, "web", retractions.Retraction(FLAPPED + 100, FLAPPED + 130, "a slip", 0)
        )
        silences.mute(db, ["web"], BEGAN + 100, BEGAN + 200, "looking into it")

    sandbox = Sandbox(tmp_path_factory.mktemp("page"))
    past.write(sandbox.state, fill)
    sandbox.config(CONFIG)
    yield sandbox
    sandbox.close()


@pytest.fixture(scope="module")
def daemon(box):
    served = box.serve()
    served.get("/ping/job")
    eventually(lambda: "not_yet_run" not in served.get("/api/v1/checks").text)
    eventually(lambda: "passed" in box.cli("history", "web", "--since", "1h").stdout)
    return served


def test_a_label_is_searched_exactly_and_the_counts_and_links_follow(daemon):
    page = daemon.get("/?q=team%3Dinfra")
    assert names(page) == ["web"] and text_of(page).startswith("The check is ok for")
    link = html.unescape(re.search(r'class="name" href="([^"]*)', page.text)[1])
    assert 'class="back" href="?q=team%3Dinfra"' in daemon.get(f"/{link}").text
    assert names(daemon.get("/?q=infra")) == ["eu", "web", "sub"]


def test_a_long_outage_is_one_change_with_its_true_start_and_older_ones_can_be_reached(daemon):
    page = daemon.get("/?check=web")
    outage = f"{local_time(BEGAN)} failed rule_matched 0 stuck last: 1199 stuck 1h42m, 1,200 runs"
    assert outage in text_of(page) and local_time(FLAPPED) not in text_of(page)
    older = html.unescape(re.search(r'rel="next" href="([^"#]*)', page.text)[1])
    both = page.text + daemon.get(f"/{older}").text
    assert len(re.findall("<li data-key", both)) == 40 + 4


def test_a_past_result_shows_its_retraction_and_the_mute_of_its_time(daemon):
    def at(moment):
        return text_of(daemon.get(f"/?check=web&at={local_time(moment)[:19].replace(' ', 'T')}"))

    assert "by a run that is retracted: a slip" in at(FLAPPED + 121)
    assert "looking into it" in at(BEGAN + 150) and "looking into it" not in at(BEGAN + 250)


def test_the_pages_figures_are_the_reports(box, daemon):
    [row] = json.loads(box.cli("report", "web", "--since", "24h", "--format", "json").stdout)[
        "rows"
    ]
    shown = re.search(
        r"Last 24 hours (\S+)% uptime, (\S+)% coverage , (\d+) outages",
        text_of(daemon.get("/?check=web")),
    )
    wanted = [float(percent(row[key])[:-1]) for key in ("uptime", "coverage")]
    assert list(map(float, shown.groups())) == pytest.approx([*wanted, row["outages"]], abs=0.3)


def test_a_heartbeat_has_its_schedule_and_deadline_in_words(daemon):
    text = text_of(daemon.get("/?check=job"))
    assert "every 1m" not in text and re.search(r"Deadline \d{4}-\d\d-\d\d [^,]*, in \d", text)


def test_a_password_in_a_name_is_shown_nowhere(daemon):
    for path in ("/", "/api/v1/checks", "/metrics", "/?check=https://me:***@db/"):
        reply = daemon.get(path)
        assert "me:***@db" in reply.text and "pear-tree" not in reply.text, path


def test_the_public_page_and_badges_show_only_the_public_checks(daemon):
    page = daemon.get("/status")
    assert text_of(page).startswith("The check is ok and 1 in maintenance upgrading maintenance")
    assert "The shop" in page.text and f">{os.uname().nodename}<" not in page.text
    assert not re.search(r"heron|infra|rule_matched|a slip|job", page.text)
    badges = [daemon.get(f"/badge/{name}.svg") for name in ("web", "upgrading", "eu", "none")]
    assert [each.status for each in badges] == [200, 200, 404, 404]
    labels = [ElementTree.fromstring(each.body).get("aria-label") for each in badges[:2]]
    assert labels == ["web: ok", "upgrading: maintenance"]


@pytest.mark.parametrize(
    ("query", "state"), [("check=web&state=failed", "ok"), ("state=ok", "failed")]
)
def test_a_filter_by_state_does_not_change_the_overall_state(daemon, query, state):
    assert json.loads(daemon.get(f"/api/v1/checks?{query}").body)["state"] == state


def test_the_api_filters_by_state_name_and_label(daemon):
    def ask(query):
        reply = daemon.get(f"/api/v1/checks?{query}")
        found = json.loads(reply.body)["results"] if reply.status == 200 else None
        return reply.status if found is None else [each["check"] for each in found]

    assert ask("state=failed") == ["eu", "upgrading"]
    assert ask("check=*b&label=team=infra") == ["web"]
    assert [ask(q) for q in ("state=degraded", "state=bad", "label=x", "check=x*")] == [
        [],
        400,
        400,
        404,
    ]
    [entry] = json.loads(daemon.get("/api/v1/checks?check=web").body)["results"]
    assert (entry["labels"], entry["description"], entry["acked"]) == (
        {"team": "infra"},
        "The shop",
        False,
    )
