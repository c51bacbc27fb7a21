"""Is `duplicates` linear from 100,000 to 1,000,000 records, in memory that does not grow?

Each file holds distinct messages in random order, all within the lookback, and one duplicate that
the run must find. A figure is the CPU time or the peak memory of a whole `healthkit run`; the CPU
time of a run on two records is taken off. Then a daemon scans the large file beside a check with
a 250 ms interval, and the longest gap between that check's runs is read from /api/v1/checks.
"""

import itertools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

HEALTHKIT = str(Path(sys.executable).with_name("healthkit"))
CHECK = '[checks.it]\nkind = "duplicates"\npath = "sent"\ntimeout = "100s"\ninterval = "1h"\n'
PLAIN = "pattern = '^(?P<time>\\S+) sent: (?P<text>.*)$'\n"
TICK = """
[checks.tick]
kind = "command"
command = ["echo", "up"]
ok_if.line = "up"
interval = 0.25
"""


def write(folder, count, *, plain=False):
    now, chance = time.time(), random.Random(count)
    with open(folder / "sent", "w") as file:
        for number in range(count):
            twin = number in (0, count - 1)
            at = datetime.fromtimestamp(now - (600 if twin else chance.uniform(0, 80000)), UTC)
            text = f"Task {0 if twin else number} is done, and nothing else needs a look"
            record = {"time": at.isoformat(), "to": "ops", "text": text}
            print(f"{record['time']} sent: {text}" if plain else json.dumps(record), file=file)
    (folder / "healthkit.toml").write_text(CHECK + (PLAIN if plain else ""))


def measure(folder, count, *, plain=False):
    """CPU seconds and peak MB."""
    write(folder, count, plain=plain)
    command = [HEALTHKIT, "run", "--state-dir", "state", "--format", "json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as child:
        [result] = json.load(child.stdout)["results"]
        usage = os.wait4(child.pid, 0)[2]
    if f"lines 1 and {count} " not in result["message"]:
        sys.exit(f"the duplicate was not found: {result}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def longest_gap(folder):
    (folder / "healthkit.toml").write_text(CHECK + TICK)
    command = [HEALTHKIT, "serve", "--state-dir", "served", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            url, starts = re.search(r"http://\S+", daemon.stderr.readline())[0], set()
            while True:
                with urllib.request.urlopen(f"{url}api/v1/checks") as reply:
                    results = {each["check"]: each for each in json.load(reply)["results"]}
                if results["tick"]["state"] == "ok":
                    starts.add(datetime.fromisoformat(results["tick"]["started_at"]).timestamp())
                if results["it"]["reason"] != "not_yet_run":
                    ordered = [*sorted(starts), time.time()]
                    return max(b - a for a, b in itertools.pairwise(ordered))
                time.sleep(0.05)
        finally:
            daemon.terminate()


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start_up, _ = measure(folder, 2)
        plain, _ = measure(folder, 100_000, plain=True)
        small, small_memory = measure(folder, 100_000)
        large, large_memory = measure(folder, 1_000_000)
        gap = longest_gap(folder)
    figures = [
        ("100,000 JSON records, CPU seconds", small - start_up, 1),
        ("1,000,000 JSON records, CPU seconds", large - start_up, 9),
        ("ten times the records, times the CPU", (large - start_up) / (small - start_up), 13),
        ("ten times the records, more peak MB", large_memory - small_memory, 10),
        ("100,000 plain lines, CPU seconds", plain - start_up, 3),
        ("longest gap of a 0.25 s check meanwhile, seconds", gap, 0.75),
    ]
    for label, value, limit in figures:
        print(f"{label}: {value:.2f} (limit {limit}){'' if value <= limit else ' MISSED'}")
    return any(value > limit for _, value, limit in figures)


if __name__ == "__main__":
    sys.exit(main())
