"""Send a command to Redis or Valkey, and judge the reply."""

import asyncio
import contextlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yarl import URL

import healthkit
from healthkit import Check, Context, Fault, Kind, Output, Secret, State, Verdict, net
from healthkit_plugins.network.deadlines import cutoff
from healthkit_plugins.network.drivers import require_driver
from healthkit_plugins.network.expiry import Chain

# By how an error starts. The first that fits counts, and any other is the server's.
_REASONS = {
    "logged_out": ("WRONGPASS", "NOAUTH", "NOPERM", "DENIED", "ERR AUTH", "ERR invalid password"),
    "server_error": ("ERR max number of clients",),
    "usage_error": (
        *("ERR", "WRONGTYPE", "READONLY", "MOVED", "ASK", "CROSSSLOT", "NOSCRIPT", "NOGROUP"),
        *("BUSYGROUP", "BUSYKEY", "NOPROTO", "NOTBUSY", "INVALIDOBJ"),
    ),
}
_EVICTING = ("volatile", "allkeys")
_REPLICAS_NEEDED = "min-slaves-to-write"  # the old name, which every version knows


@dataclass
class Options:
    url: Secret
    """`redis://user@host:6379/0`, or `rediss://` for TLS. Only the host is required."""
    password: Secret | None = None
    """The password, in place of one in `url`."""
    command: list[str | int] = field(default_factory=lambda: ["PING"])
    """The command and its arguments."""
    ca_file: Path | None = None
    """With `rediss://`, PEM certificates to trust instead of the system's."""

    def __post_init__(self) -> None:
        require_driver("hiredis", "redis")
        if not self.command:
            raise ValueError('command is empty; write it as a list, such as ["GET", "mode"]')
        if self.url.literal is not None:
            self.read_url()

    def read_url(self) -> URL:
        url = net.read_url(self.url, schemes=("redis", "rediss"))
        if url.query_string or not (url.path.strip("/") or "0").isdecimal():
            raise ValueError("url can end only with the number of a database, such as /0")
        if self.ca_file and url.scheme != "rediss":
            raise ValueError("ca_file needs a url with rediss://")
        return url

    @property
    def is_ping(self) -> bool:
        return [str(word).upper() for word in self.command] == ["PING"]


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=1)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    try:
        url = options.read_url()
    except ValueError as error:
        raise Fault("local_error", str(error)) from None
    password = options.password.reveal() if options.password else url.password
    tls = net.Tls(options.ca_file) if url.scheme == "rediss" else None
    context.note(f"{options.command[0]} on {options.url.reveal()}")
    async with net.connect(context, url.raw_host or "", url.port or 6379, tls=tls) as stream:
        if password:
            await _ask(stream, ["AUTH", *([url.user] if url.user else []), password])
        if (database := url.path.strip("/")) not in ("", "0"):
            await _ask(stream, ["SELECT", database])
        reply = await _ask(stream, list(map(str, options.command)))
        info = await _info(stream, context) if options.is_ping and reply == "PONG" else {}
    measurements = Chain(stream.certificates).measurements()
    if isinstance(reply, int):
        measurements["value"] = reply
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False, default=str)
    return Output(text, measurements=measurements, details=info)


async def _info(stream: net.Stream, context: Context) -> dict[str, str]:
    """The fields of INFO and its sequels. A proxy, or a user without the right, gives none."""
    text = ""
    with contextlib.suppress(Fault, TimeoutError):
        async with asyncio.timeout_at(cutoff(context)):
            text = str(await _ask(stream, ["INFO"]))
            if "cluster_enabled:1" in text:
                text += str(await _ask(stream, ["CLUSTER", "INFO"]))
            if "min_slaves_good_slaves:" in text:  # INFO does not say how many are needed
                setting = await _ask(stream, ["CONFIG", "GET", _REPLICAS_NEEDED])
                if isinstance(setting, list) and setting:
                    text += f"\nreplicas_needed:{setting[-1]}"
    return dict(re.findall(r"^(\w+):(\S*)", text, re.MULTILINE))


async def _ask(stream: net.Stream, command: list[str]) -> Any:
    import hiredis

    reader = hiredis.Reader(encoding="utf-8", errors="replace", notEnoughData=...)
    words: Any = tuple(command)
    await stream.send(hiredis.pack_command(words))
    try:
        while (reply := reader.gets()) is ...:
            if not (data := await stream.read()):
                raise Fault("unreachable", f"{stream.peer} hung up without a reply")
            reader.feed(data)
    except hiredis.ProtocolError:
        not_redis = f"{stream.peer} did not answer as Redis does"
        raise Fault("unexpected_output", not_redis) from None
    if isinstance(reply, hiredis.ReplyError):
        said = str(reply)
        fitting = (reason for reason, starts in _REASONS.items() if said.startswith(starts))
        raise Fault(next(fitting, "server_error"), f'{stream.peer} said "{said}"')
    return reply


@healthkit.hookimpl
async def healthkit_validate_output(
    check: Check, options: Options, output: Output
) -> Verdict | None:
    if verdict := _judge_info(output.details or {}):
        return verdict
    if check.ok_if:
        return None
    # Other servers also greet with a line that starts with "+".
    if options.is_ping and output.stdout != "PONG":
        problem = f'PING got "{healthkit.quote(output)}", not PONG'
        return Verdict("unexpected_output", problem, fallback=True)
    unanswered = _unanswered(output.details or {}) if options.is_ping else None
    but = f", but {unanswered} was not" if unanswered else ""
    return Verdict("passed", f"{options.command[0]} was answered{but}")


def _unanswered(info: dict[str, str]) -> str | None:
    if info.get("cluster_enabled") == "1" and "cluster_state" not in info:
        return "CLUSTER INFO"
    if "min_slaves_good_slaves" in info and "replicas_needed" not in info:
        return "CONFIG GET"
    return None if info else "INFO"


def _judge_info(info: dict[str, str]) -> Verdict | None:
    """What a PONG hides. A server that is loading, or cannot save, refuses PING itself."""
    if info.get("cluster_state") == "fail":
        return Verdict("server_error", "its cluster is down")
    if info.get("master_link_status") == "down":
        stale = "this replica has no link to its master, so its data is stale"
        return Verdict("server_error", stale, State.DEGRADED)
    if info.get("role") != "master":
        return None
    needed = _number(info, "replicas_needed") or 1
    if "min_slaves_good_slaves" in info and _number(info, "min_slaves_good_slaves") < needed:
        return Verdict("server_error", "it refuses writes: too few replicas are in step")
    if _is_out_of_memory(info):
        full = "it refuses writes: it is over maxmemory, and may evict no key"
        return Verdict("server_error", full)
    return None


def _is_out_of_memory(info: dict[str, str]) -> bool:
    """A cache is often a little over its limit, and makes room at the next write."""
    used = _number(info, "used_memory") - _number(info, "mem_not_counted_for_evict")
    policy = info.get("maxmemory_policy", "")
    evictable = "expires=[1-9]" if "volatile" in policy else "keys=[1-9]"
    has_none = not any(re.search(evictable, value) for value in info.values())
    cannot_evict = policy == "noeviction" or (policy.startswith(_EVICTING) and has_none)
    return cannot_evict and 0 < _number(info, "maxmemory") < used


def _number(info: dict[str, str], key: str) -> int:
    return int(info[key]) if info.get(key, "").isdecimal() else 0
