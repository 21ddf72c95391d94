"""The example Dockerfiles' checks, taken from their text and run without a Docker engine."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from envsolve import formats
from envsolve.formats.context import Context

ROOT = Path(__file__).parents[2]
EXAMPLES = ["pip", "conda", "old-python"]


def check(example, **build_args):
    folder = ROOT / "examples" / "docker" / example
    text = (folder / "Dockerfile").read_text()
    (command,) = re.findall(r"(?m)^\s+(envsolve audit .*) && touch /passed$", text)
    own = {name: value for name, value in os.environ.items() if not name.startswith("ENVSOLVE_") or "CACHE" in name}
    defaults = dict(re.findall(r"(?m)^ARG (ENVSOLVE_\w+)=(.*)", text))
    variables = {**own, **defaults, **build_args, "ENVSOLVE_THIS_IMAGE": "0", "PYTHONPATH": str(ROOT)}
    arguments = [sys.executable, "-m", *shlex.split(command)]
    return subprocess.run(arguments, cwd=folder, env=variables, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_check_passes_with_its_own_defaults(example):
    result = check(example)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_build_argument_for_an_old_driver_stops_the_build(example):
    result = check(example, ENVSOLVE_GPU="v100", ENVSOLVE_DRIVER="418")
    assert result.returncode == 1, result.stdout + result.stderr
    assert "driver-too-old" in result.stdout


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_install_waits_for_the_check_and_keeps_nothing_of_it(example):
    path = ROOT / "examples" / "docker" / example / "Dockerfile"
    final = path.read_text().rpartition("\nFROM ")[2]
    (install,) = re.findall(r"(?m)^RUN .*", final)
    assert "--mount=type=bind,from=check,source=/passed," in install
    assert "--from" not in final
    assert not final.startswith("check")
    steps = formats.read(str(path), Context()).variants[0].steps
    assert {pin.name for step in steps for pin in step.pins} <= {
        "python",
        "python3-pip",
        "pytorch",
        "torch",
        "torchvision",
    }
