"""The files in examples/prometheus, with the real programs."""

import json

import pytest

from harness.basics import eventually
from harness.prometheus import (
    EXAMPLES,
    Prometheus,
    hurried,
    promtool,
    start_alertmanager,
    start_node_exporter,
)
from harness.sandbox import Sandbox
from harness.web import Answer, WebServer

FOLDER = EXAMPLES / "prometheus"
ODD = 'a "b" \\ ü\n{c}'
STATES = {"up": "ok", "slow": "degraded", "down": "failed", ODD: "could_not_run"}
CHECKS = "\n".join(
    f"""
    [checks.{json.dumps(name)}]
    kind = "command"
    command = ["echo", {json.dumps(name)}]
    interval = "1h"
    timeout = "1m"
    ok_if.line = "up"
    degraded_if.line = "slow"
    failed_if.line = "down"
    {'labels.team = "ops"' if name == "down" else ""}
    """
    for name in STATES
)
WEBSITE = r"""
    [checks.website]
    kind = "http"
    url = "{target}"
    probe_targets = ['http://127\.0\.0\.1:\d+/\w+']
    """


def site(handler):
    Answer("hello", 500 if handler.path == "/broken" else 200)(handler)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """One of everything. It is shared, since Prometheus takes seconds to begin scraping."""
    box = Sandbox(tmp_path_factory.mktemp("stack"))
    box.site, box.receiver = WebServer(site), WebServer()
    try:
        box.config(CHECKS, WEBSITE)
        box.write("targets.yml", f"- targets: [{box.site.url}/fine, {box.site.url}/broken]")
        box.write("alerts.yml", hurried("alerts.yml", {}))
        routes = hurried("alertmanager.yml", {"https://hooks.example.net": box.receiver.url})
        addresses = {
            "127.0.0.1:9093": start_alertmanager(box, routes),
            "127.0.0.1:9100": start_node_exporter(box, box.folder),
            "127.0.0.1:29470": box.serve().address,
        }
        box.prometheus = Prometheus(box, hurried("prometheus.yml", addresses))
        box.cli("run", "--format", "prometheus", "--output", "hk.prom", "--state-dir", "cron")
        yield box
    finally:
        for part in (box, box.site, box.receiver):
            part.close()


def test_the_examples_and_the_alert_tests_pass_promtool():
    promtool("check", "config", FOLDER / "prometheus.yml", FOLDER / "sharded.yml")
    promtool("test", "rules", FOLDER / "alerts.test.yml")


@pytest.mark.parametrize("job", ["healthkit", "node"])
def test_prometheus_sees_all_four_states_from_the_daemon_and_from_a_textfile(stack, job):
    current = f'healthkit_check_state{{job="{job}"}} == 1'
    eventually(lambda: stack.prometheus.by("check", current, "state") == STATES, 120)
    assert stack.prometheus.by("check", f'healthkit_check_reason{{job="{job}",team="ops"}}') == {
        "down": 1
    }


def test_prometheus_probes_targets_under_blackbox_exporters_names(stack):
    fine, broken = f"{stack.site.url}/fine", f"{stack.site.url}/broken"
    wanted = {
        "probe_success": {fine: 1, broken: 0},
        "probe_http_status_code": {fine: 200, broken: 500},
    }
    eventually(lambda: all(stack.prometheus.by("instance", m) == wanted[m] for m in wanted), 120)


def test_a_broken_check_reaches_a_receiver_through_alertmanager_with_its_reason(stack):
    def received():
        return {
            (asked.path, alert["labels"].get("check"), alert["annotations"]["summary"].split()[-1])
            for asked in stack.receiver.asked
            for alert in asked.json["alerts"]
        }

    wanted = {
        ("/pager", "down", "rule_matched"),
        ("/chat", ODD, "unexpected_output"),
        ("/chat", "slow", "rule_matched"),
    }
    eventually(lambda: wanted <= received(), 120)
    assert "up" not in {check for _, check, _ in received()}


def test_every_query_of_the_dashboard_finds_something(stack):
    dashboard = (FOLDER / "dashboard.json").read_text()
    variables = json.loads(dashboard)["templating"]["list"]
    chosen = {each["name"]: each["allValue"] for each in variables if "allValue" in each}
    chosen |= {"measurement": "status_code", "__rate_interval": "1m"}
    for name, value in chosen.items():
        dashboard = dashboard.replace(f"${name}", value)
    panels = {each["title"]: each["targets"][0]["expr"] for each in json.loads(dashboard)["panels"]}

    def shown(title):
        return sorted(row["value"] for row in stack.prometheus.query(panels[title]))

    counts = {"OK": [3], "Degraded": [2], "Failed": [3], "Could not run": [2]}
    counts["State"] = [0, 0, 0, 1, 1, 2, 2, 2, 3, 3]
    eventually(lambda: {title: shown(title) for title in counts} == counts, 120)
    eventually(lambda: all(map(shown, panels)))


def test_hashmod_gives_each_target_to_exactly_one_of_two_healthkits(box):
    targets = {f"host{number}" for number in range(8)}
    box.write("targets.yml", json.dumps([{"targets": sorted(targets)}]))
    box.config(r"""
        [checks.website]
        kind = "command"
        command = ["sh", "-c", 'echo "$1" | tee -a "probed-by-$SHARD"', "sh", "{target}"]
        probe_targets = ['host\d']
        ok_if.line = "{target}"
        """)
    addresses = {
        f"prober-{n}.example.net:29470": box.serve(
            "--state-dir", f"state{n}", env=box.env | {"SHARD": n}
        ).address
        for n in "01"
    }
    prometheus = Prometheus(box, hurried("sharded.yml", addresses))
    eventually(lambda: prometheus.by("instance", "probe_success == 1").keys() == targets, 120)
    first, second = (set(box.lines(f"probed-by-{n}")) for n in "01")
    assert first and second
    assert (first | second, first & second) == (targets, set())
