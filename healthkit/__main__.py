"""Where the `healthkit` command starts."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    # The collector's default pace, and its last pass at exit, are a quarter of a one-shot run.
    gc.set_threshold(20_000)
    from healthkit._cli import run_command_line

    code = run_command_line()
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    main()
