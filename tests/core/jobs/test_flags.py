"""`wrap --nonce`, `--timeout` and `--no-overlap`, a user's own notices, and what `wrap` finds."""

import os
import signal
import sys

import psutil
import pytest

from harness.basics import LOGIN_NOTICE, eventually, is_alive
from harness.pings import UNTIL_GO, heartbeat, start, wrap
from healthkit._jobs.nonce import bytes_of_proof
from healthkit._system import slots

FLOOD = "".join(f"{n}\n" for n in range(1, 300_001))
OWN_NOTICE = "[notices]\nlogged_out = ['^abgemeldet']"


@pytest.mark.parametrize(
    ("text", "proof"),
    [
        ("a\n", "hk1\n"),
        ("a\r\n", "\x1b[1m**`hk1`**.\x1b[0m\r\n \n"),
        ("a\n", "```text\nhk1\n```"),
        ("", "hk1"),
        ("a hk1\n", ""),
        ("hk1\nbye\n", ""),
        ("hk12\n", ""),
        ("", ""),
    ],
)
def test_only_a_last_line_of_its_own_is_proof(text, proof):
    assert bytes_of_proof("hk1", (text + proof).encode()) == len(proof)


def test_nonce_is_removed_and_overrules_recognition_but_not_an_own_notice(box):
    box.config(OWN_NOTICE, heartbeat("job", f'ok_if.equals = "{LOGIN_NOTICE}"'))
    done = wrap(box, f"echo '{LOGIN_NOTICE}'; echo {{nonce}} | tee first", "--nonce")
    assert (done.returncode, done.stdout, done.stderr) == (0, f"{LOGIN_NOTICE}\n", "")
    assert "ended with its nonce" in box.run()["job"]["message"]
    own = wrap(box, "echo abgemeldet; echo $HEALTHKIT_NONCE", "--nonce")
    assert (own.returncode, own.stdout) == (3, "")
    replay = wrap(box, "echo fine; cat first", "--nonce")
    assert (replay.returncode, replay.stdout) == (3, "")
    assert replay.stderr.startswith("fine\n") and "did not end with its nonce" in replay.stderr


def test_nonce_holds_past_max_output_and_without_a_configuration(box):
    proven = wrap(box, "seq 300000; echo {nonce}", "--nonce")
    assert (proven.returncode, proven.stdout == FLOOD) == (0, True)
    unproven = wrap(box, "seq 300000; exit 7", "--nonce")
    assert (unproven.returncode, unproven.stdout, FLOOD in unproven.stderr) == (7, "", True)
    assert wrap(box, "touch ran", "--nonce", "--stream").returncode == 3
    assert not (box.folder / "ran").exists()


def test_own_notice_fails_a_job_wherever_it_stands(box):
    box.config(OWN_NOTICE, heartbeat("job", "max_output = 1000"))
    short = wrap(box, "echo report; echo abgemeldet >&2")
    assert (short.returncode, short.stdout) == (3, "")
    assert wrap(box, "seq 300000; echo abgemeldet; seq 300000").returncode == 3
    assert "(logged_out): abgemeldet" in box.run()["job"]["message"]


def test_notice_that_only_the_daemon_knows_is_withheld(box):
    box.write("far/healthkit.toml", f"{OWN_NOTICE}\n{heartbeat()}")
    url = box.serve("--config", "far", "--state-dir", "far/state").url
    done = wrap(box, "echo abgemeldet", "--url", url)
    assert (done.returncode, done.stdout) == (3, "")
    done = wrap(box, f"echo '{LOGIN_NOTICE}'; echo {{nonce}}", "--url", url, "--nonce")
    assert (done.returncode, done.stdout) == (0, f"{LOGIN_NOTICE}\n")


def test_timeout_ends_the_job_with_its_descendants_and_quotes_its_last_words(box):
    box.config(heartbeat())
    done = wrap(box, "sleep 600 & echo $! >child; echo copying; wait", "--timeout", "3s")
    assert (done.returncode, done.stdout) == (124, "copying\n")
    child = int(*box.lines("child"))
    eventually(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie")
    assert 'ended after 3s: "copying"' in box.run()["job"]["message"]


def test_run_that_goes_on_keeps_others_out_and_is_overdue_until_its_wrap_is_dead(box):
    box.config(heartbeat("job", 'max_runtime = "1ms"'))
    first = start(box, UNTIL_GO)
    try:
        eventually(lambda: box.verdicts() == {"job": "failed/overdue"})
        assert wrap(box, "touch ran", "--no-overlap").returncode == 3
        assert not (box.folder / "ran").exists()
        assert wrap(box, "true").returncode == 0
        assert box.verdicts() == {"job": "failed/overdue"}
        first.send_signal(signal.SIGKILL)
        first.wait()
        assert box.verdicts() == {"job": "ok/passed"}
    finally:
        box.write("go", "")


def test_job_that_outlives_its_wrap_keeps_others_out_until_it_ends(box):
    box.config(heartbeat("job", 'max_runtime = "1ms"'))
    first = start(box, f"echo $$ >pid; sleep 600 & echo $! >daemon; {UNTIL_GO}")
    try:
        eventually(lambda: box.verdicts() == {"job": "failed/overdue"} and box.lines("daemon"))
        first.kill()
        first.wait()
        assert wrap(box, "touch ran", "--no-overlap").returncode == 3
        assert not (box.folder / "ran").exists()
        box.write("go", "")
        eventually(lambda: not is_alive(int(*box.lines("pid"))))
        assert wrap(box, "true", "--no-overlap").returncode == 0
    finally:
        box.write("go", "")
        psutil.Process(int(*box.lines("daemon"))).kill()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a start time is by the clock")
def test_job_from_before_a_reboot_is_not_taken_for_a_process_with_its_id_and_age(box, monkeypatch):
    path = slots.slots_file(box.state, "job")
    path.parent.mkdir(parents=True)
    monkeypatch.setattr(slots, "_BOOT_ID", box.write("boot_id", "an-earlier-boot"), raising=False)
    slots.note_job(path, os.getpid())
    box.config(heartbeat())
    assert wrap(box, "true", "--no-overlap").returncode == 0


def test_job_reports_to_the_users_own_configuration_if_the_folders_lacks_it(box):
    del box.env["HEALTHKIT_STATE_DIR"]
    own = box.write(".config/healthkit/healthkit.toml", heartbeat())
    box.config(heartbeat("other"))
    assert wrap(box, "exit 7").stderr == ""
    assert box.verdicts("--config", str(own)) == {"job": "failed/job_failed"}


def test_job_shares_the_lock_of_its_programs_preset_unless_it_has_its_own(box):
    box.tool("claude", f'[ "$1" = job ] || exit 1; {UNTIL_GO}')
    ping = '[checks.ping]\nkind = "llm"\ntool = "claude"\nlock_wait = 0.1'
    box.config(ping, heartbeat("job"), heartbeat("own", 'lock = "other"'))
    try:
        for name, reason in (("own", "unexpected_output"), ("job", "lock_busy")):
            box.start("healthkit", "wrap", name, "--hold", "10m", "--", "claude", "job")
            eventually((box.folder / "started").exists)
            (box.folder / "started").unlink()
            assert box.run("ping")["ping"]["reason"] == reason
    finally:
        box.write("go", "")


def test_inherited_secret_is_passed_on_as_it_is_but_not_stored(box):
    box.config(heartbeat())
    box.env["VAULT_PASSPHRASE"] = "quince-and-sloe"
    done = wrap(box, "echo $VAULT_PASSPHRASE; echo $VAULT_PASSPHRASE >&2")
    assert (done.stdout, done.stderr) == ("quince-and-sloe\n",) * 2
    assert b"quince" not in box.stored_bytes()


def test_measure_is_taken_from_all_of_a_long_output(box):
    box.config(heartbeat("job", "measure.n.regex = '^(\\d+) files'", "ok_if.above.n = 0"))
    assert wrap(box, "seq 999; echo 12 files; seq 999; echo 0 files").returncode == 0
    result = box.run()["job"]
    assert (result["state"], result["measurements"]["n"]) == ("ok", 12)


def test_job_that_got_part_of_the_way_keeps_its_output_and_has_its_notice_as_the_cause(box):
    box.config(heartbeat())
    done = wrap(box, f"echo 3 mails; echo '{LOGIN_NOTICE}' >&2; exit 1")
    assert (done.returncode, done.stdout) == (1, "3 mails\n")
    assert b'"cause":"logged_out"' in box.stored_bytes()
