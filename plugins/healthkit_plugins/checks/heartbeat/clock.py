"""Telling time that has passed from a clock that was set."""

import functools
import sys
import time
from pathlib import Path
from typing import Any

_SMALLEST_STEP_SECONDS = 2


def read_clock() -> dict[str, Any] | None:
    """When this boot began by the wall clock, which changes only if that clock is set."""
    if sys.platform != "linux" or not _boot_id():
        return None
    return {"boot": _boot_id(), "began": time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)}


def moved_since(then: dict[str, Any] | None) -> int:
    """By how many seconds the wall clock was set ahead. Across boots there is no telling."""
    now = read_clock()
    if not then or not now or then["boot"] != now["boot"]:
        return 0
    step: float = now["began"] - then["began"]
    return round(step) if abs(step) >= _SMALLEST_STEP_SECONDS else 0


@functools.cache
def _boot_id() -> str:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
