"""The folder that one run of a CLI has to itself."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from healthkit import Fault

_REUSED_NAMES = 64


@contextlib.contextmanager
def fresh_folder(files: Mapping[str, str]) -> Iterator[Path]:
    """It has a parent of its own, where a CLI can be told to put its temporary files."""
    try:
        with contextlib.ExitStack() as stack:
            parent = _claim()
            stack.callback(shutil.rmtree, parent, ignore_errors=True)
            fresh = parent / "ping"
            fresh.mkdir()
            for name, text in files.items():
                (fresh / name).parent.mkdir(parents=True, exist_ok=True)
                (fresh / name).write_text(text, encoding="utf-8")
            yield fresh
    except OSError as error:
        raise Fault("local_error", f"cannot use a temporary folder: {error}") from None


def _claim() -> Path:
    """A new folder under the first free name.

    Agents keep a record in the user's home for each path that they have run in, so a random name
    would add one with every ping.
    """
    for number in range(_REUSED_NAMES):
        path = Path(tempfile.gettempdir(), f"healthkit-ping-{os.getuid()}-{number}")
        with contextlib.suppress(FileExistsError):
            path.mkdir(mode=0o700)
            return path
    return Path(tempfile.mkdtemp(prefix="healthkit-ping-"))
