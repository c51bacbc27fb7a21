"""Ask a DNS server for a name's records, and judge them."""

import asyncio
import contextlib
from dataclasses import dataclass

import dns.exception
import dns.message
import dns.name
import dns.rdatatype
import dns.resolver
import dns.reversename

import healthkit
from healthkit import Context, Fault, Kind, Output, Verdict, net
from healthkit_plugins.checks.dns.exchange import ask
from healthkit_plugins.checks.dns.records import ONLY_NAMES_AND_NUMBERS, records_in
from healthkit_plugins.network import series
from healthkit_plugins.network.hosts import Endpoint, read_endpoint
from healthkit_plugins.options import raise_problems


@dataclass
class Options:
    query: str
    """The full name to look up; no search domain is added. For `PTR`, an address will do."""
    type: str = "A"
    """The type of record, such as `AAAA`, `MX` or `TXT`."""
    server: str | None = None
    """A host name or IP address, with an optional `:port`. By default, the servers in
    `/etc/resolv.conf`."""
    port: int = 53
    """Used unless `server` has one."""
    tcp: bool = False
    """Ask over TCP. An answer too long for UDP is fetched over TCP in any case."""

    def __post_init__(self) -> None:
        self.type = self.type.upper()
        problems = []
        for read in (self.name, self.record_type, self.endpoint):
            try:
                read()
            except ValueError as error:
                problems.append(str(error))
        raise_problems(problems)

    def name(self) -> dns.name.Name:
        if self.type == "PTR":
            with contextlib.suppress(dns.exception.SyntaxError, ValueError):
                return dns.reversename.from_address(self.query)
        if self.query and not any(sign.isspace() or sign in ":@" for sign in self.query):
            with contextlib.suppress(dns.exception.DNSException, ValueError):
                return dns.name.from_text(self.query)
        raise ValueError('query must be a domain name, such as "example.net"')

    def record_type(self) -> dns.rdatatype.RdataType:
        with contextlib.suppress(dns.exception.DNSException, ValueError):
            if not dns.rdatatype.is_metatype(found := dns.rdatatype.from_text(self.type)):
                return found
        raise ValueError('type must be one type of record, such as "A", "AAAA", "MX" or "TXT"')

    def endpoint(self) -> Endpoint:
        return read_endpoint("server", "system" if self.server is None else self.server, self.port)


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=1, series=series.dns)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    # Without EDNS, which some servers answer with FORMERR though they know the name.
    query = dns.message.make_query(options.name(), options.record_type())
    peer = str(options.endpoint()) if options.server else "this machine's resolver"
    context.note(f"ask {peer} for {options.type} {options.query}")
    servers = [options.endpoint()] if options.server else await _system_servers(options.port)
    addresses = [
        Endpoint(address, port)
        for host, port in servers
        for address in await net.lookup(context, host)
    ]
    try:
        reply = await ask(query, addresses, peer, context, tcp=options.tcp)
    except Fault as fault:
        raise fault if options.server else Fault("local_error", fault.message) from None
    text = "".join(f"{line}\n" for line in records_in(reply, options.query, options.type, peer))
    return Output(text, ignore_case=options.type in ONLY_NAMES_AND_NUMBERS)


async def _system_servers(port: int) -> list[Endpoint]:
    try:
        system = await asyncio.to_thread(dns.resolver.Resolver)
    except (dns.exception.DNSException, ValueError) as error:
        cause = f"/etc/resolv.conf names no usable resolver ({error})"
        raise Fault("local_error", f"{cause}; set server") from None
    return [Endpoint(str(address), port) for address in system.nameservers]


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict:
    if not (records := ", ".join(output.stdout.splitlines())):
        return Verdict("no_evidence", "no record was seen")
    return Verdict("passed", f"{options.query} {options.type}: {records}")
