"""Ask a DNS server for a name's records, and judge them."""

import asyncio
import contextlib
from dataclasses import dataclass

import dns.exception
import dns.message
import dns.name
import dns.rcode
import dns.rdatatype
import dns.resolver
import dns.reversename

import healthkit
from healthkit_plugins.checks.dns.exchange import ask
from healthkit_plugins.net.addresses import Endpoint, cutoff, read_endpoint, resolve
from healthkit_plugins.net.faults import SERVICE_FAILED

_KIND = healthkit.Kind(failed=SERVICE_FAILED, descriptors=1)


@dataclass
class Options:
    query: str
    """The full name to look up; no search domain is added. For `PTR`, an address will do."""
    type: str = "A"
    """The type of record, such as `AAAA`, `MX` or `TXT`."""
    server: str | None = None
    """A name or an address, or `name:port`. By default, the servers in `/etc/resolv.conf`."""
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
                problems.append(error)
        if problems:
            raise ExceptionGroup("the options of a dns check", problems)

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
def healthkit_describe_check() -> healthkit.Kind:
    return _KIND


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: healthkit.Context) -> healthkit.Output:
    until = cutoff(context.seconds_left)
    # Without EDNS, which some servers answer with FORMERR though they know the name.
    query = dns.message.make_query(options.name(), options.record_type())
    who = str(options.endpoint()) if options.server else "this machine's resolver"
    context.note(f"ask {who} for {options.type} {options.query}")
    servers = [options.endpoint()] if options.server else await _system_servers(options.port)
    addresses = [address for server in servers for address in await resolve(server, None, until)]
    try:
        reply = await ask(query, addresses, who, until, tcp=options.tcp)
    except healthkit.Fault as fault:
        raise fault if options.server else healthkit.Fault("local_error", fault.message) from None
    return healthkit.Output("".join(f"{line}\n" for line in _records(reply, options, who)))


async def _system_servers(port: int) -> list[Endpoint]:
    try:
        system = await asyncio.to_thread(dns.resolver.Resolver)
    except (dns.exception.DNSException, ValueError) as error:
        cause = f"/etc/resolv.conf names no usable resolver ({error})"
        raise healthkit.Fault("local_error", f"{cause}; set server") from None
    return [Endpoint(str(address), port) for address in system.nameservers]


def _records(reply: dns.message.Message, options: Options, who: str) -> list[str]:
    """Sorted, since servers shuffle them."""
    if reply.rcode() == dns.rcode.NXDOMAIN:
        raise healthkit.Fault("unreachable", f"{options.query} does not exist, says {who}")
    if reply.rcode() != dns.rcode.NOERROR:
        code = dns.rcode.to_text(reply.rcode())
        raise healthkit.Fault("server_error", f"{who} answered {code} for {options.query}")
    found = None
    if isinstance(reply, dns.message.QueryMessage):
        with contextlib.suppress(dns.exception.DNSException):  # aliases that go round in a circle
            found = reply.resolve_chaining().answer
    if not found:
        message = f"{options.query} has no {options.type} record, says {who}"
        raise healthkit.Fault("unexpected_output", message)
    return sorted(record.to_text() for record in found)


@healthkit.hookimpl
async def healthkit_validate_output(
    options: Options, output: healthkit.Output
) -> healthkit.Verdict:
    records = ", ".join(output.stdout.splitlines())
    return healthkit.Verdict("passed", f"{options.query} {options.type}: {records}")
