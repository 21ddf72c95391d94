"""The user's network settings, as their installers hold them."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Network:
    """How the user's installer gets through to its hosts."""

    certificates: str = ""
    client_certificate: str = ""
    trusted_hosts: tuple[str, ...] = ()
    """Hosts whose certificates are not checked; `*` is every host."""
    proxy: str = ""

    def variables(self) -> dict[str, str]:
        """The same, for programs that take it from their environment."""
        values = {"SSL_CLIENT_CERT": self.client_certificate, "HTTP_PROXY": self.proxy, "HTTPS_PROXY": self.proxy}
        values["SSL_CERT_DIR" if os.path.isdir(self.certificates) else "SSL_CERT_FILE"] = self.certificates
        return {name: value for name, value in values.items() if value}
