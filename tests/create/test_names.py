"""Which names the sources of wheels show to be missing, and which they leave unknown."""

import pytest

from envsolve.imports.facts import NameUse
from envsolve.imports.project import ProjectCode
from envsolve.imports.site import Site
from envsolve.imports.walk import ImportWalk
from envsolve.indexes.contents import Contents
from envsolve.indexes.listing import at_address
from envsolve.matrix.catalogue import Matrix
from envsolve.model.network import Network
from tests.solvers.registries import write_wheel

PLAIN = {"lib/__init__.py": "from .core import *\nkept = 1", "lib/core.py": "def starred(): ..."}


def missing(tmp_path, app, lib, name="lib", version="2"):
    wheels = write_wheel(tmp_path, "app", "1", modules=app), write_wheel(tmp_path, name, version, modules=lib)
    walk = ImportWalk(Site([Contents(at_address(path.as_uri()), Network()) for path in wheels], Matrix()))
    walk.follow(NameUse("import", "app", "", 1))
    return [each.missing or each.row["provider"] for each in walk.breaks]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("from lib import kept, starred, gone", "lib.gone"),
        ("import lib.gone", "lib.gone"),
        ("from importlib import import_module\nplugin = import_module('lib.gone')", "lib.gone"),
        ("from lib.core import gone", "lib.core.gone"),
        ("import lib as l\ndef f(x=l.gone): ...", "lib.gone"),
        ("import lib\nclass A:\n    @lib.core.gone(1)\n    def f(self): ...", "lib.core.gone"),
        ("from lib import core\nclass A(core.gone): ...", "lib.core.gone"),
        ("import lib\ndef f(x: lib.gone): ...", "lib.gone"),
        ("import typing\nif typing.TYPE_CHECKING: pass\nelse:\n    from lib import gone", "lib.gone"),
    ],
)
def test_what_runs_at_import(tmp_path, code, name):
    assert missing(tmp_path, {"app.py": code}, PLAIN) == [name]


@pytest.mark.parametrize(
    "code",
    [
        "try:\n    from lib import gone\nexcept ImportError:\n    pass",
        "import lib\nif lib.kept > 1:\n    lib.gone",
        "import lib\nx = hasattr(lib, 'gone') and lib.gone",
        "import lib\ndef f():\n    return lib.gone",
        "import lib\nf = lambda: lib.gone",
        "from __future__ import annotations\nimport lib\ndef f(x: lib.gone): ...",
        "import lib\nlib = object()\nlib.gone",
        "import lib\nif not hasattr(lib, 'gone'):\n    lib.gone = 1\nx = lib.gone",
        "import lib\nx = lib.kept.real",
        "print 'not Python 3'",
    ],
)
def test_what_may_not_run_is_no_fault(tmp_path, code):
    assert missing(tmp_path, {"app.py": code}, PLAIN) == []


@pytest.mark.parametrize(
    "lib",
    [
        {"lib/__init__.py": "def __getattr__(name): ..."},
        {"lib/__init__.py": "globals().update(a=1)"},
        {"lib/__init__.py": "from ._c import *", "lib/_c.cpython-311-x86_64-linux-gnu.so": ""},
        {"lib.abi3.so": ""},
        {"lib/__init__.py": "def start():\n    global gone\n    gone = 1\nstart()"},
        {"lib/__init__.py": "from elsewhere import *"},
        {"lib/other.py": ""},
    ],
)
def test_a_module_that_makes_names_is_unknown(tmp_path, lib):
    assert missing(tmp_path, {"app.py": "from lib import gone"}, lib) == []


def test_a_lazy_module_that_lists_its_names_is_read_and_followed(tmp_path):
    lazy = {
        "transformers/__init__.py": "import sys\nnames = {'a': ['Quoted']}\nif TYPE_CHECKING:\n"
        "    from .models import *\nsys.modules[__name__] = Lazy(names)",
        "transformers/models/__init__.py": "from .bert import *",
        "transformers/models/bert.py": "from app import absent\nclass Bert: ...\n# Gone is gone",
    }
    code = "from transformers import Quoted, Gone, Bert"
    assert missing(tmp_path, {"app.py": code}, lazy, "transformers") == ["transformers.Gone", "app.absent"]


def test_numpy_lacks_only_what_it_lists_as_removed(tmp_path):
    source = "info = [('old', 'use new')]\n__former_attrs__ = {n: m for n, m in info}\ndef __getattr__(name): ..."
    code = "import numpy\nnumpy.old, numpy.new"
    assert missing(tmp_path, {"app.py": code}, {"numpy/__init__.py": source}, "numpy") == ["numpy.old"]


def test_a_registry_imports_the_files_that_it_scans_for(tmp_path):
    scan = "names = [v[:-3] for v in scandir(here) if v.endswith('_set.py')]\nfound = [import_module(n) for n in names]"
    app = {"app/__init__.py": scan, "app/a_set.py": "import lib.gone", "app/other.py": "import lib.unused"}
    assert missing(tmp_path, app, PLAIN) == ["lib.gone"]


def test_how_much_of_a_project_needs_an_import(project):
    root = project(
        train_py="import models.net, shared, os",
        demo_py="import rare, shared",
        models__net_py="from . import layers\nimport datasets",
        models__layers_py="import deep",
        models__by_name_py="import beside",
        datasets__prepare_py="import aside",
        tests__test_net_py="import testing",
    )
    found = {each.top: (each.share, each.central) for each in ProjectCode(str(root)).uses}
    most = dict.fromkeys(("os", "deep", "datasets"), (0.75, True))
    assert found == {**most, "rare": (0.25, True), "shared": (1, True), "beside": (0, True), "aside": (0, False)}


def test_a_row_describes_old_generated_code(tmp_path):
    code = "from google.protobuf import descriptor as _d\nfield = _d.FieldDescriptor(name='a')"
    app = {"app/__init__.py": "from . import event_pb2", "app/event_pb2.py": code}
    runtime = {"google/protobuf/__init__.py": "", "google/protobuf/descriptor.py": "class FieldDescriptor: ..."}
    assert missing(tmp_path, app, runtime, "protobuf", "3.20") == []
    assert missing(tmp_path, app, runtime, "protobuf", "4.21") == ["protobuf"]


@pytest.mark.parametrize(("model", "needed"), [("en_core_web_sm", {"en_core_web_sm"}), ("models/mine", set())])
def test_a_spacy_model_that_is_loaded_at_import_is_an_import(project, model, needed):
    root = project(train_py=f"import spacy\nnlp = spacy.load({model!r})\ndef later(): spacy.load('de_core_news_sm')")
    assert {each.top for each in ProjectCode(str(root)).uses} == {"spacy", *needed}
