"""Warning of a certificate that expires soon."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import healthkit
from healthkit import Verdict, net

_LONGEST_DEFAULT = 14 * 86400
# Automatic renewal is due when a third of a certificate's life is left.
_SHARE_OF_LIFE = 1 / 6


class Chain(NamedTuple):
    """A server's certificates, and when they were seen."""

    certificates: Sequence[net.Certificate] = ()
    seen_at: float = 0.0

    def measurements(self) -> dict[str, float]:
        if not self.certificates:
            return {}
        first = min(each.not_after for each in self.certificates)
        return {"certificate_expiry_timestamp_seconds": first}

    def has_expired(self) -> bool:
        """Whether the server's own certificate has. Many also send an expired, unused one."""
        return self.certificates[0].not_after < self.seen_at

    def first_expiry(self) -> str:
        return self._described(min(self.certificates, key=lambda each: each.not_after))

    def warning(self, within: healthkit.Duration | None) -> Verdict | None:
        """`within` is the check's `expiry_warning`: None for the default, and 0 for no warning."""
        if within is not None and not within:
            return None
        ending = [
            each
            for each in self.certificates
            if each.not_after - self.seen_at <= (within or _default_warning(each))
        ]
        if not ending:
            return None
        first = self._described(min(ending, key=lambda each: each.not_after))
        setting = f" (expiry_warning is {within})" if within else ""
        return Verdict("expiring", f"{first}; renew it{setting}")

    def _described(self, certificate: net.Certificate) -> str:
        number = self.certificates.index(certificate) + 1
        name = f'"{certificate.name}"' if certificate.name else f"number {number}"
        verb = "expires" if certificate.not_after > self.seen_at else "expired"
        day = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(certificate.not_after))
        return f"the certificate {name} {verb} {day}"


def _default_warning(certificate: net.Certificate) -> float:
    life = certificate.not_after - certificate.not_before
    return min(_LONGEST_DEFAULT, life * _SHARE_OF_LIFE)
