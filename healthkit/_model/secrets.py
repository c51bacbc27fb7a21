"""Secrets, which are read when they are used."""

import contextlib
import os
import re
import threading
from concurrent.futures import Future
from pathlib import Path

from healthkit._model.masking import MASK, Masked, credentials_in, is_credential, masks
from healthkit._model.results import Fault

_LARGEST_FILE = 1 << 20
_PATIENCE_SECONDS = 1.0
# Once one file hangs, its neighbours probably will, and each wait holds up every check.
_SHORT_PATIENCE_SECONDS = 0.1
_late_reads: dict[Path, Future[str]] = {}


class Secret:
    """Text given as a string, `{ env = "NAME" }` or `{ file = "path" }`.

    healthkit masks the value wherever it prints or stores text. `Secret(text)` does the same for a
    token that a plugin obtains, while you keep the object. With `public`, only a password or a
    token within the text is masked.
    """

    __slots__ = ("_env", "_file", "_is_one_value", "_masked", "literal")

    def __init__(
        self,
        literal: str | None = None,
        *,
        env: str | None = None,
        file: Path | None = None,
        public: bool = False,
    ):
        self.literal: str | None = literal
        """The value, if it is written in the configuration itself."""
        self._env, self._file, self._is_one_value = env, file, False
        self._masked: list[Masked] = []
        if literal is not None:
            self._masked = list(map(masks.add, credentials_in(literal) if public else [literal]))
        else:
            # Any check or job could print it before its first use, which reports what is wrong.
            with contextlib.suppress(Fault):
                self.reveal()

    def reveal(self) -> str:
        """Read the value now. Raises a `local_error` fault if it is missing or empty."""
        if self.literal is not None:
            return self.literal
        value = (
            _read_in_time(self._file) if self._file else os.getenv(self._env or "", "")
        ).strip()
        if not value:
            where = self._file or f"the environment variable {self._env}"
            raise Fault("local_error", f"{where} is {'empty' if self._file else 'not set'}")
        self._masked = [masks.add(value)]
        if self._is_one_value and (name := _assigned_name(value)):
            fix = f'keep only the value in it, or load it and write {{ env = "{name}" }}'
            raise Fault("local_error", f"{self._file} sets {name}, as an env file does; {fix}")
        return value

    def __repr__(self) -> str:
        return f"Secret({MASK})"


def token_file(path: Path) -> Secret:
    """For a token or password, where the line of an env file would be sent as a wrong one."""
    secret = Secret(file=path)
    secret._is_one_value = True
    return secret


def _assigned_name(text: str) -> str | None:
    names = re.findall(r"^(?:export +)?([A-Z][A-Z0-9_]{1,63})=[^=\s]", text, re.MULTILINE)
    return next(filter(is_credential, names), None)


def _read_in_time(path: Path) -> str:
    """Read on a thread: the caller may be the event loop, and the file on a mount that hangs."""
    future = _late_reads.pop(path, None)
    patience = 0.0
    if future is None:
        hanging = any(not each.done() for each in list(_late_reads.values()))
        future, patience = Future(), _SHORT_PATIENCE_SECONDS if hanging else _PATIENCE_SECONDS
        threading.Thread(target=_read_into, args=(future, path), daemon=True).start()
    try:
        return future.result(patience)
    except TimeoutError:
        _late_reads[path] = future
        raise Fault("local_error", f"cannot read {path}: its file system does not answer") from None


def _read_into(future: Future[str], path: Path) -> None:
    try:
        if path.exists() and not (path.is_file() and path.stat().st_size <= _LARGEST_FILE):
            problem = "it is not a regular file of at most 1 MiB"
        else:
            return future.set_result(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        problem = str(error.strerror)
    except UnicodeDecodeError:
        problem = "save it as UTF-8"
    return future.set_exception(Fault("local_error", f"cannot read {path}: {problem}"))
