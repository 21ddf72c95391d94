import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.model.errors import InputError
from envsolve.model.text import Document

FULL = """\
name: démo 🚀
channels: [pytorch, "https://mirror.example/cloud/conda-forge/", nodefaults]
dependencies:
  - python=3.10
  - 'pytorch::pytorch=2.1.0=*cuda*'  # as trained
  - pytorch-cuda=12.1  # [linux]
  #- xformers
  - sel(win): vc
  - pip:
    - --extra-index-url https://index.example/cu121
    - "flash-attn==2.5.8; python_version < '3.12'"  # [linux]
    - -r more.txt
  - pip:
    - -e ./ops
variables:
  TORCH_CUDA_ARCH_LIST: 8.60
"""


def spec_of(text, **others):
    files = {"env.yml": text, **{f"{name}.txt": content for name, content in others.items()}}
    return read("env.yml", Context({path: Document(path, content) for path, content in files.items()}))


def text_at(spec, span):
    return spec.documents[span.file].text[span.start : span.end]


def test_a_conda_step_then_a_pip_step():
    spec = spec_of(FULL, more="numpy<2")
    (variant,) = spec.variants
    conda, pip = variant.steps
    assert (spec.format, spec.gaps, set(spec.documents)) == ("environment", (), {"env.yml", "more.txt"})
    assert [source.address for source in conda.sources] == [
        "pytorch",
        "https://mirror.example/cloud/conda-forge/",
        "nodefaults",
    ]
    assert [(text_at(spec, pin.span), pin.span.line, pin.marker) for pin in conda.pins] == [
        ("python=3.10", 4, ""),
        ("pytorch::pytorch=2.1.0=*cuda*", 5, ""),
        ("pytorch-cuda=12.1", 6, 'sys_platform == "linux"'),
        ("vc", 8, 'sys_platform == "win32"'),
    ]
    assert [(pin.name, pin.span.file) for pin in pip.pins] == [
        ("flash-attn", "env.yml"),
        ("numpy", "more.txt"),
        ("ops", "env.yml"),
    ]
    assert pip.pins[0].marker == "(python_version < '3.12') and (sys_platform == \"linux\")"
    assert text_at(spec, pip.sources[0].span) == "https://index.example/cu121"
    assert variant.variables["TORCH_CUDA_ARCH_LIST"].value == "8.60"


def test_no_pip_section_no_pip_step():
    assert [step.installer for step in spec_of("dependencies:\n- pip\n").variants[0].steps] == ["conda"]


def test_unreadable_entries_are_gaps():
    spec = spec_of(
        "dependencies:\n  - numpy\n  - cupy>=\n  - pytorch: 2.1\n  # note\n  - scipy\n     - jax\n"
        "  - pip:\n    - cudatoolkit=10.2.89=h0_1\n    - tqdm\n"
    )
    assert [[pin.name for pin in step.pins] for step in spec.variants[0].steps] == [["numpy"], ["tqdm"]]
    assert [text_at(spec, gap.span) for gap in spec.gaps] == [
        "cupy>=",
        "pytorch: 2.1",
        "scipy\n     - jax",
        "cudatoolkit=10.2.89=h0_1",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "dependencies:\n\t- numpy\n\t- pip:\n\t\t- torch\n",
        "dependencies:\n  - numpy\t# x\n  - pip:\n\t- torch\n",
        "dependencies:\n  - numpy\n\t- pip:\n\t\t- torch\n",
        "```yaml\ndependencies:\n- numpy\n- pip:\n  - torch\n```\n",
        '{"dependencies": ["numpy", {"pip": ["torch"]}]}',
        "base: &base\n  dependencies: [&n numpy, {pip: [torch]}]\n<<: *base\n",
        "---\nDependencies:\n- NumPy  # \x1b\x85\n- PIP:\n  - torch\n...\n",
    ],
)
def test_layouts(text):
    spec = spec_of(text)
    assert [[text_at(spec, pin.span).lower() for pin in step.pins] for step in spec.variants[0].steps] == [
        ["numpy"],
        ["torch"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dependencies:\n  - numpy\n - torch\n", "env.yml:3: not valid YAML"),
        ("dependencies:\n  - *cuda\n", r"env.yml:2: not valid YAML: `\*cuda`"),
        ("dependencies: &a [*a]\n", "no finished value"),
        ("dependencies: torch\n", "env.yml:1: `dependencies` must be a list"),
        ("name: x\n", "no `dependencies` list"),
        ("dependencies:\n- pip:\n  - -r absent.txt\n", "env.yml:3: included file absent.txt"),
        ("dependencies: [a]\n---\ndependencies: [torch]\n", "env.yml:3: .*second YAML document"),
    ],
)
def test_a_broken_file_is_one_error(text, message):
    with pytest.raises(InputError, match=message):
        spec_of(text)
