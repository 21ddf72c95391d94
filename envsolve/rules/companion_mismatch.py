"""A companion is built for another version, or another CUDA, than its framework.

torchvision, torchaudio, xformers, vLLM, PyG's and mmcv's wheels and JAX's plugins are compiled against one framework
release. With another, the installer refuses the pair or the import fails on an undefined symbol. torchvision and
torchaudio also compare their CUDA with torch's, and a CPU torchvision lacks its CUDA operators.

Take the framework and its companions from one source, in the versions that were released together.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda, derived, packages
from envsolve.model.findings import Evidence, Finding
from envsolve.model.stack import Package
from envsolve.model.versions import major, minor, numbers, order
from envsolve.needs import ties
from envsolve.needs.context import RuleContext, about, caution, fault

CODE = "companion-mismatch"
_UNDEFINED = "undefined symbol at import, or a conflict at install"


def check(case: RuleContext) -> Iterator[Finding]:
    yield from ties.broken(case, CODE)
    for package in case.stack.packages.values():
        if package.kind.role == "front" and package.pin and not _has_back_end(case, package):
            message = f"{package.release} brings no back end with it, and the spec names none"
            finding = fault(CODE, package, message, help="name one of its CUDA extras", symptom="it fails at import")
            yield caution(finding)
        base = case.stack.packages.get(package.kind.base)
        if base and base.version and package.version and (package.step >= 0 or base.step >= 0):
            yield from _release(case, package, base)
            yield from _cuda(package, base)
            yield from _library_for_cuda(case, package, base)


def _has_back_end(case: RuleContext, package: Package) -> bool:
    step = case.stack.variant.steps[package.step]
    unseen = step.installer == "conda" or step.resolved or not package.build or case.stack.misses
    return bool(unseen) or any("plugins" in other.kind.traits for other in case.stack.packages.values())


def _release(case: RuleContext, package: Package, base: Package) -> Iterator[Finding]:
    """Ties that no metadata states."""
    if package.kind.role == "plugin" and order(package.version) != order(base.version):
        evidence = Evidence("a plugin is released with its jaxlib", "documented", "jax-ml/jax:setup.py")
        message = f"{package} is made for {base.name} {package.version}, not {base.version}"
        yield fault(CODE, package, message, evidence, symptom="the plugin is not used, and JAX falls back to the CPU")
    partners = derived.partners(package.name)
    torches = partners.get(package.version, [])
    compiled = torches and order(package.version) >= order(package.kind.trait("variants-from"))
    paired = any(base.version in versions for versions in partners.values())
    if compiled and paired and minor(base.version) not in map(minor, torches):
        claim = f"{package.release} is released for torch {torches[0]}"
        finding = fault(
            CODE, package, f"{claim}, not {base.version}", derived.pairing(torches[0], claim), symptom=_UNDEFINED
        )
        # Other channels rebuild a companion for whatever torch they carry.
        from_makers = base.build and base.build.origin == derived.CHANNEL and not (package.pin and package.pin.build)
        pip = package.pin and package.pin.ecosystem == "pip"
        if from_makers or pip:
            yield finding
        elif not case.stack.variant.steps[package.step].resolved and not (package.pin and package.pin.build):
            yield caution(finding)


def _library_for_cuda(case: RuleContext, package: Package, base: Package) -> Iterator[Finding]:
    """bitsandbytes ships a library for each CUDA, and loads the one that torch is built for."""
    from_pypi = package.build and package.build.origin == "pypi" and len(numbers(base.cuda)) > 1
    overridden = "BNB_CUDA_VERSION" in case.stack.variant.variables
    for row in packages.rows_for("per_cuda", package.project, package.version) if from_pypi and not overridden else ():
        part = minor if row["agree"] == "minor" else major
        if row["platform"] == case.stack.platform and part(base.cuda) not in map(part, row["cudas"].split()):
            claim = f"{package.release} has libraries for CUDA {', '.join(row['cudas'].split()) or 'of no version'}"
            message = f"{claim}, and none for {base}" if row["cudas"] else f"{package.release} has no CUDA library here"
            yield fault(CODE, package, message, cuda.evidence(claim, row), symptom="its CUDA binary is not found")


def _cuda(package: Package, base: Package) -> Iterator[Finding]:
    build = package.build
    if not build or not base.cuda:
        return
    if build.cpu_only and ("gpu-ops" in package.kind.traits or package.kind.role == "extension"):
        yield fault(
            CODE,
            package,
            f"{package.name} {build.full_version} is a build without CUDA, beside {base}",
            about(build, f"{build} has no GPU support"),
            scope=f"the CUDA operators of {package.name}",
            symptom="Could not run the operator with arguments from the 'CUDA' backend",
        )
    for row in packages.rows_for("ties", package.project, package.version) if package.cuda else ():
        minors = row["agree"] == "minor" and min(len(numbers(package.cuda)), len(numbers(base.cuda))) > 1
        if minor(package.cuda) != minor(base.cuda) if minors else major(package.cuda) != major(base.cuda):
            yield fault(
                CODE,
                package,
                f"{package.name} {build.full_version} is built for CUDA {package.cuda}, "
                f"and {base.release} for CUDA {base.cuda}",
                cuda.evidence(f"{package.name} needs the CUDA {row['agree']} of {base.name}", row),
                about(build, f"{build} is built for CUDA {build.cuda}"),
                symptom="they were compiled with different CUDA versions, or libcudart cannot be opened",
            )
