"""What a package needs of other packages: from its metadata, and from the tables of what no metadata states."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from envsolve.matrix import cuda
from envsolve.matrix.catalogue import Matrix
from envsolve.matrix.labels import tagged_version
from envsolve.matrix.places import CHANNEL, PYPI, UNKNOWN_CHANNEL
from envsolve.matrix.roles import Row
from envsolve.model.build import Build
from envsolve.model.findings import ALL, Evidence
from envsolve.model.needs import CudaNeed, KnownConflict, PackageNeed, ReleaseNeed, SymbolNeed
from envsolve.model.stack import CUDNN, Package, PackageRole, Stack
from envsolve.model.versions import minor, numbers, order, pip_allows
from envsolve.needs import requirements
from envsolve.needs.markers import Interpreter

_COMPANION = "companion-mismatch"
_PLUGIN = Evidence("a plugin is released with its framework", "documented", "jax-ml/jax:setup.py")


class SourceConflict(KnownConflict):
    """A conflict with a release's names or headers, which conda's build of it has too."""

    def met_by(self, other: Package) -> bool:
        return not pip_allows(self.constraint, other.full_version)


class EditedConflict(SourceConflict):
    """One that the recipe may have cured by editing the package's files."""


def needs_of(package: Package, stack: Stack, matrix: Matrix) -> list[PackageNeed]:
    """`stack` gives the Python, the platform and the variables; its other packages play no part."""
    needs = [*_declared(package, stack, matrix), *caps(package, stack, matrix), *_conflicts(package, stack, matrix)]
    needs += _abi(package, stack, matrix)
    if package.kind.base and package.version:
        needs += [*_release_of_base(package, matrix), *_cuda_of_base(package, stack, matrix)]
    return needs


def _declared(package: Package, stack: Stack, matrix: Matrix) -> Iterator[ReleaseNeed]:
    """A wheel's metadata, or the tie that a conda build string spells out. conda enforces the rest itself."""
    build = package.build
    if not build or (build.conda and build.origin != UNKNOWN_CHANNEL):
        return
    yield from _of_wheel(build, package.extras, Interpreter(stack.python, stack.platform), matrix)


@lru_cache(maxsize=2048)
def _of_wheel(build: Build, extras: tuple[str, ...], python: Interpreter, matrix: Matrix) -> list[ReleaseNeed]:
    """A fix asks about the same builds again for each image that it tries."""
    return [
        ReleaseNeed(
            code=_code_for(role),
            project=role.project,
            name=pin.name,
            constraint=pin.constraint,
            extras=pin.extras,
            evidence=Evidence(f"{build} requires {pin}", build.basis, build.source),
        )
        for pin in requirements.of_wheel(build, extras, python, matrix)
        if (role := matrix.role(pin.name, "pip"))
    ]


def _code_for(role: PackageRole) -> str:
    if role.supplies:
        return "cudnn-mismatch" if CUDNN in role.supplies else "toolkit-mismatch"
    return "abi-mismatch" if role.role == "dependency" else _COMPANION


def caps(package: Package, stack: Stack, matrix: Matrix) -> Iterator[ReleaseNeed]:
    """Upper bounds that a release needs and does not state. An empty one is a dependency that it does not declare."""
    build = package.build
    # conda-forge and Anaconda rebuild and bound their packages themselves.
    if not build or (build.conda and build.origin != CHANNEL):
        return
    for row in matrix.rows("caps", package.project, package.version):
        here = row["origin"] in ("", build.origin) and row["platform"] in ("", stack.platform)
        if here and numbers(stack.python) >= numbers(row["from_python"]):
            yield ReleaseNeed(
                code="abi-mismatch",
                project=row["dependency"],
                constraint=row["works"],
                stated_by="cap",
                scope=row["scope"],
                symptom=row["symptom"],
                evidence=cuda.evidence(
                    f"{package.name} {row['versions']} needs {row['dependency']}{row['works']}", row
                ),
            )


def _abi(package: Package, stack: Stack, matrix: Matrix) -> Iterator[ReleaseNeed]:
    """What a scan found that its compiled code can load beside. A bound on a mere dependency works like a cap."""
    build = package.build
    for text in build.abi if build else ():
        pin = requirements.parsed(text)
        role = matrix.role(pin.name, "pip") if pin and pin.constraint else None
        if not (build and pin and role):
            continue
        required = text not in build.optional or ("all-compiled" in package.kind.traits and package.named)
        scope = ALL if required else f"the compiled extensions of {package.name}"
        evidence = Evidence(
            f"the compiled code of {package.release} loads only beside {text}", build.basis, build.source
        )
        if role.role == "dependency":
            yield ReleaseNeed(
                code="abi-mismatch",
                project=role.project,
                constraint=pin.constraint,
                stated_by="cap",
                scope=scope,
                evidence=evidence,
                symptom="it was compiled against another ABI, and fails at import",
            )
        else:
            yield SymbolNeed(
                code=_COMPANION,
                project=role.project,
                constraint=pin.constraint,
                stated_by="symbols",
                scope=scope,
                evidence=evidence,
                symptom="undefined symbol at import",
            )


def matters(need: PackageNeed, stack: Stack) -> bool:
    """Whether a cap is on something that the stack does: ordinary use, or building an extension that it has."""
    if isinstance(need, EditedConflict):
        return False
    is_cap = isinstance(need, ReleaseNeed) and need.stated_by == "cap"
    return not is_cap or need.scope == ALL or (bool(stack.extensions) and "extensions" in need.scope)


def _release_of_base(package: Package, matrix: Matrix) -> Iterator[ReleaseNeed]:
    base = package.kind.base
    if package.kind.role == "plugin":
        yield ReleaseNeed(
            code=_COMPANION,
            project=base,
            constraint=f"=={package.version}",
            stated_by="plugin",
            evidence=_PLUGIN,
            symptom="the plugin is not used, and everything runs on the CPU",
        )
    partners = matrix.partners(package.name).get(package.version)
    if partners and order(package.version) >= order(package.kind.trait("variants-from")):
        row = next(row for row in matrix.table("pairs") if row[base] == partners[0])
        last = numbers(max(partners, key=order))
        yield ReleaseNeed(
            code=_COMPANION,
            project=base,
            constraint=f">={minor(min(partners, key=order))}.dev0,<{last[0]}.{last[1] + 1}",
            stated_by="pairing",
            evidence=cuda.evidence(f"{package.release} is released for {base} {partners[0]}", row),
            symptom="undefined symbol at import, or a conflict at install",
        )


def _cuda_of_base(package: Package, stack: Stack, matrix: Matrix) -> Iterator[CudaNeed]:
    build, kind = package.build, package.kind
    if not build:
        return
    if build.cpu_only and ("gpu-ops" in kind.traits or kind.role == "extension"):
        yield CudaNeed(
            code=_COMPANION,
            project=kind.base,
            cudas=(),
            scope=f"the CUDA operators of {package.name}",
            evidence=Evidence(f"{build} has no GPU support", build.basis, build.source),
            symptom="Could not run the operator with arguments from the 'CUDA' backend",
        )
    for row in matrix.rows("ties", package.project, package.version) if package.cuda else ():
        yield CudaNeed(
            code=_COMPANION,
            project=kind.base,
            cudas=(package.cuda,),
            agree="minor" if row["agree"] == "minor" else "major",
            evidence=cuda.evidence(f"{package.name} needs the CUDA {row['agree']} of {kind.base}", row),
            symptom="they were compiled with different CUDA versions, or libcudart cannot be opened",
        )
    chosen_by_user = "BNB_CUDA_VERSION" in stack.variant.variables
    for row in matrix.rows("per_cuda", package.project, package.version) if build.origin == PYPI else ():
        if row["platform"] == stack.platform and not chosen_by_user:
            cudas = tuple(row["cudas"].split())
            claim = f"{package.release} has libraries for CUDA {', '.join(cudas) or 'of no version'}"
            yield CudaNeed(
                code=_COMPANION,
                project=kind.base,
                cudas=cudas,
                agree="minor" if row["agree"] == "minor" else "major",
                picks=True,
                evidence=cuda.evidence(claim, row),
                symptom="its CUDA binary is not found",
            )


def defects(package: Package, stack: Stack, matrix: Matrix) -> Iterator[Row]:
    """The rows of `defects.csv` that fit a build and its system. None describes the builds inside an image."""
    build = package.build
    if package.kind.role == "dependency" or (build and (build.origin == "image" or build.cpu_only)):
        return
    version = package.version or tagged_version(package.pin.url if package.pin and package.named else "")
    for row in matrix.rows("defects", package.project, version):
        conditions = ((row["cuda"], minor(package.cuda)), (row["glibc"], stack.glibc))
        holds = all(not wanted or (have and pip_allows(wanted, have)) for wanted, have in conditions)
        if holds and row["platform"] in ("", stack.platform) and _is_from(package, row["origin"], stack):
            yield row


def _is_from(package: Package, origin: str, stack: Stack) -> bool:
    """Besides a build's own origin, `pip` is whatever pip installs, and `source` what it has yet to compile."""
    if origin == "source":
        prebuilt = package.pin and package.pin.url and package.pin.build
        return not (package.from_conda or prebuilt or package.step < 0 or stack.variant.steps[package.step].resolved)
    return not package.from_conda if origin == "pip" else origin in ("", package.build.origin if package.build else "")


def is_patched(package: Package, stack: Stack) -> bool:
    """Whether it is installed from a checkout that the recipe has edited."""
    return package.step >= 0 and f"patched={package.name}" in stack.variant.steps[package.step].options


def _is_edited(package: Package, stack: Stack) -> bool:
    """Whether the recipe edits its files once they are installed."""
    return any(f"edited={package.name}" in step.options for step in stack.variant.steps[max(package.step, 0) :])


def _omits(package: Package, project: str, stack: Stack) -> bool:
    """Whether a variable tells its set-up to leave out the code for another project."""
    variable, _, omitted = package.kind.trait("omits-if").partition(":")
    if omitted != project or package.step < 0:
        return False
    variant = stack.variant
    lasting = None if variant.image else variant.variables.get(variable)
    return variant.steps[package.step].variables.get(variable, lasting.value if lasting else "") == "1"


def _conflicts(package: Package, stack: Stack, matrix: Matrix) -> Iterator[KnownConflict]:
    for row in defects(package, stack, matrix):
        other = requirements.parsed(row["beside"]) if row["beside"] else None
        role = matrix.role(other.name, "pip") or matrix.role(other.name, "conda") if other else None
        shown_the_way = role and role.supplies and "LD_LIBRARY_PATH" in stack.variant.variables
        if other and role and not shown_the_way and not _omits(package, role.project, stack):
            kind = KnownConflict if row["origin"] not in ("", "source") else SourceConflict
            # An edit after the install comes too late for what fails to compile.
            edited = is_patched(package, stack) or (not row["origin"] and _is_edited(package, stack))
            kind = EditedConflict if edited and kind is SourceConflict else kind
            yield kind(
                code=row["code"],
                project=role.project,
                constraint=other.constraint,
                subject=row["cause"],
                scope=row["scope"],
                symptom=row["symptom"],
                evidence=cuda.evidence(f"{package.name}: {row['cause']}", row),
            )
