"""A job's runs reach its check whatever state the store is in."""

import contextlib
import json
import sqlite3
import time

import pytest

from harness.notifying import events, notifier
from harness.pings import heartbeat
from healthkit._model.pings import End
from healthkit._store import activity, reports, spool
from healthkit._store.database import FILE_NAME, Store, StoreError


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr("healthkit._store.database._BUSY_SECONDS", 0.01)
    monkeypatch.setattr(spool, "_SHARED", tmp_path)
    with contextlib.closing(Store(tmp_path / "state")) as store:
        reports.submit(store, "job", End(at=1))
        yield store


@contextlib.contextmanager
def locked(store):
    with contextlib.closing(sqlite3.connect(store.folder / FILE_NAME)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def seen(store):
    record = store.read(lambda db: reports.ping_record(db, store.folder, "job"))
    runs = store.read(lambda db: reports.job_runs(db, store.folder, "job", 0))
    return record.last.at, record.failed_runs, [run.at for run in runs]


@pytest.mark.parametrize("folder_is_full", [False, True])
def test_a_run_that_the_store_cannot_take_is_seen_at_once_and_entered_once(store, folder_is_full):
    if folder_is_full:
        (store.folder / "spool").touch()
    with locked(store):
        assert "locked" in reports.submit(store, "job", End(at=2, exit_code=1, failed=True))
        assert seen(store) == (2, 1, [1, 2])
    store.write(lambda db: reports.enter_spooled(db, store.folder))  # and then a kill
    assert seen(store) == (2, 1, [1, 2])
    reports.submit(store, "job", End(at=3))
    assert [run.at for run in store.read(lambda db: activity.between(db, "job"))] == [1, 2, 3]
    assert spool.read(store.folder, "", dict) == {}


def test_a_good_run_that_reports_late_hides_no_newer_failure(store):
    reports.submit(store, "job", End(at=3, exit_code=1, failed=True))
    reports.submit(store, "job", End(at=2))
    assert seen(store) == (3, 1, [1, 3, 2])


def test_a_shared_folder_that_others_can_write_is_neither_read_nor_used(store):
    (store.folder / "spool").touch()
    with locked(store):
        reports.submit(store, "job", End(at=2))
        spool._shared_spool(store.folder).chmod(0o777)
        assert seen(store) == (1, 0, [1])
        with pytest.raises(StoreError, match="locked"):
            reports.submit(store, "job", End(at=3))


def test_each_run_is_in_the_history_and_one_that_failed_between_two_looks_is_told(box, web):
    chat = web()
    box.config(heartbeat(), notifier("chat", chat.url))
    for code in (7, 0):
        box.cli("wrap", "job", "--", "sh", "-c", f"echo text; exit {code}")
    for _ in range(2):
        assert box.verdicts("--act") == {"job": "ok/passed"}
    assert events(chat) == ["failed", "recovered"]
    runs = json.loads(box.cli("history", "job", "--format", "json").stdout)["activity"]
    assert [(run["activity"], run["exit_code"]) for run in runs] == [("job", 7), ("job", 0)]
    for command in ("history", "explain"):
        assert "echo text; exit 7" in box.cli(command, "job").stdout


def test_status_is_not_ok_for_a_job_whose_failure_waits_in_the_spool(box, store):
    box.config(heartbeat())
    box.cli("wrap", "job", "--", "true")
    assert box.verdicts("--act") == {"job": "ok/passed"}
    with locked(store):
        assert reports.submit(store, "job", End(at=time.time(), exit_code=1, failed=True))
    assert box.cli("status").returncode == 2
