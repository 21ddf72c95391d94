"""Build an environment in which a project runs on the target GPU, from the project's own recipe, and keep it.

It builds source distributions and imports packages, which runs their code. Of a README or script it takes only the
package installs.

examples:
  envsolve create --prefix env                                   for this machine's GPU
  envsolve create --prefix env --gpu h100@580 --import models    on a login node
  envsolve create requirements.txt --prefix env --launcher "srun -p gpu" --write

exit status: 0 ready, 1 failed or impossible, 2 bad usage or unreadable input, 3 undecided
"""

from __future__ import annotations

import argparse
import signal

from envsolve.cli import options, output
from envsolve.commands import create
from envsolve.commands.context import RunContext
from envsolve.commands.fix import FixRequest
from envsolve.commands.proof import Demands
from envsolve.machines.request import split

_STATUS = {"ready": 0, "failed": 1, "impossible": 1, "undecided": 3}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default=".", metavar="PATH", help="a project or a spec (default: here)")
    parser.add_argument("--prefix", required=True, metavar="DIR", help="a new or empty directory for the environment")
    parser.add_argument(
        "--import", dest="imports", action="append", default=[], metavar="MODULE", help="this must import too"
    )
    parser.add_argument("--build-all", action="store_true", help="also build CUDA sources that no import needs")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--write", action="store_true", help="apply the diff to the project once it is ready")
    where.add_argument("--output", default="", metavar="FILE", help="write the corrected spec here instead")
    parser.add_argument(
        "--strategy",
        choices=("minimal", "latest"),
        default="minimal",
        help="the project's time, or the newest releases",
    )
    parser.add_argument("--keep", action="append", default=[], metavar="NAME", help="never move this package")
    parser.add_argument("--allow-undecided", action="store_true", help="exit 0 instead of 3")
    options.add_arguments(parser)
    group = options.add_solver_arguments(parser)
    group.add_argument("--offline", action="store_true", help="use no network; needs --wheelhouse")
    group.add_argument("--lock", default="", metavar="FILE", help="write a copy of the lock here")
    options.add_launcher_argument(group)
    output.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    for name in ("SIGTERM", "SIGHUP"):  # As when a scheduler ends the job: clean up as after Ctrl-C.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    context = RunContext.near([args.path], options.options(args))
    demands = Demands(args.offline, launcher=context.launcher)
    fix = FixRequest(args.write, args.output, args.lock, split(*args.keep), args.strategy == "latest", demands)
    request = create.CreateRequest(args.prefix, fix, split(*args.imports), args.build_all)
    result = create.create(context, args.path, request, options.solving(args))
    output.show(result, args)
    return 0 if result.status == "undecided" and args.allow_undecided else _STATUS[result.status]
