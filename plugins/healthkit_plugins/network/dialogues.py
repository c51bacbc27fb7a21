"""A dialogue of lines to expect and texts to send, which may turn to TLS on the way."""

import asyncio
from dataclasses import dataclass

import healthkit
from healthkit import Context, Fault, Secret, net
from healthkit_plugins.network.deadlines import cutoff

_PROMPT_PAUSE = 0.25


@dataclass
class Step:
    expect: healthkit.Pattern | None = None
    """Read lines until one matches this."""
    send: Secret | None = None
    """Send this as UTF-8, with its line ending. A value from `env` or `file` gets CRLF, unless the
    next step also sends."""
    starttls: bool = False
    """Switch to TLS."""

    def __post_init__(self) -> None:
        if not (self.expect or self.send or self.starttls):
            raise ValueError("needs expect, send or starttls = true")


class Dialogue:
    def __init__(self, stream: net.Stream, context: Context):
        self._stream, self._context = stream, context
        self._received = bytearray()
        self._position = 0
        """Where the lines begin that no step has looked at."""

    def received(self) -> str:
        return self._received.decode(errors="replace")

    async def run(self, steps: list[Step], tls: net.Tls) -> str:
        """Take the steps in turn. Returns what one of them waited for in vain, if any did."""
        for number, step in enumerate(steps, 1):
            following = steps[number] if number < len(steps) else None
            # The rest of a go-ahead's line would be taken for the start of the handshake.
            whole = step.starttls or bool(following and following.starttls)
            if step.expect and not await self._expect(step.expect, number, whole_line=whole):
                return f"step {number}: no line matched '{step.expect.pattern}'"
            if step.send:
                is_complete = step.send.literal is not None or (
                    following and _sends_first(following)
                )
                await self._stream.send(step.send.reveal() + ("" if is_complete else "\r\n"))
            if step.starttls:
                del self._received[self._position :]  # anyone on the way could have added it
                await self._stream.start_tls(tls)
        return ""

    async def _expect(self, pattern: healthkit.Pattern, number: int, *, whole_line: bool) -> bool:
        start, until = self._position, cutoff(self._context)
        while not self._skip_to(pattern):
            # A prompt has no line end, so only a pause shows that it is whole.
            at_prompt = not whole_line and self._matches_unfinished_line(pattern)
            pause = asyncio.get_running_loop().time() + _PROMPT_PAUSE
            try:
                async with asyncio.timeout_at(min(pause, until) if at_prompt else until):
                    data = await self._read(has_answered=len(self._received) > start, number=number)
            except TimeoutError:
                if len(self._received) == start:
                    silent = f"step {number}: {self._stream.peer} did not answer"
                    raise Fault("timeout", silent) from None
                data = b""
            if not data:
                self._position = len(self._received)
                return at_prompt
            self._received += data
        return True

    async def _read(self, *, has_answered: bool, number: int) -> bytes:
        try:
            data = await self._stream.read()
        except Fault as fault:
            if has_answered and fault.reason == "unreachable":  # what came before a reset counts
                return b""
            raise Fault(fault.reason, f"step {number}: {fault.message}") from None
        if not (data or has_answered):
            hung_up = f"step {number}: {self._stream.peer} hung up without an answer"
            raise Fault("unexpected_output", hung_up)
        return data

    def _skip_to(self, pattern: healthkit.Pattern) -> bool:
        while (end := self._received.find(b"\n", self._position)) >= 0:
            line, self._position = self._received[self._position : end], end + 1
            if pattern.found_in(_text(line)):
                return True
        return False

    def _matches_unfinished_line(self, pattern: healthkit.Pattern) -> bool:
        rest = self._received[self._position :]
        return bool(rest) and pattern.found_in(_text(rest))


def _sends_first(step: Step) -> bool:
    return bool(step.send) and not step.expect


def _text(line: bytearray) -> str:
    return Context.clean(line.decode(errors="replace"))
