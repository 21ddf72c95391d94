"""The requirements that a build's metadata states, as pins."""

from __future__ import annotations

from functools import lru_cache

from envsolve.formats.syntax.conda_syntax import parse_matchspec
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import cuda_allowed
from envsolve.model.build import Build
from envsolve.model.spec import Pin
from envsolve.needs.markers import Interpreter


def of_wheel(build: Build, extras: tuple[str, ...], interpreter: Interpreter, matrix: Matrix) -> list[Pin]:
    """Those that apply to the interpreter and matter to a GPU stack."""
    pins = (pin for pin in map(parsed, build.requires) if pin and interpreter.meets(pin.marker, extras))
    return [pin for pin in pins if matrix.role(pin.name, "pip")]


def of_conda(build: Build) -> dict[str, Pin]:
    return _matchspecs(build.requires)


def cuda_selector(build: Build, matrix: Matrix) -> Pin | None:
    """A conda build's requirement on the package that chooses its CUDA libraries."""
    needs = of_conda(build)
    return next((needs[name] for name in matrix.with_trait("selects-cuda", "conda") if name in needs), None)


def conda_cudas(build: Build, matrix: Matrix) -> list[str] | None:
    """The CUDA releases that a conda build runs with; None when it does not say."""
    selector = cuda_selector(build, matrix)
    return cuda_allowed(selector) if selector else None


@lru_cache(maxsize=16384)
def parsed(text: str) -> Pin | None:
    try:
        return parse_requirement(text, None)
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def _matchspecs(requires: tuple[str, ...]) -> dict[str, Pin]:
    pins = (parse_matchspec(text, None) for text in requires if not text.startswith("__"))
    return {pin.name: pin for pin in pins}
