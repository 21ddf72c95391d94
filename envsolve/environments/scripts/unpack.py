"""Sent to `python -`, followed by a call of `main`: the GPU's machine need not share a file system with us."""

import os
import sys

# Before anything else is imported: a `random.py` in the user's directory must not stand in for the library's.
_HERE = {"", os.getcwd()} - {os.path.dirname(os.__file__)}
sys.path[:] = [entry for entry in sys.path if entry not in _HERE]

_PACKAGE = "envsolve_checks"


def main(request):
    # type: (str) -> None
    """`request` is JSON: the `files` of this package, and the supervisor's `plan`."""
    import importlib
    import json
    import shutil
    import tempfile

    job = json.loads(request)
    directory = os.path.abspath(tempfile.mkdtemp(prefix="envsolve-"))
    try:
        os.mkdir(os.path.join(directory, _PACKAGE))
        for name, source in job["files"].items():
            with open(os.path.join(directory, _PACKAGE, name), "wb") as file:
                file.write(source.encode("utf-8"))
        sys.path.insert(0, directory)
        importlib.import_module(_PACKAGE + ".supervisor").main(job["plan"], directory)
    finally:
        shutil.rmtree(directory, ignore_errors=True)
