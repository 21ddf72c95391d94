"""The flags that say how specs are read and judged, and how solvers are asked."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from envsolve.cli import target
from envsolve.commands.target_context import Options

if TYPE_CHECKING:
    from envsolve.commands.proving import Solving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target.add_arguments(parser)
    group = parser.add_argument_group("reading")
    group.add_argument("--build-arg", action="append", default=[], metavar="NAME=VALUE", help="as for docker build")
    group.add_argument("--stage", default="", help="the Dockerfile stage to judge (default: the last)")
    group.add_argument("--context", default="", metavar="DIR", help="the Dockerfile's build context")
    group.add_argument("--installer", choices=("pip", "uv"), help="what will install a requirements file or project")
    group.add_argument(
        "--recipe", default="", metavar="main|FILE[:LINE]", help="judge this recipe of a directory alone"
    )
    group.add_argument("--ignore", action="append", default=[], metavar="CODE", help="leave out a finding code")
    group.add_argument("--matrix", action="append", default=[], metavar="FILE", help="private builds and images")


def target_options(args: argparse.Namespace) -> Options:
    return Options(
        gpu=args.gpu or (),
        driver=args.driver or (),
        platform=args.platform or "",
        glibc=args.glibc or "",
        python_version=args.python_version or "",
        machine=args.machine or (),
        this_image=args.this_image,
    )


def options(args: argparse.Namespace) -> Options:
    pairs = (text.partition("=") for text in args.build_arg)
    return target_options(args) | Options(
        build_args={
            name: value if equals else os.environ[name] for name, equals, value in pairs if equals or name in os.environ
        },
        stage=args.stage,
        context=args.context,
        installer=args.installer or "",
        recipe=args.recipe,
        ignore=args.ignore,
        matrix=args.matrix,
        launcher=getattr(args, "launcher", ""),
    )


def add_launcher_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--launcher", default="", metavar="COMMAND", help='reach the GPU through this: "srun -p gpu"')


def add_solver_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("solving")
    group.add_argument(
        "--solver", choices=("rattler", "conda"), help="for conda specs (default: rattler, if installed)"
    )
    group.add_argument(
        "--source", action="append", default=[], metavar="NAMES", help="use only these: pypi,conda-forge"
    )
    group.add_argument("--wheelhouse", default="", metavar="DIR", help="use only the wheels in this directory")
    group.add_argument("--as-of", default="", metavar="DATE", help="leave out what was published after YYYY-MM-DD")
    return group


def solving(args: argparse.Namespace) -> Solving:
    from envsolve.cli.progress import progress
    from envsolve.commands.proving import Solving

    return Solving.of(args.solver or "", args.source, args.wheelhouse, args.as_of, progress(args))
