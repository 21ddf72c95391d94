"""Where the data lies, and how its CSV tables are read."""

from __future__ import annotations

import csv
import os
from functools import cache

_GZIP = 31
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# A wheel carries the data inside the package; a checkout keeps it beside.
DATA = next(
    (path for path in [os.path.join(_PACKAGE, "data")] if os.path.isdir(path)),
    os.path.join(os.path.dirname(_PACKAGE), "data"),
)


@cache
def table(name: str) -> list[dict[str, str]]:
    """The rows of `data/NAME.csv`."""
    return rows_holding(name, "")


def rows_holding(name: str, text: str) -> list[dict[str, str]]:
    """Only the rows whose line holds a text, which spares parsing the rest of a long table."""
    with open(os.path.join(DATA, f"{name}.csv"), encoding="utf-8", newline="") as file:
        header, *rows = csv.reader([next(file), *(line for line in file if text in line)])
    return [dict(zip(header, row, strict=True)) for row in rows]


def read_rows(path: str, size: int | None = None) -> str:
    """The text of a JSON Lines file, or only its start. A wheel holds it compressed. Raises FileNotFoundError."""
    if os.path.exists(path):
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(size)
    import zlib

    with open(f"{path}.gz", "rb") as packed:
        data = packed.read()
    # Only `zlib.decompress` refuses a file that is cut short.
    return (zlib.decompressobj(_GZIP).decompress(data, size) if size else zlib.decompress(data, _GZIP)).decode()


def row_files(folder: str) -> list[str]:
    """The distributions that have a JSON Lines file in a folder."""
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(file.rpartition(".jsonl")[0] for file in files if file.endswith((".jsonl", ".jsonl.gz")))


def cache_dir() -> str:
    """The user's cache, which holds the matrix overlay under `matrix/`."""
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or os.path.expanduser("~/.cache")
    return os.environ.get("ENVSOLVE_CACHE") or os.path.join(home, "envsolve")
