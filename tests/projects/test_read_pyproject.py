import pytest

from envsolve.model.errors import InputError

CPU, CUDA = "https://wheels.example/whl/cpu", "https://wheels.example/whl/cu121"


def texts(pins):
    return [str(pin) for pin in pins]


def test_extras_and_groups_lie_on_the_base_set(project):
    demo = project("""
        [project]
        name = "My_Demo"
        requires-python = ">= 3.9"
        dependencies = ["numpy", 'tqdm>=4']
        [project.optional-dependencies]
        cu121 = ["torch==2.1.0"]
        all = ["my-demo[cu121,all]; sys_platform == 'linux'", "rich"]
        [dependency-groups]
        test = ["pytest", { include-group = "Dev" }]
        dev = [{ include-group = "test" }, "ruff"]
    """)
    assert [(v.name, v.optional) for v in demo.spec.variants] == [
        ("", False), ("cu121", True), ("all", False), ("group:test", False), ("group:dev", False),
    ]  # fmt: skip
    assert texts(demo.pins("all")) == ["numpy", "tqdm>=4", "rich", "torch==2.1.0"]
    assert demo.pin("torch", "all").marker == "sys_platform == 'linux'"
    assert texts(demo.pins("group:test")) == ["numpy", "tqdm>=4", "pytest", "ruff"]
    span = demo.pin("tqdm").span
    assert (span.line, demo.text[span.start : span.end]) == (4, "tqdm>=4")
    assert (demo.variant().python.value, demo.variant().steps[0].installer) == (">=3.9", "pip")


def test_no_dependencies_is_an_empty_step(project):
    assert project("[tool.ruff]\nline-length = 100\n").pins() == []


def test_an_unreadable_entry_costs_a_gap(project):
    demo = project("""
        [project]
        dependencies = [
          "torch=2.1",
          3,
          "numpy",
        ]
        optional-dependencies = { gpu = "cupy" }
    """)
    assert texts(demo.pins()) == ["numpy"]
    assert [(gap.kind, gap.span.line) for gap in demo.spec.gaps] == [("unreadable", line) for line in (3, 4, 7)]


DYNAMIC = '[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies = { file = ["base.txt"] }\n'


def test_dynamic_dependencies(project, tmp_path):
    with pytest.raises(InputError, match=r"pyproject.toml:4: included file base.txt"):
        project(DYNAMIC)
    (tmp_path / "base.txt").write_text("\ntorch==2.1.0\n")
    span = project(DYNAMIC).pin("torch").span
    assert (span.file, span.line) == (str(tmp_path / "base.txt"), 2)
    assert [gap.kind for gap in project('[project]\ndynamic = ["dependencies"]\n').spec.gaps] == ["not-judged"]


def test_uv_sources_by_extra_and_marker(project):
    demo = project(f"""
        [project]
        dependencies = ["lib"]
        optional-dependencies = {{ small = ["torch"], big = ["torch>=2"] }}
        [tool.uv]
        conflicts = [[{{ extra = "small" }}, {{ extra = "big" }}]]
        index-strategy = "unsafe-best-match"
        find-links = ["wheels"]
        index = [
          {{ name = "cpu", url = "{CPU}", explicit = true }},
          {{ name = "cuda", url = "{CUDA}" }},
          {{ url = "https://mirror.example/simple", default = true }},
        ]
        [tool.uv.sources]
        Torch = [
          {{ index = "cpu", extra = "small" }},
          {{ index = "cuda", extra = "big", marker = "sys_platform == 'linux'" }},
        ]
        lib = {{ url = "https://files.example/lib-1.0%2Bcu121-cp311-cp311-linux_x86_64.whl" }}
    """)
    assert [v.optional for v in demo.spec.variants] == [False, True, True]
    assert demo.pin("torch", "small").source == CPU
    assert [(pin.source, pin.marker) for pin in demo.pins("big")[1:]] == [
        (CUDA, "sys_platform == 'linux'"),
        ("", "sys_platform != 'linux'"),
    ]
    assert (demo.pin("lib").exact, demo.pin("lib").build) == ("1.0+cu121", "cp311-cp311-linux_x86_64")
    step = demo.variant().steps[0]
    assert [source.kind for source in step.sources] == ["extra-index", "index", "find-links"]
    assert (step.installer, step.options) == ("uv", {"index-strategy=unsafe-best-match"})


def test_uv_overrides_and_constraints(project):
    demo = project("""
        [project]
        dependencies = ["torch==1.0"]
        [tool.uv]
        override-dependencies = ["torch==2.1.0", "triton==2.1.0"]
        constraint-dependencies = ["numpy<2"]
    """)
    assert [(str(pin), pin.only_constrains) for pin in demo.pins()] == [
        ("torch==2.1.0", False), ("triton==2.1.0", True), ("numpy<2", True),
    ]  # fmt: skip


def test_uv_settings_from_beside_and_above(project, tmp_path):
    project(f"""
        [tool.uv]
        workspace.members = ["packages/*"]
        sources.torch.index = "cuda"
        index = [{{ name = "cuda", url = "{CUDA}", explicit = true }}]
    """)
    (member := tmp_path / "packages" / "a").mkdir(parents=True)
    (member / ".python-version").write_text("3.11.4\n")
    (member / "uv.toml").write_text('index-url = "https://mirror.example/simple"\n')
    demo = project('[project]\nrequires-python = ">=3.9"\ndependencies = ["torch"]\n', "packages/a/pyproject.toml")
    assert (demo.pin("torch").source, demo.variant().python.value) == (CUDA, "==3.11.*")
    assert [source.address for source in demo.variant().steps[0].sources] == ["https://mirror.example/simple"]


def test_poetry(project):
    demo = project(f"""
        [tool.poetry.dependencies]
        python = "^3.9"
        torch = [
          {{ version = "2.1.0", source = "cuda", platform = "linux", python = "<3.12" }},
          {{ version = "~2.2", platform = "darwin" }},
        ]
        torchvision = "0.16.0+cu121"
        cupy = {{ version = "*", optional = true }}
        apex = {{ git = "https://git.example/apex.git", rev = "v1" }}
        [tool.poetry.extras]
        gpu = ["cupy"]
        [tool.poetry.group.test.dependencies.pytest]
        version = "^8"
        [[tool.poetry.source]]
        name = "cuda"
        url = "{CUDA}"
        priority = "supplemental"
    """)
    assert texts(demo.pins()) == ["torch==2.1.0", "torch>=2.2,<2.3", "torchvision==0.16.0+cu121", "apex"]
    assert demo.pin("torch").marker == "python_version < '3.12' and sys_platform == 'linux'"
    assert [pin.source for pin in demo.pins()] == [CUDA, "", CUDA, ""]
    assert demo.pin("apex").url == "git+https://git.example/apex.git@v1"
    assert (str(demo.pins("gpu")[-1]), str(demo.pins("group:test")[-1])) == ("cupy", "pytest>=8,<9")
    assert (demo.variant().python.value, demo.variant().steps[0].installer) == (">=3.9,<4", "poetry")
    assert demo.variant().steps[0].sources == ()


def test_poetry_adds_sources_to_the_standard_tables(project):
    demo = project(f"""
        [project]
        dependencies = ["tqdm"]
        optional-dependencies = {{ cpu = ["torch (==2.1.0)"], cuda = ["torch (==2.1.0)"] }}
        [tool.poetry]
        source = [
          {{ name = "a", url = "{CPU}", priority = "explicit" }},
          {{ name = "b", url = "{CUDA}", priority = "explicit" }},
        ]
        dependencies.torch = [
          {{ markers = "extra == 'cpu' and extra != 'cuda'", source = "a" }},
          {{ markers = "extra == 'cuda' and extra != 'cpu'", source = "b" }},
        ]
    """)
    assert [[pin.source for pin in v.steps[0].pins] for v in demo.spec.variants] == [[""], ["", CPU], ["", CUDA]]


def test_pdm(project):
    demo = project(f"""
        [project]
        dependencies = ["torchvision", "numpy", "lib @ file:///${{PROJECT_ROOT}}/lib"]
        [tool.pdm]
        resolution.overrides = {{ numpy = "1.26.4" }}
        source = [{{ name = "pt", url = "{CUDA}", include_packages = ["torch*"] }}]
    """)
    assert [(str(pin), pin.source or pin.url) for pin in demo.pins()] == [
        ("torchvision", CUDA), ("lib", "./lib"), ("numpy==1.26.4", ""),
    ]  # fmt: skip


def test_conda_lock_projects_name_conda_packages(project):
    demo = project("""
        [tool.poetry.dependencies]
        torch = "2.1.0"
        pytorch-cuda = "11.8"
        flash-attn = { version = "2.3.3", source = "pypi" }
        [tool.conda-lock]
        channels = ["pytorch", "nvidia"]
    """)
    assert [texts(step.pins) for step in demo.variant().steps] == [
        ["pytorch=2.1.0", "pytorch-cuda=11.8"],
        ["flash-attn==2.3.3"],
    ]
