from envsolve.formats import read
from envsolve.formats.context import Context
from envsolve.formats.listing.edit import to_spec
from envsolve.model.text import Document


def rendered(text):
    context = Context({"in/paste.txt": Document("in/paste.txt", text)})
    document = to_spec(read("in/paste.txt", context), context.matrix)
    again = read(document.path, Context({document.path: document}))
    assert not again.gaps
    return document.path, document.text.splitlines()


def test_a_conda_list_becomes_an_environment():
    assert rendered(
        "numpy 1.19.2 py38h54aff64_0\npython 3.8.8 hdb3f193_4 https://me:secret@c.example/conda-forge\n"
        "pytorch 1.7.1 py3.8_cuda10.2.89_cudnn7.6.5_0 pytorch\ntqdm 4.0 pypi_0 pypi\n"
    ) == (
        "in/environment.yml",
        [
            "channels:",
            "  - pytorch",
            "  - https://***@c.example/conda-forge",
            "  - defaults",
            "dependencies:",
            "  - numpy==1.19.2",
            "  - python==3.8.8",
            "  - pytorch=1.7.1=py3.8_cuda10.2.89_cudnn7.6.5_0",
            "  - pip",
            "  - pip:",
            "    - tqdm==4.0",
        ],
    )


def test_an_export_gets_the_channel_of_its_framework():
    _, lines = rendered("python=3.8.8=h0_4\npytorch=1.7.1=py3.8_cuda10.2.89_cudnn7.6.5_0\n")
    assert lines[:4] == ["channels:", "  - pytorch", "  - defaults", "dependencies:"]


def test_a_local_version_is_kept_only_with_the_index_that_serves_it():
    report = (
        "PyTorch version: 2.4.0+cu121\nCUDA used to build PyTorch: 12.1\nPython version: 3.11.9\n[pip3] torch=={}\n"
    )
    assert rendered(report.format("2.4.0")) == ("in/requirements.txt", ["# For Python 3.11", "torch==2.4.0"])
    assert rendered(report.format("2.4.0+cu121"))[1][1:] == [
        "--extra-index-url https://download.pytorch.org/whl/cu121",
        "torch==2.4.0+cu121",
    ]
