"""All that the record holds on one result, in the words that `explain` and the page share."""

import itertools
import math
import sqlite3
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from healthkit._alerts.silences import load_silences
from healthkit._model.results import Result
from healthkit._model.text import one_line
from healthkit._store import activity, history, ledger, results, retractions, silences
from healthkit._store.activity import Activity
from healthkit._store.history import Entry
from healthkit._store.results import Evidence
from healthkit._system.times import local_time, roughly

_MOST_MESSAGES = 3
_MOST_TRIES = 8
_MOST_ACTIVITY = 5
_OUTCOMES = {"lost": "no reply, so it may have arrived"}
_UNSETTLED = {
    "pending": "still to be delivered",
    "abandoned": "given up",
    "moved": "handed to other notifiers",
    "dropped": "no longer wanted",
}
_BY_HAND = "a plain `run` does not count for the daemon, alerts or the dead-man ping"


class Section(NamedTuple):
    title: str
    lines: list[str]
    quoted: bool = False
    """The lines are a command or its output, word for word."""


@dataclass(frozen=True)
class Explanation:
    result: Result
    cautions: list[Section]
    """Why the result may not mean what it seems to: it is by hand, stale, retracted or muted."""
    sections: list[Section]


def explain(db: sqlite3.Connection, check: str, now: float, at: float | None) -> Explanation | None:
    """The latest result, or the one that was the newest at a time."""
    stored = results.load(db, [check]).get(check)
    if stored is None or (latest := stored.newest()) is None:
        return None
    since = None
    if at is None or latest.result.started_at.timestamp() <= at:
        result, lifetime = latest.result, latest.lifetime
        first = last = result.started_at.timestamp()
        entry, since = history.entry_at(db, check, first), latest.since
        evidence, notes, by_hand = results.load_evidence(db, latest), list[str](), latest.by_hand
    elif entry := history.entry_at(db, check, at):
        result, lifetime = entry.result(), entry.lifetime
        first, last = entry.started_at, entry.last_started_at
        (evidence, notes), by_hand = _past_evidence(db, entry), entry.by_hand
    else:
        return None
    sections = [
        Section("Started", [_when(result, now), *notes]),
        *_what_happened(result, evidence),
        *(_changes(db, entry, since) if entry else ()),
        *_activity(db, check, math.inf if at is None else at),
        Section("Sent", _messages(db, check, first, last) or ["no message is on record"]),
    ]
    cautions = [
        *([Section("Source", [f"by hand: {_BY_HAND}"])] if by_hand else ()),
        *_staleness(last, lifetime, now if at is None else min(at, now), past=at is not None),
        *_retraction(db, check, first),
        *_silences(db, check, now if at is None else min(at, now), past=at is not None),
    ]
    return Explanation(result, cautions, [each for each in sections if each.lines])


def _when(result: Result, now: float) -> str:
    started = result.started_at.timestamp()
    age = f", {roughly(now - started)} ago" if now >= started else ""
    took = f"took {roughly(result.duration_seconds)}" if result.attempts else "was not run"
    return f"{local_time(started)}{age}; the {result.kind} check {took}"


def _past_evidence(db: sqlite3.Connection, entry: Entry) -> tuple[Evidence, list[str]]:
    """Runs that say the same keep the output of the first alone."""
    row = db.execute(
        "SELECT started_at, history.evidence FROM checks JOIN history ON check_id = checks.id"
        " WHERE name = ? AND started_at <= ? AND history.id <= ? AND state = ? AND reason = ?"
        " AND history.evidence IS NOT NULL ORDER BY started_at DESC, history.id DESC LIMIT 1",
        (entry.check, entry.started_at, entry.id, entry.state, entry.reason),
    ).fetchone()
    notes = []
    if entry.runs > 1:
        count = f"{'about ' if entry.estimated else ''}{entry.runs:,}"
        notes.append(f"{count} runs said the same, the last at {local_time(entry.last_started_at)}")
    if row is None:
        return Evidence(), [*notes, "its output is no longer kept"]
    if row[0] != entry.started_at:
        notes.append(f"the output is from the first run that said this, at {local_time(row[0])}")
    return msgspec.json.decode(row[1], type=Evidence), notes


def _what_happened(result: Result, evidence: Evidence) -> list[Section]:
    endings = {"exit code": evidence.exit_code, "HTTP status": evidence.status}
    ended = [f"{name} {code}" for name, code in endings.items() if code is not None]
    silent = ended and not evidence.stdout and not evidence.stderr
    earlier = evidence.earlier_attempts
    numbers = itertools.count(result.attempts - len(earlier))
    return [
        Section("Attempts", [f"{next(numbers)} of {result.attempts}: {each}" for each in earlier]),
        Section("Ran", evidence.ran, quoted=True),
        Section("Ended", [f"{', '.join(ended)}{', no output' if silent else ''}"] if ended else []),
        Section("Output", evidence.stdout.splitlines(), quoted=True),
        Section("Stderr", evidence.stderr.splitlines(), quoted=True),
        Section("Judged", evidence.steps),
        Section("Measured", [_measured(*each) for each in result.measurements.items()]),
        Section("Overlapped", list(result.overlapped)),
    ]


def _measured(name: str, value: float) -> str:
    is_time = name.endswith("_timestamp_seconds") and 0 < value < 1e11
    return f"{name} = {local_time(value) if is_time else value}"


def _changes(db: sqlite3.Connection, entry: Entry, since: float | None) -> list[Section]:
    """`since`, where it is known, spares a search through all the runs in this state."""
    tool = [entry.tool_version] if entry.tool_version else []
    if tool and (change := history.last_change(db, entry, "tool_version")):
        before, after = change
        tool.append(f"changed from {before.tool_version}, seen at {local_time(after.started_at)}")
    state = []
    earliest = entry._replace(started_at=min(since or math.inf, entry.started_at))
    if change := history.last_change(db, earliest, "state"):
        before, after = change
        was = f"{before.state} ({before.reason}{', retracted' if before.retracted else ''})"
        mark = f", by a run that is retracted: {after.retracted.why}" if after.retracted else ""
        state = [
            f"to {after.state} at {local_time(after.started_at)}{mark}",
            f"from {was}, last seen at {local_time(before.last_started_at)}",
        ]
    return [Section("Tool", tool), Section("Changed", state)]


def _staleness(started: float, lifetime: float, moment: float, *, past: bool) -> list[Section]:
    if started > moment + 2 and not past:
        return [Section("Stale", ["it is dated in the future, so it does not count"])]
    if moment <= started + lifetime:
        return []
    then = "nothing was known at that time" if past else "no newer result is on record"
    return [Section("Stale", [f"it stopped counting at {local_time(started + lifetime)}; {then}"])]


def _retraction(db: sqlite3.Connection, check: str, started: float) -> list[Section]:
    mark = retractions.covering(retractions.of_check(db, check), started)
    if mark is None:
        return []
    period = f"{local_time(mark.since)} to {local_time(mark.until)}"
    return [Section("Retracted", [mark.why, f"{period}, marked at {local_time(mark.made_at)}"])]


def _silences(db: sqlite3.Connection, check: str, moment: float, *, past: bool) -> list[Section]:
    """As they stood at that moment."""
    current, marks = load_silences(db), []
    mutes = silences.past_mutes(db, check, moment, moment) if past else [current.muted(check)]
    windows = [w for w, names in silences.past_maintenance(db, moment, moment) if check in names]
    for muted in filter(None, (*mutes, *windows)):
        why = f"maintenance {muted.why}" if muted.kind == "maintenance" else muted.why
        marks.append(
            Section("Muted", [f"no action or message until {local_time(muted.until)}", why])
        )
    if (acked := current.acked(check)) and acked.since <= moment:
        marks.append(Section("Acked", [f"no reminder since {local_time(acked.since)}", acked.why]))
    return [each._replace(lines=list(filter(None, each.lines))) for each in marks]


def _activity(db: sqlite3.Connection, check: str, until: float) -> list[Section]:
    """A job's command stands apart, since not everyone who sees the page may see it."""
    found = activity.between(db, check, until=until, most=_MOST_ACTIVITY)[::-1]
    lines = [f"{each.kind} at {local_time(each.at)}: {summary(each)}" for each in found]
    commands = dict.fromkeys(each.command for each in found if each.command)
    return [Section("Activity", lines), Section("Job", list(commands), quoted=True)]


def summary(done: Activity) -> str:
    if done.kind != activity.JOB:
        return done.message
    took = "" if done.seconds is None else f" after {roughly(done.seconds)}"
    return f"exit {done.exit_code}{took}; {done.message}"


def _messages(db: sqlite3.Connection, check: str, first: float, last: float) -> list[str]:
    """The newest messages about these runs or earlier ones: an outage is told when it begins."""
    rows = db.execute(
        "SELECT raised_at, message FROM messages WHERE check_name = ? ORDER BY raised_at DESC",
        (check,),
    )
    known = ((raised, ledger.decode(text)) for raised, text in rows)
    wanted = (each for each in known if each[1].result.started_at.timestamp() <= last)
    lines = []
    for raised, message in itertools.islice(wanted, _MOST_MESSAGES):
        earlier = ", for an earlier run" if message.result.started_at.timestamp() < first else ""
        lines.append(f"{message.event} at {local_time(raised)}{earlier} (id {message.id})")
        if message.event == "notice":
            lines.append("  " + message.text.partition("\n")[0])
        lines += [f"  {line}" for line in _tries(db, message.id) or ["no notifier takes it"]]
    return lines


def who_was_told(db: sqlite3.Connection, check: str, since: float) -> list[str]:
    """For each notifier, how the last message about a check since a time has fared."""
    rows = db.execute(
        "SELECT notifier, via, status, tried_at, max(deliveries.id)"
        f" {ledger.WITH_MESSAGES} WHERE check_name = ? AND raised_at >= ?"
        " AND status NOT IN ('moved', 'dropped') GROUP BY notifier",
        (check, since),
    )
    told = [
        f"{via or notifier}, at {local_time(at)}"
        if status == "delivered"
        else f"{notifier}: {_UNSETTLED.get(status, status)}"
        for notifier, via, status, at, _ in rows
    ]
    return list(map(one_line, told)) or ["nobody"]


def _tries(db: sqlite3.Connection, message_id: str) -> list[str]:
    """Notifiers go by name: the ledger holds no URL."""
    groups = "SELECT group_id FROM deliveries WHERE message_id = ?1"
    tries = db.execute(
        "SELECT message_id, notifier, outcome, detail, count(*), max(tried_at) FROM tries"
        f" WHERE message_id IN (SELECT ?1 UNION {groups})"
        " GROUP BY message_id, notifier, outcome, detail ORDER BY max(id)",
        (message_id,),
    ).fetchall()
    left_out = sum(count for *_, count, _ in tries[:-_MOST_TRIES])
    lines = [f"{left_out:,} earlier attempts"] if left_out else []
    for sent_id, notifier, outcome, detail, count, tried_at in tries[-_MOST_TRIES:]:
        when = f"{f'{count:,} times, last ' if count > 1 else ''}at {local_time(tried_at)}"
        what = f"{_OUTCOMES.get(outcome, outcome)} {when}{f' ({detail})' if detail else ''}"
        group = "" if sent_id == message_id else f", in group {sent_id}"
        lines.append(f"{one_line(notifier)}: {what}{group}")
    unsettled = db.execute(
        "SELECT notifier, status FROM deliveries WHERE message_id = ? AND status != 'delivered'",
        (message_id,),
    )
    return lines + [f"{one_line(name)}: {_UNSETTLED.get(s, s)}" for name, s in unsettled]
