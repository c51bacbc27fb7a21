"""Reading a record's time."""

import contextlib
import re
from datetime import datetime

# 2001 to 2096. Outside this a number is something else, such as a spreadsheet's count of days.
_EARLIEST, _LATEST = 1e9, 4e9
_UNITS_IN_A_SECOND = (1, 1e3, 1e6, 1e9)
_ISO = r"(?i)(\d{4})[-/](\d\d)[-/](\d\d)[ T_]+(\d\d?)(:[\d:.,]+) *(?:(Z|UTC|GMT)|([+-][\d:]+).*)?"
_SHORTEST_WITH_A_CLOCK = len("20270105T1000")


def read_time(value: object) -> float | None:
    """Seconds since the epoch. None for what is no time, or could be more than one."""
    if isinstance(value, str):
        return _from_text(value.strip())
    if isinstance(value, int | float):
        for units in _UNITS_IN_A_SECOND:
            if _EARLIEST * units <= value < _LATEST * units:
                return value / units
    return None


def _from_text(text: str) -> float | None:
    try:
        if text.replace(".", "", 1).isdigit():
            return read_time(float(text))
        # A bare date would put a whole day's messages at midnight.
        if len(text) >= _SHORTEST_WITH_A_CLOCK:
            return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        with contextlib.suppress(ValueError, OverflowError, OSError):
            return _nearly_iso(text)
    return None


def _nearly_iso(text: str) -> float | None:
    """With slashes, a lower-case z or the word UTC, as loggers write it."""
    found = re.fullmatch(_ISO, text) if len(text) < 64 else None
    if not found:
        return None
    year, month, day, hour, rest, utc, offset = found.groups("")
    iso = f"{year}-{month}-{day}T{hour:0>2}{rest}{'Z' if utc else offset}"
    return datetime.fromisoformat(iso).timestamp()
