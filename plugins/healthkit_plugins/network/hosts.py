"""Hosts as people write them."""

import ipaddress
import socket
from typing import Any, Literal, NamedTuple

from healthkit import Fault, Secret, net

IpVersion = Literal[4, 6]


class Endpoint(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        if not self.port:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_endpoint(key: str, text: str, port: int | None, default: int | None = None) -> Endpoint:
    """`name`, `name:port`, an IPv6 address or `[address]:port`. A port in the text wins."""
    host, own_port = text.strip(), ""
    if host.count(":") == 1 or "]:" in host:
        host, _, own_port = host.rpartition(":")
    host = host.removeprefix("[").removesuffix("]")
    if not is_host(host) or (own_port and not own_port.isdecimal()):
        raise ValueError(f"{key} must be a name or an address, without a scheme or a path")
    number = int(own_port[:9]) if own_port else default if port is None else port
    if number is None:
        raise ValueError(f'port is required, unless {key} is written as "name:port"')
    if (own_port or port is not None) and not 0 < number < 65536:
        raise ValueError("port must be from 1 to 65535")
    return Endpoint(host, number)


def is_host(text: str) -> bool:
    try:
        net.read_url(f"http://{Endpoint(text, 1)}")
    except ValueError:
        return False
    return not any(sign in text for sign in "/?#@")


def reveal_endpoint(host: Secret, port: int | None, default: int | None = None) -> Endpoint:
    """The endpoint for one run. What comes from the environment or a file is checked only now."""
    try:
        return read_endpoint("host", host.reveal(), port, default)
    except ValueError as error:
        raise Fault("local_error", str(error)) from None


def validate_endpoint(
    host: Secret, port: int | None, default: int | None, ip_version: IpVersion | None
) -> None:
    """Raise a ValueError for what can be seen to be wrong when the configuration loads."""
    if host.literal is None:
        read_endpoint("host", "unknown", port, 1)
        return
    name = read_endpoint("host", host.literal, port, default).host
    try:
        version = ipaddress.ip_address(name).version
    except ValueError:
        return
    if ip_version not in (None, version):
        raise ValueError(f"ip_version is {ip_version}, but host is an address of the other version")


def socket_address(address: str, port: int) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    """The family and the socket address of an IP address. No resolver is asked."""
    family, *_, sockaddr = socket.getaddrinfo(address, port, flags=socket.AI_NUMERICHOST)[0]
    return family, sockaddr
