"""Sent to `python -`, followed by a call of `main`: import a distribution, then open the libraries that it needs."""

import ctypes
import importlib
import json
import os
import sys

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401

MARK = "@envsolve-linking "


def main(request):
    # type: (str) -> None
    """Prints a line for each step, with its error if it failed."""
    plan = json.loads(request)
    _say("started", "")
    sys.path[:] = [entry for entry in sys.path if entry not in ("", os.getcwd())]
    try:
        for module in plan["modules"]:
            importlib.import_module(module)
        for path in plan["opened"]:
            ctypes.CDLL(path)
    except BaseException as error:
        import traceback

        traceback.print_exc()
        _say("import", "{}: {}".format(type(error).__name__, error))
        return
    _say("import", "")
    missing = [names for names in plan["needs"] if _failure(names, plan["folders"])]
    # A program that imports a framework has that framework's libraries loaded.
    for module in plan["frameworks"] if missing else ():
        try:
            importlib.import_module(module)
        except Exception:
            continue
    _say("libraries", "; ".join(filter(None, (_failure(names, plan["folders"]) for names in missing))))


def _failure(names, folders):
    # type: (list[str], list[str]) -> str
    """By name, as the loader would: among those loaded, then on its search path. Then in the package's own folders."""
    errors = []
    for place in names + [os.path.join(folder, name) for folder in folders for name in names]:
        try:
            ctypes.CDLL(place)
        except OSError as error:
            errors.append(str(error))
        else:
            return ""
    return errors[0]


def _say(step, error):
    # type: (str, str) -> None
    sys.stdout.write("\n" + MARK + json.dumps([step, error[:600]]) + "\n")
    sys.stdout.flush()
