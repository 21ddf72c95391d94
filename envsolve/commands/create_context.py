"""How `create` reads and judges a recipe: one of its alternatives, for an environment that must stand by itself."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from envsolve.commands.context import RunContext
from envsolve.formats.recipe.export import to_spec
from envsolve.formats.shell.includes import is_local
from envsolve.model.machine import Machine, System
from envsolve.model.spec import Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.resolve.assessment import Assessor, JudgedStack, applies
from envsolve.rules import compiler_arch, compiler_mismatch, prebuilt_extension, ptx_jit_only

_MENDED_BY_BUILDING = frozenset({compiler_arch.CODE, compiler_mismatch.CODE, prebuilt_extension.CODE})


class NativeAssessor(Assessor):
    """A build that runs only after half an hour of compiling PTX is worth moving from, where another exists."""

    def trial(self, spec: Spec, variant: Variant, machine: Machine, thorough: bool = False) -> JudgedStack:
        judged = super().trial(spec, variant, machine, thorough)
        findings = (
            replace(each, feature_fails=True) if (each.code, each.severity) == (ptx_jit_only.CODE, "warning") else each
            for each in judged.findings
        )
        return replace(judged, findings=tuple(findings))


@dataclass(eq=False, repr=False)
class CreateContext(RunContext):
    _local_steps: dict[str, tuple[Step, ...]] = field(default_factory=dict)
    """The installs of the project's own folders, which a recipe written out as a spec leaves for afterwards."""

    def as_spec(self, recipe: Spec, directory: str) -> Spec | None:
        """A recipe's commands as an environment file in memory, which can take any change."""
        variant, path = recipe.variants[0], os.path.normpath(os.path.join(directory, "recipe.environment.yml"))
        if recipe.format != "recipe" or variant.image:
            return None
        steps = (replace(step, pins=tuple(filter(is_local, step.pins))) for step in variant.steps)
        self._local_steps[path] = tuple(step for step in steps if step.pins)
        self._unsaved[path] = to_spec(recipe, path)
        return self.read(path)

    def assessor(self, spec: Spec) -> Assessor:
        usual = super().assessor(spec)
        return NativeAssessor(usual.machines, usual.ignore | _MENDED_BY_BUILDING, usual.matrix)

    def read(self, path: str, overrides: Mapping[str, Document] = {}) -> Spec:
        """With only the preferred variant."""
        spec = super().read(path, overrides)
        machine = self.machines(spec.gpus, spec.driver)[0]
        own = [replace(variant, optional=False) for variant in spec.variants if applies(spec, variant, machine)]
        own = [replace(each, steps=(*each.steps, *self._local_steps.get(path, ()))) for each in own]
        return replace(spec, variants=(self._self_contained(own[0], machine),)) if own else spec

    def _self_contained(self, variant: Variant, machine: Machine) -> Variant:
        """Nothing shows that the target has a CUDA toolkit, so a framework that can bring its own is made to."""
        roles = [self.matrix.role(pin.name, pin.ecosystem) for step in variant.steps for pin in step.pins]
        computing = [role for role in roles if role and role.computes and "jit" not in role.traits]
        if variant.image or machine.system or not computing or not all(role.trait("cuda-extras") for role in computing):
            return variant
        return replace(variant, system=System(complete=True))
