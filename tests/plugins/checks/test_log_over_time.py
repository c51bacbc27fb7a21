"""A log that grows and is rotated, and a process that is replaced by hand."""

import gzip
import itertools
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import healthkit
from harness.basics import eventually
from harness.watched import CHECK, watching
from healthkit_plugins.checks.log.following import Follower
from healthkit_plugins.checks.log.markers import MarkerFinder
from healthkit_plugins.checks.log.reading import opened

OK, DEAD, NOTHING = "ok/passed", "failed/dead_marker", "could_not_run/no_evidence"
WITH_PID = 'pid_file = "host.pid"'
watched = pytest.fixture(watching)


@pytest.fixture
def log(watched):
    watched.configure(CHECK)
    watched.say("[host] connected")
    assert watched.look() == OK
    return watched.folder / "host.log"


def writer(watched, redirection):
    """A process that keeps the log open, and a function that makes it write a line."""
    script = f'exec 3{redirection}host.log; while read -r line; do echo "$line" >&3; echo; done'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process = watched.box.start("sh", "-c", script, **pipes)

    def write(line):
        process.stdin.write(f"{line}\n".encode())
        process.stdout.readline()

    return write


def test_a_half_written_line_counts_once_it_is_complete_and_keeps_its_prefix(watched, log):
    watched.say(b"[chat] we are ")
    assert watched.look() == OK
    watched.say(b"giving up\n[host] giving")
    assert watched.look() == OK
    watched.say(" up")
    assert watched.look() == DEAD


def test_a_later_look_reads_only_what_is_new(watched, log, monkeypatch):
    watched.say(b"[chat] giving up\n" * 200_000)
    assert watched.look() == OK
    watched.say("[chat] giving up")
    sizes, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *call: sizes.append(call[1]) or pread(*call))
    assert watched.look() == OK
    assert 0 < sum(sizes) < 50_000


def test_relayed_lines_do_not_keep_a_marker_fresh(watched):
    watched.configure(CHECK, 'max_age = "1h"')
    watched.say("[host] connected")
    os.utime(watched.folder / "host.log", (time.time() - 7200,) * 2)
    assert watched.look() == NOTHING
    watched.say("[chat] connected")
    assert watched.look() == NOTHING
    watched.configure(CHECK.replace('"connected"', '"connected", "ready"'), 'max_age = "1h"')
    assert watched.look() == NOTHING
    watched.say("[host] connected")
    assert watched.look() == OK


def age_after(log, *contents):
    """How old the marker is after each content was written, with a look every 100 seconds."""
    finder, position = MarkerFinder(["up"], ["down"], [], [], None), None
    for number, content in enumerate(contents, 1):
        now = 1000 + 100 * number
        with log.open("r+" if log.exists() else "w") as file:
            file.write(content)
            file.truncate()
        os.utime(log, (now - 1,) * 2)
        follower = Follower(log, finder, None, threading.Event(), now, now - 100)
        with opened(log) as file:
            position = follower.follow(file, position, reread=False)
    return now - position.marker.written_at


def visits(first, last):
    return "".join(f"visitor {number}\n" for number in range(first, last))


@pytest.mark.parametrize(
    ("contents", "age"),
    [
        (["a\n", "a\nup\n"], 1),
        (["a\n", "a\nup\nb\n"], 100),
        (["up\n", "up\n"], 1),
        ([visits(0, 9) + "up\n", visits(1, 9) + "up\n" + visits(9, 10)], 101),
        ([visits(0, 9) + "up\n", visits(3, 9) + "up\n"], 101),
        ([visits(0, 4) + "up\n", "up\n" + visits(4, 9)], 101),
        ([visits(0, 9) + "up\n", visits(1, 9) + "up\n" + visits(9, 15) + "up\nb\n"], 100),
    ],
    ids=["last", "followed", "status file", "capped", "trimmed", "capped to the top", "renewed"],
)
def test_the_age_of_a_marker_without_a_date(tmp_path, contents, age):
    assert age_after(tmp_path / "a.log", *contents) == age


def test_a_dead_marker_among_like_lines_outlasts_a_copy_and_truncate(watched, log):
    for lines, verdict in (("polling\n" * 3, OK), ("polling\n" * 9, DEAD)):
        shutil.copy(log, f"{log}.1")
        os.truncate(log, 0)
        watched.say(lines.encode())
        assert watched.look() == verdict
        watched.say("[host] giving up")


def test_a_copy_that_is_only_a_backup_changes_nothing(watched, log):
    shutil.copy(log, f"{log}.bak")
    watched.say("[chat] hello")
    assert watched.look() == OK


def test_last_words_without_a_line_end_outlast_a_rotation(watched, log):
    watched.say(b"[host] giving up")
    log.rename(f"{log}.1")
    watched.say("[chat] hello")
    assert watched.look() == DEAD


def test_a_changed_pattern_applies_to_what_was_read_before(watched, log):
    watched.say("[mail] giving up")
    assert watched.look() == DEAD
    watched.configure(CHECK.replace("chat", "(chat|mail)"))
    assert watched.look() == OK


def test_an_emptied_log_has_no_marker_even_if_it_has_grown_past_its_old_size(watched, log):
    log.write_text("[host] starting\n" * 9)
    assert watched.look() == NOTHING
    log.write_text("[host] giving up\n" + "[host] starting\n" * 20)
    assert watched.look() == DEAD


def test_rotation_by_rename_is_followed_while_the_writer_holds_the_old_file(watched, log):
    write = writer(watched, ">>")
    write("[chat] hello")
    log.rename(f"{log}.1")
    log.touch()
    assert watched.look() == OK
    write("[host] giving up")
    assert watched.look() == DEAD
    watched.say("[chat] connected")
    assert watched.look() == DEAD
    watched.say("[host] connected")
    assert watched.look() == OK


@pytest.mark.parametrize("redirection", [">>", ">"], ids=["appending", "leaving a hole"])
def test_rotation_by_copy_and_truncate_is_followed(watched, log, redirection):
    write = writer(watched, redirection)
    write("[host] connected")
    assert watched.look() == OK
    write("[host] giving up")
    shutil.copy(log, f"{log}.1")
    os.truncate(log, 0)
    write("[chat] connected")
    assert watched.look() == DEAD
    write("[host] connected")
    write("[chat] giving up")
    assert watched.look() == OK


def test_a_marker_does_not_outlast_lines_that_can_no_longer_be_read(watched, log):
    watched.say("[host] giving up")
    Path(f"{log}.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.write_text("[chat] hello\n")
    assert watched.look() == NOTHING


def test_another_processs_log_is_not_taken_for_a_rotated_one(watched, log):
    os.truncate(log, 0)
    watched.say("[host] giving up", "host-2.log")
    assert watched.look() == NOTHING


STEPS = ["up", "down", "chat", "chat", "half", "rename", "copy", "empty", "look", "look", "look"]


@example(["up", "copy", "down", "rename"])
@example(["up", "rename", "look", "rename"])
@example(["up", "empty", "up", "rename"])
@given(st.lists(st.sampled_from(STEPS), max_size=25))
def test_following_gives_the_last_marker_written_or_none_and_loses_it_only_for_cause(steps):
    with tempfile.TemporaryDirectory() as folder:
        log, clock = Path(folder, "a.log"), itertools.count(1000)
        finder = MarkerFinder(["up"], ["down"], [healthkit.Pattern("^chat")], [], None)
        follower = Follower(log, finder, None, threading.Event(), now=0)
        place, truth, may_be_lost = None, None, False

        def write(text, mode="a"):
            with log.open(mode) as file:
                file.write(text)
            os.utime(log, (next(clock),) * 2)

        write("")
        for number, step in enumerate(["look", *steps, "look"]):
            if step == "look":
                with opened(log) as file:
                    place = follower.follow(file, place, reread=False)
                match = place.marker and place.marker.says
                assert match == truth or (may_be_lost and match is None)
            elif step in ("up", "down"):
                write(f"\n{number} {step}\n")
                truth, may_be_lost = {"up": "alive", "down": "dead"}[step], False
            elif step in ("chat", "half"):
                write(f"chat {number} up down" + "\n" * (step == "chat"))
            elif step == "empty":
                # What nobody could have seen is not asked for.
                with opened(log) as file:
                    place = follower.follow(file, place, reread=False)
                write("", "w")
                may_be_lost = True
            else:
                (shutil.move if step == "rename" else shutil.copy2)(log, f"{log}.{number}")
                write("", "w")


def replace_by_hand(watched):
    """The old process lingers, and will say goodbye in its successor's log."""
    (watched.folder / "linger").touch()
    old = watched.launch()
    assert watched.look() == OK
    old.terminate()
    eventually((watched.folder / "asked").exists)
    watched.launch()
    return old


def let_go(watched, old):
    (watched.folder / "linger").unlink()
    old.wait(30)
    assert watched.box.lines("host.log")[-1] == "[host] shutdown"


@pytest.mark.parametrize("looks_meanwhile", [0, 2])
def test_a_predecessors_goodbye_is_no_evidence_until_a_newer_marker(watched, looks_meanwhile):
    watched.configure(CHECK, WITH_PID)
    old = replace_by_hand(watched)
    for _ in range(looks_meanwhile):
        assert watched.look() == OK
    let_go(watched, old)
    assert watched.look() == NOTHING
    watched.say("[chat] hello")
    assert watched.look() == NOTHING
    watched.say("[host] giving up")
    assert watched.look() == DEAD


def test_a_line_that_names_the_successor_is_trusted_at_once(watched):
    watched.configure(CHECK, WITH_PID, r"pid_pattern = 'pid=(\d+)'")
    replace_by_hand(watched)
    watched.say(f"[host] pid={watched.starts[1]} giving up")
    assert watched.look() == DEAD


def test_a_predecessors_alive_line_stops_counting_when_the_pid_file_changes(watched):
    watched.configure(CHECK, WITH_PID, r"pid_pattern = 'pid=(\d+)'")
    (watched.folder / "silent").touch()
    watched.say(f"[host] pid={watched.launch().pid} connected")
    assert watched.look() == OK
    watched.launch()
    assert watched.look() == NOTHING


def test_a_removed_pid_file_means_gone_only_if_its_process_is(watched):
    watched.configure(CHECK, WITH_PID)
    host = watched.launch()
    assert watched.look() == OK
    (watched.folder / "host.pid").unlink()
    assert watched.look() == "could_not_run/local_error"
    host.kill()
    host.wait()
    assert watched.look() == "failed/process_gone"


def test_without_a_store_it_judges_only_what_needs_no_memory(watched):
    watched.box.write("state/healthkit.db", "not a database " * 100)
    watched.launch()
    unsure = "could_not_run/local_error"
    for line, more, verdict in (
        ("connected", "", OK),
        ("connected", 'max_age = "1h"', unsure),
        ("giving up", "", DEAD),
        ("giving up", WITH_PID, unsure),
    ):
        watched.configure(CHECK, more)
        watched.say(line)
        assert watched.look() == verdict


def test_a_dead_marker_from_just_before_the_process_started_is_not_its_own(watched):
    watched.configure(CHECK, 'pid_file = "host.pid"')
    watched.say("[host] shutdown")
    written = (watched.folder / "host.log").stat().st_mtime
    eventually(lambda: watched.box.write("now", "x").stat().st_mtime > written)
    watched.box.write("host.pid", f"{watched.box.start('sleep', '120').pid}\n")
    assert watched.look() == "could_not_run/no_evidence"
    watched.say("[host] giving up")
    assert watched.look() == "failed/dead_marker"


@pytest.mark.parametrize(
    ("age", "wanted"), [(3600, "could_not_run/no_evidence"), (0, "failed/dead_marker")]
)
def test_a_first_look_dates_a_dead_marker_by_its_line_if_others_follow(watched, age, wanted):
    watched.configure(CHECK, 'pid_file = "host.pid"')
    watched.box.write("host.pid", f"{watched.box.start('sleep', '120').pid}\n")
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - age))
    watched.say(f"{when} [host] giving up\n[host] loading")
    assert watched.look() == watched.look() == wanted
