import pytest

import envsolve
from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.local_projects import compiles
from envsolve.formats.requirements.read import include
from envsolve.model.errors import InputError
from envsolve.model.text import Document


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Write files, and read `requirements.txt`."""
    monkeypatch.chdir(tmp_path)

    def write(text, others=None):
        for name, content in {"requirements.txt": text, **(others or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        return read("requirements.txt", Context())

    return write


def step(spec):
    return spec.variants[0].steps[0]


def text_at(spec, span):
    return spec.documents[span.file].text[span.start : span.end]


def test_pins_keep_their_places(project):
    spec = project(
        "# header \\\nTorch == 2.1.0+cu121  # why\n\n  jax[cuda12]>=0.4 ; os_name != 'nt'\n"
        "jaxlib==0.4.30 \\\n    --hash=sha256:ab \\\n    --hash=sha256:cd\n    # via jax\nnumpy"
    )
    assert [(str(pin), pin.span.line, pin.span.column, text_at(spec, pin.span)) for pin in step(spec).pins] == [
        ("torch==2.1.0+cu121", 2, 1, "Torch == 2.1.0+cu121"),
        ("jax[cuda12]>=0.4", 4, 3, "jax[cuda12]>=0.4 ; os_name != 'nt'"),
        ("jaxlib==0.4.30", 5, 1, "jaxlib==0.4.30"),
        ("numpy", 9, 1, "numpy"),
    ]
    assert not spec.gaps


def test_options(project):
    spec = project(
        "torch\n-i https://a.example/simple --trusted-host a.example\n--extra-index-url=https://b.example/cu118  # x\n"
        '-f "my wheels"\n-fhttps://c.example/#x\n--extra-index https://d.example\n'
        "--no-index\n--pre\n--only-binary :all:\n"
    )
    assert [(source.kind, source.address) for source in step(spec).sources] == [
        ("index", "https://a.example/simple"),
        ("extra-index", "https://b.example/cu118"),
        ("find-links", "my wheels"),
        ("find-links", "https://c.example/#x"),
        ("extra-index", "https://d.example"),
        ("no-index", ""),
    ]
    assert all(text_at(spec, source.span) == (source.address or "--no-index") for source in step(spec).sources)
    assert step(spec).options == {"pre", "only-binary=:all:"}


def test_an_index_after_a_requirement_does_not_count(project):
    spec = project("torch==2.1.0 --index-url https://a.example/cu118\ntorchvision==0.16.0 -f https://b.example\n")
    assert ([str(pin) for pin in step(spec).pins], step(spec).sources) == (["torch==2.1.0", "torchvision==0.16.0"], ())
    assert [(gap.kind, gap.span.line) for gap in spec.gaps] == [("not-followed", 1), ("not-followed", 2)]


def test_includes_are_relative_to_their_file_and_read_once(project):
    others = {"r/a.txt": "-r base.txt\n-c ../limits.txt\n", "r/base.txt": "torch\n", "limits.txt": "numpy<2\n"}
    spec = project("-r r/a.txt\n--requirement=r/base.txt\nscipy\n", others)
    assert [(pin.name, pin.span.file, pin.only_constrains) for pin in step(spec).pins] == [
        ("torch", "r/base.txt", False),
        ("numpy", "limits.txt", True),
        ("scipy", "requirements.txt", False),
    ]
    assert set(spec.documents) == {"requirements.txt", *others}


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({}, "requirements.txt:2: included file a.txt: cannot be read: No such file"),
        ({"a.txt": "-r requirements.txt"}, "a.txt:1: including requirements.txt makes a cycle"),
        ({"a.txt": "-r 0.txt", **{f"{n}.txt": f"-r {n + 1}.txt" for n in range(80)}}, "nested more than 64 deep"),
    ],
)
def test_a_broken_include_is_an_error(project, others, message):
    with pytest.raises(InputError, match=message):
        project("torch\n-r a.txt\n", others)


def test_includes_that_double_at_each_level_stay_cheap(project):
    others = {f"{n}.txt": f"-r {n + 1}.txt\n" * 2 for n in range(50)}
    assert len(step(project("-r 0.txt", {**others, "50.txt": "torch"})).pins) == 1


def test_an_unreadable_line_costs_only_itself(project):
    spec = project("numpy\ntorch=1.12\n--frobnicate\n-r\n-r https://a.example/r.txt\nscipy\n")
    assert [pin.name for pin in step(spec).pins] == ["numpy", "scipy"]
    assert [(gap.kind, text_at(spec, gap.span)) for gap in spec.gaps] == [
        ("unreadable", "torch=1.12"),
        ("unreadable", "--frobnicate"),
        ("unreadable", "-r"),
        ("not-judged", "https://a.example/r.txt"),
    ]


def test_variables_are_filled_but_secrets_are_not(project, monkeypatch):
    monkeypatch.setenv("CUDA_TAG", "cu118")
    monkeypatch.setenv("TOKEN", "5ecre7abc")
    spec = project("-i https://${TOKEN}@a.example/${CUDA_TAG}\n-f https://b.example/${TOKEN}/\ntorch==${UNSET_ONE}\n")
    assert step(spec).sources[0].address == "https://${TOKEN}@a.example/cu118"
    assert [(gap.kind, gap.span.line) for gap in spec.gaps] == [("not-followed", 2), ("unreadable", 3)]
    assert "5ecre7" not in repr(spec)
    assert include("requirements.txt", Context(), variables={"UNSET_ONE": "2.1.0"})[0][0].exact == "2.1.0"


def test_local_projects_are_named_and_inspected(project):
    others = {
        "setup.py": "setup(name='My_App', packages=[])",
        "ops/setup.py": "setup(ext_modules=[CUDAExtension('x', [])])",
        "ops/x.cu": "",
    }
    spec = project("-e .[gpu]\n./ops\nvendor/absent\n", others)
    assert [(pin.name, pin.url, pin.compiles) for pin in step(spec).pins] == [
        ("my-app", ".", False),
        ("ops", "./ops", True),
        ("absent", "vendor/absent", False),
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"p/setup.py": "setup(ext_modules=found())", "p/src/k.cu": ""}, True),
        ({"p/CMakeLists.txt": "project(x LANGUAGES CXX CUDA)"}, True),
        ({"p/src/k.cu": ""}, True),
        ({"p/pyproject.toml": "[project]", "p/pkg/for_nvrtc.cu": ""}, False),
        ({"p/setup.py": "setup(ext_modules=[Extension('c', ['c.c'])])", "p/tests/k.cu": ""}, False),
    ],
)
def test_what_compiles(project, files, expected):
    project("", files)
    assert compiles("p") == expected


def test_a_list_for_conda_is_read_as_one(project):
    spec = project("python=3.8\npytorch=1.7\ncudatoolkit>=11\n")
    assert (spec.format, step(spec).installer, step(spec).resolved) == ("requirements", "conda", False)
    assert [pin.constraint for pin in step(spec).pins] == ["3.8.*", "1.7.*", ">=11"]


def test_requirements_copied_with_their_code_fence(project):
    spec = project("```text\nnumpy==1.26.4\ntorch>=2\n```\n")
    assert (spec.format, spec.gaps, len(step(spec).pins)) == ("requirements", (), 2)


def test_overrides_stand_in_for_files(project):
    project("-r a.txt", {"a.txt": "torch==1.0"})
    spec = read("requirements.txt", Context({"a.txt": Document("a.txt", "torch==2.0")}))
    assert step(spec).pins[0].exact == "2.0"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pip install torch==1.12.1\npip install tqdm\n", "this is a command"),
        ("torch==1.12.1 torchvision==0.13.1\n", "a line of its own"),
        ('"torch==1.12.1"\n"tqdm"\n', "takes no quotes"),
    ],
)
def test_a_file_that_pip_would_refuse_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "requirements.txt").write_text(text)
    with pytest.raises(InputError, match=f"requirements.txt:1: .*{cause}"):
        envsolve.audit(tmp_path / "requirements.txt", gpu="h100")
