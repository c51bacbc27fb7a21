"""When a job is next due."""

import contextlib
import os
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def zone(name: str | None) -> tzinfo:
    """By default this machine's, which is the one that cron goes by."""
    if name is None:
        return _local_zone()
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'timezone: {name!r} is unknown; write it like "Europe/Berlin"') from None


def _local_zone() -> tzinfo:
    with contextlib.suppress(KeyError, ValueError, OSError):
        return ZoneInfo(os.environ["TZ"].lstrip(":"))
    with contextlib.suppress(ValueError, OSError), open("/etc/localtime", "rb") as file:
        return ZoneInfo.from_file(file)
    return UTC


def next_run(cron: str, timezone: tzinfo, after: float) -> float:
    """Across a change of the clocks, this is when Debian's cron would run the job."""
    try:
        moments = CronSim(
            _SHORTHANDS.get(cron.strip(), cron), datetime.fromtimestamp(after, timezone)
        )
        # In the hour that is repeated, the next time on the clock can be one that has passed.
        return next(moment.timestamp() for moment in moments if moment.timestamp() > after)
    except CronSimError as error:
        problem = f'{str(error).lower()}; write five fields, such as "30 7 * * 1-5"'
        raise ValueError(f"cron: {problem}") from None
    except StopIteration:
        raise ValueError("cron: that day never comes") from None
