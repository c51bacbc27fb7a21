"""The records in a reply, as the text that rules read."""

import contextlib

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
from dns.rdtypes.svcbbase import SVCBBase
from dns.rdtypes.txtbase import TXTBase

from healthkit import Fault

ONLY_NAMES_AND_NUMBERS = frozenset(
    {"A", "AAAA", "CNAME", "DNAME", "DS", "MX", "NS", "PTR", "SOA", "SRV", "SSHFP", "TLSA"}
)
"""The types whose text has no letter case."""


def records_in(reply: dns.message.Message, query: str, wanted: str, peer: str) -> list[str]:
    """Sorted, since servers shuffle them. Raises a `Fault` if there is none."""
    chain = None
    if isinstance(reply, dns.message.QueryMessage):
        with contextlib.suppress(dns.exception.DNSException):  # aliases that form a cycle
            chain = reply.resolve_chaining()
    if reply.rcode() == dns.rcode.NXDOMAIN:
        raise Fault("unreachable", f"{query} does not exist, says {peer}")
    if chain and chain.answer and reply.rcode() == dns.rcode.NOERROR:
        return sorted(map(_as_text, chain.answer))
    if chain and chain.cnames and not _has_resolved(reply, chain.canonical_name):
        alias = f"{query} is an alias of {chain.canonical_name}, which {peer} does not serve"
        raise Fault("no_evidence", f'{alias}; ask a resolver, or set type = "CNAME"')
    if reply.rcode() != dns.rcode.NOERROR:
        code = dns.rcode.to_text(reply.rcode())
        raise Fault("server_error", f"{peer} answered {code} for {query}")
    if chain and not _has_resolved(reply, chain.canonical_name) and _delegates(reply):
        delegated = f"{peer} leaves {query} to other servers"
        raise Fault("no_evidence", f"{delegated}; ask one of those, or a resolver")
    raise Fault("unexpected_output", f"{query} has no {wanted} record, says {peer}")


def _has_resolved(reply: dns.message.Message, name: dns.name.Name) -> bool:
    """Whether the server went after the name: as a resolver, or in a zone of its own."""
    zones = (each.name for each in reply.authority if each.rdtype == dns.rdatatype.SOA)
    is_resolver = reply.flags & dns.flags.RA
    return bool(is_resolver) or any(name.is_subdomain(zone) for zone in zones)


def _delegates(reply: dns.message.Message) -> bool:
    """A server that has lost its zone may point to the root, which is no delegation."""
    zones = (each.name for each in reply.authority if each.rdtype == dns.rdatatype.NS)
    return not reply.flags & dns.flags.AA and any(zone != dns.name.root for zone in zones)


def _as_text(record: dns.rdata.Rdata) -> str:
    if isinstance(record, TXTBase):  # its strings are one text, cut every 255 bytes
        pieces = (record.replace(strings=[each]).to_text()[1:-1] for each in record.strings)
        return f'"{"".join(pieces)}"'
    if isinstance(record, SVCBBase):
        return record.replace(target=record.target.canonicalize()).to_text()
    canonical = record.to_digestable()  # with its names in lower case
    return dns.rdata.from_wire(
        record.rdclass, record.rdtype, canonical, 0, len(canonical)
    ).to_text()
