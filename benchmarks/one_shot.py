"""The time of `healthkit run` with one command check, against the imports that it cannot avoid.

Wall time, as the median of 15 runs in each round. The result goes into a store on disk.
"""

import statistics
import subprocess
import sys
import time

import rig

BARE = "import asyncio, sqlite3, importlib.metadata, pluggy, tenacity, tomli"
CONFIG = '[checks.it]\nkind = "command"\ncommand = ["echo", "up"]\nok_if.line = "up"\n'


def seconds(command: list[str], home: str) -> float:
    times = []
    for _ in range(15):
        start = time.perf_counter()
        env = {"HOME": home, "PATH": "/usr/bin:/bin"}
        subprocess.run(command, cwd=home, env=env, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> bool:
    with rig.scratch() as folder:
        (folder / "healthkit.toml").write_text(CONFIG)
        ours, theirs = rig.medians(
            lambda: seconds([rig.HEALTHKIT, "run"], str(folder)),
            lambda: seconds([sys.executable, "-c", BARE], str(folder)),
        )
    return rig.compare("A one-shot run", ours, "the bare imports", theirs, 1.5)


if __name__ == "__main__":
    sys.exit(not main())
