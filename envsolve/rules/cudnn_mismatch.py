"""cuDNN is missing, or wrong for the build.

A build loads only its own cuDNN major. TensorFlow, JAX and PyTorch also refuse a minor older than the one they were
compiled with. PyTorch brings its own copy, but an older one on `LD_LIBRARY_PATH` is found first.

Use an image or a `cudnn` package of the right version, or take the older copy off the path.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import Finding
from envsolve.model.stack import LibraryCopy
from envsolve.model.versions import major, numbers
from envsolve.needs import libraries, ties
from envsolve.needs.context import RuleContext, about, caution, fault
from envsolve.needs.supplies import unmet

CODE = "cudnn-mismatch"


def check(case: RuleContext) -> Iterator[Finding]:
    yield from ties.broken(case, CODE)
    for package in case.packages:
        build = package.build
        if not build or not build.cudnn or "cudnn" not in package.kind.loads or package.step < 0:
            continue
        evidence = about(build, f"{build} is compiled with cuDNN {build.cudnn}")
        if finding := unmet(case, CODE, package, "cudnn", f"cuDNN {major(build.cudnn)}"):
            if finding.severity != "note":
                yield finding
        elif build.runtime == "system":
            copy = libraries.loaded(case.stack, package, "cudnn")
            if copy and "checks-cudnn" in package.kind.traits and _older(copy, build.cudnn):
                holder = copy.package.name if copy.package else copy.holder
                message = f"{package} is compiled with cuDNN {build.cudnn}, but loads {copy.version} from {holder}"
                symptom = "Loaded runtime CuDNN library is older than the one that the source was compiled with"
                finding = fault(CODE, package, message, evidence, symptom=symptom)
                yield caution(finding) if case.bystander(package) or copy.kind == "host" else finding
        elif build.runtime == "wheels":
            ahead = next((copy for copy in case.stack.copies("cudnn") if copy.kind == "library-path"), None)
            if ahead and _older(ahead, build.cudnn, parts=3):
                yield fault(
                    CODE,
                    package,
                    f"LD_LIBRARY_PATH puts cuDNN {ahead.version} from {ahead.holder} "
                    f"ahead of the {build.cudnn} of {package}",
                    evidence,
                    scope="recurrent layers and whatever else checks the version",
                    help="take that folder out of LD_LIBRARY_PATH",
                    symptom="RuntimeError: cuDNN version incompatibility",
                    span=ahead.span,
                )


def _older(copy: LibraryCopy, wanted: str, parts: int = 2) -> bool:
    """cuDNN is several libraries, so even a patch release's difference breaks a mixture of two copies."""
    have, want = numbers(copy.version)[:parts], numbers(wanted)[:parts]
    return len(have) > 1 and have[:1] == want[:1] and have < want[: len(have)]
