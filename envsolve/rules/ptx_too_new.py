"""PTX, shipped or made at run time, is newer than the driver's JIT compiler.

Within a CUDA major an older driver runs a newer toolkit's cubins, but not its PTX: the PTX version follows the toolkit
that made it. This strikes builds that reach the GPU only through PTX, and run-time compilers that emit PTX, such as
Numba's and that of CuPy before 9.4. It is CUDA error 222, or 218 on old drivers.

The cure is the driver that came with the toolkit, or a toolkit no newer than the CUDA version that `nvidia-smi` shows.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.matrix import cuda
from envsolve.model.findings import Finding
from envsolve.model.versions import numbers
from envsolve.needs import jit, kernels
from envsolve.needs.context import RuleContext, fault
from envsolve.rules.unknown_build import hedged

CODE = "ptx-too-new"
_SYMPTOM = "CUDA_ERROR_UNSUPPORTED_PTX_VERSION: the provided PTX was compiled with an unsupported toolchain"


@hedged
def check(context: RuleContext) -> Iterator[Finding]:
    driver, isa = context.driver, cuda.driver_isa(context.driver)
    if not driver or not isa:
        return
    for outcome in kernels.outcomes(context):
        if outcome.fit == "ptx-too-new":
            yield fault(
                CODE,
                outcome.package,
                f"{outcome.package} reaches {outcome.gpu} only through PTX, "
                f"which is newer than the {isa} that driver {driver} compiles",
                outcome.evidence,
                gpu=outcome.gpu,
                scope=outcome.scope,
                symptom=_SYMPTOM,
            )
    for made in jit.compilations(context):
        kit, cured = made.toolkit, any(name in context.stack.packages for name in made.row["cured_by"].split())
        if made.ptx and not made.assumed and not cured and numbers(kit.ptx_isa) > numbers(isa):
            yield fault(
                CODE,
                made.package,
                f"{made.package} compiles with {made.compiler} to PTX {kit.ptx_isa}, "
                f"and driver {driver} (CUDA {driver.cuda}) reads PTX up to {isa}",
                made.evidence,
                cuda.evidence(f"CUDA {kit.version} emits PTX {kit.ptx_isa}", kit.row),
                floor=kit.own_driver(driver.windows),
                library=made.library,
                scope=made.row["scope"],
                help=f"update the driver to {kit.own_driver(driver.windows)} or newer, "
                f"or run `envsolve fix` to move to CUDA {driver.cuda} or older",
                symptom=_SYMPTOM,
            )
