from datetime import date

import pytest

from envsolve.model.machine import Machine
from envsolve.model.spec import Mention, Pin, Step, Variant
from envsolve.solvers import SolveOptions, Unreachable, Unsatisfiable, solve, uv
from tests.solvers.registries import LINUX, pip, solving, versions


def test_the_solved_set_is_exact_and_keeps_the_spans_of_the_specs_own_pins(registry):
    registry.wheel("app", "1.0", "lib<2")
    registry.wheel("lib", "1.5")
    registry.wheel("lib", "2.0")
    solved = solving(Step("apt", (Pin("gcc", "apt"),)), pip("app"))
    assert versions(solved) == {"app": "1.0", "lib": "1.5"}
    assert [bool(pin.span) for pin in solved.variant.steps[1].pins] == [True, False]
    assert solved.variant.steps[1].resolved and not solved.unproved


def test_a_conflict_names_only_the_pins_in_it(registry):
    registry.wheel("app", "1.0", "lib<2")
    registry.wheel("lib", "2.0")
    registry.wheel("requirements", "1.0")
    outcome = solving(pip("app==1.0", "lib==2.0", "requirements==1.0"))
    assert [pin.name for pin in outcome.pins] == ["app", "lib"]
    assert "lib<2" in outcome.explanation and "envsolve" not in outcome.explanation


@pytest.mark.parametrize(
    ("installer", "options", "picked"),
    [("pip", (), "2.0"), ("uv", (), "1.0+cu118"), ("uv", ["index-strategy=unsafe-best-match"], "2.0")],
)
def test_pip_pools_its_indexes_and_uv_takes_the_first(registry, installer, options, picked):
    registry.wheel("torch", "2.0")
    registry.wheel("torch", "1.0+cu118", index="whl/cu118")
    extra = f"{registry.url}/whl/cu118"
    solved = solving(pip("torch", sources=[("extra-index", extra)], installer=installer, options=options))
    assert versions(solved) == {"torch": picked}
    assert solved.variant.steps[0].pins[0].source == (extra if "+" in picked else "")


def test_a_pin_tied_to_an_index_takes_nothing_else_from_it(registry):
    registry.wheel("torch", "2.0")
    registry.wheel("lib", "1.0")
    registry.wheel("torch", "1.0+cu118", "lib", index="whl")
    registry.wheel("lib", "9.0", index="whl")
    step = pip("torch", installer="uv")
    step = step._replace(pins=(step.pins[0]._replace(source=f"{registry.url}/whl"),))
    assert versions(solving(step)) == {"torch": "1.0+cu118", "lib": "1.0"}


def test_markers_and_wheel_tags_are_those_of_the_target(registry):
    registry.wheel("app", "1.0", "colour; sys_platform == 'win32'")
    registry.wheel("colour", "1.0")
    registry.wheel("fast", "1.0", tag=f"cp39-cp39-{LINUX}")
    registry.wheel("fast", "2.0", tag="cp39-cp39-manylinux_2_28_x86_64")
    step = pip("app", "fast; sys_platform == 'linux'", "absent; python_version < '3.9'")
    assert versions(solving(step)) == {"app": "1.0", "fast": "2.0"}
    assert versions(solving(step, machine=Machine(glibc="2.27")))["fast"] == "1.0"
    assert versions(solving(step, machine=Machine(platform="win-64"))) == {"app": "1.0", "colour": "1.0"}


def test_constraints_no_deps_and_pre_releases(registry):
    registry.wheel("app", "1.0", "lib")
    for version in ("1.0", "2.0", "3.0rc1"):
        registry.wheel("lib", version)
    step = pip("app", "lib<2", "unused<1")
    limited = step._replace(pins=(step.pins[0], *(pin._replace(only_constrains=True) for pin in step.pins[1:])))
    assert versions(solving(limited)) == {"app": "1.0", "lib": "1.0"}
    assert versions(solving(pip("app", options=["no-deps"]))) == {"app": "1.0"}
    assert versions(solving(pip("app", options=["pre"])))["lib"] == "3.0rc1"


def test_a_transitive_source_release_is_set_aside_without_backtracking_to_a_wheel(registry):
    registry.wheel("conf", "1.0")
    registry.wheel("conf", "2.0", "parser==4.9.*")
    registry.sdist("parser", "4.9.3")
    registry.wheel("parser", "4.10")
    solved = solving(pip("conf"))
    assert versions(solved) == {"conf": "2.0", "parser": "4.9.3"}
    assert solved.unproved == ("parser",)


def test_a_newer_source_release_beats_an_older_wheel(registry):
    registry.wheel("speed", "0.3")
    registry.sdist("speed", "0.9")
    assert versions(solving(pip("speed"))) == {"speed": "0.9"}


def test_a_source_release_still_takes_part_in_conflicts(registry):
    registry.wheel("conf", "2.0", "parser==4.9")
    registry.sdist("parser", "4.8")
    registry.sdist("parser", "4.9")
    assert isinstance(solving(pip("conf", "parser==4.8")), Unsatisfiable)


def test_a_release_with_wheels_for_older_pythons_only_conflicts_once_python_has_moved(registry):
    registry.sdist("numpy", "1.3")
    registry.sdist("numpy", "1.13")
    registry.wheel("numpy", "1.13", tag=f"cp36-cp36m-{LINUX}")
    registry.wheel("numpy", "1.20", tag=f"cp39-cp39-{LINUX}")
    assert isinstance(solving(pip("numpy==1.13")), Unsatisfiable)
    assert isinstance(solving(pip("numpy<1.14")), Unsatisfiable)
    assert solving(pip("numpy==1.13"), python_moved=False).unproved == ("numpy",)


def test_a_release_that_was_always_compiled_on_this_platform_is_unproved(registry):
    registry.sdist("yaml", "5.1")
    registry.wheel("yaml", "5.1", tag="cp36-cp36m-win_amd64")
    registry.wheel("yaml", "6.0", tag=f"cp39-cp39-{LINUX}")
    assert solving(pip("yaml==5.1")).unproved == ("yaml",)


def test_repositories_and_paths_are_set_aside_and_wheel_addresses_are_solved(registry):
    registry.wheel("lib", "1.0", "clip")
    address = registry.wheel("app", "1.0", "lib", f"tool @ {registry.url}/tool.zip", index="files")
    solved = solving(pip(f"app @ {address}", f"clip @ git+{registry.url}/clip.git", "./project"))
    assert versions(solved)["lib"] == "1.0" and versions(solved)["app"] == "1.0"
    assert {"clip", "tool"} < set(solved.unproved) and len(solved.unproved) == 3
    assert not registry.asked("clip.git")


@pytest.mark.parametrize(("python", "tag"), [("2.7", "cp27-cp27m"), ("3.5", "cp35-cp35m")])
def test_old_pythons(registry, python, tag):
    registry.wheel("numpy", "1.16", tag=f"{tag}-manylinux1_x86_64")
    registry.wheel("numpy", "1.20", tag=f"cp39-cp39-{LINUX}")
    registry.sdist("tool", "1.0")
    solved = solving(pip("numpy", "tool"), python=python)
    assert (versions(solved)["numpy"], solved.unproved) == ("1.16", ("tool",))


def test_python_2_wheels_for_wide_unicode_are_unproved_and_no_conflict(registry):
    registry.wheel("torch", "1.4", tag="cp27-cp27mu-manylinux1_x86_64")
    assert solving(pip("torch==1.4"), python="2.7").unproved == ("torch",)


def test_a_later_step_replaces_a_package_only_when_it_must(registry):
    registry.wheel("torch", "1.0+cu118", index="whl")
    registry.wheel("torch", "2.0")
    registry.wheel("easy", "1.0", "torch")
    registry.wheel("picky", "1.0", "torch>=2")
    first = pip("torch", sources=[("index", f"{registry.url}/whl")])
    assert versions(solving(first, pip("easy"))) == {"easy": "1.0"}
    assert versions(solving(first, pip("picky"))) == {"picky": "1.0", "torch": "2.0"}
    assert versions(solving(first, pip("torch", options=["upgrade"]))) == {"torch": "2.0"}
    assert versions(solving(first, pip("torch", options=["uninstall"]), pip("easy")))["torch"] == "2.0"


def test_a_base_image_supplies_its_torch(registry):
    registry.wheel("torch", "9.0")
    registry.wheel("easy", "1.0", "torch")
    variant = Variant((pip("easy"),), image=Mention("pytorch/pytorch:2.1.0-cuda12.1-cudnn8-runtime"))
    assert versions(solve(variant, Machine(), "3.10", SolveOptions())) == {"easy": "1.0"}


def test_as_of_keeps_an_index_that_gives_no_dates(registry):
    registry.wheel("lib", "1.0", uploaded="2022-06-30")
    registry.wheel("lib", "2.0", uploaded="2022-07-01")
    registry.wheel("torch", "1.0+cu118", index="whl")
    step = pip("lib", "torch", sources=[("extra-index", f"{registry.url}/whl")])
    assert versions(solving(step, as_of=date(2022, 6, 30))) == {"lib": "1.0", "torch": "1.0+cu118"}


def test_a_missing_uv_is_no_verdict(registry, monkeypatch):
    monkeypatch.setattr(uv, "find", lambda: "")
    outcome = solving(pip("app"))
    assert isinstance(outcome, Unreachable) and "pip install uv" in outcome.reason


def test_a_version_that_uv_cannot_read_is_set_aside(registry):
    registry.wheel("six", "1.0")
    solved = solving(pip("six", "odbc===4.0.0-unsupported"))
    assert (versions(solved)["six"], solved.unproved) == ("1.0", ("odbc",))
