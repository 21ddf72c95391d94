"""How `create` reads and judges a recipe: one of its alternatives, for an environment that must stand by itself."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from envsolve.commands.context import RunContext
from envsolve.formats.recipe.export import to_spec
from envsolve.formats.shell.includes import is_local
from envsolve.model.machine import Machine, System
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.stack import Package
from envsolve.model.text import Document
from envsolve.model.versions import is_prerelease, order
from envsolve.resolve.assessment import Assessor, JudgedStack, applies
from envsolve.rules import compiler_arch, compiler_mismatch, prebuilt_extension, ptx_jit_only

_MENDED_BY_BUILDING = frozenset({compiler_arch.CODE, compiler_mismatch.CODE, prebuilt_extension.CODE})
_DATED_ROLES = ("front", "dependent")
"""Besides the frameworks. Companions and CUDA libraries follow their framework."""


@dataclass(frozen=True)
class RevivalAssessor(Assessor):
    """Judges what `create` would install, rather than what pip would today."""

    day: date | None = None
    _ceilings: dict[object, str] = field(default_factory=dict, compare=False)

    def trial(self, spec: Spec, variant: Variant, machine: Machine, thorough: bool = False) -> JudgedStack:
        """A fault of a floating framework's newest release is no reason to change a project that never met it."""
        judged = self._native(spec, variant, machine, thorough)
        if not (self.day and any(finding.needs_repair for finding in judged.findings)):
            return judged
        limits = [
            Pin(own.name, "pip", f"<={ceiling}", only_constrains=True)
            for own in judged.stack.packages.values()
            if own.floats and own.pin and not own.from_conda and (own.kind.computes or own.kind.role in _DATED_ROLES)
            if (ceiling := self._ceiling(own, spec, variant, machine)) and order(ceiling) < order(own.version)
        ]
        if not limits:
            return judged
        steps = (
            replace(step, pins=(*step.pins, *limits)) if step.installer in ("pip", "uv", "poetry") else step
            for step in variant.steps
        )
        dated = self._native(spec, replace(variant, steps=tuple(steps)), machine, thorough)
        if len(dated.stack.misses) > len(judged.stack.misses):
            return judged
        return replace(dated, stack=replace(dated.stack, variant=variant))

    def _ceiling(self, package: Package, spec: Spec, variant: Variant, machine: Machine) -> str:
        """The release of the day; for a framework, the first from then on that serves the machine."""

        def serves(version: str) -> bool:
            pin = Pin(package.name, "pip", f"=={version}", extras=package.extras)
            alone = replace(variant, steps=(replace(variant.steps[package.step], pins=(pin,), resolved=False),))
            return not any(finding.needs_repair for finding in self._native(spec, alone, machine).findings)

        if (key := (package.name, package.extras, machine)) not in self._ceilings:
            builds = [own for own in self.matrix.builds(package.name) if not is_prerelease(own.version)]
            timely = next((own.version for own in builds if "" < own.uploaded[:10] <= str(self.day)), "")
            later = dict.fromkeys(own.version for own in reversed(builds) if order(own.version) >= order(timely or "0"))
            self._ceilings[key] = timely if package.kind.role == "dependent" else next(filter(serves, later), timely)
        return self._ceilings[key]

    def _native(self, spec: Spec, variant: Variant, machine: Machine, thorough: bool = False) -> JudgedStack:
        """A build that runs only after half an hour of compiling PTX is worth moving from, where another exists."""
        judged = super().trial(spec, variant, machine, thorough)
        findings = (
            replace(each, feature_fails=True) if (each.code, each.severity) == (ptx_jit_only.CODE, "warning") else each
            for each in judged.findings
        )
        return replace(judged, findings=tuple(findings))


@dataclass(eq=False, repr=False)
class CreateContext(RunContext):
    day: date | None = None
    """The project's own time, once it is known."""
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

    def stated_anywhere(self, directory: str) -> dict[str, Pin]:
        """What any recipe of the project takes from the main index, apart from GPU packages, by name."""
        found: dict[str, Pin] = {}
        for spec in self._repository(directory).every_recipe():
            for step in (step for variant in spec.variants for step in variant.steps):
                usable = not step.sources and "uninstall" not in step.options
                for pin in (pin for pin in step.pins if usable and pin.ecosystem == "pip"):
                    role = self.matrix.role(pin.name, "pip")
                    plain = not role or role.role in ("dependency", "dependent")
                    if plain and not (pin.url or pin.source or pin.only_constrains):
                        found.setdefault(pin.name, pin)
        return found

    def assessor(self, spec: Spec) -> Assessor:
        usual = super().assessor(spec)
        return RevivalAssessor(usual.machines, usual.ignore | _MENDED_BY_BUILDING, usual.matrix, self.day)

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
