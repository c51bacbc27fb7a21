"""A server that is started for the check, and speaks one message a line."""

import asyncio
import dataclasses
from typing import TYPE_CHECKING

import healthkit
from healthkit import Check, Fault, Output
from healthkit_plugins.checks.mcp.messages import NOT_ITS_FAULT, Message, decode, encode

if TYPE_CHECKING:
    from healthkit._system.conversation import Conversation

_POLL_SECONDS = 0.5


class Died(Fault):
    """The server has exited, or is stuck."""


class Stdio:
    discover_timeout = 1.0
    """How long to wait for `server/discover` before `initialize` is sent too."""

    def __init__(self, check: Check, program: str):
        self._check, self._program = check, program
        self._last_method = ""
        self._has_spoken = self._may_be_stuck = False
        self.process: Conversation

    async def send(self, message: Message, headers: dict[str, str]) -> None:
        method = message.get("method")
        is_unanswered = self._last_method == "server/discover" and not self._has_spoken
        self._may_be_stuck = method == "initialize" and is_unanswered
        self._last_method = method or self._last_method
        await self.process.send(encode(message) + "\n")

    async def receive(self) -> list[Message]:
        """Lines that are no messages, such as a banner, are passed over as real clients do."""
        while (line := await self._read_line()) is not None:
            if messages := decode(line):
                self._has_spoken, self._may_be_stuck = True, False
                return messages
        raise await self._why_it_ended()

    async def _read_line(self) -> str | None:
        """Some old servers log an error about `server/discover`, and neither answer nor exit."""
        while self._may_be_stuck:
            try:
                async with asyncio.timeout(_POLL_SECONDS):
                    return await self.process.read_line()
            except TimeoutError:
                log = self.process.printed().stderr
                if "server/discover" in log and "Traceback" in log:
                    raise Died("crashed", "it raised at server/discover") from None
        return await self.process.read_line()

    async def _why_it_ended(self) -> Fault:
        try:
            output = self.without_messages(await self.process.wait())
        except Fault as fault:
            return Died(fault.reason, fault.message) if fault.reason == "crashed" else fault
        output = dataclasses.replace(output, program=self._program)
        if not self._has_spoken:
            known = healthkit.recognise(self._check, output)
            if known and known.reason == "usage_error":
                return Fault(known.reason, known.message)
            known = healthkit.recognise(self._check, output, only=True)
            if known and known.reason in NOT_ITS_FAULT:
                return Died(known.reason, known.message)
        said = f": {cause}" if (cause := healthkit.quote(output)) else ""
        if output.exit_code or self._has_spoken:
            ending = f"exited {output.exit_code} before it answered {self._last_method}"
            return Died("crashed", f"{self._program} {ending}{said}")
        return Died("usage_error", f"{self._program} exited 0 without speaking MCP{said}")

    @staticmethod
    def without_messages(output: Output) -> Output:
        lines = (line for line in output.stdout.split("\n") if not line.startswith(('{"', "[{")))
        return dataclasses.replace(output, stdout="\n".join(lines))

    def on_timeout(self, printed: Output) -> Output:
        """A server may wait for a login before it speaks. After that, stderr is only its log."""
        return Output() if self._has_spoken else self.without_messages(printed)
