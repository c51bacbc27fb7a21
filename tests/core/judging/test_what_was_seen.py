"""Timeouts that keep their text, text that a rule cannot read, and what a message quotes."""

import json

import pytest

import healthkit
from harness.basics import LOGIN_NOTICE
from harness.judging import judged, result_for
from healthkit import Output, State, Verdict

RULES = {"ok_if": {"line": "up"}, "failed_if": {"line": "down"}}


def hanging(script, **keys):
    check = {"kind": "command", "command": f"{script}; sleep 60", "timeout": "2s"}
    return healthkit.run_check(check | RULES | keys)


@pytest.mark.parametrize(
    ("script", "keys", "want", "says"),
    [
        ("seq 500; echo waiting for db2", {}, "could_not_run/timeout", "waiting for db2"),
        ("echo up", {}, "could_not_run/timeout", "up"),
        ("echo down", {}, "failed/rule_matched", "down"),
        ("printf down", {}, "could_not_run/timeout", "down"),
        ("echo a", {"failed_if": {"not_contains": "z"}}, "could_not_run/timeout", "a"),
        (f"echo '{LOGIN_NOTICE}' >&2", {}, "could_not_run/logged_out", "Not logged in"),
        (
            "echo kaputt",
            {"notices": {"server_error": ["^kaputt"]}},
            "could_not_run/server_error",
            "",
        ),
    ],
    ids=["quoted", "ok_if", "failed_if", "half a line", "absence", "notice", "own notice"],
)
def test_what_was_printed_before_a_timeout_counts(here, script, keys, want, says):
    result = hanging(script, **keys)
    assert (f"{result.state}/{result.reason}", says in result.message) == (want, True)


@pytest.mark.parametrize(
    ("output", "failed_if"),
    [
        (Output("<html>up</html>"), {"json": "down"}),
        (Output(""), {"json_schema": {"required": ["error"]}}),
        (Output("up \x01", unreadable="it is compressed"), {"contains": "down"}),
        (Output("up \x01", unreadable="it is compressed"), {"not_contains": "fine"}),
        (Output("up St\ufffdrung"), {"contains": "Störung"}),
    ],
)
def test_failed_if_that_could_not_read_needs_an_ok_if_on_that_text(output, failed_if):
    assert judged(output, Verdict("passed"), failed_if=failed_if) == "could_not_run/no_evidence"
    if output.stdout:
        assert judged(output, ok_if={"contains": "up"}, failed_if=failed_if) == "ok/passed"


def test_ok_if_on_the_other_stream_does_not_vouch_for_unread_text():
    rules = {"ok_if": {"line": "up", "source": "stderr"}, "failed_if": {"json": "down"}}
    assert judged(Output("{", "up"), **rules) == "could_not_run/no_evidence"


def test_ok_if_that_misses_an_undecoded_text_is_no_failure():
    keys = {"ok_if": {"contains": "up"}, "failed": ["unexpected_output"]}
    assert judged(Output(unreadable="it is compressed"), **keys) == "could_not_run/no_evidence"


def test_json_with_nan_or_half_a_surrogate_pair_is_read():
    output = Output('{"up": false, "lag": NaN, "note": "\\ud83d"}')
    assert judged(output, failed_if={"json": "!up"}) == "failed/rule_matched"
    assert judged(output, ok_if={"json_schema": {"required": ["note"]}}) == "ok/passed"
    assert judged(output, ok_if={"json": "lag"}) == "could_not_run/unexpected_output"


@pytest.mark.parametrize("state", ["degraded", "could_not_run"])
def test_treat_of_another_reason_does_not_lower_a_failed_if(state):
    keys = {"failed_if": {"line": "down"}, "treat": {"host_key": state}}
    verdict = Verdict("host_key", state=State.FAILED)
    assert judged(Output("down"), verdict, **keys) == "failed/rule_matched"
    assert judged(Output("down"), vetoes=[verdict], **keys) == "failed/rule_matched"


FILLER = "all is well\n" * 99
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py"\n    go()\nOSError: no tape\n'


@pytest.mark.parametrize(
    ("output", "rules", "says"),
    [
        (Output(f"{FILLER}fan 2: STUCK\n{FILLER}"), {"contains": "STUCK"}, '"fan 2: STUCK"'),
        (Output(f"fans\n{FILLER}fan\n"), {"regex": "^fan$"}, '"fan" ('),
        (Output("a " * 999 + "fan STUCK at 0"), {"contains": "STUCK"}, "fan STUCK at 0"),
        (Output(json.dumps({"a": FILLER, "n": 7})), {"json": "n > `5`"}, "found 7"),
        (Output("", f"{FILLER}{TRACEBACK}bye\n", 1), {"line": "x"}, '"OSError: no tape"'),
        (Output("", f"{FILLER}tar: error: no tape\n{FILLER}", 2), {"line": "x"}, "no tape"),
        (Output("", f"{FILLER}the tape ran out", 2), {"line": "x"}, "the tape ran out"),
        (
            Output(json.dumps({"a": FILLER, "error": {"detail": "no tape"}})),
            {"line": "x"},
            "no tape",
        ),
        (Output(f"<html><!-- {FILLER} --><title>No tape</title>"), {"line": "x"}, '"No tape"'),
    ],
)
def test_message_quotes_the_part_that_names_the_cause(output, rules, says):
    assert says in result_for(output, failed_if=rules).message


def test_private_output_is_neither_quoted_nor_recognised():
    output = Output(f'{LOGIN_NOTICE}\n{{"pin": 4711}}', private=True)
    for rules in ({"failed_if": {"regex": "pin.*"}}, {"ok_if": {"json": "pin"}}):
        result = result_for(output, **rules)
        assert result.reason != "logged_out" and "4711" not in result.message


@pytest.mark.parametrize(
    ("measure", "text", "number"),
    [
        ({"regex": r"(\S+) jobs"}, "2 queues, -1.5e1 jobs", -15),
        ({"regex": r"\d+"}, "7 of 9", 7),
        ({"regex": r"(\S+) jobs"}, "1,234 jobs", None),
        ({"regex": r"(\S+) jobs"}, "nan jobs", None),
        ({"json": "a.b"}, '{"a": {"b": 0}}', 0),
        ({"json": "a"}, '{"a": "2.5"}', 2.5),
        ({"json": "a"}, '{"a": true}', 1),
        ({"json": "a"}, '{"a": [1]}', None),
        ({"json": "a"}, '{"a": 1' + "0" * 400 + "}", None),
        ({"json": "length(a)"}, "{}", None),
        ({"json": "a"}, "<html>", None),
    ],
)
def test_measure_finds_a_number_or_none(measure, text, number):
    output = Output(text, measurements={"n": 99, "other": 1})
    result = result_for(output, measure={"n": measure}, ok_if={"below": {"n": 50}})
    assert (result.measurements.get("n"), result.measurements["other"]) == (number, 1)
    assert result.reason == ("no_evidence" if number is None else "passed")


def test_limit_on_a_measure_is_a_rule_on_the_output_and_a_notice_explains_its_lack(here):
    def run(text, name="n"):
        keys = {"measure": {"n": {"regex": r"(\d+) jobs"}}, "ok_if": {"below": {name: 5}}}
        return healthkit.run_check({"kind": "command", "command": ["echo", text], **keys})

    assert (run("3 jobs").reason, run(LOGIN_NOTICE).reason) == ("passed", "logged_out")
    with pytest.raises(healthkit.ConfigError, match="must require some output"):
        run("3 jobs", name="other")


@pytest.mark.parametrize("measure", [{}, {"json": "a", "regex": "a"}, {"json": "a["}, "a"])
def test_measure_that_cannot_work_is_refused(measure):
    with pytest.raises(healthkit.ConfigError, match=r"measure\.n"):
        result_for(Output(), measure={"n": measure})


def test_own_notice_names_the_reason_only_where_no_rule_held():
    keys = {"notices": {"out_of_credit": ["^Kasse leer"]}, "ok_if": {"line": "up"}}
    assert judged(Output("Kasse leer\nup"), **keys) == "ok/passed"
    for own in (None, Verdict("bad_status", fallback=True), Verdict("no_evidence")):
        output = Output(f"{LOGIN_NOTICE}\nKasse leer")
        assert judged(output, own, **keys) == "could_not_run/out_of_credit"


def test_own_notices_of_a_check_come_before_those_of_all(box):
    check = '[checks.{}]\nkind = "command"\ncommand = "echo kaputt"\nok_if.line = "up"\n'
    own = check.format("b") + "notices.logged_out = ['^kap']"
    box.config("[notices]\nserver_error = ['utt$']", check.format("a"), own)
    assert box.verdicts() == {"a": "could_not_run/server_error", "b": "could_not_run/logged_out"}
    box.config("[notices]\nslow = ['a']\nloged_out = ['a']\ntimeout = ['x*']", check.format("a"))
    said = box.cli("validate").stderr
    assert "notices.slow: a notice names a fault" in said
    assert "did you mean 'logged_out'" in said
    assert "notices.timeout: has a pattern that needs no text" in said
