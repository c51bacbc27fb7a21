"""How a plugin describes its kind of check."""

from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import msgspec

from healthkit._model.frozen import Frozen
from healthkit._model.results import Result
from healthkit._model.secrets import Secret
from healthkit._model.values import Command

_Sample = tuple[str, str, Mapping[str, str], float]


class Kind(Frozen, frozen=True, kw_only=True):
    """A kind's failure reasons and defaults."""

    failed: Set[str] = frozenset()
    """The reasons that make the check `failed`. Other faults are `could_not_run`."""
    new_reasons: Mapping[str, str] = msgspec.field(default_factory=dict)
    """Reasons that the plugin adds, each with its meaning."""
    ok_if: Mapping[str, Any] | None = None
    """The default rule. It is also added to a user's `ok_if` that requires no output."""
    needs_rule: bool = False
    """The user's `ok_if` must require some output, unless `trust_exit_code` is set."""
    failed_if_reason: str = "rule_matched"
    """The reason when `failed_if` holds."""
    allow_usage: bool = False
    """Do not look for help text in the output."""
    asks_model: bool = False
    """It calls a model, so it gets a longer `interval` and `timeout`."""
    version_command: Command | None = None
    """The default `version_command`."""
    descriptors: int = 5
    """How many file descriptors a run holds. A process takes five, a connection one."""
    reports: bool = False
    """Call the kind's own `healthkit_report_result`."""
    lock: str | None = None
    """The default `lock`."""
    summary: str = ""
    """What the check expects, in words, for the status page."""
    ping_token: Secret | None = None
    """The token that `/ping` requires."""
    series: Callable[[Result, Mapping[str, float]], Iterable[_Sample]] | None = None
    """Returns extra gauges for `/probe`, as (name, help, labels, value). It gets the result, and
    the seconds spent on `resolve`, `connect`, `tls`, `processing` and `transfer`."""
