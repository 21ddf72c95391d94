"""Many nodes' output in one file: whose lines are whose, and which nodes are alike."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from envsolve.model.errors import InputError
from envsolve.model.machine import Gpu, Machine

MAX_LINES = 1_000_000
MAX_LABELS = 50_000

# `srun -l` writes `  7: ` before each line, and pdsh `node07: `.
_LABEL = re.compile(r" {0,8}([\w.@-]{1,253}):(?: |$)")
_NOT_A_NODE = re.compile(r"(?i)(pdsh@|slurmstepd).*|srun|salloc|clush|ssh|-?(ba|z)?sh|warning|error|note")
_COMPLAINT = re.compile(r"(?:error: )?([\w.-]+): ((?:tasks? \d|ssh |connect|command |rcmd|mcmd|read).*)")


class FleetNode(NamedTuple):
    """One host. Its machine holds nothing that sets it apart from others of its kind."""

    name: str
    machine: Machine
    platform_stated: bool = True


class MachineKind(NamedTuple):
    """Identical nodes as one machine."""

    machine: Machine
    platform_stated: bool


@dataclass(slots=True)
class Stream:
    """The lines of one task or host, and the number that each has in the file."""

    path: str
    label: str
    lines: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)

    def error(self, cause: str, index: int) -> InputError:
        return InputError(cause, self.path, self.numbers[index])

    @property
    def from_launcher(self) -> bool:
        return bool(_NOT_A_NODE.fullmatch(self.label))


def streams(path: str, text: str) -> list[Stream]:
    """One stream for each label, however their lines are interleaved. Lines without a label make one more."""
    if text.count("\n") > MAX_LINES:
        raise InputError(f"longer than the limit of {MAX_LINES:,} lines", path)
    found: dict[str, Stream] = {}
    for number, line in enumerate(text.split("\n"), 1):
        labelled = _LABEL.match(line)
        label = labelled[1] if labelled else ""
        if label not in found:
            if len(found) > MAX_LABELS:
                raise InputError(f"more than the limit of {MAX_LABELS:,} hosts", path, number)
            found[label] = Stream(path, label)
        stream = found[label]
        stream.lines.append(line[labelled.end() :] if labelled else line)
        stream.numbers.append(number)
    return list(found.values())


def complaints(stream: Stream) -> dict[str, str]:
    """The hosts that srun or pdsh complained of, and what it said."""
    return {found[1]: found[2] for found in map(_COMPLAINT.match, stream.lines) if found}


def models(gpus: Iterable[Gpu]) -> tuple[Gpu, ...]:
    """Each model once, as a node with eight of a GPU is judged like one with four."""
    return tuple(sorted(set(gpus), key=lambda gpu: (gpu.arch, gpu.name)))


def group(nodes: Iterable[tuple[str, FleetNode]]) -> list[MachineKind]:
    """Nodes, each with its file, as one machine a kind, in the order first met."""
    kinds: dict[MachineKind, tuple[dict[str, None], dict[str, None]]] = {}
    for path, node in nodes:
        paths, names = kinds.setdefault(MachineKind(node.machine, node.platform_stated), ({}, {}))
        paths[path] = names[node.name] = None
    return [
        MachineKind(replace(machine, origin=_origin(list(paths)), nodes=tuple(filter(None, names))), platform_stated)
        for (machine, platform_stated), (paths, names) in kinds.items()
    ]


def _origin(paths: list[str]) -> str:
    return " and ".join(paths) if len(paths) < 3 else f"{paths[0]} and {len(paths) - 1} more files"
