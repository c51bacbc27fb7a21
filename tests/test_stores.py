"""A store of each released format opens whole. Its sample in stores/ is never edited."""

import contextlib
import json
import sqlite3
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness.faults import Clock
from healthkit._store.database import FILE_NAME, FORMAT_VERSION

SAMPLES = Path(__file__).with_name("stores")


def restore(box, version, then=""):
    box.state.mkdir()
    with contextlib.closing(sqlite3.connect(box.state / FILE_NAME)) as db:
        db.executescript((SAMPLES / f"version-{version}.sql").read_text() + then)
    box.config((SAMPLES / f"version-{version}.toml").read_text())


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_its_history_and_its_memory_are_all_there(box, version):
    restore(box, version)
    then = json.loads((SAMPLES / f"version-{version}.json").read_text())["results"]
    now = json.loads(box.cli("history", "--format", "json").stdout)["results"]
    assert all(old.items() <= new.items() for old, new in zip(then, now, strict=True))
    assert "stopped" in box.cli("explain", "queue").stdout

    next_day = datetime.fromisoformat(then[-1]["started_at"]).timestamp() + 86400
    Clock(box).shift(next_day - time.time())
    box.write("answer", "running\n")
    box.write("host.log", "giving up\n")
    assert box.verdicts("--act") == {
        "queue": "ok/passed",
        "backup": "ok/passed",  # its ping is remembered
        "host": "failed/dead_marker",  # but it is muted
    }
    sent = json.JSONDecoder()
    text = (box.folder / "sent.jsonl").read_text().strip()
    waiting, end = sent.raw_decode(text)
    assert (waiting["event"], json.loads(text[end:])["event"]) == ("failed", "recovered")


def test_a_store_of_a_newer_format_is_refused_and_left_alone(box):
    restore(box, 1, then=f"PRAGMA user_version = {FORMAT_VERSION + 1};")
    before = (box.state / FILE_NAME).read_bytes()
    box.write("answer", "running\n")
    assert box.cli("history").returncode == 3
    assert "needs a newer healthkit" in box.cli("run", "queue").stderr
    assert (box.state / FILE_NAME).read_bytes() == before
