"""Verify a server's certificates, and warn before one expires."""

from dataclasses import dataclass
from typing import Literal

import healthkit
from healthkit import Context, Fault, Kind, Output, Verdict, net
from healthkit_plugins.checks.tls.starttls import PORTS, ask_for_tls
from healthkit_plugins.network.addresses import Gathered
from healthkit_plugins.network.expiry import Chain
from healthkit_plugins.network.options import HostOptions


@dataclass
class Options(HostOptions):
    port: int | None = None
    """Used unless `host` has one. By default 443, or with `starttls` the protocol's own."""
    starttls: Literal["smtp", "imap", "pop3", "postgres"] | None = None
    """Use this protocol's STARTTLS."""
    verify: bool = True
    """With `false`, any chain and name are accepted, and only expiry is checked."""

    def default_port(self) -> int:
        return PORTS[self.starttls]


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=options.descriptors())


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Gathered:
    endpoint = options.endpoint()
    context.note(f"TLS handshake with {endpoint}")

    async def ask(address: str | None) -> Output:
        async with net.connect(
            context, *endpoint, ip_version=options.ip_version, address=address
        ) as stream:
            if options.starttls:
                await ask_for_tls(stream, options.starttls)
            await stream.start_tls(options.tls_settings())
        if not stream.certificates:
            raise Fault("certificate", f"{endpoint} showed no certificate")
        chain = Chain(stream.certificates, context.now)
        return Output(chain.first_expiry(), measurements=chain.measurements(), details=chain)

    return await options.gather(ask, context)


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict:
    chain: Chain | None = output.details
    if chain is None:
        return Verdict("no_evidence", "no certificate was seen")
    if chain.has_expired():  # only a chain that was not verified gets this far
        return Verdict("certificate", chain.first_expiry())
    verified = "the chain verifies" if options.verify else "the chain was not verified"
    passed = Verdict("passed", f"{verified}; {chain.first_expiry()}")
    return chain.warning(options.expiry_warning) or passed
