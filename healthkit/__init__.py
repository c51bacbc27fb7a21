"""Health checks that say `ok` or `failed` only on evidence.

This is the public API. `healthkit.hookspecs` says what a plugin can implement.
"""

import importlib
from typing import TYPE_CHECKING

from healthkit._model.version import VERSION

if TYPE_CHECKING:
    from healthkit._config.problems import ConfigError
    from healthkit._judging.order import judge
    from healthkit._judging.quoting import quote
    from healthkit._judging.recognition import recognise
    from healthkit._library.monitor import Monitor, load
    from healthkit._library.one_check import run_check, run_check_async
    from healthkit._model.check import Check
    from healthkit._model.kind import Kind
    from healthkit._model.pings import PingRecord
    from healthkit._model.placeholders import fill
    from healthkit._model.results import Fault, Message, Output, Result, State, Undelivered, Verdict
    from healthkit._model.rules import Rules
    from healthkit._model.secrets import Secret
    from healthkit._model.values import Command, Duration, Pattern, Size
    from healthkit._run.context import Context
    from healthkit._system.table import ProcessInfo
    from healthkit._system.times import read_time
    from healthkit.hookspecs import hookimpl
else:
    _NAMES_BY_MODULE = {
        "_config.problems": "ConfigError",
        "_judging.order": "judge",
        "_judging.quoting": "quote",
        "_judging.recognition": "recognise",
        "_library.monitor": "Monitor load",
        "_library.one_check": "run_check run_check_async",
        "_model.check": "Check",
        "_model.kind": "Kind",
        "_model.pings": "PingRecord",
        "_model.placeholders": "fill",
        "_model.results": "Fault Message Output Result State Undelivered Verdict",
        "_model.rules": "Rules",
        "_model.secrets": "Secret",
        "_model.values": "Command Duration Pattern Size",
        "_run.context": "Context",
        "_system.table": "ProcessInfo",
        "_system.times": "read_time",
        "hookspecs": "hookimpl",
    }

    def __getattr__(name):
        """Each name is imported on first use, so that a command loads only what it needs."""
        if name == "hookspecs":
            return importlib.import_module("healthkit.hookspecs")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f"healthkit.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'healthkit' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__version__ = VERSION

__all__ = [
    "Check",
    "Command",
    "ConfigError",
    "Context",
    "Duration",
    "Fault",
    "Kind",
    "Message",
    "Monitor",
    "Output",
    "Pattern",
    "PingRecord",
    "ProcessInfo",
    "Result",
    "Rules",
    "Secret",
    "Size",
    "State",
    "Undelivered",
    "Verdict",
    "fill",
    "hookimpl",
    "judge",
    "load",
    "quote",
    "read_time",
    "recognise",
    "run_check",
    "run_check_async",
]
