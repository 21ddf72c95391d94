"""The user's `.condarc`: channels, mirrors, certificates and proxies."""

from __future__ import annotations

import glob
import os
import sys
from dataclasses import dataclass
from typing import Any

import yaml

from envsolve.indexes.addresses import is_path, is_remote, locate
from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network, seconds

_LISTS = ("channels", "default_channels")
_SCALARS = ("channel_alias", "channel_priority", "ssl_verify", "client_ssl_cert", "remote_read_timeout_secs")
_MAPS = ("custom_channels", "custom_multichannels", "mirrored_channels", "proxy_servers")


@dataclass(frozen=True, slots=True)
class CondaSettings:
    values: dict[str, Any]

    @property
    def channels(self) -> list[str]:
        return list(self.values.get("channels", ()))

    @property
    def priority(self) -> str:
        value = str(self.values.get("channel_priority", "flexible")).lower()
        return {"strict": "strict", "disabled": "disabled", "false": "disabled"}.get(value, "flexible")

    @property
    def network(self) -> Network:
        verify = str(self.values.get("ssl_verify", True))
        switch = verify.lower() in ("true", "yes", "on", "1", "truststore", "false", "no", "off", "0")
        proxies = self.values.get("proxy_servers", {})
        return Network(
            os.environ.get("REQUESTS_CA_BUNDLE", "") if switch else os.path.expanduser(verify),
            os.path.expanduser(self.values.get("client_ssl_cert", "")),
            ("*",) if verify.lower() in ("false", "no", "off", "0") else (),
            str(proxies.get("https") or proxies.get("http") or ""),
            seconds(self.values.get("remote_read_timeout_secs")),
        )

    def resolve(self, channel: str) -> list[str]:
        """A channel's addresses, as far as these settings give them; a name that they do not place stays a name."""
        channel = os.path.expandvars(channel).rstrip("/")
        groups = {"defaults": self.values.get("default_channels"), **self.values.get("custom_multichannels", {})}
        members = groups.get(channel) or self.values.get("mirrored_channels", {}).get(channel, [channel])[:1]
        return [self._address(os.path.expandvars(member).rstrip("/")) for member in members]

    def _address(self, channel: str) -> str:
        if is_remote(channel) or is_path(channel):
            return locate(channel)
        custom = self.values.get("custom_channels", {})
        root = custom.get(channel) or custom.get(channel.partition("/")[0])
        if not root and channel != "defaults":
            root = self.values.get("channel_alias")
        return f"{locate(os.path.expandvars(root)).rstrip('/')}/{channel}" if root else channel


def read() -> CondaSettings:
    values: dict[str, Any] = {}
    for path in _files():
        _merge(values, _load(path))
    for key in (*_LISTS, *_SCALARS):
        if text := os.environ.get(f"CONDA_{key.upper()}"):
            _merge(values, {key: text.split(",") if key in _LISTS else text})
    return CondaSettings(values)


def _files() -> list[str]:
    """Weakest first, as conda orders them."""
    variable = os.environ.get
    root = variable("CONDA_ROOT") or os.path.dirname(os.path.dirname(variable("CONDA_EXE", "")))
    system = ["C:/ProgramData/conda"] if sys.platform == "win32" else ["/etc/conda", "/var/lib/conda"]
    config = os.path.join(variable("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "conda")

    def inside(*folders: str | None) -> list[str]:
        patterns = (".condarc", "condarc", "condarc.d/*.y*ml")
        paths = (os.path.join(glob.escape(folder), pattern) for folder in folders if folder for pattern in patterns)
        return [path for pattern in paths for path in sorted(glob.glob(pattern))]

    home = [os.path.expanduser(f"~/{name}") for name in (".condarc", ".mambarc")]
    shared = inside(*system, root, config, os.path.expanduser("~/.conda"))
    return [*shared, *home, *inside(variable("CONDA_PREFIX")), variable("CONDARC", "")]


def _load(path: str) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            loaded = yaml.safe_load(file) or {}
    except OSError:
        return {}
    except yaml.YAMLError:
        loaded = None
    if not isinstance(loaded, dict) or not all(_fits(key, value) for key, value in loaded.items() if value is not None):
        raise CannotAsk(f"{path} is not a conda configuration that can be read")
    return loaded


def _fits(key: str, value: object) -> bool:
    if key in _LISTS:
        return isinstance(value, list) and all(isinstance(each, str) for each in value)
    if key in ("custom_multichannels", "mirrored_channels"):
        return isinstance(value, dict) and all(_fits("channels", each) for each in value.values())
    if key in _MAPS:
        return isinstance(value, dict) and all(isinstance(each, str | None) for each in value.values())
    return key not in ("channel_alias", "client_ssl_cert") or isinstance(value, str)


def _merge(values: dict[str, Any], stronger: dict[str, Any]) -> None:
    for key, value in stronger.items():
        if value is None:
            continue
        if key in _LISTS:
            values[key] = list(dict.fromkeys([*value, *values.get(key, ())]))
        elif key in _MAPS:
            values[key] = {**values.get(key, {}), **value}
        elif key in _SCALARS:
            values[key] = value
