"""A bound on the output that all running commands together hold in memory."""

import asyncio
import time
import weakref
from collections.abc import Callable

UNCOUNTED = 64 << 10
"""A command may always print this much on each stream."""
_SHARED = 64 << 20
_RESERVED = 64 << 20


class OutputBudget:
    """Once the shared part is used up, commands take turns, and the pipes of the others fill up.

    A turn lasts until the command ends, and has room for its `max_output`, so one always gets on.
    """

    def __init__(self) -> None:
        self._held: dict[object, int] = {}
        self._total = 0
        self._turns: dict[object, int] = {}
        self._waiting: dict[object, Callable[[], None]] = {}

    def add(self, command: object, size: int) -> None:
        self._held[command] = self._held.get(command, 0) + size
        self._total += size

    def allows(self, command: object, max_output: int, resume: Callable[[], None]) -> bool:
        """Whether it may read on. If not, `resume` is called when it is worth asking again."""
        if self._total < _SHARED or command in self._turns:
            return True
        if not self._turns or sum(self._turns.values()) + max_output <= _RESERVED:
            self._turns[command] = max_output
            return True
        self._waiting[command] = resume
        return False

    def release(self, command: object) -> None:
        self._total -= self._held.pop(command, 0)
        self._turns.pop(command, None)
        self._waiting.pop(command, None)
        waiting, self._waiting = self._waiting, {}
        for resume in waiting.values():
            resume()


class OutputWait:
    """How long the commands of one attempt have waited for their turn to print."""

    def __init__(self) -> None:
        self._waiting: set[object] = set()
        self._since = self._earlier = 0.0

    @property
    def seconds(self) -> float:
        return self._earlier + (time.monotonic() - self._since if self._waiting else 0.0)

    def begin(self, command: object) -> None:
        self._earlier, self._since = self.seconds, time.monotonic()
        self._waiting.add(command)

    def end(self, command: object) -> None:
        self._earlier, self._since = self.seconds, time.monotonic()
        self._waiting.discard(command)


_budgets: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, OutputBudget]
_budgets = weakref.WeakKeyDictionary()


def output_budget() -> OutputBudget:
    """That of the running loop."""
    loop = asyncio.get_running_loop()
    return _budgets.get(loop) or _budgets.setdefault(loop, OutputBudget())
