"""The process runner, through the `command` kind, with real processes."""

import asyncio
import os
import sys

import psutil
import pytest

import healthkit
from harness.basics import eventually, is_alive
from healthkit._model.values import Command
from healthkit._system import output_budget
from healthkit._system.process import Process

pytestmark = pytest.mark.usefixtures("here")


def run(command, **keys):
    return healthkit.run_check(
        {"kind": "command", "command": command, "ok_if": {"line": "up"}, "timeout": 60, **keys}
    )


@pytest.mark.parametrize(
    ("command", "reason", "says"),
    [
        (["no-such-tool"], "tool_missing", "no-such-tool"),
        (["echo up"], "tool_missing", "each argument"),
        ("no-such-tool up", "tool_missing", "no-such-tool"),
        ("no-such-tool ps | wc -l; echo up", "tool_missing", "no-such-tool"),
        (["/etc/hosts"], "tool_missing", "cannot be executed"),
        ("echo up; kill -SEGV $$", "crashed", "signal 11"),
        ("echo up; sh -c 'kill -KILL $$'; exit $?", "crashed", "signal 9"),
        ("yes up", "output_too_large", "max_output"),
        ("echo up; yes >&2", "output_too_large", "max_output"),
        ("true", "unexpected_output", "no output"),
    ],
)
def test_a_faulty_run_could_not_run(command, reason, says):
    result = run(command)
    assert (result.state, result.reason) == ("could_not_run", reason)
    assert says in result.message


@pytest.mark.parametrize(
    "command",
    [
        "cat; echo up",
        "no-such-tool || echo up",
        "seq 200000 >&2; seq 200000; echo up",
        r"printf '\377\000\n'; echo up",
        r"printf '\357\273\277up\r\n'",
        '[ "$LC_ALL/$LANGUAGE/$FORCE_COLOR" = C.UTF-8// ] && echo up',
    ],
)
def test_an_awkward_but_healthy_tool_passes(command, monkeypatch):
    monkeypatch.setenv("LANGUAGE", "de")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert run(command)


def test_a_script_saved_with_crlf_is_named_as_such(here):
    (here / "tool").write_bytes(b"#!/bin/sh\r\necho up\r\n")
    (here / "tool").chmod(0o755)
    assert "CRLF" in run(["./tool"]).message


def test_a_missing_folder_is_our_fault_not_the_tools():
    assert run("echo up", cwd="gone").reason == "local_error"


OWN_SESSION = 'python3 -c \'import os, time; os.setsid(); open("ready", "w"); time.sleep(300)\''
OWN_GROUP = OWN_SESSION.replace("setsid()", "setpgid(0, 0)")
STUBBORN = "(trap '' TERM; touch ready; exec sleep 300)"


@pytest.mark.parametrize("child", [STUBBORN, OWN_GROUP])
def test_a_child_that_holds_the_pipe_neither_delays_the_result_nor_survives(child, here):
    assert run(f"{child} & echo $! >pid; until [ -e ready ]; do sleep 0.1; done; echo up")
    eventually(lambda: not is_alive((here / "pid").read_text()))


@pytest.mark.parametrize("child", [STUBBORN, OWN_GROUP, OWN_SESSION])
def test_a_run_that_is_cut_short_leaves_no_descendant(child, here):
    check = {"kind": "command", "command": f"{child} & echo $! >pid; wait", "timeout": 100}

    async def cut_short():
        task = asyncio.create_task(healthkit.run_check_async(check | {"trust_exit_code": True}))
        await asyncio.to_thread(eventually, (here / "ready").exists)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cut_short())
    eventually(lambda: not is_alive((here / "pid").read_text()))


def test_a_run_that_is_cut_short_leaves_no_descendant_that_forked_twice(here):
    daemon = "setsid -f sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 300' >/dev/null 2>&1"
    run(f"{daemon}; until [ -e pid ]; do sleep 0.05; done; yes")
    eventually(lambda: not is_alive((here / "pid").read_text()))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can do it")
def test_the_command_of_a_killed_healthkit_ends_with_it(box):
    command = "sleep 300 & sleep 0.2; echo $$ $! >pids; wait"
    check = f'[checks.it]\nkind = "command"\ncommand = "{command}"\ntimeout = 200'
    box.config(check, "trust_exit_code = true")
    healthkit = box.start("healthkit", "run")
    pids = eventually(lambda: box.lines("pids"))[0].split()
    healthkit.kill()
    eventually(lambda: not any(map(is_alive, pids)))


def start(command, here, stdin=None, max_output=4 << 20, leave_running=False):
    process = Process(Command(command), max_output)
    process.leave_running = leave_running
    return process.run(os.environb, here, stdin)


@pytest.mark.parametrize(("command", "printed"), [("wc -c", "3000000"), ("echo deaf", "deaf")])
def test_a_large_input_needs_no_temporary_folder_and_no_reader(here, monkeypatch, command, printed):
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")

    async def feed():
        return await start(command, here, b"x" * 3_000_000)

    assert asyncio.run(feed()).stdout.strip() == printed


def test_a_command_can_be_allowed_to_hand_over_to_a_child(here):
    async def hand_over():
        child = "until [ -e go ]; do sleep 0.05; done; seq 99999 && touch done"
        await start(f"({child}) &", here, leave_running=True)

    asyncio.run(hand_over())
    (here / "go").touch()
    eventually((here / "done").exists)


def test_many_commands_take_turns_to_print_much_and_all_get_to_their_end(here, monkeypatch):
    monkeypatch.setattr(output_budget, "_SHARED", 1 << 20)
    monkeypatch.setattr(output_budget, "_RESERVED", 2 << 20)
    totals, add = [], output_budget.OutputBudget.add

    def add_and_note(budget, *arguments):
        add(budget, *arguments)
        totals.append(budget._total)

    monkeypatch.setattr(output_budget.OutputBudget, "add", add_and_note)

    async def crowd():
        commands = ["yes", "head -c 900000 /dev/zero; sleep 0.1"] * 10
        runs = (start(each, here, max_output=1 << 20) for each in commands)
        return await asyncio.gather(*runs, return_exceptions=True)

    results = asyncio.run(crowd())
    assert {each.reason for each in results[::2]} == {"output_too_large"}
    assert {len(each.stdout) for each in results[1::2]} == {900_000}
    assert max(totals) < 5 << 20


def test_a_wait_for_the_turn_to_print_does_not_use_up_the_timeout(here, monkeypatch):
    monkeypatch.setattr(output_budget, "_SHARED", 0)
    monkeypatch.setattr(output_budget, "_RESERVED", 0)
    much, keys = "seq 100000", {"kind": "command", "ok_if": {"line": "up"}}
    its_turn = "touch turn; until [ -e waits ]; do sleep 0.05; done; sleep 4"
    monitor = healthkit.load(
        {"checks": {"slow": keys | {"command": f"{much}; {its_turn}; echo up", "timeout": 60}}}
    )

    async def side_by_side():
        slow = asyncio.create_task(monitor.run_async())
        while not (here / "turn").exists():
            await asyncio.sleep(0.05)
        quick = keys | {"command": f"touch waits; {much}; echo up", "timeout": 3, "slow_after": 2}
        return [await healthkit.run_check_async(quick), *await slow]

    assert [result.reason for result in asyncio.run(side_by_side())] == ["passed", "passed"]


def test_a_turn_to_print_that_never_comes_is_not_the_commands_timeout(monkeypatch):
    monkeypatch.setattr(output_budget.OutputBudget, "allows", lambda *_: False)
    monkeypatch.setattr("healthkit._run.runner._LONGEST_OUTPUT_WAIT", 0.2)
    result = run("head -c 900000 /dev/zero", timeout=2, treat={"timeout": "failed"})
    assert (result.state, result.reason) == ("could_not_run", "local_error")


def test_a_timeout_is_no_failure_unless_it_is_treated_as_one():
    assert run("sleep 300", timeout=1).state == "could_not_run"
    result = run("sleep 300", timeout=2, treat={"timeout": "failed"})
    assert (result.state, result.reason) == ("failed", "timeout")


def test_it_works_without_pidfds(monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    assert run("sleep 300 & echo up")
    assert run("kill -KILL $$").reason == "crashed"


def test_no_descriptor_is_left_open():
    run("echo up")
    before = psutil.Process().num_fds()
    for command in ("echo up", ["no-such-tool"], "yes"):
        run(command)
    assert psutil.Process().num_fds() <= before
