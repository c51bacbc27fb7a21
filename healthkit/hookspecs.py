"""The hooks that a plugin can implement.

A plugin is a module. Each hook in it is marked `@healthkit.hookimpl`, takes only the arguments
that it wants, and is `def` or `async def`. A `def` hook runs on a thread of its own, so it may
block. `options` is an instance of the module's `Options` dataclass, or None if it has none.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from healthkit import Check, Context, Fault, Kind, Message, Output, Result, Verdict

hookimpl = pluggy.HookimplMarker("healthkit")
_hookspec = pluggy.HookspecMarker("healthkit")


@_hookspec(firstresult=True)
def healthkit_describe_check(options: Any, presets: Mapping[str, Path]) -> Kind | None:
    """Return the `Kind`. Optional; called for each check when the configuration loads.

    A validator can use it to declare new reasons. A `ValueError` is a configuration error.
    `presets` has the preset files from `plugin_dir` and packages, by name.
    """


@_hookspec(firstresult=True)
def healthkit_review_check(check: Check, options: Any) -> list[str] | None:
    """Return warnings about a whole check, which `validate` and `serve` print. Optional.

    Called at load, on each plugin that the check uses. A `ValueError` is a configuration error.
    """


@_hookspec(firstresult=True)
def healthkit_run_check(
    check: Check, options: Any, context: Context
) -> Output | dict[str, Output | Fault]:
    """Gather evidence, without judging it. Called for each attempt, on the kind's plugin.

    Raise `Fault` when the run itself goes wrong. Any other exception is `plugin_error`. At the
    check's `timeout` an `async def` hook is cancelled, and a `def` hook is abandoned.

    For several servers, return a dict of each one's `Output` or `Fault`. The worst counts.
    """
    raise NotImplementedError


@_hookspec(firstresult=True)
def healthkit_validate_output(check: Check, options: Any, output: Output) -> Verdict | None:
    """Judge an output. Called after a run without a fault, on the kind's plugin and each validator.

    Return None for no opinion. Only the kind's own plugin can grant `passed`; a validator can only
    veto. Use only the arguments, so that the call can be replayed. An exception is `plugin_error`.
    """


@_hookspec(firstresult=True)
def healthkit_report_result(
    check: Check,
    options: Any,
    result: Result,
    previous: Result | None,
    event: str | None,
    context: Context,
) -> None:
    """Publish a result, or act on it. Called on each reporter, for each result, once it is stored.

    `event` is set only if there is one and `context.may_act`. An exception is logged and counted.
    """


@_hookspec(firstresult=True)
def healthkit_send_message(options: Any, message: Message, context: Context) -> None:
    """Send one message, once. Called on a notifier for each attempt.

    Return if it was delivered, or raise `Undelivered`. Any other exception, or a timeout, counts as
    a lost reply.
    """
