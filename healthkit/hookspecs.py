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
    """Say what a kind is about. Optional; called for each check when the configuration loads.

    A validator can implement it too, to declare the reasons that it adds. A `ValueError` is
    shown as an error in the configuration. `presets` has the files of the presets that
    `plugin_dir` and packages add, by name.
    """


@_hookspec(firstresult=True)
def healthkit_review_check(check: Check, options: Any) -> list[str] | None:
    """Return warnings about a whole check, which `validate` and `serve` print. Optional.

    Called when the configuration loads, on the kind's plugin and on each that the check uses. A
    `ValueError` is shown as an error in the configuration.
    """


@_hookspec(firstresult=True)
def healthkit_run_check(
    check: Check, options: Any, context: Context
) -> Output | dict[str, Output | Fault]:
    """Gather evidence, without judging it. Called for each attempt, on the kind's plugin.

    Raise `Fault` when the run itself goes wrong. Any other exception is `plugin_error`. At the
    check's `timeout` an `async def` hook is cancelled, and a `def` hook is left behind.

    A kind that asks several servers can return a dict with each one's `Output` or `Fault`, by its
    name. Each is judged, and the worst is the result.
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

    `event` is None unless there is one and healthkit may act. An exception is counted and goes to
    stderr; it changes no result.
    """


@_hookspec(firstresult=True)
def healthkit_send_message(options: Any, message: Message, context: Context) -> None:
    """Send one message, once. Called on a notifier for each try.

    Returning means that it was delivered. Raise `Undelivered` if it was not, or may not have been.
    Any other exception, or taking longer than the notifier's `timeout`, counts as a lost reply.
    """
