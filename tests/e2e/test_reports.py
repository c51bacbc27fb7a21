"""`healthkit run` for Nagios, CI and node_exporter."""

import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness.notifying import SWITCH
from harness.prometheus import promtool
from harness.sandbox import HEALTHKIT, series

RUDE = "odd | x=1 <b>&]]> \x01\x1b[31m \ufffe ü"
ANSWERS = {"fine": "up", "slow": "slow", "a|b='c'": "down", "rude": RUDE}


@pytest.fixture
def four(box):
    for number, answer in enumerate(ANSWERS.values()):
        box.write(f"answer{number}", f"{answer}\n")
    box.config(
        *(
            SWITCH.replace("checks.it", f'checks."{name}"').replace("answer", f"answer{number}")
            for number, name in enumerate(ANSWERS)
        )
    )
    return box


@pytest.mark.parametrize(
    ("name", "code", "word"),
    list(zip(ANSWERS, range(4), ["OK", "WARNING", "CRITICAL", "UNKNOWN"], strict=True)),
)
def test_nagios_gets_one_line_with_one_bar(four, name, code, word):
    done = four.cli("run", name, "--format", "nagios")
    assert done.returncode == code
    assert re.fullmatch(rf"HEALTHKIT {word} - [^|\n]+ \| '[^'=|]+'=[\d.]+s\n", done.stdout)


def test_nagios_gets_the_worst_first_and_measurements_as_perfdata(four):
    plugin = '[checks.load]\nkind = "nagios"\ncommand = ["echo", "OK | big=1e12 small=0.00001"]'
    four.config((four.folder / "healthkit.toml").read_text(), plugin)
    head, *lines = four.cli("run", "--format", "nagios").stdout.splitlines()
    assert head.startswith("HEALTHKIT CRITICAL - 2 ok, 1 degraded, 1 failed, 1 could not run; a")
    assert head.endswith("'load big'=1000000000000 'load small'=0.00001")
    assert [line.split()[1] for line in lines] == [
        "failed",
        "could_not_run",
        "degraded",
        "ok",
        "ok",
    ]
    assert "|" not in "".join(lines)


def test_junit_tells_a_failure_from_an_error_in_any_locale(four):
    env = four.env | {"PYTHONIOENCODING": "latin-1"}
    done = four.cli("run", "--format", "junit", env=env, text=False, stdin=b"")
    suite = ElementTree.fromstring(done.stdout).find("testsuite")
    tags = {case.get("name"): case[0].tag for case in suite}
    assert tags == dict(zip(ANSWERS, ["system-out", "failure", "failure", "error"], strict=True))
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "2", "1"]
    assert re.search("<b>&]]> .* ü", suite.find("testcase/error").get("message"))


def test_allow_degraded_passes_degraded_and_nothing_worse(four):
    done = four.cli("run", "slow", "--allow-degraded", "--format", "junit")
    assert (done.returncode, "<failure" in done.stdout) == (0, False)
    assert four.cli("run", "slow", "rude", "--allow-degraded").returncode == 3


def test_output_replaces_the_file_in_one_step_and_keeps_its_mode_and_link(four):
    real = four.write("out/hk.prom", "old")
    real.chmod(0o644)
    (four.folder / "link").symlink_to(real)
    with real.open() as reader:
        done = four.cli("run", "--format", "prometheus", "--output", "link", umask=0o077)
        assert reader.read() == "old"
    assert (done.returncode, done.stdout) == (2, "")
    assert (os.listdir(real.parent), real.stat().st_mode & 0o777) == (["hk.prom"], 0o644)
    promtool("check", "metrics", stdin=real.read_text())
    assert len(series(real.read_text(), "healthkit_check_stale_after_timestamp_seconds")) == 4


def test_output_that_cannot_be_written_is_exit_3_though_all_is_well(four):
    done = four.cli("run", "fine", "--output", "missing/report")
    assert (done.returncode, "cannot write missing/report" in done.stderr) == (3, True)


def test_output_to_stdout_does_not_replace_the_file_behind_it(four):
    with four.write("log", "earlier\n").open("a") as log:
        command = [HEALTHKIT, "run", "fine", "--output", "/dev/stdout"]
        subprocess.run(command, cwd=four.folder, env=four.env, stdout=log, check=True)
    assert (four.lines("log")[0], four.lines("log")[-1]) == ("earlier", "1 ok")


def test_wait_repeats_until_all_pass(box):
    box.write("answer", "down\n")
    box.config(SWITCH.replace(">>runs", ">>runs; [ $(wc -l <runs) -lt 2 ] || echo up >answer"))
    assert box.verdicts("--wait", "2m") == {"it": "ok/passed"}
    assert len(box.lines("runs")) == 3


def test_wait_gives_up_with_the_last_state(box):
    box.write("answer", "down\n")
    box.config(SWITCH)
    assert box.cli("run", "--wait", "300ms").returncode == 2


def test_wait_pays_once_for_a_model_that_has_passed_and_again_for_one_that_has_not(box):
    box.config("""
        [checks.ready]
        kind = "llm"
        command = "echo >>~/ready; echo ok"

        [checks.late]
        kind = "llm"
        command = "echo >>~/late; [ $(wc -l <~/late) -ge 3 ] && echo ok || echo no"
        depends_on = ["ready"]
    """)
    assert box.verdicts("--wait", "2m") == {"ready": "ok/passed", "late": "ok/passed"}
    assert (len(box.lines("ready")), len(box.lines("late"))) == (1, 3)
