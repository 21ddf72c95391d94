"""Reaching a GPU through the user's scheduler."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from envsolve.model.errors import InputError
from envsolve.model.machine import Machine


def launcher_words(command: str) -> tuple[str, ...]:
    if not command:
        return ()
    import shlex

    try:
        return tuple(shlex.split(command))
    except ValueError as error:
        raise InputError(f"--launcher cannot be read: {error}") from None


def launched(launcher: Sequence[str]) -> tuple[str, Machine]:
    """The name of the host that a launcher leads to, and what a probe finds there."""
    from envsolve.environments.launcher import probe
    from envsolve.machines.machine_file import MachineFileReader

    node = MachineFileReader().node(json.loads(probe(launcher)))
    return node.name, replace(node.machine, origin=f"a probe through {' '.join(launcher)}")
