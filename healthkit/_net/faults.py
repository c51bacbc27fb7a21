"""Whose fault a network error is: the other side's, or ours."""

import errno
import os
import ssl

from healthkit._model.results import Fault

SERVICE_FAILED = frozenset(
    {"unexpected_output", "bad_status", "server_error", "unreachable", "timeout", "certificate"}
)
"""The reasons that are evidence against a service on the network."""

_NO_ROUTE = frozenset({errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT})
_THEIRS = frozenset(
    {
        errno.ECONNREFUSED,
        errno.ECONNRESET,
        errno.ECONNABORTED,
        errno.EHOSTUNREACH,
        errno.EHOSTDOWN,
        errno.ETIMEDOUT,
        errno.ENOTCONN,
        errno.EPIPE,
        None,
    }
)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
# The server is there, and other clients may get on with it.
_TOO_OLD = (
    "UNSUPPORTED_PROTOCOL",
    "PROTOCOL_VERSION",
    "DH_KEY_TOO_SMALL",
    "LEGACY_",
    "SIGNATURE_TYPE",
)
NO_ISSUER = (2, 18, 19, 20, 21)  # OpenSSL's codes for a chain that leads to no trusted root


class NotSent(Fault):
    """A `Fault` raised before any of the request was sent."""


def fault_for(error: OSError, peer: str) -> Fault:
    """The `Fault` for an error of a socket or of TLS. `peer` names the other side.

    An error that is not known to come from the other side is a `local_error`.
    """
    if isinstance(error, ssl.SSLError):
        return Fault(*_tls_reason(error, peer))
    cause = os.strerror(error.errno).lower() if error.errno else "the connection was closed"
    if error.errno in _THEIRS:
        return Fault("unreachable", f"{peer}: {cause}")
    return Fault("local_error", f"this machine cannot try {peer}: {cause}")


def not_sent(error: OSError, peer: str) -> NotSent:
    fault = fault_for(error, peer)
    return NotSent(fault.reason, fault.message)


def _tls_reason(error: ssl.SSLError, peer: str) -> tuple[str, str]:
    if isinstance(error, ssl.SSLCertVerificationError):
        hint = "; for a private CA, set ca_file" if error.verify_code in NO_ISSUER else ""
        cause = error.verify_message.rstrip(".")
        return "certificate", f"the certificate of {peer} does not verify: {cause}{hint}"
    code = getattr(error, "reason", None) or "THE_CONNECTION_WAS_CLOSED"
    cause = code.lower().replace("_", " ")
    if code in _NOT_TLS:
        return "unexpected_output", f"{peer} answered with something that is not TLS"
    if any(words in code for words in _TOO_OLD):
        return "no_evidence", f"{peer} offers only TLS that is too old to be safe: {cause}"
    if "ALERT" in code and any(word in code for word in ("CERTIFICATE", "UNKNOWN_CA")):
        return "logged_out", f"{peer} wants a client certificate that it trusts: {cause}"
    return "unreachable", f"TLS with {peer} failed: {cause}"


def most_relevant(errors: list[OSError]) -> OSError:
    """No route to one address says nothing if another was tried. Other faults of ours do."""
    return max(errors, key=lambda error: (error.errno not in _NO_ROUTE, error.errno not in _THEIRS))
