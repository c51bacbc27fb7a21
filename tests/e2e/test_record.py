"""`history`, `explain` and `retract`, through the installed command."""

import json
import os
import signal
import subprocess

import pytest

from harness import past
from harness.basics import eventually, need
from harness.sandbox import HEALTHKIT

T = 1_700_000_000 - 800  # 2023-11-14T22:00:00Z
SWITCH = """
    [checks.it]
    kind = "command"
    command = "cat answer"
    interval = "250ms"
    ok_if.line = "up"
    failed_if.line = "down"
"""


@pytest.fixture
def outage(box):
    """Ten good minutes and ten bad ones, with no configuration."""

    def fill(db):
        past.save_minutes(db, T + 0.25, 10, printed="up")
        past.save_minutes(db, T + 600.25, 10, "failed", printed="down")
        past.save(db, T + 300, check="other")

    box.env["TZ"] = "UTC0"
    past.write(box.state, fill)


def entries(box, *arguments):
    done = box.cli("history", "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["results"]


def test_history_has_the_form_of_run_and_some_more_keys(box):
    box.config(SWITCH)
    box.write("answer", "down\n")
    result = box.run()["it"]
    more = {"retracted": None, "runs": 1, "last_started_at": result["started_at"], "by_hand": True}
    assert entries(box, "it") == [result | more]


def test_the_timeline_reads_in_local_time_without_a_valid_configuration(box, outage):
    box.config("not toml at all")
    box.env["TZ"] = "CET-1"
    assert box.cli("history", "it", "--until", "2023-11-14 23:30").stdout.splitlines() == [
        "FROM                        FOR     STATE       REASON        RUNS  MESSAGE",
        "2023-11-14 23:00:00 +01:00  10m     ok          passed        10    it is ok",
        "2023-11-14 23:10:00 +01:00  11m10s  failed      rule_matched  10    it is failed",
        "2023-11-14 23:21:10 +01:00  8m50s   unobserved  -             -     no current result",
    ]
    assert [each["check"] for each in entries(box)] == ["it", "other", "it"]
    assert [each["state"] for each in entries(box, "--since", "2023-11-14T22:12Z")] == ["failed"]


def test_a_time_copied_from_the_timeline_explains_that_result(box, outage):
    assert "| up" in box.cli("explain", "it", "--at", "2023-11-14 22:00:00 UTC").stdout
    latest = box.cli("explain", "it").stdout
    assert "| down" in latest
    assert "Stale" in latest


def test_retract_marks_a_period_and_says_what_it_marked(box, outage):
    period = ("--since", "2023-11-14 22:10", "--until", "2023-11-14 22:15")
    done = box.cli("retract", "it", *period, "--why", "a \x1b[31mbad\nrule")
    assert done.stdout.startswith("Retracted about 5 runs of it (5 failed)")
    assert "within a second after --until" in done.stderr
    found = [(each["runs"], each["retracted"]) for each in entries(box, "it")]
    assert found == [(10, None), (5, "a bad rule"), (5, None)]
    assert "Retracted   a bad rule" in box.cli("explain", "it", "--at", "2023-11-14 22:12").stdout


def test_a_retraction_does_not_reach_into_the_future(box):
    box.config(SWITCH)
    box.write("answer", "down\n")
    daemon = box.serve()
    eventually(lambda: entries(box))
    done = box.cli("retract", "it", "--since", "1h", "--until", "2999-01-01", "--why", "a drill")
    assert "ends now" in done.stderr
    eventually(lambda: entries(box)[-1]["retracted"] is None)
    daemon.stop(signal.SIGKILL)
    assert entries(box)[0]["retracted"] == "a drill"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("history othr", "did you mean 'other'"),
        ("history \udcff", "has no check"),
        ("history --since 03/04/2023", "day or the month"),
        ("history --since 1h --until 2h", "is after --until"),
        ("explain it --at 2020-01-01", "no result of 'it' from 2020"),
        ("retract it --since 2h --until 1h --why x", "nothing was retracted"),
        ("retract it --since 2020-01-01 --until now --why=", "--why must say"),
    ],
    ids=ascii,
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(box, outage, line, cause):
    before = box.stored_bytes()
    done = box.cli(*line.split())
    assert (done.returncode, done.stdout) == (3, "")
    assert cause in done.stderr
    assert box.stored_bytes() == before


def test_reading_creates_no_store(box):
    box.config(SWITCH)
    assert entries(box, "it") == []
    assert "has no result" in box.cli("history").stderr
    assert "try `healthkit run`" in box.cli("explain", "it").stderr
    assert box.cli("retract", "it", "--since", "1h", "--until", "now", "--why", "x").returncode == 3
    assert not box.state.exists()
    assert not (box.folder / "locks").exists()


def test_a_damaged_store_is_named_and_left_alone(box):
    path = box.write("state/healthkit.db", "not a database " * 100)
    done = box.cli("history")
    assert done.returncode == 3
    assert "cannot be used" in done.stderr
    assert path.read_text() == "not a database " * 100


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_read_only_state_folder_can_be_read(box, ending):
    box.config(SWITCH)
    box.write("answer", "down\n")
    daemon = box.serve()
    eventually(lambda: entries(box))
    daemon.stop(ending)
    before = box.stored_bytes()
    # Root may write anywhere, unless it gives that up.
    modest = [need("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def call(line):
        command = [*modest, HEALTHKIT, *line.split()]
        return subprocess.run(command, env=box.env, capture_output=True, text=True).stdout

    subprocess.run(["chmod", "-R", "a-w", box.state], check=True)
    try:
        assert "| down" in call("explain it")
        assert call("retract it --since 1h --until now --why x") == ""
    finally:
        subprocess.run(["chmod", "-R", "u+w", box.state], check=True)
    assert box.stored_bytes() == before


def test_explain_tells_the_whole_story_and_no_secret(box, closed_port):
    box.env["KEY"] = "s3cr3t-value"
    box.tool(
        "flaky",
        r"""
        [ -e tried ] || { touch tried; echo "Error: 429 Too Many Requests" >&2; exit 1; }
        printf 'down\n\033]0;title\007key %s\b\n' "$KEY"
        """,
    )
    box.config(f"""
        [checks."a/b <c>"]
        kind = "command"
        command = ["flaky"]
        env.KEY = {{ env = "KEY" }}
        retries = 1
        retry_wait = "10ms"
        ok_if.line = "up"
        failed_if.line = "down"

        [notify.chat]
        kind = "webhook"
        url = "http://127.0.0.1:{closed_port}/hook-token"
        [notify.pager]
        kind = "command"
        command = "cat > /dev/null"
    """)
    box.run("--act")
    box.cli("mute", "a/b <c>", "--for", "1h")
    text = box.cli("explain", "a/b <c>").stdout
    for part in (
        "Result      failed (rule_matched)",
        "Muted       no action or message until",
        "Attempts    1 of 2: rate_limited",
        "Ran         | flaky",
        "Output      | down",
        "Judged      failed_if matched",
        "pager: delivered",
        "chat: refused",
        "chat: still to be delivered",
    ):
        assert part in text
    for part in ("s3cr3t", "hook-token", "\x1b", "\b"):
        assert part not in text


def test_the_daemon_prunes_by_the_configured_retention(box, outage):
    box.config('settings.retention = "1d"', SWITCH)
    box.write("answer", "up\n")
    box.serve()
    eventually(lambda: {each["check"] for each in entries(box)} == {"it"})
