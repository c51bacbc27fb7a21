"""Call a Python function: `True` passes, `False` fails, and text or data goes to the rules."""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import json
import re
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Verdict

IMPORTS_USER_CODE = True

_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_importing = threading.Lock()


@dataclass
class Options:
    function: Any = field(metadata={"no_target": True})
    """`"module:name"`, or a callable where the table comes from Python. It takes no argument."""

    def __post_init__(self) -> None:
        is_named = isinstance(self.function, str) and re.fullmatch(
            f"{_NAME}:{_NAME}", self.function
        )
        if not is_named and not callable(self.function):
            raise ValueError('function must be "module:name", such as "probes:queue_is_short"')

    @property
    def name(self) -> str:
        is_named = isinstance(self.function, str)
        return str(
            self.function if is_named else getattr(self.function, "__name__", "the function")
        )


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(new_reasons={"exception": "the function, or its import, raised"})


@healthkit.hookimpl
def healthkit_run_check(
    check: Check, options: Options, context: Context
) -> Output | Awaitable[Output]:
    """Not `async`, so that a function that blocks has a thread. A coroutine goes to the loop."""
    context.note(f"call {options.name}")
    with _as_fault(f"the import of {options.name}"):
        function = _resolve(options.function, check.folder)
    with _as_fault(options.name):
        value = function()
        return _awaited(value, options.name) if inspect.isawaitable(value) else _output(value)


async def _awaited(value: Awaitable[Any], name: str) -> Output:
    with _as_fault(name):
        return _output(await value)


@contextlib.contextmanager
def _as_fault(what: str) -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except (Exception, SystemExit) as error:
        said = f": {error}" if str(error) else ""
        raise Fault("exception", f"{what} raised {type(error).__name__}{said}") from None


def _resolve(function: Any, folder: Path) -> Callable[[], Any]:
    if isinstance(function, str):
        module, _, name = function.partition(":")
        imported = _import(module, folder)
        try:
            function = functools.reduce(getattr, name.split("."), imported)
        except AttributeError:
            raise Fault("tool_missing", f"the module {module} has no {name}") from None
    found: Callable[[], Any] = function
    return found


def _import(name: str, folder: Path) -> ModuleType:
    """What is not installed is looked for beside the configuration, during this import alone."""
    top = name.partition(".")[0]
    with _importing:
        if top not in sys.modules and not importlib.util.find_spec(top):
            sys.path.append(str(folder))
            try:
                importlib.invalidate_caches()
                if not importlib.util.find_spec(top):
                    raise Fault("tool_missing", f"no module {top} is installed, or is in {folder}")
                return importlib.import_module(name)
            finally:
                sys.path.remove(str(folder))
    return importlib.import_module(name)


def _output(value: Any) -> Output:
    if value is None:
        raise Fault("no_evidence", "the function returned None; return True or False")
    if isinstance(value, bool):
        return Output(json.dumps(value), details=value)
    if isinstance(value, str):
        return Output(value)
    if isinstance(value, int | float):
        return Output(str(value), measurements={"value": float(value)})
    if isinstance(value, dict | list | tuple):
        return Output(json.dumps(value, default=str, ensure_ascii=False))
    wanted = "return True, False, text, a number, a list or a dict"
    raise Fault("unexpected_output", f"the function returned {type(value).__name__}; {wanted}")


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict | None:
    if not isinstance(output.details, bool):
        return None
    said = f"{options.name} returned {output.details}"
    return Verdict("passed" if output.details else "rule_matched", said)
