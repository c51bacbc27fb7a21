"""The kinds `disk`, `system`, `file` and `python`."""

import asyncio
import hashlib
import json
import os
import subprocess
import sys
import threading
import time
import types
from pathlib import Path

import psutil
import pytest

import healthkit
from harness.basics import need
from harness.sandbox import brief
from healthkit import testing
from healthkit_plugins.checks import disk, file, mcp, process, python, system

pytestmark = pytest.mark.usefixtures("here")


def run(kind, **keys):
    return healthkit.run_check({"kind": kind, "timeout": 60, **keys})


def look(kind, **keys):
    return brief(run(kind, **keys).as_dict())


@pytest.mark.parametrize(
    ("plugin", "options"),
    [
        (disk, {"path": "."}),
        (system, {}),
        (file, {"path": "."}),
        (process, {"name": "no-such-program"}),
        (python, {"function": "os:getpid"}),
        (mcp, {"command": ["server"]}),
        (mcp, {"url": "https://example.net/mcp", "timeout": 0.5}),
    ],
)
def test_it_keeps_the_contract(plugin, options):
    testing.assert_contract(plugin, options)


def pretend_disk(monkeypatch, free, inodes_free=500, inodes=1000):
    """1,000 usable blocks of 1 MiB, and 50 for root."""
    figures = {"f_blocks": 1050, "f_bfree": free + 50, "f_bavail": free, "f_frsize": 1 << 20}
    usage = types.SimpleNamespace(**figures, f_files=inodes, f_favail=inodes_free)
    monkeypatch.setattr(os, "statvfs", lambda path: usage)


@pytest.mark.parametrize(
    ("figures", "options", "want"),
    [
        ((100,), {}, "ok/passed"),
        ((99,), {}, "degraded/low_space"),
        ((49,), {}, "failed/low_space"),
        ((500, 99), {}, "degraded/low_space"),
        ((500, 49), {"min_free": "1MiB"}, "failed/low_space"),
        ((500, 0, 0), {}, "ok/passed"),
        ((500,), {"min_free": "0.5 GiB"}, "failed/low_space"),
        ((500,), {"warn_free": "50.5%"}, "degraded/low_space"),
        ((1,), {"min_free": 0, "warn_free": "0%"}, "ok/passed"),
    ],
)
def test_disk_holds_space_and_inodes_to_its_limits(monkeypatch, figures, options, want):
    pretend_disk(monkeypatch, *figures)
    assert look("disk", path=".", **options) == want


def test_disk_measures_what_df_does():
    printed = subprocess.check_output(["df", "-Pk", "."], text=True).splitlines()[1].split()
    used, free = int(printed[2]), int(printed[3])
    measured = run("disk", path=".").measurements
    assert measured["free_ratio"] == pytest.approx(free / (used + free), abs=0.02)
    assert measured["free_bytes"] == pytest.approx(free * 1024, rel=0.2)


@pytest.mark.parametrize("limit", ["101%", "5", 5, "-1%", "much", "5 percent"])
def test_disk_refuses_an_unclear_limit(limit):
    with pytest.raises(healthkit.ConfigError, match="min_free must be a percentage"):
        run("disk", path=".", min_free=limit)


def test_disk_says_what_it_cannot_see():
    assert look("disk", path="gone", mounted=True) == "could_not_run/local_error"
    assert look("disk", path="/proc") == "could_not_run/no_evidence"


def test_a_bind_mount_is_mounted_and_its_bare_folder_is_not(box):
    box.config('[checks.it]\nkind = "disk"\npath = "bin"\nmounted = true\nmin_free = 0')
    assert box.verdicts() == {"it": "failed/not_mounted"}
    script = "mount --bind bin bin && healthkit run --format json"
    command = [need("unshare"), "-Urm", "sh", "-c", script]
    done = subprocess.run(command, cwd=box.folder, env=box.env, capture_output=True)
    assert "free_bytes" in json.loads(done.stdout)["results"][0]["measurements"]


@pytest.mark.parametrize("kind", ["disk", "file"])
def test_a_hung_mount_is_no_failure_and_delays_no_other_check(monkeypatch, kind):
    release, stat = threading.Event(), os.stat

    def hang(path, **keys):
        if str(path).endswith("/hung"):
            release.wait(60)
        return stat(path, **keys)

    async def both():
        hung = {"kind": kind, "path": "hung", "timeout": 0.5}
        checks = (hung, {"kind": "file", "path": ".", "timeout": 60})
        return await asyncio.gather(*map(healthkit.run_check_async, checks))

    monkeypatch.setattr(os, "stat", hang)
    try:
        assert [each.state for each in asyncio.run(both())] == ["could_not_run", "ok"]
    finally:
        release.set()


@pytest.mark.parametrize(("available", "want"), [(10, "ok/passed"), (9, "degraded/low_memory")])
def test_system_is_degraded_under_a_tenth_of_its_memory(monkeypatch, available, want):
    memory = types.SimpleNamespace(available=available, total=100)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert look("system") == want
    assert look("system", failed_if={"above": {"uptime_seconds": 0}}) == "failed/rule_matched"
    assert {"swap_used_ratio", "load_per_core"} < run("system").measurements.keys()


@pytest.mark.parametrize(
    ("files", "prefix"),
    [
        (("memory.max", "memory.current"), ""),
        (("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"), "total_"),
    ],
    ids=["v2", "v1"],
)
@pytest.mark.parametrize(
    ("limit", "cache", "want"), [(1000, 10, 0.07), (1000, 200, 0.45), ("max", 0, 0.9)]
)
def test_system_goes_by_a_containers_limit(here, monkeypatch, files, prefix, limit, cache, want):
    monkeypatch.setattr(system, "_CGROUP", here)
    memory = types.SimpleNamespace(available=90, total=100)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    write(files[1], "950\n")
    stats = write(files[0], f"{limit}\n").with_name("memory.stat")
    stats.write_text(f"anon 1\n{prefix}active_file {cache}\n{prefix}inactive_file {cache}\n")
    assert run("system").measurements["memory_available_ratio"] == want


def write(name, content="data", age=0):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (time.time() - age,) * 2)
    return path


WRONG = "failed/unexpected_output"


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({"max_age": "2h", "min_size": 4, "max_size": 4, "mode": "640"}, "ok/passed"),
        (
            {"owner": os.getuid(), "sha256": hashlib.sha256(b"data").hexdigest().upper()},
            "ok/passed",
        ),
        ({"max_age": "59m"}, "failed/outdated"),
        ({"min_size": 5}, WRONG),
        ({"max_size": 0}, WRONG),
        ({"mode": "0600"}, WRONG),
        ({"owner": os.getuid() + 1}, WRONG),
        ({"sha256": "0" * 64}, WRONG),
        ({"ok_if": {"contains": "done"}}, WRONG),
        ({"owner": "no-such-user"}, "could_not_run/local_error"),
        ({"max_output": 3}, "ok/passed"),
        ({"max_output": 3, "failed_if": {"contains": "x"}}, "could_not_run/output_too_large"),
    ],
)
def test_file_is_held_to_each_option(options, want):
    write("dump", age=3600).chmod(0o640)
    assert look("file", path="dump", **options) == want


@pytest.mark.parametrize(
    ("path", "count", "newest"),
    [("[x]/*.sql", 2, "a.sql"), ("*/*/?.sql", 1, "c.sql"), ("**/*.sql", 3, "c.sql")],
)
def test_file_judges_the_newest_match(path, count, newest):
    for name, age in (("z.sql", 40), ("a.sql", 30), ("deep/c.sql", 20), (".part.sql", 0)):
        write(f"[x]/{name}", age=age)
    result = run("file", path=path)
    assert (result.measurements["count"], result.message) == (count, f"{newest} is there")


def test_file_is_missing_only_in_a_folder_that_could_be_read(monkeypatch):
    Path("link").symlink_to("nowhere")
    for path in ("dump", "*.sql", "*/dump", "link"):
        assert look("file", path=path) == "failed/file_missing"
    for path in ("gone/dump", "gone/*.sql"):
        assert look("file", path=path) == "could_not_run/local_error"

    def refuse(path):
        raise PermissionError(13, "Permission denied", path)

    monkeypatch.setattr(os, "scandir", refuse)
    assert look("file", path="*.sql") == "could_not_run/local_error"


def test_file_passes_nothing_that_it_cannot_know():
    write("ahead", age=-3600)
    write("wide", "ERROR".encode("utf-16"))
    os.mkfifo("pipe")
    rule = {"failed_if": {"contains": "ERROR"}}
    assert look("file", path="ahead", max_age="1d") == "could_not_run/no_evidence"
    assert look("file", path="wide", **rule) == "could_not_run/no_evidence"
    assert look("file", path="pipe", **rule) == "could_not_run/local_error"


def test_file_content_is_read_by_rules_but_neither_quoted_nor_stored(box):
    box.write("state.json", '\ufeff{"jobs": 7, "note": "Not logged in, wombat"}\r\n')
    table = '[checks.{}]\nkind = "file"\npath = "state.json"\n{}\n'
    rules = [
        'ok_if.json = "note == `1`"',
        "failed_if.regex = 'w.mbat'",
        'measure.jobs.json = "jobs"',
    ]
    box.config(*(table.format(*each) for each in enumerate(rules)))
    results = box.run()
    assert [brief(each) for each in results.values()] == [WRONG, "failed/rule_matched", "ok/passed"]
    assert results["2"]["measurements"]["jobs"] == 7
    assert b"wombat" not in json.dumps(results).encode() + box.stored_bytes()


async def soon():
    return False


@pytest.mark.parametrize(
    ("function", "rules", "want"),
    [
        (lambda: True, {}, "ok/passed"),
        (soon, {}, "failed/rule_matched"),
        (lambda: None, {}, "could_not_run/no_evidence"),
        (lambda: "fine", {}, "could_not_run/unexpected_output"),
        (lambda: 1, {}, "could_not_run/unexpected_output"),
        (lambda: 7, {"failed_if": {"above": {"value": 5}}}, "failed/rule_matched"),
        (lambda: [Path("a")], {"ok_if": {"json": "[0] == 'a'"}}, "ok/passed"),
        (object, {"ok_if": {"contains": "object"}}, "could_not_run/unexpected_output"),
        (lambda: 1 / 0, {}, "could_not_run/exception"),
        (sys.exit, {}, "could_not_run/exception"),
        ("no_such_module:it", {}, "could_not_run/tool_missing"),
        ("os.path:no_such_name", {}, "could_not_run/tool_missing"),
    ],
)
def test_python_judges_what_the_function_does(function, rules, want):
    assert look("python", function=function, **rules) == want


def test_python_finds_a_module_beside_the_configuration_and_takes_no_target(box):
    box.write("etc/probes.py", "from beside import ready")
    box.write("etc/beside.py", "def ready():\n    print('noise')\n    return True")
    box.write("etc/broken.py", "import no_such_module")
    table = '[checks.{0}]\nkind = "python"\nfunction = "{0}:ready"\n'
    box.write("etc/healthkit.toml", table.format("probes") + table.format("broken"))
    want = {"probes": "ok/passed", "broken": "could_not_run/exception"}
    assert box.verdicts("--config", "etc") == want
    box.config('[checks.it]\nkind = "python"\nfunction = "os:{target}"\nprobe_targets = [".*"]')
    assert "{target} is not allowed" in box.cli("validate").stderr


def test_a_link_to_itself_does_not_hide_the_other_matches(here):
    (here / "night.tar").write_text("x")
    (here / "loop.tar").symlink_to("loop.tar")
    assert look("file", path="*.tar") == "ok/passed"
    assert look("file", path="*/inner") == "failed/file_missing"
