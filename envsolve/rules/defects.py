"""Known defects and hardware floors of particular releases, from `data/defects.csv`."""

from __future__ import annotations

from collections.abc import Iterator

from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.matrix import cuda, packages
from envsolve.model.findings import Finding
from envsolve.model.stack import Package
from envsolve.model.versions import minor, pip_allows
from envsolve.needs.context import RuleContext, caution, fault


def check(case: RuleContext) -> Iterator[Finding]:
    for package in case.packages:
        for row in packages.rows_for("defects", package.project, package.version):
            gpus = [gpu for gpu in case.gpus if pip_allows(row["gpus"], gpu.arch.dotted)]
            if (row["gpus"] and not gpus) or not _applies(case, package, row):
                continue
            where = f" on {gpus[0]}" if row["gpus"] else f" with glibc {case.stack.glibc}" if row["glibc"] else ""
            verb = "may fail" if row["basis"] == "inferred" else "fails"
            finding = fault(
                row["code"],
                package,
                f"{package} {verb}{where}: {row['cause']}",
                cuda.evidence(f"{package.name}: {row['cause']}", row),
                scope=row["scope"],
                symptom=row["symptom"],
            )
            yield caution(finding) if case.bystander(package) else finding


def _applies(case: RuleContext, package: Package, row: dict[str, str]) -> bool:
    """Every condition of the row holds. Rows describe the makers' own builds, not an image's or a repository's."""
    stack, build = case.stack, package.build
    if build and build.origin == "image":
        return False
    if row["beside"]:
        wanted = parse_requirement(row["beside"], None)
        other = stack.packages.get(wanted.name)
        version = other.build.full_version if other and other.build else other.version if other else ""
        if not other or (other.build and other.build.conda) or not wanted.allows(version):
            return False
        if other.kind.supplies and "LD_LIBRARY_PATH" in stack.variant.variables:  # The user shows the way there.
            return False
    conditions = ((row["cuda"], minor(package.cuda)), (row["glibc"], stack.glibc))
    holds = all(not wanted or (have and pip_allows(wanted, have)) for wanted, have in conditions)
    return holds and row["platform"] in ("", stack.platform)
