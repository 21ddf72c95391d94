"""Judge specs, a directory or an installed environment against a GPU. Offline, and none of your code is run.

examples:
  envsolve audit                                  the main recipe and every spec here, for this machine
  envsolve audit . --recipe main --gpu h100       only what a newcomer would install
  envsolve audit environment.yml --gpu rtx4090 --driver 535
  envsolve audit Dockerfile --machine nodes.json  for a fleet
  envsolve audit --baseline saved.json --driver 580   what a new driver would break and cure
  envsolve audit --env .venv
  conda list | envsolve audit - --gpu h100

exit status: 0 passes, 1 will not work, 2 bad usage or unreadable input, 3 undecided
"""

from __future__ import annotations

import argparse

from envsolve.cli import options, output
from envsolve.commands import audit
from envsolve.commands.context import RunContext
from envsolve.resolve.assessment import Assessor


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="a file, a directory (default: .) or - for standard input"
    )
    parser.add_argument("--env", default="", metavar="PREFIX_OR_PYTHON", help="an installed environment")
    parser.add_argument("--fail-on", choices=("error", "warning"), help="the severity that fails (default: error)")
    parser.add_argument("--allow-undecided", action="store_true", help="exit 0 instead of 3")
    parser.add_argument("--baseline", default="", metavar="REPORT.json", help="fail only on what this report lacks")
    parser.add_argument(
        "--changed", action="store_true", help="for hooks: a configuration file among the paths stands for its folder"
    )
    options.add_arguments(parser)
    solving = options.add_solver_arguments(parser)
    solving.add_argument("--solve", action="store_true", help="ask a real solver for the full set, and judge that")
    solving.add_argument("--offline", action="store_true", help="never ask a solver, even with --solve")
    output.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    paths = args.paths or ([] if args.env else ["."])
    setting = RunContext.near(paths, options.options(args))
    assess = options.solving(args).assess if args.solve and not args.offline else Assessor.assess
    result = audit.audit(setting, paths, args.env, args.fail_on, assess, baseline=args.baseline, changed=args.changed)
    return output.conclude(result, args, result._undecided_allowed)
