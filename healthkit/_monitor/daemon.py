"""The running daemon: what it keeps going, how it reloads and how it stops."""

import asyncio
import contextlib
import gc
import signal
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from healthkit._alerts.warnings import notifier_warnings
from healthkit._config import daemons
from healthkit._config.loading import Config, load_config
from healthkit._config.problems import ConfigError
from healthkit._model.text import warn
from healthkit._monitor.acting import ActingEngine
from healthkit._monitor.rechecks import answer
from healthkit._monitor.scheduler import Scheduler
from healthkit._plugins.plugin import summary
from healthkit._store import activity, rechecks
from healthkit._store.database import StoreError
from healthkit._system import clock
from healthkit._system.threads import cancel, in_thread, start_task

_FLUSH_EVERY_SECONDS = 0.25
_POLL_EVERY_SECONDS = 0.5
_COLLECT_EVERY_SECONDS = 5.0
_SHUTDOWN_SECONDS = 2.0
_LONGEST_RELOAD_SECONDS = 120.0
# How long a reload waits for the one before it, which may hang.
_EARLIER_RELOAD_SECONDS = 2.0


class Daemon:
    def __init__(self, config_path: Path, state_folder: Path):
        """Raises ConfigError if another daemon has the state folder."""
        self._claim = daemons.claim(state_folder)
        self.engine = ActingEngine(state_folder, daemon=True)
        self.scheduler = Scheduler(self.engine)
        self.reloaded = True
        self.waiting_messages: dict[str, int] = {}
        """How many each notifier has yet to deliver."""
        self._config_path, self._state_folder = config_path, state_folder
        self._loading: asyncio.Task[Config] | None = None
        self._applying = asyncio.Lock()
        self._loops: dict[str, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def apply(self, config: Config) -> None:
        engine = self.engine
        async with self._applying:
            # `serve` blocks SIGHUP until now, so that one sent during the start is not lost.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
            await engine.configure(config)
            self.scheduler.follow_configuration()
            self._supervise("recording", self._keep_recording)
            self._supervise("watching the store", self._keep_watching_the_store)
            self._supervise("collecting garbage", self._keep_collecting)
            for name in engine.outbox.senders:
                self._supervise(f"notifier {name}", engine.outbox.keep_delivering, name)
            for name in (name for name, notifier in config.notifiers.items() if notifier.every):
                self._supervise(f"dead-man ping {name}", self._keep_pinging, name)
            start_task(self._register_and_warn(config), self._tasks)
        # The plans live until the next reload, so the collector need not keep walking them.
        gc.unfreeze()
        gc.collect()
        gc.freeze()

    async def _register_and_warn(self, config: Config) -> None:
        """On a thread, since a home folder or a secret's file can be on a mount that hangs."""

        def work() -> None:
            daemons.register(config.source, self._state_folder, list(config.plans))
            for warning in (*config.warnings, *notifier_warnings(config, self._state_folder)):
                warn(warning)
            if not self.engine.outbox.senders:
                warn("nobody will be alerted, except through Prometheus; add a [notify.NAME]")

        await in_thread(work)

    async def reload(self) -> None:
        """Read the configuration again. If it is wrong, the old one stays in use."""
        earlier = self._loading

        async def load() -> Config:
            if earlier:
                await asyncio.wait([earlier], timeout=_EARLIER_RELOAD_SECONDS)
            async with asyncio.timeout(_LONGEST_RELOAD_SECONDS):
                return await in_thread(lambda: load_config(self._config_path))

        loading = self._loading = asyncio.create_task(load())
        await asyncio.wait([loading])
        earlier = None  # so that `load` keeps no old configuration alive
        error = loading.exception()
        if self._loading is not loading:  # a later reload has the newer files
            return
        self._loading = None
        if error is None:
            await self.apply(config := loading.result())
            self.reloaded = True
            warn(f"reloaded {len(config.plans) + len(config.target_checks):,} checks")
            return
        self.reloaded = False
        for problem in _problems(error):
            warn(problem)
        warn("the configuration was not reloaded; the old one stays in use")

    async def stop(self) -> None:
        """End the checks' processes, store what is in, and give actions a moment to finish."""
        engine = self.engine
        await cancel(self._tasks)
        await self.scheduler.stop()
        if self._loops:  # else it never got as far as a configuration
            await engine.recorder.finish()
            with contextlib.suppress(StoreError):
                await engine.store.write_async(
                    lambda db: activity.note_daemon_stop(db, clock.now())
                )
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SHUTDOWN_SECONDS):
                    last_tries = engine.outbox.deliver_once(engine.outbox.senders)
                    await asyncio.gather(engine.reporters.finish(), last_tries)
        await cancel(set(self._loops.values()))

    def close(self) -> None:
        self.engine.close()
        daemons.unregister(self._state_folder)
        self._claim.release()
        gc.unfreeze()  # a plugin's objects may write their data as they are freed

    def _supervise(
        self, name: str, loop: Callable[..., Coroutine[Any, Any, None]], *args: str
    ) -> None:
        async def supervised() -> None:
            while True:
                try:
                    return await loop(*args)
                except Exception as error:  # without this loop, the daemon would only seem to work
                    warn(f"{name} failed, and starts again: {summary(error)}")
                    await asyncio.sleep(1)

        if name not in self._loops or self._loops[name].done():
            self._loops[name] = asyncio.create_task(supervised())

    async def _keep_recording(self) -> None:
        while True:
            await self.engine.recorder.flush()
            # Half-way between two ticks of the scheduler's grid, quick checks have finished.
            await asyncio.sleep((0.125 - time.monotonic()) % _FLUSH_EVERY_SECONDS)
            self.scheduler.watch_the_clock()

    async def _keep_watching_the_store(self) -> None:
        """For the mutes and rechecks that commands have stored, and for reminders."""
        engine, started_at = self.engine, clock.now()
        with contextlib.suppress(StoreError):
            await engine.store.write_async(lambda db: activity.note_daemon_start(db, started_at))
        while True:
            await engine.recorder.read_silences()
            await engine.remind()
            self.waiting_messages = await engine.failover.read(engine.outbox.waiting)
            with contextlib.suppress(StoreError):
                await self._take_rechecks()
            self._renew_claim()
            await asyncio.sleep(_POLL_EVERY_SECONDS)

    def _renew_claim(self) -> None:
        """It is lost with its file, when the state folder is deleted."""
        if not self._claim.is_held():
            self._claim.release()
            with contextlib.suppress(OSError):
                if self._state_folder.is_dir():
                    self._claim.acquire()

    async def _take_rechecks(self) -> None:
        store = self.engine.store
        if asked := await store.read_async(lambda db: rechecks.waiting(db, clock.now())):
            await store.write_async(lambda db: rechecks.take(db, asked))
            start_task(answer(self.engine, asked), self._tasks)

    async def _keep_collecting(self) -> None:
        """On a timer: the automatic one would interrupt a batch, or keep large outputs for long."""
        while True:
            await asyncio.sleep(_COLLECT_EVERY_SECONDS)
            gc.collect()

    async def _keep_pinging(self, name: str) -> None:
        engine, last = self.engine, float("-inf")
        while (notifier := engine.config.notifiers.get(name)) and notifier.every:
            now = time.monotonic()
            is_due = now >= last + notifier.every
            if is_due and await engine.dead_man.ping(notifier, engine.statuses):
                last = now
            left = last + notifier.every - time.monotonic()
            await asyncio.sleep(min(left if left > 0 else notifier.every, 1.0))


def _problems(error: BaseException) -> list[str]:
    if isinstance(error, TimeoutError):
        return [f"reading the configuration took over {_LONGEST_RELOAD_SECONDS:g}s"]
    return error.problems if isinstance(error, ConfigError) else [summary(error)]
