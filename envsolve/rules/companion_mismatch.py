"""An add-on package is built for another version, or another CUDA, than its framework.

torchvision, torchaudio, xformers, vLLM, PyG's and mmcv's wheels and JAX's plugins are compiled against one framework
release. With another, the installer refuses the pair or the import fails on an undefined symbol. torchvision and
torchaudio also compare their CUDA with torch's, and a CPU torchvision lacks its CUDA operators. For any
other compiled extension, the symbols that it imports tell which torch releases it loads with.

Take the framework and its companions from one source, in the versions that were released together.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix.places import CHANNEL
from envsolve.model.findings import Finding
from envsolve.model.needs import CudaNeed, ReleaseNeed, SymbolNeed
from envsolve.model.stack import Package
from envsolve.needs import ties
from envsolve.needs.context import RuleContext, about, caution, fault, unmet
from envsolve.rules.unknown_build import hedged_with_companions

CODE = "companion-mismatch"


@hedged_with_companions
def check(context: RuleContext) -> Iterator[Finding]:
    yield from ties.broken(context, CODE)
    for package in context.stack.packages.values():
        if package.kind.role == "front" and package.pin and not _has_back_end(context, package):
            message = f"{package.release} brings no back end with it, and the spec names none"
            finding = fault(CODE, package, message, help="name one of its CUDA extras", symptom="it fails at import")
            yield caution(finding)
    for package, need, base in context.unmet:
        if not base.version or (package.step < 0 and base.step < 0):
            continue
        if isinstance(need, CudaNeed):
            yield _other_cuda(package, need, base)
        elif isinstance(need, SymbolNeed):
            needs = f"another {base.name}" if need.constraint.startswith("!=") else need
            message = f"{package.release} is compiled for {needs}, and uses symbols that {base.release} lacks"
            yield unmet(need, package, message)
        elif isinstance(need, ReleaseNeed) and need.stated_by == "plugin":
            yield unmet(need, package, f"{package} is made for {base.name} {package.version}, not {base.version}")
        elif isinstance(need, ReleaseNeed) and need.stated_by == "pairing":
            yield from _unpaired(context, package, need, base)


def _has_back_end(context: RuleContext, package: Package) -> bool:
    step = context.stack.variant.steps[package.step]
    unseen = step.installer == "conda" or step.resolved or not package.build or context.stack.misses
    return bool(unseen) or any("plugins" in other.kind.traits for other in context.stack.packages.values())


def _unpaired(context: RuleContext, package: Package, need: ReleaseNeed, base: Package) -> Iterator[Finding]:
    if not need.evidence or not any(base.version in own for own in context.matrix.partners(package.name).values()):
        return
    finding = unmet(need, package, f"{need.evidence.claim}, not {base.version}")
    # Other channels rebuild a companion for whatever framework release they carry.
    names_a_build = bool(package.pin and package.pin.build)
    from_makers = base.build and base.build.origin == CHANNEL and not names_a_build
    left_behind = package.from_conda and not base.from_conda and base.step > package.step
    if from_makers or left_behind or (package.pin and package.pin.ecosystem == "pip"):
        yield finding
    elif not context.stack.variant.steps[package.step].resolved and not names_a_build:
        yield caution(finding)


def _other_cuda(package: Package, need: CudaNeed, base: Package) -> Finding:
    name = f"{package.name} {package.full_version}"
    if need.picks and need.evidence:
        message = f"{need.evidence.claim}, and none for {base}" if need.cudas else f"{name} has no CUDA library here"
        return unmet(need, package, message)
    if not need.cudas or not package.build:
        return unmet(need, package, f"{name} is a build without CUDA, beside {base}")
    message = f"{name} is built for CUDA {package.cuda}, and {base.release} for CUDA {base.cuda}"
    return unmet(need, package, message, about(package.build, f"{package.build} is built for CUDA {package.cuda}"))
