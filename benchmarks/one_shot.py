"""The time of `healthkit run` with one command check, against the imports that it cannot avoid.

Wall time, as the median of 45 runs of each, in turns. The result goes into a store on disk.
"""

import statistics
import subprocess
import sys
import time

import rig

PAIRS = 45
BARE = "import asyncio, sqlite3, importlib.metadata, pluggy, tenacity, tomli"
CONFIG = '[checks.it]\nkind = "command"\ncommand = ["echo", "up"]\nok_if.line = "up"\n'


def seconds(command: list[str], home: str) -> float:
    start, env = time.perf_counter(), {"HOME": home, "PATH": "/usr/bin:/bin"}
    subprocess.run(command, cwd=home, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> bool:
    with rig.scratch() as folder:
        (folder / "healthkit.toml").write_text(CONFIG)
        commands = ([rig.HEALTHKIT, "run"], [sys.executable, "-c", BARE])
        pairs = [[seconds(each, str(folder)) for each in commands] for _ in range(PAIRS)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return rig.compare("A one-shot run", ours, "the bare imports", theirs, 1.5)


if __name__ == "__main__":
    sys.exit(not main())
