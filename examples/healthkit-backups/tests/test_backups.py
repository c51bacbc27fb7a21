import csv
import mailbox
import os

import pytest
from healthkit_backups import backup, csv_log, forbid, maildir

import healthkit
from healthkit import testing

PLUGINS = {"backup": backup, "forbid": forbid, "csv-log": csv_log}


def run(folder, **more):
    return testing.run_check({"kind": "backup", "folder": folder, **more}, plugins=PLUGINS)


def test_the_kind_keeps_the_contract(tmp_path):
    testing.assert_contract(backup, {"folder": tmp_path})


def test_a_fresh_backup_passes(tmp_path):
    (tmp_path / "monday.sql").write_text("create table")
    result = run(tmp_path)
    assert (result.state, result.measurements["size_bytes"]) == ("ok", 12)


def test_an_old_a_small_and_a_missing_backup_fail(tmp_path):
    assert run(tmp_path).reason == "backup_missing"
    (tmp_path / "monday.sql").write_text("--")
    assert run(tmp_path, min_bytes=100).reason == "backup_small"
    os.utime(tmp_path / "monday.sql", (0, 0))
    result = run(tmp_path)
    assert (result.state, result.reason) == ("failed", "backup_missing")


def test_a_folder_that_is_not_there_could_not_run(tmp_path):
    assert run(tmp_path / "unmounted").state == "could_not_run"


def test_a_forbidden_phrase_vetoes_a_pass():
    check = {"kind": "command", "command": ["dump"], "ok_if": {"line": "done"}}
    result = testing.run_check(
        check | {"forbid": {"phrases": ["skipped"]}},
        plugins=PLUGINS,
        commands={"dump": healthkit.Output("done\n", "2 tables skipped\n")},
    )
    assert (result.state, result.reason) == ("could_not_run", "unexpected_output")


def test_each_result_is_a_row(tmp_path):
    log = tmp_path / "results.csv"
    for _ in range(2):
        run(tmp_path, pattern="*.sql", **{"csv-log": {"path": log}})
    assert [row["state"] for row in csv.DictReader(log.read_text().splitlines())] == ["failed"] * 2


def test_an_event_becomes_a_mail_or_is_refused(tmp_path):
    result = run(tmp_path)
    testing.send_message(maildir, {"path": tmp_path / "mail"}, result)
    [mail] = mailbox.Maildir(tmp_path / "mail")
    assert b"backup_missing" in mail.get_payload(decode=True)
    with pytest.raises(healthkit.Undelivered):
        testing.send_message(maildir, {"path": tmp_path / "no/such/place"}, result)
