"""One plugin: checked when it loads, and guarded when it is called."""

import asyncio
import dataclasses
import errno
import inspect
import traceback
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any

import pluggy

from healthkit import hookspecs
from healthkit._model.results import Fault, Undelivered
from healthkit._model.text import did_you_mean
from healthkit._system.threads import run_loop, start_thread

HOOKS = [name for name in vars(hookspecs) if name.startswith("healthkit_")]
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC)


class PluginError(Exception):
    """A plugin cannot be found or loaded. The message names its package and the fix."""


class Plugin:
    """A module with hooks.

    Each has a pluggy manager of its own, because the engine calls plugins one by one: with their
    own options, and so that one's fault cannot hide another's verdict.
    """

    def __init__(self, name: str, module: Any, origin: str, stamp: str = ""):
        self.name = name
        self.module = module
        self.origin = origin
        self.stamp = stamp
        """Changes with the code of a single-file plugin, so that its old results stop counting."""
        self.options_type: type | None = getattr(module, "Options", None)
        self.options: Collection[str] = getattr(self.options_type, "__dataclass_fields__", ())
        """The names of its options. Each hides the core's key of that name."""
        manager = pluggy.PluginManager("healthkit")
        manager.add_hookspecs(hookspecs)
        self._validate(manager)
        manager.register(module, name)
        manager.check_pending()
        self._hooks: dict[str, tuple[pluggy.HookCaller, bool]] = {
            caller.name: (caller, inspect.iscoroutinefunction(caller.get_hookimpls()[0].function))
            for caller in manager.get_hookcallers(module) or ()
        }

    def __str__(self) -> str:
        return f"plugin {self.name} ({self.origin})"

    def has(self, hook: str) -> bool:
        return hook in self._hooks

    async def call(self, hook: str, threads: list[Future[Any]], /, **arguments: Any) -> Any:
        """Call a hook. Whatever it raises comes out as `Fault` or `Undelivered`.

        The thread of a `def` hook is added to `threads`, since cancelling does not stop it.
        """
        caller, is_async = self._hooks[hook]
        try:
            if is_async:
                return await caller(**arguments)
            threads.append(start_thread(lambda: self._call_guarded(caller, arguments)))
            returned = await asyncio.wrap_future(threads[-1])
            # A decorator can hide that a hook is `async def`.
            return await returned if asyncio.iscoroutine(returned) else returned
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            raise self._as_fault(error) from None
        except (Fault, Undelivered, GeneratorExit):
            raise
        except BaseException as error:
            raise self._as_fault(error) from error

    def _call_guarded(self, caller: pluggy.HookCaller, arguments: dict[str, Any]) -> Any:
        try:
            return caller(**arguments)
        except (Fault, Undelivered):
            raise
        except BaseException as error:  # a future cannot carry StopIteration or SystemExit
            raise self._as_fault(error) from error

    def call_at_load(self, hook: str, /, **arguments: Any) -> Any:
        """Call a hook, if it has it, outside any run. A ValueError is about the user's options."""
        if not self.has(hook):
            return None
        caller, is_async = self._hooks[hook]
        try:
            if is_async:
                return start_thread(lambda: run_loop(caller(**arguments))).result()
            return caller(**arguments)
        except ValueError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            raise PluginError(self._as_fault(error).message) from error

    def _as_fault(self, error: BaseException) -> Fault:
        if isinstance(error, OSError) and error.errno in _OUT_OF_RESOURCES:
            return Fault("local_error", f"this machine is short of resources: {error.strerror}")
        unawaited = "'coroutine' object" in str(error)
        hint = "; make the hook `async def`, and `await` the call" if unawaited else ""
        return Fault("plugin_error", f"{self} raised {summary(error)}{hint}")

    def _validate(self, manager: pluggy.PluginManager) -> None:
        """Refuse what pluggy would accept, but what could turn off a hook or overrule a veto."""
        errors = []
        for attribute in dir(self.module):
            marks = manager.parse_hookimpl_opts(self.module, attribute)
            function = getattr(self.module, attribute, None)
            if marks is not None:
                errors.append(_error_in_hook(attribute, function, dict(marks)))
            elif attribute.startswith("healthkit_") and callable(function):
                errors.append(f"{attribute} is not marked; put @healthkit.hookimpl above it")
        if self.options_type and not dataclasses.is_dataclass(self.options_type):
            errors.append("Options is not a dataclass; put @dataclass above it")
        if any(errors):
            raise PluginError(f"{self}: {'; '.join(filter(None, errors))}")


def _error_in_hook(name: str, function: Any, marks: dict[str, Any]) -> str | None:
    if name not in HOOKS:
        return f"{name} is not a hook{did_you_mean(name, HOOKS)}"
    if used := [mark for mark, value in marks.items() if value]:
        return f"{name} uses {used[0]}, which is not allowed; use a plain @healthkit.hookimpl"
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return f"{name} yields; make it return"
    offered = list(inspect.signature(getattr(hookspecs, name)).parameters)
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name not in offered:
            return f"{name} has no argument {parameter.name!r}; it can take {', '.join(offered)}"
        plain = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if not plain or parameter.default is not parameter.empty:
            return (
                f"{name} would never be given {parameter.name!r}; under @healthkit.hookimpl, make "
                "it a plain parameter that is not keyword-only and has no default"
            )
    return None


def summary(error: BaseException) -> str:
    """An exception and where it was raised, in place of a traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    where = f" at {frames[-1].filename.rpartition('/')[2]}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{f': {error}' if str(error) else ''}{where}"
