"""Finding out which revision of the protocol a server speaks, and opening a session in it."""

import asyncio
import contextlib

from healthkit import Fault
from healthkit_plugins.checks.mcp.client import UNKNOWN_METHOD, Client, is_current
from healthkit_plugins.checks.mcp.messages import CURRENT_VERSION, OLDER_VERSIONS, Message
from healthkit_plugins.documents import dig

# These say that the server dislikes one request, and nothing about its health.
_REFUSALS = ("bad_status", "unexpected_output")
_NO_USE_ASKING_AGAIN = ("rate_limited", "out_of_credit", "local_error", "timeout")


async def discover_first(client: Client, timeout: float) -> None:
    """For a server that the check has started. An older one may leave `server/discover` open."""
    discovery, init_reply = await _discover_or_initialize(client, timeout)
    if init_reply is None and not is_current(discovery):
        init_reply = await client.initialize(discovery)
    if init_reply is None or is_current(init_reply):
        await client.accept_discovery(discovery)
    else:
        await client.accept_initialize(init_reply)


async def _discover_or_initialize(client: Client, timeout: float) -> tuple[Message, Message | None]:
    """The reply to `server/discover`, and to `initialize` if that was sent meanwhile."""
    first = await client.start("server/discover", {}, CURRENT_VERSION)
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            return await client.reply_to(first), None
    # A slow start looks like an older server's silence, so either may be answered first.
    second = await client.start_initialize()
    reply = await client.reply_to(first, second)
    if reply.get("id") == second:
        return {}, reply
    return reply, None if is_current(reply) else await client.reply_to(second)


async def initialize_first(older: Client, current: Client, timeout: float) -> Client:
    """For a server that others use too. Returns the one of the two clients that it has accepted.

    An unknown method takes down a stateless server of the Python SDK before 1.10, for everyone. So
    `server/discover` goes only to a server that has shown that it is not one of those.
    """
    try:
        init_reply = await _initialize_unless_ignored(older, current, timeout)
    except Fault as fault:
        if fault.reason in _REFUSALS:
            await _discover_after_refusal(current)
        elif fault.reason not in _NO_USE_ASKING_AGAIN:
            await _try_without_initialize(current, timeout)
        if current.is_open:
            return current
        raise
    if init_reply is None:
        return current
    version = dig(init_reply, "result", "protocolVersion")
    if is_current(init_reply):
        await current.accept_discovery({})
    elif version is None:
        await _discover_after_refusal(current)
    elif version not in OLDER_VERSIONS[1:]:  # it may speak both
        with contextlib.suppress(Fault, TimeoutError):
            async with asyncio.timeout(timeout):
                await _discover(current)
    if current.is_open:
        return current
    await older.accept_initialize(init_reply)
    return older


async def _initialize_unless_ignored(
    older: Client, current: Client, timeout: float
) -> Message | None:
    """The reply to `initialize`, or None if there is none yet and `current` is open instead."""
    task = asyncio.create_task(older.initialize())
    try:
        await asyncio.wait([task], timeout=timeout)
        if not task.done():
            await _try_without_initialize(current, timeout)
        return None if current.is_open and not task.done() else await task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


async def _try_without_initialize(client: Client, timeout: float) -> None:
    """For a server that may be only slow or unsteady: ask first what every revision knows."""
    with contextlib.suppress(Fault, TimeoutError):
        async with asyncio.timeout(timeout):
            reply = await client.reply_to(await client.start("tools/list", {}, CURRENT_VERSION))
            if dig(reply, "result", "resultType") or dig(reply, "error", "code") == UNKNOWN_METHOD:
                await _discover(client)
            elif dig(reply, "result", "tools") is not None:
                about = {**reply["result"], "capabilities": {"tools": {}}}
                await client.accept_discovery({"result": about})


async def _discover_after_refusal(client: Client) -> None:
    """A fault here, such as a 401, says more than the refusal of `initialize` did."""
    try:
        await _discover(client)
    except Fault as fault:
        if fault.reason not in _REFUSALS:
            raise


async def _discover(client: Client) -> None:
    reply = await client.reply_to(await client.start("server/discover", {}, CURRENT_VERSION))
    if is_current(reply):
        await client.accept_discovery(reply)
