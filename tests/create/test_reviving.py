"""What `create` mends that a recipe does not say, with real installers and a small index."""

import ensurepip
import sys
import zipfile
from datetime import date
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import envsolve
from envsolve.commands import revival
from envsolve.commands.create_context import CreateContext
from envsolve.environments.prefix import Prefix
from envsolve.imports.project import ProjectCode
from envsolve.matrix import catalogue
from envsolve.model.changes import PinChange
from envsolve.model.spec import Pin, Variant
from tests.create.test_create import PYTHON, create, installed, sdist
from tests.create.test_dates import commit
from tests.solvers.registries import LINUX, pip, solving, versions, write_tar

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the target is Linux")


def test_a_module_is_installed_when_another_recipe_of_the_project_names_it(registry, project):
    for name, version in (("lib", "1.0"), ("scorer", "1.0"), ("scorer", "2.0"), ("unused", "1.0")):
        registry.wheel(name, version)
    project(requirements_txt="lib\n", metrics__requirements_txt="scorer==1.0\nunused\n", train_py="import lib, scorer")
    assert create().status == "ready"
    assert installed() == {"lib-1.0", "scorer-1.0"}


def test_a_system_library_comes_as_a_wheel_only_where_the_machine_lacks_it(registry, project):
    loader = "try:\n    import mpich\nexcept ImportError:\n    raise RuntimeError('cannot load MPI library') from None"
    registry.wheel("mpi4py", "4.1", modules={"mpi4py/__init__.py": loader})
    registry.wheel("mpich", "4.3")
    registry.wheel("lib", "1.0")
    project(requirements_txt="lib\n", train_py="import lib, mpi4py")
    assert create().status == "ready"
    assert installed() == {"lib-1.0", "mpi4py-4.1", "mpich-4.3"}


def test_a_repository_that_is_left_out_is_named_when_the_code_needs_it(registry, project):
    registry.wheel("lib", "1.0")
    project(requirements_txt="lib\ngit+https://code.example/lab/former.git\n", train_py="import lib, former")
    (blocker,) = create().blockers
    assert "code.example/lab/former.git lies outside the allowed sources" in blocker


def test_small_scripts_do_not_outweigh_the_main_program(project):
    project(main_py="import model, data", model_py="import former", data_py="", version_py="", download_py="import os")
    assert [each.share for each in ProjectCode(".").uses if each.top == "former"] == [0.6]


@pytest.mark.parametrize(
    ("needs", "stated", "chosen"),
    [("numpy", "numpy", "1.23.5"), ("numpy>=1.24", "numpy", "1.24.0"), ("numpy", "numpy>=1.24", "1.24.0")],
)
def test_a_name_that_a_function_uses_holds_a_floating_package_back_unless_others_must_move(
    registry, project, needs, stated, chosen
):
    registry.wheel("numpy", "1.23.5", uploaded="2022-11-01")
    registry.wheel("numpy", "1.24.0", uploaded="2022-12-01")
    registry.wheel("lib", "1.0", "numpy", uploaded="2021-01-01")
    registry.wheel("lib", "2.0", needs, uploaded="2023-01-01")
    project(requirements_txt=f"lib\n{stated}\n", train_py="import numpy as np\ndef main():\n    return np.float(1)")
    commit("2023-06-01")
    assert create().status == "ready"
    assert installed() == {"lib-2.0", f"numpy-{chosen}"}


def test_a_floating_framework_is_judged_at_the_projects_time(project):
    project(requirements_txt="torch\nbitsandbytes==0.40.0\n")
    context = CreateContext({"gpu": "h100@580"})
    spec = context.main_recipe(".")
    assert any(finding.needs_repair for finding in context.assessor(spec).assess(spec).findings)
    context.day = date(2023, 7, 24)
    (trial,) = context.assessor(spec).assess(spec).trials
    assert not any(finding.needs_repair for finding in trial.findings)
    assert (trial.stack.packages["torch"].version, trial.stack.variant) == ("2.1.0", spec.variants[0])


def test_a_framework_that_lacks_a_name_goes_back_to_kernels_compiled_at_start_up(registry, project):
    for version, text in (("2.15.1", "estimator = 1"), ("2.16.2", "globals()")):
        build = next(own for own in catalogue.load().builds("tensorflow", version) if own.platform == "linux-64")
        if PYTHON not in build.pythons:
            pytest.skip(f"tensorflow {version} has no wheel for this Python")
        libraries = [Requirement(own.partition(";")[0]) for own in build.requires if own.startswith("nvidia")]
        for library in libraries:
            registry.wheel(library.name, str(library.specifier).removeprefix("=="))
        registry.wheel("tensorflow", version, *map(str, libraries), modules={"tensorflow/__init__.py": text})
    project(requirements_txt="tensorflow[and-cuda]==2.16.2\n", train_py="from tensorflow import estimator")
    result = envsolve.create(prefix="../env", gpu="h100@580", python_version=PYTHON, source="pypi")
    assert result.status == "ready" and "tensorflow-2.15.1" in installed()
    assert "ptx-jit-only" in {finding.code for finding in result.findings}


def test_an_oddly_named_archive_is_no_release(registry):
    registry.wheel("lib", "1.0")
    write_tar(registry.root / "simple/lib/lib-0.1-2.tar.gz", "gz", {"lib-0.1/setup.py": ""})
    assert versions(solving(pip("lib"), prefer=date(2020, 6, 1))) == {"lib": "1.0"}


def test_a_start_up_hook_goes_with_its_module(tmp_path):
    prefix, site = Prefix(str(tmp_path)), Path(tmp_path, "lib/python3.8/site-packages")
    (site / "held").mkdir(parents=True)
    for name in ("held", "gone"):
        (site / f"{name}-hook.pth").write_text(f"import os; __import__('{name}').add_shim()")
    prefix.drop_orphaned_hooks()
    assert [path.name for path in site.glob("*.pth")] == ["held-hook.pth"]


@pytest.mark.parametrize(("code", "status"), [("import lib", "ready"), ("import lib, private", "failed")])
def test_a_requirement_that_no_index_has_is_left_to_the_imports(registry, project, code, status):
    registry.wheel("lib", "1.0")
    project(requirements_txt="lib==1.0\nprivate==0.1\n", train_py=code)
    result = create()
    assert result.status == status
    assert "no allowed index has private" in result.changes[0].reason


@pytest.mark.parametrize(("code", "status"), [("import lib", "ready"), ("import lib, desktop", "failed")])
def test_a_build_that_fails_stops_ready_only_when_an_import_needs_it(registry, project, code, status, tmp_path):
    tries = tmp_path / "tries"
    registry.wheel("lib", "1.0")
    sdist(registry, "desktop", f"open({str(tries)!r}, 'a').write('.'); raise SystemExit('error: no headers')")
    project(requirements_txt="lib\ndesktop\n", train_py=code)
    result, tried = create(), tries.read_text()
    assert result.status == status and "no headers" in str(result)
    assert (create().status, tries.read_text() == tried) == (status, status == "ready")


def test_a_lower_bound_beside_an_old_pin_dates_the_recipe(registry, project):
    registry.wheel("old", "1.0", uploaded="2019-01-01")
    registry.wheel("lib", "2.0", uploaded="2021-01-01")
    project(requirements_txt="old==1.0\nlib>=2.0\n", train_py="import lib")
    commit("2024-01-01")
    assert create().date == "2021-06-30"


def test_a_requirement_whose_release_of_the_day_cannot_be_met_moves_alone(registry):
    for year in (2020, 2024):
        registry.wheel("still", str(year), uploaded=f"{year}-01-01")
    registry.wheel("compiled", "1", tag=f"cp37-cp37m-{LINUX}", uploaded="2020-01-01")
    registry.wheel("compiled", "2", tag=f"cp39-cp39-{LINUX}", uploaded="2020-02-01")
    registry.wheel("games", "1", "compiled<2", uploaded="2020-01-01")
    registry.wheel("games", "2", "compiled", uploaded="2021-01-01")
    found = versions(solving(pip("games", "still"), prefer=date(2020, 6, 1)))
    assert found == {"games": "2", "compiled": "2", "still": "2020"}


def test_a_package_moves_later_rather_than_back_to_a_release_without_limits(registry):
    registry.wheel("typing", "3", uploaded="2020-01-01")
    registry.wheel("typing", "4", uploaded="2022-01-01")
    registry.wheel("colour", "0.1", uploaded="2019-01-01")
    for minor in range(8):
        registry.wheel("colour", f"1.{minor}", "typing<4", uploaded="2020-01-01")
    registry.wheel("colour", "2.0", "typing", uploaded="2021-06-01")
    registry.wheel("frame", "2", "colour", "typing>=4", uploaded="2022-02-01")
    assert versions(solving(pip("frame==2"), prefer=date(2020, 6, 1)))["colour"] == "2.0"


def test_a_front_starts_from_its_first_release_with_a_published_back_end(project):
    project(requirements_txt="jax[cuda]>=0.2.27\n-f https://wheels.example/jax.html\n")
    context = CreateContext({"gpu": "h100@580"}, day=date(2022, 1, 23))
    spec = context.main_recipe(".")
    assessor = context.assessor(spec)
    assert assessor.floors(spec, assessor.assess(spec).trials[0])["jax"] == "0.4.30"


@pytest.mark.parametrize(("code", "repaired"), [("import jax", True), ("import tensorflow", False)])
def test_the_framework_that_the_code_imports_is_not_left_on_the_cpu(project, code, repaired):
    project(requirements_txt="jax\njaxlib\ntensorflow\n", train_py=code)
    context = CreateContext({"gpu": "h100@580"})
    context.learn(None, ProjectCode("."))
    spec = context.main_recipe(".")
    assert [f.needs_repair for f in context.assessor(spec).assess(spec).findings if f.code == "cpu-build"] == [repaired]


def test_a_new_requirement_is_not_met_by_its_placeholder(registry):
    registry.wheel("saver", "0.0.0", uploaded="2021-01-01")
    registry.wheel("saver", "1.0", "paths", uploaded="2022-01-01")
    registry.wheel("paths", "1.0", uploaded="2021-06-01")
    registry.wheel("frame", "2", "saver", uploaded="2022-02-01")
    assert versions(solving(pip("frame==2"), prefer=date(2020, 6, 1)))["saver"] == "1.0"


def test_a_limit_outlives_the_step_of_an_undeclared_framework():
    floor = Pin("torch", "pip", ">=2.1.0", only_constrains=True)
    changes = [PinChange(number, None, floor, "") for number in (0, 1)]
    (step,) = revival.applied(Variant((pip("torchvision"),)), changes).steps
    assert list(map(str, step.pins)) == ["torchvision", "torch>=2.1.0"]


def publish(registry, filename, members):
    folder = registry.root / "simple" / filename.partition("-")[0]
    folder.mkdir(parents=True)
    with zipfile.ZipFile(folder / filename, "w") as wheel:
        for name, data in members.items():
            wheel.writestr(name, data)


def test_a_setup_script_that_works_only_as_the_main_program_is_built(registry, project):
    old_pip = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-2[0-4].*.whl"), None)
    if not old_pip:
        pytest.skip("this Python comes with no old pip")
    with zipfile.ZipFile(old_pip) as wheel:
        publish(registry, old_pip.name, {name: wheel.read(name) for name in wheel.namelist()})
    for tool in map(metadata.distribution, ("setuptools", "wheel", "packaging")):
        own = (file for file in tool.files if file.suffix != ".pyc" and file.parts[0] != "..")
        publish(registry, f"{tool.name}-{tool.version}-py3-none-any.whl", {str(f): f.read_binary() for f in own})
    script = "import setuptools\n__builtins__.BUILDING = True\nsetuptools.setup(name='vocoder', version='1.0')"
    files = {"setup.py": script, "vocoder.py": "", "PKG-INFO": "Metadata-Version: 2.1\nName: vocoder\nVersion: 1.0\n"}
    archive = registry.root / "simple/vocoder/vocoder-1.0.tar.gz"
    archive.parent.mkdir()
    write_tar(archive, "gz", {f"vocoder-1.0/{name}": text for name, text in files.items()})
    project(requirements_txt="vocoder==1.0\n", train_py="import vocoder")
    assert create().status == "ready"
    assert "vocoder-1.0" in installed()
