"""Asking through a command, and watching files meanwhile."""

import pytest

import healthkit
from harness.basics import HELP_DUMP, LOGIN_NOTICE
from harness.network import verdict
from healthkit_plugins.checks.llm import files


def run(script, **keys):
    return healthkit.run_check({"kind": "llm", "command": script, **keys})


@pytest.fixture
def notes(here):
    (here / "notes/old").mkdir(parents=True)
    (here / "notes/old/log.md").write_text("first\n")
    (here / "outside.md").write_text("linked\n")
    (here / "notes/link.md").symlink_to(here / "outside.md")
    (here / "notes/loop").symlink_to(here / "notes")
    (here / "notes/dangling").symlink_to(here / "nowhere")
    return here / "notes"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo ' OK.'; echo 'a warning' >&2", "ok/passed"),
        ("echo '<think>so</think>ok'", "ok/passed"),
        ("echo 'What shall we do today?'", "failed/unexpected_output"),
        ("echo ok >&2", "failed/unexpected_output"),
        ("echo ok; exit 1", "could_not_run/unexpected_output"),
        (f"echo '{LOGIN_NOTICE}'", "could_not_run/logged_out"),
        (f"echo 'Agent 2.0'; echo '{LOGIN_NOTICE}'", "could_not_run/logged_out"),
        (f"echo '{HELP_DUMP}'", "could_not_run/usage_error"),
        ("echo 'Error: 503 Service Unavailable' >&2; exit 1", "failed/server_error"),
    ],
)
def test_stdout_of_a_command_is_the_reply(here, script, expected):
    assert verdict(run(script)) == expected


def test_help_dump_is_no_reply_even_if_a_rule_would_match(here):
    dump = f"echo 'agent 2.0, which is nearly ready'; echo '{HELP_DUMP}'; echo 'Good luck.'"
    assert run(dump, ok_if={"contains": "running"}).reason == "usage_error"
    assert run(dump, ok_if={"contains": "running"}, allow_usage=True)


def test_command_that_hangs_says_nothing_against_the_model(here):
    assert verdict(run("sleep 60", timeout="3s")) == "could_not_run/timeout"


def test_command_gets_the_prompts_and_the_model_as_text(here):
    script = 'printf "%s|" "$HEALTHKIT_PROMPT" "$HEALTHKIT_SYSTEM" "$HEALTHKIT_MODEL"'
    keys = {"prompt": "$(exit) '{nonce}", "system": "Be brief", "model": "small"}
    assert run(script, **keys, ok_if={"equals": "$(exit) '{nonce}|Be brief|small|"})


def test_reading_watched_files_changes_nothing(notes):
    assert run("cat ~/notes/old/log.md >/dev/null; echo ok", must_not_change=["notes", "absent"])


@pytest.mark.parametrize(
    ("action", "says"),
    [
        ("echo more >>old/log.md", "old/log.md was changed"),
        ("cp -p old/log.md ~/t; echo FIRST >old/log.md; touch -r ~/t old/log.md", "md was changed"),
        ("touch old/new.md", "old/new.md was created"),
        ("rm -r old", "old/log.md was removed"),
        ("touch old/brief; rm old/brief", "notes/old was changed"),
        ("echo more >>link.md", "link.md was changed"),
        ("touch ../absent", "absent was created"),
        ("touch old/1 old/2 old/3 old/4 old/5", "old/3 was created and 2 more"),
    ],
)
def test_change_to_a_watched_path_is_a_side_effect(notes, action, says):
    # The pause is for file systems whose clock ticks only every few milliseconds.
    result = run(f"sleep 0.02; cd ~/notes; {action}; echo ok", must_not_change=["notes", "absent"])
    assert verdict(result) == "failed/side_effect"
    assert result.message.endswith(says)


def test_watched_path_may_be_a_link_to_a_folder(notes, here):
    (here / "short").symlink_to(notes)
    result = run("echo more >>~/notes/old/log.md; echo ok", must_not_change=["short"])
    assert "short/old/log.md was changed" in result.message


@pytest.mark.parametrize("then", ["sleep 60", "kill -9 $$", "echo 'connection refused'; exit 1"])
def test_change_outranks_a_fault_and_is_not_retried_away(notes, then):
    script = f"[ -e ~/notes/new ] && exec echo ok; touch ~/notes/new; {then}"
    result = run(script, must_not_change=["notes"], timeout="6s", retries=1)
    assert (verdict(result), result.attempts) == ("failed/side_effect", 1)
    assert "new was created; and then: " in result.message


def test_fault_without_a_change_keeps_its_reason(notes):
    assert verdict(run("sleep 60", must_not_change=["notes"], timeout=5)) == "could_not_run/timeout"


def test_too_many_watched_files_are_refused_before_the_run(notes, here, monkeypatch):
    monkeypatch.setattr(files, "MOST_ENTRIES", 3)
    result = run("touch ~/ran; echo ok", must_not_change=["notes"])
    assert verdict(result) == "could_not_run/local_error"
    assert "more than 3 files" in result.message and not (here / "ran").exists()


def test_watched_path_in_a_folder_that_is_not_there_is_refused_before_the_run(notes, here):
    result = run("touch ~/ran; echo ok", must_not_change=["notes/odl/log.md"])
    assert verdict(result) == "could_not_run/local_error"
    assert f"no folder {notes}/odl" in result.message and not (here / "ran").exists()


def test_watched_path_that_cannot_be_read_gives_no_pass(here):
    result = run("echo ok", must_not_change=["x" * 300])
    assert verdict(result) == "could_not_run/local_error"
    assert "cannot read" in result.message


def test_healthkits_own_state_folder_is_not_watched(box):
    box.config("""
        [checks.model]
        kind = "llm"
        command = 'sleep 0.2; touch "$HEALTHKIT_STATE_DIR/written"; echo ok'
        must_not_change = ["."]
    """)
    assert box.verdicts() == {"model": "ok/passed"}
