import io
import shutil
import struct
import subprocess
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envsolve.binaries import scan
from envsolve.binaries.library import read_library
from envsolve.model.errors import InputError
from envsolve.model.kernels import Arch, Group, Target
from tests.binaries.fakes import container, dll, elf, entry, fatbin


def read(data, path="lib.so"):
    return read_library(io.BytesIO(data), path)


def test_groups_are_counted_and_never_merged():
    library = read(elf(fatbin("89") + fatbin("70 80", "80@7.8") * 3))
    assert library.groups == (Group.parse("70 80", "80@7.8", 3), Group.parse("89"))


def test_suffixes_survive():
    assert read(elf(fatbin("90 90a 100f", "120a@8.7"))).groups == (Group.parse("90 90a 100f", "120a@8.7"),)


def test_a_sample_is_a_whole_fat_binary_and_linked_code_where_there_is_a_choice():
    linked = container(entry(2, 80, payload=b"linked.."))
    data = elf(linked, relocatable=fatbin("80") + fatbin("75"))
    library = read(data)
    assert library.groups == (Group.parse("80", size=2), Group.parse("75"))
    assert [data[sample.offset : sample.end] for sample in library.samples] == [linked, fatbin("75")]


def test_what_is_no_kernel_is_passed_over():
    lto, empty = container(entry(8, 90)), container(b"")
    assert read(elf(lto + empty, rodata=fatbin("80"))).groups == ()


def test_links_glibc_and_platform():
    needed = ["libcudart.so.12", "libcudnn_ops.so.9", "libcurl.so.4", "libcups.so.2", "libtorch_cuda.so"]
    library = read(
        elf(needed=needed, versions=["GLIBC_2.9", "GLIBC_2.28", "GLIBCXX_3.4.30", "GLIBC_PRIVATE"], machine=183)
    )
    assert library.links == ("libcudart.so.12", "libcudnn_ops.so.9")
    assert (library.glibc, library.platform) == ("2.28", "linux-aarch64")


@pytest.mark.parametrize("before", [0, 2**20 - 250])
def test_ptxas_names_its_release_wherever_the_text_lies(before):
    data = elf(rodata=bytes(before) + b"Cuda compilation tools, release 12.8, V12.8.93")
    assert (read(data, "bin/ptxas-blackwell").compiler, read(data).compiler) == ("12.8", "")


def test_windows_library_and_bare_fat_binary():
    windows = read(dll(fatbin("75 86", "86@8.4")))
    assert (windows.platform, windows.groups) == ("win-64", (Group.parse("75 86", "86@8.4"),))
    assert read(fatbin("90")).groups == (Group.parse("90"),)


_ARCHS = st.builds(Arch.of, st.integers(20, 130))
_SUFFIXES = st.sampled_from(["", "a", "f"])
_GROUPS = st.tuples(
    st.frozensets(st.builds(Target, _ARCHS, _SUFFIXES, st.just("")), min_size=1, max_size=4),
    st.frozensets(st.builds(Target, _ARCHS, _SUFFIXES, st.sampled_from(["6.0", "8.7"])), max_size=2),
)


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(_GROUPS, st.integers(1, 3), st.integers(0, 200)), max_size=6))
def test_whatever_is_laid_out_is_read_back(layout):
    section, expected = b"", Counter()
    for targets, count, padding in layout:
        section += (fatbin(*(" ".join(map(str, part)) for part in targets)) + bytes(padding)) * count
        expected[targets] += count
    groups = read(elf(section)).groups
    assert {(frozenset(group.sass), frozenset(group.ptx)): group.size for group in groups} == expected
    assert [group.size for group in groups] == sorted(expected.values(), reverse=True)


def test_every_truncation_is_refused():
    data = elf(fatbin("80"), needed=["libcudart.so.12"])
    for size in range(len(data)):
        with pytest.raises(InputError, match=r"^lib\.so: (truncated|not a 64-bit library)"):
            read(data[:size])


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        (b"rubbish, and more rubbish", "no fat binary header"),
        (fatbin("80")[:-8], "runs past its section"),
        (container(bytes(64)), "impossible sizes"),
        (struct.pack("<IHHQ", 0xBA55ED50, 1, 0, 0), "no fat binary header"),
        (container(entry(2, 2**31)), "impossible target"),
        (b"".join(container(entry(1, 80, (major, 0))) for major in range(5000)), "different target lists"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(section, cause):
    with pytest.raises(InputError, match=cause):
        read(elf(section))


def test_a_stripped_section_table_is_not_taken_for_an_absence_of_kernels():
    data = bytearray(elf(fatbin("80")))
    data[40:48] = bytes(8)
    with pytest.raises(InputError, match="no usable section table"):
        read(data)


def test_payloads_are_never_read():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    file = Counting(elf(container(entry(2, 80, payload=b"x" * 2**20)) * 8))
    assert read_library(file, "lib.so").groups == (Group.parse("80", size=8),)
    assert file.total < 4096


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_what_nvcc_was_asked_for_is_what_is_read(tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k(int *x) { *x = 1; }")
    flags = ["-gencode=arch=compute_80,code=[sm_80,compute_80]", "-gencode=arch=compute_90a,code=sm_90a"]
    built = subprocess.run(["nvcc", "-c", *flags, "k.cu", "-o", "k.o"], cwd=tmp_path, capture_output=True)
    if built.returncode:
        pytest.skip("this nvcc cannot build for sm_90a")
    ((group,),) = (library.groups for library in scan(str(tmp_path / "k.o")))
    assert (group.sass, [target.arch.sm for target in group.ptx]) == (Group.parse("80 90a").sass, [80])
    assert float(group.ptx[0].isa) >= 8
