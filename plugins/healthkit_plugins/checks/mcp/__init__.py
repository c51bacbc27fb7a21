"""An MCP server answers, has the tools that it should, and can run one of them."""

import asyncio
import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Secret, Verdict, net
from healthkit_plugins.checks.mcp.client import OUR_MISTAKES, Client, ErrorReply, error_in
from healthkit_plugins.checks.mcp.http import EventStream, Server, StreamableHttp
from healthkit_plugins.checks.mcp.messages import NOT_ITS_FAULT, Message, encode
from healthkit_plugins.checks.mcp.opening import discover_first, initialize_first
from healthkit_plugins.checks.mcp.starter import starter
from healthkit_plugins.checks.mcp.stdio import Died, Stdio
from healthkit_plugins.documents import dig
from healthkit_plugins.network.headers import header_problems
from healthkit_plugins.options import bearer, raise_problems, revealed, url_problems

__all__ = ["Options", "starter"]

_FAILED = frozenset({"unreachable", "timeout", "server_error", "unexpected_output", "crashed"})
_INVALID_PARAMS = -32602
# Of the timeout, for a request that a server of another revision may leave unanswered.
_TIMEOUT_SHARE = 0.3


@dataclass
class Call:
    tool: str
    """The tool's name."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """Its arguments."""


@dataclass
class Options:
    command: healthkit.Command | None = None
    """Starts a server that speaks on stdio. Give this or `url`."""
    env: dict[str, Secret] = field(default_factory=dict)
    """Extra environment variables."""
    cwd: Path | None = None
    """The working directory. By default, the configuration's."""
    url: Secret | None = None
    """The address of a server that speaks HTTP."""
    headers: dict[str, Secret] = field(default_factory=dict)
    """Headers to send with each request."""
    bearer_token: Secret | None = None
    """Sent as `Authorization: Bearer`."""
    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""
    tools: list[str] = field(default_factory=list)
    """Tools that the server must have."""
    call: Call | None = None
    """`{ tool, arguments }`: a tool to call at each run. Without it, none is called."""

    def __post_init__(self) -> None:
        raise_problems(self._problems())

    def _problems(self) -> Iterator[str]:
        if (self.command is None) == (self.url is None):
            yield "give either command or url"
        for way, keys in (
            ("command", ("env", "cwd")),
            ("url", ("headers", "bearer_token", "ca_file")),
        ):
            misplaced = (key for key in keys if getattr(self, key) and not getattr(self, way))
            yield from (f"{key} goes with {way}" for key in misplaced)
        if self.bearer_token and "authorization" in map(str.lower, self.headers):
            yield "bearer_token and headers.Authorization say the same thing; keep one"
        yield from header_problems(self.headers, self.bearer_token)
        yield from url_problems(url=self.url)


class _Details(NamedTuple):
    tools: dict[str, Any]
    """Each tool's schema, by its name."""
    reply: Message | None
    """The reply to `call`, if it was made."""
    refused: str


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> Kind:
    return Kind(failed=_FAILED, descriptors=6 if options.command else 3)


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Output:
    try:
        if options.command:
            return await _over_stdio(check, options, options.command, context)
        return await _over_http(check, options, _server(options, context))
    except ErrorReply as error:
        known = context.recognise(Output(error.said), only=True)
        if known and known.reason in NOT_ITS_FAULT:
            raise Fault(known.reason, error.message) from None
        raise


def _server(options: Options, context: Context) -> Server:
    assert options.url
    headers = revealed(options.headers) | bearer(options.bearer_token)
    tls = net.Tls(options.ca_file) if options.ca_file else None
    server = Server(context, net.read_url(options.url), headers, tls)
    context.note(f"ask the MCP server at {server.url.origin()}")
    return server


async def _over_stdio(
    check: Check, options: Options, command: healthkit.Command, context: Context
) -> Output:
    """Some older servers exit at the first request of the current revision, and get another try."""
    for is_last_try in (False, True):
        stdio = Stdio(check, command.program)
        client = Client(stdio)
        try:
            async with context.spawn(
                command, env=options.env, cwd=options.cwd, on_timeout=stdio.on_timeout
            ) as stdio.process:
                if is_last_try:
                    await client.accept_initialize(await client.initialize())
                else:
                    await discover_first(client, stdio.discover_timeout)
                return await _ask(check, client, options)
        except Died:
            if client.is_open or is_last_try:
                raise
    raise AssertionError("the last try returns or raises")


async def _over_http(check: Check, options: Options, server: Server) -> Output:
    timeout = server.context.seconds_left * _TIMEOUT_SHARE
    async with contextlib.AsyncExitStack() as stack:
        older, current = StreamableHttp(server), StreamableHttp(server)
        stack.push_async_callback(older.close)
        stack.push_async_callback(current.close)
        try:
            client = await initialize_first(Client(older), Client(current), timeout)
        except Fault:
            stream = None
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    stream = older.was_refused and await EventStream.open(server, stack)
            if not stream:
                raise
            client = Client(stream)
            await client.accept_initialize(await client.initialize())
        return await _ask(check, client, options)


async def _ask(check: Check, client: Client, options: Options) -> Output:
    call, reply = options.call, None
    # A server that declares no tools need not know tools/list, but some have them all the same.
    is_asked_for = options.tools or call or check.ok_if.reads_text
    tools = await client.list_tools() if client.has_tools or is_asked_for else {}
    if call and not _missing(options, tools):
        reply = await client.call(call.tool, call.arguments, tools[call.tool])
    return Output(
        _text_of(reply.get("result")) if reply else "".join(f"{name}\n" for name in tools),
        measurements={"tools": len(tools)},
        details=_Details(tools, reply, client.refused),
        tool_version=client.server,
    )


def _missing(options: Options, tools: dict[str, Any]) -> list[str]:
    wanted = [*options.tools, *([options.call.tool] if options.call else [])]
    return [name for name in dict.fromkeys(wanted) if name not in tools]


def _text_of(result: Any) -> str:
    content, structured = dig(result, "content"), dig(result, "structuredContent")
    blocks = content if isinstance(content, list) else []
    texts = (dig(each, "text") or dig(each, "resource", "text") for each in blocks)
    text = "\n".join(each for each in texts if isinstance(each, str))
    return text or ("" if structured is None else json.dumps(structured, ensure_ascii=False))


@healthkit.hookimpl
async def healthkit_validate_output(
    check: Check, options: Options, output: Output
) -> Verdict | None:
    details = output.details
    if not isinstance(details, _Details):
        return None
    has = f"{len(details.tools)} tool{'s' * (len(details.tools) != 1)}"
    if missing := _missing(options, details.tools):
        lacks = f"the server has {has}, but not {', '.join(missing)}"
        return Verdict("unexpected_output", lacks, final=True)
    if not options.call or details.reply is None:
        return Verdict("passed", f"the server has {has}")
    if verdict := _judge_call(options.call, details, details.reply, output):
        return verdict
    # A tool that wraps a CLI may pass on its login notice as an ordinary result.
    if not check.ok_if.asks_for_output and (known := healthkit.recognise(check, output, only=True)):
        return Verdict(known.reason, f"{options.call.tool} answered: {known.message}")
    return Verdict("passed", f"{options.call.tool} answered")


def _judge_call(call: Call, details: _Details, reply: Message, output: Output) -> Verdict | None:
    """What went wrong, if anything did. An error may be the check's own mistake."""
    result = reply.get("result")
    if reply.get("error") is None and not dig(result, "isError"):
        if isinstance(dig(result, "content"), list) or dig(result, "structuredContent") is not None:
            return None
        return Verdict("unexpected_output", f"the result of {call.tool} has no content", final=True)
    said = (
        error_in(reply) if reply.get("error") is not None else healthkit.quote(output) or "no text"
    )
    is_refused = dig(reply, "error", "code") in (_INVALID_PARAMS, *OUR_MISTAKES)
    if is_refused or _misses_schema(call.arguments, details.tools[call.tool]):
        return Verdict("usage_error", f"the arguments do not fit {call.tool}: {said}", final=True)
    if details.refused:
        needs = f"{call.tool} needs {details.refused}, which a check cannot give: {said}"
        return Verdict("no_evidence", needs, final=True)
    return Verdict("server_error", f"{call.tool} failed: {said}", final=True)


def _misses_schema(arguments: dict[str, Any], schema: Any) -> bool:
    with contextlib.suppress(ValueError):  # a schema that cannot be read proves nothing
        if isinstance(schema, dict):
            return not healthkit.Rules({"json_schema": schema}).holds(Output(encode(arguments)))
    return False
