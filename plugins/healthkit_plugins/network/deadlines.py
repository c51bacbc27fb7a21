"""Stopping in time to name the cause. Times are on the event loop's clock."""

import asyncio

from healthkit import Context


def cutoff(context: Context) -> float:
    """A moment before the attempt is cancelled."""
    left = context.seconds_left
    return asyncio.get_running_loop().time() + left - min(left / 10, 0.5)


def last_moment(context: Context) -> float:
    """After `cutoff`, so that a lookup or a connect that hangs has named its own cause by then."""
    left = context.seconds_left
    return asyncio.get_running_loop().time() + left - min(left / 20, 0.25)


def share(until: float, ways: int) -> float:
    """When the first of several tries must end, for the others to get as much time."""
    now = asyncio.get_running_loop().time()
    return now + (until - now) / ways
