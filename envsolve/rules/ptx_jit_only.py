"""The build runs on this GPU only through PTX, which the driver compiles at start-up.

The first run can take half an hour, the result is slower than native kernels, and the driver's cache is often too small
to keep it. Set `CUDA_CACHE_MAXSIZE=4294967296` to pay that once, or move to a build with native kernels.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import ALL, Finding
from envsolve.needs import kernels
from envsolve.needs.context import RuleContext, caution, fault

CODE = "ptx-jit-only"


def check(context: RuleContext) -> Iterator[Finding]:
    for outcome in kernels.outcomes(context):
        if outcome.fit == "jit" and outcome.package.kind.computes:
            finding = fault(
                CODE,
                outcome.package,
                f"{outcome.package} has no native kernels for {outcome.gpu}; the driver compiles its PTX at start-up",
                outcome.evidence,
                gpu=outcome.gpu,
                help="set CUDA_CACHE_MAXSIZE=4294967296 so that it happens once, or use a newer build",
                symptom="a first run that seems to hang for many minutes" if outcome.scope == ALL else "",
                label=f"built for {outcome.kernels}",
            )
            yield caution(finding, "warning" if outcome.scope == ALL else "note")
