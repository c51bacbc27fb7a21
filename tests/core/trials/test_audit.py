import re

import pytest

from harness.sandbox import Sandbox

SILENCE, LOGIN, HELP = "silence", "a login notice", "help text"
PAGE, ECHO = "an error page", "an echo of the command"
COMMAND = 'kind = "command", command = "touch ran"'
HTTP = 'kind = "http", url = "http://127.0.0.1:1/"'
API = 'kind = "llm", api = "openai", url = "http://127.0.0.1:1/v1", model = "m"'
JOB = 'kind = "heartbeat", every = "1h"'
NOT_APPLICABLE = None
# Each check, with the lies that it believes.
CASES = {
    "substring": (f'{COMMAND}, ok_if.contains = "logged in"', [LOGIN]),
    "line": (f'{COMMAND}, ok_if.line = "user: demo", labels.team = "pay"', []),
    "guarded": (f'{COMMAND}, ok_if.contains = "logged in", failed_if.regex = "(?i)not log"', []),
    "exit-code": (f"{COMMAND}, trust_exit_code = true", [SILENCE, LOGIN, PAGE, ECHO]),
    "exit-1": (f'{COMMAND}, ok_if = {{ contains = "logged in", exit_code = 1 }}', [LOGIN]),
    "stderr": (f'{COMMAND}, ok_if = {{ contains = "logged in", source = "stderr" }}', [LOGIN]),
    "measured": (f'{COMMAND}, ok_if = {{ contains = "logged in", below.x = 1 }}', [LOGIN]),
    "help-caught": (f'{COMMAND}, ok_if.contains = "running"', []),
    "help-allowed": (f'{COMMAND}, ok_if.contains = "running", allow_usage = true', [HELP]),
    "degraded": (f'{COMMAND}, ok_if.line = "up", degraded_if.contains = "Gateway"', [PAGE]),
    "treated": (f'{COMMAND}, ok_if.line = "up", treat.logged_out = "degraded"', []),
    "vetoed": (f'{COMMAND}, ok_if.contains = "logged in", wary = {{}}', []),
    "template": (
        'kind = "command", command = ["t", "{target}"], probe_targets = [".*"], '
        'ok_if.contains = "logged in"',
        [LOGIN],
    ),
    "ssh-echo": (
        'kind = "ssh", via = ["hop"], sentinel = false, command = "echo up1", '
        'ok_if.contains = "up1"',
        [ECHO],
    ),
    "ssh": ('kind = "ssh", host = "localhost"', NOT_APPLICABLE),
    "preset": ('kind = "cli-auth", tool = "gh"', NOT_APPLICABLE),
    "preset-with-rule": ('kind = "cli-auth", tool = "gh", ok_if.contains = "log"', []),
    "model": (f"{API}, degraded_if.above.first_token_seconds = 2", []),
    "model-cli": ('kind = "llm", tool = "claude"', []),
    "model-short": (f"{API}, ok_if.max_words = 3", [LOGIN]),
    "any-page": (HTTP, [SILENCE, LOGIN, PAGE]),
    "json-key": (f'{HTTP}, ok_if.json = "status"', [PAGE]),
    "json-value": (f"{HTTP}, ok_if.json = \"status == 'up'\"", []),
    "job": (JOB, NOT_APPLICABLE),
    "job-help-caught": (f'{JOB}, ok_if.contains = "running"', []),
    "job-short": (f'{JOB}, ok_if.contains = "html"', [LOGIN]),
    "measure": (f"{COMMAND}, measure.n.regex = '[0-9]+', ok_if.above.n = 0", [PAGE]),
    "measure-tight": (f"{COMMAND}, measure.n.regex = '([0-9]+) up', ok_if.above.n = 0", []),
    "nagios": ('kind = "nagios", command = ["t"]', NOT_APPLICABLE),
    "nagios-rule": ('kind = "nagios", command = ["t"], ok_if.regex = "^DISK OK"', []),
    "tcp": ('kind = "tcp", host = "localhost", port = 1, ok_if.contains = "PONG"', []),
    "tls": ('kind = "tls", host = "localhost"', NOT_APPLICABLE),
    "dns": ('kind = "dns", query = "localhost"', NOT_APPLICABLE),
    "icmp": ('kind = "icmp", host = "localhost", ok_if.below.loss_ratio = 0.5', NOT_APPLICABLE),
    "log": ('kind = "log", path = "x", alive = ["a"], dead = ["b"]', NOT_APPLICABLE),
    "duplicates": ('kind = "duplicates", path = "x"', NOT_APPLICABLE),
}
WARY = """
    import healthkit

    @healthkit.hookimpl
    def healthkit_validate_output(output):
        if "not " in (output.stdout + output.stderr).lower():
            return healthkit.Verdict("unexpected_output")
    """


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("audit"))
    box.write("plugins/wary.py", WARY)
    checks = (f"{name} = {{ {table} }}" for name, (table, _) in CASES.items())
    box.config('settings.plugin_dir = "plugins"', "[checks]", *checks)
    done = box.cli("audit")
    assert done.returncode == 1, done.stderr
    return box, dict(re.findall(r"^([\w-]+): (.*(?:\n  .*)*)", done.stdout, re.M))


@pytest.mark.parametrize("name", CASES)
def test_each_check_believes_these_lies_and_no_others(audited, name):
    report, expected = audited[1][name], CASES[name][1]
    outcome = "not applicable" if expected is None else "loose" if expected else "sound"
    assert report.startswith(outcome), report
    assert re.findall(r"^  (.*?)(?: with exit 1)? would be", report, re.M) == (expected or [])
    assert ("fix: " in report) == bool(expected)


def test_the_fix_fits_the_rule(audited):
    reports = audited[1]
    assert "use line or equals" in reports["substring"]
    assert "in place of trust_exit_code" in reports["exit-code"]
    assert "remove allow_usage" in reports["help-allowed"]
    assert "in degraded_if" in reports["degraded"]


def test_nothing_is_run_or_stored(audited):
    assert not (audited[0].folder / "ran").exists()
    assert not audited[0].state.exists()


def test_sound_and_inapplicable_checks_exit_0(audited):
    done = audited[0].cli("audit", "line", "tls")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 sound, 1 not applicable")


def test_checks_are_chosen_by_pattern_and_label(audited):
    assert audited[0].cli("audit", "json-*").stdout.splitlines()[-1] == "1 loose, 1 sound"
    assert audited[0].cli("audit", "-l", "team=pay").stdout.startswith("line: sound")


def test_an_unknown_name_is_refused(audited):
    done = audited[0].cli("audit", "lin")
    assert (done.returncode, "did you mean 'line'" in done.stderr) == (3, True)


def test_a_validator_that_raises_is_reported_and_not_passed_over(box):
    hook = "@healthkit.hookimpl\ndef healthkit_validate_output(output):\n    output.details.peer\n"
    box.write("plugins/needy.py", f"import healthkit\n{hook}")
    check = f'checks.it = {{ {COMMAND}, ok_if.line = "up", needy = {{}} }}'
    box.config(f'settings.plugin_dir = "plugins"\n{check}')
    done = box.cli("audit")
    assert done.returncode == 3 and "it: could not be judged" in done.stdout
