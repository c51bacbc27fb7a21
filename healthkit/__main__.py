"""Where the `healthkit` command starts."""

import gc
import os
import sys
import threading
from typing import NoReturn


def main() -> NoReturn:
    # The collector's default pace, and its last pass at exit, are a quarter of a one-shot run.
    gc.set_threshold(100_000)
    from healthkit._cli import run_command_line

    code = run_command_line()
    if threading.active_count() > 1:  # Python would wait for a plugin's hung thread for ever
        last_resort = threading.Timer(1, os._exit, [code])
        last_resort.daemon = True
        last_resort.start()
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    main()
