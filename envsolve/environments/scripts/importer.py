"""Import modules and read their attributes, one after another, and write a line of JSON before and after each."""

import importlib
import json
import os
import sys
import time
import traceback
import types


def attempt(kind, module, path):
    # type: (str, str, str) -> None
    found = None  # type: object
    found = importlib.import_module(module)
    if kind == "from":
        exec("from %s import %s" % (module, path), {})
    for name in path.split(".") if kind == "read" else ():
        if not isinstance(found, types.ModuleType):
            break
        if not hasattr(found, name):
            try:  # The project may have imported this submodule in a way that is not followed.
                importlib.import_module(found.__name__ + "." + name)
            except ImportError:
                pass
        found = getattr(found, name)


def main(plan_path, results_path):
    # type: (str, str) -> None
    with open(plan_path) as file:
        plan = json.load(file)
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(os.path.abspath(__file__))]
    failed = {}  # type: dict[str, dict[str, object]]
    with open(results_path, "a") as results:

        def say(**message):
            # type: (object) -> None
            results.write(json.dumps(message) + "\n")
            results.flush()

        for number, kind, module, path, folders in plan:
            say(number=number)
            sys.path[:0] = folders
            sys.dont_write_bytecode = sys.dont_write_bytecode or bool(folders)  # The project stays as it is.
            start, reply = time.time(), failed.get(module)
            try:
                if not reply:
                    attempt(kind, module, path)
            except BaseException as error:
                frames = [frame[0] for frame in traceback.extract_tb(sys.exc_info()[2])]
                cause = getattr(error, "__cause__", None) or error
                frames += [frame[0] for frame in traceback.extract_tb(getattr(cause, "__traceback__", None))]
                reply = {"error": "%s: %s" % (type(cause).__name__, cause), "files": frames}
                if module not in sys.modules:  # A second try would only fail on what the first left behind.
                    failed[module] = reply
            say(number=number, done=True, seconds=time.time() - start, **(reply or {}))
    sys.stdout.flush()
    os._exit(0)  # Some packages start threads that never end.


if __name__ == "__main__":
    main(*sys.argv[1:])
