import contextlib
import json
import os
import sqlite3
import subprocess
import sys

import psutil
import pytest

from harness.basics import HELP_DUMP, eventually, is_alive
from harness.notifying import events, notifier
from harness.watched import CHECK, watching
from harness.web import Answer
from healthkit import ConfigError
from healthkit_plugins.watchdog import processes, restarter

OK, DEAD, NOTHING = "ok/passed", "failed/dead_marker", "could_not_run/no_evidence"
WITH_PID = 'pid_file = "host.pid"'
NOTIFIER = """
    [notify.file]
    kind = "command"
    command = "cat >>messages; echo >>messages"
"""
ALWAYS_DOWN = """
    [checks.host]
    kind = "command"
    command = "echo down"
    ok_if.line = "up"
    failed_if.line = "down"
    timeout = "60s"
"""
GONE, DOWN = "failed/process_gone", "failed/rule_matched"
COUNT = "echo x >>restarts"
watched = pytest.fixture(watching)


@pytest.fixture(autouse=True)
def nobody_is_waited_for(monkeypatch):
    monkeypatch.setattr(restarter, "_BY_HAND_SECONDS", 0)


def notices(watched):
    messages = [json.loads(line) for line in watched.box.lines("messages") if line]
    return [message for message in messages if message["event"] == "notice"]


def dying(watched, *flags, check=(CHECK, WITH_PID), **restart):
    """A running host that has just said that it gives up."""
    restart = {"start": [watched.host], "cooldown": 0} | restart
    watched.configure(NOTIFIER, *check, **restart)
    for flag in flags:
        (watched.folder / flag).touch()
    host = watched.launch()
    watched.say("[host] giving up")
    return host


def assert_replaced(watched, count=2):
    watched.wait_for_starts(count)
    assert watched.running == [False] * (count - 1) + [True]
    assert not watched.box.lines("beside")


def test_without_act_nothing_is_restarted(watched):
    dying(watched)
    assert (watched.look(), watched.running) == (DEAD, [True])


def test_the_successor_starts_once_the_old_process_is_gone_and_is_trusted_at_once(watched):
    dying(watched)
    assert watched.look(act=True) == DEAD
    assert_replaced(watched)
    watched.say("[host] giving up")
    assert watched.look(act=True) == DEAD
    assert_replaced(watched, 3)
    assert (watched.look(act=True), notices(watched)) == (OK, [])


def test_a_process_that_ignores_sigterm_is_killed(watched):
    host = dying(watched, "deaf", wait_exit="200ms")
    watched.look(act=True)
    assert_replaced(watched)
    assert host.wait() == -9


@pytest.mark.parametrize(
    ("stop", "code"),
    [("kill -USR1 $(cat host.pid)", -10), ("SIGUSR2", -12), ("USR2", -12), (["no-such-tool"], 0)],
)
def test_stop_is_a_command_or_a_signal_and_falls_back_to_sigterm(watched, stop, code):
    host = dying(watched, stop=stop)
    watched.look(act=True)
    assert_replaced(watched)
    assert (host.wait() >= 0) if code == 0 else (host.wait() == code)


def test_a_marker_from_before_the_restart_causes_no_other(watched):
    dying(watched, "silent")
    watched.look(act=True)
    assert_replaced(watched)
    watched.say("[chat] hello")
    assert watched.box.lines("host.log")[-2] == "[host] shutdown"
    assert [watched.look(act=True), watched.look(act=True)] == [NOTHING, NOTHING]
    assert "before the last restart" in watched.result.message
    watched.say("[host] giving up")
    assert watched.look() == DEAD


@pytest.mark.parametrize("rule", ["", 'failed_if.contains = "shutdown"'])
def test_a_marker_written_during_a_restart_command_causes_no_other(watched, rule):
    watched.configure(CHECK, rule, command=f"{COUNT}; echo shutdown >>host.log", cooldown=0)
    watched.say("[host] giving up")
    assert [watched.look(act=True), watched.look(act=True)] == [DEAD, NOTHING]
    assert watched.box.lines("restarts") == ["x"]


def test_a_start_that_leaves_nothing_in_sight_is_told(watched, monkeypatch):
    monkeypatch.setattr(restarter, "_DETACHED_SECONDS", 0)
    dying(watched, start=COUNT, cooldown="1h")
    assert [watched.look(act=True), watched.look(act=True)] == [DEAD, GONE]
    assert "left no process running" in notices(watched)[0]["message"]
    assert watched.box.lines("restarts") == ["x"]


@pytest.mark.parametrize("tag", ["", "env -u HEALTHKIT_RESTART"], ids=["tagged", "untagged"])
def test_a_start_that_detaches_and_writes_no_pid_file_is_not_repeated(watched, monkeypatch, tag):
    monkeypatch.setattr(restarter, "_DETACHED_SECONDS", 0)
    dying(watched, start=f"{tag} setsid -f {watched.host}")
    (watched.folder / "no-pid-file").touch()
    watched.look(act=True)
    watched.wait_for_starts(2)
    last = [watched.look(act=True) for _ in range(3)][-1]
    assert_replaced(watched)
    assert last == (GONE if tag else OK)
    assert not tag or "may be what the last start left" in notices(watched)[-1]["message"]


@pytest.mark.parametrize("form", ["true && {}; true", "{} &"], ids=["foreground", "background"])
def test_healthkit_writes_the_pid_file_if_start_does_not(watched, form):
    dying(watched, start=form.format(watched.host))
    (watched.folder / "no-pid-file").touch()
    watched.look(act=True)
    assert_replaced(watched)
    assert watched.look() == OK
    watched.say("[host] giving up")
    assert watched.look(act=True) == DEAD
    assert_replaced(watched, 3)


def test_a_child_of_start_that_writes_the_pid_file_late_is_trusted_at_once(watched):
    dying(watched, start=f"until [ -e go ]; do sleep 0.05; done; {watched.host}; true")
    watched.look(act=True)
    assert watched.look() == NOTHING
    (watched.folder / "go").touch()
    assert_replaced(watched)
    watched.say("[host] giving up")
    assert watched.look() == DEAD


def test_what_it_started_does_not_stay_a_zombie(watched):
    dying(watched)
    watched.look(act=True)
    assert_replaced(watched)
    psutil.Process(watched.starts[1]).kill()
    eventually(lambda: not psutil.pid_exists(watched.starts[1]))


def test_a_stranger_with_the_reused_id_is_never_signalled(watched):
    watched.configure(ALWAYS_DOWN, start=[watched.host], pid_file="host.pid")
    stranger = watched.box.start("sleep", "120")
    watched.box.write("host.pid", f"{stranger.pid}\n")
    watched.look()
    # What healthkit saw was an earlier process with that id.
    earlier = "json_set(value, '$.pid_record.process.born', 0.5)"
    with contextlib.closing(sqlite3.connect(watched.box.state / "healthkit.db")) as db, db:
        db.execute(f"UPDATE memory SET value = {earlier} WHERE key = 'restart'")
    watched.look(act=True)
    watched.wait_for_starts(1)
    assert stranger.poll() is None


def test_a_process_that_seems_too_young_is_neither_signalled_nor_doubled(watched):
    watched.configure(NOTIFIER, ALWAYS_DOWN, start=COUNT, pid_file="host.pid")
    process = watched.box.start("sleep", "120")
    os.utime(watched.box.write("host.pid", f"{process.pid}\n"), (1, 1))
    watched.look(act=True)
    assert (process.poll(), watched.box.lines("restarts"), len(notices(watched))) == (None, [], 1)


def test_a_process_that_was_seen_before_is_known_after_a_step_of_the_clock(watched):
    watched.configure(ALWAYS_DOWN, start=[watched.host], pid_file="host.pid")
    watched.launch()
    watched.look()
    os.utime(watched.folder / "host.pid", (1, 1))
    watched.look(act=True)
    assert_replaced(watched)


@pytest.mark.parametrize("text", ["", "soon\n", "-1\n"])
def test_with_a_garbled_pid_file_it_starts_nothing_and_says_so_once(watched, text):
    dying(watched, check=(ALWAYS_DOWN,), pid_file="host.pid")
    watched.box.write("host.pid", text)
    assert [watched.look(act=True), watched.look(act=True)] == [DOWN, DOWN]
    assert (watched.running, len(notices(watched))) == ([True], 1)


def test_a_pid_file_that_was_never_seen_starts_nothing_and_is_named(watched):
    dying(watched, check=(ALWAYS_DOWN,), pid_file="hots.pid")
    watched.look(act=True)
    assert (watched.running, "hots.pid" in notices(watched)[0]["message"]) == ([True], True)


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_pid_file_that_was_seen_and_is_removed_leads_to_one_copy(watched, has_ended):
    old = dying(watched, check=(ALWAYS_DOWN,), pid_file="host.pid")
    watched.look()
    (watched.folder / "host.pid").unlink()
    if has_ended:
        old.kill()
        old.wait()
    watched.look(act=True)
    assert_replaced(watched)


def test_without_only_a_marker_restarts_nothing_but_a_process_that_is_gone_does(watched):
    old = dying(watched, check=(CHECK.replace("only = ['^']", ""),), pid_file="host.pid")
    assert "without `only`" in watched.box.cli("validate").stderr
    assert (watched.look(act=True), watched.running) == (DEAD, [True])
    assert "without `only`" in notices(watched)[0]["message"]
    old.kill()
    old.wait()
    assert watched.look(act=True) == GONE
    assert_replaced(watched)


def site(url):
    return f'[checks.host]\nkind = "http"\nurl = "{url}"\ntimeout = "60s"'


def test_a_bad_answer_must_come_twice_in_a_row_for_each_restart(watched, web):
    statuses = [503, 200, 503, 503, 503, 503]
    server = web(*(Answer(status=status) for status in statuses))
    watched.configure(site(server.url), command=COUNT, cooldown=0)
    counts = [watched.look(act=True) and len(watched.box.lines("restarts")) for _ in statuses]
    assert counts == [0, 0, 0, 1, 1, 2]


def test_one_failed_run_of_a_job_leads_to_one_restart(watched):
    watched.configure('[checks.host]\nkind = "heartbeat"\nevery = "1d"', command=COUNT, cooldown=0)
    for count in (1, 2):
        watched.box.cli("wrap", "host", "--", "false")
        assert [watched.look(act=True), watched.look(act=True)] == ["failed/job_failed"] * 2
        assert len(watched.box.lines("restarts")) == count


def test_one_refusal_is_enough_if_the_process_is_gone(watched, closed_port):
    old = dying(watched, check=(site(f"http://127.0.0.1:{closed_port}"),), pid_file="host.pid")
    old.kill()
    old.wait()
    watched.look(act=True)
    assert_replaced(watched)


@pytest.mark.parametrize("how", ["start", "command"])
def test_two_checks_of_one_process_restart_it_once(watched, how):
    script = {"start": watched.host, "command": f"{watched.host} &"}[how]
    table = f'{ALWAYS_DOWN}\nrestart = {{ {how} = "{script}", pid_file = "host.pid" }}'
    watched.box.config(table, table.replace("checks.host", "checks.other"))
    watched.launch().kill()
    eventually(lambda: watched.running == [False])
    for _ in range(2):
        watched.box.cli("run", "--act")
    assert_replaced(watched)


def test_a_kill_just_after_the_start_leads_to_no_second_copy(watched):
    start = f"kill -KILL $PPID; exec {watched.host}"
    dying(watched, start=start).kill()
    (watched.folder / "no-pid-file").touch()
    eventually(lambda: watched.running == [False])
    assert watched.box.cli("run", "--act").returncode == -9
    watched.wait_for_starts(2)
    watched.configure(CHECK, WITH_PID, start=[watched.host], cooldown=0)
    assert [watched.look(act=True), watched.look(act=True)] == [GONE, OK]
    assert_replaced(watched)


def test_a_process_that_survives_sigkill_gets_no_successor(watched, monkeypatch):
    dying(watched, wait_exit="50ms")
    monkeypatch.setattr(processes, "send_signal", lambda *_: None)  # as if stuck in the kernel
    monkeypatch.setattr(processes, "_AFTER_SIGKILL_SECONDS", 0.05)
    watched.look(act=True)
    assert (watched.running, len(notices(watched))) == ([True], 1)


def test_could_not_run_restarts_nothing(watched):
    dying(watched)
    (watched.folder / "host.log").unlink()
    assert (watched.look(act=True), watched.running) == ("could_not_run/local_error", [True])


def test_a_restart_that_cannot_be_recorded_is_not_made(watched):
    watched.configure(ALWAYS_DOWN, command=COUNT)
    watched.box.write("state/healthkit.db", "not a database " * 100)
    assert watched.look(act=True) == "failed/rule_matched"
    assert not watched.box.lines("restarts")


@pytest.mark.parametrize(
    ("more", "restart", "counts", "told"),
    [
        ("", {}, [1, 1, 1, 1], 0),
        ("", {"cooldown": 0, "max_per_day": 2}, [1, 2, 2, 2], 1),
        ("alert_after = 3", {"cooldown": 0}, [0, 0, 1, 2], 0),
    ],
    ids=["cooldown", "max_per_day", "alert_after"],
)
def test_limits_hold_across_runs(watched, more, restart, counts, told):
    watched.configure(NOTIFIER, ALWAYS_DOWN, more, command=COUNT, **restart)
    seen = [watched.look(act=True) and len(watched.box.lines("restarts")) for _ in counts]
    assert (seen, len(notices(watched))) == (counts, told)


def test_a_result_that_began_before_another_process_restarted_causes_no_other(watched):
    # The first run of the command has a second healthkit run, and restart, in its middle.
    nested = f"[ -e inner ] || {{ touch inner; {sys.executable} -m healthkit run --act; }} >&2"
    check = ALWAYS_DOWN.replace('"echo down"', json.dumps(f"{nested}; echo down"))
    watched.configure(check, command=COUNT, cooldown=0)
    assert watched.box.verdicts("--act") == {"host": "failed/rule_matched"}
    assert watched.box.lines("restarts") == ["x"]


def test_a_process_started_by_hand_after_the_failed_run_is_left_alone(watched):
    old = dying(watched)

    def by_hand():
        old.kill()
        old.wait()
        watched.launch()

    # The actions wait for the loop, which `by_hand` holds.
    assert watched.look(act=True, meanwhile=by_hand) == DEAD
    assert watched.running == [False, True]


def test_what_a_restart_command_leaves_running_is_spared(watched):
    watched.configure(ALWAYS_DOWN, command=f"{watched.host} &")
    watched.look(act=True)
    assert_replaced(watched, 1)


@pytest.mark.parametrize(
    ("restart", "said"),
    [
        ({"command": "echo no such unit >&2; exit 5"}, "exited 5: no such unit"),
        ({"command": "cat help"}, "printed its help text"),
        ({"command": ["no-such-tool"]}, "'no-such-tool' was not found"),
    ],
)
def test_a_restart_that_goes_wrong_is_told_and_the_marker_stands(watched, caplog, restart, said):
    watched.configure(NOTIFIER, CHECK, **restart)
    watched.box.write("help", HELP_DUMP)
    watched.say("[host] giving up")
    assert [watched.look(act=True), watched.look(act=True)] == [DEAD, DEAD]
    assert len(notices(watched)) == 1
    assert said in caplog.text


def test_a_start_that_fails_is_told(watched, monkeypatch):
    monkeypatch.setattr(restarter, "_SETTLE_SECONDS", 60)  # a slow exit is still an exit
    dying(watched, start="exit 7")
    watched.look(act=True)
    assert "exited 7" in notices(watched)[0]["message"]


def test_a_service_that_a_restart_command_leaves_can_go_on_printing(watched):
    wait = "until [ -e go ]; do sleep 0.05; done"
    watched.configure(ALWAYS_DOWN, command=f"({wait}; seq 200000 && seq 9 >&2 && touch said) &")
    watched.box.cli("run", "--act")
    (watched.folder / "go").touch()
    eventually((watched.folder / "said").exists)
    assert "restart" in watched.box.cli("history", "host").stdout


def test_a_restart_that_was_cut_short_is_finished_despite_the_cooldown(watched):
    old = dying(watched, "linger", cooldown="1h", wait_exit="2m")
    cut_short = watched.box.start("healthkit", "run", "--act", stdout=subprocess.DEVNULL)
    eventually((watched.folder / "asked").exists)
    cut_short.kill()
    cut_short.wait()
    (watched.folder / "linger").unlink()
    eventually(lambda: not is_alive(old.pid))
    assert watched.look(act=True) == "failed/process_gone"
    assert_replaced(watched)


@pytest.mark.parametrize(
    ("restart", "parts"),
    [
        ({"command": "b", "max_per_day": 0, "wait_exit": "1h"}, ["max_per_day", "wait_exit"]),
        ({"start": "a", "command": "b"}, ["either command or start"]),
        ({"start": "a"}, ["needs a pid_file"]),
        ({"command": "a", "stop": "b"}, ["stop goes with start"]),
    ],
)
def test_every_mistake_in_the_options_is_named(watched, restart, parts):
    watched.configure(CHECK, **restart)
    with pytest.raises(ConfigError) as caught:
        watched.look()
    assert all(part in str(caught.value) for part in parts)


@pytest.mark.parametrize("fault", ["damaged", "locked"])
def test_a_restart_that_a_broken_store_prevents_is_told_once(box, web, fault):
    chat = web()
    box.config(ALWAYS_DOWN, f'restart.command = "{COUNT}"', notifier("chat", chat.url))
    box.run()
    with contextlib.closing(sqlite3.connect(box.state / "healthkit.db")) as other:
        if fault == "locked":
            other.execute("BEGIN IMMEDIATE")
        else:
            box.write("state/healthkit.db", b"no database " * 100)
        for _ in range(2):
            box.run("--act")
    assert (events(chat), box.lines("restarts")) == (["failed", "notice"], [])
    assert chat.asked[1].json["message"].startswith("not restarted: the store in")
