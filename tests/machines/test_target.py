import argparse
import subprocess
import sys

import pytest

from envsolve.cli import target as flags
from envsolve.cli.options import target_options
from envsolve.commands.target_context import target_request
from envsolve.machines.target import resolve
from envsolve.model.errors import InputError
from envsolve.model.machine import Driver

pytestmark = pytest.mark.usefixtures("put")
T4 = "Tesla T4|7|5|15360"


def machines(line="", environ=None, **keywords):
    parser = argparse.ArgumentParser()
    flags.add_arguments(parser)
    request = target_request(target_options(parser.parse_args(line.split())))
    return resolve(request, environ=environ or {}, **keywords)


def one(*arguments, **keywords):
    (machine,) = machines(*arguments, **keywords)
    return machine


def pairs(found):
    return [(machine.gpus[0].arch.sm, machine.driver and machine.driver.version) for machine in found]


def test_a_declared_target_takes_nothing_from_the_host():
    machine = one("--gpu a100")
    assert (machine.platform, machine.origin) == ("linux-64", "--gpu")
    assert not (machine.driver or machine.glibc or machine.system or machine.active_python)


def test_a_declared_target_imports_neither_nvml_nor_toml():
    code = (
        "import sys; from envsolve.machines.target import *; resolve(TargetRequest(('a100',), ('535',)), environ={});"
        "print({'pynvml', 'ctypes', 'tomllib', 'tomli', 'difflib', 'subprocess'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--gpu a100 --gpu t4 --driver 535", [(80, "535"), (75, "535")]),
        ("--gpu a100 --gpu t4 --driver 535 --driver 470.82.01", [(80, "535"), (75, "470.82.01")]),
        ("--gpu a100@R550 --gpu t4 --driver 470", [(80, "550"), (75, "470")]),
        ("--gpu a100@550,t4", [(80, "550"), (75, None)]),
        ("--gpu a100 --gpu A100 --gpu=", [(80, None)]),
    ],
)
def test_gpus_and_their_drivers(line, expected):
    assert pairs(machines(line)) == expected


@pytest.mark.parametrize(
    ("line", "driver"),
    [
        ("--gpu t4 --driver 535.104.05", Driver("535.104.05", "12.2")),
        ("--gpu t4 --driver 570.144", Driver("570.144", "12.8")),
        ("--gpu t4 --driver 551.86", Driver("551.86", "12.4", windows=True)),
        ("--gpu t4 --driver 560.94 --platform wsl2", Driver("560.94", "12.6", windows=True)),
        ("--gpu t4 --driver 525 --platform win-64", Driver("528", "12.0", windows=True)),
        ("--gpu t4 --driver 700.10.01", Driver("700.10.01")),
        ("--gpu orin --driver 540.4.0", Driver("540.4.0")),
    ],
)
def test_driver_numbers(line, driver):
    assert one(line).driver == driver


@pytest.mark.parametrize(
    ("line", "platform"),
    [
        ("--gpu g5g.xlarge", "linux-aarch64"),
        ("--gpu gh200 --platform linux-64", "linux-64"),
        ("--gpu t4 --platform linux/arm64", "linux-aarch64"),
        ("--gpu t4 --platform wsl2", "linux-64"),
    ],
)
def test_platforms(line, platform):
    assert one(line).platform == platform


@pytest.mark.parametrize(
    ("line", "environ", "message"),
    [
        ("--gpu t4 --driver 12.2", {}, "^--driver: '12.2' is a CUDA version.*535"),
        ("--gpu t4 --driver latest", {}, "^--driver: 'latest' is not a driver"),
        ("--gpu t4@53", {}, "^--gpu: '53' is not a driver"),
        ("--gpu t4 --driver 535,550", {}, "2 drivers for 1 machine;"),
        ("--gpu t4 --platform osx-arm64", {}, "^--platform: unknown platform"),
        ("--gpu t4 --python-version 3", {}, "^--python-version: '3' is not"),
        ("--machine missing.json", {}, "^missing.json: cannot be read"),
        ("", {"ENVSOLVE_GPU": "rtx3800"}, "^ENVSOLVE_GPU: unknown GPU"),
        ("", {"ENVSOLVE_THIS_IMAGE": "maybe"}, "^ENVSOLVE_THIS_IMAGE: must be 1 or 0"),
        ("--gpu t4", {"CONDA_OVERRIDE_CUDA": "new"}, "^CONDA_OVERRIDE_CUDA: 'new' is not"),
        ("--gpu t4", {"CONDA_OVERRIDE_GLIBC": "musl"}, "^CONDA_OVERRIDE_GLIBC: 'musl' is not"),
        ("--gpu gh200 --this-image", {}, "this image is linux-64, but the target is linux-aarch64"),
    ],
)
def test_a_bad_value_names_its_place(line, environ, message):
    with pytest.raises(InputError, match=message):
        machines(line, environ)


def test_each_place_outranks_the_next(put, nvml):
    nvml(T4)
    config = put("envsolve.toml", 'gpu = "a40"')
    environ = {"ENVSOLVE_GPU": "a100", "CONDA_OVERRIDE_CUDA_ARCH": "6.1"}
    found = [one("--gpu h100", environ, pasted_gpus=["Tesla K80"]), one("", environ, pasted_gpus=["Tesla K80"])]
    environ["ENVSOLVE_GPU"] = ""
    found.append(one("", environ, pasted_gpus=["Tesla K80"]))
    config.unlink()
    found += [one("", environ, pasted_gpus=["Tesla K80"]), one("", environ), one()]
    assert [(machine.gpus[0].arch.sm, machine.origin) for machine in found] == [
        (90, "--gpu"),
        (80, "ENVSOLVE_GPU"),
        (86, "envsolve.toml"),
        (37, "the pasted report"),
        (61, "CONDA_OVERRIDE_CUDA_ARCH"),
        (75, "this machine"),
    ]


def test_fields_come_from_different_places(put):
    put("envsolve.toml", 'gpu = "a100@470"\npython-version = "3.10.4"')
    machine = one("", {"ENVSOLVE_DRIVER": "550", "ENVSOLVE_PLATFORM": " ", "CONDA_OVERRIDE_GLIBC": "2.17"})
    assert (machine.driver.version, machine.python, machine.glibc) == ("550", "3.10", "2.17")
    assert machine.origin == "envsolve.toml, ENVSOLVE_DRIVER, CONDA_OVERRIDE_GLIBC"


def test_paired_drivers_leave_with_their_gpus(put):
    put("envsolve.toml", 'gpu = ["k80", "t4"]\ndriver = [470, 535]')
    assert pairs(machines()) == [(37, "470"), (75, "535")]
    assert pairs(machines("--gpu h100 --gpu l4")) == [(90, None), (89, None)]


@pytest.mark.parametrize(
    ("environ", "driver"),
    [
        ({"CONDA_OVERRIDE_CUDA": "12.4"}, Driver("550", "12.4")),
        ({"CONDA_OVERRIDE_CUDA": "12"}, Driver("525", "12.0")),
        ({"CONDA_OVERRIDE_CUDA": "0"}, None),
        ({"CONDA_OVERRIDE_CUDA": "12.4", "UV_CUDA_DRIVER_VERSION": "560.35.03"}, Driver("560.35.03", "12.6")),
    ],
)
def test_override_variables(environ, driver):
    assert one("--gpu t4", environ).driver == driver


def test_a_pasted_driver_serves_only_its_own_kind_of_gpu():
    paste = {"pasted_gpus": ["Tesla K80", "Tesla K80"], "pasted_driver": "470.82.01"}
    assert pairs(machines("--gpu k80 --gpu h100", **paste)) == [(37, "470.82.01"), (90, None)]
    assert len(one(**paste).gpus) == 1


def test_a_paste_with_an_unknown_gpu_is_undecided(nvml):
    nvml(T4)
    machine = one(pasted_gpus=["Graphics Device"], pasted_driver="Could not collect")
    assert not machine.gpus and not machine.driver and "Graphics Device" in machine.absent


def test_a_driver_alone_overrides_the_probe(nvml):
    nvml(T4)
    machine = one("--driver 470")
    assert (str(machine), machine.glibc) == ("Tesla T4 (sm_75), driver 470", "2.35")
    assert machine.origin == "this machine, --driver"


@pytest.mark.usefixtures("no_nvml")
def test_a_laptop_lends_the_target_nothing():
    machine = one("--python-version 3.9")
    assert (machine.gpus, machine.glibc, machine.system, machine.python) == ((), "", None, "3.9")
    assert machine.absent == "no NVIDIA driver is installed"


def test_a_file_yields_to_its_own_place_but_not_to_a_lower_one(put, sample):
    put("nodes.json", sample("nodes.json"))
    put("smi.txt", sample("smi-h100.txt"))
    lower = {"ENVSOLVE_DRIVER": "535", "ENVSOLVE_PLATFORM": "linux-aarch64"}
    found = machines("--machine nodes.json --machine smi.txt", lower)
    assert pairs(found) == [(90, "550.90.07"), (75, "470.82.01"), (90, "580.178.04")]
    assert [machine.platform for machine in found] == ["linux-64", "linux-aarch64", "linux-aarch64"]
    assert pairs(machines("--gpu l4 --machine nodes.json --driver 580")) == [(89, "580"), (90, "580"), (75, "580")]


def test_nodes_made_alike_by_a_flag_are_judged_once(put):
    put("fleet", "a: Tesla T4, 470.82.01\nb: Tesla T4, 535.104.05\n")
    assert one("--machine fleet --driver 550").nodes == ("a", "b")


@pytest.fixture
def cuda_image(put):
    for name in (".dockerenv", "usr/local/cuda/lib64/libnvrtc.so.11.8.89"):
        put(name)


@pytest.mark.usefixtures("cuda_image")
def test_an_image_that_holds_cuda_is_used_and_named():
    machine = one("--gpu a100")
    assert (machine.system.cuda, machine.system.complete, machine.glibc) == ("11.8", True, "2.35")
    assert machine.origin == "--gpu, this image (CUDA 11.8, glibc 2.35)"


@pytest.mark.usefixtures("cuda_image")
def test_an_image_is_not_used_for_another_platform_a_paste_or_when_declined():
    found = [
        one("--gpu gh200"),
        one(pasted_gpus=["Tesla T4"]),
        one("--gpu t4 --no-this-image"),
        one("--gpu t4", {"ENVSOLVE_THIS_IMAGE": "0"}),
    ]
    assert {(machine.system, machine.glibc) for machine in found} == {(None, "")}


@pytest.mark.parametrize(
    "names",
    [
        [".dockerenv"],
        [".dockerenv", "usr/lib/x86_64-linux-gnu/libcuda.so.1"],
        [".dockerenv", "usr/local/cuda/bin/nvcc", "usr/local/cuda/lib64/libcudart.so.13"],
        ["usr/local/cuda/lib64/libnvrtc.so.12.4.127"],
    ],
    ids=["plain container", "lent driver", "compiler only", "workstation"],
)
def test_elsewhere_the_target_is_as_on_a_laptop(put, names):
    on_laptop = one("--gpu a100")
    for name in names:
        put(name)
    assert one("--gpu a100") == on_laptop


def test_a_base_image_under_buildkit(put):
    put("proc/self/mounts", "overlay / overlay rw 0 0\n")
    put("usr/local/cuda/lib64/libcudart.so.12.4.127")
    system = one("--gpu a100", {"CUDA_VERSION": "12.4.1"}).system
    assert (system.cuda, system.complete) == ("", True)


def test_asking_for_this_image_gives_its_python_too(put):
    venv = put("venv/pyvenv.cfg", "version = 3.8.10\n").parent
    machine = one("--gpu a100", {"ENVSOLVE_THIS_IMAGE": "yes", "VIRTUAL_ENV": str(venv)})
    assert (machine.active_python, machine.glibc, machine.system.complete) == ("3.8", "2.35", True)


def test_every_gpu_is_judged_on_every_platform_and_named_by_it():
    found = machines("--gpu t4 --gpu a100 --driver 535.104 --driver 550.54 --platform win-64,linux-64")
    assert [str(machine).partition("driver ")[2] for machine in found] == [
        "535.104, win-64",
        "550.54, win-64",
        "535.104, linux-64",
        "550.54, linux-64",
    ]


def test_a_windows_driver_without_a_platform_says_what_is_assumed():
    assert "WSL2" in one("--gpu t4 --driver 551.86").assumed
    assert not one("--gpu t4 --driver 551.86 --platform wsl2").assumed


def test_glibc_comes_from_the_highest_place(put):
    put("node.json", '{"gpus": ["t4"], "glibc": "2.31"}')
    put("envsolve.toml", 'glibc = "2.17"')
    assert one("--gpu t4", {"CONDA_OVERRIDE_GLIBC": "2.35"}).glibc == "2.17"
    assert one("--gpu t4", {"ENVSOLVE_GLIBC": "2.27"}).glibc == "2.27"
    assert one("--machine node.json").glibc == "2.31"


@pytest.mark.parametrize(
    ("gpu", "driver", "on_path", "ceiling"),
    [
        (T4, "535.104.05", True, "12.9"),
        (T4, "535.104.05", False, None),
        (T4, "470.82.01", True, None),
        (T4, "580.65.06", True, None),
        ("NVIDIA GeForce RTX 3080|8|6|10240", "535.104.05", True, None),
    ],
)
def test_cuda_compat_counts_on_the_loaders_path_of_an_eligible_host(put, nvml, gpu, driver, on_path, ceiling):
    nvml(gpu, driver=driver)
    folder = put("usr/local/cuda-12.9/compat/libcuda.so.575.57.08").parent
    machine = one("", {"LD_LIBRARY_PATH": str(folder)} if on_path else {})
    assert (machine.compat_driver and machine.compat_driver.cuda) == ceiling
