"""Where the `healthkit` command starts and ends."""

import atexit
import contextlib
import gc
import os
import sys
import threading
from typing import NoReturn


def main() -> NoReturn:
    # The collector's default pace, and its last pass at exit, are a quarter of a one-shot run.
    gc.set_threshold(100_000)
    inherited = _open_descriptors()
    from healthkit._cli import run_command_line
    from healthkit._plugins.plugin import with_foreign_code

    code = run_command_line()
    if threading.active_count() > 1:  # Python would wait for a plugin's hung thread for ever
        last_resort = threading.Timer(1, os._exit, [code])
        last_resort.daemon = True
        last_resort.start()
    # Others' code may count on its objects being freed at exit: that is when they write.
    if not with_foreign_code:
        if inherited and threading.active_count() == 1:
            _exit_without_teardown(code, inherited)
        gc.freeze()
    sys.exit(code)


def _exit_without_teardown(code: int, inherited: list[str]) -> None:
    """Freeing every module is a twentieth of a one-shot run.

    It also flushes the files that were left open, so this returns if there are any.
    """
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError, ValueError):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        if _open_descriptors() == inherited:
            os._exit(code)


def _open_descriptors() -> list[str] | None:
    try:
        return os.listdir("/dev/fd")
    except OSError:
        return None


if __name__ == "__main__":
    main()
