"""Health checks that say `ok` or `failed` only on evidence.

This is the public API. `healthkit.hookspecs` says what a plugin can implement.
"""

import importlib
from typing import TYPE_CHECKING

from healthkit._check import Check
from healthkit._config.problems import ConfigError
from healthkit._model import Fault, Kind, Message, Output, Result, State, Undelivered, Verdict
from healthkit._rules import Rules
from healthkit._secrets import Secret
from healthkit._values import Command, Duration, Pattern
from healthkit._version import VERSION
from healthkit.hookspecs import hookimpl

if TYPE_CHECKING:
    from healthkit._engine.context import Context
    from healthkit._library import run_check, run_check_async
else:

    def __getattr__(name):
        """These bring the whole engine with them, so they are imported on first use."""
        homes = {
            "Context": "_engine.context",
            "run_check": "_library",
            "run_check_async": "_library",
        }
        if name not in homes:
            raise AttributeError(f"module 'healthkit' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"healthkit.{homes[name]}"), name)
        return globals()[name]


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
    "Output",
    "Pattern",
    "Result",
    "Rules",
    "Secret",
    "State",
    "Undelivered",
    "Verdict",
    "hookimpl",
    "run_check",
    "run_check_async",
]
