import pytest

from envsolve.model.changes import NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source

CPU, OLD, NEW = (f"https://wheels.example/whl/{tag}" for tag in ("cpu", "cu118", "cu126"))


def to_new_index(old, constraint="==2.7.1+cu126"):
    return (
        PinChange(0, old, old._replace(constraint=constraint, url="", build=""), "kernels"),
        SourceChange(0, None, Source("extra-index", NEW), "index", (old.name,)),
    )


def test_pip_is_never_given_uvs_tables(project):
    for text, installer in (('[project]\ndependencies = ["torch"]\n', ""), (TIED, "pip")):
        demo = project(text, installer=installer)
        assert demo.pin("torch").source == ""
        with pytest.raises(NotEditable, match="pip reads no index"):
            demo.change(*to_new_index(demo.pin("torch")))


def test_only_uv_builds_a_package_after_the_others(project):
    text = '[project]\ndependencies = ["flash-attn", "torch"]\n'
    demo = project(text, installer="uv")
    later = PinChange(0, demo.pin("flash-attn"), demo.pin("flash-attn"), "imports torch to build", later=True)
    assert demo.change(later) == text + '\n[tool.uv]\nno-build-isolation-package = ["flash-attn"]\n'
    assert [[pin.name for pin in step.pins] for step in demo.variant().steps] == [["torch"], ["flash-attn"]]
    demo.change(*to_new_index(demo.pin("torch")))
    assert demo.pin("torch").source == NEW
    with pytest.raises(NotEditable, match="flash-attn must be built in a later one"):
        project(text).change(later)


def test_a_plain_project_gets_an_explicit_index_for_uv(project):
    demo = project(
        "[project]\ndependencies = [\n  'Torch >= 1.12 ; os_name == \"posix\"'  # paper\n]\n", installer="uv"
    )
    assert demo.change(*to_new_index(demo.pin("torch")), PinChange(0, None, Pin("numpy", "pip", "<2"), "ABI")) == (
        "[project]\ndependencies = [\n  'Torch == 2.7.1+cu126 ; os_name == \"posix\"',  # paper\n  'numpy<2'\n]\n\n"
        f"[[tool.uv.index]]\nname = 'wheels-cu126'\nurl = '{NEW}'\nexplicit = true\n\n"
        "[tool.uv.sources]\ntorch = { index = 'wheels-cu126' }\n"
    )


TIED = f"""
    [project]
    dependencies = ["torch==2.0.1", "torchvision"]

    [tool.uv.sources]
    torch = {{ index = "pt-cu118" }}
    torchvision = {{ index = "pt-cu118" }}

    [[tool.uv.index]]
    name = "pt-cu118"
    url = "{OLD}"
    explicit = true
"""


def test_an_index_is_retargeted_when_all_its_packages_move(project):
    demo = project(TIED)
    before = demo.text
    change = SourceChange(0, Source("extra-index", OLD), Source("extra-index", NEW), "index")
    assert demo.change(change) == before.replace("cu118", "cu126")


def test_an_index_stays_for_the_packages_that_stay(project):
    demo = project(TIED)
    demo.change(*to_new_index(demo.pin("torch")))
    assert [pin.source for pin in demo.pins()] == [NEW, OLD]


def test_going_back_to_the_default_index_leaves_nothing_behind(project):
    demo = project(TIED)
    text = demo.change(*(PinChange(0, pin, pin._replace(source=""), "default") for pin in demo.pins()))
    assert text == '[project]\ndependencies = ["torch==2.0.1", "torchvision"]\n'


def test_other_platforms_keep_their_source(project):
    demo = project(f"""
        [project]
        dependencies = ["torch==2.0.1"]
        [tool.uv]
        index = [{{ name = "cpu", url = "{CPU}", explicit = true }}]
        sources.torch = {{ index = "cpu", marker = "sys_platform == 'darwin'" }}
    """)
    demo.change(*to_new_index(demo.pins()[1]))
    assert [(pin.constraint, pin.source) for pin in demo.pins()] == [("==2.7.1", CPU), ("==2.7.1", NEW)]


def test_other_alternatives_keep_their_source(project):
    demo = project('[project.optional-dependencies]\ncpu = ["torch"]\ngpu = ["torch"]\n', installer="uv")
    text = demo.change(*to_new_index(demo.pin("torch", "gpu")), name="gpu")
    assert (demo.pin("torch", "cpu").source, demo.pin("torch", "gpu").source) == ("", NEW)
    assert 'conflicts = [[{ extra = "gpu" }, { extra = "cpu" }]]' in text


def test_the_base_set_cannot_have_a_source_beside_an_extras(project):
    demo = project(TIED.replace('torch = { index = "pt-cu118"', 'torch = { extra = "old", index = "pt-cu118"'))
    with pytest.raises(NotEditable, match="sources by extra"):
        demo.change(*to_new_index(demo.pin("torch")))


def test_a_package_that_only_comes_with_another_is_named(project):
    demo = project('[project]\ndependencies = ["timm"]\n', installer="uv")
    demo.change(SourceChange(0, None, Source("extra-index", NEW), "index", ("torch",)))
    assert [(pin.name, pin.source) for pin in demo.pins()] == [("timm", ""), ("torch", NEW)]


def test_sources_for_any_package(project):
    demo = project(f'[project]\ndependencies = ["torch"]\n[tool.uv]\nextra-index-url = ["{OLD}"]\nno-index = true\n')
    extra, no_index = demo.variant().steps[0].sources
    demo.change(
        SourceChange(0, extra, extra._replace(address=NEW), "index", ("torch",)),
        SourceChange(0, no_index, None, "index"),
        SourceChange(0, None, Source("find-links", "wheels"), "page"),
    )
    assert [(s.kind, s.address) for s in demo.variant().steps[0].sources] == [
        ("extra-index", NEW),
        ("find-links", "wheels"),
    ]


def test_poetry_keeps_its_extras_in_step(project):
    demo = project("""
        [tool.poetry.dependencies]
        python = "^3.8"
        numpy = "^1.20"
        cupy-cuda102 = {version = "^9", optional = true}

        [tool.poetry.extras]
        gpu = ["cupy-cuda102"]
    """)
    text = demo.change(
        PinChange(0, demo.pin("cupy-cuda102", "gpu"), Pin("cupy-cuda12x", "pip", "==13.3.0"), "toolkit"),
        PinChange(0, None, Pin("numpy", "pip", "<1.27"), "ABI"),
        SettingChange("python", "3.11", "wheels"),
        name="gpu",
    )
    assert text == (
        '[tool.poetry.dependencies]\npython = "~3.11"\nnumpy = "^1.20,<1.27"\n'
        'cupy-cuda12x = {version = "13.3.0", optional = true}\n\n[tool.poetry.extras]\ngpu = ["cupy-cuda12x"]\n'
    )


def test_poetry_wheel_address_becomes_a_source(project):
    demo = project(f"""
        [tool.poetry.dependencies]
        torch = [
          {{ platform = "darwin", version = "2.0.1" }},
          {{ platform = "linux", url = "{OLD}/torch-2.0.1%2Bcu118-cp310-cp310-linux_x86_64.whl" }},
        ]
    """)
    demo.change(*to_new_index(demo.pins()[1]))
    assert [(pin.exact, pin.source, pin.url) for pin in demo.pins()] == [("2.0.1", "", ""), ("2.7.1+cu126", NEW, "")]


def test_dynamic_dependencies_are_edited_in_their_file(project, tmp_path):
    (tmp_path / "base.txt").write_text("torch==2.0.1\n")
    demo = project(
        '[project]\ndynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies.file = "base.txt"\n',
        installer="uv",
    )
    demo.change(*to_new_index(demo.pin("torch")), PinChange(0, None, Pin("numpy", "pip", "<2"), "ABI"))
    assert (tmp_path / "base.txt").read_text() == "torch==2.7.1+cu126\nnumpy<2\n"
    assert demo.pin("torch").source == NEW


def test_python_moves_in_the_file_that_pins_it(project, tmp_path):
    (tmp_path / ".python-version").write_text("3.8\n")
    demo = project('[project]\nrequires-python = ">=3.8"\n[tool.uv]\n')
    assert '">=3.8"' in demo.change(SettingChange("python", "3.11", "wheels"))
    assert (tmp_path / ".python-version").read_text() == "3.11\n"


@pytest.mark.parametrize(
    "change",
    [
        SettingChange("image", "nvidia/cuda:12.6.3-base-ubuntu24.04", "r"),
        SettingChange("variable", "9.0", "r", "TORCH_CUDA_ARCH_LIST"),
        PinChange(0, None, Pin("cudatoolkit", "conda"), "r"),
        SourceChange(0, None, Source("channel", "nvidia"), "r"),
    ],
)
def test_what_a_project_cannot_say(project, change):
    with pytest.raises(NotEditable, match="cannot"):
        project(TIED).change(change)
