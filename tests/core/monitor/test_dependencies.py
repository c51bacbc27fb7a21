"""One cause, one message."""

import os

from harness.basics import eventually
from harness.faults import Clock
from harness.notifying import notifier
from healthkit._system.locks import FileLock

PAID = """
    import pathlib
    import healthkit

    @healthkit.hookimpl
    def healthkit_describe_check():
        return healthkit.Kind(asks_model=True)

    @healthkit.hookimpl
    def healthkit_run_check():
        with open("parent.runs", "a") as bill:
            print("once", file=bill)
        return healthkit.Output(pathlib.Path("parent").read_text())
    """
RULES = 'ok_if.line = "up"\nfailed_if.line = "down"'


def check(name, *lines, file=None):
    command = f"echo >>{name}.runs; cat {file or name}"
    return "\n".join([f'[checks.{name}]\nkind = "command"\ncommand = "{command}"', RULES, *lines])


def child(name, *lines):
    return check(name, 'depends_on = ["parent"]', 'interval = "200ms"', *lines, file="child")


def put(box, **answers):
    for name, answer in answers.items():
        box.write(name, f"{answer}\n")


def told(chat):
    return [(asked.json["check"], asked.json["event"]) for asked in chat.asked]


def test_the_cause_is_told_alone_with_what_waits_on_it_and_nothing_is_restarted(box, web):
    chat = web()
    put(box, parent="up", child="up")
    children = [child("gateway", 'restart.command = "echo >>restarts"'), child("a"), child("b")]
    parent = check("parent", 'interval = "1h"', "alert_after = 2")
    box.config(parent, *children, notifier("chat", chat.url))
    served = box.serve()
    served.wait_for("b", "ok")
    put(box, parent="down", child="down")
    eventually(lambda: chat.asked)
    for name in ("gateway", "a", "b"):
        served.wait_for(name, "could_not_run/dependency")
    served.stop()
    assert (told(chat), box.lines("restarts")) == ([("parent", "failed")], [])
    assert chat.asked[0].json["dependents"] == ["gateway", "a", "b"]
    assert len(box.lines("parent.runs")) <= 5


def test_a_model_keeps_its_interval_and_is_asked_again_once_a_minute_at_most(box, web):
    chat = web()
    box.write("mine/paid.py", PAID)
    parent = f'settings.plugin_dir = "mine"\n[checks.parent]\nkind = "paid"\n{RULES}'
    box.config(parent, child("child"), notifier("chat", chat.url))
    bills = []
    for answer in ("up", "up", "down", "up", "down"):
        put(box, parent="up", child=answer)
        box.run("--act")
        bills.append(len(box.lines("parent.runs")))
    assert bills == [1, 1, 2, 2, 2]
    assert [event for _, event in told(chat)] == ["failed", "recovered", "failed"]
    box.run("--act", "parent")
    assert len(box.lines("parent.runs")) == 3


def test_a_dependency_that_waits_for_a_lock_holds_nobody_back_and_names_the_holder(box):
    put(box, parent="up", child="down")
    box.config(check("parent", 'lock = "./busy"', 'lock_wait = "100ms"'), child("child"))
    with FileLock(box.folder / "busy") as lock:
        assert lock.acquire()
        results = box.run()
    assert (results["parent"]["reason"], results["child"]["state"]) == ("lock_busy", "failed")
    assert f"(pid {os.getpid()}) has it" in results["parent"]["message"]


def test_the_restarts_of_a_long_outage_leave_the_schedule_its_budget(box):
    clock = Clock(box)
    box.write("mine/paid.py", PAID)
    put(box, parent="up", child="up")
    budget = 'interval = "12h"\nmax_runs_per_day = 4'
    parent = f'settings.plugin_dir = "mine"\n[checks.parent]\nkind = "paid"\n{RULES}\n{budget}'
    box.config(parent, child("child", 'restart.command = "true"'))
    for minutes in range(0, 10, 2):
        clock.shift(60 * minutes)
        box.run("--act")
        put(box, child="down")
    assert len(box.lines("parent.runs")) == 3


def test_a_cause_two_steps_up_reaches_its_alert_after_at_the_pace_of_one_cron_line(box, web):
    chat, clock = web(), Clock(box)
    put(box, root="up", parent="up", child="up")
    root = check("root", 'interval = "1h"', "alert_after = 3")
    parent = check("parent", 'interval = "1h"', 'depends_on = ["root"]')
    box.config(root, parent, child("child"), notifier("chat", chat.url))
    for minute in range(4):
        clock.shift(60 * minute)
        box.run("--act", "--due")
        put(box, root="down", parent="down", child="down")
    assert told(chat) == [("root", "failed")]


def test_whoever_chose_a_check_that_is_held_back_is_told_of_the_cause(box, web):
    team, others, watcher = web(), web(), web()
    put(box, root="up", parent="up", child="up", other="up")
    checks = check("root"), check("parent", 'depends_on = ["root"]'), child("child"), check("other")
    box.config(
        *checks,
        notifier("team", team.url, 'checks = ["child"]'),
        notifier("others", others.url, 'checks = ["other"]'),
        notifier("watcher", watcher.url, 'checks = ["child"]', kind="deadman"),
    )
    for answer in ("up", "down", "up"):
        put(box, root=answer)
        box.run("--act")
    assert (told(team), told(others)) == ([("root", "failed"), ("root", "recovered")], [])
    assert [asked.path for asked in watcher.asked] == ["/", "/fail", "/"]
