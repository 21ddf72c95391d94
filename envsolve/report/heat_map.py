"""The matrix as one page that needs nothing else. Its script draws the data as text, never as markup."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from envsolve.matrix import cuda
from envsolve.matrix.tables import table
from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.report.builds import Cell, Row
from envsolve.report.style import hidden

EXAMPLES = {
    35: "K40",
    37: "K80",
    50: "GTX 750 Ti",
    52: "M60",
    53: "Jetson Nano",
    60: "P100",
    61: "GTX 1080",
    62: "Jetson TX2",
    70: "V100",
    72: "AGX Xavier",
    75: "T4",
    80: "A100",
    86: "RTX 3090",
    87: "AGX Orin",
    89: "RTX 4090",
    90: "H100",
    100: "B200",
    103: "B300",
    110: "AGX Thor",
    120: "RTX 5090",
    121: "GB10",
}
"""A well-known GPU of each architecture, to head its column."""


def render(rows: Sequence[Row], updated: str) -> str:
    """The rows all have the same columns."""
    script, machine = _asset("heat_map.js"), rows[0].cells[0].machine
    texts = _Texts()
    data = {
        "updated": updated,
        "platform": machine.platform,
        "columns": [_column(cell.machine) for cell in rows[0].cells],
        "rows": [_row(row, texts) for row in rows],
        "texts": list(texts),
    }
    parts = {
        "hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": _asset("heat_map.css"),
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        "script": script,
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _asset("heat_map.html"))


def _asset(name: str) -> str:
    with open(os.path.join(os.path.dirname(__file__), name), encoding="utf-8") as file:
        return file.read()


class _Texts(dict[str, int]):
    """Each text once, by its number: most recur in thousands of cells."""

    def __call__(self, text: str) -> int:
        return self.setdefault(hidden(text), len(self))


def _column(machine: Machine) -> dict[str, Any]:
    gpu = machine.gpus[0]
    known = cuda.architecture(gpu.arch) or {}
    last = known.get("last_driver", "")
    later = (int(row["branch"]) for row in table("drivers") if last and int(row["branch"]) > int(last))
    named = gpu.name != str(gpu.arch)
    return {
        "arch": str(gpu.arch),
        "name": gpu.name.removeprefix("NVIDIA ").removeprefix("GeForce ") if named else EXAMPLES.get(gpu.arch.sm, ""),
        "family": known.get("family", ""),
        "driver": str(machine.driver or ""),
        "lastDriver": last,
        "droppedBy": next(later, 9999),
    }


def _row(row: Row, texts: _Texts) -> dict[str, Any]:
    record = row.to_json()
    return {
        **{
            key: record[key]
            for key in ("project", "name", "version", "origin", "cuda", "pythons", "basis", "published")
        },
        "pythonRange": row.python_range,
        **{key: texts(record[key] or "") for key in ("install", "kernels", "source")},
        "cells": [_cell(cell, texts) for cell in row.cells],
    }


def _cell(cell: Cell, texts: _Texts) -> list[Any]:
    return [cell.status, cell.floor, *(_finding(finding, texts) for finding in cell.findings)]


def _finding(finding: Finding, texts: _Texts) -> list[int]:
    """Severity, code, message, then claim, basis and source for each fact. The script puts the GPU's name back."""
    facts = (text for fact in finding.evidence for text in (fact.claim, fact.basis, fact.source))
    return list(map(texts, (finding.severity, finding.code, finding.for_gpus("\0"), *facts)))
