from envsolve.model.changes import PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source

CUDA = "https://wheels.example/whl/cu126"
WORKSPACE = """
    [workspace]
    channels = ["conda-forge"]
    platforms = ["linux-64", "osx-arm64"]

    [dependencies]
    python = "3.9.*"  # as on the cluster
    pytorch = ">=1.12"

    [target.unix.pypi-dependencies]
    tqdm = "*"

    [feature.gpu]
    channels = [{ channel = "nvidia", priority = 1 }]
    platforms = ["linux-64"]
    system-requirements = { cuda = "11.8" }

    [feature.gpu.target.linux-64.dependencies]
    cupy = { version = "12.*", build = "py39*", channel = "conda-forge" }

    [environments]
    train = ["gpu"]
    bare = { features = ["gpu"], no-default-feature = true }
"""


def test_a_variant_for_each_environment_and_platform(project):
    demo = project(WORKSPACE, "pixi.toml")
    assert [(v.name, v.platform, v.steps[0].variables["CONDA_OVERRIDE_CUDA"]) for v in demo.spec.variants] == [
        ("default", "linux-64", ""), ("default", "osx-arm64", ""),
        ("train", "linux-64", "11.8"), ("bare", "linux-64", "11.8"),
    ]  # fmt: skip
    assert [pin.name for pin in demo.pins("train")] == ["python", "pytorch", "cupy", "tqdm"]
    assert [(pin.constraint, pin.build, pin.source) for pin in demo.pins("bare")] == [("12.*", "py39*", "conda-forge")]
    assert [source.address for source in demo.variant("train").steps[0].sources] == ["nvidia", "conda-forge"]


def test_named_platforms_and_wildcard_targets(project):
    demo = project(
        f"""
        [workspace]
        channels = ["conda-forge"]
        platforms = [{{ name = "linux-64-cuda", platform = "linux-64", cuda = "12.0" }}, "linux-64"]
        [pypi-dependencies]
        torch = "*"
        [target."*-cuda".pypi-dependencies]
        torch = {{
          version = ">=2.5",
          index = "{CUDA}",
        }}
        """,
        "pixi.toml",
    )
    assert [(v.name, v.optional, v.steps[1].pins[0].source) for v in demo.spec.variants] == [
        ("default/linux-64-cuda", True, CUDA),
        ("default/linux-64", True, ""),
    ]
    old = demo.pin("torch")
    assert '  version = "==2.7.1",\n' in demo.change(PinChange(1, old, old._replace(constraint="==2.7.1"), "newer"))


def test_a_cuda_build_stays_off_macos_and_is_declared(project):
    demo = project(WORKSPACE, "pixi.toml")
    old = demo.pin("pytorch")
    demo.change(PinChange(0, old, old._replace(constraint="2.5.1.*", build="cuda126*"), "kernels"))
    assert (demo.pin("pytorch").constraint, demo.pin("pytorch").build) == ("2.5.1.*", "cuda126*")
    assert str(demo.pin("pytorch", "default", "osx-arm64")) == "pytorch>=1.12"
    assert demo.variant().steps[0].variables == {"CONDA_OVERRIDE_CUDA": "12"}


def test_moving_a_package_to_an_index(project):
    demo = project(WORKSPACE, "pixi.toml")
    demo.change(
        PinChange(0, demo.pin("pytorch"), Pin("torch", "pip", "==2.7.1"), "no conda build"),
        SourceChange(0, None, Source("extra-index", CUDA), "its index", ("torch",)),
    )
    assert [(pin.name, pin.source) for pin in demo.pins()] == [("python", ""), ("tqdm", ""), ("torch", CUDA)]


def test_channels_python_and_variables(project):
    demo = project(WORKSPACE, "pixi.toml")
    text = demo.change(
        SourceChange(0, None, Source("channel", "pytorch"), "channel"),
        SourceChange(0, Source("channel", "nvidia"), None, "channel"),
        SettingChange("python", "3.11", "python"),
        SettingChange("variable", "9.0", "arch list", "TORCH_CUDA_ARCH_LIST"),
        name="train",
    )
    assert 'python = "3.11.*"  # as on the cluster' in text
    assert [source.address for source in demo.variant("train").steps[0].sources] == ["pytorch", "conda-forge"]
    assert demo.variant("train").variables["TORCH_CUDA_ARCH_LIST"].value == "9.0"


def test_pixi_inside_a_pyproject(project):
    demo = project("""
        [project]
        name = "demo"
        requires-python = "<3.10"
        dependencies = ["torch==1.12.1"]
        optional-dependencies = { test = ["pytest"] }
        [tool.pixi.project]
        channels = ["conda-forge"]
        platforms = ["linux-64"]
        [tool.pixi.environments]
        test = ["test"]
    """)
    assert {pin.name for pin in demo.pins("test")} == {"torch", "pytest"}
    old = demo.pin("torch")
    demo.change(
        PinChange(1, old, old._replace(constraint="==2.7.1", source=CUDA), "r"), SettingChange("python", "3.11", "r")
    )
    assert {(str(pin), pin.source) for pin in demo.pins()} == {
        ("python=3.11", ""),
        ("torch", CUDA),
        ("torch==2.7.1", CUDA),
    }
    assert demo.variant().python.value == ">=3.11,<3.12"


def test_features_that_share_an_environment_move_to_one_index(project):
    old, new = (f"https://wheels.example/whl/{tag}" for tag in ("cu121", "cu128"))
    demo = project(
        f"""
        [workspace]
        channels = ["conda-forge"]
        platforms = ["linux-64"]
        [pypi-dependencies]
        torch = {{ version = "==2.4.1", index = "{old}" }}
        [feature.train.pypi-dependencies]
        torch = {{ version = ">=2.4", index = "{old}" }}
        [feature.apart.pypi-dependencies]
        torch = {{ version = "*", index = "{old}" }}
        [environments]
        train = ["train"]
        apart = {{ features = ["apart"], no-default-feature = true }}
        """,
        "pixi.toml",
    )
    pin = demo.pin("torch", "default")
    demo.change(PinChange(1, pin, pin._replace(constraint="==2.7.1", source=new), "kernels"), name="default")
    assert [[pin.source for pin in demo.pins(name)] for name in ("train", "apart")] == [[new, new], [old]]
