import json
import time
from textwrap import dedent

import pytest

from envsolve.matrix.tables import table
from envsolve.project.removed_apis import broken_by, scan


@pytest.fixture
def uses(tmp_path):
    def write(text, name="train.py"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return scan(str(tmp_path))

    return write


def found(uses):
    return [(use.api, use.span.line) for use in uses]


@pytest.mark.parametrize(
    ("code", "api", "version"),
    [
        ("import torch as th\nth.rfft(x, 2)", "torch.rfft", "1.8"),
        ("import os\nfrom torch import (nn,\n solve as s)\ns(a, b)", "torch.solve", "1.12"),
        ("from torch._six import container_abcs\ncontainer_abcs.Mapping", "torch._six.container_abcs", "1.9"),
        ("from torch._six import *", "torch._six", "2.0"),
        ("import torch, os\ntorch.fft(x, 1)", "torch.fft()", "1.8"),
        ("from torchvision import transforms as T\nT.Scale(3)", "torchvision.transforms.Scale", "0.12"),
        ("import cupy\n@cupy.util.memoize()\ndef f(): pass", "cupy.util", "8"),
        ("import numpy as n\nprint 'old', n.float(1)", "numpy.float", "1.24"),
        ("from helpers import *\nx.astype(np.int)", "numpy.int", "1.24"),
        ("import torch\ntorch.stft(x, f(return_complex=1))", "torch.stft() without return_complex=", "2.0"),
        (
            "from torch.optim import lr_scheduler as s\ns.StepLR(o,\n verbose=True)",
            "torch.optim.lr_scheduler.StepLR(verbose=)",
            "2.7",
        ),
        (
            "from torch.autograd import Function\nclass F(Function):\n  def forward(self, x): pass\nF()(x)",
            "torch.autograd.Function with a forward that is not static",
            "1.5",
        ),
        ("import torch\ntry:\n  torch.eig(a)\nexcept KeyboardInterrupt:\n  pass", "torch.eig", "1.13"),
        ("import torch\ntry:\n  import a\nexcept ImportError:\n  pass\ntorch.qr(a)", "torch.qr", "2.14"),
    ],
)
def test_a_use_is_found_once(uses, code, api, version):
    assert [(use.api, use.removed_in) for use in uses(code)] == [(api, version)]


@pytest.mark.parametrize(
    "code",
    [
        "import torch  # torch.rfft\n'''\ntorch.rfft(x)\n'''\ns = 'it\\'s torch.rfft'",
        "import torch\ntorch.fft.rfft(x); torch.linalg.solve(a, b); self.torch.eig(a); torch.eigen",
        "import numpy as np\nnp.float32, np.int_, np.inf",
        "import jax.numpy as np\nnp.float_",
        "from . import numpy as np\nnp.float",
        "try:\n  from torch._six import inf\nexcept ImportError:\n  from math import inf\nprint(inf)",
        "try:\n  from torch import inf\nexcept (OSError,\n ImportError):\n  from torch._six import inf",
        "import torch\nif torch.__version__ < '1.8':\n  torch.rfft(x)\nelse:\n  pass",
        "import torch\nif hasattr(torch, 'linalg'):\n  pass\nelse:\n  torch.symeig(x)",
        "import numpy as np\nnp.float = float\nnp.float(1)",
        "import torch\ntorch.stft(x, 4, return_complex=True); torch.stft(x, **options)",
        "import torch\ntorch.optim.lr_scheduler.StepLR(make(verbose=True))",
        "import torch\nclass F(torch.autograd.Function):\n  def forward(self, x): pass\nF.apply(x)",
        "import torch\nclass F(torch.autograd.Function):\n  @staticmethod\n  def forward(self, x): pass",
    ],
)
def test_no_alarm(uses, code):
    assert uses(code) == ()


@pytest.mark.parametrize(
    "row", [row for row in table("api_removals") if row["form"] == "name"], ids=lambda r: r["pattern"]
)
def test_every_listed_name_is_found(uses, row):
    names = row["pattern"].split()
    found = uses("".join(f"{name}(1);\n" for name in names), "a.py" if row["language"] == "python" else "a.cu")
    assert [(use.api, use.removed_in) for use in found] == [(name, row["version"]) for name in names]


def test_cuda_sources(uses):
    code = """
        #include <THC/THC.h>
        #include "THC/THCAtomics.cuh"
        // AT_CHECK(x)
        #ifndef AT_CHECK
        #define AT_CHECK TORCH_CHECK
        #endif
        #if TORCH_VERSION_MINOR < 11
        #if A
        #endif
        THCudaCheck(e);
        #endif
        AT_CHECK(x, "THCCeilDiv");
        AT_DISPATCH_FLOATING_TYPES(
            input.type(), "forward", [&] {});
        AT_DISPATCH_FLOATING_TYPES(input.scalar_type(), "backward", [&] { x.type(), 1; });
    """
    assert found(uses(code, "op.cu")) == [("THC/THC.h", 1), ("Tensor.type() in AT_DISPATCH_*", 14)]


def test_notebook_spans_point_into_the_file(uses):
    cells = [
        {"cell_type": "markdown", "source": ["torch.rfft is gone"]},
        {"cell_type": "code", "source": ["!echo it's torch.eig\n", "import torch as t"]},
        {"cell_type": "code", "source": ["%%bash\n", "t.qr"]},
        {"cell_type": "code", "outputs": [{"text": ['"source": "t.eig"']}], "source": 'print("é😀")\nt.solve'},
    ]
    text = json.dumps({"cells": cells}, indent=1)
    (use,) = uses(text, "demo.ipynb")
    assert text[use.span.start : use.span.end] == "t.solve"


def test_saved_forms_and_junk(uses):
    uses(b"\0\1\2", "binary.py")
    uses(b'{"cells": [{"cell_type": "code", "source": ["\\x', "broken.ipynb")
    assert found(uses("import torch\r\n# é\r\ntorch.eig(a)".encode("utf-16"))) == [("torch.eig", 3)]


def test_environments_and_links_are_passed_over(tmp_path):
    for folder in ("env", ".tox", "build", "src"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.py").write_text("import torch._six")
    (tmp_path / "env" / "pyvenv.cfg").touch()
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [use.span.file for use in scan(str(tmp_path))] == [str(tmp_path / "src" / "a.py")]


def test_broken_by(uses):
    found = uses("import torch, cupy, numpy\ntorch.rfft, torch.symeig, cupy.core, numpy.bool")

    def broken(before, after):
        return [use.api for use in broken_by(found, before, after)]

    assert broken({"torch": "1.7.1"}, {"torch": "1.8.0+cu111"}) == ["torch.rfft"]
    assert broken({"torch": "1.8.1"}, {"torch": "2.0.0"}) == ["torch.symeig"]
    assert broken({}, {"torch": "2.0.0"}) == ["torch.rfft", "torch.symeig"]
    assert broken({"torch": "1.7.1"}, {}) == []
    assert broken({"cupy-cuda102": "8.6.0"}, {"cupy-cuda12x": "12.0.0"}) == ["cupy.core"]
    assert broken({"numpy": "1.19.5"}, {"numpy": "1.26.4"}) == ["numpy.bool"]
    assert broken({"numpy": "1.19.5"}, {"numpy": "2.1.0"}) == []


@pytest.mark.parametrize("piece", ["(", "torch.eig\n", "from torch import (", "'\\", "import torch ", "torch."])
def test_odd_text_is_scanned_quickly(uses, piece):
    start = time.process_time()
    assert uses("import torch._six\n" + piece * 20_000)
    assert time.process_time() - start < 3
