"""CPU for a command check, against monit's `check program`.

Both run one two-line shell script 100 times a second and test what it prints. The CPU of the
script is counted for both, and the script counts its own runs.
"""

import sys
import time
from pathlib import Path

import psutil

import rig

RATE, WARM_UP, SECONDS = 100, 3, 10


def cpu_for_a_run(process: psutil.Process, runs: Path) -> float:
    time.sleep(WARM_UP)
    count, start = runs.stat().st_size, rig.cpu(process)
    time.sleep(SECONDS)
    return (rig.cpu(process) - start) / (runs.stat().st_size - count)


def healthkit(tool: Path, runs: Path) -> float:
    check = f'kind = "command"\ncommand = ["{tool}"]\ninterval = "1s"\nok_if.line = "up"\n'
    with rig.serving("".join(f"[checks.c{n}]\n{check}" for n in range(RATE))) as (daemon, port):
        cost = cpu_for_a_run(daemon, runs)
        assert rig.attempts(rig.get(port, "/metrics"))[1] == 0, "a check did not pass"
    return cost


def monit(tool: Path, runs: Path) -> float:
    config = tool.with_name("monitrc")
    files = "".join(
        f"set {each} {tool.parent}/{each}\n" for each in ("pidfile", "idfile", "statefile")
    )
    tests = 'if status != 0 then alert\nif content != "up" then alert\n'
    checks = "".join(f"check program c{n} with path {tool}\n{tests}" for n in range(RATE))
    config.write_text(f"set daemon 1\n{files}{checks}")
    config.chmod(0o600)
    with rig.running([rig.program("monit", "monit"), "-I", "-c", str(config)]) as process:
        return cpu_for_a_run(process, runs)


def main() -> bool:
    with rig.scratch() as folder:
        tool, runs = folder / "tool", folder / "runs"
        tool.write_text(f"#!/bin/sh\necho >>{runs}\necho up\n")
        tool.chmod(0o755)
        ours, theirs = rig.medians(lambda: healthkit(tool, runs), lambda: monit(tool, runs))
    return rig.compare("CPU for a command check", ours, "monit", theirs, 1.25)


if __name__ == "__main__":
    sys.exit(not main())
