"""cuDNN is missing, or wrong for the build.

A build loads only its own cuDNN major. TensorFlow, JAX and PyTorch also refuse a minor older than the one they were
compiled with. PyTorch brings its own copy, but an older one on `LD_LIBRARY_PATH` is found first.

Use an image or a `cudnn` package of the right version, or take the older copy off the path.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import Finding
from envsolve.model.needs import OwnCopyNeed
from envsolve.model.stack import CUDNN, LibraryCopy
from envsolve.model.versions import major, numbers
from envsolve.needs import libraries, sonames, ties
from envsolve.needs.context import RuleContext, about, caution, fault, unmet
from envsolve.needs.supplies import not_found

CODE = "cudnn-mismatch"


def check(context: RuleContext) -> Iterator[Finding]:
    yield from ties.broken(context, CODE)
    yield from sonames.check(context, CODE)
    for package in context.packages:
        build = package.build
        if not build or not build.cudnn or CUDNN not in package.kind.loads or package.step < 0:
            continue
        evidence = about(build, f"{build} is compiled with cuDNN {build.cudnn}")
        if finding := not_found(context, CODE, package, CUDNN, f"cuDNN {major(build.cudnn)}"):
            if finding.severity != "note":
                yield finding
        elif build.runtime == "system":
            copy = libraries.loaded(context.stack, package, CUDNN)
            if copy and "checks-cudnn" in package.kind.traits and _older(copy, build.cudnn):
                holder = copy.package.name if copy.package else copy.holder
                message = f"{package} is compiled with cuDNN {build.cudnn}, but loads {copy.version} from {holder}"
                symptom = "Loaded runtime CuDNN library is older than the one that the source was compiled with"
                finding = fault(CODE, package, message, evidence, library=CUDNN, symptom=symptom)
                yield caution(finding) if context.bystander(package) or copy.kind == "host" else finding
        elif build.runtime == "wheels":
            ahead = next((copy for copy in context.stack.copies(CUDNN) if copy.kind == "library-path"), None)
            if ahead and _older(ahead, build.cudnn, parts=3):
                need = OwnCopyNeed(
                    code=CODE,
                    subject=CUDNN,
                    evidence=evidence,
                    scope="recurrent layers and whatever else checks the version",
                    symptom="RuntimeError: cuDNN version incompatibility",
                )
                message = (
                    f"LD_LIBRARY_PATH puts cuDNN {ahead.version} from {ahead.holder} "
                    f"ahead of the {build.cudnn} of {package}"
                )
                yield unmet(need, package, message, help="take that folder out of LD_LIBRARY_PATH", span=ahead.span)


def _older(copy: LibraryCopy, wanted: str, parts: int = 2) -> bool:
    """cuDNN is several libraries, so even a patch release's difference breaks a mixture of two copies."""
    have, want = numbers(copy.version)[:parts], numbers(wanted)[:parts]
    return len(have) > 1 and have[:1] == want[:1] and have < want[: len(have)]
