"""Against an imitation that enforces the documented rules of the Events API v2."""

import pytest

from harness.notifying import SWITCH, notifier
from harness.web import Answer

KEY = "0123456789abcdef0123456789abcdef"


class PagerDuty:
    def __init__(self):
        self.open, self.statuses, self.scripted = {}, [], []

    def __call__(self, handler):
        event = handler.asked.json
        status = self.scripted.pop(0) if self.scripted else 202 if self._is_valid(event) else 400
        if status == 202 and event["event_action"] == "trigger":
            self.open.setdefault(event["dedup_key"], event["payload"])
        elif status == 202:
            self.open.pop(event["dedup_key"], None)
        self.statuses.append(status)
        Answer({}, status)(handler)

    @staticmethod
    def _is_valid(event):
        if event["routing_key"] != KEY or not 0 < len(event["dedup_key"]) <= 255:
            return False
        if event["event_action"] == "resolve":
            return True
        payload = event["payload"]
        is_known = payload["severity"] in ("critical", "error", "warning", "info")
        return is_known and payload["source"] and 0 < len(payload["summary"]) <= 1024


@pytest.fixture
def pager(box, web):
    pager = PagerDuty()
    pager.table = notifier("pager", web(pager).url, f'routing_key = "{KEY}"', kind="pagerduty")
    return pager


def act(box, answer):
    box.write("answer", f"{answer}\n")
    box.cli("run", "--act")


def test_checks_with_long_names_have_an_alert_each_and_a_resolve_never_overtakes(box, pager):
    checks = [SWITCH.replace("checks.it", f"checks.{'n' * 300}{end}") for end in "ab"]
    box.config(*checks, pager.table)
    act(box, "é" * 3000)
    assert [alert["severity"] for alert in pager.open.values()] == ["error", "error"]
    pager.scripted = [500]
    act(box, "down")
    act(box, "slow")
    assert (pager.open, pager.statuses.count(202), 400 in pager.statuses) == ({}, 6, False)
    assert KEY.encode() not in box.stored_bytes()


def test_a_400_is_not_sent_again_and_a_test_leaves_no_alert_open(box, pager):
    box.config(SWITCH, pager.table)
    pager.scripted = [400]
    act(box, "down")
    act(box, "down")
    assert pager.statuses == [400] and "given up" in box.cli("explain", "it").stdout
    assert box.cli("notify-test").returncode == 0
    assert (pager.statuses, pager.open) == ([400, 202, 202], {})


def test_an_old_trigger_is_not_sent_again_when_several_notifiers_are_renamed(box, web, pager):
    broken, fixed = web(Answer(status=500)), web()
    box.config(SWITCH, pager.table, notifier("chat", broken.url))
    for answer in ("down", "up"):
        box.write("answer", answer)
        box.run("--act")
    renamed = pager.table.replace("[notify.pager]", '[notify.duty]\ntimeout = "1m"')
    box.config(SWITCH, renamed, notifier("room", fixed.url))
    box.run("--act")
    assert pager.statuses == [202, 202]
    assert [asked.json["event"] for asked in fixed.asked] == ["failed", "recovered"]
