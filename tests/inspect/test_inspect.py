import pytest

from envsolve.cli import main
from envsolve.matrix import catalogue
from tests.binaries.fakes import conda, dll, elf, fatbin, tarred, zipped

TAGS = "cp310-cp310-manylinux1_x86_64"


def torch_wheel(write, version, library, **others):
    files = {f"torch/lib/{name}.so": data for name, data in {"libtorch_cuda": library, **others}.items()}
    return write(f"torch-{version}-{TAGS}.whl", zipped(files))


def test_without_a_target_the_groups_are_listed_and_the_verdict_is_open(inspect, write):
    library = elf(fatbin("80 90a", "80@9.0") * 2 + fatbin("100f"), needed=["libcudart.so.13"])
    report = inspect(write("k.so", library))
    assert (report["schema"], report["verdict"], report["status"]) == (1, "undecided", 3)
    assert [{key: group[key] for key in ("sass", "ptx", "count")} for group in report["libraries"][0]["groups"]] == [
        {"sass": ["sm_80", "sm_90a"], "ptx": [{"arch": "compute_80", "isa": "9.0"}], "count": 2},
        {"sass": ["sm_100f"], "ptx": [], "count": 1},
    ]
    assert report["libraries"][0]["links"] == ["libcudart.so.13"]
    assert inspect("k.so", "--allow-undecided")["status"] == 0


@pytest.mark.parametrize(
    ("sass", "ptx", "links", "target", "errors"),
    [
        ("80", "", "", "rtx4090", []),
        ("70 80", "", "", "h100", ["arch-too-new"]),
        ("75 80", "80@8.0", "", "v100", ["arch-dropped"]),
        ("80", "80@8.4", "", "h100@535", ["ptx-too-new"]),
        ("80", "80@8.4", "", "h100@550", []),
        ("90", "", "libcudart.so.13", "h100@535", ["driver-too-old"]),
        ("90", "90@9.0", "", "h100@535", ["driver-too-old"]),
        ("90", "", "", "h100@470", ["driver-broken"]),
        ("70", "70@6.5", "libcudart.so.10.2", "a100", []),
        ("70", "70@6.5", "libcudart.so.10.2 libcublas.so.10", "a100", ["arch-too-new"]),
    ],
)
def test_a_lone_library(inspect, write, sass, ptx, links, target, errors):
    report = inspect(write("k.so", elf(fatbin(sass, ptx), needed=links.split())), f"--gpu {target}")
    assert (report["errors"], report["status"]) == (errors, int(bool(errors)))
    assert not any("envsolve fix" in finding["help"] for finding in report["findings"])


@pytest.mark.parametrize(
    ("groups", "gpu", "passes"),
    [
        ({"70 80": 30, "70 80 90": 1}, "h100", False),  # Never the union.
        ({"75": 30, "70 80 90": 2}, "h100", False),  # A static library beside the extension's own kernels.
        ({"80": 50, "70": 40, "60 70 80": 5}, "p100", True),  # Tuned kernels beside general ones.
        ({"80": 50, "90": 40, "60 70 80": 5}, "h100", False),
        ({"80": 50, "90a": 10}, "h100", True),  # Nothing but kernels chosen at run time.
        ({"80": 50, "90a": 10}, "b200", False),
    ],
)
def test_which_group_of_an_unknown_library_decides(inspect, write, groups, gpu, passes):
    library = elf(b"".join(fatbin(sass) * count for sass, count in groups.items()))
    assert inspect(write("k.so", library), f"--gpu {gpu}")["verdict"] == ("pass" if passes else "fail")


@pytest.mark.parametrize(
    ("files", "errors", "warnings"),
    [
        ({"_C.so": "80 90", "libnvjpeg.1a2b.so.11": "70 80"}, [], []),
        ({"_C.so": "70 80", "libcublas.so.11": "80 90"}, ["arch-too-new"], []),
        ({"libcufft.so.10": "80 90|80 90", "libcufftw.so.10": "52"}, [], []),
        ({"libcufftw.so.12": "75"}, [], []),
        ({"libk_cuda117.so": "70 80", "libk_cuda121.so": "80 90"}, [], ["arch-too-new"]),
        ({"libk_cuda110.so": "70 80", "libk_cuda117.so": "70 80"}, ["arch-too-new"], []),
        ({"_C.so": "80 90", "_blackwell.so": "100a"}, [], ["arch-dropped"]),
        ({"a.so": "75", "b.so": "90"}, ["arch-too-new"], []),
    ],
)
def test_which_libraries_of_an_unknown_wheel_decide(inspect, write, files, errors, warnings):
    members = {f"k/{name}": elf(b"".join(map(fatbin, lists.split("|")))) for name, lists in files.items()}
    report = inspect(write(f"k-1.0-{TAGS}.whl", zipped(members)), "--gpu h100")
    assert (report["errors"], report["warnings"]) == (errors, warnings)


def test_data_names_a_known_packages_deciding_library_and_list(inspect, write):
    own, static = fatbin("70 75 80 86 90 100 120"), fatbin("50 60 70")
    path = torch_wheel(write, "2.8.0", elf(own + static * 9), libtorch_cuda_linalg=elf(fatbin("50 60 70 80") * 99))
    assert inspect(path, "--gpu p100")["errors"] == ["arch-dropped"]
    assert inspect(path, "--gpu h100")["errors"] == []


def test_a_private_build_for_one_gpu_is_not_judged_by_the_matrix(inspect, write):
    path = torch_wheel(write, "2.8.0", elf(fatbin("86") * 9 + fatbin("80 90")))
    assert (inspect(path, "--gpu h100")["status"], inspect(path, "--gpu a10")["status"]) == (1, 0)


@pytest.mark.parametrize("version", ["1.4.0", "1.12.1", "2.0.1", "2.4.1", "2.11.0"])
def test_the_verdict_on_a_release_is_that_of_audit(inspect, write, capsys, version):
    row = next(
        each
        for each in catalogue.load().builds("torch", version)
        if (each.origin, each.platform) == ("pypi", "linux-64")
    )
    lists = (" ".join(map(str, targets)) for targets in (row.kernels.sass, row.kernels.ptx))
    path = torch_wheel(write, version, elf(fatbin(*lists)))
    write("requirements.txt", f"torch=={version}\n")
    for target in ("k80@470", "v100@535", "a100@470", "h100@580", "b200@580"):
        status = main(["audit", "requirements.txt", "--gpu", target, "-q"])
        capsys.readouterr()
        assert inspect(path, f"--gpu {target}")["status"] == status, target


def test_a_companion_that_cannot_run_fails(inspect, write):
    path = write(f"xformers-0.0.20-{TAGS}.whl", zipped({"xformers/_C.so": elf(fatbin("70 80"))}))
    (finding,) = inspect(path, "--gpu h100")["findings"]
    assert (finding["severity"], finding["package"]) == ("error", "xformers")
    assert "envsolve matrix xformers --gpu sm_90" in finding["help"]


def test_an_installed_package_is_known_by_its_record(inspect, write):
    files = {"libtorch_cuda.so": "70 75 80 86 90 100 120", "libtorch_cuda_linalg.so": "50 60"}
    for name, sass in files.items():
        write(f"site/torch/lib/{name}", elf(fatbin(sass)))
    write("site/torch-2.8.0.dist-info/RECORD", "".join(f"torch/lib/{name},,\n" for name in files))
    for subject in ("site", "site/torch", "site/torch/lib"):
        assert inspect(subject, "--gpu h100")["status"] == 0
        assert inspect(subject, "--gpu p100")["findings"][0]["package"] == "torch"
    assert inspect("site/torch/lib/libtorch_cuda_linalg.so", "--gpu p100")["status"] == 0


@pytest.mark.parametrize(("suffix", "pack"), [("conda", conda), ("tar.bz2", lambda files: tarred(files, "bz2"))])
def test_conda_packages(inspect, write, suffix, pack):
    path = write(f"libtorch-9.9-cuda126_h1_0.{suffix}", pack({"lib/libtorch_cuda.so": elf(fatbin("70 80"))}))
    assert inspect(path, "--gpu a100@470")["errors"] == ["driver-too-old"]


def test_cpu_builds_fail_and_other_files_without_kernels_pass(inspect, write):
    library = elf()
    cpu = write(f"torch-2.5.1+cpu-{TAGS}.whl", zipped({"torch/lib/libtorch_cpu.so": library}))
    assert inspect(cpu, "--gpu h100")["errors"] == ["cpu-build"]
    report = inspect(write("plain.so", library), "--gpu h100")
    assert (report["status"], report["notes"]) == (0, ["no-gpu-package"])


def test_platform_and_python(inspect, write):
    windows = write("k-1-cp310-cp310-win_amd64.whl", zipped({"k/_C.pyd": dll(fatbin("90"))}))
    assert inspect(windows, "--gpu h100")["errors"] == ["no-such-build"]
    assert inspect(windows, "--gpu h100 --platform win-64")["errors"] == []
    assert inspect(windows, "--gpu h100 --platform win-64 --python-version 3.12")["errors"] == ["no-such-build"]
    stable = write(
        "k-1-cp39-abi3-linux_x86_64.whl", zipped({"k/_C.so": elf(fatbin("90")), "k/k.dll": dll(fatbin("70"))})
    )
    assert inspect(stable, "--gpu h100 --python-version 3.12")["errors"] == []


def test_a_fleet_gets_a_column_for_each_gpu(write, capsys):
    assert main(["inspect", write("k.so", elf(fatbin("80", "80@8.0"))), "--gpu", "v100,a100,h100"]) == 1
    header, row = capsys.readouterr().out.splitlines()[1:3]
    assert header.split()[-6:] == ["on", "sm_70", "on", "sm_80", "on", "sm_90"]
    assert row.split()[-4:] == ["no", "code", "native", "JIT"]


def test_a_damaged_file_among_others_is_named_and_the_rest_is_read(inspect, write):
    write("k/good.so", elf(fatbin("90")))
    write("k/cut.so", elf(fatbin("90"))[:-40])
    report = inspect("k", "--gpu h100")
    assert (report["status"], report["verdict"], len(report["libraries"])) == (2, "undecided", 1)
    assert "cut.so: truncated" in report["unreadable"][0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(None, "no such file"), (b"", "not a wheel"), (b"PK\3\4", "cannot be unpacked"), (elf()[:99], "truncated")],
)
def test_bad_input_is_one_line(write, capsys, data, cause):
    assert main(["inspect", "x.whl" if data is None else write("x.whl", data)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("envsolve: error: x.whl: ") and cause in line


def test_names_inside_an_archive_cannot_drive_the_terminal(write, capsys):
    main(["inspect", write("x.whl", zipped({"\x1b[2Jk.so": elf(fatbin("70"))})), "--gpu", "h100"])
    assert "\x1b" not in capsys.readouterr().out
