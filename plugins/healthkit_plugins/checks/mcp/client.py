"""The few requests that a check makes, to a server of any revision of the protocol."""

import asyncio
import base64
import contextlib
import json
from collections.abc import Iterator
from typing import Any

import healthkit
from healthkit import Fault
from healthkit_plugins.checks.mcp.messages import (
    CURRENT_VERSION,
    META_PREFIX,
    OLDER_VERSIONS,
    Message,
    Transport,
)
from healthkit_plugins.documents import dig

_CLIENT = {"name": "healthkit", "version": healthkit.__version__}
_META = {
    f"{META_PREFIX}protocolVersion": CURRENT_VERSION,
    f"{META_PREFIX}clientCapabilities": {},
    f"{META_PREFIX}clientInfo": _CLIENT,
}
UNKNOWN_METHOD, _UNSUPPORTED_VERSION = -32601, -32022
# Only a server of the current revision has these: wrong headers, and a capability that we lack.
OUR_MISTAKES = (-32020, -32021)
_MOST_PAGES = 1000
_MOST_ROUNDS = 5


class ErrorReply(Fault):
    """The server answered a request with a JSON-RPC error."""

    def __init__(self, method: str, reply: Message):
        is_ours = dig(reply, "error", "code") in (*OUR_MISTAKES, _UNSUPPORTED_VERSION)
        reason = "usage_error" if is_ours else "server_error"
        super().__init__(reason, f"{method} gave {error_in(reply)}")
        self.said = str(dig(reply, "error", "message") or "")


class Client:
    def __init__(self, transport: Transport):
        self.server: str | None = None
        """Its name and version."""
        self.has_tools = False
        self.is_open = False
        self.refused: str = ""
        """The last request of the server's own that a check cannot answer."""
        self._transport = transport
        self._version: str | None = None
        self._last_id = 0

    async def initialize(self, refusal: Message | None = None) -> Message:
        """The reply to `initialize`, in a revision that the refusal offers if it names some."""
        return await self.reply_to(await self.start_initialize(refusal))

    async def start_initialize(self, refusal: Message | None = None) -> int:
        offered = _versions_in(refusal or {})
        version = next((each for each in OLDER_VERSIONS if each in offered), None)
        if offered and not version:
            only = ", ".join(map(str, offered[:5]))
            raise Fault(
                "usage_error", f"the server speaks only MCP {only}, which healthkit does not"
            )
        params = {"protocolVersion": version or OLDER_VERSIONS[0], "capabilities": {}}
        return await self.start("initialize", {**params, "clientInfo": _CLIENT}, None)

    async def accept_discovery(self, reply: Message) -> None:
        self._version = CURRENT_VERSION
        if "result" not in reply:
            reply = await self.request("server/discover", {})
        result = result_of(reply, "server/discover")
        self._describe(result, dig(result, "_meta", f"{META_PREFIX}serverInfo"))

    async def accept_initialize(self, reply: Message) -> None:
        if _versions_in(reply):  # it insists on another revision
            reply = await self.initialize(reply)
        result = result_of(reply, "initialize")
        version = result.get("protocolVersion")
        if not isinstance(version, str) or not (version.isascii() and version.isprintable()):
            raise Fault("unexpected_output", "the answer to initialize has no protocolVersion")
        self._version = version
        self._describe(result, result.get("serverInfo"))
        await self._send({"method": "notifications/initialized"}, version)

    def _describe(self, result: Message, info: Any) -> None:
        words = (str(word) for key in ("name", "version") if (word := dig(info, key)))
        self.server = " ".join(words) or None
        self.has_tools = dig(result, "capabilities", "tools") is not None
        self.is_open = True

    async def list_tools(self) -> dict[str, Any]:
        """Each tool's schema, by its name."""
        tools: dict[str, Any] = {}
        cursors: list[Any] = []
        while len(cursors) < _MOST_PAGES:
            reply = await self.request("tools/list", {"cursor": cursors[-1]} if cursors else {})
            if not self.has_tools and "error" in reply:
                return {}
            result = result_of(reply, "tools/list")
            page = result.get("tools")
            if not isinstance(page, list) or not all(isinstance(dig(e, "name"), str) for e in page):
                raise Fault("unexpected_output", "the answer to tools/list has no list of tools")
            tools |= {each["name"]: each.get("inputSchema") for each in page}
            if (cursor := result.get("nextCursor")) is None:
                return tools
            if cursor in cursors:
                raise Fault("unexpected_output", "the pages of tools/list form a cycle")
            cursors.append(cursor)
        raise Fault("output_too_large", f"tools/list has more than {_MOST_PAGES:,} pages")

    async def call(self, tool: str, arguments: dict[str, Any], schema: Any) -> Message:
        headers = {"Mcp-Name": _as_header(tool), **dict(_argument_headers(schema, arguments))}
        return await self.request("tools/call", {"name": tool, "arguments": arguments}, headers)

    async def request(
        self, method: str, params: dict[str, Any], headers: dict[str, str] | None = None
    ) -> Message:
        """The reply, which may be an error."""
        for _ in range(_MOST_ROUNDS):
            reply = await self.reply_to(await self.start(method, params, self._version, headers))
            result_type = dig(reply, "result", "resultType")
            if result_type in (None, "complete"):
                return reply
            if result_type != "input_required":
                unknown = f"the answer to {method} is of the unknown resultType {result_type!r}"
                raise Fault("no_evidence", unknown)
            state = dig(reply, "result", "requestState")
            if state is None or dig(reply, "result", "inputRequests"):
                break
            params = {**params, "requestState": state}  # it only asks to be asked again
        raise Fault(
            "no_evidence", f"the server wants input for {method}, which a check cannot give"
        )

    async def start(
        self,
        method: str,
        params: dict[str, Any],
        version: str | None,
        headers: dict[str, str] | None = None,
    ) -> int:
        self._last_id += 1
        if version == CURRENT_VERSION:
            params, headers = {**params, "_meta": _META}, {"Mcp-Method": method, **(headers or {})}
        else:
            headers = {}
        await self._send(
            {"id": self._last_id, "method": method, "params": params}, version, headers
        )
        return self._last_id

    async def _send(
        self, message: Message, version: str | None, headers: dict[str, str] | None = None
    ) -> None:
        named = {"MCP-Protocol-Version": version} if version else {}
        await self._transport.send({"jsonrpc": "2.0", **message}, named | (headers or {}))

    async def reply_to(self, *ids: int) -> Message:
        while True:
            for message in await self._transport.receive():
                if "method" in message:
                    await self._answer(message)
                elif str(message.get("id")) in map(str, ids):
                    return {**message, "id": int(message["id"])}
                elif message.get("id") is None and "error" in message:  # it could not read one
                    return message
            await asyncio.sleep(0)  # a flood of notifications must not hold up other checks

    async def _answer(self, request: Message) -> None:
        if "id" not in request:
            return
        if request["method"] == "ping":
            answer: Message = {"result": {}}
        else:
            self.refused = str(request["method"])
            answer = {"error": {"code": UNKNOWN_METHOD, "message": "Method not found"}}
        await self._send({"id": request["id"], **answer}, self._version)


def result_of(reply: Message, method: str) -> Message:
    if reply.get("error") is not None:
        raise ErrorReply(method, reply)
    if not isinstance(result := reply.get("result"), dict):
        raise Fault("unexpected_output", f"the answer to {method} has no result")
    return result


def error_in(reply: Message) -> str:
    said = dig(reply, "error", "message") or json.dumps(reply["error"])
    return f"error {dig(reply, 'error', 'code')}: {said}"


def _versions_in(reply: Message) -> list[Any]:
    found = dig(reply, "result", "supportedVersions") or dig(reply, "error", "data", "supported")
    return found if isinstance(found, list) else []


def is_current(reply: Message) -> bool:
    if versions := _versions_in(reply):
        return CURRENT_VERSION in versions
    return dig(reply, "error", "code") in (*OUR_MISTAKES, _UNSUPPORTED_VERSION)


def _argument_headers(schema: Any, arguments: Any) -> Iterator[tuple[str, str]]:
    """A tool's schema can ask for an argument to be repeated in a header, for routing."""
    for name, value in arguments.items() if isinstance(arguments, dict) else ():
        field = dig(schema, "properties", name)
        header = dig(field, "x-mcp-header")
        if isinstance(value, dict):
            yield from _argument_headers(field, value)
        elif (
            isinstance(header, str) and header.isascii() and header.replace("-", "_").isidentifier()
        ):
            with contextlib.suppress(TypeError):
                text = value if isinstance(value, str) else json.dumps(value)
                yield f"Mcp-Param-{header}", _as_header(text)


def _as_header(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
