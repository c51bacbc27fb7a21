"""The keys of `[server]` and `[page]`."""

from pathlib import Path

import msgspec

from healthkit._model.secrets import Secret


class ServerKeys(msgspec.Struct):
    """The keys of `[server]`."""

    password: Secret | bool | None = None
    """Protects the page, `/api`, `/metrics` and `/probe`. `false` opens them to everyone."""
    cert_file: Path | None = None
    """A PEM certificate with its chain. The server then uses only HTTPS."""
    key_file: Path | None = None
    """Its private key, if that is not in `cert_file`."""

    def __post_init__(self) -> None:
        blank = isinstance(self.password, Secret) and self.password.literal in ("", "false")
        if self.password is True or blank:
            raise ValueError("password must be a secret, or false without quotes")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")


class PageKeys(msgspec.Struct):
    """The keys of `[page]`."""

    title: str = "healthkit"
    """The name at the top of both pages."""
    group_by: str | None = None
    """A label. The list at `/` has a heading for each of its values."""
    public: list[str] = []
    """Names or patterns of the checks that `/status` and `/badge` show to everyone."""
