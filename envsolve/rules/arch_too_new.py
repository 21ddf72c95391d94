"""No kernel of the build, or of its cuBLAS or cuDNN, runs on a GPU this new.

A cubin for X.y loads only on X.z with z >= y. Any other GPU needs PTX, which the driver compiles at start-up, and most
release wheels carry none. The package installs and imports, then fails at its first kernel launch.

Builds for CUDA 10.2 or older count as broken on sm_80 and later even when they carry PTX, because much of that era's
cuBLAS and cuDNN does not.

The cure is a build made with a newer CUDA, often of the same release. A newer driver or system toolkit does not help.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import ALL, Evidence, Finding
from envsolve.model.kernels import Arch
from envsolve.model.stack import CUDNN
from envsolve.needs import kernels, libraries
from envsolve.needs.context import RuleContext, about, caution, fault
from envsolve.rules.unknown_build import hedged

CODE = "arch-too-new"
_OLD_LIBRARIES = Evidence(
    "CUDA 10.2 has no cubin above sm_75, and no PTX in 41 of 186 cuBLAS and 104 of 326 cuDNN 7.6.5 fat binaries",
    "measured",
    "fat binary scan of conda-forge's cudatoolkit 10.2.89 and cudnn 7.6.5.32",
)


@hedged
def check(context: RuleContext) -> Iterator[Finding]:
    for outcome in kernels.outcomes(context):
        if outcome.fit == "none" and not outcome.too_old:
            yield kernels.missing(CODE, outcome, str(outcome.gpu), context)
    yield from _old_libraries(context)


def _old_libraries(context: RuleContext) -> Iterator[Finding]:
    for package in (package for package in context.packages if package.kind.computes):
        version, build = libraries.cuda_in_use(context.stack, package), package.build
        cudnn = libraries.loaded(context.stack, package, CUDNN) if CUDNN in package.kind.loads else None
        row = cuda.cudnn(cudnn.version, version) if cudnn else None
        for gpu in context.gpus:
            if kernels.predates_ampere(version, gpu.arch):
                finding = fault(
                    CODE,
                    package,
                    f"{package.release} runs on CUDA {version}, whose libraries have no kernels for {gpu}",
                    _OLD_LIBRARIES,
                    about(build, f"{build} is built for CUDA {build.cuda}") if build and build.cuda else None,
                    scope=ALL if "jit" not in package.kind.traits else "cuBLAS and the other CUDA libraries",
                    help=kernels.other_build(package, gpu, context),
                    gpu=gpu,
                    symptom="a start-up of many minutes, then CUBLAS_STATUS_EXECUTION_FAILED or no kernel image",
                    label=f"built for {build.kernels}" if build and build.kernels else "",
                )
                yield caution(finding) if context.bystander(package) else finding
            elif (
                cudnn
                and row
                and row["runs_on_newer"] == "no"
                and gpu.arch.major > Arch.of(int(row["sm_highest"])).major
            ):
                yield fault(
                    CODE,
                    package,
                    f"{package} uses cuDNN {cudnn.version}, which ends at sm_{row['sm_highest']}, short of {gpu}",
                    cuda.evidence(f"cuDNN {cudnn.version} ends at sm_{row['sm_highest']}", row),
                    gpu=gpu,
                    library=CUDNN,
                    scope="convolutions and recurrent layers",
                    symptom="CUDNN_STATUS_EXECUTION_FAILED",
                )
