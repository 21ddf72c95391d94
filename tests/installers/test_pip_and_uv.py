"""envsolve's stack against what real pip and uv install. INSTALL_SEQUENCES=500 runs more than the usual 30."""

import os
import sys

import pytest

from envsolve import formats
from envsolve.formats.context import Context
from envsolve.model.machine import Machine
from envsolve.resolve.stacks import select
from envsolve.rules import judge
from tests.installers import commands, packages
from tests.solvers.registries import Registry

SEQUENCES = int(os.environ.get("INSTALL_SEQUENCES", "30"))
FAMILIES = 5
ONCE_WRONG = {254}
MACHINE = Machine(python=f"3.{sys.version_info.minor}")

pytest.importorskip("pip", minversion="25.1", reason="older pips decide requirements in another order")
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="pip is run by forking")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    from tests.installers.real import RealEnvironment

    real = RealEnvironment(tmp_path_factory.mktemp("real"))
    yield real
    real.close()


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    made = []
    for seed in range(FAMILIES):
        rows, registry = list(packages.builds(seed)), Registry(tmp_path_factory.mktemp("index") / "served")
        packages.publish(registry, rows)
        made.append((registry, packages.matrix(rows)))
    yield made
    for registry, _ in made:
        registry.close()


def modelled(folder, sequence, matrix):
    """The commands as a Dockerfile's, so that the reader is tested too."""
    lines = [
        "FROM python:" + MACHINE.python,
        "COPY . .",
        "ENV UV_SYSTEM_PYTHON=1",
        *(f"RUN {each}" for each in sequence),
    ]
    (folder / "Dockerfile").write_text("\n".join(lines) + "\n")
    spec = formats.read(str(folder / "Dockerfile"), Context(matrix=matrix))
    assert not [gap for gap in spec.gaps if gap.kind != "not-followed"]
    return select(spec.variants[0], MACHINE, matrix)


@pytest.mark.parametrize("seed", sorted({*range(SEQUENCES), *ONCE_WRONG}))
def test_the_stack_is_what_the_installers_install(environment, families, tmp_path, seed):
    registry, matrix = families[seed % FAMILIES]
    environment.clear()
    done = []
    for command in commands.sequence(seed, registry.url):
        for name, text in command.files.items():
            (tmp_path / name).write_text(text)
        worked, output = environment.run(command, tmp_path, f"{registry.url}/simple")
        stack = modelled(tmp_path, [*done, command], matrix)
        story = "\n".join([*(f"{each}  {each.files or ''}" for each in (*done, command)), output[-1500:]])
        if worked:
            done.append(command)
            assert not stack.misses, story
            assert {own.name: own.full_version for own in stack.packages.values()} == environment.installed(), story
        else:
            assert "resol" in output.lower() or "No matching distribution" in output or "No solution" in output, story
            assert stack.misses or [own for own in judge(stack, MACHINE, matrix) if own.severity == "error"], story
