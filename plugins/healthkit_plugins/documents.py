"""JSON from a server or a program, which may have any shape."""

import json
from typing import Any


def parse_json(text: str) -> Any:
    """None if the text is not JSON. Unlike msgspec, this takes the NaN that Python writes."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *keys: str) -> Any:
    """A nested field, or None if the value has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
