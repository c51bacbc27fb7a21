"""The newest backup in a folder is recent, and not suspiciously small."""

import fnmatch
import time
from dataclasses import dataclass
from pathlib import Path

import healthkit


@dataclass
class Options:
    folder: Path
    """Where the backups are written."""
    pattern: str = "*"
    """A shell pattern for their names."""
    max_age: healthkit.Duration = healthkit.Duration("26h")
    """How old the newest may be."""
    min_bytes: int = 1
    """How small the newest may be. A dump that failed is often just a header."""

    def __post_init__(self) -> None:
        if self.min_bytes < 0:
            raise ValueError("min_bytes cannot be negative")


@healthkit.hookimpl
def healthkit_describe_check() -> healthkit.Kind:
    reasons = {
        "backup_missing": "no backup within max_age",
        "backup_small": "the newest backup is smaller than min_bytes",
    }
    return healthkit.Kind(failed=set(reasons), new_reasons=reasons)


@healthkit.hookimpl
def healthkit_run_check(options: Options) -> healthkit.Output:
    try:
        paths = [p for p in options.folder.iterdir() if fnmatch.fnmatch(p.name, options.pattern)]
        found = [(path.stat(), path.name) for path in paths if path.is_file()]
    except OSError as error:
        # A folder that we cannot read says nothing about the backups: could not run.
        message = f"cannot read {error.filename}: {error.strerror}"
        raise healthkit.Fault("local_error", message) from error
    if not found:
        return healthkit.Output()
    stat, name = max(found, key=lambda each: each[0].st_mtime)
    age = round(time.time() - stat.st_mtime)
    return healthkit.Output(name, measurements={"age_seconds": age, "size_bytes": stat.st_size})


@healthkit.hookimpl
def healthkit_validate_output(options: Options, output: healthkit.Output) -> healthkit.Verdict:
    name, measured = output.stdout, output.measurements
    if not measured:
        return healthkit.Verdict("backup_missing", f"no {options.pattern} in {options.folder}")
    if measured["age_seconds"] < -60:
        return healthkit.Verdict("no_evidence", f"{name} is dated in the future; check the clock")
    if measured["age_seconds"] > options.max_age:
        return healthkit.Verdict("backup_missing", f"{name} is older than {options.max_age}")
    if measured["size_bytes"] < options.min_bytes:
        return healthkit.Verdict("backup_small", f"{name} has {measured['size_bytes']:,} bytes")
    return healthkit.Verdict("passed", f"the newest is {name}")
