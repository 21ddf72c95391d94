"""envsolve's stack against real conda's, on local channels. It needs `conda` on the path, or CONDA_EXE."""

import json
import os
import random
import re
import subprocess

import pytest

from envsolve import formats
from envsolve.formats.context import Context
from envsolve.model.build import Build
from envsolve.model.machine import Machine
from envsolve.resolve.stacks import select
from envsolve.solvers import conda_solver
from tests.installers import packages
from tests.solvers.registries import Registry

CONDA = conda_solver.find()
FILES = int(os.environ.get("INSTALL_SEQUENCES", "30")) // 10
PYTHONS = ("3.9", "3.10", "3.11", "3.12")
RELEASES = {
    "pytorch": {
        "1.9.0": (PYTHONS[:1], ("10.2", "11.3")),
        "2.0.0": (PYTHONS[:2], ("11.3", "11.8")),
        "2.1.0": (PYTHONS[:3], ("11.8",)),
    },
    "defaults": {"2.0.0": (PYTHONS[:2], ("11.3",)), "2.2.0": (PYTHONS[1:], ("11.8",))},
}

pytestmark = pytest.mark.skipif(not CONDA, reason="needs conda, or CONDA_EXE")


def conda_rows():
    for channel, releases in RELEASES.items():
        for version, (pythons, cudas) in releases.items():
            for cuda in cudas:
                yield Build(
                    "blaze",
                    version,
                    f"conda:{channel}",
                    "linux-64",
                    build=f"py{{X.Y}}_cuda{cuda}_0",
                    pythons=pythons,
                    cuda=cuda,
                    runtime="conda",
                    requires=(f"cudatoolkit {cuda}.*",),
                )


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """conda's `python` is a script that runs the pip of a real environment, which also sees conda's packages."""
    from tests.installers.real import RealEnvironment

    real = RealEnvironment(tmp_path_factory.mktemp("real"))
    registry, wheels = Registry(tmp_path_factory.mktemp("channels") / "served"), list(packages.builds(0))
    packages.publish(registry, wheels)
    path = f'"$(dirname "$0")/../site:{real.prefix.parent}/tools"'
    script = f'#!/bin/sh\nPYTHONPATH={path} exec {real.prefix}/bin/python "$@"\n'
    registry.conda("pip", "24.0", channel="main")
    for python in PYTHONS:
        registry.conda("python", f"{python}.0", channel="main", files={"bin/python": script})
    for cuda in ("10.2", "11.3", "11.8"):
        registry.conda("cudatoolkit", f"{cuda}.0", channel="main")
    for row in conda_rows():
        fields = f"Metadata-Version: 2.1\nName: blaze\nVersion: {row.version}\n"
        metadata = {f"site/blaze-{row.version}.dist-info/METADATA": fields}
        channel = row.origin.removeprefix("conda:").replace("defaults", "main")
        for python in row.pythons:
            build = row.build.replace("{X.Y}", python)
            registry.module("blaze", row.version, python, *row.requires, build=build, channel=channel, files=metadata)
    rows = [row if row.name != "blaze" else row._replace(pythons=PYTHONS) for row in wheels]
    yield registry, real, packages.matrix([*rows, *conda_rows()])
    registry.close()
    real.close()


def created(world, folder, text, *options):
    """What conda prints, and envsolve's stack, for an environment file."""
    registry, real, matrix = world
    (folder / "environment.yml").write_text(text)
    variables = {
        **real.variables,
        "PATH": os.defpath,
        "CONDA_CHANNEL_ALIAS": registry.url,
        "CONDA_DEFAULT_CHANNELS": f"{registry.url}/main",
        "CONDA_CHANNELS": "defaults",
        "CONDA_PKGS_DIRS": str(real.prefix.parent / "packages"),
        "CONDA_NOTIFY_OUTDATED_CONDA": "false",
        "CONDA_NUMBER_CHANNEL_NOTICES": "0",
        "PIP_INDEX_URL": f"{registry.url}/simple",
    }
    command = [CONDA, "env", "create", "--file", "environment.yml", "--prefix", folder / "env", *options]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    spec = formats.read(str(folder / "environment.yml"), Context(matrix=matrix))
    return done, select(spec.variants[0], Machine(), matrix)


@pytest.mark.parametrize("seed", range(FILES))
def test_the_framework_is_the_one_that_conda_solves_for(world, tmp_path, seed):
    rng = random.Random(seed)
    wanted = [
        rng.choice(["blaze", "blaze", "blaze>=2", "blaze<2.2", "blaze=2.0", "blaze=2.1"]),
        rng.choice(["", "python", "python", "python>=3.10", f"python={rng.choice(PYTHONS)}"]),
        rng.choice(["", "", "cudatoolkit=11.3", "cudatoolkit=11.8"]),
    ]
    rng.shuffle(wanted)
    channels = rng.choice(["[pytorch, defaults]", "[pytorch]", "[defaults, pytorch]"])
    text = f"channels: {channels}\ndependencies: {json.dumps([each for each in wanted if each])}\n"
    done, stack = created(world, tmp_path, text, "--dry-run", "--json")
    own = stack.packages.get("blaze")
    if done.returncode:
        assert "Unsatisfiable" in done.stdout, done.stdout + done.stderr
        assert not own or not own.build or own.build.origin == "conda:unknown", text
        return
    # conda's releases print this plan in different forms, each with the version and then the build.
    build = own.build.build.replace("{X.Y}", stack.python)
    assert re.search(rf"blaze(==|-){re.escape(own.version)}[=-]{re.escape(build)}\b", done.stdout), text


@pytest.mark.parametrize("wanted", ["blaze", "blaze==2.1.0", "tuner==1.0.0", "blaze-vision"])
def test_the_pip_section_is_installed_as_an_upgrade(world, tmp_path, wanted):
    _, real, _ = world
    real.clear()
    text = f"channels: [pytorch]\ndependencies: [python=3.11, blaze=2.1, pip, {{pip: ['{wanted}']}}]\n"
    done, stack = created(world, tmp_path, text)
    assert done.returncode == 0, done.stdout + done.stderr
    by_pip = {own.name: own.full_version for own in stack.packages.values() if not own.from_conda}
    assert by_pip == real.installed()
