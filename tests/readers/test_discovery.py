import pytest

from envsolve.formats import read
from envsolve.formats.recognition import recognise
from envsolve.matrix import catalogue
from envsolve.model.errors import InputError
from envsolve.model.text import Document
from envsolve.project.discovery import search, without_included

SPECS = {
    "environment": "name: x\ndependencies:\n  - pytorch\n",
    "requirements": "numpy\ntorch\n",
    "listing": "# platform: linux-64\npytorch=2.1.0=py3.10_0\n",
    "dockerfile": "# syntax=docker/dockerfile:1\nARG V=\\\n  1\nfrom --platform=x a:${V} as b\nRUN pip list\n",
    "pyproject": "[project]\ndependencies = ['torch']\n[tool.pixi.workspace]\nchannels = ['a']\n",
    "pixi": "[project]\nauthors = ['a']\nchannels = ['a']\n[dependencies]\npytorch = '*'\n",
    "locks": "version: 6\nenvironments:\n  default:\n    channels: []\n",
}
OTHERS = {
    "Cargo.lock": "version = 3\n[[package]]\nname = 'a'\n",
    "Cargo.toml": "[package]\nname = 'a'\n[dependencies]\nserde = '1'\n",
    "Chart.yaml": "apiVersion: v2\ndependencies:\n  - name: redis\n",
    "ci.yml": "jobs:\n  a:\n    steps:\n      - run: pip install torch==2.0\n",
    "certificates.txt": "MIICWjCC\nAcMCAgGl\nMA0GCQ==\n",
    "classes.txt": "cat\ndog\n",
    "images.txt": "https://a.example/1.jpg\ntrain/2.jpg\n",
    "scores.txt": "alice 1.5\nbob 2.5\ncarol 3.5\n",
    "notes.txt": "From here on we use torch 2.1.\n",
    "pyproject.toml": "[tool.ruff]\nline-length = 99\n",
    "weights.txt": "\0\0\0\0\1",
    "requirements.txt.bak": "torch==1.0\n",
    "Dockerfile.dockerignore": "data\n",
    ".git/requirements.txt": "torch\n",
    "node_modules/a/requirements.txt": "torch\n",
    "data/requirements.txt": "torch\n",
    "myenv/pyvenv.cfg": "",
    "myenv/share/requirements.txt": "torch\n",
}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.mark.parametrize("name", ["-", "requirements.txt", "environment.yml", "Dockerfile"])
@pytest.mark.parametrize("kind", SPECS)
def test_content_outranks_the_name(kind, name):
    for text in (SPECS[kind], SPECS[kind].replace("\n", "\r\n"), SPECS[kind].upper()):
        assert recognise(Document(name, text)) == kind


def test_specs_of_every_kind_are_found_and_nothing_else(tree, tmp_path):
    specs = {f"env/{kind}.txt": text for kind, text in SPECS.items()}
    specs |= {"requirements/docs.txt": "sphinx\n", ".devcontainer/Dockerfile": "FROM a\n", "environment.yml": "[broken"}
    tree(specs | OTHERS)
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "a-link.txt").symlink_to("env/requirements.txt")
    (tmp_path / "gone.txt").symlink_to("absent")
    assert sorted(search(".", catalogue.load()).specs) == sorted(specs)


def test_an_included_file_is_judged_once(tree):
    tree(
        {
            "environment.yml": "dependencies:\n- pip:\n  - -r requirements.txt\n",
            "requirements.txt": "-r requirements/base.txt\n",
            "requirements/base.txt": "torch\n",
            "requirements/dev.txt": "-r base.txt\npytest\n",
        }
    )
    specs = [read(path) for path in [*search(".", catalogue.load()).specs, "./environment.yml"]]
    assert [spec.path for spec in without_included(specs)] == ["environment.yml", "requirements/dev.txt"]


def test_a_missing_directory(tree):
    with pytest.raises(InputError, match="absent: cannot be read"):
        search("absent", catalogue.load())
