from dataclasses import replace

import pytest

from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.editing import edits
from envsolve.formats.splice import apply
from envsolve.model.changes import NotEditable, PinChange, SettingChange, SourceChange
from envsolve.model.spec import Pin, Source
from envsolve.model.text import Document

INDEX = Source("extra-index", "https://i.example/cu113")


def edited(text, make_changes, **others):
    files = {"requirements.txt": text, **{f"{name}.txt": content for name, content in others.items()}}
    spec = read("requirements.txt", Context({path: Document(path, content) for path, content in files.items()}))
    (variant,) = spec.variants
    result = apply(spec.documents, edits(spec, variant, make_changes(variant.steps[0])))
    return {path: document.text for path, document in result.items()} if others else result[spec.path].text


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ("Torch==1.12.1  # paper", {"constraint": "==1.12.1+cu113"}, "Torch==1.12.1+cu113  # paper"),
        ("torch >= 1.0, < 2 ; os_name=='nt'", {"constraint": ">=2,<3"}, "torch >= 2, < 3 ; os_name=='nt'"),
        ("torch ; os_name=='nt'", {"constraint": "==2.0", "marker": ""}, "torch==2.0 ; os_name=='nt'"),
        ("torch (==1.0)", {"constraint": "==2.0"}, "torch (==2.0)"),
        ("cupy_cuda102 == 9.0", {"name": "cupy-cuda12x", "constraint": ""}, "cupy-cuda12x"),
        ("jax[cuda11]==0.4", {"extras": ("cuda12",)}, "jax[cuda12]==0.4"),
        ("torch==\\\n  1.0", {"constraint": "==2.0"}, "torch==2.0"),
        ("torch \\\n  ==1.0", {"constraint": "==2.0"}, "torch \\\n  ==2.0"),
        ("-e git+https://g.example/apex.git  # x", {"url": "", "constraint": "==1"}, "apex==1  # x"),
        (
            "https://f.example/torch-1.0-cp37-none-any.whl ; os_name=='nt'",
            {"url": "", "build": "", "constraint": "==2.0"},
            "torch==2.0; os_name=='nt'",
        ),
        ("apex", {"url": "git+https://g.example/apex"}, "apex @ git+https://g.example/apex"),
        ("pytorch = 1.7\npython=3.8", {"constraint": "2.1.*"}, "pytorch = 2.1\npython=3.8"),
    ],
)
def test_a_pin_changes_in_its_own_style(before, new, after):
    assert edited(before, lambda step: [PinChange(0, step.pins[0], step.pins[0]._replace(**new), "")]) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "{index}\nnumpy<2\n"),
        ("torch", "{index}\ntorch\nnumpy<2"),
        ("# Licence\n\n# Core\ntorch\n\n", "# Licence\n\n{index}\n# Core\ntorch\nnumpy<2\n\n"),
        ("torch\r\n-f wheels", "torch\r\n-f wheels\r\n{index}\r\nnumpy<2"),
    ],
)
def test_additions(before, after):
    changes = [PinChange(0, None, Pin("numpy", "pip", "<2"), ""), SourceChange(0, None, INDEX, "")]
    assert edited(before, lambda step: changes) == after.format(index=f"--extra-index-url {INDEX.address}")


@pytest.mark.parametrize(
    ("before", "new", "after"),
    [
        ("--extra-index-url=https://i.example/cpu # x\na", INDEX, "--extra-index-url=https://i.example/cu113 # x\na"),
        ("-f 'old wheels'\na", INDEX, "--extra-index-url https://i.example/cu113\na"),
        ("-i https://i.example/cpu  # x\na", None, "# x\na"),
        ("--pre -i https://i.example/cpu --prefer-binary\na", None, "--pre --prefer-binary\na"),
        ("a\n--no-index", None, "a"),
    ],
)
def test_sources(before, new, after):
    assert edited(before, lambda step: [SourceChange(0, step.sources[0], new, "")]) == after


def test_a_pin_is_edited_in_the_file_that_holds_it():
    def changes(step):
        return [PinChange(0, step.pins[0], Pin("torch", "pip", "==2.0"), ""), SourceChange(0, None, INDEX, "")]

    assert edited("-r base.txt\n", changes, base="torch==1.0\n") == {
        "requirements.txt": f"--extra-index-url {INDEX.address}\n-r base.txt\n",
        "base.txt": "torch==2.0\n",
    }


HASHED = "a==1 \\\n  --hash=sha256:aa\ntorch==1.0 \\\n  --hash=sha256:bb\n"


def test_hashes_are_never_left_stale_or_dropped():
    with pytest.raises(NotEditable, match=r"hashes.*torch==2\.0.*compile it again"):
        edited(HASHED, lambda step: [PinChange(0, step.pins[1], Pin("torch", "pip", "==2.0"), "")])
    assert edited(HASHED, lambda step: [PinChange(0, step.pins[0], None, "")]) == "torch==1.0 \\\n  --hash=sha256:bb\n"


@pytest.mark.parametrize(
    "change",
    [
        SettingChange("python", "3.10", ""),
        PinChange(0, None, Pin("cudatoolkit", "conda"), ""),
        SourceChange(0, None, Source("channel", "nvidia"), ""),
        PinChange(0, Pin("torch", "pip"), None, ""),
    ],
)
def test_what_the_format_cannot_say(change):
    with pytest.raises(NotEditable):
        edited("torch\n", lambda step: [change])


@pytest.mark.parametrize(("kind", "advice"), [("lock", "uv lock"), ("installed", "spec"), ("listing", "--output")])
def test_records_are_not_edited(kind, advice):
    spec = read("requirements.txt", Context({"requirements.txt": Document("requirements.txt", "torch")}))
    with pytest.raises(NotEditable, match=advice):
        edits(replace(spec, format=kind, relock="uv lock"), spec.variants[0], [])
