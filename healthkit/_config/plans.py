"""From a check's table to a plan: the check, with its plugins and their options."""

import dataclasses
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from healthkit._config.options import option_types, read_options, read_values
from healthkit._config.problems import Location
from healthkit._config.shared import complete, validate_values
from healthkit._model.check import LONGEST_RETRY_WAIT, NOT_JUDGING, Check, SharedKeys
from healthkit._model.kind import Kind
from healthkit._model.masking import masks
from healthkit._model.reasons import REASONS
from healthkit._model.rules import Rules, tables_of
from healthkit._plugins.catalog import Catalog, Group
from healthkit._plugins.plugin import Plugin, PluginError
from healthkit._plugins.presets import Presets

VERSION_TIMEOUT = 10.0
_PLAIN_KIND = Kind()


class Bound(NamedTuple):
    """A plugin with the options that the configuration gives it."""

    plugin: Plugin
    options: Any


class Plan(msgspec.Struct, frozen=True):
    """All that it takes to run and judge one check."""

    check: Check
    kind: Kind
    owner: Bound
    validators: tuple[Bound, ...]
    """Ordered by name, which settles a tie between vetoes."""
    actions: tuple[Bound, ...]
    """The reporters that own a sub-table of the check, in the order in which they run."""
    fingerprint: str
    """Changes with anything that could change a result."""
    lifetime: float
    """How long a result counts."""
    target: str | None = None
    takes_pings: bool = False
    job_lock: str | None = None
    """The `lock` of a check that takes pings. `wrap` shares it, and the check does not take it."""


def _lifetime(check: Check) -> float:
    """Two intervals and the longest possible run."""
    longest = check.timeout * (check.retries + 1)
    # A `Retry-After` can stretch any pause, but a stale result is no false one.
    longest += sum(retry_pause(check, retry) for retry in range(check.retries))
    longest += lock_wait(check) if check.lock else 0
    longest += min(check.timeout, VERSION_TIMEOUT) if check.version_command else 0
    return 2 * check.interval + longest


def retry_pause(check: Check, retry: int) -> float:
    """The longest pause before a retry, counted from 0, with its jitter."""
    return float(
        min(check.retry_wait * (2**retry + 0.25), max(LONGEST_RETRY_WAIT, check.retry_wait))
    )


def lock_wait(check: Check) -> float:
    return check.timeout if check.lock_wait is None else check.lock_wait


class Planner(msgspec.Struct, frozen=True):
    """What all the checks of one configuration have in common."""

    catalog: Catalog
    defaults: Mapping[str, Any] = {}
    """Values of shared keys, already read."""
    everywhere: tuple[Bound, ...] = ()
    """The plugins that `[plugins.NAME]` turns on."""
    stamp: str = ""
    """The options of the validators among them, for fingerprints."""

    def __post_init__(self) -> None:
        masks.add_environment()  # a program may have set more since it imported healthkit

    def plan(
        self, name: str, table: Mapping[str, Any], location: Location, folder: Path
    ) -> Plan | None:
        """The plan, or None once everything that is wrong with the table has been reported."""
        before = len(location.problems)
        plugin = load_kind(self.catalog, Group.CHECKS, table, location)
        own, shared, sub_tables = self._sort_keys(table, plugin)
        values = read_values(SharedKeys, shared, location, folder)
        validate_values(values, location)
        extras = self._read_sub_tables(sub_tables, table, location, folder)
        if plugin is None:
            return None
        known = [*option_types(SharedKeys), *self.catalog.names(Group.PLUGINS)] if own else ()
        own = _from_sub_tables(plugin, sub_tables) | own if sub_tables else own
        owner = Bound(plugin, read_options(plugin.options_type, own, location, folder, known))
        if plugin.options_type and owner.options is None:
            return None
        others = [*self.everywhere, *extras]
        validators = [each for each in others if each.plugin.has("healthkit_validate_output")]
        presets = self.catalog.presets
        kind = _describe(owner, validators, presets, location)
        hidden = option_types(plugin.options_type)
        defaults = {key: value for key, value in self.defaults.items() if key not in hidden}
        values = complete(values, defaults, kind, location, unread=shared.keys() - values.keys())
        if len(location.problems) > before:
            return None
        reporting = [owner, *extras] if kind.reports and not values.get("probe_targets") else extras
        actions = [each for each in reporting if each.plugin.has("healthkit_report_result")]
        takes_pings = bool(getattr(plugin.module, "TAKES_PINGS", False))
        # If the check waited for this lock, a job that hangs would hide its own lateness.
        job_lock = values["lock"] if takes_pings else None
        values |= {"lock": None} if takes_pings else {}
        more = {"wording": presets.wording, "options": owner.options}
        check = Check(name=name, kind=plugin.name, folder=folder, **more, **values)
        for each in (owner, *others):
            _review(each, check, location / each.plugin.name if each in extras else location)
        if len(location.problems) > before:
            return None
        # Rules are taken as read, since a rule's schema comes from another file.
        judging = {key: value for key, value in values.items() if key not in NOT_JUDGING}
        stamps = [(each.plugin.name, each.plugin.stamp) for each in (owner, *validators)]
        return Plan(
            check,
            kind,
            owner,
            tuple(sorted(validators, key=lambda each: each.plugin.name)),
            tuple(sorted(actions, key=_turn)),
            digest((judging, own, sub_tables, str(folder), self.stamp, stamps, presets.stamps)),
            _lifetime(check),
            takes_pings=takes_pings,
            job_lock=job_lock,
        )

    def _sort_keys(
        self, table: Mapping[str, Any], plugin: Plugin | None
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The kind's keys, the shared ones and the sub-tables. A kind's option wins."""
        own: dict[str, Any] = {}
        shared: dict[str, Any] = {}
        sub_tables: dict[str, Any] = {}
        options = plugin.options if plugin else ()
        for key, value in table.items():
            if key in options:
                own[key] = value
            elif isinstance(value, dict) and self._is_sub_table(key, value):
                sub_tables[key] = value
            elif key in option_types(SharedKeys):
                shared[key] = value
            elif key != "kind":
                own[key] = value
        return own, shared, sub_tables

    def _is_sub_table(self, key: str, table: Mapping[str, Any]) -> bool:
        """A plugin with the name of a shared key gets the table, if those are its options."""
        if key not in self.catalog.names(Group.PLUGINS):
            return False
        if key not in option_types(SharedKeys):
            return True
        return self.catalog.has(Group.PLUGINS, key) and table.keys() <= set(
            self.catalog.options(Group.PLUGINS, key)
        )

    def _read_sub_tables(
        self,
        sub_tables: Mapping[str, Any],
        table: Mapping[str, Any],
        location: Location,
        folder: Path,
    ) -> list[Bound]:
        found = (
            bind(self.catalog, name, sub_table, location / name, folder, inherited=table)
            for name, sub_table in sub_tables.items()
        )
        return [each for each in found if each]


def load_kind(
    catalog: Catalog, group: Group, table: Mapping[str, Any], location: Location
) -> Plugin | None:
    """The plugin that a table's `kind` names."""
    name = table.get("kind")
    try:
        if isinstance(name, str):
            return catalog.load(group, name)
        (location / "kind").report(f"is required; choose from {', '.join(catalog.names(group))}")
    except PluginError as error:
        (location / "kind").report(str(error))
    return None


def bind(
    catalog: Catalog,
    name: str,
    table: Mapping[str, Any],
    location: Location,
    folder: Path,
    inherited: Mapping[str, Any],
) -> Bound | None:
    """A validator or reporter. An option marked `from_check` defaults to the check's own key."""
    try:
        plugin = catalog.load(Group.PLUGINS, name)
    except PluginError as error:
        location.report(str(error))
        return None
    fields = dataclasses.fields(plugin.options_type) if plugin.options_type else ()
    marked = [each.name for each in fields if each.metadata.get("from_check")]
    table = {**{key: inherited[key] for key in marked if key in inherited}, **table}
    options = read_options(plugin.options_type, table, location, folder)
    return None if plugin.options_type and options is None else Bound(plugin, options)


def _from_sub_tables(plugin: Plugin, sub_tables: Mapping[str, Any]) -> dict[str, Any]:
    """A kind's option that is marked `from_table` defaults to that sub-table's key of its name."""
    fields = dataclasses.fields(plugin.options_type) if plugin.options_type else ()
    tables = {each.name: sub_tables.get(each.metadata.get("from_table", ""), {}) for each in fields}
    return {key: table[key] for key, table in tables.items() if key in table}


def _review(bound: Bound, check: Check, location: Location) -> None:
    hook = "healthkit_review_check"
    try:
        warnings = bound.plugin.call_at_load(hook, check=check, options=bound.options) or []
    except (ValueError, PluginError) as error:
        location.report(str(error))
        return
    for warning in warnings if isinstance(warnings, list | tuple) else [warnings]:
        location.warn(str(warning))


def _turn(action: Bound) -> tuple[int, str]:
    return getattr(action.plugin.module, "ORDER", 0), action.plugin.name


def _describe(owner: Bound, validators: list[Bound], presets: Presets, location: Location) -> Kind:
    """The kind, with the reasons that validators add."""
    kind = _description(owner, presets, location)
    for validator in validators:
        added = _description(validator, presets, location)
        if added.new_reasons:
            failed = {*kind.failed, *(set(added.failed) & set(added.new_reasons))}
            reasons = {**added.new_reasons, **kind.new_reasons}
            kind = dataclasses.replace(kind, failed=failed, new_reasons=reasons)
    return kind


def _description(bound: Bound, presets: Presets, location: Location) -> Kind:
    try:
        arguments = {"options": bound.options, "presets": presets.files}
        kind = bound.plugin.call_at_load("healthkit_describe_check", **arguments) or _PLAIN_KIND
    except (ValueError, PluginError) as error:
        location.report(str(error))
        return _PLAIN_KIND
    if not isinstance(kind, Kind):
        location.report(f"{bound.plugin}: healthkit_describe_check must return a healthkit.Kind")
        return _PLAIN_KIND
    for reason in {*kind.failed, kind.failed_if_reason} - REASONS.keys() - set(kind.new_reasons):
        location.report(f"{bound.plugin}: declare the reason {reason!r} in Kind(new_reasons=...)")
    for reason in kind.new_reasons:
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,63}", str(reason)):
            location.report(f"{bound.plugin}: write the reason {reason!r} in lower_snake_case")
    return kind


def digest(value: object) -> str:
    """The order of keys and the spelling of a duration make no difference."""
    text = json.dumps(value, sort_keys=True, default=_spelled)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _spelled(value: Any) -> str:
    return repr(tables_of(value) if isinstance(value, Rules) else value)
