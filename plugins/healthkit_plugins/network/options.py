"""The options that `tcp` and `tls` share, and asking one address of the host or all of them."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import healthkit
from healthkit import Context, Output, Secret, net
from healthkit_plugins.network.addresses import DESCRIPTORS, Gathered, ask_each_address
from healthkit_plugins.network.hosts import (
    Endpoint,
    IpVersion,
    is_host,
    reveal_endpoint,
    validate_endpoint,
)


@dataclass
class HostOptions:
    host: Secret
    """A host name or IP address, with an optional `:port`."""
    port: int | None = None
    """Required, unless `host` has one."""
    server_name: str | None = None
    """The name for SNI and for verifying the certificate. By default, `host`."""
    ca_file: Path | None = None
    """PEM certificates to trust instead of the system's."""
    verify: bool = True
    """With `false`, any certificate is accepted."""
    expiry_warning: healthkit.Duration | None = None
    """`degraded` this long before a certificate expires; 0 for never. By default 14 days, at most a
    sixth of its lifetime."""
    ip_version: IpVersion | None = None
    """Use only IPv4, or only IPv6."""
    all_addresses: bool = False
    """Every IP address of the host must pass."""

    def __post_init__(self) -> None:
        validate_endpoint(self.host, self.port, self.default_port(), self.ip_version)
        if self.server_name is not None and not is_host(self.server_name):
            raise ValueError("server_name must be the name of a host, without a port")

    def default_port(self) -> int | None:
        return None

    def endpoint(self) -> Endpoint:
        return reveal_endpoint(self.host, self.port, self.default_port())

    def tls_settings(self) -> net.Tls:
        return net.Tls(self.ca_file, verify=self.verify, server_name=self.server_name)

    def descriptors(self) -> int:
        return DESCRIPTORS if self.all_addresses else 1

    async def gather(
        self, ask: Callable[[str | None], Coroutine[Any, Any, Output]], context: Context
    ) -> Gathered:
        """`ask` gets an address, or None for whichever answers first."""
        if not self.all_addresses:
            return await ask(None)
        return await ask_each_address(ask, self.endpoint().host, self.ip_version, context)
