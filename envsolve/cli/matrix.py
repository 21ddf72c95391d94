"""Ask the compatibility matrix: which builds work on a GPU, and how to install each.

examples:
  envsolve matrix                                 its packages, rows and date
  envsolve matrix torch --gpu v100 --driver 535   the builds that work, newest first
  envsolve matrix "cupy>=13"                      without a target: each build's GPUs and lowest driver
  envsolve matrix jax --gpu t4 -q --limit 1       only the newest one's install line
  envsolve matrix --html matrix.html              a heat map of builds against GPUs, in one file
  envsolve matrix update [PACKAGE...]             add newer releases; see `envsolve matrix update --help`

exit status: 0 builds are listed, 1 none works, 2 bad usage
"""

from __future__ import annotations

import argparse
import sys

from envsolve.cli import output, target
from envsolve.cli.options import target_options
from envsolve.cli.progress import progress
from envsolve.commands import matrix
from envsolve.commands.target_context import TargetContext
from envsolve.model.errors import InputError
from envsolve.report.style import count, plain

_SCREENFUL = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a distribution or a project, with a version range if you like")
    add("--html", metavar="FILE", help="write a heat map of these packages (default: all that have kernels)")
    add("--limit", type=int, metavar="N", help=f"list N builds, or with 0 all (default: {_SCREENFUL} on a terminal)")
    add("--matrix", action="append", default=[], metavar="FILE", help="private builds and images")
    target.add_arguments(parser)
    output.add_arguments(parser, ("text", "json"))


def run(args: argparse.Namespace) -> int:
    setting = TargetContext({**target_options(args), "matrix": args.matrix})
    if args.html is not None:
        return _draw(setting, args)
    if not args.names:
        if args.gpu or args.driver or args.machine:
            raise InputError("name a package to list its builds for that target, as in `envsolve matrix torch`")
        output.show(matrix.summary(), args)
        return 0
    if len(args.names) > 1:
        raise InputError("one package is listed at a time; only --html takes several")
    if (args.limit or 0) < 0:
        raise InputError("--limit cannot be negative")
    on_screen = args.format == "text" and sys.stdout.isatty()
    result = matrix.query(setting, args.names[0], _SCREENFUL * on_screen if args.limit is None else args.limit)
    output.show(result, args)
    return 0 if result.rows else 1


def _draw(setting: TargetContext, args: argparse.Namespace) -> int:
    from envsolve.report import heat_map

    rows = matrix.grid(setting, args.names, progress(args))
    if not rows:
        raise InputError(f"the matrix has no GPU build of {', '.join(args.names) or 'anything'} for this target")
    page = heat_map.render(rows, setting.matrix.updated())
    try:
        with open(args.html, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(page)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", args.html) from None
    if not args.quiet:
        print(plain(f"wrote {args.html}: {count(len(rows), 'build')} against {count(len(rows[0].cells), 'GPU')}"))
    return 0
