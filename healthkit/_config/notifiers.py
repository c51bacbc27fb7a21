"""Reading `[notify.NAME]`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from healthkit._config.options import option_types, read_options
from healthkit._config.plans import Bound, digest, load_kind
from healthkit._config.problems import Location
from healthkit._config.selector import Selector
from healthkit._model.results import EVENTS, WORKING, Message
from healthkit._model.values import Duration, Positive
from healthkit._plugins.catalog import Catalog, Group

_FOR_PEOPLE = {"group_interval": Duration("30s"), "repeat": Duration("12h")}


class NotifierKeys(msgspec.Struct):
    """The keys of every notifier."""

    checks: list[str] | None = None
    """Only checks with these names or patterns. By default, all."""
    labels: dict[str, str | list[str]] = {}
    """Only checks with these labels. A list allows any of its values."""
    on: list[Literal["failed", "could_not_run", "degraded", "ok", "recovered"]] | None = None
    """Only these events. By default, all."""
    group_interval: Duration | None = None
    """After a notification, collect further events for this long and send them as one. 0 turns it
    off."""
    repeat: Duration | None = None
    """How often to send a reminder while a check is `failed` or `could_not_run`. 0 turns it off."""
    fallback: str | None = None
    """The notifier to use when this one cannot deliver."""
    timeout: Positive = Duration("10s")
    """The time limit for one attempt."""


class DeadManKeys(msgspec.Struct):
    """The keys of a dead-man ping, in their place."""

    every: Positive = Duration("1m")
    """How often to ping."""
    checks: list[str] = []
    """Ping `URL/fail` while one of these is `failed` or `could_not_run`. Names or patterns."""
    labels: dict[str, str | list[str]] = {}
    """The same for the checks with these labels. With `checks`, both must hold."""
    timeout: Positive = Duration("10s")
    """The time limit for one ping."""


class Notifier(msgspec.Struct, frozen=True):
    name: str
    sender: Bound
    folder: Path
    timeout: float
    destination: str
    """A digest of its kind and that kind's options, by which it is known after a rename."""
    selector: Selector = Selector()
    on: frozenset[str] = frozenset()
    fallback: str | None = None
    group_interval: float = 0.0
    repeat: float = 0.0
    every: float | None = None
    """Set for a dead-man ping, which is sent on a schedule and never for an event."""

    @property
    def for_people(self) -> bool:
        return bool(getattr(self.sender.plugin.module, "FOR_PEOPLE", False))

    @property
    def tracks_incidents(self) -> bool:
        return bool(getattr(self.sender.plugin.module, "TRACKS_INCIDENTS", False))

    def wants(self, message: Message) -> bool:
        """Of a check that it has chosen."""
        if self.tracks_incidents:
            return message.resolved or (message.event in self.on and self.can_send(message))
        if message.event == "notice":  # a failure could not be dealt with, or has a new cause
            return not self.on.isdisjoint({"failed", message.result.state} - WORKING)
        return message.event in self.on

    def wants_the_end(self, message: Message) -> bool:
        """Of an outage that it was told of, whether or not it still chooses the check."""
        return self.tracks_incidents or message.event == "notice" or message.event in self.on

    def can_send(self, message: Message) -> bool:
        """One that tracks incidents cannot send a notice, since nothing would resolve it."""
        is_about_an_incident = message.event in ("failed", "could_not_run", "reminder")
        return is_about_an_incident or message.resolved or not self.tracks_incidents


def read_notifier(
    catalog: Catalog, name: str, table: Mapping[str, Any], location: Location, folder: Path
) -> Notifier | None:
    plugin = load_kind(catalog, Group.NOTIFIERS, table, location)
    if plugin is None:
        return None
    before = len(location.problems)
    keys_type: type = DeadManKeys if getattr(plugin.module, "DEAD_MAN", False) else NotifierKeys
    taken = plugin.options
    shared = {
        key: table[key] for key in option_types(keys_type) if key in table and key not in taken
    }
    own = {key: value for key, value in table.items() if key not in shared and key != "kind"}
    keys: Any = read_options(keys_type, shared, location, folder)
    options: Any = read_options(plugin.options_type, own, location, folder, option_types(keys_type))
    for key in ("checks", "on") if isinstance(keys, NotifierKeys) else ():
        if getattr(keys, key) == []:
            (location / key).report("is empty, so nothing would be sent; leave it out to get all")
    if getattr(keys, "group_interval", 0) and getattr(plugin.module, "TRACKS_INCIDENTS", False):
        (location / "group_interval").report(f"{plugin.name} keeps an alert for each check")
    if len(location.problems) > before:
        return None
    selector = Selector.from_keys(keys.checks, keys.labels)
    destination = digest((plugin.name, own))
    notifier = Notifier(name, Bound(plugin, options), folder, keys.timeout, destination, selector)
    if isinstance(keys, DeadManKeys):
        return msgspec.structs.replace(notifier, every=keys.every)
    given = {key: getattr(keys, key) for key in _FOR_PEOPLE if getattr(keys, key) is not None}
    intervals = (_FOR_PEOPLE if notifier.for_people else {}) | given
    on = frozenset(EVENTS if keys.on is None else keys.on)
    return msgspec.structs.replace(notifier, on=on, fallback=keys.fallback, **intervals)
