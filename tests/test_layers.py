import ast
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import envsolve
from envsolve.matrix import catalogue
from envsolve.matrix.tables import table

PACKAGE = Path(envsolve.__file__).parent
LAYERS = """model < matrix < binaries < indexes < imports < machines harvest < formats < project < needs < rules
    < resolve < solvers logs < environments < report < commands < flows api < cli"""
RANK = {name: rank for rank, layer in enumerate(LAYERS.split("<")) for name in layer.split()}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_go_one_way():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path) if not own.startswith("__") else ():
            package, other, *_ = [*name.split("."), ""]
            if package == "envsolve" and other in RANK and other != own and RANK[other] >= RANK[own]:
                upward.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert upward == []


def test_every_folder_has_a_layer():
    folders = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert folders <= RANK.keys()


def test_packages_are_named_in_the_data_and_hardly_in_the_code():
    names = {*catalogue.load().names, *(row["name"] for row in table("packages"))}
    literals = [
        f"{path.relative_to(PACKAGE)}:{node.lineno} {node.value}"
        for path in PACKAGE.rglob("*.py")
        if path.parent.name != "scripts"
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert len(literals) <= 15, "\n".join(literals)


def test_only_launch_scripts_import_frameworks():
    frameworks = {"torch", "cupy", "jax", "tensorflow", "numba"}
    importing = [path for path in PACKAGE.rglob("*.py") if frameworks & {name.split(".")[0] for name in imports(path)}]
    assert {path.parent.name for path in importing} == {"scripts"}


def test_an_audit_loads_no_solver_client_or_other_parser(tmp_path):
    spec = shutil.copy(Path(__file__).parent.parent / "examples" / "environment.yml", tmp_path)
    program = f"import sys, envsolve.cli as c; c.main(['audit', {str(spec)!r}, '--gpu', 'a100']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "yaml" in loaded
    assert not {"rattler", "requests", "pynvml", "tree_sitter", "tomllib", "envsolve.resolve.repair"} & set(loaded)


def test_modules_import_each_other_in_no_circle():
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    graph = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imports(path)} & paths.keys() - {module}
        for module, path in paths.items()
        if module != "envsolve"  # It names the public API, and others read its version.
    }
    assert set(TopologicalSorter(graph).static_order()) == paths.keys()


def test_the_program_ends_only_after_its_threads_and_exit_handlers():
    program = """
import atexit, threading, envsolve.cli as cli
def main():
    atexit.register(print, "handler", flush=True)
    threading.Timer(0.1, print, ["thread"], {"flush": True}).start()
    return 3
cli.main = main
cli.run_and_exit()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (3, ["thread", "handler"])
