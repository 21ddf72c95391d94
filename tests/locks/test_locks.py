import time
from textwrap import dedent

import pytest

from envsolve.formats import read
from envsolve.formats.pyproject import markers
from envsolve.model.errors import InputError

CHANNEL = "https://conda.example/conda-forge"
CPU, CUDA = "https://wheels.example/whl/cpu", "https://wheels.example/whl/cu121"
WHEEL = f"{CUDA}/torch-2.1.0%2Bcu121-cp311-cp311-linux_x86_64.whl"

UV = f"""
    version = 1
    requires-python = ">=3.10, <3.13"
    conflicts = [[{{ package = "demo", extra = "small" }}, {{ package = "demo", extra = "big" }}]]

    [[package]]
    name = "demo"
    source = {{ editable = "." }}
    dependencies = [{{ name = "timm", extra = ["fast"] }}]
    [package.optional-dependencies]
    big = [{{ name = "torch", version = "2.1.0+cu121" }}]
    small = [{{ name = "torch", version = "2.1.0+cpu" }}]

    [[package]]
    name = "timm"
    version = "1.0"
    source = {{ git = "https://git.example/timm#abc" }}
    dependencies = [
        {{ name = "torch", version = "2.1.0+cpu", marker = "extra != 'extra-4-demo-big'" }},
        {{ name = "torch", version = "2.1.0+cu121", marker = "extra == 'extra-4-demo-big'" }},
    ]
    [package.optional-dependencies]
    fast = [{{ name = "kernels", marker = "sys_platform == 'linux'" }}]

    [[package]]
    name = "kernels"
    version = "1"
    dependencies = [{{ name = "triton", marker = "platform_machine == 'x86_64'" }}, {{ name = "timm" }}]

    [[package]]
    name = "triton"
    version = "2.1.0"

    [[package]]
    name = "torch"
    version = "2.1.0+cpu"
    source = {{ registry = "{CPU}" }}

    [[package]]
    name = "torch"
    version = "2.1.0+cu121"
    source = {{ registry = "{CUDA}" }}
    wheels = [
        {{ url = "{WHEEL}", hash = "sha256:00" }},
    ]
"""
POETRY = f"""
    [[package]]
    name = "torch"
    version = "2.1.0+cpu"
    groups = ["main"]
    markers = "extra == \\"cpu\\""
    source = {{ type = "legacy", url = "{CPU}" }}

    [[package]]
    name = "torch"
    version = "2.1.0+cu121"
    groups = ["main", "test"]
    markers = {{ main = "extra == \\"cuda\\" and sys_platform == \\"linux\\"" }}
    source = {{ type = "legacy", url = "{CUDA}" }}

    [extras]
    cpu = ["torch"]
    cuda = ["torch"]

    [metadata]
    lock-version = "2.1"
    python-versions = "^3.10"
"""
OLD_POETRY = """
    [[package]]
    name = "torch"
    version = "2.0.1"
    python-versions = ">=3.8"
    [package.dependencies]
    triton = { version = "2.0.0", markers = "platform_system == 'Linux'" }
    NumPy = [
        { version = "<2", markers = "python_version < '3.9'" },
        { version = ">=2", markers = "python_version >= '3.9'" },
    ]

    [[package]]
    name = "triton"
    version = "2.0.0"
    dependencies = { torch = "*" }

    [[package]]
    name = "numpy"
    version = "1.24.4"

    [[package]]
    name = "numpy"
    version = "2.0.2"
"""
PYLOCK = f"""
    lock-version = "1.0"
    created-by = "uv"
    extras = ["gpu"]

    [[packages]]
    name = "torch"
    version = "2.1.0+cpu"
    marker = "'gpu' not in extras"
    index = "{CPU}"

    [[packages]]
    name = "torch"
    marker = "'gpu' in extras"
    archive = {{ url = "{WHEEL}" }}
"""
PDM = """
    [metadata]
    groups = ["default", "gpu"]
    content_hash = "sha256:00"

    [[package]]
    name = "torch"
    version = "2.1.0"
    groups = ["gpu"]
"""
PIXI = f"""
    version: 7
    platforms:
    - name: p1
      subdir: linux-64
    environments:
      default:
        channels:
        - url: {CHANNEL}/
        packages:
          p1:
          - conda: {CHANNEL}/linux-64/python-3.11.9-h0_0_cpython.conda
          - conda_source: demo[00] @ .
          - pypi: direct+{WHEEL}
          - pypi: ./lib
          win-64:
          - conda: {CHANNEL}/win-64/pytorch-2.5.1-cpu_py311_0.conda
    packages:
    - pypi: ./lib
      requires_dist:
      - torch
      name: my_lib
      version: 0.1.0
"""
CONDA_LOCK = f"""
    version: 1
    metadata:
      channels:
      - url: conda-forge
      platforms: [linux-64, win-64]
      sources: [my env.yml]
    package:
    - name: python
      manager: conda
      platform: linux-64
      url: {CHANNEL}/linux-64/python-3.11.9-h0_0_cpython.conda
      category: main
    - name: torch
      version: 2.1.0
      manager: pip
      platform: linux-64
      url: {WHEEL}
      category: gpu
"""
EXPLICIT = f"""
    @EXPLICIT
    {CHANNEL}/noarch/cuda-version-12.0-hffde075_2.conda#00
    {CHANNEL}/linux-64/pytorch-2.1.2-cuda120_py311_304.tar.bz2
    pytorch is missing here
    # pip lib @ git+https://git.example/lib@abc
"""
ALL = [UV, POETRY, OLD_POETRY, PYLOCK, PDM, PIXI, CONDA_LOCK, EXPLICIT]


@pytest.fixture
def lock(tmp_path):
    def write(text, newline="\n", encoding="utf-8"):
        (tmp_path / "any.lock").write_bytes(dedent(text).lstrip("\n").replace("\n", newline).encode(encoding))
        return read(str(tmp_path / "any.lock"))

    return write


def pins(variant, name=None):
    return [pin for step in variant.steps for pin in step.pins if name in (None, pin.name)]


def torches(spec):
    return [(each.name, each.optional, *(pin.exact for pin in pins(each, "torch"))) for each in spec.variants]


def test_uv(lock, tmp_path):
    (tmp_path / "pyproject.toml").touch()
    spec = lock(UV)
    assert torches(spec) == [("", False, "2.1.0+cpu"), ("big", True, "2.1.0+cu121"), ("small", True, "2.1.0+cpu")]
    (triton,), (torch,) = pins(spec.variants[0], "triton"), pins(spec.variants[1], "torch")
    assert triton.marker == "sys_platform == 'linux' and platform_machine == 'x86_64'"
    assert (torch.source, torch.span.line, torch.marker) == (CUDA, 39, "")
    assert (spec.manifest, spec.relock) == (str(tmp_path / "pyproject.toml"), "uv lock")
    assert spec.variants[0].python.value == ">=3.10,<3.13"


def test_poetry(lock):
    spec = lock(POETRY)
    assert torches(spec) == [
        ("", False), ("cpu", True, "2.1.0+cpu"), ("cuda", True, "2.1.0+cu121"), ("group:test", False, "2.1.0+cu121"),
    ]  # fmt: skip
    assert pins(spec.variants[2])[0].marker == 'sys_platform == "linux"'
    assert spec.variants[0].python.value == ">=3.10,<4"


def test_poetry_rivals_without_markers_become_alternatives(lock):
    spec = lock("\n".join(line for line in POETRY.splitlines() if "markers" not in line))
    assert torches(spec) == [("cpu", True, "2.1.0+cpu"), ("cu121", True, "2.1.0+cu121")]


def test_old_poetry_follows_edges_from_the_manifest(lock, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[tool.poetry.dependencies]\ntorch = "^2"\n')
    assert [(str(pin), pin.marker) for pin in pins(lock(OLD_POETRY).variants[0])] == [
        ("torch==2.0.1", ""),
        ("triton==2.0.0", "sys_platform == 'linux'"),
        ("numpy==1.24.4", "python_version < '3.9'"),
        ("numpy==2.0.2", "python_version >= '3.9'"),
    ]


def test_pylock_and_pdm(lock):
    spec = lock(PYLOCK)
    assert torches(spec) == [("", False, "2.1.0+cpu"), ("gpu", True, "2.1.0+cu121")]
    assert pins(spec.variants[1])[0].build == "cp311-cp311-linux_x86_64"
    assert torches(lock(PDM)) == [("", False), ("gpu", True, "2.1.0")]


def test_pixi(lock):
    linux, windows = lock(PIXI).variants
    assert (linux.platform, windows.platform) == ("linux-64", "win-64")
    assert [str(pin) for pin in pins(linux)[1:]] == ["torch==2.1.0+cu121", "my-lib==0.1.0"]
    assert [(pin.build, pin.source, pin.span.line) for pin in pins(windows)] == [("cpu_py311_0", CHANNEL, 16)]


def test_conda_lock(lock):
    spec = lock(CONDA_LOCK)
    assert [(each.platform, each.name, len(pins(each))) for each in spec.variants] == [
        ("linux-64", "", 1), ("linux-64", "gpu", 2), ("win-64", "", 0),
    ]  # fmt: skip
    assert spec.relock == "conda-lock -f 'my env.yml' --lockfile any.lock"


def test_explicit(lock):
    spec = lock(EXPLICIT)
    (variant,) = spec.variants
    assert [(pin.name, pin.exact) for pin in pins(variant)] == [
        ("cuda-version", "12.0"),
        ("pytorch", "2.1.2"),
        ("lib", ""),
    ]
    assert (variant.platform, [gap.span.line for gap in spec.gaps]) == ("linux-64", [4])


@pytest.mark.parametrize("text", ALL, ids=range(len(ALL)))
def test_saved_forms_agree_and_no_place_gets_a_package_twice(lock, text):
    def summary(spec):
        return [[(str(pin), pin.marker, pin.span.line) for pin in pins(each)] for each in spec.variants]

    spec = lock(text)
    assert summary(lock(text.rstrip(), "\r\n", "utf-16")) == summary(lock(text, "\n", "utf-8-sig")) == summary(spec)
    for variant in spec.variants:
        assert all(step.resolved for step in variant.steps)
        taken = {}
        for pin in pins(variant):
            assert not taken.get(pin.name, 0) & markers.places(pin.marker)
            taken[pin.name] = taken.get(pin.name, 0) | markers.places(pin.marker)


@pytest.mark.parametrize(
    ("text", "line"), [(UV + "    <<<<<<< HEAD\n", 45), (PIXI + "    - a: ]\n", 23)], ids=["toml", "yaml"]
)
def test_a_broken_lock_names_its_line(lock, text, line):
    with pytest.raises(InputError, match=rf"any.lock:{line}: not valid"):
        lock(text)


def test_time_is_linear(lock):
    def seconds(count):
        edges = 'dependencies = [{{ name = "p{}", marker = "python_version > \'3.{}\'" }}, {{ name = "p{}" }}]\n'
        rows = [
            f'[[package]]\nname = "p{n}"\nversion = "1"\n' + edges.format(n + 2, n % 12, n + 1) for n in range(count)
        ]
        start = time.process_time()
        spec = lock('[[package]]\nname = "a"\nsource.virtual = "."\ndependencies = [{ name = "p0" }]\n' + "".join(rows))
        assert len(pins(spec.variants[0])) == count
        return time.process_time() - start

    assert seconds(3000) < 30 * seconds(300)
