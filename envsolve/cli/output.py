"""The flags and the printing that the commands share."""

from __future__ import annotations

import argparse
import json
import re
import sys
import warnings
from typing import TYPE_CHECKING

from envsolve.cli.streams import complain
from envsolve.report.style import MARKER, Style

if TYPE_CHECKING:
    from envsolve.report.audits import Audit
    from envsolve.report.base import Result
    from envsolve.report.inspection import Inspection

__all__ = ["STATUS", "add_arguments", "complain", "conclude", "show"]

STATUS = {"pass": 0, "fail": 1, "undecided": 3}
_FORMATS = ("text", "json", "sarif", "github", "markdown")


def add_arguments(parser: argparse.ArgumentParser, formats: tuple[str, ...] = _FORMATS) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=formats, default="text", help="default: text")
    group.add_argument("-q", "--quiet", action="store_true", help="print only what fails")
    group.add_argument("-v", "--verbose", action="store_true", help="print the evidence behind each finding")
    warnings.showwarning = lambda message, *_, **__: complain(str(message), "warning")


def show(result: Result, args: argparse.Namespace) -> None:
    if text := _rendered(result, args.format, args.quiet, args.verbose).rstrip():
        print(text, flush=True)


def _rendered(result: Result, format: str, quiet: bool, verbose: bool) -> str:
    if format == "json":
        return _dumps(result.to_json())
    if format == "sarif":
        from envsolve.report import sarif

        return _dumps(sarif.log(result, quiet, verbose))
    if format == "github":
        from envsolve.report import github

        return github.render(result, quiet, verbose)
    if format == "markdown":
        from envsolve.report import markdown

        return markdown.render(result, quiet, verbose)
    return "\n".join(result._text(Style.of(sys.stdout), quiet=quiet, evidence=verbose))


def _dumps(report: object) -> str:
    """JSON's own escapes hide a marker from a CI runner, and leave the value as it was."""
    text = json.dumps(report, indent=2)
    return re.sub(MARKER, r"\\u0023", text) if "##" in text else text


def conclude(result: Audit | Inspection, args: argparse.Namespace, allow_undecided: bool) -> int:
    """Print a result and what could not be read, and give the exit status."""
    show(result, args)
    for error in result.unreadable:
        complain(str(error))
    if result.unreadable:
        return 2
    return 0 if result.verdict == "undecided" and (args.allow_undecided or allow_undecided) else STATUS[result.verdict]
