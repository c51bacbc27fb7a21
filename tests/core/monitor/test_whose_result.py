"""Runs by hand, `--due`, `status`, `recheck` and `--stable-for`, through the installed command."""

import json
import signal

import pytest

from harness.basics import eventually
from harness.faults import Clock, query
from harness.notifying import SWITCH, events, notifier
from harness.pings import heartbeat

HOURLY = SWITCH.replace('"100ms"', '"1h"')
OTHER = HOURLY.replace("checks.it", "checks.other").replace(">>runs", ">>other-runs")


@pytest.fixture(autouse=True)
def down(box):
    box.write("answer", "down\n")


def status(box, *arguments):
    done = box.cli("status", "--format", "json", *arguments)
    return {entry["check"]: entry for entry in json.loads(done.stdout)["results"]}


def test_a_run_by_hand_is_recorded_and_counted_but_stands_in_for_no_other(box):
    box.config(HOURLY, OTHER)
    first = box.run("--act", "it")["it"]
    box.write("answer", "up\n")
    box.run()
    now = status(box)
    assert (now["it"]["state"], now["it"]["since"]) == ("failed", first["started_at"])
    assert (now["other"]["state"], now["other"]["by_hand"]) == ("ok", True)
    assert "by hand" in box.cli("explain", "it").stdout
    assert "[by hand]" in box.cli("history", "it").stdout.splitlines()[-1]
    served = box.serve()
    eventually(lambda: len(box.lines("other-runs")) == 2)
    assert (served.verdict("it"), len(box.lines("runs"))) == ("failed/rule_matched", 2)
    assert served.value("healthkit_check_attempts_total", check="it", state="ok") == 1


def test_status_shows_a_run_by_hand_that_followed_an_edit(box):
    box.config(HOURLY)
    box.run("--act")
    box.config(HOURLY.replace(">>runs", ">>more-runs"))
    assert status(box)["it"]["reason"] == "not_yet_run"
    box.run()
    assert (status(box)["it"]["state"], status(box)["it"]["by_hand"]) == ("failed", True)


def test_due_runs_a_check_a_tenth_early_at_most_and_reports_the_others(box):
    clock = Clock(box)
    box.config(HOURLY)
    counts = []
    for seconds in (0, 3100, 3300):
        clock.shift(seconds)
        assert box.verdicts("--act", "--due") == {"it": "failed/rule_matched"}
        counts.append(len(box.lines("runs")))
    assert counts == [1, 1, 2]


def test_a_job_that_failed_since_the_last_look_is_not_ok(box):
    box.config('[checks.job]\nkind = "heartbeat"\nevery = "1d"\ninterval = "1h"')
    box.cli("wrap", "job", "--", "true")
    assert box.verdicts("--act", "--due") == {"job": "ok/passed"}
    box.cli("wrap", "job", "--", "false")
    shown = status(box)["job"]
    assert shown["state"] == "failed"
    assert box.verdicts("--act", "--due") == {"job": f"failed/{shown['reason']}"}


def test_no_healthy_ping_while_a_check_is_stale_or_long_without_a_first_result(box, web):
    clock, outside = Clock(box), web()
    box.config(HOURLY, OTHER, notifier("outside", outside.url, kind="deadman"))
    counts = []
    for seconds, name in [(0, "it"), (4000, "it"), (4000, "other"), (12_000, "it")]:
        clock.shift(seconds)
        box.run("--act", name)
        counts.append(len(outside.asked))
    assert counts == [1, 1, 2, 2]


def test_status_runs_nothing_and_shows_mutes_acks_and_maintenance(box):
    window = '[maintenance.move]\nfrom = 2020-01-01\nuntil = 2090-01-01\nchecks = ["oth*"]'
    box.config(HOURLY, 'labels.team = "pay"', OTHER, window)
    assert box.cli("status").returncode == 3
    box.run("--act")
    assert "it is acked" in box.cli("ack", "-l", "team=pay", "--why", "on my way").stdout
    box.cli("mute", "i*", "--for", "1h", "--why", "racks")
    table = box.cli("status")
    assert (table.returncode, len(box.lines("runs"))) == (2, 1)
    _, it, other, *_ = table.stdout.splitlines()
    assert ": racks] [acked at" in it and "on my way" in it and "in maintenance until" in other
    now = status(box)
    assert (now["it"]["acked"], now["it"]["labels"]) == (True, {"team": "pay"})
    assert now["other"]["muted_until"].startswith("2090-01-0")
    assert box.cli("status", "--format", "prometheus").stdout.count("\nhealthkit_check_muted{") == 2
    assert query(box, "SELECT name, checks FROM maintenance") == [("move", '["other"]')]


def test_an_exact_name_can_be_muted_while_the_configuration_is_broken(box):
    box.config("[checks.it")
    assert box.cli("mute", "it", "--for", "1h").returncode == 0
    assert box.cli("mute", "i*", "--for", "1h").returncode == 3
    assert box.cli("unmute", "it").stdout == "it is no longer muted\n"


def test_recheck_has_the_daemon_run_a_check_now_and_its_result_counts(box, web):
    chat = web()
    box.config(HOURLY, notifier("chat", chat.url))
    assert "no `healthkit serve`" in box.cli("recheck", "it").stderr
    served = box.serve()
    served.wait_for("it", "failed")
    box.write("answer", "up\n")
    done = box.cli("recheck", "it", "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["state"]) == (0, "ok")
    eventually(lambda: events(chat) == ["failed", "recovered"])
    box.config(HOURLY, OTHER)
    assert "reload it" in box.cli("recheck", "other").stderr
    served.stop()
    assert "it: failed (rule_matched)" in served.stderr
    assert len(query(box, "SELECT at FROM daemon_stops WHERE resumed_at IS NULL")) == 1


def test_an_edited_interval_keeps_the_result_and_takes_effect(box):
    box.config(HOURLY)
    served = box.serve()
    served.wait_for("it", "failed")
    box.config(HOURLY.replace('"1h"', '"2h"'), OTHER)
    served.process.send_signal(signal.SIGHUP)
    served.wait_for("other", "failed")
    assert (served.verdict("it"), len(box.lines("runs"))) == ("failed/rule_matched", 1)
    box.config(SWITCH)
    served.process.send_signal(signal.SIGHUP)
    eventually(lambda: len(box.lines("runs")) > 2)


def test_a_command_reaches_the_daemon_of_its_configuration_or_says_that_it_does_not(box):
    del box.env["HEALTHKIT_STATE_DIR"]
    link = box.folder / "current"
    for release in ("v1", "v2"):
        box.write(f"{release}/healthkit.toml", heartbeat("job", 'interval = "200ms"'))
    link.symlink_to("v1")
    served = box.serve("--config", "current/healthkit.toml")
    eventually(lambda: "nobody will be alerted" in served.stderr)
    link.unlink()
    link.symlink_to("v2")
    assert box.cli("wrap", "job", "--config", "current", "--", "echo", "done").stderr == ""
    served.wait_for("job", "ok")
    beside = box.cli("wrap", "job", "--config", "v1", "--state-dir", "else", "--", "echo", "done")
    assert "no daemon uses" in beside.stderr


def test_stable_for_passes_only_what_keeps_working_and_reports_the_last_bad_result(box):
    box.config(SWITCH.replace("cat answer; echo run >>runs", "echo >>runs; sh answer"))
    box.write("answer", "echo up")
    assert box.cli("run", "--stable-for", "600ms").returncode == 0
    assert len(box.lines("runs")) > 1
    box.write("runs", "")
    box.write("answer", "[ $(wc -l <runs) = 1 ] && echo down || echo up")
    assert box.verdicts("--wait", "1s", "--stable-for", "1s") == {"it": "failed/rule_matched"}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("run --due", "--due needs --act"),
        ("run --wait 1s --stable-for 2s", "longer than --wait"),
        ("mute --for 1h", "--all"),
        ("status web-*", "no check matches web-*"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(box, arguments, says):
    box.config(SWITCH)
    done = box.cli(*arguments.split())
    assert (done.returncode, done.stdout, says in done.stderr) == (3, "", True), done.stderr
