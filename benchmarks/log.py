"""What it costs to look at a large log.

Each figure is CPU time, the best of three, with the file in the page cache.

- A first look back through 100 MB of relayed lines to the one real marker at the top, against
  `grep -c -F` with the same markers. Once with a marker quoted on every line, which is the worst
  case for healthkit, and once with none, which is the best case for grep.
- A later look at 1,000 new lines, on a log of 1 GB against one of 1 MB.
- The peak memory of `healthkit run` on those two logs.
- The longest that the event loop is held up during a first look. This one is wall time.
"""

import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import healthkit
from healthkit._config.loading import load_config
from healthkit._monitor.engine import Engine

MB = 1_000_000
CHECK = {
    "kind": "log",
    "alive": ["transport connected", "session created"],
    "dead": ["giving up", "shutting down"],
    "ignore": [r"^\S+ \[relay\]"],
    "timeout": "100s",
}
MARKER = "2027-01-05T10:00:00Z [host] transport connected\n"


def relayed(count: int, *, quoting: bool) -> bytes:
    phrases = CHECK["alive"] + CHECK["dead"] if quoting else ["lunch is ready"]
    return "".join(
        f'2027-01-05T10:{n // 60 % 60:02}:{n % 60:02}Z [relay] {{"id": {n}, "from": "room-{n % 7}",'
        f' "text": "the last note said {phrases[n % len(phrases)]} again"}}\n'
        for n in range(count)
    ).encode()


def write_log(path: Path, size: int, *, quoting: bool = True) -> Path:
    block = relayed(9000, quoting=quoting)
    with path.open("wb") as file:
        file.write(MARKER.encode())
        while file.tell() < size:
            file.write(block)
    return path


def first_look(log: Path) -> float:
    started = time.process_time()
    result = healthkit.run_check(CHECK | {"path": str(log)})
    assert result, result
    return time.process_time() - started


def grep(log: Path) -> float:
    markers = [f"-e{phrase}" for phrase in CHECK["alive"] + CHECK["dead"]]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # Into a pipe: grep stops at the first match if its output is /dev/null.
    subprocess.check_output(["grep", "-c", "-F", *markers, log], env=os.environ | {"LC_ALL": "C"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def configure(log: Path) -> Path:
    keys = (f"{key} = {json.dumps(value)}\n" for key, value in (CHECK | {"path": log.name}).items())
    log.with_suffix(".toml").write_text("[checks.it]\n" + "".join(keys))
    return log.with_suffix(".toml")


def peak_megabytes(log: Path) -> float:
    options = ("--config", configure(log), "--state-dir", log.with_suffix(".once"))
    # A child starts with its parent's peak, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    run = (sys.executable, "-m", "healthkit", "run", *options)
    peak = int(subprocess.check_output([sys.executable, "-c", measure, *run]))
    return peak / (MB if sys.platform == "darwin" else 1000)


async def later_look(log: Path) -> float:
    engine = Engine(log.with_suffix(".state"))
    await engine.configure(load_config(configure(log)))
    costs = []
    for lines in (MARKER.encode(), *[relayed(1000, quoting=True)] * 3):
        with log.open("ab") as file:
            file.write(lines)
        started = time.process_time()
        run = await engine.run(engine.config.plans["it"])
        costs.append(time.process_time() - started)
        assert run.result, run.result
    engine.close()
    return min(costs[1:])


async def longest_stall(log: Path) -> float:
    look = asyncio.create_task(healthkit.run_check_async(CHECK | {"path": str(log)}))
    longest = 0.0
    while not look.done():
        started = time.monotonic()
        await asyncio.sleep(0.005)
        longest = max(longest, time.monotonic() - started - 0.005)
    assert look.result()
    return longest


def report(what: str, figure: float, limit: float, unit: str, detail: str = "") -> bool:
    print(f"{what}: {figure:.1f}{unit} (limit {limit:g}{unit}) {detail}".rstrip(), flush=True)
    return figure <= limit


def main(folder: Path) -> bool:
    met = []
    for quoting, what in ((False, "no line quotes a marker"), (True, "every line quotes one")):
        log = write_log(folder / "relayed.log", 100 * MB, quoting=quoting)
        ours, theirs = (min(way(log) for _ in range(3)) for way in (first_look, grep))
        detail = f"{ours:.2f} s against {theirs:.2f} s"
        met.append(report(f"first look at 100 MB, {what}", ours / theirs, 10, "x grep", detail))
    stall = min(asyncio.run(longest_stall(log)) for _ in range(3))
    met.append(report("longest stall of the loop meanwhile", stall * 1000, 100, " ms"))
    logs = write_log(folder / "small.log", MB), write_log(log, 1000 * MB)
    small, large = map(peak_megabytes, logs)
    detail = f"{large:.0f} MB against {small:.0f} MB"
    met.append(report("more memory for 1 GB than for 1 MB", large - small, 10, " MB", detail))
    small, large = (asyncio.run(later_look(each)) for each in logs)
    detail = f"{large * 1000:.1f} ms against {small * 1000:.1f} ms"
    met.append(report("later look at 1 GB against 1 MB", large / small, 2, "x", detail))
    return all(met)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
