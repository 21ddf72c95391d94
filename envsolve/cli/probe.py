"""Describe this machine: its GPUs, driver, platform and CUDA installation.

Save the output, as text or JSON, and give it to --machine to judge a spec for this machine from anywhere.

examples:
  envsolve probe
  envsolve probe --format json > node.json
  envsolve probe --launcher "srun -p gpu"

exit status: 0 with a GPU, 1 when the driver is at fault, 3 with no GPU
"""

from __future__ import annotations

import argparse
import json
import os
import sys

from envsolve.commands.launchers import launched, launcher_words
from envsolve.machines import host
from envsolve.machines.machine_file import to_json
from envsolve.machines.probe import probe
from envsolve.model.machine import Machine
from envsolve.report.machines import describe
from envsolve.report.style import Style, plain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="json is a machine file")
    parser.add_argument("--launcher", default="", metavar="COMMAND", help='probe where this leads: "srun -p gpu"')


def run(args: argparse.Namespace) -> int:
    name, machine = launched(launcher_words(args.launcher)) if args.launcher else (host.name(), probe())
    sys.stdout.write(_json(machine, name) if args.format == "json" else _text(machine, name))
    return 1 if machine.fault else 0 if machine.gpus else 3


def _json(machine: Machine, name: str) -> str:
    """One line off a terminal, because srun and pdsh keep lines whole but mix those of different nodes."""
    return json.dumps(to_json(machine, name), indent=2 if sys.stdout.isatty() else None) + "\n"


def _text(machine: Machine, name: str) -> str:
    """srun does not say whose line is whose, so under it each line carries the host's name."""
    under_srun = "SLURM_STEP_ID" in os.environ and not sys.stdout.isatty()
    label = f"{plain(name)}: " if under_srun else ""
    return "".join(f"{label}{line}\n" for line in describe(machine, name, Style.of(sys.stdout)))
