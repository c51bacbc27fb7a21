"""Reaching a database server through a driver that makes its own connection."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from healthkit import Context, Fault, net
from healthkit_plugins.checks.sql.urls import Database
from healthkit_plugins.network.deadlines import cutoff, share

T = TypeVar("T")


class NoTls(Fault):
    """TLS is required, and the server does not offer it."""


async def connect(
    database: Database, open_at: Callable[[str], Awaitable[T]], context: Context
) -> T:
    """Try each address of the host in turn, or the Unix socket, until one answers."""
    peer, faults = database.peer, []
    addresses, until = database.addresses or [peer], cutoff(context)
    for tried, address in enumerate(addresses):
        try:
            async with asyncio.timeout_at(share(until, len(addresses) - tried)):
                return await open_at(address)
        except TimeoutError:
            faults.append(Fault("timeout", f"no answer from {peer}"))
        except FileNotFoundError:
            faults.append(Fault("unreachable", f"{peer}: no server has that socket"))
        except OSError as error:
            faults.append(net.fault_for(error, peer))
    raise min(faults, key=lambda fault: fault.reason == "local_error")


def milliseconds_left(context: Context) -> int:
    """For the server's own limit on a query, which ends it even if healthkit is gone by then."""
    return max(int((cutoff(context) - asyncio.get_running_loop().time()) * 1000), 1)
