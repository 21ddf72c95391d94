"""Name the cause of a traceback, a CI log or a pasted issue, or explain a finding code.

examples:
  envsolve explain train.log
  python train.py 2>&1 | envsolve explain --env .venv
  envsolve explain train.log --spec environment.yml --gpu a100
  envsolve explain ptx-too-new

exit status: 1 when a cause is named, 3 when the log is not recognised, 0 for a code's page
"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys

from envsolve import api
from envsolve.cli import options, output
from envsolve.model.errors import InputError
from envsolve.report import code_pages
from envsolve.report.base import SCHEMA
from envsolve.report.style import Style


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", nargs="?", metavar="LOG|CODE", help="a file (default: standard input) or a code")
    parser.add_argument("specs", nargs="*", metavar="SPEC", help="the spec of the environment that failed")
    parser.add_argument("--spec", action="append", default=[], help="the same, for a log on standard input")
    parser.add_argument("--env", default="", metavar="PREFIX_OR_PYTHON", help="the environment that failed")
    options.add_arguments(parser)
    output.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    subject = args.subject or "-"
    if not args.subject and sys.stdin.isatty():
        raise InputError("name a log or a finding code, or pipe a log in")
    if re.fullmatch(r"[A-Za-z]+([-_][A-Za-z]+)+", subject) and not os.path.isfile(subject):
        return _page(code_pages.known(subject), args)
    result = api.explain(subject, spec=[*args.specs, *args.spec], env=args.env, **options.options(args))
    output.show(result, args)
    return output.STATUS[result.verdict]


def _page(code: str, args: argparse.Namespace) -> int:
    text = code_pages.pages()[code]
    if args.format == "json":
        print(json.dumps({"schema": SCHEMA, "verdict": "pass", "findings": [], "code": code, "text": text}, indent=2))
    else:
        print(f"{Style.of(sys.stdout)(code, 'bold')}: {text}")
    return 0
