import json
import shlex

import pytest

from harness.basics import HELP_DUMP, LOGIN_NOTICE


def check(box, line):
    return box.cli("check", *shlex.split(line))


@pytest.mark.parametrize(
    ("line", "code", "start"),
    [
        (
            "--contains a --contains b --not-contains c --line 'a b' --regex ^a --equals 'a b' "
            "--max-words 2 -- echo a b",
            0,
            "ok (passed)",
        ),
        ("--contains a --contains z -- echo a b", 3, "could_not_run (unexpected_output)"),
        ("""--json up --json-schema schema.json -- echo '{"up": true}'""", 0, "ok"),
        ("--line up --exit-code 0 --exit-code 4 sh -c 'echo up; exit 4'", 0, "ok"),
        ("--line up -- sh -c 'echo up; exit 4'", 3, "could_not_run"),
        ("--line up --source stderr -- echo up", 3, "could_not_run"),
        ("--line up --failed-if line=no --failed-if contains=a=b -- echo a=b", 2, "failed"),
        ("--line up --degraded-if max-words=1 -- echo slow", 1, "degraded"),
        ("--contains running -- cat help.txt", 3, "could_not_run (usage_error)"),
        ("--contains running --allow-usage -- cat help.txt", 0, "ok"),
        (f"--line up -- echo '{LOGIN_NOTICE}'", 3, "could_not_run (logged_out)"),
        ("--line up --timeout 50ms -- sleep 300", 3, "could_not_run"),
        ("--trust-exit-code -- true", 0, "ok"),
    ],
)
def test_the_exit_code_is_the_state(box, line, code, start):
    box.write("help.txt", HELP_DUMP)
    box.write("schema.json", '{"required": ["up"]}')
    done = check(box, line)
    assert (done.returncode, done.stdout[: len(start)]) == (code, start), done.stderr


def test_it_needs_no_configuration_and_leaves_nothing(box):
    box.config("not TOML at all")
    before = set(box.folder.iterdir())
    assert check(box, "-q --line up -- echo up").stdout == ""
    assert set(box.folder.iterdir()) == before


def test_json_is_that_of_run(box):
    report = json.loads(check(box, "--line up --format json -- /no/such/tool").stdout)
    assert [(r["check"], r["reason"]) for r in report["results"]] == [("tool", "tool_missing")]


def test_it_waits_for_a_lock_no_longer_than_its_timeout(box):
    inner = "healthkit check --lock agent --timeout 50ms --line up -- echo up"
    assert "lock_busy" in box.cli("lock", "agent", "--", *inner.split()).stdout


@pytest.mark.parametrize(
    ("flags", "complaints"),
    [
        ("--not-contains down", ["--contains running", "--trust-exit-code"]),
        (
            "--regex ( --line '' --failed-if regex=( --timeout ''",
            ["--regex: is not a valid", "--line: is blank", "--failed-if regex: ", "--timeout: "],
        ),
        ("--line up --failed-if stopped", ["--failed-if takes MATCHER=VALUE"]),
        ("--equals a --equals b", ["--equals can be given only once"]),
    ],
)
def test_errors_speak_of_flags_and_nothing_runs(box, flags, complaints):
    done = check(box, f"{flags} -- touch ran")
    assert (done.returncode, done.stdout) == (3, "")
    assert [each for each in complaints if each not in done.stderr] == [], done.stderr
    assert "ok_if" not in done.stderr
    assert not (box.folder / "ran").exists()
