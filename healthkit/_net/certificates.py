"""A certificate's dates and names. pyOpenSSL verifies a chain, but has no way to match a name."""

import contextlib
import functools
import ipaddress
import warnings
from datetime import datetime
from typing import NamedTuple

from cryptography import x509
from OpenSSL import crypto

from healthkit._net.tls import Certificate
from healthkit._net.urls import family_of


class Names(NamedTuple):
    common: list[str]
    hosts: list[str]
    addresses: list[object]

    def include(self, name: str) -> bool:
        """`name` is an IP address, or a host's name in lower-case ASCII."""
        if family_of(name):
            return ipaddress.ip_address(name.partition("%")[0]) in self.addresses
        # As in OpenSSL, the common name counts only if there is no other name.
        hosts = [each.lower() for each in self.hosts or self.common if each.isascii()]
        # A wildcard stands for one whole label, and never for the one before a top-level domain.
        parent = name.partition(".")[2]
        return name in hosts or ("." in parent and f"*.{parent}" in hosts)


class Parsed(NamedTuple):
    certificate: Certificate
    names: Names | None
    """None if they cannot be read."""


def parse(certificate: crypto.X509) -> Parsed:
    return _parse_der(crypto.dump_certificate(crypto.FILETYPE_ASN1, certificate))


@functools.lru_cache(maxsize=4096)
def _parse_der(der: bytes) -> Parsed:
    loaded, names = crypto.load_certificate(crypto.FILETYPE_ASN1, der), None
    try:
        names = _names_in_strict_der(der)
    except (ValueError, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        with contextlib.suppress(ValueError, TypeError):
            names = _names_in_malformed_der(der)
    common = names.common[-1] if names and names.common else ""
    starts, ends = _timestamp(loaded.get_notBefore()), _timestamp(loaded.get_notAfter())
    return Parsed(Certificate(common, starts, ends), names)


def _names_in_strict_der(der: bytes) -> Names:
    with warnings.catch_warnings(action="ignore"):
        parsed = x509.load_der_x509_certificate(der)
        subject = parsed.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
        values = [each.value for each in parsed.extensions]
    lists = (each for each in values if isinstance(each, x509.SubjectAlternativeName))
    others = [name for each in lists for name in each]
    return Names(
        [str(each.value) for each in subject],
        [each.value for each in others if isinstance(each, x509.DNSName)],
        [each.value for each in others if isinstance(each, x509.IPAddress)],
    )


def _names_in_malformed_der(der: bytes) -> Names:
    """cryptography refuses a certificate over a flaw in any field, which OpenSSL passes over.

    asn1crypto reads only the fields that it is asked for. Few runs need it, or pay for its import.
    """
    from asn1crypto.x509 import Certificate as Lenient

    fields = Lenient.load(der)["tbs_certificate"]
    subject = [part for parts in fields["subject"].chosen for part in parts]
    lists = (each for each in fields["extensions"] if each["extn_id"].native == "subject_alt_name")
    others = [(n.name, n.chosen.contents) for each in lists for n in each["extn_value"].parsed]
    return Names(
        [part["value"].native for part in subject if part["type"].native == "common_name"],
        [value.decode("latin-1") for kind, value in others if kind == "dns_name"],
        [ipaddress.ip_address(value) for kind, value in others if kind == "ip_address"],
    )


def _timestamp(text: bytes | None) -> float:
    digits = (text or b"").decode()
    return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}").timestamp()
