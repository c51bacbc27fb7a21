"""The time of `run`, `status` and `wrap`, against the imports that they cannot avoid.

Wall time. Each of 100 runs is divided by a run of the imports just after it, since the machine's
speed drifts within seconds, and the median ratio counts. `run` has one command check. `wrap` has
`echo` as its job, once with a line that has to be weighed as a notice. All use a store on disk.
"""

import statistics
import subprocess
import sys
import time

import rig

PAIRS = 100
BARE = [
    sys.executable,
    "-c",
    "import asyncio, sqlite3, importlib.metadata, pluggy, tenacity, tomli",
]
CONFIG = '[checks.it]\nkind = "command"\ncommand = ["echo", "up"]\nok_if.line = "up"\n'
HEARTBEAT = '[checks.job]\nkind = "heartbeat"\nevery = "1h"\n'
WRAP = ["wrap", "--config", "job.toml", "job", "--", "echo"]
COMMANDS = {
    "run": ["run"],
    "status": ["status"],
    "wrap": [*WRAP, "Backup finished"],
    "wrap, with numbers like HTTP errors": [*WRAP, "Backup finished: 429 files, 503 MB"],
}


def seconds(command: list[str], home: str) -> float:
    start, env = time.perf_counter(), {"HOME": home, "PATH": "/usr/bin:/bin"}
    subprocess.run(command, cwd=home, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def compare(name: str, home: str) -> bool:
    command = [rig.HEALTHKIT, *COMMANDS[name]]
    pairs = [(seconds(command, home), seconds(BARE, home)) for _ in range(PAIRS)]
    ratio = statistics.median(ours / bare for ours, bare in pairs)
    typical = statistics.median(bare for _, bare in pairs)
    return rig.compare(f"healthkit {name}", ratio * typical, "the bare imports", typical, 1.4)


def main() -> bool:
    with rig.scratch() as folder:
        (folder / "healthkit.toml").write_text(CONFIG)
        (folder / "job.toml").write_text(HEARTBEAT)
        held = [compare(name, str(folder)) for name in COMMANDS]
    return all(held)


if __name__ == "__main__":
    sys.exit(not main())
