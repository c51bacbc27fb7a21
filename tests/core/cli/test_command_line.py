import os
import pty
import signal
import subprocess

import pytest

import healthkit
from harness.basics import eventually, is_alive, need
from harness.sandbox import HEALTHKIT
from healthkit._cli import SECTIONS, cli

CHECK = '[checks.{}]\nkind = "command"\ncommand = "{}"\nok_if.line = "up"\ntimeout = 100\n'
COMMANDS = [name for names in SECTIONS.values() for name in names]


def test_help_lists_run_and_serve_first_and_every_command_has_an_example(box):
    listed = [line.split()[0] for line in box.cli("--help").stdout.splitlines() if line.strip()]
    assert [word for word in listed if word in COMMANDS][:2] == ["run", "serve"]
    context = cli.make_context("healthkit", ["run"])
    for name in COMMANDS:
        assert f"healthkit {name}" in cli.get_command(context, name).epilog
    assert box.cli("--version").stdout == f"healthkit {healthkit.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["rnu"], "did you mean 'run'?"),
        (["run", "--formt", "json"], "--format"),
        (["run", "itt"], "did you mean 'it'?"),
        (["run", "--wait", "soon"], "not a duration"),
        (["run", "--config", "gone.toml"], "gone.toml: cannot be read"),
        (["plugins", "shh"], "did you mean 'ssh'?"),
    ],
)
def test_a_wrong_call_exits_3_with_the_cause(box, arguments, says):
    box.config(CHECK.format("it", "echo up"))
    done = box.cli(*arguments)
    assert (done.returncode, done.stdout) == (3, "") and says in done.stderr


def test_an_interrupted_run_ends_its_processes(box):
    box.config(CHECK.format("it", "echo $$ >pid; exec sleep 300"))
    process = box.start(HEALTHKIT, "run")
    [pid] = eventually(lambda: box.lines("pid"))
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 3
    eventually(lambda: not is_alive(pid))


def test_a_terminal_gets_progress_and_colour_but_nothing_that_a_tool_printed_as_such(box):
    box.write("noise", "[bold]x \x1b]0;title\x07\x07\n")
    waits = "until [ -e go ]; do sleep 0.05; done; echo up"
    box.config(CHECK.format("noisy", "cat noise"), CHECK.format("slow", waits))
    ours, theirs = pty.openpty()
    env = box.env | {"TERM": "xterm", "COLUMNS": "150"}
    process = box.start(HEALTHKIT, "run", stdout=theirs, stderr=theirs, env=env)
    screen = b""
    while b"1 ok, 1 could not run" not in screen:
        screen += os.read(ours, 65536)
        if b"1 of 2 done; running slow" in screen:
            box.write("go", "")
    assert process.wait(30) == 3
    os.close(ours), os.close(theirs)
    assert b"\x1b[32mok" in screen and b"[bold]x" in screen and b"\x07" not in screen


def test_bash_completes_commands_and_check_names(box):
    box.config(CHECK.format("alpha", "x"), CHECK.format("beta", "x"))
    script = """
        eval "$(healthkit completion bash)"
        COMP_WORDS=(healthkit exp) COMP_CWORD=1; _healthkit_completion healthkit
        COMP_WORDS=(healthkit run al) COMP_CWORD=2; _healthkit_completion healthkit
        echo "${COMPREPLY[@]}"
    """
    done = subprocess.run(
        [need("bash"), "-c", script], cwd=box.folder, env=box.env, capture_output=True, text=True
    )
    assert done.stdout.split() == ["explain", "alpha"]
