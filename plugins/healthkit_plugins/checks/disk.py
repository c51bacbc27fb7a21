"""A file system has room left, in bytes and in inodes."""

import contextlib
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

import healthkit
from healthkit import Context, Fault, Kind, Output, State, Verdict

_MIN_SHARE, _WARN_SHARE = "5%", "10%"


@dataclass
class Options:
    path: Path
    """Any folder or file on the file system."""
    min_free: str | int = _MIN_SHARE
    """`failed` below this: a percentage, or a size such as `"20GiB"`."""
    warn_free: str | int = _WARN_SHARE
    """`degraded` below this."""
    mounted: bool = False
    """`path` must be a mount point."""

    def __post_init__(self) -> None:
        for key in ("min_free", "warn_free"):
            try:
                _is_below(getattr(self, key), 0, 0)
            except ValueError:
                example = 'a percentage up to 100%, such as "5%", or a size such as "20GiB"'
                raise ValueError(f"{key} must be {example}") from None


def _share(limit: str | int) -> float | None:
    found = re.fullmatch(r"\s*(100|\d?\d(?:\.\d+)?)\s*%\s*", str(limit))
    return float(found[1]) / 100 if found else None


def _is_below(limit: str | int, free_bytes: float, free_ratio: float) -> bool:
    if (share := _share(limit)) is not None:
        return free_ratio < share
    # A bare 10 is far more likely to mean a share than ten bytes.
    if re.fullmatch(r"(?:100|[1-9]\d?)(?:\.\d+)?", str(limit).strip()):
        raise ValueError(limit)
    return str(limit) != "0" and free_bytes < healthkit.Size(limit)


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    reasons = {
        "low_space": "too little free space, or too few free inodes",
        "not_mounted": "`path` is no mount point",
    }
    return Kind(failed=set(reasons), new_reasons=reasons, descriptors=1)


@healthkit.hookimpl
def healthkit_run_check(options: Options, context: Context) -> Output:
    """Not `async`: on a hung mount these calls never return, and must hold only a thread."""
    path = options.path
    context.note(f"ask how much is free on {path}")
    try:
        if stat.S_ISBLK(path.stat().st_mode):  # the figures would be those of /dev
            raise Fault("local_error", f"{path} is a device; give the folder where it is mounted")
        usage = os.statvfs(path)
    except OSError as error:
        raise Fault("local_error", f"cannot look at {path}: {error.strerror}") from None
    if options.mounted and not _is_mount_point(path):
        raise Fault("not_mounted", f"nothing is mounted on {path}")
    if not usage.f_blocks:
        raise Fault("no_evidence", f"the file system of {path} reports no size")
    # As in `df`, the blocks that only root may use count as neither used nor free.
    usable = usage.f_blocks - usage.f_bfree + usage.f_bavail
    measurements = {
        "free_bytes": usage.f_bavail * usage.f_frsize,
        "free_ratio": usage.f_bavail / max(usable, 1),
    }
    if usage.f_files:  # some file systems make inodes as they go
        measurements["inodes_free_ratio"] = usage.f_favail / usage.f_files
    return Output(measurements=measurements)


def _is_mount_point(path: Path) -> bool:
    real = os.path.realpath(path)
    if os.path.ismount(real):
        return True
    import psutil

    # A bind mount is on the same device as its parent.
    return any(each.mountpoint == real for each in psutil.disk_partitions(all=True))


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict | None:
    measured = output.measurements
    if "free_ratio" not in measured:
        return None
    for limit, default, state in (
        (options.min_free, _MIN_SHARE, State.FAILED),
        (options.warn_free, _WARN_SHARE, State.DEGRADED),
    ):
        if _is_below(limit, measured["free_bytes"], measured["free_ratio"]):
            return Verdict("low_space", f"less than {limit} is free on {options.path}", state)
        share = default if _share(limit) is None else limit
        if _is_below(share, 0, measured.get("inodes_free_ratio", 1)):
            few = f"less than {share} of the inodes are free on {options.path}"
            return Verdict("low_space", few, state)
    return Verdict("passed", f"{measured['free_ratio']:.0%} is free on {options.path}")


def starter() -> str:
    """Checks that work on any machine, so that the first run has a result."""
    text = '## Is there room on the disk?\n[checks.disk]\nkind = "disk"\npath = "/"\n'
    with contextlib.suppress(OSError, RuntimeError):
        if Path.home().stat().st_dev != Path("/").stat().st_dev:
            text += '\n[checks.home-disk]\nkind = "disk"\npath = "~"\n'
    return text
