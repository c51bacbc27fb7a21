"""A query's rows as JSON, up to a limit."""

import datetime
import json
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from healthkit import Fault, Output


class Rows:
    def __init__(self, limit: int):
        self.limit = limit
        self._names: list[str] = []
        self._texts: list[str] = []
        self._measurements: dict[str, float] = {}
        self._size = len("[]")

    def name_columns(self, names: Iterable[str]) -> None:
        """A name that is taken gets a number: PostgreSQL calls all nameless ones `?column?`."""
        for name in names:
            free, number = name, 1
            while free in self._names:
                number += 1
                free = f"{name}_{number}"
            self._names.append(free)

    def add(self, values: Iterable[Any]) -> None:
        row = dict(zip(self._names, map(_as_json, values), strict=True))
        if not self._texts:
            self._measurements = {k: v for k, v in row.items() if _can_be_measured(v)}
        self._texts.append(json.dumps(row, ensure_ascii=False))
        self._size += len(self._texts[-1].encode(errors="replace")) + len(",\n")
        if self._size > self.limit:
            raise self.too_large()

    def too_large(self) -> Fault:
        problem = f"the rows are more than max_output ({self.limit:,} bytes); add a LIMIT"
        return Fault("output_too_large", problem)

    def output(self) -> Output:
        text = ",\n".join(self._texts)
        return Output(f"[{text}]", measurements=self._measurements)


def _can_be_measured(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e308


def _as_json(value: Any) -> Any:
    """An interval is its seconds, and what is not a number is null."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() | Decimal() if not math.isfinite(float(value)):
            return None
        case Decimal() if value == value.to_integral_value():
            return int(value)
        case float() | Decimal():
            return float(value)
        case datetime.timedelta():
            return value.total_seconds()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="replace")
    return _collection_as_json(value)


def _collection_as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    return [_as_json(item) for item in value] if isinstance(value, list | tuple) else str(value)
