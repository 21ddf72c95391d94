"""What came of running something on a real GPU."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Status = Literal["pass", "fail", "skipped"]


@dataclass(frozen=True, slots=True)
class Check:
    """One computation, run on one GPU and compared with the CPU's result."""

    name: str
    """The package, then what it did: `torch matmul`."""
    device: str
    """`cuda:0 NVIDIA H100`; empty when it never reached a GPU."""
    status: Status
    seconds: float = 0.0
    detail: str = ""
    """One line: the version that ran, the error, or why it was skipped."""
    node: str = ""
    """The host that a launcher ran it on."""
