"""A host whose log relays other people's words, and which is slow to die."""

import pytest

from harness.basics import eventually
from harness.watched import CHECK, watching

watched = pytest.fixture(watching)


def let_runs_pass(daemon):
    def attempts():
        states = ("ok", "failed", "could_not_run")
        return sum(daemon.value("healthkit_check_attempts_total", state=each) for each in states)

    before = attempts()
    eventually(lambda: attempts() >= before + 3)


def test_only_a_real_death_restarts_the_host_and_its_successor_lives(watched):
    capture = '[checks.host.capture]\ncommand = "cat host.log"\nok_if.contains = "[host]"'
    more = 'pid_file = "host.pid"\ninterval = "100ms"'
    watched.configure(CHECK, more, capture, start=["host"], cooldown=0, wait_exit="2m")
    linger, asked = watched.folder / "linger", watched.folder / "asked"
    watched.launch()
    daemon = watched.box.serve()

    watched.say("[chat] wait for the lock before giving up")
    let_runs_pass(daemon)
    assert (daemon.verdict("host"), watched.running) == ("ok/passed", [True])

    linger.touch()
    watched.say("[host] reconnect failed, giving up")
    eventually(asked.exists)
    assert watched.running == [True]
    linger.unlink()
    watched.wait_for_starts(2)
    let_runs_pass(daemon)
    assert (daemon.verdict("host"), watched.running) == ("ok/passed", [False, True])
    assert (watched.box.lines("host.log"), watched.box.lines("beside")) == (
        ["[host] connected"],
        [],
    )
    [taken] = watched.box.state.glob("captures/host/*-failed.txt")
    assert taken.read_text().endswith("reconnect failed, giving up\n")

    assert daemon.stop() == 0
    assert watched.running == [False, True]


def test_a_restart_by_hand_is_not_undone(watched):
    watched.configure(CHECK, 'pid_file = "host.pid"\ninterval = "100ms"', start=["host"])
    linger = watched.folder / "linger"
    linger.touch()
    old = watched.launch()
    daemon = watched.box.serve()
    daemon.wait_for("host", "ok")
    (watched.folder / "silent").touch()
    old.terminate()
    eventually((watched.folder / "asked").exists)
    watched.launch()
    linger.unlink()
    daemon.wait_for("host", "could_not_run/no_evidence")
    let_runs_pass(daemon)
    assert watched.running == [False, True]


def test_from_cron_the_run_ends_while_the_successor_lives_on(watched):
    watched.configure(CHECK, 'pid_file = "host.pid"', start=["host"])
    watched.launch().kill()
    eventually(lambda: watched.running == [False])
    done = watched.box.cli("run", "--act")  # it waits for the end of both pipes, as cron does
    assert (done.returncode, done.stderr) == (2, "healthkit: restarted 'host'\n")
    watched.wait_for_starts(2)
    assert (watched.box.verdicts(), watched.running) == ({"host": "ok/passed"}, [False, True])
