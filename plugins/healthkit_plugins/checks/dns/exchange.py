"""Getting one DNS reply.

dnspython's own UDP socket is not connected, so a closed port would look like a slow server.
"""

import asyncio
import contextlib
import socket

import dns.exception
import dns.flags
import dns.message
import dns.rcode
from dns.message import Message

from healthkit import Context, Fault, net
from healthkit_plugins.network.deadlines import cutoff, share
from healthkit_plugins.network.hosts import Endpoint, socket_address

_RESEND_SECONDS = 1.0


async def ask(
    query: Message, addresses: list[Endpoint], peer: str, context: Context, *, tcp: bool
) -> Message:
    """Try each address in turn, as a resolver would, until one says something about the name."""
    refusal, faults, until = None, [], cutoff(context)
    for tried, address in enumerate(addresses):
        limit = share(until, len(addresses) - tried)
        try:
            reply = None if tcp else await _over_udp(query, address, peer, limit)
            if reply is None or reply.flags & dns.flags.TC:
                reply = await _over_tcp(query, address, peer, limit, context)
        except Fault as fault:
            faults.append(fault)
            continue
        if reply.rcode() in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
            return reply
        refusal = reply
    if refusal is None:
        raise min(faults, key=lambda fault: fault.reason == "local_error")
    return refusal


async def _over_udp(query: Message, address: Endpoint, peer: str, until: float) -> Message:
    loop, garbled = asyncio.get_running_loop(), False
    try:
        family, sockaddr = socket_address(*address)
        with socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.setblocking(False)
            sock.connect(sockaddr)
            while loop.time() < until:
                sock.send(query.to_wire())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(min(loop.time() + _RESEND_SECONDS, until)):
                        while (
                            reply := _reply_to(query, await loop.sock_recv(sock, 65535))
                        ) is None:
                            garbled = True
                            await asyncio.sleep(0)  # a flood must not hold the loop
                        return reply
    except OSError as error:
        raise net.fault_for(error, peer) from None
    raise _not_dns(peer) if garbled else _silent(peer)


async def _over_tcp(
    query: Message, address: Endpoint, peer: str, until: float, context: Context
) -> Message:
    data = b""
    try:
        async with asyncio.timeout_at(until), net.connect(context, *address) as stream:
            await stream.send(query.to_wire(prepend_length=True))
            while len(data) < 2 + (size := int.from_bytes(data[:2])):
                if not (more := await stream.read()):
                    raise _not_dns(peer) if data else net.fault_for(OSError(), peer)
                data += more
    except TimeoutError:
        raise _silent(peer) from None
    reply = _reply_to(query, data[2 : 2 + size])
    if reply is None or reply.flags & dns.flags.TC:
        raise _not_dns(peer)
    return reply


def _reply_to(query: Message, data: bytes) -> Message | None:
    try:
        reply = dns.message.from_wire(data, ignore_trailing=True, raise_on_truncation=True)
    except dns.message.Truncated as truncated:
        reply = truncated.message()  # type: ignore[no-untyped-call]
    except (dns.exception.DNSException, ValueError):
        return None
    return reply if query.is_response(reply) else None


def _silent(peer: str) -> Fault:
    return Fault("timeout", f"no answer from {peer}")


def _not_dns(peer: str) -> Fault:
    return Fault("unexpected_output", f"what {peer} sent is no DNS reply to the question")
