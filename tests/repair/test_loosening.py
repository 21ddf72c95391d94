import pytest

from envsolve.model.machine import Machine
from envsolve.model.spec import Pin, Variant
from envsolve.solvers import Solved, SolveOptions, Unreachable, Unsatisfiable
from envsolve.solvers.relaxing import loosen
from envsolve.solvers.relaxing.rungs import pinned_again
from tests.solvers.registries import BOTH_SOLVERS, LINUX, conda, pip, registry, versions

__all__ = ["registry"]
LIBRARIES = ("openssl=1.1=h1_0", "zlib=1.1=h1_0", "xz=1.1=h1_0", "tk=1.1=h1_0")


def loosening(*steps, keep=("torch",), **options):
    return loosen(Variant(steps), Machine(), "3.9", SolveOptions(**options), keep=frozenset(keep))


def changed(loosened):
    assert isinstance(loosened.outcome, Solved), loosened.outcome
    assert all(change.reason for change in loosened.changes)
    return [(change.old and str(change.old), change.new and str(change.new)) for change in loosened.changes]


@pytest.fixture
def forge(registry):
    registry.pythons("3.9.7", "3.9.18", "3.11.7")
    for library in LIBRARIES:
        registry.conda(library.partition("=")[0], "1.1", build="h1_0")
    return registry


def test_a_spec_that_solves_is_left_alone_even_without_wheels(registry):
    registry.sdist("tool", "1.0")
    registry.wheel("tool", "2.0")
    loosened = loosening(pip("tool==1.0"))
    assert changed(loosened) == [] and loosened.outcome.unproved == ("tool",)


def test_only_conflicting_pins_move_and_only_to_the_nearest_version(registry):
    registry.wheel("torch", "2.0")
    registry.wheel("six", "1.0")
    registry.wheel("six", "2.0")
    for version, needs in [("1.0", "torch<2"), ("1.1", "torch<2"), ("1.2", "torch"), ("2.0", "torch")]:
        registry.wheel("light", version, needs, "six")
    loosened = loosening(pip("torch==2.0", "light==1.0", "six==1.0"))
    assert changed(loosened) == [("light==1.0", "light==1.2")]
    assert "conflicts with torch" in loosened.changes[0].reason


def test_of_two_pins_in_conflict_one_is_enough(registry):
    registry.wheel("app", "1.0", "lib>=2")
    registry.wheel("app", "2.0", "lib>=2")
    for version in ("1.0", "2.0", "3.0"):
        registry.wheel("lib", version)
    assert changed(loosening(pip("app==1.0", "lib==1.0"))) == [("lib==1.0", "lib==2.0")]


def test_pins_that_python_has_outgrown(registry):
    registry.sdist("numpy", "1.13")
    for version, python in [("1.13", "cp36-cp36m"), ("1.19", "cp39-cp39"), ("1.26", "cp39-cp39")]:
        registry.wheel("numpy", version, tag=f"{python}-{LINUX}")
    assert changed(loosening(pip("numpy==1.13"))) == [("numpy==1.13", "numpy==1.19")]
    assert changed(loosening(pip("numpy>=1.10,<1.14"))) == [("numpy>=1.10,<1.14", "numpy>=1.10,<1.20")]


def test_a_pin_goes_down_when_no_newer_version_fits(registry):
    registry.wheel("torch", "2.0", "numpy<2")
    for version in ("1.25", "1.26", "2.0", "2.1"):
        registry.wheel("numpy", version)
    assert changed(loosening(pip("torch==2.0", "numpy==2.0"))) == [("numpy==2.0", "numpy==1.26")]


def test_kept_pins_never_move(registry):
    registry.wheel("torch", "2.0")
    registry.wheel("light", "1.0", "torch<2")
    registry.wheel("light", "2.0", "torch")
    loosened = loosening(pip("torch==2.0", "light==1.0"), keep=["torch", "light"])
    assert not loosened.changes and {pin.name for pin in loosened.outcome.pins} == {"torch", "light"}


def test_a_pin_is_not_loosened_into_a_namesake(registry):
    registry.wheel("clip", "0.2.0")
    outcome = loosening(pip("clip==1.0", "private==0.1")).outcome
    assert outcome.explanation.splitlines() == ["no allowed index has clip==1.0", "no allowed index has private"]


def test_leftovers_of_a_freeze_on_another_system(registry):
    registry.wheel("pywin32", "304", tag="cp39-cp39-win_amd64")
    registry.wheel("six", "1.0")
    loosened = loosening(pip("pywin32==304", "pkg-resources==0.0.0", "six==1.0"))
    assert changed(loosened) == [("pywin32==304", "pywin32==304"), ("pkg-resources==0.0.0", None)]
    assert loosened.changes[0].new.marker == 'sys_platform == "win32"'


@pytest.mark.parametrize("written", ["formers==1.0", "formers"])
def test_pip_may_not_replace_the_torch_that_conda_supplies(forge, written):
    forge.module("pytorch", "2.0", "3.9")
    for version in ("1.0", "2.0", "3.0"):
        forge.wheel("torch", version)
        forge.wheel("formers", version, f"torch=={version}")
    loosened = loosening(conda("pytorch=2.0"), pip(written), keep=["pytorch"])
    assert changed(loosened) == [(written, "formers==2.0")]
    assert versions(loosened.outcome) == {"formers": "2.0"}


@pytest.mark.parametrize("solver", BOTH_SOLVERS)
def test_an_export_that_leaves_defaults(forge, solver):
    forge.module("numpy", "1.19.2", "3.6")
    for version in ("1.19.5", "1.26.0"):
        forge.module("numpy", version, "3.9")
    forge.module("six", "1.0", "3.9")
    forge.module("six", "2.0", "3.9")
    forge.wheel("rare", "0.5")
    pins = ["python=3.9.7=hdb_1", "numpy=1.19.2=py36_0", "six=1.0=pyhd3_0", "rare=0.5=py36_0"]
    unseen = ["numpy-base=1.19.2=py36_0", "mkl_fft=1.3=py36_0", "libgone=1.0=h1_0"]
    step = conda(*pins, *unseen, *LIBRARIES, channels=["defaults"])
    loosened = loosening(step, sources=("pypi", "forge"), solver=solver)
    assert changed(loosened) == [
        (pins[0], "python==3.9.7"),
        (pins[1], "numpy==1.19.5"),
        (pins[2], "six==1.0"),
        (pins[3], None),
        *((pin, None) for pin in unseen),
        (None, "rare==0.5"),
    ]
    assert {change.step for change in loosened.changes} == {0} and versions(loosened.outcome) == {"rare": "0.5"}


@pytest.mark.parametrize("pin", ["librosa=0.8=py_0", "librosa=0.8", "seaborn=0.11=hd3_0"])
def test_what_could_be_imported_is_never_removed(forge, pin):
    outcome = loosening(conda(pin, *LIBRARIES)).outcome
    assert isinstance(outcome, Unsatisfiable) and "PyPI has no" in outcome.explanation


def test_a_library_that_someone_asked_for_by_hand_is_not_removed(forge):
    assert isinstance(loosening(conda("python=3.9", "jpeg=9b")).outcome, Unsatisfiable)


def test_a_library_gives_before_a_module_does(forge):
    forge.conda("libpng", "1.0", build="h1_0")
    forge.conda("libpng", "1.5", build="h1_0")
    forge.module("pillow", "8.0", "3.9", "libpng >=1.5")
    forge.module("pillow", "8.1", "3.9", "libpng")
    step = conda("pillow=8.0=py39_0", "libpng=1.0=h1_0", *LIBRARIES)
    assert changed(loosening(step)) == [("libpng=1.0=h1_0", "libpng==1.5")]


def test_unpinned_packages_stay_at_their_newest_while_others_are_loosened(forge):
    for version in ("1.0", "2.0", "3.0"):
        forge.module("tqdm", version, "3.9")
        forge.module("scipy", f"{version}.1", "3.9" if version != "1.0" else "3.6")
    loosened = loosening(conda("tqdm", "scipy=1.0"))
    assert changed(loosened) == [("scipy=1.0", "scipy=2.0")] and versions(loosened.outcome)["tqdm"] == "3.0"


@pytest.mark.parametrize(("old", "new"), [("9b", "9e"), ("1.3_28", "1.3_30")])
def test_versions_that_differ_only_after_their_numbers(forge, old, new):
    forge.conda("jpeg", new)
    assert changed(loosening(conda(f"jpeg=={old}"))) == [(f"jpeg=={old}", f"jpeg=={new}")]


def test_a_kept_pin_changes_section_only_at_its_version_and_not_beside_a_conda_gpu_build(forge):
    forge.wheel("text", "0.6.0")
    forge.wheel("text", "0.7.0")
    forge.module("pytorch", "2.0", "3.9", build="cuda_0")
    assert changed(loosening(conda("text==0.6.0"), keep=["text"])) == [("text==0.6.0", None), (None, "text==0.6.0")]
    beside = loosening(conda("text==0.6.0", "pytorch=2.0=cuda*"), keep=["text", "pytorch"])
    assert isinstance(beside.outcome, Unsatisfiable)


def test_a_tie_to_a_channel_that_is_left_out_is_undone(forge):
    assert changed(loosening(conda("vendor::zlib"), sources=("forge",))) == [("vendor::zlib", "zlib")]


def test_many_conflicts_take_few_solves(forge, monkeypatch):
    from envsolve.solvers.rattler_solver import RattlerSolver

    names = [f"pkg{number}" for number in range(40)]
    forge.conda("base", "2.0")
    for name in names:
        forge.conda(name, "1.0", "base <2")
        forge.conda(name, "1.1", "base")
    calls, real = [], RattlerSolver.solve
    monkeypatch.setattr(RattlerSolver, "solve", lambda *arguments: calls.append(1) or real(*arguments))
    loosened = loosening(conda("base=2.0", *(f"{name}==1.0" for name in names)), keep=["base"])
    assert changed(loosened) == [(f"{name}==1.0", f"{name}==1.1") for name in names]
    assert len(calls) < 16


def test_could_not_ask_changes_nothing(registry):
    loosened = loosening(conda("python"), sources=("pypi",))
    assert isinstance(loosened.outcome, Unreachable) and not loosened.changes


@pytest.mark.parametrize(
    ("ecosystem", "constraint", "version", "again"),
    [
        ("pip", "==1.0+pt112", "1.2+pt20", "==1.2"),
        ("pip", "==1.5.*", "1.7.3", "==1.7.*"),
        ("pip", "~=1.5.0", "1.7.3", "~=1.7.3"),
        ("pip", ">=1,!=1.2,<=1.5", "1.7.3", ">=1,!=1.2,<=1.7.3"),
        ("pip", ">=2,<3", "1.7.3", ">=1.7.3,<3"),
        ("conda", "1.13.1.*", "1.19.5", "1.19.5.*"),
        ("conda", "1.*", "2.1.3", "2.1.*"),
    ],
)
def test_a_pin_keeps_its_style(ecosystem, constraint, version, again):
    assert pinned_again(Pin("a", ecosystem, constraint), version) == again
