"""An event loop that nothing can keep from ending: not a hung thread, not a stubborn task."""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from healthkit._model.text import warn

T = TypeVar("T")
P = ParamSpec("P")

# How long a cancelled task gets to end its processes before it is left behind.
GRACE_SECONDS = 1.0


def start_thread(work: Callable[[], T]) -> Future[T]:
    """Run on a daemon thread of its own. A pool would fill up with hung calls, and block exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(start_thread(work))


class _DaemonThreads(ThreadPoolExecutor):
    """Makes name lookups and a plugin's `asyncio.to_thread` as harmless as `start_thread`."""

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return start_thread(lambda: fn(*args, **kwargs))


def run_loop(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but it does not wait for ever for what is left over."""
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_DaemonThreads())
    loop.set_exception_handler(_say_in_one_line)
    task = loop.create_task(main)
    try:
        while not task.done():
            # asyncio lets any task's `sys.exit` stop the loop. Whoever awaits the task gets it too.
            with contextlib.suppress(SystemExit):
                loop.run_until_complete(task)
        return task.result()
    finally:
        loop.run_until_complete(cancel(asyncio.all_tasks(loop)))
        loop.set_exception_handler(lambda loop, context: None)  # abandoned on purpose
        with contextlib.suppress(TimeoutError):
            loop.run_until_complete(asyncio.wait_for(loop.shutdown_asyncgens(), GRACE_SECONDS))
        loop.close()


def _say_in_one_line(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    error = context.get("exception")
    _warn_once(f"{context['message']}{f': {type(error).__name__}: {error}' if error else ''}")


# Without descriptors, for one, the loop complains of each connection that it cannot accept.
_warn_once = functools.lru_cache(maxsize=1)(warn)


async def wait_for_end(task: asyncio.Task[Any], seconds: float) -> None:
    """`asyncio.wait` for one task, at half its cost. The task is not cancelled."""
    loop = task.get_loop()
    over = loop.create_future()

    def end(_: object = None) -> None:
        if not over.done():
            over.set_result(None)

    timer = loop.call_later(seconds, end)
    task.add_done_callback(end)
    try:
        await over
    finally:
        timer.cancel()


def start_task(work: Coroutine[Any, Any, None], running: set[asyncio.Task[None]]) -> None:
    """The task is in `running` until it ends. The loop alone would not keep it alive."""
    running.add(task := asyncio.create_task(work))
    task.add_done_callback(running.discard)


async def cancel(tasks: set[asyncio.Task[Any]], grace: float = GRACE_SECONDS) -> None:
    """Cancel tasks, and give them a moment to clean up."""
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=grace)
