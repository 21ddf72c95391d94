"""A fix changes the command where it stands, or writes the recipe out as a spec."""

import json
from dataclasses import replace

import pytest

import envsolve
from envsolve.formats.editing import edits
from envsolve.formats.recipe.export import to_spec
from envsolve.formats.splice import apply
from envsolve.model.changes import NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Source

INDEX = "https://wheels.example/whl/cu128"


def edited(spec, *, index=False, later=False, more=()):
    """Move the first variant's torch to 2.8.0."""
    variant = spec.variants[0]
    number, old = next((at, pin) for at, step in enumerate(variant.steps) for pin in step.pins if "torch" in pin.name)
    changes = [PinChange(number, old, Pin("torch", "pip", "==2.8.0"), "why", later=later), *more]
    changes += [SourceChange(number, None, Source("index", INDEX), "why", ("torch",))] * index
    return {path: own.text for path, own in apply(spec.documents, edits(spec, variant, changes)).items()}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("```\n$ pip install torch==1.7.1 tqdm  # ours\n```\n", "```\n$ pip install torch==2.8.0 tqdm  # ours\n```\n"),
        ("- Run `pip install torch>=1.7`.\n", "- Run `pip install torch==2.8.0`.\n"),
        (
            "> ```\n> $ conda install pytorch=1.7 scipy\n> ```\n",
            "> ```\n> $ conda install scipy\n> $ pip install torch==2.8.0\n> ```\n",
        ),
        ("- `conda install pytorch=1.7 scipy`\n", "- `conda install scipy && pip install torch==2.8.0`\n"),
    ],
)
def test_a_readme_is_edited_in_place(recipe, before, after):
    assert edited(recipe(before)) == {"README.md": after}


def test_an_edit_reaches_the_script_that_a_page_runs(recipe):
    spec = recipe({"README.md": "```\nbash install.sh\n```\n", "install.sh": "V=1.7.1\npip install torch==$V a\n"})
    assert edited(spec, index=True) == {"install.sh": f"V=2.8.0\npip install torch==$V a --index-url {INDEX}\n"}


def test_a_later_command_gets_a_line_of_its_own(recipe):
    after = edited(recipe("Run:\n\n    pip install a torch\n"), later=True)
    assert after == {"README.md": "Run:\n\n    pip install a\n    pip install --no-build-isolation torch==2.8.0\n"}


def test_a_notebook_stays_json(recipe):
    def text(line):
        return json.dumps({"cells": [{"cell_type": "code", "source": ["# é\n", line]}]})

    spec = recipe({"demo.ipynb": text('!pip install "torch==1.7.1"\n')})
    after = edited(spec, more=[PinChange(0, None, Pin("numpy", "pip", "<2"), "why")])
    assert after == {"demo.ipynb": text("!pip install \"torch==2.8.0\" 'numpy<2'\n")}


def test_python_and_variables(recipe):
    spec = recipe("```\npython3.7 -m venv v\npip install torch==1.7.1\npip install flash-attn\n```\n")
    after = edited(spec, more=[SettingChange("python", "3.11", "why"), SettingChange("variable", "9.0", "why", "ARCH")])
    assert (
        after["README.md"]
        == "```\npython3.11 -m venv v\npip install torch==2.8.0\nARCH=9.0 pip install flash-attn\n```\n"
    )


def test_an_undeclared_framework_is_written_down(recipe):
    files = {"requirements.txt": "tqdm\n", "train.py": "import torch\n"}
    assert edited(recipe(files), index=True) == {"requirements.txt": f"--extra-index-url {INDEX}\ntqdm\ntorch==2.8.0\n"}
    readme = "```\n{}pip install -r requirements.txt\n```\n"
    after = edited(recipe({"README.md": readme.format("")}), index=True)
    assert after == {"README.md": readme.format(f"pip install torch==2.8.0 --index-url {INDEX}\n")}


def test_imports_alone_need_an_output(recipe):
    spec = recipe({"train.py": "import torch\n"})
    with pytest.raises(NotEditable, match="--output"):
        edited(spec)
    assert to_spec(spec, "requirements.txt").text == "torch\n"


def test_a_recipe_written_as_a_spec(recipe):
    readme = f"""
        ```
        conda create -n demo python=3.9
        conda install -c conda-forge ffmpeg
        pip install torch==2.1.0 --index-url {INDEX}
        pip install -e .
        ```
    """
    setup = "from setuptools import setup\nsetup(name='demo', install_requires=['torch', 'tqdm'])\n"
    spec = recipe({"README.md": readme, "setup.py": setup})
    assert to_spec(spec, "environment.yml").text.splitlines() == [
        *("channels:", "  - conda-forge", "dependencies:", "  - python=3.9", "  - ffmpeg", "  - pip", "  - pip:"),
        *(f"      - --extra-index-url {INDEX}", "      - torch==2.1.0", "      - tqdm"),
        "# Then: pip install --no-deps .",
    ]
    with pytest.raises(InputError, match=r"environment\.yml"):
        to_spec(spec, "requirements.txt")
    by_pip = replace(spec, variants=(spec.variants[0]._replace(steps=spec.variants[0].steps[2:3]),))
    assert to_spec(by_pip, "requirements.txt").text == f"--index-url {INDEX}\ntorch==2.1.0\n"


TARGET = {"gpu": "rtx5090", "driver": "580"}
CONDA = "conda create -n a python=3.10\nconda install pytorch=1.12.1 cudatoolkit=10.2 -c pytorch\npip install tqdm"


def test_fix_repairs_the_readme_and_then_leaves_it_alone(tree):
    root = tree({"README.md": f"## Install\n```\n{CONDA}\n```\n", "old/requirements.txt": "torch==1.10.0\n"})
    assert envsolve.fix(".", write=True, offline=True, **TARGET).status == "fixed"
    *_, created, stack, rest, _ = (root / "README.md").read_text().splitlines()
    assert (created, rest) == ("conda create -n a python=3.10", "pip install tqdm")
    assert stack.startswith("pip install torch==")
    assert envsolve.audit(".", recipe="main", **TARGET).verdict == "pass"
    assert envsolve.fix(".", recipe="main", offline=True, **TARGET).status == "unchanged"


@pytest.mark.parametrize(
    ("files", "output", "target"),
    [
        ({"README.md": f"```\n{CONDA}\n```\n"}, "environment.yml", TARGET),
        ({"train.py": "import torch\n"}, "requirements.txt", {"gpu": "v100", "driver": "535"}),
    ],
)
def test_fix_writes_a_real_spec(tree, files, output, target):
    root = tree(files)
    assert envsolve.fix(".", output=output, offline=True, **target).written == (output,)
    assert envsolve.audit(output, **target).verdict == "pass"
    assert "torch==" in (root / output).read_text()
    assert {name: (root / name).read_text() for name in files} == files


@pytest.mark.parametrize("readme", ["", "Tested with PyTorch 1.13.\n"])
def test_fix_declares_an_import_near_the_version_in_the_prose(tree, readme):
    root = tree({"README.md": readme, "requirements.txt": "tqdm\n", "train.py": "import torch\n"})
    assert envsolve.fix(".", write=True, offline=True, gpu="v100", driver="535").status == "fixed"
    assert ("torch==1.13" in (root / "requirements.txt").read_text()) == bool(readme)


def test_a_caption_follows_its_command(tree):
    root = tree({"README.md": "```\n# CUDA 11.7\npip install torch==2.0.1+cu117 -f https://a.example/whl/cu117\n```\n"})
    envsolve.fix("README.md", write=True, offline=True, **TARGET)
    assert "# CUDA 12.8\npip install torch==2.7.0+cu128" in (root / "README.md").read_text()


def test_a_command_that_is_replaced_whole_takes_no_other_edit(recipe):
    spec = recipe("```\nconda install pytorch=1.7 -c pytorch\n```\n")
    channel = SourceChange(0, spec.variants[0].steps[0].sources[0], Source("channel", "conda-forge"), "why")
    assert edited(spec, more=[channel]) == {"README.md": "```\npip install torch==2.8.0\n```\n"}
