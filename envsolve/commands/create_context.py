"""How `create` reads and judges a recipe: one of its alternatives, for an environment that must stand by itself."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from envsolve.commands.context import RunContext
from envsolve.commands.revival_assessor import RevivalAssessor
from envsolve.formats.recipe.export import to_spec
from envsolve.formats.shell.includes import is_local
from envsolve.imports.project import ProjectCode
from envsolve.model.machine import Machine, System
from envsolve.model.spec import Pin, Spec, Step, Variant
from envsolve.model.text import Document
from envsolve.resolve.assessment import Assessor, applies
from envsolve.rules import compiler_arch, compiler_mismatch, prebuilt_extension

_MENDED_BY_BUILDING = frozenset({compiler_arch.CODE, compiler_mismatch.CODE, prebuilt_extension.CODE})


@dataclass(eq=False, repr=False)
class CreateContext(RunContext):
    day: date | None = None
    framework: str = ""
    _local_steps: dict[str, tuple[Step, ...]] = field(default_factory=dict)
    """The installs of the project's own folders, which a recipe written out as a spec leaves for afterwards."""

    def learn(self, day: date | None, code: ProjectCode) -> None:
        """From now on, judge by the project's own time and by the framework that most of its files import."""
        modules = {row["module"] for row in self.matrix.table("frameworks")}
        counts = Counter(top for top, _ in sorted({(use.top, use.file) for use in code.uses if use.top in modules}))
        role = self.matrix.role(counts.most_common(1)[0][0], "pip") if counts else None
        self.day, self.framework = day, (role.trait("front-of") or role.project) if role else ""

    def as_spec(self, recipe: Spec, directory: str) -> Spec | None:
        """A recipe's commands as an environment file in memory, which can take any change."""
        variant, path = recipe.variants[0], os.path.normpath(os.path.join(directory, "recipe.environment.yml"))
        if recipe.format != "recipe" or variant.image:
            return None
        steps = (step._replace(pins=tuple(filter(is_local, step.pins))) for step in variant.steps)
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
        return RevivalAssessor(
            usual.machines, usual.ignore | _MENDED_BY_BUILDING, usual.matrix, self.day, self.framework
        )

    def read(self, path: str, overrides: Mapping[str, Document] = {}) -> Spec:
        """With only the preferred variant."""
        spec = super().read(path, overrides)
        machine = self.machines(spec.gpus, spec.driver)[0]
        own = [variant._replace(optional=False) for variant in spec.variants if applies(spec, variant, machine)]
        own = [each._replace(steps=(*each.steps, *self._local_steps.get(path, ()))) for each in own]
        return replace(spec, variants=(self._self_contained(own[0], machine),)) if own else spec

    def _self_contained(self, variant: Variant, machine: Machine) -> Variant:
        """Nothing shows that the target has a CUDA toolkit, so a framework that can bring its own is made to."""
        roles = [self.matrix.role(pin.name, pin.ecosystem) for step in variant.steps for pin in step.pins]
        computing = [role for role in roles if role and role.computes and "jit" not in role.traits]
        if variant.image or machine.system or not computing or not all(role.trait("cuda-extras") for role in computing):
            return variant
        return variant._replace(system=System(complete=True))
