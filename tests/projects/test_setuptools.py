import os
import time

import pytest

from envsolve.formats.context import Context
from envsolve.formats.projects import project_spec
from envsolve.model.changes import NotEditable, PinChange, SourceChange
from envsolve.model.errors import InputError
from envsolve.model.spec import Pin, Source

HEAD = "import os, sys\nfrom pathlib import Path\nfrom setuptools import setup\n"
WANTED = ["numpy<2", "torch==2.4.1"]
SCRIPTS = {
    "a list": 'setup(name="é", install_requires=["numpy<2", "torch==2.4.1"])',
    "variables": 'a = ["numpy<2"]\nb = a + []\nb += ["torch==2.4.1"]\nsetup(install_requires=b)',
    "a string": 'setup(install_requires="""\n  numpy<2\n  torch==2.4.1\n""".splitlines())',
    "a version apart": 'V = "2.4.1"\nsetup(install_requires=["numpy<{}".format("2"), f"torch=={V}"])',
    "keywords": 'm = dict(install_requires=["numpy<2"])\nm["install_requires"].append("torch==2.4.1")\nsetup(**m)',
    "main": 'def main():\n  setup(install_requires=("numpy<2", "torch==2.4.1"))\nif __name__ == "__main__":\n  main()',
    "unset": 'r = ["numpy<2", os.getenv("T", "torch==2.4.1")]\nif os.environ.get("X"):\n  r.append("jax==1")\n'
    "setup(install_requires=r)",
    "an open file": 'with open("base.txt") as f:\n  r = f.read().splitlines()\nsetup(install_requires=r)',
    "pathlib": 'setup(install_requires=(Path(__file__).parent / "base.txt").read_text().split("\\n"))',
    "a comprehension": "setup(install_requires=[l.strip() for l in open(os.path.join(os.path.dirname(__file__), "
    '"base.txt")) if not l.startswith("#")])',
    "loop": 'def load(name="base"):\n  r = []\n  for l in open(name + ".txt"):\n    if l.strip():\n      r.append(l)\n'
    "  return r\nsetup(install_requires=load())",
    "a generator": "def parse(p):\n  def lines():\n    yield from open(p)\n  return list(lines())\n"
    'setup(install_requires=parse("base.txt"))',
    "pip's parser": 'setup(install_requires=[str(r.req) for r in parse_requirements("base.txt", session=False)])',
    "a table by name": '_d = ["torch==2.4.1", "jax", "numpy<2"]\nd = {b: a for a, b in (split(x) for x in _d)}\n'
    'def some(*names):\n  return [d[n] for n in names]\nsetup(install_requires=[d["numpy"]] + some("torch"))',
}
CONFIG = "[metadata]\nname = demo\n[options]\npython_requires = >=3.8\n"


def texts(demo, name=""):
    return [str(pin) for pin in demo.pins(name)]


@pytest.mark.parametrize("shape", SCRIPTS)
def test_install_requires_is_followed(project, tmp_path, shape):
    (tmp_path / "base.txt").write_text("numpy<2\n# as in the paper\ntorch==2.4.1\n")
    demo = project(HEAD + SCRIPTS[shape], "setup.py")
    assert (texts(demo), demo.spec.gaps) == (WANTED, ())
    old = demo.pin("torch")
    change = PinChange(0, old, old._replace(constraint="==2.7.1"), "kernels")
    if shape == "a version apart":
        with pytest.raises(NotEditable, match="computes this requirement"):
            demo.change(change)
    else:
        demo.change(change)
        assert texts(demo) == ["numpy<2", "torch==2.7.1"]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("setup(install_requires=compute())", "not-judged"),
        ("setup(**metadata)", "not-judged"),
        ('setup(install_requires=["tqdm", f"torch=={found()}"])', "not-judged"),
        ('setup(install_requires=["torch", f"tqdm=={found()}"])', "not-followed"),
        ('setup(install_requires=["torch==1.0" if old() else "torch==2.0"])', "not-judged"),
        ('setup(install_requires=open("absent.txt").readlines())', "not-judged"),
        ('setup(install_requires=open("pipe").readlines())', "not-judged"),
        ("a = ['x']\n" + "a = a + a\n" * 60 + "setup(install_requires=a)", "not-judged"),
        ("def f():\n  return [f(), f(), f(), f(), f(), f()]\nsetup(install_requires=f())", "not-judged"),
    ],
)
def test_what_only_running_would_show_is_said(project, tmp_path, body, kind):
    os.mkfifo(tmp_path / "pipe")
    start = time.process_time()
    assert {gap.kind for gap in project(HEAD + body, "setup.py").spec.gaps} == {kind}
    assert time.process_time() - start < 3


def test_nothing_is_run(project, tmp_path):
    demo = project(
        HEAD + f"open({str(tmp_path / 'ran')!r}, 'w').write('x')\nsetup(install_requires=['torch'])", "setup.py"
    )
    assert texts(demo) == ["torch"]
    assert not (tmp_path / "ran").exists()


def test_extras_markers_and_systems(project):
    body = """
r = ["torch"]
if sys.platform.startswith("linux"):
    r.append("triton")
setup(name="demo", python_requires=">=3.8.*", install_requires=r,
      extras_require={"gpu": ["cupy"], "all": ["demo[gpu]"], ':python_version<"3.9"': ["old"]})
"""
    demo = project(HEAD + body, "setup.py")
    assert [pin.marker for pin in demo.pins("")] == ["", 'sys_platform != "win32"', 'python_version<"3.9"']
    assert texts(demo, "all")[-1] == "cupy"
    assert (demo.variant().python.value, demo.variant("gpu").optional) == (">=3.8", True)


@pytest.mark.parametrize(
    "listed", ["\n    numpy<2\n\n    # why\n    torch==2.4.1  # paper", " numpy<2; torch==2.4.1", " file: base.txt"]
)
def test_setup_cfg(project, tmp_path, listed):
    (tmp_path / "base.txt").write_text("numpy<2\ntorch==2.4.1\n")
    config = project(f"{CONFIG}install_requires ={listed}\n[options.extras_require]\ndev = pytest\n", "setup.cfg")
    assert texts(config, "dev") == [*WANTED, "pytest"]
    demo = project(HEAD + "setup()", "setup.py")
    demo.change(PinChange(0, demo.pin("torch"), Pin("torch", "pip", ">=2.7"), "kernels"))
    assert texts(demo) == ["numpy<2", "torch>=2.7"]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("setup.py", "['a', 'torch==1', 'b']", "['a', 'numpy<2', 'torch==2']"),
        ("setup.py", '[\n  "torch==1",\n  "b",  # why\n]', '[\n  "torch==2",\n  # why\n  "numpy<2",\n]'),
        ("setup.py", '[\n  "b",\n  "torch==1"\n]', '[\n  "numpy<2",\n  "torch==2"\n]'),
        ("setup.cfg", "\n  torch==1\n  b", "\n  torch==2\n  numpy<2"),
    ],
)
def test_edits_keep_the_style(project, name, before, after):
    shape = HEAD + "setup(install_requires=%s)\n" if name == "setup.py" else CONFIG + "install_requires =%s\n"
    demo = project(shape % before, name)
    changes = [
        (demo.pin("torch"), Pin("torch", "pip", "==2")),
        (demo.pin("b"), None),
        (None, Pin("numpy", "pip", "<2")),
    ]
    assert demo.change(*(PinChange(0, old, new, "why") for old, new in changes)) == shape % after
    with pytest.raises(NotEditable, match="cannot name an index"):
        demo.change(SourceChange(0, None, Source("extra-index", "https://wheels.example"), "index"))


def test_dynamic_dependencies_come_from_setup_py(project, tmp_path):
    (tmp_path / "setup.py").write_text(HEAD + SCRIPTS["variables"])
    demo = project('[project]\nname = "demo"\ndynamic = ["dependencies"]\n')
    demo.change(PinChange(0, demo.pin("torch"), Pin("torch", "pip", ">=2.7"), "kernels"))
    assert (texts(demo), demo.spec.gaps) == (["numpy<2", "torch>=2.7"], ())


def test_what_installing_a_folder_asks_for(project, tmp_path):
    def installed():
        spec = project_spec(str(tmp_path), Context())
        return spec and ([str(pin) for pin in spec.variants[0].steps[0].pins], [gap.kind for gap in spec.gaps])

    assert installed() is None
    with pytest.raises(InputError, match=r"setup\.py:4: not valid Python 3"):
        project(HEAD + "print 'old'\nsetup()", "setup.py")
    assert installed() == ([], ["not-judged"])
    project(HEAD + SCRIPTS["a list"], "setup.py")
    project('[build-system]\nrequires = ["setuptools"]\n')
    assert installed() == (WANTED, [])
    project('[project]\ndependencies = ["jax"]\n')
    assert installed() == (["jax"], [])
