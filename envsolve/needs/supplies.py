"""Whether a package finds a library that it loads from outside; shared by the toolkit and cuDNN rules."""

from __future__ import annotations

from dataclasses import replace

from envsolve.matrix import cuda
from envsolve.model.findings import Finding
from envsolve.model.needs import LibraryNeed
from envsolve.model.stack import CUDNN, LibraryCopy, Package
from envsolve.model.versions import major
from envsolve.needs import libraries
from envsolve.needs.context import RuleContext, about, caution, fault, unmet
from envsolve.needs.requirements import of_conda


def not_found(context: RuleContext, code: str, package: Package, library: str, wanted: str) -> Finding | None:
    """`wanted` is what the package needs, in words. Only what the spec or an image supplies is known for sure."""
    build = package.build
    if not build or build.runtime not in ("system", "conda") or package.step < 0:
        return None
    copies = libraries.reachable(context.stack, package, library)
    if any(libraries.serves(copy, package) for copy in copies) or (build.runtime == "conda" and not copies):
        return None
    if build.runtime == "conda" and not any(copy.package and copy.package.name in of_conda(build) for copy in copies):
        return None  # The solver adds what the build asks for, beside whatever else is pinned.
    soname = major(build.cudnn) if library == CUDNN else cuda.soname(library, build.cuda)
    evidence = about(build, f"{build} loads {wanted} from outside")
    symptom = f"lib{library}.so.{soname}: cannot open shared object file, or a silent fall back to the CPU"
    complete = context.stack.system.complete
    if not copies and not complete:
        message = f"{package} takes {wanted} from the host; the spec does not supply it"
        finding = fault(code, package, message, evidence, library=library, help=f"make sure that the host has {wanted}")
        return caution(finding, "warning" if context.machine.system and not context.bystander(package) else "note")
    has = has_instead(copies[0]) if copies else "nothing in the image supplies it"
    need = LibraryNeed(code=code, library=library, found=False, evidence=evidence, symptom=symptom)
    finding = unmet(need, package, f"{package} needs {wanted}, but {has}")
    if context.bystander(package):
        return caution(finding)
    if complete or any(copy.kind in ("conda", "image") for copy in copies):
        return finding
    return replace(finding, severity="warning", feature_fails=finding.severity == "error")


def has_instead(copy: LibraryCopy) -> str:
    return f"there is only {copy.holder}" if copy.holder.endswith(copy.version) else f"{copy.holder} has {copy.version}"
