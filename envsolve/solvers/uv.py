"""Finding and running uv, cut off from every setting but the ones that it is handed."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Mapping
from functools import cache

from envsolve.indexes.errors import CannotAsk
from envsolve.model.network import Network
from envsolve.solvers.outcomes import SolveOptions
from envsolve.solvers.processes import one_line, run

PYPI = "pypi://default"
"""Stands for PyPI's address when uv is not there to give it; pip then goes by its own default."""
_HARMLESS = ("UV_CACHE_DIR", "UV_NO_CACHE", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_LINK_MODE", "UV_CREDENTIALS_DIR")


def find() -> str:
    """Empty when it is not installed."""
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        return shutil.which("uv") or ""


def program() -> str:
    if path := find():
        return path
    raise CannotAsk("uv is not installed; add it with `pip install uv`, or install envsolve with its `solve` extra")


def variables(network: Network, options: SolveOptions) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith("UV_") or name in _HARMLESS}
    seconds = str(max(1, round(network.timeout or options.timeout)))
    return {
        **kept,
        **network.variables(),
        "UV_HTTP_CONNECT_TIMEOUT": seconds,
        "UV_HTTP_TIMEOUT": seconds,
        "UV_HTTP_RETRIES": "1",
        "UV_OFFLINE": "1" if options.wheelhouse else os.environ.get("UV_OFFLINE", "0"),
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_NO_WRAP": "1",
        "UV_NO_PROGRESS": "1",
        "NO_COLOR": "1",
    }


def default_index() -> str:
    """PyPI's address, as uv knows it."""
    return _default_index(path) if (path := find()) else PYPI


@cache
def _default_index(path: str) -> str:
    command = [path, "pip", "compile", "-", "--no-config", "--offline", "--emit-index-url", "--no-header"]
    done = run([*command, "--python", sys.executable], variables(Network(), SolveOptions()), 60)
    if done.returncode or not done.stdout.startswith("--index-url "):
        raise CannotAsk(f"uv does not work: {one_line(done.stderr)}")
    return done.stdout.split()[1]


def write_toml(path: str, values: Mapping[str, object]) -> str:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{key} = {_toml(value)}\n" for key, value in values.items())
    return path


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
