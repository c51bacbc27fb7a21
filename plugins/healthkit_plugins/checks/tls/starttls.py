"""Asking a server for TLS in its own protocol (RFC 3207, 2595 and 9051, and PostgreSQL's)."""

from healthkit import Fault, net

PORTS = {None: 443, "smtp": 25, "imap": 143, "pop3": 110, "postgres": 5432}
_SSL_REQUEST = bytes.fromhex("00000008 04d2162f")


async def ask_for_tls(stream: net.Stream, protocol: str) -> None:
    """Return once the server has given its go-ahead, and the handshake can start."""
    await {"smtp": _smtp, "imap": _imap, "pop3": _pop3, "postgres": _postgres}[protocol](stream)


async def _smtp(stream: net.Stream) -> None:
    _greeting(stream, await _smtp_reply(stream), "220", refusals=("4", "5"))
    # This machine's name is often no domain, which strict servers refuse. An address never is.
    await stream.send("EHLO [127.0.0.1]\r\n")
    _greeting(stream, await _smtp_reply(stream), "250", refusals=("4", "5"))
    await stream.send("STARTTLS\r\n")
    _go_ahead(stream, await _smtp_reply(stream), "220")


async def _smtp_reply(stream: net.Stream) -> str:
    """Its last line. A hyphen after the code says that more follow."""
    while (line := await _line(stream))[3:4] == "-" and line[:3].isdecimal():
        pass
    return line


async def _imap(stream: net.Stream) -> None:
    _greeting(stream, await _line(stream), "* OK", refusals=("* BYE",))
    await stream.send("a STARTTLS\r\n")
    while (line := await _line(stream)).startswith("*"):
        pass
    _go_ahead(stream, line, "A OK")


async def _pop3(stream: net.Stream) -> None:
    _greeting(stream, await _line(stream), "+OK", refusals=("-ERR",))
    await stream.send("STLS\r\n")
    _go_ahead(stream, await _line(stream), "+OK")


async def _postgres(stream: net.Stream) -> None:
    await stream.send(_SSL_REQUEST)
    answer = await stream.read()
    if answer[:1] == b"E":
        raise Fault("server_error", f"{stream.peer} turned the connection away")
    if answer != b"S":
        said = "offers no TLS" if answer == b"N" else "did not answer as PostgreSQL does"
        raise Fault("unexpected_output", f"{stream.peer} {said}")


async def _line(stream: net.Stream) -> str:
    if (line := await stream.read_line()) is None:
        raise Fault("unreachable", f"{stream.peer} hung up before TLS could start")
    return line


def _greeting(stream: net.Stream, line: str, wanted: str, refusals: tuple[str, ...]) -> None:
    if line.upper().startswith(refusals):
        raise Fault("server_error", f'{stream.peer} refuses service: "{line[:200]}"')
    if not line.upper().startswith(wanted):
        raise Fault("unexpected_output", f'{stream.peer} said "{line[:200]}", not {wanted}')


def _go_ahead(stream: net.Stream, line: str, wanted: str) -> None:
    if not line.upper().startswith(wanted):
        raise Fault("unexpected_output", f'{stream.peer} offers no TLS: "{line[:200]}"')
