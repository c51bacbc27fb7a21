"""Where the `healthkit` command starts and ends."""

import atexit
import contextlib
import gc
import os
import sys
import threading
from typing import NoReturn


def main() -> NoReturn:
    gc.set_threshold(100_000)  # the collector's default pace would slow down the imports
    from healthkit._cli import run_command_line
    from healthkit._plugins.catalog import Catalog

    code = run_command_line()
    if threading.active_count() > 1:  # Python would wait for a plugin's hung thread for ever
        last_resort = threading.Timer(1, os._exit, [code])
        last_resort.daemon = True
        last_resort.start()
    elif not Catalog.has_loaded_user_code:  # whose objects may write their data as they are freed
        _exit_without_teardown(code)
    sys.exit(code)


def _exit_without_teardown(code: int) -> NoReturn:
    """Freeing every object would make a one-shot run about a third longer."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):  # nobody is left to tell
            stream.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
