"""What some processes use."""

import contextlib
import time
from typing import NamedTuple

from healthkit_plugins.checks.process.finding import Found
from healthkit_plugins.watchdog.pid_file import since_boot

# CPU time is counted in hundredths of a second, so a shorter span would be mostly noise.
_SHORTEST_SPAN = 0.25
_MOST_KEPT = 50_000


class _Sample(NamedTuple):
    taken_at: float
    cpu_seconds: dict[tuple[int, float], float]
    """By each process's id, and its start in seconds after boot."""
    memory_bytes: int


_last_samples: dict[str, _Sample] = {}


def measure(check: str, found: Found) -> dict[str, float]:
    """CPU use is that since the check's last run in this process, or else that of a moment."""
    if not found.leaders:
        return {}
    first, second = _last_samples.get(check), _sample(found)
    if not first or not first.cpu_seconds.keys() & second.cpu_seconds.keys():
        first = second
    if (span := second.taken_at - first.taken_at) < _SHORTEST_SPAN:
        time.sleep(_SHORTEST_SPAN - span)
        second = _sample(found)
    if len(_last_samples) >= _MOST_KEPT:
        _last_samples.clear()
    _last_samples[check] = second
    starts = [born for pid, born in second.cpu_seconds if pid in found.leaders]
    if not starts:  # they have ended meanwhile, or this user may not look
        return {}
    used = sum(now - first.cpu_seconds.get(key, 0) for key, now in second.cpu_seconds.items())
    return {
        "memory_bytes": second.memory_bytes,
        "cpu_ratio": round(used / (second.taken_at - first.taken_at), 3),
        "uptime_seconds": round(max(since_boot() - max(starts), 0), 2),
    }


def _sample(found: Found) -> _Sample:
    import psutil

    cpu_seconds, memory_bytes, boot_time = {}, 0, psutil.boot_time()
    for pid in found.members:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            with process.oneshot():
                key = pid, round(process.create_time() - boot_time, 2)
                memory_bytes += process.memory_info().rss
                cpu_seconds[key] = sum(process.cpu_times()[:2])
    return _Sample(time.monotonic(), cpu_seconds, memory_bytes)
