"""Reading an answer that may have no end, for as long as the check's rules need it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable

from healthkit import Check, Context, Fault, Output
from healthkit_plugins.network.deadlines import cutoff

# Many servers never close, so a pause has to mark the end of an answer. It is longer where
# text that fails the check could still follow.
_SHORT_PAUSE, _LONG_PAUSE = 0.25, 1.0
_BROKEN_OFF = ("unreachable", "incomplete_reply")


def has_rules(check: Check) -> bool:
    return bool(check.ok_if or check.degraded_if or check.failed_if or check.measure)


async def listen(
    chunks: AsyncIterator[bytes],
    before: Output,
    peer: str,
    check: Check,
    context: Context,
    for_rules: Callable[[Output], Output] = lambda output: output,
) -> Output:
    """Read until the server closes, or pauses after an answer that the rules can judge.

    Returns `before` with what was read added to its text, passed through `for_rules`.
    """
    answer = _Answer(chunks, before)
    clock, until = asyncio.get_running_loop().time, cutoff(context)
    needs_whole_answer = (
        bool(check.failed_if or check.degraded_if) or not check.ok_if.asks_for_output
    )
    pause = min(_LONG_PAUSE if needs_whole_answer else _SHORT_PAUSE, (until - clock()) / 4)
    try:
        paused = not answer.received
        while not answer.ended and clock() < until:
            paused = not await answer.wait(until if paused else min(clock() + pause, until))
            if paused and clock() < until and answer.received:
                output = for_rules(answer.output())
                # Only the core can tell whether a rule on a measured number holds.
                if check.measure or _can_be_judged(output, check):
                    return output
    finally:
        await answer.stop()
    output = for_rules(answer.output())
    # What came before a reset still counts.
    if answer.fault and not (answer.received and answer.fault.reason in _BROKEN_OFF):
        raise answer.fault
    if not answer.received and answer.ended:
        raise Fault("unexpected_output", f"{peer} hung up without an answer")
    if not answer.received:
        raise Fault("timeout", f"{peer} took the connection, but did not answer")
    if needs_whole_answer and not answer.ended and _passes(output, check):
        raise Fault("timeout", f"the answer from {peer} did not end in {check.timeout}")
    return output


class _Answer:
    """A task reads, since an iterator does not survive being cancelled at each pause."""

    def __init__(self, chunks: AsyncIterator[bytes], before: Output):
        self.received = bytearray(before.stdout.encode())
        self.ended = False
        self.fault: Fault | None = None
        self._before, self._changed = before, asyncio.Event()
        self._reading = asyncio.create_task(self._read(chunks))

    async def _read(self, chunks: AsyncIterator[bytes]) -> None:
        try:
            async for chunk in chunks:
                self.received += chunk
                self._changed.set()
        except Fault as fault:
            self.fault = fault
        self.ended = True
        self._changed.set()

    async def wait(self, until: float) -> bool:
        """Wait for more bytes or for the end. False if neither came in time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(until):
                await self._changed.wait()
        came = self._changed.is_set()
        self._changed.clear()
        return came

    async def stop(self) -> None:
        if self._reading.cancel():
            await asyncio.wait([self._reading])
        else:
            self._reading.result()  # an error that is no Fault must not pass for an answer

    def output(self) -> Output:
        text = Context.clean(self.received.decode("utf-8-sig", "replace"))
        return dataclasses.replace(self._before, stdout=text)


def _can_be_judged(output: Output, check: Check) -> bool:
    return (
        _passes(output, check) or check.failed_if.holds(output) or check.degraded_if.holds(output)
    )


def _passes(output: Output, check: Check) -> bool:
    return (not check.ok_if or check.ok_if.holds(output)) and not check.failed_if.holds(output)
