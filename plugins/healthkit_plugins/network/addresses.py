"""Asking each address of a name, for `all_addresses`."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any

from healthkit import Context, Fault, Output, net
from healthkit_plugins.network.deadlines import last_moment
from healthkit_plugins.network.hosts import IpVersion

Gathered = Output | dict[str, Output | Fault]
DESCRIPTORS = 8
"""What a run is taken to need: a name seldom has more addresses."""


async def ask_each_address(
    ask: Callable[[str], Coroutine[Any, Any, Output]],
    host: str,
    ip_version: IpVersion | None,
    context: Context,
) -> Gathered:
    """What each address answered, all asked at once. The core judges each, and takes the worst."""
    addresses = await net.lookup(context, host, ip_version)
    tasks = {address: asyncio.create_task(ask(address)) for address in addresses}
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(last_moment(context)):
                await asyncio.wait(tasks.values())
    finally:
        if late := [task for task in tasks.values() if task.cancel()]:
            await asyncio.wait(late)
    return {address: _outcome(task) for address, task in tasks.items()}


def _outcome(task: asyncio.Task[Output]) -> Output | Fault:
    if task.cancelled():
        return Fault("timeout", "no complete response within timeout")
    try:
        return task.result()
    except Fault as fault:
        return fault
