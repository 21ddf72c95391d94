"""List the GPU targets inside a wheel, conda package, library or directory, and judge them. Nothing is installed.

examples:
  envsolve inspect flash_attn-2.7.4-cp312-cp312-linux_x86_64.whl --gpu rtx5090
  envsolve inspect .venv/lib/python3.12/site-packages/torch
  envsolve inspect xformers==0.0.20 --gpu h100 --driver 535    from the index that pip uses
  envsolve inspect kernels.whl --load                          ask this machine's driver too

exit status: 0 passes, 1 will not work, 2 bad usage or unreadable input, 3 undecided (no target)
"""

from __future__ import annotations

import argparse

from envsolve.cli import output, target
from envsolve.cli.options import target_options
from envsolve.cli.progress import progress
from envsolve.commands import inspect
from envsolve.commands.target_context import TargetContext


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("subject", metavar="FILE|DIR|NAME==VERSION", help="a .whl, .conda, .tar.bz2, .so, .dll, .pyd or .fatbin")
    add("--load", action="store_true", help="hand one fat binary of each group to the real driver, in a child process")
    add("--index-url", default="", metavar="URL", help="where NAME==VERSION is fetched from (default: pip's index)")
    add("--allow-undecided", action="store_true", help="exit 0 instead of 3")
    add("--ignore", action="append", default=[], metavar="CODE", help="leave out a finding code")
    target.add_arguments(parser)
    output.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    setting = TargetContext({**target_options(args), "ignore": args.ignore})
    result = inspect.inspect(setting, args.subject, load=args.load, index_url=args.index_url, say=progress(args))
    return output.conclude(result, args, setting.config.allow_undecided)
