from dataclasses import replace

import pytest

from envsolve.formats.editing import edits
from envsolve.formats.syntax.conda_syntax import parse_matchspec
from envsolve.formats.syntax.pip_syntax import parse_requirement
from envsolve.model.changes import NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source

INDEX = "https://wheels.example/whl/cu113"


def pin(old, new, parse=parse_requirement):
    """Change the last pin of that name, or add to the last step."""

    def change(variant):
        found = [(n, p) for n, step in enumerate(variant.steps) for p in step.pins if p.name == old]
        number, was = found[-1] if old else (len(variant.steps) - 1, None)
        return PinChange(number, was, new and parse(new, None), "why")

    return change


def conda(old, new):
    return pin(old, new, parse_matchspec)


def source(kind, address, *, replaces=False):
    def change(variant):
        old = variant.steps[-1].sources[0] if replaces else None
        return SourceChange(len(variant.steps) - 1, old, address and Source(kind, address), "why", ("torch",))

    return change


def setting(kind, value, name=""):
    return lambda variant: SettingChange(kind, value, "why", name)


@pytest.fixture
def fixed(build):
    def apply(text, *changes, files=None, **options):
        spec = build(text.encode(), files, **options)
        variant, texts = spec.variants[0], {path: document.text for path, document in spec.documents.items()}
        found = edits(spec, variant, [change(variant) for change in changes])
        for edit in sorted(found, key=lambda edit: (edit.span.start, edit.span.end), reverse=True):
            old = texts[edit.span.file]
            texts[edit.span.file] = old[: edit.span.start] + edit.text + old[edit.span.end :]
        return texts if files else texts["Dockerfile"]

    return apply


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        (
            "RUN pip install torch==1.12.1 && ls",
            [pin("torch", "torch==1.12.1+cu113"), source("extra-index", INDEX), pin("", "numpy<2")],
            f'RUN pip install torch==1.12.1+cu113 "numpy<2" --extra-index-url {INDEX} && ls',
        ),
        ("RUN pip install numpy", [pin("numpy", "numpy<2")], 'RUN pip install "numpy<2"'),
        ("RUN pip install 'a>1'", [pin("", "numpy<2")], "RUN pip install 'a>1' 'numpy<2'"),
        ('RUN sh -c "pip install a"', [pin("a", "a<2")], "RUN sh -c \"pip install 'a<2'\""),
        ('RUN ["pip", "install", "a", "b"]', [pin("a", None), pin("", "c<2")], 'RUN ["pip", "install", "b", "c<2"]'),
        ("RUN pip install torch>=1.7 a", [pin("torch", "torch==2.1.0")], "RUN pip install torch==2.1.0 a"),
        ('RUN pip install jax["cuda"]==1', [pin("jax", "jax[cuda12]==2")], "RUN pip install jax[cuda12]==2"),
        ("RUN pip install \\\n  a \\\n  b", [pin("", "c")], "RUN pip install \\\n  a \\\n  b \\\n  c"),
        ("RUN pip install a \\\n  b \\\n  # c\n  c", [pin("b", None), pin("c", None)], "RUN pip install a"),
        ("RUN pip install a\nRUN pip install b", [pin("a", None)], "RUN pip install b"),
        ("RUN pip install a && ls", [pin("a", None)], "RUN true && ls"),
        ("RUN pip install -i old a", [source("", None, replaces=True)], "RUN pip install a"),
        (
            "RUN pip install a --index-url=old",
            [source("index", "new", replaces=True)],
            "RUN pip install a --index-url=new",
        ),
        ("RUN pip install a -f old", [source("index", "new", replaces=True)], "RUN pip install a --index-url new"),
        (
            "ENV PIP_INDEX_URL=old\nRUN pip install a",
            [source("index", INDEX, replaces=True)],
            f"ENV PIP_INDEX_URL={INDEX}\nRUN pip install a",
        ),
        (
            "RUN uv pip install torch --torch-backend=auto",
            [source("extra-index", INDEX)],
            "RUN uv pip install torch --torch-backend=cu113",
        ),
        (
            "ARG V=1.12.0\nRUN pip install torch==$V",
            [pin("torch", "torch==1.12.1+cu113")],
            "ARG V=1.12.1\nRUN pip install torch==$V+cu113",
        ),
        (
            'ARG V=1.12.0 CU=cu102\nRUN pip install "torch==${V}+${CU}" torchaudio==$V',
            [pin("torch", "torch==2.1.0+cu118"), pin("torchaudio", "torchaudio==2.1.0")],
            'ARG V=2.1.0 CU=cu118\nRUN pip install "torch==${V}+${CU}" torchaudio==$V',
        ),
        (
            'ENV ALL="a b==1 c"\nRUN pip install $ALL',
            [pin("b", "b<2"), pin("c", None)],
            'ENV ALL="a b<2 "\nRUN pip install $ALL',
        ),
        (
            "RUN conda install pytorch=1.12.1 cpuonly -c conda-forge",
            [conda("pytorch", "pytorch=1.12.1=*cuda11.3*"), conda("cpuonly", None), source("channel", "pytorch")],
            'RUN conda install "pytorch=1.12.1=*cuda11.3*" -c pytorch -c conda-forge',
        ),
        (
            "RUN conda create -n app python=3.9 pytorch",
            [pin("pytorch", "torch==2.7.1"), source("extra-index", INDEX), setting("python", "3.11")],
            "RUN conda create -n app python=3.11 && conda run -n app python -m pip install torch==2.7.1 "
            f"--extra-index-url {INDEX}",
        ),
        ("RUN conda install -y pytorch", [pin("pytorch", "torch")], "RUN python -m pip install torch"),
        ("RUN conda install a", [setting("python", "3.11")], "RUN conda install a python=3.11"),
        (
            "RUN uv venv -p 3.8.5 && uv pip install a",
            [setting("python", "3.11")],
            "RUN uv venv -p 3.11 && uv pip install a",
        ),
        (
            "RUN pip install torch\n# Slow.\nRUN pip install flash-attn",
            [setting("variable", "8.0 9.0+PTX", "ARCHS")],
            'RUN pip install torch\nENV ARCHS="8.0 9.0+PTX"\n# Slow.\nRUN pip install flash-attn',
        ),
        (
            "ENV ARCHS 7.0\nRUN ARCHS=7.5 pip install flash-attn",
            [setting("variable", "8.0;9.0", "ARCHS")],
            'ENV ARCHS "8.0;9.0"\nRUN ARCHS="8.0;9.0" pip install flash-attn',
        ),
        ("ENV P=/a:/b:$P", [setting("variable", "/b:${P}", "P")], "ENV P=/b:${P}"),
        ("RUN pip install a", [setting("variable", "1", "A")], "ENV A=1\nRUN pip install a"),
        (
            "COPY <<EOF r.txt\ntorch\nEOF\nRUN pip install -r r.txt",
            [source("extra-index", INDEX), pin("", "numpy<2")],
            f"COPY <<EOF r.txt\n--extra-index-url {INDEX}\ntorch\nnumpy<2\nEOF\nRUN pip install -r r.txt",
        ),
    ],
)
def test_commands(fixed, before, changes, after):
    assert fixed(f"FROM python:3.9\n{before}\n", *changes) == f"FROM python:3.9\n{after}\n"


CUDA = "nvidia/cuda:12.4.1-cudnn-runtime-ubuntu22.04"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("FROM nvidia/cuda:11.1-runtime@sha256:00 AS a", f"FROM {CUDA} AS a"),
        ("ARG B=nvidia/cuda:10.2\nFROM $B", f"ARG B={CUDA}\nFROM $B"),
        (
            "ARG V=11.1 OS=ubuntu18.04\nFROM nvidia/cuda:${V}-cudnn8-runtime-$OS",
            "ARG V=12.4.1 OS=ubuntu22.04\nFROM nvidia/cuda:${V}-cudnn-runtime-$OS",
        ),
        (
            "ARG A=11 B=8\nFROM nvidia/cuda:$A.$B.1-cudnn-runtime-ubuntu${U:-20.04}",
            "ARG A=12 B=4\nFROM nvidia/cuda:$A.$B.1-cudnn-runtime-ubuntu${U:-22.04}",
        ),
        (
            "ARG V=12.8.1\nFROM nvidia/cuda:$V-devel-ubuntu22.04\nFROM nvidia/cuda:$V-cudnn-runtime-ubuntu22.04",
            "ARG V=12.4.1\nFROM nvidia/cuda:$V-devel-ubuntu22.04\nFROM nvidia/cuda:$V-cudnn-runtime-ubuntu22.04",
        ),
    ],
)
def test_images(fixed, before, after):
    assert fixed(before, setting("image", CUDA)) == after


def test_python_moves_with_its_image(fixed):
    text = "ARG PY=3.7\nFROM python:${PY}-slim-buster\nRUN pip install a\n"
    assert fixed(text, setting("python", "3.12")) == "ARG PY=3.12\nFROM python:${PY}-slim\nRUN pip install a\n"


@pytest.mark.parametrize(
    ("text", "changes", "cause"),
    [
        ("ARG GIVEN\nRUN pip install torch==$GIVEN", [pin("torch", "torch==2")], "GIVEN comes from --build-arg"),
        ("ARG V=1\nRUN pip install a==$V\nRUN pip install b==$V", [pin("a", "a==2")], "V is also used on line 4"),
        ("ARG V=1\nRUN pip install a==$V b==$V", [pin("a", "a==2"), pin("b", "b==3")], "two things at once"),
        ("ARG V=1.1\nRUN pip install a==1+cu${V/./}", [pin("a", "a==1+cu12")], "computed from V"),
        ("RUN pip install a", [conda("", "cudatoolkit")], "pip cannot use the conda package"),
        ("FROM ubuntu:20.04\nRUN pip3 install --user a", [setting("python", "3.11")], "Python from the system"),
    ],
)
def test_what_cannot_be_said(fixed, text, changes, cause):
    with pytest.raises(NotEditable, match=cause):
        fixed(f"FROM python:3.9\n{text}\n", *changes, build_args={"GIVEN": "1"})


def test_python_moves_in_every_stage_that_the_environment_passes(fixed):
    text = (
        "FROM python:3.8 AS builder\nRUN pip install torch\nFROM python:3.8-slim AS lint\nFROM python:3.8-slim\n"
        "COPY --from=builder /usr/local/lib/python3.8/site-packages /usr/local/lib/python3.8/site-packages\n"
    )
    assert fixed(text, setting("python", "3.10")) == text.replace("3.8", "3.10").replace("10-slim AS", "8-slim AS")


@pytest.mark.parametrize("version", ["3.8", "$V"])
def test_python_from_apt_moves_where_apt_has_the_version(fixed, build, version):
    text = (
        f"FROM ubuntu:20.04\n{'ARG V=3.8' * (version == '$V')}\nRUN add-apt-repository ppa:deadsnakes/ppa\n"
        f"RUN apt install python{version} python{version}-dev\nRUN python{version} -m pip install torch\n"
    )
    assert fixed(text, setting("python", "3.11")) == text.replace("3.8", "3.11")


def test_uv_fetches_a_python_that_apt_lacks(fixed, build):
    text = (
        "FROM ubuntu:20.04\nRUN apt install python3.8 python3-pip\nRUN python3.8 -m pip install a && pip3 install b\n"
    )
    after = fixed(text, setting("python", "3.11"))
    assert "apt install python3.8 python3-pip\nRUN python3.11 -m pip" in after
    variant = build(after.encode()).variants[0]
    assert (variant.python.value, [step.python for step in variant.steps[1:]]) == ("==3.11.*", ["3.11", "3"])


@pytest.mark.parametrize(
    ("command", "after"),
    [
        ("pip3 install --no-cache-dir a b", "pip3 install --no-cache-dir a && pip3 install --no-cache-dir {} b==2"),
        ("uv pip install --system a b", "uv pip install --system a && uv pip install --system {} b==2"),
    ],
)
def test_a_package_moves_to_a_later_command(fixed, command, after):
    def later(variant):
        return replace(pin("b", "b==2")(variant), later=True)

    expected = after.format("--no-build-isolation")
    assert fixed(f"FROM python:3.9\nRUN {command}\n", later) == f"FROM python:3.9\nRUN {expected}\n"


def test_a_heredocs_variable_is_edited_where_it_is_set(fixed):
    text = "FROM python:3.9\nARG V=1.0\nCOPY <<EOF /r.txt\ntorch==$V\nEOF\nRUN pip install -r /r.txt\n"
    assert fixed(text, pin("torch", "torch==2.1")) == text.replace("1.0", "2.1")


def test_condas_variable_comes_before_conda(fixed):
    text = "FROM condaforge/miniforge3\nRUN pip install a\nRUN conda install b\n"
    after = fixed(text, setting("variable", "12.6", "CONDA_OVERRIDE_CUDA"))
    assert after == text.replace("RUN conda", "ENV CONDA_OVERRIDE_CUDA=12.6\nRUN conda")


def test_a_shared_tag_must_exist_for_every_stage(fixed):
    text = "ARG V=12.1.1\nFROM nvidia/cuda:$V-cudnn8-devel-ubuntu22.04\nFROM nvidia/cuda:$V-base-ubuntu22.04\n"
    with pytest.raises(NotEditable, match="also used on line 2"):
        fixed(text, setting("image", "nvidia/cuda:12.4.1-base-ubuntu22.04"))


def test_changes_go_to_the_file_that_holds_the_package(fixed):
    text = "FROM python:3.9\nCOPY . .\nRUN pip install tqdm -r a.txt -r b.txt\n"
    changes = pin("torch", "torch==1.12.1+cu113"), source("extra-index", INDEX), pin("", "numpy<2")
    assert fixed(text, *changes, files={"a.txt": "black\n", "b.txt": "torch\n"}) == {
        "Dockerfile": text,
        "a.txt": "black\n",
        "b.txt": f"--extra-index-url {INDEX}\ntorch==1.12.1+cu113\nnumpy<2\n",
    }


def test_an_environment_file_takes_channels_and_python(fixed):
    files = {"e.yml": "channels:\n  - conda-forge\ndependencies:\n  - python=3.7\n"}
    text = "FROM continuumio/miniconda3\nCOPY . .\nRUN conda env create -n a -f e.yml\n"
    result = fixed(text, source("channel", "pytorch"), setting("python", "3.9"), files=files)
    assert result == {
        "Dockerfile": text,
        "e.yml": "channels:\n  - pytorch\n  - conda-forge\ndependencies:\n  - python=3.9\n",
    }


def test_pip_gets_its_index_on_the_command_line_and_the_project_its_pin(fixed):
    files = {"pyproject.toml": '[project]\nname = "a"\ndependencies = ["torch"]\n'}
    text = "FROM python:3.9\nCOPY . .\nRUN pip install .\n"
    result = fixed(text, pin("torch", "torch==1.12.1+cu113"), source("extra-index", INDEX), files=files)
    assert result["Dockerfile"].endswith(f"pip install . --extra-index-url {INDEX}\n")
    assert '["torch==1.12.1+cu113"]' in result["pyproject.toml"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("python3 setup.py install", 'python3 -m pip install "numpy<2" && python3 setup.py install'),
        ("A=1 python setup.py develop", 'A=1 python setup.py develop && python -m pip install "numpy<2"'),
    ],
)
def test_a_setup_script_takes_no_packages_so_pip_is_run_beside_it(fixed, before, after):
    head = "FROM python:3.9\nCOPY . .\nRUN "
    assert fixed(head + before, pin("", "numpy<2"), files={"setup.py": ""})["Dockerfile"] == head + after


def test_system_packages(fixed):
    def newer(variant):
        old = variant.steps[0].pins[0]
        return PinChange(0, old, old._replace(constraint="==8.9"), "why")

    def compiler(variant):
        return PinChange(0, None, Pin("g++-11", "apt"), "why")

    assert fixed("FROM a\nRUN apt install libcudnn8", newer, compiler) == "FROM a\nRUN apt install libcudnn8=8.9 g++-11"
