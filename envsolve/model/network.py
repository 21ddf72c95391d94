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
    timeout: float = 0.0
    """The seconds that a host may stay silent; 0 when the user has not said."""

    def variables(self) -> dict[str, str]:
        """The same, for programs that take it from their environment."""
        values = {"SSL_CLIENT_CERT": self.client_certificate, "HTTP_PROXY": self.proxy, "HTTPS_PROXY": self.proxy}
        values["SSL_CERT_DIR" if os.path.isdir(self.certificates) else "SSL_CERT_FILE"] = self.certificates
        return {name: value for name, value in values.items() if value}


def seconds(setting: object) -> float:
    """A timeout setting as a number; 0 for one that is absent or makes no sense."""
    try:
        value = float(str(setting))
    except ValueError:
        return 0.0
    return value if 0 < value < 1e6 else 0.0
