"""The user's own pip and uv settings: mirrors, certificates and credentials.

Constraint files and extra local directories describe this machine's installs, not the spec, so they are left out.
"""

from __future__ import annotations

import configparser
import os
import re
import sys
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from envsolve.indexes.addresses import is_remote
from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network, seconds

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_Values = dict[str, str]
_SHARED = ("index-url", "extra-index-url", "find-links", "no-index", "keyring-provider", "index-strategy")


@dataclass(frozen=True, slots=True)
class PipSettings:
    index: str
    """What stands in for PyPI; empty when nothing does."""
    extra_indexes: tuple[str, ...]
    find_links: tuple[str, ...]
    no_index: bool
    strategy: str
    keyring: bool
    network: Network


def read(installer: str) -> PipSettings:
    """The settings of the step's own installer come first, and the other one's fill the gaps."""
    values = {**_pip(), **_uv()} if installer == "uv" else {**_uv(), **_pip()}
    no_index = values.get("no-index", "").lower() in ("1", "true", "yes", "on")
    extras, links = (values.get(key, "").split() for key in ("extra-index-url", "find-links"))
    bundles = (values.get("cert"), os.environ.get("REQUESTS_CA_BUNDLE"), os.environ.get("SSL_CERT_FILE"))
    return PipSettings(
        values.get("index-url", ""),
        tuple(filter(is_remote, extras)),
        tuple(link for link in links if no_index or is_remote(link)),
        no_index,
        values.get("index-strategy", ""),
        values.get("keyring-provider", "") in ("subprocess", "import"),
        Network(
            os.path.expanduser(next(filter(None, bundles), "")),
            os.path.expanduser(values.get("client-cert") or os.environ.get("SSL_CLIENT_CERT", "")),
            tuple(values.get("trusted-host", "").split()),
            values.get("proxy", ""),
            seconds(values.get("timeout")),
        ),
    )


def _config_folders() -> list[str]:
    """The system's, then the user's."""
    if os.name == "nt":
        return [os.environ.get("PROGRAMDATA", ""), os.environ.get("APPDATA", "")]
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return [*system, os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")]


def _pip_files() -> list[str]:
    """Weakest first. A file named by PIP_CONFIG_FILE replaces the user's own."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    *system, user = (os.path.join(folder, "pip", name) for folder in _config_folders())
    users = [] if os.path.isfile(named) else [os.path.expanduser(f"~/.pip/{name}"), user]
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.prefix
    return [*system, f"/etc/{name}", *users, os.path.join(prefix, name), named]


def _pip() -> _Values:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_files():
        try:
            parser.read(path, encoding="utf-8")
        except (configparser.Error, UnicodeDecodeError):
            raise CannotAsk(f"{path} is not a pip configuration that can be read") from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    named = ((key.lower().replace("_", "-"), value.strip()) for key, value in pairs if value.strip())
    return {"timeout" if key == "default-timeout" else key: value for key, value in named}


def _uv() -> _Values:
    *system, user = (os.path.join(folder, "uv", "uv.toml") for folder in _config_folders())
    named = os.environ.get("UV_CONFIG_FILE")
    values: _Values = {}
    for path in [named] if named else [] if os.environ.get("UV_NO_CONFIG") else ["/etc/uv/uv.toml", *system, user]:
        values.update(_uv_file(path))
    variable = os.environ.get
    extras = [*variable("UV_INDEX", "").split(), *variable("UV_EXTRA_INDEX_URL", "").split()]
    given = {
        "index-url": _named_index(variable("UV_DEFAULT_INDEX") or variable("UV_INDEX_URL", "")),
        "extra-index-url": " ".join([*map(_named_index, extras), values.get("extra-index-url", "")]).strip(),
        "find-links": variable("UV_FIND_LINKS", "").replace(",", " "),
        "index-strategy": variable("UV_INDEX_STRATEGY"),
        "keyring-provider": variable("UV_KEYRING_PROVIDER"),
        "trusted-host": variable("UV_INSECURE_HOST"),
        "timeout": variable("UV_HTTP_TIMEOUT"),
    }
    return {key: value for key, value in [*values.items(), *given.items()] if value}


def _uv_file(path: str) -> _Values:
    try:
        with open(path, "rb") as file:
            table: dict[str, Any] = tomllib.load(file)
        table.update(table.get("pip", {}))
        values = {key: _words(table[key]) for key in _SHARED if key in table}
        if "allow-insecure-host" in table:
            values["trusted-host"] = _words(table["allow-insecure-host"])
        for index in table.get("index", ()):
            url = _with_login(index["url"], index.get("name", ""))
            if index.get("default"):
                values["index-url"] = url
            elif not index.get("explicit"):
                key = "find-links" if index.get("format") == "flat" else "extra-index-url"
                values[key] = f"{values.get(key, '')} {url}"
    except OSError:
        return {}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise CannotAsk(f"{path} is not a uv configuration that can be read") from None
    return values


def _words(value: object) -> str:
    return " ".join(value) if isinstance(value, list) else str(value)


def _named_index(text: str) -> str:
    match = re.fullmatch(r"([\w.-]+)=(.+)", text)
    return _with_login(match[2], match[1]) if match else text


def _with_login(url: str, name: str) -> str:
    """uv finds an index's credentials in variables that carry its name."""
    stem = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    user, password = (quote(os.environ.get(f"{stem}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    return url.replace("://", f"://{user}:{password}@", 1) if (user or password) and "@" not in url else url
