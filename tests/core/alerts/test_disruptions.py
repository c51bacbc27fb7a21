"""Alerts across a kill, a suspend, a wrong clock, an upgrade and edits that come together."""

import contextlib
import sqlite3
import time

from harness.alerting import check, notifier
from harness.faults import Clock, query
from harness.notifying import events
from harness.notifying import notifier as receiver
from healthkit import State
from healthkit._alerts.delivery import Dispatcher
from healthkit._alerts.messages import compose
from healthkit._config.loading import load_config
from healthkit._model.pings import End, StoredVerdict
from healthkit._store import reports, silences

YEAR = 365 * 86400


def test_a_kill_while_the_store_is_damaged_loses_and_repeats_nothing(alerts, box):
    box.write("state/healthkit.db", b"no database " * 100)
    alerts.configure(check("it"), check("other"), notifier("chat"))
    alerts.see("failed")
    alerts.deliver()
    alerts.receivers["chat"] = "refuses"
    alerts.see("failed", "other")
    alerts.engine.failover.close = alerts.engine.failover._drop_copy  # a kill saves nothing
    alerts.restart()
    alerts.receivers.clear()
    alerts.see("failed")
    alerts.see("ok", "other")
    alerts.drain()
    assert alerts.told() == ["it failed", "other failed", "other recovered"]


def test_a_plugins_notice_is_not_repeated_after_a_reminder_while_the_store_is_broken(alerts, box):
    box.write("state/healthkit.db", b"no database " * 100)
    alerts.configure(check("it"), notifier("chat", 'repeat = "1h"'))
    for _ in range(2):
        alerts.see("failed")
        notice = compose("notice", alerts.engine.statuses["it"].last(), notice="not restarted")
        alerts.wait(alerts.engine.outbox.post(notice))
        alerts.deliver()
        alerts.deliver(after=3601)
    assert alerts.told() == ["it failed", "it notice", "it reminder", "it reminder"]


def test_a_stale_result_is_worth_no_reminder(alerts):
    alerts.configure(check("it"), notifier("chat", 'repeat = "1h"'))
    alerts.see("failed")
    alerts.deliver()
    alerts.deliver(after=YEAR)
    assert alerts.told() == ["it failed"]
    alerts.see("failed")
    alerts.deliver()
    assert alerts.told() == ["it failed", "it reminder"]


def test_a_mute_by_a_clock_far_ahead_ends_when_the_clock_is_put_right(alerts):
    alerts.configure(check("it"), check("other"), notifier("chat"))
    for name, ahead in (("it", YEAR), ("other", 30)):
        set_at = alerts.now + ahead
        alerts.engine.store.write(lambda db, n=name, t=set_at: silences.mute(db, [n], t, t + 3600))
    alerts.see("failed", "it", "other")
    alerts.deliver()
    assert alerts.told() == ["it failed"]


def test_a_message_that_was_given_up_counts_whatever_the_clock_said_before(alerts):
    alerts.configure(check("it"), notifier("pager", kind="pagerduty"))
    alerts.now += YEAR
    alerts.see("failed")
    alerts.deliver()
    alerts.now -= YEAR
    alerts.receivers["pager"] = "rejects"
    alerts.see("ok")
    alerts.deliver()
    assert alerts.is_behind


def test_a_job_is_not_told_again_after_the_clock_was_set_back(box, web):
    chat, clock = web(), Clock(box)
    box.config('[checks.job]\nkind = "heartbeat"\nevery = "1d"', receiver("chat", chat.url))
    clock.shift(600)
    for program in ("false", "true"):
        box.cli("wrap", "job", "--", "sh", "-c", f"echo done; {program}")
    for shift in (600, 0, 900):
        clock.shift(shift)
        box.run("--act")
    assert events(chat).count("failed") == 1


def test_an_alert_is_resolved_when_one_edit_removes_its_check_and_renames_the_notifier(alerts):
    pay, kept = 'labels.team = "pay"', check("kept", 'labels.team = "mail"')
    alerts.configure(check("it", pay), kept, notifier("old", pay, kind="pagerduty"))
    alerts.see("failed")
    alerts.deliver()
    others = notifier("mail", 'labels.team = "mail"')
    alerts.configure(kept, notifier("new", pay, kind="pagerduty"), others)
    alerts.deliver()
    [notice] = alerts.arrived["new"]
    assert (notice.resolved, notice.labels, alerts.told("mail")) == (True, {"team": "pay"}, [])


def test_a_removal_is_told_though_the_results_were_lost_with_the_store(alerts, box):
    damaged = box.write("state/healthkit.db", b"no database " * 100)
    alerts.configure(check("it"), check("kept"), notifier("chat"))
    alerts.see("failed")
    alerts.deliver()
    alerts.stop()
    damaged.unlink()
    alerts.configure(check("kept"), notifier("chat"))
    alerts.deliver()
    assert alerts.told() == ["it failed", "it notice"]


def test_an_outage_that_an_old_daemon_told_after_the_migration_gets_reminders(alerts, box):
    alerts.configure(check("it"), notifier("chat", 'repeat = "1h"'))
    alerts.see("failed")
    alerts.deliver()
    forget = "UPDATE checks SET standing = json_remove(standing, '$.config')"
    alerts.engine.store.write(lambda db: [db.execute(forget), db.execute("DELETE FROM told")])
    alerts.restart()
    alerts.deliver(after=3601)
    assert alerts.told() == ["it failed", "it reminder"]


def test_a_password_in_a_label_is_neither_sent_nor_stored(alerts, box):
    alerts.configure(
        check("it", 'labels.at = "https://me:hunter2222@x.invalid/"'), notifier("chat")
    )
    alerts.see("failed")
    alerts.deliver()
    assert "hunter2222" not in f"{alerts.events()} {query(box, 'SELECT * FROM messages')}"


def test_a_recovery_says_how_long_the_outage_took(alerts):
    alerts.configure(check("it", "recover_after = 2"), notifier("chat"))
    for state in ("could_not_run", "failed", "ok", "ok"):
        alerts.see(state)
        alerts.deliver(after=600)
    assert "works again after 20m" in alerts.events()[-1].text


def test_an_ok_does_not_count_again_when_the_failure_after_it_could_not_be_stored(alerts, box):
    alerts.now = time.time()
    alerts.configure(check("it"), notifier("chat"))
    alerts.see("ok")
    with contextlib.closing(sqlite3.connect(box.state / "healthkit.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        alerts.see("failed")
        alerts.stop()
    assert box.cli("status").returncode == 2
    alerts.restart()
    assert alerts.engine.statuses["it"].last().state == "failed"
    assert query(box, "SELECT state FROM history") == [("ok",), ("failed",)]
    assert not list(box.state.glob("spool/*"))


def test_a_team_hears_only_the_outages_of_a_dependency_also_after_a_rename(alerts):
    checks = check("balancer"), check("api", 'depends_on = ["balancer"]')
    alerts.configure(*checks, notifier("old", 'checks = ["api"]'), notifier("ops"))
    for state in ("degraded", "ok", "failed"):
        alerts.see(state, "balancer")
    alerts.deliver()
    alerts.configure(*checks, notifier("new", 'checks = ["api"]', 'repeat = "1h"'), notifier("ops"))
    alerts.deliver(after=3601)
    alerts.see("ok", "balancer")
    alerts.deliver()
    assert alerts.told("old") == ["balancer failed"]
    assert alerts.told("new") == ["balancer reminder", "balancer recovered"]


def test_a_bug_in_saving_results_silences_no_alert_and_fails_the_dead_man_ping(alerts, monkeypatch):
    alerts.configure(check("it"), notifier("chat"))
    monkeypatch.setattr("healthkit._store.results.save", lambda *_, **__: 1 / 0)
    alerts.see("failed")
    alerts.deliver()
    assert alerts.told() == ["it failed"] and "ZeroDivisionError" in alerts.engine.failover.error


def test_a_job_that_reports_while_its_check_runs_is_told_once(alerts, monkeypatch):
    alerts.configure('[checks.job]\nkind = "heartbeat"\nevery = "1d"', notifier("chat"))
    engine, run = alerts.engine, alerts.engine.run

    def report(exit_code):
        reason, state = ("job_failed", State.FAILED) if exit_code else ("passed", State.OK)
        verdict = StoredVerdict(reason, "it ended", state)
        end = End(at=alerts.now, exit_code=exit_code, verdict=verdict, failed=bool(exit_code))
        reports.submit(engine.store, "job", end)

    async def run_and_then_report(plan):
        done = await run(plan)
        report(0)
        return done

    async def look():
        await engine.start(engine.statuses["job"])
        await engine.recorder.flush()

    report(1)
    for how in (run, run_and_then_report, run):
        alerts.now += 1
        monkeypatch.setattr(engine, "run", how)
        alerts.wait(look())
    alerts.deliver()
    assert alerts.told() == ["job failed", "job recovered"]


def test_a_job_that_comes_back_into_the_configuration_is_not_told_from_the_start(box, web):
    chat, job = web(), '[checks.job]\nkind = "heartbeat"\nevery = "1d"'
    rest = check("kept"), receiver("chat", chat.url)
    box.config(job, *rest)
    for program in ("false", "true", "false"):
        box.cli("wrap", "job", "--", "sh", "-c", f"echo done; {program}")
    for tables in ((job, *rest), rest, (job, *rest)):
        box.config(*tables)
        box.run("--act")
    assert events(chat) == ["failed", "recovered", "failed", "notice", "failed"]


def test_two_processes_on_a_locked_store_tell_nothing_twice(alerts, box):
    alerts.configure(check("it"), check("other"), notifier("chat"))
    daemon, alerts.engine = alerts.engine, None
    alerts.restart()
    one_shot = alerts.engine
    alerts.see("failed")
    with contextlib.closing(sqlite3.connect(box.state / "healthkit.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        for step in (lambda: alerts.see("failed", "other"), alerts.deliver):
            for alerts.engine in (daemon, one_shot):
                step()
    daemon.close()
    assert alerts.told() == ["it failed", "other failed"]


def test_what_another_process_delivered_once_the_store_was_free_is_not_repeated(alerts, box):
    alerts.configure(check("it"), notifier("chat"))
    with contextlib.closing(sqlite3.connect(box.state / "healthkit.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        alerts.see("failed")
    daemon, alerts.engine = alerts.engine, None
    alerts.restart()
    alerts.deliver()
    alerts.stop()
    alerts.engine = daemon
    alerts.deliver()
    assert [message.resend for message in alerts.arrived["chat"]] == [0]


def test_a_rename_just_before_a_try_sends_the_message_once(alerts, monkeypatch):
    alerts.configure(check("it"), notifier("old"))
    alerts.see("failed")
    renamed = load_config(alerts.box.config(check("it"), notifier("new")))
    attempt = Dispatcher._try

    async def reload_first(dispatcher, offer):
        await alerts.engine.configure(renamed)
        await alerts.engine.recorder.flush()
        return await attempt(dispatcher, offer)

    monkeypatch.setattr(Dispatcher, "_try", reload_first)
    alerts.deliver()
    alerts.deliver()
    assert (alerts.told("old"), alerts.told("new")) == ([], ["it failed"])


def test_a_message_is_marked_if_any_renamed_notifier_may_have_delivered_it(alerts):
    alerts.configure(check("it"), notifier("broken"), notifier("working"))
    alerts.receivers["broken"] = "refuses"
    alerts.see("failed")
    alerts.deliver()
    alerts.configure(check("it"), notifier("chat"), notifier("hook"))
    alerts.deliver()
    assert [each.resend for name in ("chat", "hook") for each in alerts.arrived[name]] == [1, 1]
