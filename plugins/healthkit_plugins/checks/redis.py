"""Send a command to Redis or Valkey, and judge the reply."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yarl import URL

import healthkit
from healthkit import net
from healthkit_plugins.network.drivers import require_driver
from healthkit_plugins.network.expiry import Chain

_KIND = healthkit.Kind(failed=net.SERVICE_FAILED, descriptors=1)
# By how an error starts. The first that fits counts, and any other is the server's.
_REASONS = {
    "logged_out": ("WRONGPASS", "NOAUTH", "NOPERM", "DENIED", "ERR AUTH", "ERR invalid password"),
    "server_error": ("ERR max number of clients",),
    "usage_error": (
        *("ERR", "WRONGTYPE", "READONLY", "MOVED", "ASK", "CROSSSLOT", "NOSCRIPT", "NOGROUP"),
        *("BUSYGROUP", "BUSYKEY", "NOPROTO", "NOTBUSY", "INVALIDOBJ"),
    ),
}


@dataclass
class Options:
    url: healthkit.Secret
    """`redis://user@host:6379/0`, or `rediss://` for TLS. Only the host is required."""
    password: healthkit.Secret | None = None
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


@healthkit.hookimpl
def healthkit_describe_check() -> healthkit.Kind:
    return _KIND


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: healthkit.Context) -> healthkit.Output:
    try:
        url = options.read_url()
    except ValueError as error:
        raise healthkit.Fault("local_error", str(error)) from None
    password = options.password.reveal() if options.password else url.password
    tls = net.Tls(options.ca_file) if url.scheme == "rediss" else None
    context.note(f"{options.command[0]} on {options.url.reveal()}")
    async with net.connect(context, url.raw_host or "", url.port or 6379, tls=tls) as stream:
        if password:
            await _ask(stream, ["AUTH", *([url.user] if url.user else []), password])
        if (database := url.path.strip("/")) not in ("", "0"):
            await _ask(stream, ["SELECT", database])
        reply = await _ask(stream, list(map(str, options.command)))
    measurements = Chain(stream.certificates).measurements()
    if isinstance(reply, int):
        measurements["value"] = reply
    text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False, default=str)
    return healthkit.Output(text, measurements=measurements)


async def _ask(stream: net.Stream, command: list[str]) -> Any:
    import hiredis

    reader = hiredis.Reader(encoding="utf-8", errors="replace", notEnoughData=...)
    words: Any = tuple(command)
    await stream.send(hiredis.pack_command(words))
    try:
        while (reply := reader.gets()) is ...:
            if not (data := await stream.read()):
                raise healthkit.Fault("unreachable", f"{stream.peer} hung up without a reply")
            reader.feed(data)
    except hiredis.ProtocolError:
        not_redis = f"{stream.peer} did not answer as Redis does"
        raise healthkit.Fault("unexpected_output", not_redis) from None
    if isinstance(reply, hiredis.ReplyError):
        said = str(reply)
        fitting = (reason for reason, starts in _REASONS.items() if said.startswith(starts))
        raise healthkit.Fault(next(fitting, "server_error"), f'{stream.peer} said "{said}"')
    return reply


@healthkit.hookimpl
async def healthkit_validate_output(
    check: healthkit.Check, options: Options, output: healthkit.Output
) -> healthkit.Verdict | None:
    if check.ok_if:
        return None
    # Other servers also greet with a line that starts with "+".
    if [str(word).upper() for word in options.command] == ["PING"] and output.stdout != "PONG":
        problem = f'PING got "{healthkit.quote(output)}", not PONG'
        return healthkit.Verdict("unexpected_output", problem, fallback=True)
    return healthkit.Verdict("passed", f"{options.command[0]} was answered")
