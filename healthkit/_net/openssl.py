"""TLS through pyOpenSSL, which brings a current OpenSSL of its own.

A handshake with the OpenSSL 3.0 that most systems give Python costs five times the CPU. rustls is
cheaper still, but knows neither the older TLS 1.2 ciphers nor many of the certificates in use on
private networks. Errors are turned into the `ssl` module's, so that one function explains both.
"""

import contextlib
import ssl
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from OpenSSL import SSL, crypto

from healthkit._net.certificates import Parsed, parse
from healthkit._net.faults import NotSent
from healthkit._net.session import Channel
from healthkit._net.tls import (
    Handshake,
    Tls,
    system_roots,
    unreadable_client_certificate,
    unreadable_roots,
)
from healthkit._net.urls import family_of

_RECORD_BYTES = 16 << 10
# The first group's key share is made for every handshake. A post-quantum one would double the
# cost, so it is made only for a server that asks for it.
_GROUPS = b"X25519:P-256:P-384:P-521:X448:?X25519MLKEM768:ffdhe2048:ffdhe3072"
_WRONG_NAME = 62
_VERIFY_ERRORS = {
    9: "certificate is not yet valid",
    10: "certificate has expired",
    18: "self-signed certificate",
    19: "self-signed certificate in certificate chain",
    20: "unable to get local issuer certificate",
    66: "its key is too weak",
    67: "a CA's key is too weak",
    68: "a signature's digest is too weak",
}


class Connector:
    """Makes handshakes with one set of roots and client certificate. None resumes a session."""

    def __init__(self, tls: Tls):
        context = self._context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        self._verifies = tls.verify
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
        context.set_mode(SSL.MODE_RELEASE_BUFFERS)  # thousands of connections may wait at once
        _set_groups(context)
        if tls.verify:
            context.set_verify(SSL.VERIFY_PEER, _note_failure)
            _load_roots(context, tls)
        if tls.cert_file:
            try:
                key: Any = load_pem_private_key((tls.key_file or tls.cert_file).read_bytes(), None)
                context.use_certificate_chain_file(tls.cert_file)
                context.use_privatekey(key)
                context.check_privatekey()
            except (SSL.Error, OSError, ValueError, TypeError, UnsupportedAlgorithm):
                raise unreadable_client_certificate(tls) from None

    async def connect(
        self, channel: Channel, name: str, alpn: tuple[str, ...]
    ) -> tuple[Channel, Handshake]:
        connection = SSL.Connection(self._context)
        if not family_of(name):
            name = name.encode("idna").decode().lower()
            connection.set_tlsext_host_name(name.encode())
        if alpn:
            connection.set_alpn_protos([protocol.encode() for protocol in alpn])
        connection.set_connect_state()
        secured = _TlsChannel(channel, connection)
        await secured.handshake()
        sent = [parse(each) for each in connection.get_peer_cert_chain() or ()]
        verified = []
        if self._verifies:
            verified = [parse(each) for each in connection.get_verified_chain() or ()]
            _verify_name(verified, name)
        # The last flight can hold the client certificate, so it waits until the name is verified.
        await secured.flush()
        version = connection.get_protocol_version_name()
        chains = ([each.certificate for each in chain] for chain in (sent, verified))
        return secured, Handshake(version, *chains)


def _set_groups(context: SSL.Context) -> None:
    """pyOpenSSL's public way allows only one curve. Without this, handshakes only cost more."""
    module: Any = SSL
    with contextlib.suppress(AttributeError):
        module._lib.SSL_CTX_set1_curves_list(context._context, _GROUPS)
        module._lib.ERR_clear_error()  # an older OpenSSL refuses the list, and keeps its own


def _load_roots(context: SSL.Context, tls: Tls) -> None:
    store = context.get_cert_store()
    assert store
    store.set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)
    if tls.ca_file:
        try:
            context.load_verify_locations(tls.ca_file)
        except SSL.Error:
            raise unreadable_roots(tls) from None
        return
    file, folder = system_roots()
    for place in ((file, None), (None, folder)):
        with contextlib.suppress(SSL.Error):  # a machine without roots is named when a chain fails
            context.load_verify_locations(*place)


def _note_failure(connection: SSL.Connection, _: object, code: int, depth: int, ok: int) -> bool:
    if not ok:
        connection.set_app_data(code)
    return bool(ok)


class _TlsChannel:
    """A `Channel` over another. It closes without notice, which a hung peer could hold up."""

    __slots__ = ("_channel", "_connection")

    def __init__(self, channel: Channel, connection: SSL.Connection):
        self._channel, self._connection = channel, connection

    async def handshake(self) -> None:
        while True:
            try:
                return self._connection.do_handshake()
            except SSL.WantReadError:
                pass
            except SSL.Error as error:
                with contextlib.suppress(OSError):
                    await self.flush()  # the alert that tells the server why
                raise self._as_ssl_error(error) from None
            await self.flush()
            if not await self._fill():
                raise ssl.SSLEOFError

    async def recv(self) -> bytes:
        while True:
            try:
                return self._connection.recv(_RECORD_BYTES)
            except SSL.WantReadError:
                pass
            except SSL.ZeroReturnError:
                return b""
            except SSL.Error as error:
                raise self._as_ssl_error(error) from None
            await self.flush()  # a server may renegotiate, or update its keys
            if not await self._fill():
                return b""

    async def send(self, data: bytes) -> None:
        try:
            self._connection.sendall(data)
        except SSL.Error as error:
            raise self._as_ssl_error(error) from None
        await self.flush()

    def close(self) -> None:
        self._channel.close()

    async def flush(self) -> None:
        while True:
            try:
                data = self._connection.bio_read(_RECORD_BYTES)
            except SSL.WantReadError:
                return
            await self._channel.send(data)
            if len(data) < _RECORD_BYTES:
                return

    async def _fill(self) -> bool:
        if data := await self._channel.recv():
            self._connection.bio_write(data)
        return bool(data)

    def _as_ssl_error(self, error: SSL.Error) -> ssl.SSLError:
        if code := self._connection.get_app_data():
            return _not_verified(code, _VERIFY_ERRORS.get(code) or _name_of(code))
        converted = ssl.SSLError()
        queue = error.args[0] if error.args and isinstance(error.args[0], list) else []
        converted.reason = queue[0][2].upper().replace(" ", "_") if queue else ""
        return converted


def _name_of(code: int) -> str:
    names = (name for name, value in vars(SSL.X509VerificationCodes).items() if value == code)
    return next(names, f"error {code}").removeprefix("ERR_").lower().replace("_", " ")


def _not_verified(code: int, message: str) -> ssl.SSLCertVerificationError:
    error = ssl.SSLCertVerificationError()
    error.verify_code, error.verify_message = code, message
    return error


def _verify_name(chain: list[Parsed], name: str) -> None:
    if not chain:
        raise _not_verified(_WRONG_NAME, "the server showed none")
    if chain[0].names is None:
        malformed = f"the certificate of {name} is malformed, so its names cannot be verified"
        raise NotSent("no_evidence", f"{malformed}; replace it, or set verify = false")
    if not chain[0].names.include(name):
        what = "IP address" if family_of(name) else "Hostname"
        raise _not_verified(_WRONG_NAME, f"{what} mismatch, certificate is not valid for '{name}'")
