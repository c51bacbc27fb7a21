"""Connect to a port, and optionally hold a dialogue and judge the answer."""

import dataclasses
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

import healthkit
from healthkit import Check, Context, Kind, Output, Verdict, net
from healthkit_plugins.network import series
from healthkit_plugins.network.addresses import Gathered
from healthkit_plugins.network.dialogues import Dialogue, Step
from healthkit_plugins.network.expiry import Chain
from healthkit_plugins.network.hosts import (
    Endpoint,
)
from healthkit_plugins.network.listening import has_rules, listen
from healthkit_plugins.network.options import HostOptions


@dataclass
class Options(HostOptions):
    send: str | None = None
    """Text to send once connected, as UTF-8. Include line endings: `"PING\\r\\n"`."""
    steps: list[Step] = field(default_factory=list)
    """A dialogue in place of `send`: `{ expect }`, `{ send }` and `{ starttls = true }`."""
    tls: bool = False
    """Connect with TLS."""

    def __post_init__(self) -> None:
        super().__post_init__()
        handshakes = self.tls + sum(step.starttls for step in self.steps)
        if not handshakes and (self.server_name or self.ca_file):
            raise ValueError("server_name and ca_file need tls = true, or a step with starttls")
        if handshakes > 1:
            raise ValueError("TLS can start only once: set tls, or one step with starttls")
        if self.send is not None and self.steps:
            raise ValueError("send and steps cannot be combined; make send the first step")


class _Details(NamedTuple):
    peer: str
    chain: Chain
    missed: str
    """What a step waited for in vain."""


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> Kind:
    descriptors = options.descriptors()
    return Kind(failed=net.SERVICE_FAILED, descriptors=descriptors, series=series.tcp)


@healthkit.hookimpl
async def healthkit_run_check(check: Check, options: Options, context: Context) -> Gathered:
    endpoint = options.endpoint()
    context.note(f"connect to {endpoint}{' with TLS' if options.tls else ''}")
    return await options.gather(lambda at: _ask(endpoint, at, check, options, context), context)


async def _ask(
    endpoint: Endpoint, address: str | None, check: Check, options: Options, context: Context
) -> Output:
    tls = options.tls_settings()
    async with net.connect(
        context,
        *endpoint,
        tls=tls if options.tls else None,
        ip_version=options.ip_version,
        address=address,
    ) as stream:
        if options.send:
            await stream.send(options.send)
        dialogue = Dialogue(stream, context)
        missed = await dialogue.run(options.steps, tls)
        output = Output(dialogue.received())
        if has_rules(check) and not missed:
            output = await listen(_chunks(stream), output, stream.peer, check, context)
    chain = Chain(stream.certificates, context.now)
    details = _Details(stream.peer, chain, missed)
    return dataclasses.replace(output, measurements=chain.measurements(), details=details)


async def _chunks(stream: net.Stream) -> AsyncIterator[bytes]:
    while data := await stream.read():
        yield data


@healthkit.hookimpl
async def healthkit_validate_output(
    check: Check, options: Options, output: Output
) -> Verdict | None:
    details: _Details | None = output.details
    if details is None:
        return None
    if details.missed:
        return _verdict_on_a_miss(details.missed, check, output)
    if warning := details.chain.warning(options.expiry_warning):
        return warning
    done = "every step passed with" if options.steps else "connected to"
    return None if check.ok_if else Verdict("passed", f"{done} {details.peer}")


def _verdict_on_a_miss(missed: str, check: Check, output: Output) -> Verdict:
    last = Output(output.stdout.strip().rpartition("\n")[2])
    notice = healthkit.recognise(check, last)
    is_about_us = notice and notice.reason in ("logged_out", "rate_limited")
    reason = notice.reason if notice and is_about_us else "unexpected_output"
    return Verdict(reason, f'{missed}; the last line was "{healthkit.quote(last)}"')
