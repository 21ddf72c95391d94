"""Launch kernels in an environment, on each GPU, and compare their results with the CPU's.

examples:
  envsolve verify                                   the active environment
  envsolve verify environment.yml --env ~/envs/lab  also check that it matches the spec
  envsolve verify requirements.txt --create --wheelhouse wheels/
  envsolve verify --full --launcher "srun -p gpu"

exit status: 0 passes, 1 a check failed, 2 bad usage, 3 no kernel could be launched
"""

from __future__ import annotations

import argparse

from envsolve.cli import options, output
from envsolve.commands import verify
from envsolve.commands.context import RunContext
from envsolve.environments.runner import TIMEOUT


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("spec", nargs="?", default="", metavar="SPEC", help="a spec that the environment must match")
    parser.add_argument("--env", default="", metavar="PREFIX_OR_PYTHON", help="default: the active environment")
    parser.add_argument("--create", action="store_true", help="build a throw-away environment from SPEC")
    parser.add_argument("--full", action="store_true", help="also run the slow checks")
    parser.add_argument("--timeout", type=float, default=TIMEOUT, metavar="SECONDS", help="for each check")
    parser.add_argument("--allow-undecided", action="store_true", help="exit 0 instead of 3")
    options.add_launcher_argument(parser)
    options.add_arguments(parser)
    options.add_solver_arguments(parser)
    output.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    setting = RunContext.near([args.spec or "."], options.options(args))
    request = verify.VerifyRequest(args.env, args.create, args.full, args.timeout, setting.launcher)
    result = verify.verify(setting, args.spec, request, options.solving(args))
    output.show(result, args)
    return 0 if result.verdict == "undecided" and args.allow_undecided else output.STATUS[result.verdict]
