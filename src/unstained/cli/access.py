"""The flags of every command that serves pages."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

if TYPE_CHECKING:
    from unstained.web.access import Access


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AccessFlags:
    host: str = "127.0.0.1"
    """The address to listen on. Any but loopback needs a secret and a certificate."""
    port: int = 8080
    """0 takes any free port."""
    secret_file: Path | None = None
    """A file that holds the secret to sign in with."""
    certificate: Path | None = None
    """A TLS certificate, as PEM."""
    key: Path | None = None
    """The certificate's private key, as PEM."""

    def access(self) -> "Access":
        from unstained.formats.text import read_text
        from unstained.web.access import Access

        secret = None if self.secret_file is None else read_text(self.secret_file).strip()
        return Access(self.host, self.port, secret, self.certificate, self.key)
