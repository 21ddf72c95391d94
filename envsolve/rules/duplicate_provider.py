"""Two distributions supply one module.

`cupy-cuda12x` and `cupy-cuda13x`, or `onnxruntime` and `onnxruntime-gpu`, write the same files, and the installer does
not notice. What is imported is the one written last, or a mixture. pip likewise overwrites conda's `pytorch` when
something asks for another version of `torch`. JAX's plugins for two CUDA majors have different files, but both register
the device type `cuda`, and the second is refused.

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
            clash, symptom = f"supply the module {kept.project}", "files of both are mixed, or the GPU is not found"
            if device := kept.kind.trait("device-type"):
                clash, symptom = (
                    f"register the device type {device}",
                    f"PJRT_Api already exists for device type {device}",
                )
            help = "keep one of them; `envsolve fix` removes the one that does not fit"
            finding = fault(CODE, kept, f"{earlier.name} and {kept.name} both {clash}", help=help, symptom=symptom)
            over_cpu = earlier.kind.role == "dependency" and earlier.step < kept.step
            yield caution(finding) if over_cpu else finding
        elif earlier.pin and (earlier.version != kept.version or earlier.cuda != kept.cuda):
            message = f"{kept} overwrites {earlier}"
            yield caution(fault(CODE, kept, message, help=f"install {kept.project} once, from one source"))
