"""One try of one message, and taking turns with other processes that would make it."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator

from healthkit._config.notifiers import Notifier
from healthkit._model.check import Check
from healthkit._model.results import Fault, Message, Undelivered
from healthkit._model.text import one_line, warn
from healthkit._model.values import Duration
from healthkit._run.context import Context, Runtime, Trace
from healthkit._store import ledger
from healthkit._store.failover import FailoverStore
from healthkit._system.locks import FileLock, file_name
from healthkit._system.threads import cancel

# A holder of the lock may also be waiting for the store.
_SLACK_SECONDS = 6.0
_POLL_SECONDS = 0.05


async def send(notifier: Notifier, message: Message, runtime: Runtime) -> Undelivered | None:
    """One try. Returns what went wrong, if anything did."""
    plugin, options = notifier.sender
    check = Check(name=f"notify.{notifier.name}", kind=plugin.name, folder=notifier.folder)
    context = Context(runtime, check, notifier.timeout, Trace())
    task = asyncio.create_task(
        plugin.call("healthkit_send_message", [], options=options, message=message, context=context)
    )
    try:
        done, _ = await asyncio.wait([task], timeout=notifier.timeout)
    finally:
        await cancel(set() if task.done() else {task})
    if not done or task.cancelled():
        return Undelivered(f"no reply within {Duration(notifier.timeout)}", lost=True)
    error = task.exception()
    if isinstance(error, Fault):
        from healthkit._net.faults import NotSent

        # A missing secret or program stops it before anything is sent.
        unsent = isinstance(error, NotSent) or error.reason in ("local_error", "tool_missing")
        return Undelivered(str(error), lost=not unsent)
    return error if isinstance(error, Undelivered) else None


def outcome_of(error: Undelivered | None) -> tuple[ledger.Outcome, str]:
    """How a try is entered in the ledger."""
    if error is None:
        return "delivered", ""
    detail = one_line(str(error), 300)
    if error.lost:
        return "lost", detail
    return ("rejected" if error.permanent else "refused"), detail


class NotifierLocks:
    """One task, of all the processes on a store, sends through a notifier at a time.

    A lock that cannot be made, or whose holder is suspended, must not silence anyone. Without it
    the worst that happens is a marked resend, since each try is entered before it is made.
    """

    def __init__(self, store: FailoverStore):
        self._store = store
        self._in_process: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._held_by_a_stuck_process: set[str] = set()

    @contextlib.asynccontextmanager
    async def hold(self, chain: list[Notifier]) -> AsyncIterator[None]:
        """The lock of the first notifier. Its holder may be busy with one of the others."""
        name, folder = chain[0].name, self._store.store.folder
        async with self._in_process[name]:
            with contextlib.ExitStack() as stack:
                if folder:
                    lock = stack.enter_context(FileLock(folder / f"locks/notify-{file_name(name)}"))
                    with contextlib.suppress(OSError):
                        await self._acquire(lock, chain)
                yield

    async def _acquire(self, lock: FileLock, chain: list[Notifier]) -> None:
        """Wait for as long as the holder goes on making tries."""
        name, progress, give_up = chain[0].name, None, 0.0
        while not lock.acquire():
            if name in self._held_by_a_stuck_process:
                return
            if time.monotonic() >= give_up:
                seen = await self._store.read(
                    lambda db: [ledger.newest_try(db, n.name) for n in chain]
                )
                if seen == progress:
                    warn(
                        f"a stopped process holds the lock of notifier {name}; going on without it"
                    )
                    self._held_by_a_stuck_process.add(name)
                    return
                longest_try = max(each.timeout for each in chain) + _SLACK_SECONDS
                progress, give_up = seen, time.monotonic() + longest_try
            await asyncio.sleep(_POLL_SECONDS)
        self._held_by_a_stuck_process.discard(name)
