"""Choosing the command. Each is a module with `configure` and `run`, imported only when it is run."""

from __future__ import annotations

import argparse
from functools import partial
from importlib import import_module

from envsolve import __version__

_COMMANDS = {
    "audit": "judge specs or an installed environment against a GPU",
    "fix": "find the smallest change that makes a spec work",
    "create": "build an environment in which a project runs",
    "verify": "launch kernels in an environment",
    "probe": "describe this machine",
    "explain": "name the cause of an error log, or explain a finding code",
    "inspect": "list the GPU targets inside a wheel, conda package or library",
    "matrix": "query, draw and refresh the compatibility matrix",
}
# argparse makes a formatter for each flag, and one without a width imports shutil to measure the terminal.
_FIXED_WIDTH = partial(argparse.RawDescriptionHelpFormatter, width=100)
_EPILOG = """\
examples:
  envsolve create --prefix env
  envsolve audit environment.yml --gpu rtx4090 --driver 535
  envsolve fix requirements.txt --gpu h100 --write
  envsolve explain train.log

exit status: 0 passes, 1 will not work, 2 bad usage or input, 3 undecided"""


def run(words: list[str]) -> int:
    if not words or words[0] not in _COMMANDS:
        _overview().parse_args(words)
        return 2
    name, rest = words[0], words[1:]
    module = name
    if name == "matrix" and rest[:1] == ["update"]:
        name, module, rest = "matrix update", "matrix_update", rest[1:]
    command = import_module(f"envsolve.cli.{module}")
    parser = argparse.ArgumentParser(
        prog=f"envsolve {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter if {"-h", "--help"} & set(rest) else _FIXED_WIDTH,
        allow_abbrev=False,
    )
    command.configure(parser)
    args, left_over = parser.parse_known_args(rest)  # Quicker, and enough unless flags stand between the paths.
    return int(command.run(parser.parse_intermixed_args(rest) if left_over else args))


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="envsolve",
        description="Will this environment run on that GPU? Find out before installing it.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"envsolve {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
