"""What one scan derives from a wheel whose name it does not know."""

import io
import json

import pytest

from envsolve.binaries import contents, exports, facts
from envsolve.matrix import rows
from envsolve.model.build import Build
from envsolve.model.kernels import Group
from tests.binaries.fakes import conda, dll, elf, kernels, zipped

OLD_ONLY = "_ZN3c104cuda9SetDeviceEi"
"""`c10::cuda::SetDevice(int)`, whose argument torch 2.3 narrowed."""
ALWAYS = "_ZN3c105Error4whatEv"


def scan(files, pack=zipped):
    found = contents.of_archive(io.BytesIO(pack(files)), "acme")
    assert contents.from_entry(json.loads(json.dumps(contents.to_entry(found)))) == found
    build = facts.measured(Build("acme", "1", "pypi", "linux-64"), found)
    assert rows.from_row("acme", rows.to_row(build)) == build
    return build


def module(*args, **options):
    return elf(*args, defined=["PyInit__C"], **options)


def test_linked_and_opened_libraries_are_needed_and_nccl_is_not():
    names = b"libcublas.so.12\0libnccl.so.2\0libcuda.so.1\0"
    build = scan({"acme/_C.so": module(kernels("70 80"), needed=["libcudart.so.12", "libm.so.6"], rodata=names)})
    assert (build.kernels, build.cuda, build.runtime) == (Group.parse("70 80"), "12", "system")
    assert (build.links, build.opens) == (("libcudart.so.12",), ("libcublas.so.12", "libcuda.so.1", "libnccl.so.2"))
    assert build.optional == ("libcuda.so.1", "libnccl.so.2")


def test_versions_of_one_library_are_alternatives_and_a_bare_name_takes_any():
    either = scan({"a.so": elf(kernels("70 80"), rodata=b"libcublas.so.11\0libcublas.so.12\0")})
    assert (either.opens, either.optional, either.cuda) == (("libcublas.so.11|libcublas.so.12",), (), "")
    assert scan({"a.so": elf(kernels("70 80"), rodata=b"libcublas.so\0libcublas.so.12\0")}).runtime == "bundled"


@pytest.mark.parametrize(("parts", "opens"), [({}, ("libcudnn.so.9",)), ({"l/libcudnn_ops.so.9": elf()}, ())])
def test_a_bundled_cudnn_needs_the_parts_that_it_opens(parts, opens):
    shim = "libcudnn-74a4c495.so.9.1.0"
    files = {"acme/_C.so": module(kernels("70 80"), needed=[shim]), f"l/{shim}": elf(rodata=b"libcudnn_ops.so\0")}
    build = scan({**files, **parts})
    assert (build.links, build.opens, build.optional) == ((), opens, ())


def test_bundled_libraries_are_provided_and_their_kernels_do_not_decide():
    cublas = elf(kernels("50 60 70 80 90", "90@8.0", 99), soname="libcublas.so.12")
    build = scan({"_C.so": module(kernels("70 80"), needed=["libcublas.so.12"]), "l/libcublas.so.12.1": cublas}, conda)
    assert (build.kernels, build.links, build.provides) == (Group.parse("70 80"), (), ("libcublas.so.12",))


def test_what_only_a_side_library_links_is_optional():
    side = elf(needed=["libnvinfer.so.10"])
    build = scan({"_C.so": module(kernels("70 80"), needed=["libcudart.so.12"]), "acme/trt.so": side})
    assert build.optional == ("libnvinfer.so.10",)


def test_of_builds_of_one_library_any_may_serve():
    files = {
        "acme/ops_cuda118.so": elf(kernels("60 70"), needed=["libcudart.so.11.0"]),
        "acme/ops_cuda121.so": elf(kernels("80 90"), needed=["libcudart.so.12"]),
    }
    build = scan(files)
    assert (build.kernels, build.links) == (Group.parse("60 70 80 90"), ("libcudart.so.11.0|libcudart.so.12",))


def test_a_narrow_library_beside_a_general_one_does_not_decide():
    build = scan({"attention.so": elf(kernels("80 90a", count=50)), "ops.so": elf(kernels("75 80 90 120", count=20))})
    assert build.kernels == Group.parse("75 80 90 120")
    assert scan({"hopper.so": elf(kernels("90a"))}).optional == ("kernels",)


def test_kernels_for_a_generation_that_the_main_list_skips_count():
    fatbins = kernels("75", "100@8.8", 8), kernels("80", "", 9), kernels("90a", "", 9), kernels("50", "", 9)
    assert scan({"a.so": elf(b"".join(fatbins))}).kernels == Group.parse("75 80 90a", "100@8.8")


def test_a_cuda_library_that_a_recipe_names_is_judged_by_all_its_generations():
    fatbins = kernels("75", "100@9.1", 30), kernels("80", "", 30), kernels("120", "", 30), kernels("50 75")
    files = {
        "libcutensor.so.2": elf(b"".join(fatbins), needed=["libcublasLt.so.13"]),
        "libcutensorMp.so.2": elf(kernels("75", "75@9.1", 9), needed=["libcutensor.so.2", "libnccl.so.2"]),
    }
    found = contents.of_archive(io.BytesIO(zipped(files)), "acme")
    build = facts.measured(Build("acme", "1", "pypi", "linux-64"), found, ["libcutensor.so.*"])
    assert (build.kernels, build.optional) == (Group.parse("75 80 120", "100@9.1"), ("libnccl.so.2",))


def test_a_statically_linked_nccl_does_not_outvote_the_packages_own_kernels():
    nccl = kernels("35 50 80", "80@7.0", 90)
    assert scan({"a.so": elf(kernels("52 80", "80@7.0", 9) + kernels("35 50 80"), nccl)}).kernels.sass[0].arch.sm == 52


@pytest.mark.parametrize(
    ("source", "optional"),
    [
        ("from acme import _C", False),
        ("try:\n    from . import _C\nexcept ImportError:\n    _C = None", True),
        ("try:\n    import acme._C\nexcept ImportError:\n    raise RuntimeError('no')", False),
        ("import torch._C\ntry:\n    from ._C import f\nexcept ImportError:\n    pass", True),
        ("print 'Python 2'\nfrom . import _C", False),
    ],
)
def test_a_guarded_import_makes_its_needs_optional(source, optional):
    library = module(kernels("70 80"), needed=["libcudart.so.12"], undefined=[OLD_ONLY])
    build = scan({"acme/_C.so": library, "acme/__init__.py": source})
    assert build.optional == ((*build.links, *build.abi) if optional else ())


def test_undefined_symbols_bound_the_framework_unless_the_package_defines_them():
    extension = module(kernels("70 80"), undefined=[OLD_ONLY, "PyLong_FromLong"])
    (requirement,) = scan({"_C.so": extension}).abi
    assert requirement.startswith("torch>=") and requirement.endswith(",<2.3.0")
    assert scan({"_C.so": extension, "own.so": elf(defined=[OLD_ONLY])}).abi == ()
    assert scan({"_C.so": module(kernels("70 80"), undefined=["_ZN3c107unheardEv"])}).abi == ()


def test_the_installed_framework_outranks_the_table():
    found = contents.of_archive(io.BytesIO(zipped({"_C.so": module(kernels("70 80"), undefined=[OLD_ONLY])})), "acme")
    build = facts.measured(Build("acme", "1", "pypi", "linux-64"), found)
    assert facts.beside(build, found, "torch", "2.2.2", {OLD_ONLY}) == build
    assert facts.beside(build, found, "torch", "2.2.2", {ALWAYS}).abi == ("torch!=2.2.2",)
    assert facts.beside(build, found, "torch", "2.9.0", {OLD_ONLY}).abi == ("torch",)


@pytest.mark.parametrize(("module_name", "abi"), [(b"numpy.core", ("numpy<2",)), (b"numpy._core", ())])
def test_numpys_abi(module_name, abi):
    text = b"module compiled against ABI version 0x%x\0" + module_name + b"._multiarray_umath\0"
    assert scan({"_C.so": module(kernels("70 80"), rodata=text)}).abi == abi


@pytest.mark.parametrize(
    ("tags", "source", "finds"),
    [({}, "", False), ({"runpath": "$ORIGIN/../nvidia/cublas/lib"}, "", True), ({}, "import nvidia.cublas", True)],
)
def test_whether_it_looks_into_nvidias_wheels(tags, source, finds):
    library = module(kernels("70 80"), needed=["libcublas.so.12"], **tags)
    assert scan({"acme/_C.so": library, "acme/load.py": source}).finds_wheels == finds


def test_a_table_of_exports_gives_ranges_with_holes(tmp_path):
    held = {"1.0": "a", "1.1": "ab", "1.2": "a", "1.10": "abc", "2.0": "ac"}
    (tmp_path / "exports").mkdir()
    text = exports.dumps({release: map(exports.hashed, names) for release, names in held.items()})
    (tmp_path / "exports" / "acme.jsonl").write_text(text)
    table = exports.read("acme", str(tmp_path))
    assert [table.specifier(table.satisfying(names)) for names in ("a", "ab", "c")] == [
        "",
        ">=1.1,!=1.2,<2.0",
        ">=1.10",
    ]
    assert [table.beyond(names) for names in ("az", "bcz")] == ["", ""]
    assert exports.dumps(table.by_release()) == text


@pytest.mark.parametrize(("name", "cuda"), [("cublas64_12.dll", "12"), ("cudart64_101.dll", "10.1")])
def test_a_windows_library_names_its_cuda(name, cuda):
    found = contents.of_archive(io.BytesIO(zipped({"a.dll": dll(f"x\0{name}\0".encode(), b".rdata")})), "acme")
    build = facts.measured(Build("acme", "1", "pypi", "win-64"), found)
    assert (build.opens, build.cuda) == ((name,), cuda)
