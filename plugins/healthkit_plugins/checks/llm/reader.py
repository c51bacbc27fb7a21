"""Reading an API's answer, plain or streamed, and naming what is wrong with a bad one."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import healthkit
from healthkit.net import Response
from healthkit_plugins.checks.llm.apis import Api, Draft
from healthkit_plugins.checks.llm.errors import error_in, is_web_page
from healthkit_plugins.checks.llm.replies import quoted
from healthkit_plugins.documents import parse_json
from healthkit_plugins.events import Event, Stream

_SECONDS_FOR_A_CAUSE = 1.0
_STREAMS = ("event-stream", "ndjson")


class Reader:
    """Fills `draft` from one answer. Make it just before the request: it times the first token."""

    def __init__(self, api: Api):
        self.draft = Draft()
        self._api = api
        self._started = time.monotonic()
        self._had_an_event = False

    async def read_body(self, response: Response) -> None:
        text = await response.text()
        content_type = response.headers.get("content-type", "").lower()
        is_declared = any(each in content_type for each in _STREAMS)
        is_stream = is_declared or text.lstrip().startswith(("data:", "event:"))
        if is_stream and parse_json(text) is None:  # some gateways stream whatever they are told
            stream = self._api.STREAM()
            if not any(map(self._is_last, stream.feed(text.encode(errors="replace")))):
                self._close(stream)
            self._require_end(stream)
        else:
            self._read(text, self._api.read_body)

    async def read_stream(self, response: Response) -> None:
        """Stops at the last event, since a server may keep the connection open after it."""
        stream = self._api.STREAM()
        try:
            async with asyncio.timeout(None) as patience:
                async for chunk in response.chunks():
                    if any(map(self._is_last, stream.feed(chunk))):
                        break
                    if self.draft.error is not None and patience.when() is None:
                        patience.reschedule(
                            asyncio.get_running_loop().time() + _SECONDS_FOR_A_CAUSE
                        )
                else:
                    self._close(stream)
        except (TimeoutError, healthkit.Fault):
            if self.draft.error is None:
                raise
        self._require_end(stream)

    def _close(self, stream: Stream) -> None:
        # Half an event is the mark of a stream that was cut, not of a server that is confused.
        for event in stream.close():
            if event.data.strip() == "[DONE]" or parse_json(event.data) is not None:
                self._is_last(event)

    def _is_last(self, event: Event) -> bool:
        """Read an event, and say whether it ends the stream."""
        draft, self._had_an_event = self.draft, True
        if event.name == "error":
            draft.error, draft.ended = (
                error_in(parse_json(event.data)) or {"message": event.data},
                True,
            )
        elif event.data.strip() == "[DONE]":
            draft.ended = True
        elif event.name not in ("ping", "keepalive"):
            self._read(event.data, self._api.read_event)
        if draft.pieces or draft.thought:
            draft.measurements.setdefault("first_token_seconds", time.monotonic() - self._started)
        return draft.ended or bool(draft.broken_off)

    def _read(self, text: str, read: Callable[[Any, Draft], None]) -> None:
        document = parse_json(text)
        if document is None:
            raise _unexpected("JSON", text)
        if error := error_in(document):
            self.draft.error, self.draft.ended = error, True
            return
        try:
            read(document, self.draft)
        except ValueError as problem:
            message = f"the answer does not fit this api ({problem}): {quoted(text)}"
            raise healthkit.Fault("unexpected_output", message) from None

    def _require_end(self, stream: Stream) -> None:
        draft, stray = self.draft, "\n".join(stream.stray)
        if (draft.stopped and draft.ended) or draft.broken_off or draft.error is not None:
            return
        draft.error = error_in(parse_json(stray))
        if draft.error is None and stray and not self._had_an_event:
            raise _unexpected("a stream", stray)
        if draft.error is None:
            raise healthkit.Fault("incomplete_reply", "the stream ended before the reply did")


def _unexpected(wanted: str, text: str) -> healthkit.Fault:
    if not text.strip():
        return healthkit.Fault("unexpected_output", f"the answer is empty, not {wanted}")
    what = "a web page, not" if is_web_page(text) else "not"
    return healthkit.Fault("unexpected_output", f"the answer is {what} {wanted}: {quoted(text)}")
