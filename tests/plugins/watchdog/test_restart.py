import json
import os
import subprocess
import sys

import psutil
import pytest

from harness.basics import HELP_DUMP, eventually, is_alive
from harness.watched import CHECK, watching
from healthkit_plugins.watchdog import processes
from healthkit_plugins.watchdog import restart as restarting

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
COUNT = "echo x >>restarts"
watched = pytest.fixture(watching)


@pytest.fixture(autouse=True)
def nobody_is_waited_for(monkeypatch):
    monkeypatch.setattr(restarting, "_BY_HAND_SECONDS", 0)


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


def test_a_start_that_leaves_nothing_in_sight_is_told_and_not_repeated(watched, monkeypatch):
    monkeypatch.setattr(restarting, "_DETACHED_SECONDS", 0)
    monkeypatch.setattr(processes, "group_of", lambda _: [])  # as if it had detached itself
    dying(watched, check=(CHECK,), start=COUNT, pid_file="host.pid")
    assert [watched.look(act=True), watched.look(act=True)] == [DEAD, NOTHING]
    assert len(notices(watched)) == 1
    eventually(lambda: watched.box.lines("restarts") == ["x"])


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
    os.utime(watched.box.write("host.pid", f"{stranger.pid}\n"), (1, 1))
    watched.look(act=True)
    watched.wait_for_starts(1)
    assert stranger.poll() is None


def test_a_writer_that_seems_too_young_is_neither_signalled_nor_doubled(watched):
    watched.configure(NOTIFIER, CHECK, start=COUNT, pid_file="host.pid")
    with open(watched.folder / "host.log", "a") as log:
        writer = watched.box.start("sleep", "120", stdout=log)
    os.utime(watched.box.write("host.pid", f"{writer.pid}\n"), (1, 1))
    watched.say("[host] giving up")
    assert watched.look(act=True) == DEAD
    assert (writer.poll(), watched.box.lines("restarts"), len(notices(watched))) == (None, [], 1)


@pytest.mark.parametrize("text", ["", "soon\n", "-1\n"])
def test_with_a_garbled_pid_file_it_starts_nothing_and_says_so_once(watched, text):
    dying(watched, check=(CHECK,), pid_file="host.pid")
    watched.box.write("host.pid", text)
    assert [watched.look(act=True), watched.look(act=True)] == [DEAD, DEAD]
    assert (watched.running, len(notices(watched))) == ([True], 1)


def test_a_process_that_survives_sigkill_gets_no_successor(watched, monkeypatch):
    dying(watched, wait_exit="50ms")
    monkeypatch.setattr(processes, "_signal", lambda *_: None)  # as if stuck in the kernel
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
        ({"command": ["no-such-tool"]}, "cannot start no-such-tool"),
        ({"start": "exit 7", "pid_file": "host.pid"}, "exited 7"),
    ],
)
def test_a_restart_that_goes_wrong_is_told_and_the_marker_stands(
    watched, capsys, monkeypatch, restart, said
):
    monkeypatch.setattr(restarting, "_SETTLE_SECONDS", 60)  # a slow exit is still an exit
    watched.configure(NOTIFIER, CHECK, **restart)
    watched.box.write("help", HELP_DUMP)
    watched.say("[host] giving up")
    assert [watched.look(act=True), watched.look(act=True)] == [DEAD, DEAD]
    assert len(notices(watched)) == 1
    assert said in capsys.readouterr().err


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


def test_every_mistake_in_the_options_is_named(watched):
    watched.configure(CHECK, start="a", command="b", max_per_day=0, wait_exit="1h")
    done = watched.box.cli("validate")
    assert done.returncode == 3
    for part in ("either command or start", "needs a pid_file", "max_per_day", "wait_exit"):
        assert part in done.stderr
