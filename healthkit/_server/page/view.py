"""What every view of the page needs. Views run on a thread, off the event loop."""

import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from healthkit._alerts.silences import Silences
from healthkit._config.server import PageKeys
from healthkit._server.page.strips import Strips
from healthkit._server.page.templates import render
from healthkit._store.database import StoreError, read_store
from healthkit._system import clock


class Refusal(Exception):
    """There is nothing to show for this address."""

    def __init__(self, status: int, why: str):
        super().__init__(why)
        self.status = status


@dataclass(kw_only=True)
class View:
    query: Mapping[str, str]
    keys: PageKeys
    folder: Path | None
    strips: Strips
    silences: Silences
    public: bool
    reloaded: bool
    waiting: Mapping[str, int]
    """How many messages each notifier has yet to deliver."""
    now: float = field(default_factory=lambda: clock.now())
    unreadable: bool = False

    def read(self, work: Callable[[sqlite3.Connection], dict[str, Any]]) -> dict[str, Any]:
        """The states do not come from the store, so they are shown whatever is wrong with it."""
        try:
            return read_store(self.folder, work)
        except StoreError:
            self.unreadable = True
            return {}

    def render(self, template: str, **values: Any) -> str:
        # Links carry the list's filters along, so that "All checks" leads back to the same list.
        filters = {key: self.query.get(key, "")[:200] for key in ("state", "q", "page")}
        return render(template, view=self, now=self.now, filters=filters, **values)
