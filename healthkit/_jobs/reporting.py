"""Telling a job's check of its start and end, through the store or a daemon."""

import concurrent.futures
import contextlib
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from healthkit._config.loading import names_in
from healthkit._config.paths import Paths, user_config
from healthkit._config.plans import Plan
from healthkit._config.problems import ConfigError
from healthkit._jobs.pings import Ping, judge, stored_end, stored_start
from healthkit._jobs.remote import PATIENCE_SECONDS, Answer, Refused, Remote
from healthkit._model.pings import End, Start
from healthkit._model.results import Fault, Verdict
from healthkit._model.text import did_you_mean, warn
from healthkit._plugins.plugin import summary
from healthkit._run.overlap import JOB_KEY
from healthkit._store import memory, reports
from healthkit._store.database import Store, StoreError
from healthkit._system.locks import lock_path, locks_folder
from healthkit._system.slots import note_job, slots_file, take_slot
from healthkit._system.threads import run_loop, start_thread

T = TypeVar("T")

_LONGEST_LOAD_SECONDS = 30


class JobReport:
    """For one run. What goes wrong on healthkit's side is a warning."""

    def __init__(self, paths: Paths, name: str, url: str | None):
        self.name, self.rid = name, os.urandom(8).hex()
        self._paths, self._has_url = paths, url is not None
        self._use_store = url is None
        self._default_locks: set[str | None] = set()
        self.plan = self.safely("its rules are unknown", self._load, _LONGEST_LOAD_SECONDS)
        self._remote = Remote(url, name, self.plan) if url is not None else None
        self._slot: int | None = None
        self._slots_file: Path | None = None
        self._job: dict[str, Any] | None = None
        self._starting: list[concurrent.futures.Future[None]] = []

    def _load(self) -> Plan | None:
        self._paths = _paths_for(self.name, self._paths)
        if self._has_url and not _has_configuration(self._paths):
            return None  # the daemon has the rules
        plans = self._paths.load().plans
        self._default_locks = {plan.kind.lock for plan in plans.values()}
        heartbeats = {name: plan for name, plan in plans.items() if plan.takes_pings}
        self._use_store = self.name in heartbeats
        if self._use_store or self._has_url:
            return heartbeats.get(self.name)
        if self.name in plans:
            raise ConfigError(f"a {plans[self.name].check.kind} check takes no pings")
        known = list(heartbeats)[:1000]
        raise ConfigError(f"there is no such check{did_you_mean(self.name, known)}")

    def is_a_lock(self, name: str) -> bool:
        """Whether a check takes a lock of this name, in this configuration or in another."""
        with contextlib.suppress(OSError, RuntimeError):  # the latter: no home folder
            return name in self._default_locks or lock_path(name, locks_folder()).exists()
        return False

    def take_slot(self, *, alone: bool) -> bool:
        """Show that this run is alive. False if it is to run `alone`, and another goes on."""
        try:
            has_state = self._paths.state_flag or _has_configuration(self._paths)
            folder = self._paths.state if self._use_store and has_state else locks_folder()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._slots_file = slots_file(folder, self.name)
            slot = take_slot(self._slots_file, alone=alone)
        except (OSError, RuntimeError) as error:
            if alone:
                warn(f"{self.name}: cannot tell whether an earlier run is still running: {error}")
            return True
        self._slot = slot
        return slot is not None

    def start(self, program: str, pid: int) -> None:
        """On a thread, so that a slow store or daemon does not leave the job's pipes unread."""
        if self._slots_file:
            note_job(self._slots_file, pid)
        start = stored_start(self.plan, self.rid, self._slot)
        self._job = job = {"program": program, "pid": pid, "started_at": start.at, "ended_at": None}

        def tell() -> None:
            with contextlib.suppress(StoreError, ConfigError):  # the end will say what is wrong
                self._write(job, None if self._remote else start)
            if self._remote:
                self._remote.start(self.rid)

        self._starting.append(start_thread(tell))

    def tell_daemon(self, ping: Ping) -> Answer | None:
        if not (remote := self._remote):
            return None
        self._wait_for_start()
        return self.safely("the run was not reported to the daemon", lambda: remote.end(ping))

    def end(self, ping: Ping, answer: Answer | None) -> Verdict | None:
        """The daemon's verdict if it took the run, and otherwise ours, which is then stored."""
        self._wait_for_start()
        verdict = answer.verdict() if answer else self._judge(ping)

        job = self._job and self._job | {"ended_at": ping.at}

        def store() -> None:
            with contextlib.suppress(StoreError) if answer else contextlib.nullcontext():
                self._write(job, None if answer else stored_end(self.plan, ping, verdict))
            if self._use_store and not answer:
                self._paths.warn_if_a_daemon_is_elsewhere([self.name])

        self.safely("the run was not recorded", store)
        return verdict

    def _wait_for_start(self) -> None:
        concurrent.futures.wait(self._starting, PATIENCE_SECONDS)
        self._starting.clear()

    def _judge(self, ping: Ping) -> Verdict | None:
        plan = self.plan
        seconds = PATIENCE_SECONDS + (plan.check.timeout if plan else 0)
        return self.safely("the run was not judged", lambda: run_loop(judge(plan, ping)), seconds)

    def _write(self, job: dict[str, Any] | None, news: Start | End | None) -> None:
        def note(db: sqlite3.Connection) -> None:
            if job:
                memory.remember(db, self.name, JOB_KEY, job)

        if self._use_store:
            with contextlib.closing(Store(self._paths.state)) as store:
                if news is None:
                    store.write(note)
                elif (why := reports.submit(store, self.name, news, note)) and isinstance(
                    news, End
                ):
                    warn(f"{self.name}: {why}; the run is kept in a file until it can")

    def safely(
        self, consequence: str, work: Callable[[], T], seconds: float = 2 * PATIENCE_SECONDS
    ) -> T | None:
        """The work's value, or None and a warning if it raises or hangs."""
        future = start_thread(work)
        try:
            error = future.exception(seconds)
        except TimeoutError:
            warn(f"{self.name}: {consequence}: gave up after {seconds:g}s")
            return None
        if error is None:
            return future.result()
        expected = isinstance(error, ConfigError | StoreError | Fault | Refused)
        warn(f"{self.name}: {consequence}: {error if expected else summary(error)}")
        return None


def _has_configuration(paths: Paths) -> bool:
    try:
        return bool(paths.config)
    except ConfigError:
        return False


def _paths_for(name: str, paths: Paths) -> Paths:
    """A job often runs in a project's folder, whose healthkit.toml is about other things."""
    if paths.config_flag or not os.path.exists("healthkit.toml"):
        return paths
    own = user_config()
    if own and name not in names_in(paths.config, "checks") and name in names_in(own, "checks"):
        return Paths(own, paths.state_flag)
    return paths
