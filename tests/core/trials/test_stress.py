import signal

import pytest

from harness.basics import eventually, is_alive

# It waits for its company, if there is to be any, so that the two meet on any machine.
SHY = """
    echo >> runs
    [ $(($(wc -l < runs) % 2)) = 1 ] && echo up && exit
    until [ -e company ]; do sleep 0.02; done; rm company; echo "internal server error"
    """
STAY = "echo $$ >> pids; setsid sleep 300 & echo $! >> pids; wait"


def configure(box, script, more=""):
    box.tool("probe", script)
    box.config(f'[checks.it]\nkind = "command"\ncommand = ["probe"]\nok_if.line = "up"\n{more}')


def stress(box, beside, *more, times="2"):
    return box.cli("stress", "it", "--times", times, "--beside", beside, *more)


def test_a_fault_in_company_alone_is_2_and_is_not_retried_recorded_or_announced(box):
    notifier = '[notify.n]\nkind = "command"\ncommand = "touch told"'
    configure(box, SHY, f'retries = 3\ntreat.server_error = "failed"\n{notifier}')
    done = stress(box, "touch company")
    rows = [line.split()[:8] for line in done.stdout.splitlines()[1:3]]
    assert rows == [
        ["ok", "passed", "2", "of", "2", "0", "of", "2"],
        ["failed", "server_error", "0", "of", "2", "2", "of", "2"],
    ]
    assert (done.returncode, len(box.lines("runs"))) == (2, 4)
    assert "2/2 beside: failed (server_error)" in done.stderr
    assert not (box.folder / "told").exists()
    assert b"server_error" not in box.stored_bytes()


def test_a_check_that_also_goes_wrong_alone_is_3(box):
    configure(box, "echo down")
    done = stress(box, "true")
    assert (done.returncode, "even alone" in done.stdout) == (3, True)


def test_no_difference_is_0_and_says_how_little_that_shows(box):
    configure(box, "echo up")
    done = stress(box, "exit 7", times="10")
    assert done.returncode == 0
    assert "under 26%" in done.stdout
    assert "exited 7, in 10 of 10 runs" in done.stdout


def test_it_stops_at_the_budget_which_other_runs_share(box):
    configure(box, "echo >> runs; echo up", "max_runs_per_day = 3")
    done = stress(box, "true", times="50")
    assert (done.returncode, len(box.lines("runs"))) == (3, 3)
    assert "max_runs_per_day" in done.stdout
    assert box.verdicts() == {"it": "could_not_run/budget_spent"}


def test_a_busy_lock_is_no_race(box):
    configure(box, "echo up", 'lock = "./lock"\nlock_wait = "50ms"')
    box.start("flock", "-F", "lock", "sh", "-c", "touch held; exec sleep 300")
    eventually((box.folder / "held").exists)
    done = stress(box, "true")
    assert (done.returncode, "raise lock_wait" in done.stdout) == (3, True)


def test_company_that_does_not_end_is_ended_with_all_its_processes(box):
    configure(box, "echo up", 'timeout = "2s"')
    assert "was ended" in stress(box, STAY, times="1").stdout
    assert len(box.lines("pids")) == 2
    eventually(lambda: not any(map(is_alive, box.lines("pids"))))


def test_a_signal_leaves_no_process(box):
    configure(box, "echo up", 'timeout = "5m"')
    process = box.start("healthkit", "stress", "it", "--beside", STAY)
    eventually(lambda: len(box.lines("pids")) == 2)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 3
    eventually(lambda: not any(map(is_alive, box.lines("pids"))))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("it", "--beside", "no-such-tool"), "--beside could not be started"),
        (("it", "--beside", " "), "'--beside': is empty"),
        (("it", "--beside", "true", "--times", "0"), "--times"),
        (("itt", "--beside", "true"), "did you mean 'it'"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(box, arguments, complaint):
    configure(box, "echo up")
    done = box.cli("stress", *arguments)
    assert (done.returncode, done.stdout) == (3, "")
    assert complaint in done.stderr
