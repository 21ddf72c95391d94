"""Runs pip commands, one for each line of input, without paying for pip's imports each time."""

import json
import os
import sys

import pip._internal.commands.install
import pip._internal.commands.uninstall
import pip._internal.resolution.resolvelib.resolver  # noqa: F401
from pip._internal.cli.main import main

for line in sys.stdin:
    folder, variables, words = json.loads(line)
    if not (child := os.fork()):
        os.chdir(folder)
        os.environ.update(variables)
        log = os.open("output", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        status = main(words)
        sys.stdout.flush()
        os._exit(status)
    print(os.waitpid(child, 0)[1], flush=True)
