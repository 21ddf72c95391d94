"""Docker's own rules: instructions, variables, stages and the build context."""

import time

import pytest

from envsolve.model.errors import InputError


def pins(spec, variant=0):
    return [str(pin) for step in spec.variants[variant].steps if step.installer != "apt" for pin in step.pins]


def shown(spec, span):
    return spec.documents[span.file].text[span.start : span.end]


def test_continuations_with_comments_blank_lines_and_trailing_spaces(build):
    spec = build("FROM python:3.9\nRUN pip install \\ \t\n  # naïve && x\n\n  torch==\\\n1.9.0 \\\n  'numpy<2'\n")
    assert pins(spec) == ["torch==1.9.0", "numpy<2"]
    last = spec.variants[0].steps[0].pins[1].span
    assert (shown(spec, last), last.line, spec.gaps) == ("numpy<2", 7, ())


def test_backtick_as_the_escape_character(build):
    assert pins(build("# escape=`\nFROM python:3.9\nRUN pip install `\n  torch\n")) == ["torch"]


@pytest.mark.parametrize("line", ['RUN echo $((1<<N)) "<<X"', "ARG U=<<name>>", "RUN cut -d. -f1 <<< $V"])
def test_angle_brackets_that_start_no_heredoc(build, line):
    assert pins(build(f"FROM python:3.9\n{line}\nRUN pip install torch\n")) == ["torch"]


def test_arguments_are_scoped_and_overridden(build):
    text = """
        ARG CUDA=11.8.0 TORCH=2.0.1
        FROM nvidia/cuda:${CUDA}-devel-${OS:-ubuntu22.04}
        ARG CUDA
        ARG SHORT=${CUDA%.*}
        RUN pip install torch==${TORCH:-2.1.0}+cu${SHORT//./}
    """
    spec = build(text)
    assert (spec.variants[0].image.value, pins(spec)) == (
        "nvidia/cuda:11.8.0-devel-ubuntu22.04",
        ["torch==2.1.0+cu118"],
    )
    assert pins(build(text, build_args={"CUDA": "12.1.1", "TORCH": "9"})) == ["torch==2.1.0+cu121"]


def test_an_image_named_by_one_argument_is_placed_at_its_default(build):
    spec = build("ARG BASE=python:3.9\nFROM ${BASE}\n")
    assert (shown(spec, spec.variants[0].image.span), spec.variants[0].image.span.line) == ("python:3.9", 1)


def test_an_argument_without_a_value_in_from(build):
    assert "--build-arg" in build("ARG CUDA\nFROM nvidia/cuda:${CUDA}-devel\n").gaps[0].reason


def test_variables_for_each_step_and_for_the_program(build):
    spec = build("""
        FROM nvidia/cuda:12.1.1-devel-ubuntu22.04
        ENV LD_LIBRARY_PATH /opt/lib:$LD_LIBRARY_PATH
        ENV A="1 2" B=$A
        ARG A=3 C=4
        RUN export D=5; LOCAL=6; E=7 pip install one && conda install cuda=$CUDA_VERSION
        ENV A=8
    """)
    first, second = spec.variants[0].steps
    path = "/opt/lib:${LD_LIBRARY_PATH}"
    assert first.variables == {"LD_LIBRARY_PATH": path, "A": "1 2", "B": "${A}", "C": "4", "D": "5", "E": "7"}
    assert "E" not in second.variables
    assert str(second.pins[0]) == "cuda=12.1.1"
    final = spec.variants[0].variables
    assert (set(final), shown(spec, final["A"].span)) == ({"LD_LIBRARY_PATH", "A", "B"}, "8")


STAGES = """
    FROM python:3.9 as Base
    RUN pip install numpy
    FROM base AS cpu
    RUN pip install jax
    FROM node AS assets
    RUN ./install.sh
    FROM base AS gpu-amd64
    RUN pip install torch
    FROM gpu-${TARGETARCH}
    COPY --from=assets /site /site
"""


def test_stages_inherit_and_unused_ones_are_optional(build):
    spec = build(STAGES)
    assert [(variant.name, variant.optional) for variant in spec.variants] == [("stage 4", False), ("cpu", True)]
    assert (pins(spec), pins(spec, 1), spec.gaps) == (["numpy", "torch"], ["numpy", "jax"], ())
    assert spec.variants[0].image.value == "python:3.9"


def test_a_stage_can_be_chosen(build):
    assert [variant.name for variant in build(STAGES, stage="CPU").variants] == ["cpu"]
    with pytest.raises(InputError, match="no stage `tpu`; the stages are base, cpu"):
        build(STAGES, stage="tpu")


@pytest.mark.parametrize(
    ("install", "copy"),
    [
        ("python -m venv /opt/venv && /opt/venv/bin/pip install torch", "/opt/venv /venv"),
        ("python -m venv /app/.venv && . /app/.venv/bin/activate && pip install torch", "/app /app"),
        ("pip install torch", "/usr/local/lib/python3.9/site-packages/ /usr/local/lib/python3.9/site-packages/"),
        ("pip install --user torch", "/root/.local /root/.local"),
        ("pip install --prefix=/install torch", "/install /usr/local"),
        ("conda create -n app && conda run -n app pip install torch", "/opt/conda/envs/app /opt/conda/envs/app"),
        ("conda create -n app && conda run -n app pip install torch", "/opt/conda /opt/conda"),
    ],
)
def test_copying_an_environment_carries_its_steps(build, install, copy):
    spec = build(f"FROM python:3.9 AS builder\nRUN {install}\nFROM ubuntu:22.04\nCOPY --from=builder {copy}\n")
    (variant,) = spec.variants
    assert (variant.image.value, pins(spec), variant.steps[0].options) == ("ubuntu:22.04", ["torch"], {"copied"})


def test_a_builder_that_compiles_is_judged_where_it_compiles(build):
    text = """
        FROM nvidia/cuda:12.1.1-devel-ubuntu22.04 AS builder
        COPY . /src
        RUN python3 -m venv /venv && /venv/bin/pip install /src
        FROM nvidia/cuda:12.1.1-runtime-ubuntu22.04
        COPY --from=builder /venv /venv
    """
    variants = build(text, {"setup.py": "CUDAExtension('x')"}).variants
    assert [variant.steps[0].pins[0].compiles for variant in variants] == [False, True]


@pytest.mark.parametrize(
    "lines",
    [
        "COPY deps/gpu.txt /tmp\nRUN cd /tmp && pip install -r gpu.txt",
        "WORKDIR /a\nWORKDIR b\nCOPY . .\nRUN pip install -r /a/b/deps/gpu.txt",
        "COPY --chown=1 deps/gpu.txt ./requirements.txt\nRUN pip install -qr requirements.txt",
        'COPY ["deps/*.txt", "/r/"]\nRUN pip install --requirement=/r/gpu.txt',
        "RUN --mount=type=bind,source=deps,target=/d pip install -r /d/gpu.txt",
        "ADD deps /x\nRUN cp /x/gpu.txt ~/ && pip install -r $HOME/gpu.txt",
        "COPY deps /x\nFROM python:3.9\nCOPY --from=0 /x /y\nRUN pip install -r /y/gpu.txt",
        "COPY other.txt r.txt\nCOPY deps/gpu.txt r.txt\nRUN pip install -r r.txt",
    ],
)
@pytest.mark.parametrize("name", ["Dockerfile", "docker/gpu/Dockerfile"])
def test_files_are_followed_into_the_context(build, lines, name):
    files = {"deps/gpu.txt": "-r base.txt\ntorch==2.1.0\n", "deps/base.txt": "numpy\n", "other.txt": "jax\n"}
    spec = build(f"FROM python:3.9\n{lines}\n", files, name)
    assert (pins(spec), spec.gaps) == (["numpy", "torch==2.1.0"], ())
    assert set(spec.documents) == {name, "deps/gpu.txt", "deps/base.txt"}


@pytest.mark.parametrize(
    ("lines", "kind", "reason"),
    [
        ("RUN pip install -r r.txt", "not-followed", "does not come from the build context"),
        ("RUN --mount=target=/m true\nRUN pip install -r /m/r.txt", "not-followed", "does not come from"),
        ("COPY gone.txt .\nRUN pip install -r gone.txt", "not-judged", "gone.txt is not in the build context"),
        ("COPY . .\nRUN git clone https://git.example/a.git && pip install -r a/r.txt", "not-followed", "cloned"),
        ("COPY . .\nRUN sed -i /torch/d r.txt && pip install -r r.txt", "not-followed", "changed by an earlier"),
        ("COPY . .\nRUN uv export -o r.txt && pip install -r r.txt", "not-followed", "written or changed"),
    ],
)
def test_files_that_cannot_be_had(build, lines, kind, reason):
    spec = build(f"FROM python:3.9\n{lines}\n", {"r.txt": "torch\n"})
    (gap,) = spec.gaps
    assert (pins(spec), gap.kind) == ([], kind)
    assert reason in gap.reason


def test_nothing_outside_the_context_is_read(build, tmp_path):
    (tmp_path / "outside.txt").write_text("torch\n")
    (tmp_path / "repository" / "link.txt").symlink_to(tmp_path / "outside.txt")
    for source in ("../outside.txt", "link.txt"):
        assert pins(build(f"FROM python:3.9\nCOPY {source} r.txt\nRUN pip install -r r.txt\n")) == []
    with pytest.raises(InputError, match=r"r.txt:1: .*outside this directory"):
        build("FROM python:3.9\nCOPY . .\nRUN pip install -r r.txt\n", {"r.txt": "-r ../outside.txt\n"})


def test_a_directory_that_holds_every_copied_file_is_the_context(build):
    files = {"r.txt": "jax\n", "tool/setup.py": "", "app/r.txt": "torch\n"}
    text = "FROM python:3.9\nCOPY r.txt .\nRUN --mount=target=/c pip install -r r.txt /c/tool\n"
    assert pins(build(text, files, "app/Dockerfile")) == ["torch"]


def test_a_named_context(build):
    text, files = "FROM python:3.9\nCOPY . .\nRUN pip install -r r.txt\n", {"r.txt": "jax\n", "app/r.txt": "torch\n"}
    assert pins(build(text, files, build_context="app")) == ["torch"]
    with pytest.raises(InputError, match="not a directory"):
        build(text, build_context="nowhere")


@pytest.mark.parametrize(
    "lines",
    [
        "RUN <<EOF\nset -e\n# a comment\npip install \\\n  torch==2.1.0\nEOF",
        "RUN bash -ex <<-'END'\n\tpip install torch==2.1.0\n\tEND",
        "COPY <<EOF /r.txt\ntorch==2.1.0\nEOF\nRUN pip install -r /r.txt",
        "RUN cat > r.txt <<EOF && pip install -r r.txt\ntorch==2.1.0\nEOF",
        "RUN cat <<EOF > r.txt\ntorch==2.1.0\nEOF\nRUN pip install -r r.txt",
        "COPY <<EOF e.yml\nname: a\ndependencies:\n  - pip:\n    - torch==2.1.0\nEOF\nRUN conda env create -f e.yml",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_heredocs(build, lines, newline):
    spec = build(f"FROM python:3.9\n{lines}\n".replace("\n", newline).encode())
    (pin,) = spec.variants[0].steps[0].pins
    assert (shown(spec, pin.span), spec.gaps) == ("torch==2.1.0", ())


def test_a_stray_line_costs_a_warning_not_the_file(build):
    spec = build("FROM python:3.9\nRUN pip install numpy\n  torch==2.1.0\nRUN pip install jax\n")
    assert pins(spec) == ["numpy", "jax"]
    assert [(gap.kind, shown(spec, gap.span)) for gap in spec.gaps] == [("unreadable", "torch==2.1.0")]


BROKEN = {
    "no FROM": "RUN pip install torch\n",
    "never closed": "FROM a\nRUN <<EOF\npip install torch\n",
    "nested too deeply": "FROM a\nRUN " + "( " * 5000 + "a" + " )" * 5000,
    "limit of 512 KiB": "FROM a\n" + "#" * 2**19,
    "doubling variables": "FROM a\nENV A=x\n" + "ENV A=$A$A\n" * 60,
    "endless stages": "FROM a\n" * 50_000,
    "nested loops": "FROM a\nRUN " + "for a in 1 2 3 4 5 6 7 8; do " * 12 + "b" + "; done" * 12,
    "a long pipeline": "FROM a\nRUN " + "a | " * 100_000 + "b",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_broken_and_endless_files_are_refused_at_once(build, cause):
    start = time.process_time()
    with pytest.raises(InputError, match=rf"^Dockerfile.*({cause}|expands to more than)"):
        build(BROKEN[cause])
    assert time.process_time() - start < 4
