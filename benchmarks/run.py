"""Runs every benchmark, or the named ones: `make bench`, or `make bench ONLY=scrape`."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main() -> int:
    known = sorted({path.stem for path in HERE.glob("*.py")} - {"run", "rig"})
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no benchmark {unknown.pop()}; choose from {', '.join(known)}")
    missed = []
    for name in sys.argv[1:] or known:
        print(f"== {name}", flush=True)
        if subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode:
            missed.append(name)
    print(f"Missed a limit: {', '.join(missed)}" if missed else "Every figure is within its limit.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
