import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.editing import edits
from envsolve.formats.splice import apply
from envsolve.model.changes import NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.text import Document

TORCH = Pin("torch", "pip", "==2.1.0+cu118")
INDEX = SourceChange(0, None, Source("extra-index", "https://i.example"), "")


def spec_of(text):
    return read("env.yml", Context({"env.yml": Document("env.yml", text), "r.txt": Document("r.txt", "torch==1\n")}))


def edited(text, make_changes, path="env.yml"):
    spec = spec_of(text)
    (variant,) = spec.variants
    pins = {pin.name: pin for step in variant.steps for pin in step.pins}
    sources = {source.address: source for step in variant.steps for source in step.sources}
    return apply(spec.documents, edits(spec, variant, make_changes(pins | sources)))[path].text


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ("PyTorch=1.7  # x", {"constraint": "2.1.*"}, "PyTorch=2.1  # x"),
        ("pytorch=1.7", {"build": "*cuda*"}, "pytorch=1.7.*=*cuda*"),
        ("pytorch==1.7.1", {"build": "*cuda*"}, "pytorch==1.7.1=*cuda*"),
        ("pytorch==1.7.*", {"build": "*cuda*"}, "pytorch=1.7.*=*cuda*"),
        ("pytorch==1.7.*", {"constraint": "2.1.*"}, "pytorch==2.1.*"),
        ("pytorch", {"build": "*cuda*"}, "pytorch=*=*cuda*"),
        ("pytorch>=1.7", {"build": "cuda*"}, "pytorch >=1.7 cuda*"),
        ("pytorch 1.7 cpu*", {"constraint": "2.1.*", "build": "cuda*"}, "pytorch 2.1.* cuda*"),
        ("pytorch = 1.7", {"constraint": "==2.1.0"}, "pytorch == 2.1.0"),
        ("'a::pytorch=1.7.1=py38_0'", {"constraint": "==2.1.0", "build": ""}, "'a::pytorch==2.1.0'"),
        ("pytorch=1.7", {"source": "pytorch"}, "pytorch::pytorch=1.7"),
        ("pytorch[version='>=1', build=cpu*]", {"build": "cuda*"}, "pytorch >=1 cuda*"),
        ("&main pytorch=1.7", {"name": "pytorch-gpu"}, "&main pytorch-gpu=1.7"),
    ],
)
def test_a_conda_pin_changes_in_its_own_style(before, new, after):
    wanted = spec_of(f"dependencies:\n- {before}").variants[0].steps[0].pins[0]._replace(**new)
    text = edited(f"dependencies:\n- {before}", lambda found: [PinChange(0, found["pytorch"], wanted, "")])
    assert text == f"dependencies:\n- {after}"
    assert spec_of(text).variants[0].steps[0].pins[0]._replace(span=wanted.span) == wanted


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "dependencies:\n  - pytorch  # x\n  - numpy\n# end\nname: a\n",
            "dependencies:\n  - numpy\n  - pip\n  - pip:\n    - {index}\n    - {torch}  # x\n# end\nname: a\n",
        ),
        ("dependencies:\n- pip\n- pytorch", "dependencies:\n- pip\n- pip:\n  - {index}\n  - {torch}"),
        (
            "dependencies:\r\n\t- pytorch\r\n\t- pip:\r\n\t\t- 'tqdm'\r\n",
            "dependencies:\r\n\t- pip:\r\n\t\t- '{index}'\r\n\t\t- 'tqdm'\r\n\t\t- '{torch}'\r\n",
        ),
        ("dependencies:\n  - pytorch\n  - pip:\n", "dependencies:\n  - pip:\n      - {index}\n      - {torch}\n"),
        ("dependencies: [numpy, pytorch]\n", "dependencies: [numpy, pip, {{pip: [{index}, {torch}]}}]\n"),
        ("dependencies:\n- pytorch\n- pip: []\n", "dependencies:\n- pip: [{index}, {torch}]\n"),
    ],
)
def test_moving_a_package_to_pip(before, after):
    text = edited(before, lambda found: [PinChange(0, found["pytorch"], TORCH, ""), INDEX])
    assert text == after.format(index="--extra-index-url https://i.example", torch=TORCH)


def test_moving_the_last_pip_package_to_conda_takes_the_section_away():
    text = "dependencies:\n  - numpy\n  - pip:\n    - torch; sys_platform == 'linux'\nname: a\n"
    moved = edited(text, lambda found: [PinChange(1, found["torch"], Pin("pytorch", "conda"), "")])
    assert moved == "dependencies:\n  - numpy\n  - pytorch  # [linux]\nname: a\n"


def test_a_selector_is_kept_and_not_repeated_as_a_marker():
    text = "dependencies:\n- pip:\n  - torch==1.0  # [linux]\n"
    changed = edited(text, lambda found: [PinChange(1, found["torch"], found["torch"]._replace(constraint="==2"), "")])
    assert changed == text.replace("1.0", "2")


def test_quotes_are_added_where_yaml_needs_them():
    new = Pin("a", "conda", ">=1,<2")
    assert edited("dependencies: [a, b]", lambda found: [PinChange(0, found["a"], new, "")]) == (
        'dependencies: ["a>=1,<2", b]'
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("channels:\n  - a\n  - nvidia\n", "channels:\n  - nvidia\n  - a\n"),
        ("channels: [a]\n", "channels: [nvidia, a]\n"),
        ("channels: null\n", "channels:\n  - nvidia\n"),
        ("name: x\n", "name: x\nchannels:\n- nvidia\n"),
    ],
)
def test_a_new_channel_goes_first(before, after):
    rest, change = "dependencies:\n- b\n", SourceChange(0, None, Source("channel", "nvidia"), "")
    assert edited(before + rest, lambda found: [change]) == after + rest


@pytest.mark.parametrize(("before", "after"), [("- python = 3.5.4\n", "- python = 3.10\n"), ("", "- python=3.10\n")])
def test_python(before, after):
    text = edited(f"dependencies:\n- python-dotenv\n{before}", lambda found: [SettingChange("python", "3.10", "")])
    assert text == f"dependencies:\n- python-dotenv\n{after}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", 'variables:\n  ARCH: "8.6"\n'),
        ("variables:\n    A: b\n", 'variables:\n    A: b\n    ARCH: "8.6"\n'),
        ("variables:\n  ARCH: 7.0  # x\n", 'variables:\n  ARCH: "8.6"  # x\n'),
        ("variables: {A: b}\n", 'variables: {ARCH: "8.6", A: b}\n'),
    ],
)
def test_variables(before, after):
    text = edited(f"dependencies: [a]\n{before}", lambda found: [SettingChange("variable", "8.6", "", "ARCH")])
    assert text == f"dependencies: [a]\n{after}"


def test_an_included_pin_is_edited_in_its_file():
    text = "dependencies:\n- pip:\n  - -r r.txt\n"
    assert edited(text, lambda found: [PinChange(1, found["torch"], TORCH, "")], "r.txt") == f"{TORCH}\n"


def test_a_list_shared_by_alias_is_not_restructured():
    with pytest.raises(NotEditable, match="alias"):
        edited("base: &b [a, c]\ndependencies: *b\n", lambda found: [PinChange(0, found["a"], None, "")])
