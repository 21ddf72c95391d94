"""The shipped rows agree with each other, with the scans behind them and with the toolkit table."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from envsolve.binaries.deciding import same_targets
from envsolve.harvest import census, store
from envsolve.harvest.recipes import recipe, recipes
from envsolve.harvest.scans import from_entry
from envsolve.matrix import cuda, rows
from envsolve.matrix.tables import DATA
from envsolve.model.kernels import Group
from envsolve.model.versions import major, numbers


@cache
def shipped(folder="builds"):
    return list(census.shipped(folder))


@cache
def scans(name):
    entries = store.read_entries(Path(DATA, "scans", f"{name}.jsonl"))
    return {key.rpartition("/")[2]: from_entry(entry) for key, entry in entries.items()}


def offenders(builds, holds):
    return [f"{build} {build.origin} {build.platform}" for build in builds if not holds(build)]


def test_every_recipe_has_rows_and_every_row_a_recipe():
    assert {(build.name, build.conda) for build in shipped()} == {(each.name, each.conda) for each in recipes()}


@pytest.mark.parametrize("folder", ["builds", "documented"])
def test_rows_are_unique_and_say_what_they_rest_on(folder):
    counts = Counter((build.name, rows.identity(build)) for build in shipped(folder))
    assert [key for key, count in counts.items() if count > 1] == []
    assert not offenders(shipped(folder), lambda b: b.basis in ("measured", "documented", "inferred") and b.source)


@pytest.mark.parametrize(
    ("field", "form"),
    [
        ("platform", r"linux-64|linux-aarch64|win-64|any|source"),
        ("variant", r"|cpu|cu\d{2,3}"),
        ("cuda", r"|\d{1,2}(\.\d)?"),
        ("cudnn", r"|\d{1,2}(\.\d+){0,2}"),
        ("glibc", r"|2\.\d+(\.\d+)?"),
        ("uploaded", r"|20\d\d-\d\d-\d\d"),
        ("source", r"(?!.*://).*"),
    ],
)
def test_fields_have_their_form(field, form):
    assert not offenders(shipped(), lambda build: re.fullmatch(form, getattr(build, field)))


def test_pypi_requirements_parse():
    wheels = [build for build in shipped() if not build.conda]
    assert all(Requirement(text).name for text in {text for build in wheels for text in build.requires})
    assert all(SpecifierSet(text) for text in {build.requires_python for build in wheels} - {""})


def test_a_variant_names_the_builds_cuda():
    def consistent(build):
        if build.cpu_only:
            return not (build.cuda or build.kernels or build.runtime)
        return build.variant in ("", "cu" + build.cuda.replace(".", ""))

    assert not offenders(shipped(), consistent)


@pytest.mark.parametrize("folder", ["builds", "documented"])
def test_kernels_are_within_what_their_toolkit_can_target(folder):
    def possible(build):
        kits = [kit for kit in cuda.toolkits() if major(kit.version) == major(build.cuda)]
        kits = [kit for kit in kits if "." not in build.cuda or kit.version == build.cuda]
        known = {arch for kit in kits for arch in kit.archs}
        newest = max((numbers(kit.ptx_isa) for kit in kits), default=())
        targets = build.kernels.sass + build.kernels.ptx
        # A toolkit newer than the table cannot be checked.
        return not kits or all(target.arch in known and numbers(target.isa) <= newest for target in targets)

    # A project that is scanned whole may link parts that an older toolkit compiled.
    own = [build for build in shipped(folder) if folder == "documented" or not recipe(build.name, build.conda).surveyed]
    assert not offenders([build for build in own if build.kernels and build.cuda], possible)


def test_kernels_that_cite_a_scan_are_one_of_its_groups():
    def backed(build):
        filename = build.source.rpartition(" ")[2]
        part = recipe(build.name, build.conda).part
        libraries = scans(build.name).get(filename) or scans(part).get(filename)
        groups = {Group(group.sass, group.ptx) for library in libraries or () for group in library.groups}
        return libraries and (build.kernels is None or build.kernels in groups)

    cited = [build for build in shipped() if build.basis == "measured" or "scanned" in build.source]
    cited = [build for build in cited if not recipe(build.name, build.conda).surveyed]
    assert len(cited) > 500
    assert not offenders(cited, backed)


def test_every_cuda_build_of_torch_on_pypi_is_measured():
    torches = [build for build in shipped() if build.name == "torch" and build.origin == "pypi" and not build.cpu_only]
    assert len(torches) > 50
    assert not offenders(torches, lambda build: build.basis == "measured" and build.kernels and "." in build.cuda)


def test_documented_torch_rows_agree_with_measured_ones():
    """A PyPI wheel is the index's wheel of the same version, platform and CUDA variant."""
    measured = {(b.version, b.platform, b.variant): b for b in shipped() if b.name == "torch" and b.basis == "measured"}
    documented = [build for build in shipped("documented") if build.name == "torch" and build.origin == "pytorch-index"]
    pairs = [(b, twin) for b in documented if b.kernels and (twin := measured.get((b.version, b.platform, b.variant)))]
    assert len(pairs) > 40
    assert [
        f"{build} {build.platform}: documented {build.kernels}; measured {twin.kernels}"
        for build, twin in pairs
        if not same_targets(build.kernels, twin.kernels)
    ] == []


def test_rows_from_the_conda_recipe_agree_with_measured_ones():
    conda = [build for build in shipped() if build.name in ("pytorch", "libtorch") and build.kernels]
    measured = {(b.version, b.platform, b.variant): b.kernels for b in conda if b.basis == "measured"}
    written = [b for b in conda if "feedstock" in b.source and (b.version, b.platform, b.variant) in measured]
    assert len(written) > 5
    assert not offenders(written, lambda b: same_targets(b.kernels, measured[b.version, b.platform, b.variant]))


def test_the_docs_count_the_rows_as_they_are():
    page = Path(__file__).parents[2].joinpath("docs", "matrix-data.md").read_text(encoding="utf-8")
    assert census.census() in page, "run: python -m envsolve.harvest.census docs/matrix-data.md"
