"""Find the smallest change that makes a spec work on the target, prove it with a real solver, and print the diff.

examples:
  envsolve fix environment.yml --gpu h100 --driver 535
  envsolve fix requirements.txt --write --verify        launch kernels here before writing
  envsolve fix environment.yml --gpu a100 --source pypi,conda-forge --lock solved.yml
  envsolve fix conda-list.txt --gpu rtx4090 --output environment.yml
  envsolve fix train/Dockerfile serve/requirements.txt --write

exit status: 0 fixed or unchanged, 1 no fix exists, 2 bad usage or unreadable input, 3 undecided
"""

from __future__ import annotations

import argparse

from envsolve.cli import options, output
from envsolve.commands import fix, fix_paths
from envsolve.commands.context import RunContext
from envsolve.commands.proof import Demands
from envsolve.machines.request import split

_STATUS = {"fixed": 0, "unchanged": 0, "impossible": 1, "undecided": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="default: this directory's spec with findings; several: all or none"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--write", action="store_true", help="edit the files in place")
    where.add_argument("--output", default="", metavar="FILE", help="write the corrected spec here instead")
    parser.add_argument(
        "--strategy", choices=("minimal", "latest"), default="minimal", help="nearest or newest versions"
    )
    parser.add_argument("--keep", action="append", default=[], metavar="NAME", help="never move this package")
    parser.add_argument("--allow-undecided", action="store_true", help="exit 0 instead of 3")
    options.add_arguments(parser)
    group = options.add_solver_arguments(parser)
    group.add_argument("--offline", action="store_true", help="skip the solver; the proof stays at `matrix`")
    group.add_argument("--require-proof", action="store_true", help="refuse a fix that no solver has solved")
    group.add_argument("--lock", default="", metavar="FILE", help="write the exact solved set here")
    group.add_argument("--verify", action="store_true", help="build the environment and launch kernels first")
    options.add_launcher_argument(group)
    output.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    paths = args.paths or ["."]
    setting = RunContext.near(paths, options.options(args))
    demands = Demands(args.offline, args.verify, args.require_proof or bool(args.lock), setting.launcher)
    request = fix.FixRequest(args.write, args.output, args.lock, split(*args.keep), args.strategy == "latest", demands)
    result = fix_paths.fix(setting, paths, request, options.solving(args))
    output.show(result, args)
    allowed = result.status == "undecided" and (args.allow_undecided or setting.config.allow_undecided)
    return 0 if allowed else _STATUS[result.status]
