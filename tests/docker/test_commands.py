"""What the commands of a RUN install."""

import pytest

INDEX = "https://wheels.example/whl/cu118"


@pytest.fixture
def run(build):
    def read(script, files=None, image="python:3.9"):
        return build(f"FROM {image}\nCOPY . .\nRUN {script}\n", files)

    return read


def pins(spec):
    return [str(pin) for step in spec.variants[0].steps if step.installer != "apt" for pin in step.pins]


def sources(spec):
    return [(source.kind, source.address) for source in spec.variants[0].steps[-1].sources]


@pytest.mark.parametrize(
    "script",
    [
        "pip --no-cache-dir --timeout 60 install torch",
        "/usr/bin/python3 -u -mpip install --trusted-host a.example torch",
        "sudo -H env A=1 pip3 install torch >/dev/null 2>&1",
        "pip install 2>&1 torch | tee log",
        '["pip", "install", "torch"]',
        '["bash", "-lc", "pip install torch"]',
        'bash -c "pip install \\"torch\\""',
        'PIP="python -m pip install" && $PIP torch $NOTHING_MUCH',
        "uv -q pip install --system -p 3.9 torch",
        "for name in torch; do pip install $name; done",
        "pip install torch || pip install jax",
        "pip show torch || pip install torch",
        'GPU=1; if [ -z "$GPU" ]; then pip install jax; elif [[ $GPU == 1 && a != b ]]; then pip install torch; fi',
        "case $(uname -m) in aarch64|arm64) pip install jax;; *) pip install torch;; esac",
        "[ -f absent.txt ] && pip install jax; test -n x && { pip install torch; }",
        "echo pip install jax && pip download jax && pip install --dry-run jax && pip install torch # jax",
    ],
)
def test_ways_to_install_one_package(run, script):
    assert pins(run(script)) == ["torch"]


@pytest.mark.parametrize(
    ("script", "python"),
    [
        ("python3.10 -m pip install a", "3.10"),
        ("pip2 install a", "2"),
        ("apt install python3.11 python3-pip && pip3 install a", "3.10"),
        ("apt install python3.11 && ln -sf $(which python3.11) /usr/bin/python3 && pip3 install a", "3.11"),
        ("apt install python3.11 && ln -sf $SOMEWHERE /usr/bin/python3 && pip3 install a", "3"),
        ("pip install a", ""),
        ("ln -sf /usr/bin/python3.11 /usr/bin/python3 && pip install a", "3.11"),
        ("update-alternatives --install /usr/bin/python python /usr/bin/python3.7 1 && python -m pip install a", "3.7"),
        ("curl https://pip.example/get-pip.py | python3.12 && pip install a", "3.12"),
    ],
)
def test_the_interpreter(run, script, python):
    assert run(script, image="ubuntu:22.04").variants[0].steps[-1].python == python


@pytest.mark.parametrize(
    ("script", "constraint"),
    [
        ("uv venv --python 3.8 && uv pip install a", "==3.8.*"),
        ("python3.11 -m venv /v && /v/bin/pip install a", "==3.11.*"),
        ("bash Miniconda3-py37_4.12.0-Linux-x86_64.sh -b && conda install a", "==3.7.*"),
        (
            "curl -o m.sh https://a.example/23.3.1-1/Miniforge3-Linux.sh && sh m.sh -p /c && /c/bin/pip install a",
            "==3.10.*",
        ),
    ],
)
def test_an_environment_states_its_python(run, script, constraint):
    spec = run(script, image="ubuntu:22.04")
    assert (spec.variants[0].python.value, pins(spec)) == (constraint, ["a"])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"pip install a -i https://one.example --index-url={INDEX}", [("index", INDEX)]),
        (f"PIP_EXTRA_INDEX_URL='{INDEX} b' pip install a", [("extra-index", INDEX), ("extra-index", "b")]),
        (f"pip config set global.index-url {INDEX} && pip install a", [("index", INDEX)]),
        (f"export PIP_INDEX_URL={INDEX} UV_INDEX=pt={INDEX}; uv pip install a", [("extra-index", INDEX)]),
        ("pip install --no-index -f/wheels a", [("find-links", "/wheels"), ("no-index", "")]),
        (
            "conda config --add channels b --append channels c && conda config --add channels d; conda install -yc e a",
            [("channel", name) for name in "edbc"],
        ),
        ("micromamba install a", [("channel", "conda-forge"), ("channel", "nodefaults")]),
    ],
)
def test_sources(run, script, expected):
    assert sources(run(script)) == expected


def test_options_and_uninstalls(run):
    steps = (
        run("pip install -U --pre a && pip uninstall -y a && uv pip install --torch-backend=auto b").variants[0].steps
    )
    assert [step.options for step in steps] == [{"upgrade", "pre"}, {"uninstall"}, {"torch-backend=cpu"}]


def test_an_unquoted_range_is_a_redirect(run):
    spec = run("true && pip install torch>=1.7 tqdm numpy<2 && pip install psycopg2>=2")
    assert pins(spec) == ["torch", "tqdm", "numpy", "psycopg2"]
    text = spec.documents["Dockerfile"].text
    assert [text[gap.span.start : gap.span.end] for gap in spec.gaps] == ["torch>=1.7", "numpy<2", "psycopg2>=2"]
    assert all(gap.kind == "unreadable" and "redirect" in gap.reason for gap in spec.gaps)


def test_system_packages(run):
    script = (
        "apt-get -o A=1 install -y python3-pip libcudnn8=8.9.0.131-1+cuda12.1 && sh cuda_11.8.0_520.61.05_linux.run"
    )
    found = [str(pin) for step in run(script).variants[0].steps for pin in step.pins]
    assert found == ["python3-pip", "libcudnn8==8.9.0.131-1+cuda12.1", "cuda-toolkit-11-8"]


ENVIRONMENT = "name: app\nchannels: [pytorch]\ndependencies:\n  - pytorch=1.12\n  - pip:\n    - timm\n"


@pytest.mark.parametrize(
    "activation",
    [
        "RUN source activate app && pip install tqdm",
        "RUN conda run --no-capture-output -n app pip install tqdm",
        "RUN /opt/conda/envs/app/bin/pip install tqdm",
        "ENV PATH=/opt/conda/envs/app/bin:$PATH\nRUN pip install tqdm",
        'SHELL ["conda", "run", "-n", "app", "/bin/bash", "-c"]\nRUN pip install tqdm',
        'RUN echo "conda activate app" >> ~/.bashrc\nSHELL ["bash", "--login", "-c"]\nRUN pip install tqdm',
    ],
)
def test_a_new_conda_environment_starts_afresh(run, activation):
    script = f"pip install black && conda env create\n{activation}"
    assert pins(run(script, {"environment.yml": ENVIRONMENT})) == ["pytorch=1.12", "timm", "tqdm"]


def test_the_images_packages_are_left_behind_by_a_new_environment(run):
    image, files = "pytorch/pytorch:2.1.0-cuda12.1-cudnn8-runtime", {"e.yml": ENVIRONMENT}
    first = run("mamba env create -f=e.yml", files, image).variants[0].steps[0]
    assert (first.options, first.pins[0].name) == ({"uninstall"}, "torch")
    assert pins(run("mamba env update -n base -f e.yml", files, image)) == ["pytorch=1.12", "timm"]
    assert pins(run("python -m venv --system-site-packages v && v/bin/pip install a", image=image)) == ["a"]


def test_index_variables_reach_the_installers_that_a_file_drives(run):
    files = {"environment.yml": ENVIRONMENT, "pyproject.toml": PROJECT}
    for script in (f"PIP_EXTRA_INDEX_URL={INDEX} conda env create", f"UV_INDEX={INDEX} uv sync"):
        assert sources(run(script, files)) == [("extra-index", INDEX)]


def test_each_environment_with_gpu_packages_is_a_variant(run):
    spec = run("conda create -n a pytorch && conda create -n b black && conda create -n c --file l", {"l": "cupy=12\n"})
    assert [(v.name, str(v.steps[0].pins[0])) for v in spec.variants] == [("", "cupy=12"), ("a", "pytorch")]


PROJECT = """
    [project]
    name = "demo"
    version = "1"
    dependencies = ["numpy"]
    optional-dependencies = { gpu = ["torch==2.1.0"], docs = ["sphinx"] }
"""


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("uv sync", {"numpy"}),
        ("uv sync --extra gpu --extra=docs", {"numpy", "torch==2.1.0", "sphinx"}),
        ("uv sync --all-extras && uv add jax", {"numpy", "torch==2.1.0", "sphinx", "jax"}),
        ("poetry install -E gpu", {"numpy", "torch==2.1.0"}),
        ("uv pip install --system -r pyproject.toml --extra gpu", {"numpy", "torch==2.1.0"}),
        ("pip install -e '.[gpu]'", {"demo[gpu]", "numpy", "torch==2.1.0"}),
        ("pip install --no-deps .", {"demo"}),
    ],
)
def test_projects(run, script, expected):
    assert set(pins(run(script, {"pyproject.toml": PROJECT}))) == expected


def test_the_manifest_settles_a_lock_with_rival_sources(run):
    package = '[[package]]\nname = "torch"\nversion = "2.1.0+{0}"\npython-versions = "*"\ngroups = ["main"]\n'
    package += 'source = {{ type = "legacy", url = "https://wheels.example/whl/{0}" }}\n'
    files = {"pyproject.toml": PROJECT, "poetry.lock": package.format("cpu") + package.format("cu118")}
    assert set(pins(run("poetry install -E gpu", files))) == {"numpy", "torch==2.1.0"}


def test_a_lock_comes_before_its_manifest(run):
    lock = 'version = 1\n[[package]]\nname = "torch"\nversion = "2.2.0"\nsource = { registry = "https://a.example" }\n'
    spec = run("uv sync --frozen", {"pyproject.toml": PROJECT, "uv.lock": lock})
    assert (pins(spec), spec.variants[0].steps[0].resolved) == (["torch==2.2.0"], True)


@pytest.mark.parametrize(
    ("script", "name", "url", "compiles"),
    [
        ("pip install ./ops", "fast-ops", "ops", True),
        ("cd ops && python setup.py build_ext --inplace", "fast-ops", "ops", True),
        (
            "git clone -b v1 https://a.example/b/apex.git && pip install ./apex",
            "apex",
            "git+https://a.example/b/apex.git@v1",
            False,
        ),
        (
            "git clone https://a.example/apex /e && python /e/setup.py install --cuda_ext",
            "apex",
            "git+https://a.example/apex",
            True,
        ),
    ],
)
def test_projects_built_from_source(run, script, name, url, compiles):
    (pin,) = run(script, {"ops/setup.py": "setup(name='fast_ops', ext=CUDAExtension())"}).variants[0].steps[0].pins
    assert (pin.name, pin.url, pin.compiles) == (name, url, compiles)


@pytest.mark.parametrize(
    ("script", "noted"),
    [
        ("./deps.sh", False),
        ("bash /elsewhere/install.sh", True),
        ("bash chown.sh", False),
        ("curl -L https://a.example/install-cuda.sh | bash", True),
        ("curl -LsSf https://a.example/uv/install.sh | sh", False),
        ("cd /elsewhere && ./configure && make install", False),
        ("pip install $(cat list)", True),
        ("pip install /wheels/*.whl", True),
        ("cat list | xargs -n1 pip install", True),
        ('if [ "$FROM_THE_IMAGE" = 1 ]; then pip install a; fi', True),
        ("apt-get install linux-headers-$(uname -r)", False),
        ("dpkg -i cuda-keyring_1.1_all.deb", False),
        ("dpkg -i libcudnn8_8.9_amd64.deb", True),
    ],
)
def test_only_what_may_install_is_noted(run, script, noted):
    spec = run(script, {"deps.sh": "pip install torch\n", "chown.sh": "chown 1 /\n", "Makefile": "a:\n\tpip install b"})
    assert [(gap.kind, gap.span.line) for gap in spec.gaps] == [("not-followed", 3)] * noted


def test_credentials_stay_out_of_reasons(run):
    (gap,) = run("pip install -r https://me:secret@files.example/r.txt").gaps
    assert "files.example" in gap.reason
    assert "secret" not in gap.reason


def test_the_projects_scripts_functions_and_make_targets_are_followed(run):
    files = {
        "tools/deps.sh": 'cd "$(dirname "$0")"\nget() { pip install "$@"; }\nget torch==$1 -r r.txt\nsh deps.sh\n',
        "tools/r.txt": "tqdm\n",
        "Makefile": "PIP ?= pip\nV := 2\nall: first\n\t@$(PIP) install \\\n\t  b==$(V)\nfirst: all\n\tpip install a\n",
    }
    spec = run("bash tools/deps.sh 2.1 && make V=3", files)
    assert (pins(spec), spec.gaps) == (["torch==2.1", "tqdm", "a", "b==3"], ())
    span = spec.variants[0].steps[2].span
    assert (span.file, span.line) == ("Makefile", 4)


@pytest.mark.parametrize(
    ("script", "option"),
    [
        ("pip install -U --upgrade-strategy eager a", "upgrade-strategy=eager"),
        ("PIP_FORCE_REINSTALL=1 pip install a", "force-reinstall"),
        ("uv pip install --resolution lowest a", "resolution=lowest"),
        ("UV_EXCLUDE_NEWER=2024-03-01T00:00:00Z uv pip install a", "exclude-newer=2024-03-01"),
        ("conda install a", "no-driver"),
    ],
)
def test_options_that_change_the_pick(run, script, option):
    assert option in run(script).variants[0].steps[0].options
    assert "no-driver" not in run(f"export CONDA_OVERRIDE_CUDA=12; {script}").variants[0].steps[0].options


def test_overrides(run):
    step = run("uv pip install --override o.txt torch", {"o.txt": "torch==2.4.1\njax\n"}).variants[0].steps[0]
    assert [(pin.overrides, pin.only_constrains) for pin in step.pins] == [(False, False), (True, False), (True, True)]


@pytest.mark.parametrize(
    ("script", "subjects"),
    [
        ("pip install --python-version 3.8 torch", ["--python-version"]),
        ("pip install --python-version 3.8 tqdm", []),
        ("conda install --update-all pytorch", ["--update-all"]),
        ("pip install torch==$(cat version)", ["torch"]),
    ],
)
def test_what_could_change_a_gpu_pick_is_not_judged(run, script, subjects):
    assert [gap.subject for gap in run(script).gaps if gap.kind == "not-judged"] == subjects


@pytest.mark.parametrize(
    ("script", "targets"),
    [
        ("nvcc -arch=sm_70 -o k k.cu", ("sm_70", "compute_70")),
        (
            "nvcc -gencode arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=compute_90 k.cu",
            ("sm_80", "compute_90"),
        ),
        ("nvcc -arch=native k.cu", ()),
        ("cmake '-DCMAKE_CUDA_ARCHITECTURES=75-real;86' ..", ("sm_75", "sm_86", "compute_86")),
    ],
)
def test_a_compiler_command_reaches_the_variant(run, script, targets):
    (compilation,) = run(f"nvcc --version && pip install a && {script}").variants[0].compilations
    assert (compilation.targets, compilation.step) == (targets, 1)


@pytest.mark.parametrize(("platform", "expected"), [("linux-aarch64", ["arm64"]), ("", ["amd64"])])
def test_targetarch_is_the_targets(build, platform, expected):
    assert pins(build("FROM python:3.9\nARG TARGETARCH\nRUN pip install $TARGETARCH", platform=platform)) == expected
