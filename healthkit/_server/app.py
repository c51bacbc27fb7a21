"""The table of routes, and the signals that steer the daemon."""

import asyncio
import logging
import signal
from pathlib import Path

from aiohttp import web

from healthkit._config import watch
from healthkit._config.paths import Paths
from healthkit._model.text import warn
from healthkit._monitor.daemon import Daemon
from healthkit._server import access, api, page, ping, probe, scrape
from healthkit._server.listener import Listener
from healthkit._server.summarising import keep_summarising
from healthkit._system.threads import cancel, start_task

# Each has a function `routes(daemon)`.
ROUTE_MODULES = (scrape, probe, ping, api, page)


async def serve(paths: Paths, host: str, port: int, *, watching: bool) -> None:
    """Run until SIGTERM or SIGINT. Raises ConfigError if it cannot start."""
    # Taken before the files are read, so that an edit during the start is not missed.
    files = watch.stamp(paths.config, None)
    config = paths.load()
    files += watch.stamp(None, config.settings.plugin_dir)
    daemon = Daemon(paths.config, paths.state)
    stop = _on_signals(daemon)
    listener = Listener(lambda: daemon.engine.config.server)
    app = web.Application(middlewares=[listener.track, access.guard(daemon)])
    for module in ROUTE_MODULES:
        app.add_routes(module.routes(daemon))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, logger=_quiet_logger())
    await runner.setup()
    assert runner.server
    tasks = set()
    try:
        await daemon.engine.configure(config)
        warn(f"listening on {listener.start(runner.server, host, port)}")
        await daemon.apply(config)
        tasks.add(asyncio.create_task(keep_summarising(daemon.engine.store)))
        if watching:
            tasks.add(asyncio.create_task(_watch(daemon, paths.config, files)))
        await stop.wait()
    finally:
        await asyncio.gather(listener.stop(), cancel(tasks))
        await asyncio.gather(runner.cleanup(), daemon.stop())
        daemon.close()


async def _watch(daemon: Daemon, config_path: Path, loaded: watch.Stamp) -> None:
    def look() -> watch.Stamp:
        return watch.stamp(config_path, daemon.engine.config.settings.plugin_dir)

    async for _ in watch.changes(look, loaded):
        await daemon.reload()


def _on_signals(daemon: Daemon) -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    reloads: set[asyncio.Task[None]] = set()
    loop.add_signal_handler(signal.SIGHUP, lambda: start_task(daemon.reload(), reloads))
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop.set)
    return stop


def _quiet_logger() -> logging.Logger:
    """A client's bad request is worth one line, not a traceback."""

    class OneLine(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            cause = record.exc_info[1] if record.exc_info else None
            warn(f"{record.getMessage()}{f': {type(cause).__name__}: {cause}' if cause else ''}")

    logger = logging.Logger("healthkit", logging.WARNING)
    logger.addHandler(OneLine())
    return logger
