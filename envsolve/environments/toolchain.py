"""An nvcc and a gcc that suit a framework's CUDA: from conda-forge, or else this machine's own."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from glob import escape, glob
from itertools import product

from envsolve.environments.installing import CONDA_FORGE
from envsolve.indexes.errors import CannotAsk
from envsolve.matrix import cuda
from envsolve.model.kernels import Arch
from envsolve.model.spec import Pin, Step
from envsolve.model.versions import major, minor
from envsolve.solvers import SolveOptions
from envsolve.solvers.conda_step import CondaStep
from envsolve.solvers.processes import run
from envsolve.solvers.state import InstallState
from envsolve.solvers.target import SolveTarget

_DONE = "envsolve-complete"


def variables(version: str, folder: str, target: SolveTarget, options: SolveOptions) -> dict[str, str]:
    """The settings under which builds use CUDA `version`. It is installed in `folder` if need be. Raises CannotAsk."""
    home = os.path.join(folder, f"cuda-{minor(version)}")
    try:
        if not os.path.exists(os.path.join(home, _DONE)):
            _install(minor(version), home, target, options)
    except CannotAsk as error:
        shutil.rmtree(home, ignore_errors=True)
        if system := _on_this_machine(version):
            return {"CUDA_HOME": system}
        raise CannotAsk(
            f"no nvcc for CUDA {version} is on this machine, and none could be installed: {error}"
        ) from None
    kit = glob(os.path.join(escape(home), "targets", "*-linux"))[0]
    compilers = {
        name: glob(os.path.join(escape(home), "bin", f"*-linux-gnu-{tool}"))[0]
        for name, tool in (("CC", "gcc"), ("CXX", "g++"))
    }
    return {
        "CUDA_HOME": home,
        **compilers,
        "CUDAHOSTCXX": compilers["CXX"],
        # A Python from conda names its own linker, which does not know this compiler's system libraries.
        "LDSHARED": f"{compilers['CC']} -shared",
        "LDCXXSHARED": f"{compilers['CXX']} -shared",
        "CPATH": os.pathsep.join([os.path.join(kit, "include"), os.path.join(home, "include")]),
        "LIBRARY_PATH": os.pathsep.join([os.path.join(kit, "lib"), os.path.join(kit, "lib", "stubs")]),
    }


def architectures(archs: Sequence[Arch], version: str) -> dict[str, str]:
    """Machine code for each GPU, in the variables that torch, CMake and tiny-cuda-nn read. No GPU is asked."""
    kit = cuda.toolkit(version)
    known = kit.archs if kit else archs
    built = sorted({max((each for each in known if each <= arch and not each.tegra), default=arch) for arch in archs})
    # A GPU of a later generation than the compiler knows can still run PTX.
    ptx = "+PTX" * (built[-1].major < max(archs).major)
    numbers = ";".join(str(arch.sm) for arch in built)
    listed = ";".join(arch.dotted for arch in built) + ptx
    return {"TORCH_CUDA_ARCH_LIST": listed, "CUDAARCHS": numbers, "TCNN_CUDA_ARCHITECTURES": numbers, "FORCE_CUDA": "1"}


def _install(version: str, home: str, target: SolveTarget, options: SolveOptions) -> None:
    """The framework's own minor version if conda-forge has it, and else the nearest of that major."""
    options.say(f"installing nvcc {version} and gcc")
    solver = CondaStep(
        Step("conda", (), CONDA_FORGE), InstallState(replace(target, python="")), replace(options, prefer=None)
    )
    siblings = [kit for kit in cuda.toolkits() if major(kit.version) == major(version)]
    here = next((place for place, kit in enumerate(siblings) if kit.version == version), 0)
    nearest = sorted(siblings, key=lambda kit: abs(siblings.index(kit) - here))
    # The newest gcc that nvcc accepts can fail on pybind11, and needs a newer libstdc++ than an old environment has.
    for kit, older in product(nearest, (2, 1, 0)):
        rows = options.matrix.table("toolchain")
        limits = {"cuda": f"{kit.version}.*", "gcc": f"<{kit.max_gcc + 1 - older}", "": ""}
        pins = [
            Pin(row["name"].format(platform=target.machine.platform), "conda", limits[row["follows"]]) for row in rows
        ]
        if isinstance(solver.solve(pins), InstallState):
            shutil.rmtree(home, ignore_errors=True)
            solver.install(pins, home)
            open(os.path.join(home, _DONE), "w").close()
            return
    raise CannotAsk(f"the channels have no compiler for CUDA {major(version)}")


def _on_this_machine(version: str) -> str:
    """The folder of a toolkit of the same major version, which is what torch demands."""
    named = [os.environ.get("CUDA_HOME", ""), f"/usr/local/cuda-{minor(version)}", "/usr/local/cuda"]
    for program in filter(None, (*(os.path.join(home, "bin", "nvcc") for home in named if home), shutil.which("nvcc"))):
        said = run([program, "--version"], os.environ, 30).stdout if os.access(program, os.X_OK) else ""
        if (found := re.search(r"release (\d+)\.", said)) and int(found[1]) == major(version):
            return os.path.dirname(os.path.dirname(os.path.realpath(program)))
    return ""
