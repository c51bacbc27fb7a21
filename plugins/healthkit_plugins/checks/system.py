"""This machine has memory left. Rules can judge its swap, load and uptime."""

import contextlib
import os
from pathlib import Path

import healthkit
from healthkit import Context, Fault, Kind, Output, State, Verdict

_LEAST_MEMORY = 0.1
_LOW = f"less than {_LEAST_MEMORY:.0%} of the memory is available"
# A container has its own cgroup here. On a host this is the root one, which has no limit.
_CGROUP = Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the folder, its files for the limit and the use, and the prefix of its sums.
_CGROUP_LAYOUTS = (
    (".", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(new_reasons={"low_memory": _LOW}, descriptors=1)


@healthkit.hookimpl
def healthkit_run_check(context: Context) -> Output:
    import psutil

    context.note("read this machine's memory, swap, load and uptime")
    try:
        memory, swap = psutil.virtual_memory(), psutil.swap_memory()
        measurements = {
            "memory_available_ratio": min(memory.available / memory.total, _left_in_container()),
            "swap_used_ratio": swap.used / swap.total if swap.total else 0.0,
            "load_per_core": os.getloadavg()[1] / (os.cpu_count() or 1),
            "uptime_seconds": context.now - psutil.boot_time(),
        }
    except OSError as error:
        raise Fault("local_error", f"cannot read this machine's figures: {error}") from None
    return Output(measurements={name: round(value, 4) for name, value in measurements.items()})


def _left_in_container() -> float:
    """The share of the container's memory limit that is available; 1 without a limit."""
    for name, limit_file, usage_file, prefix in _CGROUP_LAYOUTS:
        folder = _CGROUP / name
        with contextlib.suppress(OSError, ValueError):  # the latter: the limit is "max"
            limit, used = (int((folder / each).read_text()) for each in (limit_file, usage_file))
            stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            # The kernel gives up cached files before it kills a process.
            cache = sum(int(stats.get(prefix + key, 0)) for key in ("active_file", "inactive_file"))
            return max(1 - (used - cache) / max(limit, 1), 0)
    return 1.0


@healthkit.hookimpl
async def healthkit_validate_output(output: Output) -> Verdict | None:
    available = output.measurements.get("memory_available_ratio")
    if available is None:
        return None
    if available < _LEAST_MEMORY:
        return Verdict("low_memory", _LOW, State.DEGRADED)
    return Verdict("passed", f"{available:.0%} of the memory is available")


def starter() -> str:
    return '## Is there memory left?\n[checks.memory]\nkind = "system"\n'
