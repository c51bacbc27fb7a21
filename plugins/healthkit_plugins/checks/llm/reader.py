"""Reading an API's answer, plain or streamed, and naming what is wrong with a bad one."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from healthkit import Fault
from healthkit.net import Response
from healthkit_plugins.checks.llm.apis import Api, Completion
from healthkit_plugins.checks.llm.errors import error_in, is_web_page
from healthkit_plugins.checks.llm.replies import quoted
from healthkit_plugins.documents import parse_json
from healthkit_plugins.events import Event, EventParser

_SECONDS_FOR_A_CAUSE = 1.0
_STREAMS = ("event-stream", "ndjson")


class Reader:
    """Reads one answer. Make it just before the request, since it times the first token."""

    def __init__(self, api: Api):
        self.completion = Completion()
        self._api = api
        self._started = time.monotonic()
        self._had_an_event = False

    async def read_body(self, response: Response) -> None:
        text = await response.text()
        content_type = response.headers.get("content-type", "").lower()
        is_declared = any(each in content_type for each in _STREAMS)
        is_stream = is_declared or text.lstrip().startswith(("data:", "event:"))
        if is_stream and parse_json(text) is None:  # some gateways stream whatever they are told
            parser = self._api.PARSER()
            if not any(map(self._read_event, parser.feed(text.encode(errors="replace")))):
                self._close(parser)
            self._require_end(parser)
        else:
            self._read(text, self._api.read_body)

    async def read_stream(self, response: Response) -> None:
        """Stops at the last event, since a server may keep the connection open after it."""
        parser = self._api.PARSER()
        try:
            async with asyncio.timeout(None) as deadline:
                async for chunk in response.chunks():
                    if any(map(self._read_event, parser.feed(chunk))):
                        break
                    if self.completion.error is not None and deadline.when() is None:
                        deadline.reschedule(
                            asyncio.get_running_loop().time() + _SECONDS_FOR_A_CAUSE
                        )
                else:
                    self._close(parser)
        except (TimeoutError, Fault):
            if self.completion.error is None:
                raise
        self._require_end(parser)

    def _close(self, parser: EventParser) -> None:
        # An unfinished event is skipped, so that the stream counts as cut short, not as invalid.
        for event in parser.close():
            if event.data.strip() == "[DONE]" or parse_json(event.data) is not None:
                self._read_event(event)

    def _read_event(self, event: Event) -> bool:
        """Read an event, and say whether it ends the stream."""
        completion, self._had_an_event = self.completion, True
        if event.name == "error":
            completion.error, completion.ended = (
                error_in(parse_json(event.data)) or {"message": event.data},
                True,
            )
        elif event.data.strip() == "[DONE]":
            completion.ended = True
        elif event.name not in ("ping", "keepalive"):
            self._read(event.data, self._api.read_event)
        if completion.pieces or completion.thought:
            completion.measurements.setdefault(
                "first_token_seconds", time.monotonic() - self._started
            )
        return completion.ended or bool(completion.broken_off)

    def _read(self, text: str, read: Callable[[Any, Completion], None]) -> None:
        document = parse_json(text)
        if document is None:
            raise _unexpected("JSON", text)
        if error := error_in(document):
            self.completion.error, self.completion.ended = error, True
            return
        try:
            read(document, self.completion)
        except ValueError as problem:
            message = f"the answer does not fit this api ({problem}): {quoted(text)}"
            raise Fault("unexpected_output", message) from None

    def _require_end(self, parser: EventParser) -> None:
        completion, stray = self.completion, "\n".join(parser.stray)
        if (
            (completion.stopped and completion.ended)
            or completion.broken_off
            or completion.error is not None
        ):
            return
        completion.error = error_in(parse_json(stray))
        if completion.error is None and stray and not self._had_an_event:
            raise _unexpected("a stream", stray)
        if completion.error is None:
            raise Fault("incomplete_reply", "the stream ended before the reply did")


def _unexpected(wanted: str, text: str) -> Fault:
    if not text.strip():
        return Fault("unexpected_output", f"the answer is empty, not {wanted}")
    what = "a web page, not" if is_web_page(text) else "not"
    return Fault("unexpected_output", f"the answer is {what} {wanted}: {quoted(text)}")
