"""Alerts without any process or socket: a real store, a clock to move, and scripted receivers."""

import asyncio
import time
from collections import defaultdict
from datetime import UTC, datetime

from harness.notifying import result
from healthkit import Undelivered
from healthkit._alerts import delivery
from healthkit._config.loading import load_config
from healthkit._monitor.acting import ActingEngine
from healthkit._run.results import Run
from healthkit._store import silences
from healthkit._system import clock

RUNS = {
    "ok": ("ok", "passed"),
    "degraded": ("degraded", "slow"),
    "failed": ("failed", "rule_matched"),
    "could_not_run": ("could_not_run", "timeout"),
    "logged_out": ("could_not_run", "logged_out"),
}


def check(name, *lines):
    body = ['kind = "command"', 'command = "true"', "trust_exit_code = true", 'interval = "100d"']
    return "\n".join([f'[checks."{name}"]', *body, *lines])


def notifier(name, *lines, kind="webhook"):
    key = 'routing_key = "0123456789abcdef"' if kind == "pagerduty" else ""
    url = f'url = "http://x.invalid/{name}"'
    return "\n".join([f"[notify.{name}]", f'kind = "{kind}"', url, key, *lines])


class Alerting:
    """Stands for a daemon. Each receiver `takes`, `refuses`, `rejects` or `loses` the reply."""

    def __init__(self, box, monkeypatch):
        self.box, self.now, self.engine = box, 1_800_000_000.0, None
        self.receivers = defaultdict(lambda: "takes")
        self.arrived = defaultdict(list)
        self._loop = asyncio.new_event_loop()
        monkeypatch.setattr(clock, "now", lambda: self.now)
        monkeypatch.setattr(delivery, "send", self._send)
        monkeypatch.setattr("healthkit._store.database._BUSY_SECONDS", 0.001)
        monkeypatch.setattr("healthkit._store.database._STILL_BUSY_SECONDS", 0.001)
        monkeypatch.setattr("healthkit._store.failover._RETRY_SECONDS", 0)

    async def _send(self, notifier, message, runtime):
        self.now += 1e-5  # no two tries begin in the same microsecond
        manner = self.receivers[notifier.name]
        if manner in ("takes", "loses"):
            self.arrived[notifier.name].append(message)
        if manner != "takes":
            return Undelivered(manner, lost=manner == "loses", permanent=manner == "rejects")
        return None

    def wait(self, work):
        return self._loop.run_until_complete(work)

    def configure(self, *tables, name="healthkit.toml"):
        """Start, or reload."""
        self.config = load_config(self.box.write(name, "\n".join(tables)))
        self.engine = self.engine or ActingEngine(self.box.state)
        self.wait(self.engine.configure(self.config))
        self.flush()

    def restart(self):
        self.stop()
        self.engine = ActingEngine(self.box.state)
        self.wait(self.engine.configure(self.config))
        self.flush()

    def stop(self):
        if self.engine:
            self.engine.close()
        self.engine = None

    def close(self):
        self.stop()
        self._loop.close()

    def flush(self):
        self.wait(self.engine.recorder.flush())

    def see(self, state, *checks):
        """The checks, by default `it`, have each run once more."""
        self.now += 0.01
        for name in checks or ["it"]:
            at = datetime.fromtimestamp(self.now, UTC)
            run = Run(result(*RUNS[state], check=name, started_at=at, attempts=1))
            run.started = time.monotonic()
            self.engine._publish(self.engine.statuses[name], run, [])
        self.flush()

    def mute(self, name, seconds):
        self.engine.store.write(lambda db: silences.mute(db, [name], self.now, self.now + seconds))

    def deliver(self, after=0):
        """Let time pass, and do what is due. Returns the seconds until more is."""
        self.now += after
        self.wait(self.engine.recorder.read_silences())
        self.wait(self.engine.remind())
        outbox = self.engine.outbox
        waits = [self.wait(outbox._dispatcher.deliver(name)) for name in outbox.senders]
        return min(filter(None, waits), default=None)

    def drain(self, rounds=50):
        wait = self.deliver()
        for _ in range(rounds):
            wait = wait and self.deliver(after=wait + 0.001)

    def events(self, name="chat"):
        """What arrived, taken out of its groups."""
        return [part for message in self.arrived[name] for part in message.parts or [message]]

    def told(self, name="chat"):
        return [f"{each.result.check} {each.event}" for each in self.events(name)]

    @property
    def is_behind(self):
        return self.wait(self.engine.failover.read(self.engine.outbox.is_behind))
