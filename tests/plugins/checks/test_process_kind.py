import asyncio
import json
import os
import shutil
import subprocess
import uuid

import psutil
import pytest

import healthkit
from harness.basics import eventually, is_alive
from harness.sandbox import brief
from healthkit._system import table

OK, GONE, TOO_MANY = "ok/passed", "failed/process_gone", "failed/too_many"


class Worker:
    """A script whose name, which the kernel cuts short, no other process has."""

    def __init__(self, box):
        self.box, self.name = box, f"worker-{uuid.uuid4().hex}"
        loop = "for _ in $(seq 1200); do sleep 0.1; done"
        script = f'[ "$1" != fork ] || "$0" &\necho $$ >>starts; {loop}'
        self.path = box.tool(self.name, script)

    def start(self, *arguments, count=1):
        before = len(self.box.lines("starts"))
        process = self.box.start(self.path, *arguments)
        eventually(lambda: len(self.box.lines("starts")) == before + count)
        return process

    @property
    def running(self):
        return [is_alive(pid) for pid in self.box.lines("starts")]

    def config(self, more=""):
        self.box.config(
            f'[checks.it]\nkind = "process"\nname = "{self.name}"\ntimeout = 60\n{more}'
        )


@pytest.fixture
def worker(box):
    worker = Worker(box)
    yield worker
    for pid in filter(is_alive, box.lines("starts")):
        if worker.name in " ".join(psutil.Process(int(pid)).cmdline()):
            os.kill(int(pid), 9)


def run(**keys):
    return healthkit.run_check({"kind": "process", "timeout": 60, **keys})


def look(**keys):
    return brief(run(**keys).as_dict())


def test_it_counts_processes_but_not_their_workers(worker):
    assert (look(name=worker.name), look(name=worker.name, min=0, max=0)) == (GONE, OK)
    worker.start("fork", count=2)
    assert look(name=worker.name, max=1) == OK
    assert look(name=worker.name, min=2) == look(name=f"{worker.name}x") == GONE
    worker.start()
    assert look(match=f"/{worker.name}( fork)?$", max=1) == TOO_MANY


def test_it_measures_and_quotes_no_command_line(worker):
    worker.start("--password", "wombat")
    result = run(match=worker.name, max=0, min=0)
    assert "wombat" not in json.dumps(result.as_dict())
    assert result.measurements["memory_bytes"] > 10_000
    assert 0 <= result.measurements["cpu_ratio"] < 0.9
    assert 0 <= result.measurements["uptime_seconds"] < 180


def test_a_busy_process_shows_in_cpu_ratio(box):
    name = f"busy-{uuid.uuid4().hex}"
    box.start("sh", "-c", "while :; do :; done", name)
    eventually(lambda: run(match=name).measurements.get("cpu_ratio", 0) > 0.02)


def test_user_narrows_it(worker):
    worker.start()
    assert look(name=worker.name, user=os.geteuid()) == OK
    assert look(name=worker.name, user=os.geteuid() + 1) == GONE
    assert look(name=worker.name, user="no-such-user") == "could_not_run/local_error"


def test_a_zombie_is_gone_also_in_a_shared_scan(box):
    name = f"sleeper-{uuid.uuid4().hex}"
    process = box.start(name, "120", executable="sleep")
    path = box.write("pid", f"{process.pid}\n")
    assert look(name=name) == look(pid_file=path) == OK
    process.kill()
    eventually(lambda: not is_alive(process.pid))
    assert look(name=name) == look(pid_file=path) == GONE


def test_what_only_launches_healthkit_is_not_counted_but_a_gateway_is(box):
    mark = uuid.uuid4().hex
    box.write(f"{mark}.toml", f'[checks.it]\nkind = "process"\nmatch = "{mark}"\ntimeout = 60')
    line = f"timeout 100 healthkit run --config {mark}.toml --format json | cat"

    def verdict(*command):
        printed = subprocess.check_output(command, cwd=box.folder, env=box.env)
        return brief(json.loads(printed)["results"][0])

    assert verdict("sh", "-c", line) == GONE
    assert verdict(box.tool(f"gateway-{mark}", line)) == OK


def test_where_others_are_hidden_finding_none_is_no_evidence(monkeypatch):
    monkeypatch.setattr(psutil, "pids", lambda: [os.getpid()])
    assert look(name="cron") == "could_not_run/no_evidence"
    assert look(name="cron", min=0, max=0) == "could_not_run/no_evidence"
    assert look(name="cron", user=os.geteuid()) == GONE


def test_many_checks_share_one_scan(worker, monkeypatch):
    pid, read, row = worker.start().pid, [], table._row
    monkeypatch.setattr(table, "_row", lambda pid: read.append(pid) or row(pid))
    check = {"kind": "process", "name": worker.name, "timeout": 60}

    async def crowd():
        return await asyncio.gather(*(healthkit.run_check_async(check) for _ in range(20)))

    assert all(asyncio.run(crowd()))
    assert read.count(pid) == 1


def test_start_needs_no_pid_file_once_the_process_was_seen(box, worker):
    worker.config(f'restart = {{ start = ["{worker.path}"], cooldown = 0 }}\nmax = 1')
    assert "was never seen" in box.cli("run", "--act").stderr
    first = worker.start()
    assert box.verdicts("--act") == {"it": OK}
    first.kill()
    first.wait()
    assert [box.verdicts("--act")["it"] for _ in range(2)] == [GONE, OK]
    worker.start()
    assert box.verdicts("--act") == {"it": TOO_MANY}
    assert worker.running == [False, True, True]


def test_too_few_are_made_up_one_by_one_and_none_is_ended(box, worker):
    worker.config(f'restart = {{ start = ["{worker.path}"], cooldown = 0 }}\nmin = 3')
    worker.start()
    assert [box.verdicts("--act")["it"] for _ in range(3)] == [GONE, GONE, OK]
    assert worker.running == [True] * 3


@pytest.mark.parametrize(
    "keys", ['name = "mistyped"', 'name = "{name}"\nmin = 2', 'pid_file = "pid"\nuser = 54321']
)
def test_the_process_in_a_pid_file_is_not_ended_for_the_lack_of_another(box, worker, keys):
    box.write("pid", f"{worker.start().pid}\n")
    restart = f'restart = {{ start = ["{worker.path}"], pid_file = "pid" }}'
    box.config(f'[checks.it]\nkind = "process"\n{keys.format(name=worker.name)}\n{restart}')
    assert "not the one that is missing" in box.cli("run", "--act").stderr
    assert worker.running == [True]


def test_a_parent_is_restarted_once_its_worker_is_gone(box, worker):
    parent, child = box.start("sleep", "300"), worker.start()
    box.write("pid", f"{parent.pid}\n")
    worker.config(f'restart = {{ start = ["{worker.path}"], pid_file = "pid" }}')
    assert box.verdicts("--act") == {"it": OK}
    child.kill()
    child.wait()
    assert box.verdicts("--act") == {"it": GONE}
    eventually(lambda: worker.running == [False, True] and parent.poll() is not None)


def test_a_stale_pid_file_leads_to_no_second_copy(box, worker):
    subprocess.run("echo $$ >pid", shell=True, cwd=box.folder, check=True)
    worker.start()
    restart = f'restart = {{ start = ["{worker.path}"], pid_file = "pid" }}'
    worker.config(f"{restart}\nfailed_if.above.memory_bytes = 1")
    assert "does not name it" in box.cli("run", "--act").stderr
    assert worker.running == [True]


def test_a_rule_that_holds_replaces_the_process(box, worker):
    worker.config(f'restart.start = ["{worker.path}"]\nfailed_if.above.memory_bytes = 1')
    worker.start()
    assert box.verdicts("--act") == {"it": "failed/rule_matched"}
    eventually(lambda: worker.running == [False, True])


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "give one of"),
        ({"name": "a", "match": "a"}, "give one of"),
        ({"name": "/bin/a"}, "use match"),
        ({"name": "a", "max": 0}, "max is less than min"),
        ({"pid_file": "a", "min": 2}, "names one process"),
    ],
)
def test_a_mistake_in_the_options_is_named(keys, problem):
    with pytest.raises(healthkit.ConfigError, match=problem):
        run(**keys)


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("python3 app.py -c app.conf", "app.py"),
        ("python3.12 -X dev -u /srv/app.py", "app.py"),
        ("node -r dotenv/config --no-warnings app.js", "app.js"),
        ("deno run -c deno.json app.ts", "app.ts"),
        ("bash -o pipefail app.sh", "app.sh"),
        ("bash -lc /srv/app.sh", None),
        ("python -u -c pass", None),
    ],
)
def test_a_script_is_told_from_the_options_around_it(line, script):
    words = line.split()
    assert table._programs(words) == {words[0], script or words[0]}


def test_a_viewer_counts_only_for_a_pattern_that_names_it(box):
    script = f"app-{uuid.uuid4().hex}.py"
    box.write(script, "")
    box.start("tail", "-f", script)
    eventually(lambda: look(match=f"^tail -f {script}") == OK)
    assert look(match=script) == GONE


@pytest.mark.parametrize("name", ["a) Z (b", "longer-than-the-kernel-keeps", "with space"])
def test_proc_gives_the_rows_that_psutil_gives(box, name):
    program = shutil.copy(shutil.which("sleep"), box.folder / name)
    pid = box.start(program, "120").pid
    eventually(lambda: psutil.Process(pid).name() == name)
    ours, theirs = table._row_from_proc(pid), table._row_from_psutil(pid)
    for field in ("name", "parent", "group", "session"):
        assert getattr(ours, field) == getattr(theirs, field)
    assert ours.arguments == psutil.Process(pid).cmdline()


@pytest.mark.parametrize("start", ["überwachung-", "é" * 8, "a name with spaces "])
def test_a_long_name_may_have_any_letters(box, start):
    name = f"{start}{uuid.uuid4().hex}"
    program = shutil.copy(shutil.which("cat"), box.folder / name)
    with subprocess.Popen([program], stdin=subprocess.PIPE):
        assert look(name=name) == OK
        assert look(name=f"{name}x") == GONE


@pytest.mark.parametrize("before", [[], ["-v", "--config"]])
def test_a_script_whose_name_starts_alike_and_that_mentions_ours_is_not_ours(worker, before):
    ours = worker.name[:-4]
    worker.start(*before, f"/etc/{ours}")
    assert (look(name=ours), look(name=worker.name)) == (GONE, OK)
