"""Building CUDA code as an extension's `setup.py` would: the same nvcc, host compiler and architecture list."""

import os
import re
import subprocess
import tempfile

from . import driver, sums, survey
from .outcomes import Failure, compare

_SOURCE = r"""
#include <cstdio>
#include <cstdlib>

__global__ void twice_plus_one(float *values) { values[threadIdx.x] = values[threadIdx.x] * 2 + 1; }

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    printf("CUDA error %d: %s\n", status, cudaGetErrorString(status));
    exit(1);
}

int main(int, char **arguments) {
    float values[] = {VALUES}, *memory;
    const int count = sizeof values / sizeof *values;
    check(cudaSetDevice(atoi(arguments[1])));
    check(cudaMalloc(&memory, sizeof values));
    check(cudaMemcpy(memory, values, sizeof values, cudaMemcpyHostToDevice));
    twice_plus_one<<<1, count>>>(memory);
    check(cudaGetLastError());
    check(cudaMemcpy(values, memory, sizeof values, cudaMemcpyDeviceToHost));
    for (int i = 0; i < count; i++) printf("%f\n", values[i]);
}
""".replace("VALUES", ", ".join(map(str, sums.VECTOR)))


def build(gpu):
    # type: (int) -> str
    nvcc = _find()
    release = "".join(re.findall(r"release (\d+\.\d+)", _run([nvcc, "--version"]))[:1])
    wanted = _torch_cuda()
    if wanted and wanted.split(".")[0] != release.split(".")[0]:
        message = "nvcc is CUDA {}, and torch builds extensions only with its own major: it has CUDA {}"
        raise Failure(message.format(release, wanted), "compiler-mismatch")
    program = os.path.join(tempfile.mkdtemp(), "check")
    with open(program + ".cu", "w") as file:
        file.write(_SOURCE)
    host = ["-ccbin", os.environ["CC"]] if os.environ.get("CC") else []
    _run([nvcc, program + ".cu", "-o", program] + host + _targets(gpu))
    compare(_launch(program, gpu), sums.elementwise())
    return "nvcc {}".format(release)


def _launch(program, gpu):
    # type: (str, int) -> list[float]
    try:
        return [float(word) for word in _run([program, str(gpu)]).split()]
    except Failure as failure:
        archs, first = os.environ.get("TORCH_CUDA_ARCH_LIST"), str(failure).splitlines()[0]
        if archs and first.startswith("CUDA error 209"):
            message = "TORCH_CUDA_ARCH_LIST={} leaves out sm_{} ({})".format(archs, driver.capability(gpu), first)
            raise Failure(message, "compiler-arch")
        raise


def _find():
    # type: () -> str
    """Where torch looks: a toolkit that is named is the only one tried."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    places = [os.path.join(home, "bin")] if home else os.environ["PATH"].split(os.pathsep) + ["/usr/local/cuda/bin"]
    for place in places:
        path = os.path.join(place, "nvcc.exe" if os.name == "nt" else "nvcc")
        if os.path.isfile(path):
            return path
    raise Failure("there is no nvcc " + ("in " + places[0] if home else "on PATH"), "compiler-mismatch")


def _torch_cuda():
    # type: () -> str
    try:
        with open(os.path.join(survey.locate("torch") or "", "version.py")) as file:
            return "".join(re.findall(r"(?m)^cuda\b.*= *['\"]([\d.]+)", file.read())[:1])
    except EnvironmentError:
        return ""


def _targets(gpu):
    # type: (int) -> list[str]
    """The numbers in `TORCH_CUDA_ARCH_LIST`. Without one, or with names such as `Ampere` in it, the GPU's own."""
    entries = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
    if not entries or not all(re.match(r"\d+\.\d[af]?(\+PTX)?$", entry) for entry in entries):
        entries = [str(driver.capability(gpu))]
    flags = []
    for entry in entries:
        arch, _, ptx = entry.replace(".", "").partition("+")
        for kind in ["sm", "compute"] if ptx else ["sm"]:
            flags.append("-gencode=arch=compute_{0},code={1}_{0}".format(arch, kind))
    return flags


def _run(command):
    # type: (list[str]) -> str
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = process.communicate()[0].decode("ascii", "ignore")
    if process.returncode:
        errors = re.findall(r"(?im)^.*\b(?:error|fatal)\b.*$", output)[:1]
        raise Failure("\n".join(errors + [output, "exit status {}".format(process.returncode)]))
    return output
