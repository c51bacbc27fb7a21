"""Seeing that a notifier cannot work before it is needed."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from healthkit._alerts.routing import Router
from healthkit._config.loading import Config
from healthkit._model.results import Fault
from healthkit._model.secrets import Secret
from healthkit._store.database import StoreError, read_store


def notifier_warnings(config: Config, state_folder: Path) -> Iterator[str]:
    for name, notifier in config.notifiers.items():
        options = notifier.sender.options
        for key in getattr(options, "__dataclass_fields__", ()):
            for secret in _secrets_in(getattr(options, key, None)):
                try:
                    secret.reveal()
                except Fault as fault:
                    yield f"notifier {name} cannot read its {key}: {fault.message}"
    with contextlib.suppress(StoreError):
        stranded = read_store(state_folder, Router(config).stranded)
        for name, count in Counter(orphan.notifier for orphan in stranded).items():
            yield (
                f"{count:,} message{'s wait' if count > 1 else ' waits'} for the former notifier "
                f"{name}, and no other would get {'them' if count > 1 else 'it'}; add one, or "
                "give up with `healthkit ack CHECK`"
            )


def _secrets_in(value: object) -> Iterator[Secret]:
    if isinstance(value, Secret):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _secrets_in(each)
