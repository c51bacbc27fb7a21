"""Verify a server's certificates, and warn before one expires."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import healthkit
from healthkit import net
from healthkit_plugins.checks.tls.starttls import PORTS, ask_for_tls
from healthkit_plugins.network.addresses import DESCRIPTORS, Gathered, ask_each_address
from healthkit_plugins.network.expiry import Chain
from healthkit_plugins.network.hosts import (
    IpVersion,
    reveal_endpoint,
    validate_endpoint,
    validate_server_name,
)


@dataclass
class Options:
    host: healthkit.Secret
    """A host name or IP address, with an optional `:port`."""
    port: int | None = None
    """Used unless `host` has one. By default 443, or with `starttls` the protocol's own."""
    starttls: Literal["smtp", "imap", "pop3", "postgres"] | None = None
    """Use this protocol's STARTTLS."""
    server_name: str | None = None
    """The name for SNI and for verifying the certificate. By default, `host`."""
    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""
    verify: bool = True
    """With `false`, any chain and name are accepted, and only expiry is checked."""
    expiry_warning: healthkit.Duration | None = None
    """`degraded` this long before a certificate expires; 0 for never. By default 14 days, at most a
    sixth of its lifetime."""
    ip_version: IpVersion | None = None
    """Use only IPv4, or only IPv6."""
    all_addresses: bool = False
    """Every IP address of the host must pass."""

    def __post_init__(self) -> None:
        validate_endpoint(self.host, self.port, PORTS[self.starttls], self.ip_version)
        validate_server_name(self.server_name)


@healthkit.hookimpl
def healthkit_describe_check(options: Options) -> healthkit.Kind:
    descriptors = DESCRIPTORS if options.all_addresses else 1
    return healthkit.Kind(failed=net.SERVICE_FAILED, descriptors=descriptors)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: healthkit.Context) -> Gathered:
    endpoint = reveal_endpoint(options.host, options.port, PORTS[options.starttls])
    context.note(f"TLS handshake with {endpoint}")
    tls = net.Tls(options.ca_file, verify=options.verify, server_name=options.server_name)

    async def ask(address: str | None) -> healthkit.Output:
        ip_version = options.ip_version
        async with net.connect(
            context, *endpoint, ip_version=ip_version, address=address
        ) as stream:
            if options.starttls:
                await ask_for_tls(stream, options.starttls)
            await stream.start_tls(tls)
        if not stream.certificates:
            raise healthkit.Fault("certificate", f"{endpoint} showed no certificate")
        chain = Chain(stream.certificates, context.now)
        return healthkit.Output(
            chain.first_to_end(), measurements=chain.measurements(), details=chain
        )

    if options.all_addresses:
        return await ask_each_address(ask, endpoint.host, options.ip_version, context)
    return await ask(None)


@healthkit.hookimpl
async def healthkit_validate_output(
    options: Options, output: healthkit.Output
) -> healthkit.Verdict:
    chain: Chain | None = output.details
    if chain is None:
        return healthkit.Verdict("no_evidence", "no certificate was seen")
    if chain.has_ended():  # only a chain that was not verified gets this far
        return healthkit.Verdict("certificate", chain.first_to_end())
    verified = "the chain verifies" if options.verify else "the chain was not verified"
    passed = healthkit.Verdict("passed", f"{verified}; {chain.first_to_end()}")
    return chain.warning(options.expiry_warning) or passed
