"""A whole directory: which recipe is the main one, what the code adds to it, and what `audit` makes of both."""

import json
import os

import pytest

import envsolve
from envsolve.formats.context import Context
from envsolve.project.repository import Repository
from envsolve.project.sources import ProjectSources

OLD = "pip install torch==1.13.1"
README = f"## Install\n```\n{OLD}\npip install -r requirements.txt\n```\n"
EXTENSION = """
    import os
    from setuptools import setup
    from torch.utils.cpp_extension import CUDAExtension
    {}
    setup(name="ops", ext_modules=[CUDAExtension("ops._C", ["k.cu"], extra_compile_args={{"nvcc": flags}})])
"""


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]}, indent=1)


def errors(result):
    return [(found.code, found.file, found.line) for found in result.findings if found.severity == "error"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("install.sh", f"#!/bin/bash\nset -e\nif nvidia-smi; then\n  {OLD}\nelse\n  pip install jax\nfi\n"),
        ("setup.sh", f'case "$(cat /gpu)" in\n amd) pip install jax[rocm];;\n *) {OLD};;\nesac\n'),
        ("env.sh", "if [ -e /dev/nvidia0 ]; then V=1.13.1; else V=1.13.1+cpu; fi\npip install torch==$V  # 1.13.1\n"),
        ("Makefile", f"lint:\n\tpip install ruff\ninstall: stack\nstack:\n\t{OLD}\n"),
        ("Makefile", "PIP ?= pip\ninstall:\n\t$(PIP) install torch==1.13.1\n"),
        ("install.sh", 'P=(\n  -q  # no bars\n)\nP+=("torch==1.13.1" --user)\npip install "${P[@]}"\n'),
        ("train.def", f"Bootstrap: docker\nFrom: python:3.10\n%post\n  {OLD}\n%runscript\n  pip install jax\n"),
        ("demo.ipynb", notebook(("markdown", ["!pip install jax"]), ("code", ["import os\n", f"%{OLD}\n"]))),
        ("demo.ipynb", notebook(("code", '%%bash\npip install "torch==1.13.1"\n'))),
        ("setup.py", "from setuptools import setup\nsetup(install_requires=['torch==1.13.1'])\n"),
        ("Pipfile", '[packages]\ntorch = "==1.13.1"\n'),
        ("run.py", '# /// script\n# dependencies = ["torch==1.13.1"]\n# ///\n'),
    ],
)
def test_each_kind_of_file_can_be_the_main_recipe(recipe, name, text):
    spec = recipe({"README.md": "# Demo\n", name: text})
    (pin,) = (pin for step in spec.variants[0].steps for pin in step.pins)
    assert (spec.path, str(pin), pin.span.file) == (name, "torch==1.13.1", name)
    assert "1.13.1" in spec.documents[name].line(pin.span.line)


def test_a_scripts_options_are_followed(routes):
    script = """
        while [ $# -gt 0 ]; do case $1 in --cuda) CUDA=$2; shift 2;; --extra) EXTRA=1; shift;; esac; done
        log=$(pip install torch==2.1.0+$CUDA)
        if [ "$EXTRA" = 1 ]; then pip install a; fi
    """
    files = {"README.md": "```\nbash install.sh --cuda <cu118|cu121> --extra\n```\n", "install.sh": script}
    assert routes(files) == ["torch==2.1.0+cu118; a"]


def test_the_finding_is_at_the_readmes_line_and_its_file_is_not_judged_again(tree):
    tree({"README.md": README, "requirements.txt": "torch\n", "other.ipynb": notebook(("code", "!pip install jax"))})
    result = envsolve.audit(".", gpu="rtx5090", driver="580")
    assert (errors(result), result.files) == ([("arch-too-new", "README.md", 3)], ("README.md",))
    assert [(own["file"], own["main"], own["verdict"]) for own in result.to_json()["recipes"]] == [
        ("README.md", True, "fail"),
        ("other.ipynb", False, None),
    ]


def test_other_specs_count_unless_a_recipe_is_chosen(tree):
    tree({"README.md": "```\npip install torch==2.5.1\n```\n", "old/requirements.txt": "torch==1.10.0\n"})
    target = {"gpu": "h100", "driver": "580"}
    assert envsolve.audit(".", **target).verdict == "fail"
    assert envsolve.audit(".", recipe="main", **target).verdict == "pass"
    assert envsolve.audit(".", recipe="old/requirements.txt", **target).verdict == "fail"


@pytest.mark.parametrize(
    ("name", "verdict"), [("docs/requirements.txt", "pass"), ("requirements-lint.txt", "pass"), ("a/reqs.txt", "fail")]
)
def test_a_spec_for_the_docs_or_linters_is_meant_for_the_cpu(tree, name, verdict):
    tree({"requirements.txt": "torch==2.5.1\n", name: "torch==1.10.0\n"})
    assert envsolve.audit(".", gpu="h100", driver="580").verdict == verdict


def test_one_alternative_that_works_is_enough(tree):
    tree({"README.md": f"```\n{OLD}\npip install torch==2.8.0\n```\n"})
    result = envsolve.audit(".", gpu="rtx5090", driver="580")
    assert (result.verdict, result.to_json()["recipes"][0]["use"]) == ("pass", "README.md:3")


@pytest.mark.parametrize(
    ("files", "undeclared"),
    [
        ({"requirements.txt": "tqdm\n"}, True),
        ({}, True),
        ({"requirements.txt": "accelerate\n"}, False),
        ({"requirements.txt": "torch\n"}, False),
    ],
)
def test_an_imported_framework_is_judged_as_todays_pick(tree, files, undeclared):
    tree({"train.py": '"""Train."""\nimport torch.nn\n', **files})
    result = envsolve.audit(".", gpu="v100", driver="535", python_version="3.12")
    found = [(own.file, own.line) for own in result.findings if own.code == "undeclared-import"]
    assert (result.verdict, found) == ("fail", [("train.py", 2)] * undeclared)


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": "try:\n    import torch\nexcept ImportError:\n    pass\n"},
        {"a.py": '"""\nimport torch\n"""\n'},
        {"a.py": "import torch\n", "torch/__init__.py": ""},
    ],
)
def test_what_is_no_undeclared_import(routes, files):
    assert routes({"requirements.txt": "tqdm\n", **files}) == ["tqdm"]


def test_a_framework_that_few_files_import_is_left_alone(routes):
    code = {f"m{number}.py": "import torch\n" for number in range(4)} | {"convert.py": "import tensorflow\n"}
    assert routes({"requirements.txt": "tqdm\n", **code}) == ["tqdm; torch"]


def test_imports(tree):
    text = "import os, yaml\nfrom PIL import (Image,\n  ImageOps)\nimport helper, pkg\n"
    text += "from . import x\ndef f():\n  import cv2\n"
    tree({"tools/run.py": text, "tools/helper.py": "print 'Python 2'\n", "src/pkg/__init__.py": "import helper\n"})
    found = [(own.module, own.names, own.span.line, own.unguarded) for own in ProjectSources(".").imports]
    assert found == [
        ("yaml", (), 1, True),
        ("PIL", ("Image", "ImageOps"), 2, True),
        ("cv2", (), 7, False),
        ("helper", (), 1, True),
    ]


@pytest.mark.parametrize(
    ("code", "targets"),
    [
        ("flags = []", ()),
        ('flags = ["-gencode", "arch=compute_70,code=sm_70"]  # -gencode arch=compute_35,code=sm_35', ("sm_70",)),
        ('os.environ["TORCH_CUDA_ARCH_LIST"] = "6.0;7.5+PTX"', ("sm_60", "sm_75", "compute_75")),
        ('flags = ["-arch=sm_70"] + (["-arch=sm_90"] if version > 11 else [])', ()),
        ('flags = [f"-gencode=arch=compute_{n},code=sm_{n}"]', ()),
    ],
)
def test_an_extension_that_the_recipe_installs(recipe, code, targets):
    files = {"ops/setup.py": EXTENSION.format(code), "unused/setup.py": EXTENSION.format(code), "a.py": "import torch"}
    variant = recipe({"README.md": "```\npip install tqdm\npip install -e ops\n```\n", **files}).variants[0]
    assert [step.pins[0].name for step in variant.steps] == ["tqdm", "torch", "ops"]
    assert [(own.name, own.by, own.targets, own.step) for own in variant.compilations] == [
        ("ops._C", "setup", targets, 2)
    ]


def test_run_time_and_cmake_extensions(tree):
    tree(
        {
            "op.py": "from torch.utils.cpp_extension import load\nload(name='fused', sources=['a.cu'])\n",
            "csrc/CMakeLists.txt": "project(x LANGUAGES CXX CUDA)\nset(CMAKE_CUDA_ARCHITECTURES 75-real)\n",
        }
    )
    found = [(own.name, own.by, own.targets) for own in ProjectSources(".").extensions]
    assert found == [("fused", "load", ()), ("csrc", "cmake", ("sm_75",))]


@pytest.mark.parametrize(("version", "expected"), [("1.10.2", []), ("2.1.0", [("removed-api", "ops/k.cu", 1)])])
def test_an_extension_needs_the_headers_that_it_includes(tree, version, expected):
    readme = f"```\npip install torch=={version} 'numpy<2'\npip install --no-build-isolation ./ops\n```\n"
    tree({"README.md": readme, "ops/setup.py": EXTENSION.format(""), "ops/k.cu": "#include <THC/THC.h>\n"})
    assert errors(envsolve.audit(".", gpu="v100", driver="535")) == expected


def test_a_recipe_is_not_fixed_while_its_extension_cannot_compile(tree):
    readme = "```\npip install torch==1.10.2 'numpy<2'\npip install --no-build-isolation ./ops\n```\n"
    tree({"README.md": readme, "ops/setup.py": EXTENSION.format(""), "ops/k.cu": "#include <THC/THC.h>\n"})
    result = envsolve.fix(".", gpu="rtx5090", driver="580", offline=True)
    assert (result.status, errors(result)) == ("undecided", [("removed-api", "ops/k.cu", 1)])
    assert "+pip install torch==2.7" in result.diff


def test_nothing_outside_the_tree_and_no_fifo_is_read(tree, tmp_path):
    names = ("requirements.txt", "install.sh", "INSTALL.md", "setup.py", "Makefile", "a.py", "pyproject.toml")
    commands = "pip install -r requirements.txt\nsh install.sh\nmake install\npip install .\npip install -r ../x.txt"
    root = tree({"README.md": f"## Install\nSee INSTALL.md.\n```\n{commands}\n```\n"})
    (tmp_path / "x.txt").write_text("secret-package==1\n")
    for make in (os.mkfifo, lambda path: path.symlink_to(tmp_path / "x.txt")):
        for name in names:
            (root / name).unlink(missing_ok=True)
            make(root / name)
        result = envsolve.audit(".", gpu="a100")
        assert "requirements.txt is not in the project" in str(result)
        assert "secret" not in str(result)


@pytest.mark.parametrize(
    ("files", "main"),
    [
        ({"README.md": "```\npip install flash-attn\n```\n", "requirements.txt": "torch\n"}, "requirements.txt"),
        ({"requirements.txt": "tqdm\n", "examples/a/requirements.txt": "torch\n"}, "requirements.txt"),
        ({"README.md": "# Demo\n", "code/requirements.txt": "torch\n"}, "code/requirements.txt"),
        ({"requirements.txt": "torch\n", "environment.yml": "dependencies: [pytorch]\n"}, "environment.yml"),
        ({"Dockerfile.cpu": "FROM python:3.9\n", "Dockerfile.gpu": "FROM python:3.9\n"}, "Dockerfile.gpu"),
        ({"README.md": "See [this](DEV.md).\n", "DEV.md": f"    {OLD}\n.", "Dockerfile": "FROM a\n"}, "DEV.md"),
    ],
)
def test_which_recipe_is_the_main_one(recipe, files, main):
    assert recipe(files).path == main


@pytest.mark.parametrize(("projects", "evident"), [("ab", True), ("abc", False)])
def test_projects_side_by_side_have_no_evident_main_recipe(tree, projects, evident):
    tree({f"services/{name}/requirements.txt": "torch\n" for name in projects})
    repository = Repository(".", Context)
    assert (bool(repository.evident()), repository.choose("main").path) == (evident, "services/a/requirements.txt")


def test_broken_syntax_in_a_script_is_placed_and_leaves_the_rest_read(recipe):
    spec = recipe({"install.sh": f"{OLD}\necho done\npip install 'tqdm"})
    assert str(spec.variants[0].steps[0].pins[0]) == "torch==1.13.1"
    assert all(gap.span.line == 3 and gap.span.end <= len(spec.documents["install.sh"].text) for gap in spec.gaps)


def test_when_all_alternatives_fail_the_one_that_suits_the_gpu_is_reported(tree):
    tree({"README.md": f"```\n{OLD}\npip install torch==2.8.0 xformers==0.0.28 --no-deps\n```\n"})
    result = envsolve.audit(".", gpu="rtx5090", driver="580")
    assert {line for _, _, line in errors(result)} == {3}
    assert ("arch-too-new", "note", 2) in [(own.code, own.severity, own.line) for own in result.findings]


@pytest.mark.parametrize("command", ["poetry add", "pipenv install", "eval pip install"])
def test_a_gpu_package_in_a_command_that_is_not_followed_is_not_passed(tree, command):
    for package, verdict in (("torch==1.12.1", "undecided"), ("rich", "pass")):
        tree({"README.md": f"## Install\n```\npip install cupy-cuda12x[ctk]\n{command} {package}\n```\n"})
        assert envsolve.audit(".", gpu="h100@580").verdict == verdict


@pytest.mark.parametrize("name", ["install.bat", "tox.ini", "README.adoc", "bootstrap"])
def test_an_undeclared_framework_that_an_unread_file_pins_is_not_passed(tree, name):
    tree({"train.py": "import torch\n", "requirements.txt": "tqdm\n", name: "tqdm==4.0\n"})
    assert envsolve.audit(".", gpu="h100@580").verdict == "pass"
    tree({name: "rem the stack\npip install torch==1.12.1\n"})
    result = envsolve.audit(".", gpu="h100@580")
    assert result.verdict == "undecided"
    assert [(found.file, found.line) for found in result.findings if found.code == "not-judged"] == [(name, 2)]
