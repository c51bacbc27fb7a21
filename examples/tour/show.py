"""Runs the tour, and exits 0 if each check came out as its description says."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli

CONFIG = Path(__file__).with_name("healthkit.toml")


def main() -> int:
    with tempfile.TemporaryDirectory() as state:
        healthkit = [sys.executable, "-m", "healthkit"]
        places = ["--config", str(CONFIG), "--state-dir", state]
        subprocess.run([*healthkit, "run", *places])
        record = subprocess.check_output([*healthkit, "history", "--format", "json", *places])
    states = {result["check"]: result["state"] for result in json.loads(record)["results"]}
    checks = tomli.loads(CONFIG.read_text(encoding="utf-8"))["checks"]
    wrong = [
        f"{name} should be {check['description']}"
        for name, check in checks.items()
        if states.get(name) != check["description"].partition(":")[0]
    ]
    print("\n".join(wrong) or "Each check came out as examples/tour/healthkit.toml says.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
