import pytest

from harness.basics import HELP_DUMP, LOGIN_NOTICE
from harness.watched import CHECK, watching
from healthkit_plugins.watchdog import capture

CAPTURE = """
    [checks.host.capture]
    command = "sh diagnose"
"""
RULE = 'ok_if.contains = "state"'
watched = pytest.fixture(watching)


def captures(watched):
    """Each as what follows the time in its name, and its text; oldest first."""
    paths = sorted((watched.box.state / "captures/host").glob("*"))
    return [(path.stem.partition("-")[2], path.read_text()) for path in paths]


def turn(watched, line, script):
    watched.box.write("diagnose", script)
    watched.say(line)
    watched.look(act=True)


def test_a_failure_and_its_recovery_are_captured_once_each(watched):
    watched.configure(CHECK, CAPTURE, RULE)
    for number, line in enumerate(["connected", "giving up", "giving up", "connected"]):
        turn(watched, line, f"echo state {number}")
    assert captures(watched) == [("failed", "state 1\n"), ("recovered", "state 3\n")]


def test_on_chooses_the_events_and_nothing_is_captured_without_act(watched):
    watched.configure(CHECK, CAPTURE, 'on = ["could_not_run"]')
    watched.look()
    turn(watched, "nothing to say", "echo one")
    turn(watched, "giving up", "echo two")
    assert captures(watched) == [("could_not_run", "one\n")]


def test_it_is_taken_before_the_restart(watched):
    watched.configure(CHECK, CAPTURE, command="echo new >process")
    watched.box.write("process", "old\n")
    turn(watched, "giving up", "sleep 0.2; cat process")
    assert (captures(watched), watched.box.lines("process")) == ([("failed", "old\n")], ["new"])


@pytest.mark.parametrize(
    ("more", "script", "why"),
    [
        (RULE, f"cat <<E\n{HELP_DUMP}E", "printed its help text"),
        (RULE, "echo something else", "ok_if wants"),
        (RULE, "echo state; exit 1", "exit 1"),
        (RULE, "no-such-tool", "not found"),
        ("timeout = 0.1", "sleep 60", "no answer"),
        ("", "true", "no output"),
        ("", f"echo {LOGIN_NOTICE}", "Not logged in"),
    ],
    ids=["help", "other text", "exit code", "missing", "hung", "silent", "notice"],
)
def test_an_invalid_capture_says_why_and_does_not_hold_up_the_restart(watched, more, script, why):
    watched.configure(CHECK, CAPTURE, more, command="echo x >restarts")
    turn(watched, "giving up", script)
    [(name, text)] = captures(watched)
    assert (name, watched.box.lines("restarts")) == ("failed-invalid", ["x"])
    assert why in text.splitlines()[0]


def test_invalid_captures_push_out_only_each_other(watched, monkeypatch):
    monkeypatch.setattr(capture, "_MOST_VALID", 2)
    monkeypatch.setattr(capture, "_MOST_INVALID", 2)
    watched.configure(CHECK, CAPTURE, RULE)
    for number, word in enumerate(["state"] * 3 + ["junk"] * 4):
        turn(watched, ["giving up", "connected"][number % 2], f"echo {word} {number}")
    kept = [text.splitlines()[-1] for _, text in captures(watched)]
    assert kept == ["state 1", "state 2", "junk 5", "junk 6"]


def test_a_capture_is_masked_and_private(watched):
    watched.configure(CHECK, CAPTURE)
    turn(watched, "giving up", "echo dsn postgres://app:hunter22@db/x")
    assert captures(watched) == [("failed", "dsn postgres://app:***@db/x\n")]
    [path] = (watched.box.state / "captures/host").iterdir()
    assert path.stat().st_mode & 0o077 == 0
