"""SIGKILL at random moments, with `serve`, `run --act` and `wrap` on one store."""

import itertools
import random
import time

from harness.basics import eventually
from harness.faults import FULL, query
from harness.sandbox import HEALTHKIT
from harness.web import Answer

KILLS = 200 if FULL else 15
CHECKS = [f"c{n}" for n in range(KILLS // 5)]
COMMANDS = [
    ("serve", "--listen", "127.0.0.1:0"),
    ("run", "--act"),
    ("wrap", "job", "--", "echo", "done"),
]


def test_the_store_stays_whole_and_each_event_is_told_but_never_word_for_word(box, web):
    def slowly(handler):
        time.sleep(0.1)  # so that some kills fall between a request and its reply
        Answer("OK")(handler)

    receiver, dice = web(slowly), random.Random(1)
    rules = 'interval = 0.5\nok_if.line = "up"\nfailed_if.line = "down"'
    box.config(
        '[checks.job]\nkind = "heartbeat"\nevery = "1h"',
        *(f'[checks.{c}]\nkind = "command"\ncommand = ["cat", "{c}"]\n{rules}' for c in CHECKS),
        f'[notify.chat]\nkind = "webhook"\nurl = "{receiver.url}"',
    )
    for name in CHECKS:
        box.write(name, "up")
    started = time.monotonic()
    box.cli("run", "--act")
    lifetime = time.monotonic() - started

    processes, kills = {command: box.start(HEALTHKIT, *command) for command in COMMANDS}, 0
    while kills < KILLS:
        box.write(dice.choice(CHECKS), dice.choice(["up", "down"]))
        time.sleep(dice.uniform(0, lifetime))
        command = dice.choice(COMMANDS)
        processes[command].kill()
        kills += processes[command].wait() < 0
        assert query(box, "PRAGMA integrity_check") == [("ok",)]
        for command in (each for each in COMMANDS if processes[each].poll() is not None):
            processes[command] = box.start(HEALTHKIT, *command)
    for process in processes.values():
        process.kill()
        process.wait()

    def told(check):
        first_tries = {asked.json["id"]: asked.json for asked in list(receiver.asked) if asked.body}
        return [each["event"] for each in first_tries.values() if each["check"] == check]

    for name in CHECKS:
        box.write(name, "down")
    served = box.serve()
    eventually(lambda: all(told(name)[-1:] == ["failed"] for name in CHECKS), 120)
    eventually(lambda: not query(box, "SELECT 1 FROM deliveries WHERE status != 'delivered'"), 120)
    served.stop()

    bodies = [asked.body for asked in receiver.asked if asked.body]
    ids = {asked.json["id"] for asked in receiver.asked if asked.body}
    print(f"{kills} kills, {len(ids)} events, {len(bodies) - len(ids)} marked resends")
    assert len(set(bodies)) == len(bodies)
    assert ids == {each for [each] in query(box, "SELECT id FROM messages")}
    for name in CHECKS:
        assert all(before != after for before, after in itertools.pairwise(told(name)))
    log = (box.folder / "background.log").read_text()
    assert "Traceback" not in log and "cannot be used" not in log
