"""Judging what `create` would install, rather than what pip would today."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from envsolve.matrix import places
from envsolve.model.findings import Finding
from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Spec, Variant
from envsolve.model.stack import Package
from envsolve.model.versions import is_prerelease, order
from envsolve.resolve.assessment import Assessor, JudgedStack
from envsolve.rules import cpu_build, ptx_jit_only

_DATED_ROLES = ("front", "dependent")
"""Besides the frameworks. Companions and CUDA libraries follow their framework."""


@dataclass(eq=False, repr=False)
class RevivalAssessor(Assessor):
    day: date | None = None
    framework: str = ""
    """The one that the code imports most. It is no bystander, whatever else the recipe installs."""
    _known: dict[object, str] = field(default_factory=dict)

    def trial(self, spec: Spec, variant: Variant, machine: Machine, thorough: bool = False) -> JudgedStack:
        """A fault of a floating framework's newest release is no reason to change a project that never met it."""
        judged = self._strict(spec, variant, machine, thorough)
        if not (self.day and any(finding.needs_repair for finding in judged.findings)):
            return judged
        limits = [
            Pin(own.name, "pip", f"<={ceiling}", only_constrains=True)
            for own in _floating(judged)
            if (ceiling := self._earliest(own, spec, variant, machine)) and order(ceiling) < order(own.version)
        ]
        if not limits:
            return judged
        steps = (
            step._replace(pins=(*step.pins, *limits)) if step.installer in ("pip", "uv", "poetry") else step
            for step in variant.steps
        )
        dated = self._strict(spec, variant._replace(steps=tuple(steps)), machine, thorough)
        if len(dated.stack.misses) > len(judged.stack.misses):
            return judged
        return dated._replace(stack=dated.stack._replace(variant=variant))

    def floors(self, spec: Spec, trial: JudgedStack) -> dict[str, str]:
        """The floating frameworks whose release of the day does not serve the machine, with the first that does."""
        found = (
            (own.name, self._earliest(own, spec, trial.stack.variant, trial.machine))
            for own in (_floating(trial) if self.day else ())
        )
        return {name: version for name, version in found if version != self._timely(name)}

    def _timely(self, name: str) -> str:
        builds = (own for own in self.matrix.builds(name) if not is_prerelease(own.version))
        return next((own.version for own in builds if "" < own.uploaded[:10] <= str(self.day)), "")

    def _earliest(self, package: Package, spec: Spec, variant: Variant, machine: Machine) -> str:
        """The release of the day; for a framework, the first from then on that serves the machine."""

        def serves(version: str) -> bool:
            pin = Pin(package.name, "pip", f"=={version}", extras=package.extras)
            alone = variant._replace(steps=(variant.steps[package.step]._replace(pins=(pin,), resolved=False),))
            judged = self._strict(spec, alone, machine)
            builds = (own.build for own in judged.stack.packages.values() if own.kind.computes and own.build)
            known = "jit" in package.kind.traits or any(own.origin != places.UNKNOWN for own in builds)
            return known and not any(finding.needs_repair for finding in judged.findings)

        if (key := (package.name, package.extras, machine)) not in self._known:
            timely = self._timely(package.name)
            releases = () if package.kind.role == "dependent" else reversed(self.matrix.releases(package.name))
            later = (own for own in releases if order(own) >= order(timely or "0") and not is_prerelease(own))
            self._known[key] = next(filter(serves, later), timely)
        return self._known[key]

    def _strict(self, spec: Spec, variant: Variant, machine: Machine, thorough: bool = False) -> JudgedStack:
        judged = super().trial(spec, variant, machine, thorough)
        return judged._replace(findings=tuple(map(self._weighed, judged.findings)))

    def _weighed(self, finding: Finding) -> Finding:
        """A build that runs only after half an hour of compiling PTX is worth moving from, where another exists."""
        if (finding.code, finding.severity) == (ptx_jit_only.CODE, "warning"):
            return replace(finding, feature_fails=True)
        if (finding.code, finding.severity) == (cpu_build.CODE, "note"):
            is_main = self.matrix.project(finding.package or "") == self.framework
            return replace(finding, severity="warning", feature_fails=True) if is_main else finding
        return finding


def _floating(trial: JudgedStack) -> Iterator[Package]:
    for own in trial.stack.packages.values():
        if own.floats and own.pin and not own.from_conda and (own.kind.computes or own.kind.role in _DATED_ROLES):
            yield own
