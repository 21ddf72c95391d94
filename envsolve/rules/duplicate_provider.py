"""Two distributions supply one module.

`cupy-cuda12x` and `cupy-cuda13x`, or `onnxruntime` and `onnxruntime-gpu`, write the same files, and the installer does
not notice. What is imported is the one written last, or a mixture. pip likewise overwrites conda's `pytorch` when
something asks for another version of `torch`.

Keep one. In an existing environment uninstall both first, since removing one deletes the other's files.
"""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.model.findings import Finding
from envsolve.needs.context import RuleContext, caution, fault

CODE = "duplicate-provider"


def check(context: RuleContext) -> Iterator[Finding]:
    for earlier in context.stack.shadowed:
        kept = context.stack.packages.get(earlier.project)
        ecosystems = {package.pin.ecosystem if package.pin else "" for package in (earlier, kept) if package}
        if not kept or ecosystems == {"conda"}:
            continue
        if "exclusive" in earlier.kind.traits and "exclusive" in kept.kind.traits:
            finding = fault(
                CODE,
                kept,
                f"{earlier.name} and {kept.name} both supply the module {kept.project}",
                help="keep one of them; `envsolve fix` removes the one that does not fit",
                symptom="files of both are mixed, or the GPU is not found",
            )
            over_cpu = earlier.kind.role == "dependency" and earlier.step < kept.step
            yield caution(finding) if over_cpu else finding
        elif earlier.pin and (earlier.version != kept.version or earlier.cuda != kept.cuda):
            message = f"{kept} overwrites {earlier}"
            yield caution(fault(CODE, kept, message, help=f"install {kept.project} once, from one source"))
