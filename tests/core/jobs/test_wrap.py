import contextlib
import json
import os
import signal
import sqlite3
import subprocess

import pytest

from harness.basics import HELP_DUMP, LOGIN_NOTICE, eventually, is_alive
from harness.pings import UNTIL_GO, heartbeat, start, wrap
from harness.sandbox import HEALTHKIT, brief

TOKEN = "made-up-token-31415"


def wait_for_file(box, name):
    eventually((box.folder / name).exists)


def test_good_job_is_passed_on_byte_for_byte_and_nothing_is_added(box):
    box.config(heartbeat("job", 'ok_if.line = "done"'))
    data = b"\x1b[1mdone\x1b[0m\r\n\xff\0Yesterday: " + LOGIN_NOTICE.encode()
    done = wrap(box, "cat; echo aside >&2", stdin=data, text=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, data, b"aside\n")
    assert box.verdicts() == {"job": "ok/passed"}


@pytest.mark.parametrize(
    ("text", "code", "want"), [(LOGIN_NOTICE, 1, 1), (HELP_DUMP, 0, 3)], ids=["notice", "help"]
)
def test_notice_or_help_dump_goes_to_stderr_with_the_cause(box, text, code, want):
    box.config(heartbeat("job", "ok_if.regex = '\\w'"))
    done = wrap(box, f"cat; exit {code}", stdin=text)
    assert (done.returncode, done.stdout) == (want, "")
    assert text in done.stderr
    assert "\nhealthkit: job: cat printed" in done.stderr
    assert box.verdicts() == {"job": "failed/job_failed"}


def test_output_of_a_failed_job_is_passed_on(box):
    box.config(heartbeat("job", 'ok_if.line = "done"'))
    exited, missed = wrap(box, "echo done; exit 7"), wrap(box, "echo half")
    assert (exited.returncode, exited.stdout) == (7, "done\n")
    assert (missed.returncode, missed.stdout) == (3, "half\n")
    assert 'ok_if wants line = "done"' in missed.stderr


def test_missing_program_is_a_failed_job(box):
    box.config(heartbeat())
    assert box.cli("wrap", "job", "--", "no-such-tool").returncode == 127
    result = box.run()["job"]
    assert brief(result) == "failed/job_failed"
    assert "cannot run 'no-such-tool'" in result["message"]


def test_stream_passes_output_on_as_it_comes_and_still_judges_it(box):
    box.config(heartbeat())
    job = start(box, f"echo '{LOGIN_NOTICE}'; {UNTIL_GO}", "--stream", stdout=subprocess.PIPE)
    with job.stdout:
        assert job.stdout.readline().decode() == f"{LOGIN_NOTICE}\n"
        box.write("go", "")
        assert job.wait(60) == 3


def test_output_past_max_output_is_passed_on_whole_and_does_not_pass_unread(box):
    box.config(heartbeat("job", "max_output = 1000", 'failed_if.line = "900000"'))
    done = wrap(box, "seq 900000")
    assert (done.returncode, done.stdout) == (0, "".join(f"{n}\n" for n in range(1, 900_001)))
    assert box.verdicts() == {"job": "could_not_run/output_too_large"}


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP"])
def test_signal_is_forwarded_and_the_jobs_last_words_are_kept(box, name):
    box.config(heartbeat())
    number = signal.Signals[f"SIG{name}"]
    script = f"trap 'echo stopping; exit 9' {name}; echo working; {UNTIL_GO}"
    # Under `nohup` or `&`, the tests would hand the signal down as ignored.
    job = start(box, script, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    wait_for_file(box, "started")
    job.send_signal(number)
    assert (job.wait(60), box.lines("background.log")) == (9, ["working", "stopping"])


def test_what_the_job_leaves_running_is_neither_awaited_nor_cut_off(box):
    box.config(heartbeat())
    try:
        assert start(box, f"({UNTIL_GO}; echo late) & echo early").wait(60) == 0
    finally:
        box.write("go", "")
    eventually(lambda: box.lines("background.log") == ["early", "late"])


def test_job_finishes_when_its_reader_has_gone_but_an_endless_one_ends(box):
    box.config(heartbeat())
    reader, writer = os.pipe()
    os.close(reader)
    assert start(box, "seq 900000 && touch finished", stdout=writer).wait(60) == 0
    assert (box.folder / "finished").exists()
    assert start(box, "exec yes", stdout=writer).wait(60) == 128 + signal.SIGPIPE
    os.close(writer)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_output_that_could_not_be_written_is_a_failed_job(box):
    box.config(heartbeat())
    with open("/dev/full", "wb") as full:
        assert start(box, "echo the backup", stdout=full).wait(60) == 3
    assert "No space left" in box.run()["job"]["message"]


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        ({}, "no configuration"),
        ({"healthkit.toml": "[checks.job"}, "healthkit.toml"),
        ({"healthkit.toml": heartbeat("jobs")}, "did you mean 'jobs'"),
        ({"healthkit.toml": heartbeat(), "state/healthkit.db": "junk" * 999}, "cannot be used"),
        ({"healthkit.toml": heartbeat("job", 'lock = "/dev/null/x"')}, "without the lock"),
    ],
    ids=["no configuration", "broken one", "unknown name", "damaged store", "bad lock"],
)
def test_fault_of_healthkits_is_a_warning_and_notices_are_still_caught(box, files, warning):
    for name, text in files.items():
        box.write(name, text)
    good, bad = wrap(box, "echo written"), wrap(box, f"echo '{LOGIN_NOTICE}'")
    assert (good.returncode, good.stdout, bad.returncode, bad.stdout) == (0, "written\n", 3, "")
    assert warning in good.stderr


def test_locked_store_loses_no_output(box):
    box.config(heartbeat())
    box.run()
    with contextlib.closing(sqlite3.connect(box.state / "healthkit.db")) as db:
        db.execute("BEGIN IMMEDIATE")
        job = start(box, "echo written")
        eventually(lambda: box.lines("background.log")[:1] == ["written"])
    assert job.wait(60) == 0


def test_faulty_validator_neither_fails_the_job_nor_prints_into_its_reply(box):
    plugin = """
        import healthkit
        print("imported")

        @healthkit.hookimpl
        def healthkit_validate_output():
            raise SystemExit(1)
    """
    box.write("mine/faulty.py", plugin)
    box.config('[settings]\nplugin_dir = "mine"\n[plugins.faulty]', heartbeat())
    done = wrap(box, "echo written")
    assert (done.returncode, done.stdout) == (0, "written\n")
    assert box.verdicts() == {"job": "could_not_run/plugin_error"}


def test_run_under_a_broken_configuration_counts_but_passes_no_rule(box):
    box.config("[checks.job")
    wrap(box, f"echo {TOKEN}")
    box.config(heartbeat())
    assert box.verdicts() == {"job": "ok/passed"}
    box.config(heartbeat("job", 'failed_if.line = "lost"'))
    assert box.verdicts() == {"job": "could_not_run/no_evidence"}
    assert TOKEN.encode() not in box.stored_bytes()


def test_secret_is_judged_and_passed_on_but_not_stored(box):
    box.write("token", TOKEN)
    box.config(heartbeat("job", "ok_if.regex = '31415$'", 'token = { file = "token" }'))
    assert wrap(box, "cat token").stdout == TOKEN
    assert box.verdicts() == {"job": "ok/passed"}
    wrap(box, "cat token; exit 1")
    assert TOKEN.encode() not in box.stored_bytes()


def test_job_shares_the_lock_which_the_heartbeat_does_not_wait_for(box):
    probe = '[checks.probe]\nkind = "command"\ncommand = "true"\ntrust_exit_code = true'
    box.config(probe, 'lock = "agent"\nlock_wait = 0.1', heartbeat("job", 'lock = "agent"'))
    start(box, UNTIL_GO)
    wait_for_file(box, "started")
    assert box.verdicts() == {
        "probe": "could_not_run/lock_busy",
        "job": "could_not_run/not_yet_run",
    }


def test_failed_check_names_the_job_that_ran_its_tool_meanwhile(box):
    box.tool("agent", UNTIL_GO)
    probe = '[checks.probe]\nkind = "command"\ncommand = ["agent"]\nok_if.line = "up"\ntimeout = 60'
    box.config(probe, heartbeat())
    run = box.start(HEALTHKIT, "run", "probe", "--format", "json", stdout=subprocess.PIPE)
    wait_for_file(box, "started")
    box.tool("other/agent", "true")
    box.cli("wrap", "job", "--", "bin/other/agent")
    box.write("go", "")
    [result] = json.loads(run.communicate(timeout=60)[0])["results"]
    assert any(name.startswith("job job (") for name in result["overlapped"])


def test_url_reports_to_a_daemon_whose_rules_decide(box):
    rules = 'ok_if = { equals = "done", contains = "aside" }'
    box.write("far/healthkit.toml", heartbeat("job", rules, f'token = "{TOKEN}"'))
    daemon = box.serve("--config", "far", "--state-dir", "far/state")
    url = f"{daemon.url}/?token={TOKEN}"
    good = wrap(box, "echo done; echo aside >&2", "--url", url)
    assert (good.returncode, good.stdout, good.stderr) == (0, "done\n", "aside\n")
    daemon.wait_for("job", "ok/passed")
    assert wrap(box, "echo half", "--url", daemon.url, "--config", "far").returncode == 3
    daemon.wait_for("job", "failed/job_failed")
    refused = wrap(box, "echo half", "--url", daemon.url)
    assert (refused.returncode, refused.stdout) == (0, "half\n")
    assert "HTTP 401" in refused.stderr


def test_dead_url_is_a_warning_and_the_local_store_takes_the_run(box, closed_port):
    box.config(heartbeat())
    done = wrap(box, "echo written", "--url", f"http://127.0.0.1:{closed_port}/?token={TOKEN}")
    assert (done.returncode, done.stdout) == (0, "written\n")
    assert "the run was not reported to the daemon" in done.stderr
    assert TOKEN not in done.stderr
    assert box.verdicts() == {"job": "ok/passed"}


def test_a_timeout_also_ends_a_descendant_whose_parent_is_gone(box):
    box.config(heartbeat("job"))
    job = "(sleep 300 & echo $! >orphan); sleep 300"
    assert box.cli("wrap", "job", "--timeout", "2s", "--", "sh", "-c", job).returncode == 124
    eventually(lambda: not is_alive(box.lines("orphan")[0]))
