"""`audit --solve` and `fix` on imports that a floating dependency has broken."""

import hashlib

import pytest

import envsolve

TARGET = {"gpu": "h100@580", "python_version": "3.11", "source": "pypi"}


@pytest.fixture
def hub(registry):
    """`old` leaves in 3.0, and `new` comes in 2.0."""
    for version, code in {"1.0": "old = 1", "2.0": "old = new = 1", "2.1": "old = new = 1", "3.0": "new = 1"}.items():
        registry.wheel("hub", version, modules={"hub.py": code})
    registry.wheel("app", "1.0", "hub", modules={"app.py": "import os\nfrom hub import old"})
    registry.wheel("app", "2.0", "hub", modules={"app.py": "from hub import new"})


def test_a_missing_name_is_reported_and_cured_by_one_bound(hub, project):
    root = project(requirements_txt="app==1.0\n", main_py="import app")
    (finding,) = [each for each in envsolve.audit("requirements.txt", solve=True, **TARGET).findings if each.package]
    assert (finding.code, finding.severity, finding.line) == ("import-fails", "error", 1)
    assert finding.message == "app 1.0 imports hub.old (app.py:2), which hub 3.0 lacks"
    assert envsolve.fix("requirements.txt", write=True, require_proof=True, **TARGET).status == "fixed"
    assert (root / "requirements.txt").read_text() == "app==1.0\nhub<3\n"
    assert envsolve.fix("requirements.txt", require_proof=True, **TARGET).status == "unchanged"


@pytest.mark.parametrize(
    ("spec", "code", "fixed"),
    [
        ("app\nhub==1.0\n", "import app", "app<2\nhub==1.0\n"),
        ("app==2.0\nhub==1.0\n", "import app", "app==2.0\nhub==2.0\n"),
        ("hub>=1\n", "import hub\nx = hub.old", "hub>=1,<3\n"),
    ],
)
def test_what_floats_gives_way_first_and_a_pin_moves_least(hub, project, spec, code, fixed):
    root = project(requirements_txt=spec, main_py=code)
    envsolve.fix("requirements.txt", write=True, require_proof=True, **TARGET)
    assert (root / "requirements.txt").read_text() == fixed


@pytest.mark.parametrize(
    "modules",
    [
        {"kinds.py": "__all__ = []\ndef register(kind):\n    __all__.append(kind.__name__)\n"},
        {"kinds.py": "", "kinds.pyi": "class Text: ...\n"},
    ],
)
def test_a_name_that_compiled_code_sets_is_not_missing(registry, project, modules):
    """As NumPy sets `numpy.dtypes.StringDType`, which JAX reads."""
    registry.wheel("kinds", "1.0", modules=modules)
    registry.wheel("app", "1.0", "kinds", modules={"app.py": "import kinds\ntext = kinds.Text()"})
    project(requirements_txt="app\n", main_py="import app")
    assert envsolve.audit("requirements.txt", solve=True, **TARGET).verdict == "pass"


@pytest.mark.parametrize(
    ("version", "name", "missing"),
    [
        ("2.6.0", "int4", False),
        ("2.5.1", "int4", True),
        ("2.5.1", "uint4", False),
        ("2.5.1", "sparse.LongTensor", False),
    ],
)
def test_names_that_torch_leaves_out_of_its_stubs_count_from_their_first_release(
    registry, project, version, name, missing
):
    files = ["__init__.py", "sparse/__init__.py", "_C/__init__.pyi", "_C/_VariableFunctions.pyi"]
    registry.wheel("torch", version, modules={f"torch/{file}": "" for file in files})
    project(requirements_txt=f"torch=={version}\nnumpy\n", main_py=f"import torch\nkind = torch.{name}")
    registry.wheel("numpy", "1.26.4")
    codes = [finding.code for finding in envsolve.audit("requirements.txt", solve=True, **TARGET).findings]
    assert ("import-fails" in codes) == missing


def test_kept_packages_are_not_moved(hub, project):
    project(requirements_txt="app==2.0\nhub==1.0\n", main_py="import app")
    result = envsolve.fix("requirements.txt", keep="app,hub", require_proof=True, **TARGET)
    assert result.status == "impossible" and "hub.new" in result.blockers[0]


def test_only_a_well_known_undeclared_import_is_added(hub, registry, project):
    registry.wheel("pyyaml", "6.0", modules={"yaml.py": ""})
    registry.wheel("squatter", "1.0")
    registry.wheel("lib", "1.0")
    root = project(requirements_txt="app\nhub\nlib\n", main_py="import app, hub, lib, yaml, squatter")
    findings = envsolve.audit("requirements.txt", solve=True, **TARGET).findings
    assert {each.package for each in findings if each.code == "undeclared-import"} == {"pyyaml", "squatter"}
    envsolve.fix("requirements.txt", write=True, **TARGET)
    assert (root / "requirements.txt").read_text() == "app\nhub\nlib\npyyaml\n"
    assert not registry.asked("simple/squatter")


def test_a_file_with_hashes_is_compiled_again(registry, project):
    for name, version, *needs in [
        ("torch", "1.11.0"),
        ("torch", "2.1.0", "helper"),
        ("helper", "1"),
        ("numpy", "1.26.0"),
    ]:
        registry.wheel(name, version, *needs, uploaded="2023-01-01")
    old = (
        "numpy==1.26.0 \\\n    --hash=sha256:aa\n    # via -r requirements.in\ntorch==1.11.0 \\\n    --hash=sha256:bb\n"
    )
    root = project(requirements_txt=old)
    assert envsolve.fix("requirements.txt", offline=True, **TARGET).status == "impossible"
    assert envsolve.fix("requirements.txt", write=True, **TARGET).status == "fixed"
    torch, helper = (
        hashlib.sha256(next(registry.root.rglob(name)).read_bytes()).hexdigest() for name in ("torch-2*", "helper-*")
    )
    new = old.replace("1.11.0", "2.1.0").replace(":bb", f":{torch}") + f"helper==1 \\\n    --hash=sha256:{helper}\n"
    assert (root / "requirements.txt").read_text() == new
