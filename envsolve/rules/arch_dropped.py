"""The GPU is older than the build's oldest kernel.

Neither a cubin nor PTX ever runs on an earlier architecture. Toolkits drop old GPUs (CUDA 12 drops Kepler, and CUDA 13
Maxwell, Pascal and Volta), and packages often drop them sooner: two builds with the same CUDA tag can differ. cuDNN
9.11 and later need sm_75 whatever the CUDA.

The cure is a build made with an older CUDA, or an older release. No driver helps.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import Finding
from envsolve.model.stack import CUDNN
from envsolve.needs import kernels, libraries
from envsolve.needs.context import NO_KERNEL, RuleContext, fault
from envsolve.rules.unknown_build import hedged

CODE = "arch-dropped"


@hedged
def check(context: RuleContext) -> Iterator[Finding]:
    for outcome in kernels.outcomes(context):
        if outcome.fit == "none" and outcome.too_old:
            yield kernels.missing(CODE, outcome, f"a GPU as old as {outcome.gpu}", context)
    yield from _libraries(context)


def _libraries(context: RuleContext) -> Iterator[Finding]:
    for package in (
        package for package in context.packages if package.kind.computes and not context.bystander(package)
    ):
        version = libraries.cuda_in_use(context.stack, package)
        kit = cuda.toolkit(version) if version else None
        cudnn = libraries.loaded(context.stack, package, CUDNN) if CUDNN in package.kind.loads else None
        row = cuda.cudnn(cudnn.version, version) if cudnn else None
        for gpu in context.gpus:
            if kit and gpu.arch < kit.archs[0]:
                yield fault(
                    CODE,
                    package,
                    f"{package} runs on CUDA {version}, which has dropped {gpu}",
                    cuda.evidence(f"CUDA {kit.version} starts at {kit.archs[0]}", kit.row),
                    gpu=gpu,
                    symptom=NO_KERNEL,
                )
            elif cudnn and row and gpu.arch.sm < int(row["sm_lowest"]):
                yield fault(
                    CODE,
                    package,
                    f"{package} uses cuDNN {cudnn.version}, which needs sm_{row['sm_lowest']} or newer, not {gpu}",
                    cuda.evidence(f"cuDNN {cudnn.version} starts at sm_{row['sm_lowest']}", row),
                    gpu=gpu,
                    library=CUDNN,
                    scope="convolutions and recurrent layers",
                    symptom="CUDNN_STATUS_EXECUTION_FAILED or CUDNN_STATUS_ARCH_MISMATCH",
                )
