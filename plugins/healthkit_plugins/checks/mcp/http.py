"""A server at a URL: Streamable HTTP, and the event stream that revision 2024-11-05 had instead."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from yarl import URL

import healthkit
from healthkit import Context, Fault, Output, net
from healthkit_plugins.checks.mcp.messages import Message, decode, encode
from healthkit_plugins.events import Event, ServerSentEvents

_STREAM = "text/event-stream"
_SESSION = "Mcp-Session-Id"
_VERSION = "MCP-Protocol-Version"
_CLOSE_SECONDS = 1.0
_ABOUT_THE_CALLER = (401, 402, 403, 429)


@dataclass
class Server:
    context: Context
    url: URL
    headers: dict[str, str]
    tls: net.Tls | None

    def request(
        self,
        method: str,
        headers: dict[str, str],
        message: Message | None = None,
        url: URL | None = None,
    ) -> AbstractAsyncContextManager[net.Response]:
        ours = {"Accept": f"application/json, {_STREAM}", **headers}
        ours |= {"Content-Type": "application/json"} if message else {}
        taken = {name.lower() for name in ours}
        theirs = {name: value for name, value in self.headers.items() if name.lower() not in taken}
        return net.request(
            self.context,
            method,
            url or self.url,
            headers=theirs | ours,
            body=encode(message) if message else None,
            follow_redirects=True,
            tls=self.tls,
        )


class StreamableHttp:
    """Each request is a POST, whose answer is one JSON body or a stream of events."""

    def __init__(self, server: Server):
        self.was_refused = False
        """The last request got what a server with only the older transport answers to a POST."""
        self._server = server
        self._session: dict[str, str] = {}
        self._sessions_to_end: list[dict[str, str]] = []
        self._answer: AsyncGenerator[list[Message], None] | None = None

    async def send(self, message: Message, headers: dict[str, str]) -> None:
        if "method" in message and "id" in message:
            await self._close_answer()
            self._answer = self._ask(message, headers)
            return
        async with self._server.request("POST", self._with_session(headers), message) as response:
            # Some refuse a notification and work all the same. The next request will tell.
            if response.status in (401, 403):
                raise await _refusal(response, message)

    async def receive(self) -> list[Message]:
        assert self._answer
        return await anext(self._answer)

    async def _ask(
        self, request: Message, headers: dict[str, str]
    ) -> AsyncGenerator[list[Message], None]:
        method = request["method"]
        async with self._server.request("POST", self._with_session(headers), request) as response:
            self._note_session(response, method)
            self.was_refused = response.status in (400, 404, 405)
            if _is_stream(response):
                async with contextlib.aclosing(_events_of(response)) as events:
                    async for event in events:
                        yield decode(event.data)
                ended = f"{response.peer} ended its stream without answering {method}"
                raise Fault("server_error", ended)
            output = await response.output()
        status, messages = response.status, decode(output.stdout)
        errors = [each for each in messages if "error" in each]
        if errors and status not in _ABOUT_THE_CALLER:  # its id may not be the request's
            yield [{**errors[0], "id": request["id"]}]
        elif status < 300:
            yield messages
        raise _fault_for(output, response, method)

    def _with_session(self, headers: dict[str, str]) -> dict[str, str]:
        if not self._session:
            return headers
        self._session.update({_VERSION: headers[_VERSION]} if _VERSION in headers else {})
        return self._session | headers

    def _note_session(self, response: net.Response, method: str) -> None:
        """An older server opens one for any request that comes without."""
        session = response.headers.get(_SESSION.lower())
        if session and not self._session:
            self._sessions_to_end.append({_SESSION: session})
            if method == "initialize":
                self._session = self._sessions_to_end[-1]

    async def _close_answer(self) -> None:
        if self._answer:
            await self._answer.aclose()

    async def close(self) -> None:
        """A server keeps each session in memory until it is told that it has ended."""
        await self._close_answer()
        seconds = min(_CLOSE_SECONDS, self._server.context.seconds_left / 2)
        with contextlib.suppress(Fault, TimeoutError):
            async with asyncio.timeout(seconds):
                for headers in reversed(self._sessions_to_end if seconds else []):
                    async with self._server.request("DELETE", headers):
                        pass


class EventStream:
    """A GET that stays open carries all answers, and its first event says where to post."""

    def __init__(self, server: Server, events: AsyncGenerator[Event, None], address: URL):
        self._server, self._events, self._address = server, events, address

    @classmethod
    async def open(cls, server: Server, stack: contextlib.AsyncExitStack) -> "EventStream | None":
        """None if there is no such stream at the URL."""
        response = await stack.enter_async_context(server.request("GET", {"Accept": _STREAM}))
        if not _is_stream(response):
            return None
        events = await stack.enter_async_context(contextlib.aclosing(_events_of(response)))
        first = await anext(events, None)
        if not first or first.name != "endpoint":
            return None
        with contextlib.suppress(ValueError):
            address = response.url.join(URL(first.data.strip()))
            if address.origin() == server.url.origin():
                login = server.url.user, server.url.password
                return cls(server, events, address.with_user(login[0]).with_password(login[1]))
        elsewhere = (
            f"{response.peer} asks for messages at another host, where no credential is sent"
        )
        raise Fault("bad_status", elsewhere)

    async def send(self, message: Message, headers: dict[str, str]) -> None:
        async with self._server.request("POST", {}, message, self._address) as response:
            if response.status >= 300:
                raise await _refusal(response, message)

    async def receive(self) -> list[Message]:
        if event := await anext(self._events, None):
            return decode(event.data)
        raise Fault("server_error", "the server ended its stream without an answer")


def _is_stream(response: net.Response) -> bool:
    content_type = response.headers.get("content-type", "").lower()
    return response.status == 200 and content_type.startswith(_STREAM)


async def _events_of(response: net.Response) -> AsyncGenerator[Event, None]:
    parser = ServerSentEvents()
    try:
        async for chunk in response.chunks():
            for event in parser.feed(chunk):
                yield event
    except Fault as fault:
        if fault.reason != "incomplete_reply":
            raise
        return  # the caller knows whether it has had its answer
    for event in parser.close():
        yield event


async def _refusal(response: net.Response, message: Message) -> Fault:
    return _fault_for(await response.output(), response, message.get("method", "a reply"))


def _fault_for(output: Output, response: net.Response, method: str) -> Fault:
    """For an answer that holds no reply."""
    if known := net.judge_status(output, peer=response.peer):
        return Fault(known.reason, f"{method}: {known.message}", retry_after=known.retry_after)
    said = f'"{text}"' if (text := healthkit.quote(output)) else "nothing"
    return Fault(
        "unexpected_output", f"{response.peer} answered {method} with {said}, not with MCP"
    )
