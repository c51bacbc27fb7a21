"""Ask gRPC's standard health service.

This is one call over h2. A gRPC library would hide whose fault an error is: it reports a refused
connection, a bad certificate, a failed lookup and a proxy's 429 all as UNAVAILABLE.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import healthkit
from healthkit import Context, Fault, Kind, Output, Secret, Verdict, net
from healthkit_plugins.network.drivers import require_driver
from healthkit_plugins.network.expiry import Chain
from healthkit_plugins.network.hosts import reveal_endpoint, validate_endpoint

_LONGEST_SERVICE = 1024
_STATES = {
    "UNKNOWN": "no_evidence",
    "SERVING": "passed",
    "NOT_SERVING": "server_error",
    "SERVICE_UNKNOWN": "usage_error",
}
# By `grpc-status`. Any other error is the server's.
_ERRORS = {
    "3": ("usage_error", "refused the request"),
    "4": ("timeout", "ran out of time"),
    "5": ("usage_error", "does not know this service"),
    "7": ("logged_out", "denied the request"),
    "8": ("rate_limited", "is out of a quota"),
    "12": ("usage_error", "has no health service"),
    "16": ("logged_out", "wants a credential"),
}


@dataclass
class Options:
    host: Secret
    """A host name or IP address, with an optional `:port`."""
    port: int | None = None
    """Required, unless `host` has one."""
    service: str = ""
    """The service to ask about. By default, the whole server."""
    tls: bool = False
    """Connect with TLS."""
    ca_file: Path | None = None
    """With `tls`, PEM certificates to trust instead of the system's."""

    def __post_init__(self) -> None:
        require_driver("h2.connection", "grpc")
        validate_endpoint(self.host, self.port, None, None)
        if self.ca_file and not self.tls:
            raise ValueError("ca_file needs tls = true")
        if len(self.service) > _LONGEST_SERVICE:
            raise ValueError(f"service can have at most {_LONGEST_SERVICE:,} characters")


@healthkit.hookimpl
def healthkit_describe_check() -> Kind:
    return Kind(failed=net.SERVICE_FAILED, descriptors=1)


@healthkit.hookimpl
async def healthkit_run_check(options: Options, context: Context) -> Output:
    endpoint = reveal_endpoint(options.host, options.port)
    context.note(f"grpc.health.v1.Health/Check {options.service!r} on {endpoint}")
    request = {
        ":method": "POST",
        ":scheme": "https" if options.tls else "http",
        ":authority": str(endpoint).encode("idna").decode(),
        ":path": "/grpc.health.v1.Health/Check",
        "content-type": "application/grpc",
        "te": "trailers",
        "user-agent": f"healthkit/{healthkit.__version__}",
    }
    tls = net.Tls(options.ca_file, alpn=("h2",)) if options.tls else None
    async with net.connect(context, *endpoint, tls=tls) as stream:
        headers, body = await _call(stream, request, _request_for(options.service))
    _raise_for(headers, body, stream.peer)
    measurements = Chain(stream.certificates).measurements()
    return Output(_state_in(body, stream.peer), measurements=measurements)


def _request_for(service: str) -> bytes:
    """A flag, a length, and protobuf with the name in field 1."""
    name = service.encode(errors="replace")
    size = [len(name)] if len(name) < 128 else [len(name) & 127 | 128, len(name) >> 7]
    message = bytes([0x0A, *size]) + name if name else b""
    return b"\0" + len(message).to_bytes(4) + message


def _state_in(body: bytes, peer: str) -> str:
    """Protobuf leaves out a field that is 0, so an empty message is UNKNOWN."""
    message = body[5:] or b"\x08\x00"
    is_whole = body[:5] == b"\0" + len(body[5:]).to_bytes(4)
    if not (is_whole and len(message) > 1 and message[0] == 0x08 and message[1] < len(_STATES)):
        raise Fault("unexpected_output", f"what {peer} sent is no health status")
    return list(_STATES)[message[1]]


async def _call(
    stream: net.Stream, request: dict[str, str], message: bytes
) -> tuple[dict[str, str], bytes]:
    """The response's headers, with its trailers, and its body."""
    from h2 import connection, events, exceptions

    headers: dict[str, str] = {}
    client, body = connection.H2Connection(), b""
    client.initiate_connection()
    client.send_headers(1, list(request.items()))
    client.send_data(1, message, end_stream=True)
    while True:
        await stream.send(client.data_to_send())
        data = await stream.read()
        try:
            if data.startswith(b"HTTP/1") and not headers:
                raise exceptions.ProtocolError
            happened: list[Any] = client.receive_data(data)
        except exceptions.ProtocolError:
            problem = f"{stream.peer} does not speak HTTP/2, which gRPC needs"
            raise Fault("unexpected_output", problem) from None
        for event in happened:
            if isinstance(event, events.ResponseReceived | events.TrailersReceived):
                headers |= {_text(name): _text(value) for name, value in event.headers}
            elif isinstance(event, events.DataReceived):
                body += event.data
                client.acknowledge_received_data(event.flow_controlled_length, 1)
            elif isinstance(event, events.StreamEnded):
                return headers, body
        if not data or any(isinstance(event, events.StreamReset) for event in happened):
            raise Fault("unreachable", f"{stream.peer} ended the call without an answer")


def _text(raw: bytes | str) -> str:
    return raw if isinstance(raw, str) else raw.decode(errors="replace")


def _raise_for(headers: dict[str, str], body: bytes, peer: str) -> None:
    code = headers.get("grpc-status")
    if code == "0":
        return
    if code is not None:
        reason, meaning = _ERRORS.get(code, ("server_error", "failed"))
        said = f': "{unquote(text)}"' if (text := headers.get("grpc-message")) else ""
        raise Fault(reason, f"{peer} {meaning} (gRPC status {code}){said}")
    # A proxy or a web server has answered.
    status = int(headers[":status"]) if headers.get(":status", "").isdecimal() else None
    if status == 404:
        raise Fault("usage_error", f"{peer} has no health service (HTTP 404)")
    answer = Output(_text(body), status=status, headers=headers)
    if verdict := net.judge_status(answer, peer=peer):
        raise Fault(verdict.reason, verdict.message, retry_after=verdict.retry_after)
    raise Fault("unexpected_output", f"the answer from {peer} is not gRPC")


@healthkit.hookimpl
async def healthkit_validate_output(options: Options, output: Output) -> Verdict:
    if output.stdout not in _STATES:
        return Verdict("unexpected_output", "the answer is no health status")
    subject = options.service or "the server"
    return Verdict(_STATES[output.stdout], f"{subject} is {output.stdout}")
