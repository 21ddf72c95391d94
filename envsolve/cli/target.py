"""The target flags that every judging command shares."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "target", "Flags outrank ENVSOLVE_* variables, then envsolve.toml or [tool.envsolve], then this machine."
    )
    group.add_argument(
        "--gpu",
        action="append",
        metavar="GPU[@DRIVER]",
        help="a name, compute capability or cloud instance: rtx3080, sm_86, g5.xlarge, a100@535; repeat for a fleet",
    )
    group.add_argument(
        "--driver",
        action="append",
        metavar="VERSION",
        help="535 (that branch's newest) or 535.104.05; one for all GPUs, or one for each in order",
    )
    group.add_argument(
        "--platform", action="append", help="linux-64 (the default), linux-aarch64, win-64 or wsl2; repeatable"
    )
    group.add_argument("--glibc", metavar="X.Y", help="the target's glibc (default: 2.28, or the base image's)")
    group.add_argument("--python-version", metavar="X.Y", help="the Python to judge for, whatever the spec states")
    group.add_argument(
        "--machine",
        action="append",
        metavar="FILE",
        help="saved output of `envsolve probe`, nvidia-smi or `kubectl get nodes -o json`; repeatable",
    )
    group.add_argument(
        "--this-image",
        action=argparse.BooleanOptionalAction,
        help="take CUDA, cuDNN, gcc, glibc and Python from the image that envsolve runs in "
        "(by default all but Python, in a container that holds CUDA)",
    )
