"""Crashes, hangs and interruptions: what they cost, and that they leave nothing behind."""

import os
import signal
import subprocess
import sys
import time

import pytest

HANG = "import subprocess, time; subprocess.Popen(['sleep', '600']); {}; time.sleep(600)"


def statuses(result):
    return {check.name: check.status for check in result.checks if check.status != "pass"}


@pytest.mark.parametrize(
    ("code", "detail"),
    [
        ("import ctypes; ctypes.string_at(0)", "the process was killed by SIGSEGV"),
        ("os._exit(0)", "the process exited with status 0"),
        ("import time; os.fork() and os.abort(); time.sleep(600)", "the process was killed by SIGABRT"),
        (HANG.format("pass"), "no answer in 3 s"),
    ],
)
def test_a_crash_or_hang_costs_one_check(environment, code, detail):
    result = environment.install("torch").launch(STANDIN_mm=code, timeout=3)
    assert statuses(result) == {"torch matmul": "fail"}
    assert (result.checks[2].detail, len(result.checks)) == (detail, 4)
    assert not environment.leftovers()


@pytest.mark.parametrize(("sticky", "imports"), [("0", 1), ("700", 2)])
def test_only_a_ruined_context_needs_a_new_child(environment, tmp_path, sticky, imports):
    count = f"open({str(tmp_path / 'imports')!r}, 'a').write('x')"
    environment.install("torch").launch(STANDIN_mul="1 / 0", STUB_STICKY=sticky, STANDIN_import_torch=count)
    assert len((tmp_path / "imports").read_text()) == imports


def test_what_a_framework_prints_or_reads_disturbs_nothing(environment):
    noise = r"os.write(1, b'\xff' * 300000); os.write(2, b'{' * 300000); assert not os.read(0, 1)"
    assert environment.install("torch").launch(STANDIN_mm=noise).verdict == "pass"


def test_children_run_side_by_side(environment, tmp_path):
    meet = f"os.write(os.open({str(tmp_path / 'pipe')!r}, os.O_WRONLY), b'x')"
    wait = f"open({str(tmp_path / 'pipe')!r}).read(1)"
    os.mkfifo(tmp_path / "pipe")
    result = environment.install("torch", "cupy").launch(STANDIN_mm=meet, STANDIN_raw_kernel=wait, timeout=10)
    assert result.verdict == "pass"


def test_a_gpu_in_exclusive_mode_gets_one_child_at_a_time(environment, tmp_path):
    hold = (
        f"import fcntl, time; held = os.open({str(tmp_path / 'gpu')!r}, os.O_CREAT | os.O_RDWR);"
        "fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB); time.sleep(0.3)"
    )
    result = environment.install("torch", "cupy").launch(
        STUB_COMPUTE_MODE="3", STANDIN_mm=hold, STANDIN_raw_kernel=hold
    )
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_an_interruption_leaves_nothing(environment, tmp_path, send, number):
    ready = tmp_path / "ready"
    variables = {**environment.install("torch").variables, "STANDIN_mm": HANG.format(f"open({str(ready)!r}, 'w')")}
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"from envsolve.environments.runner import launch; launch({environment.python!r}, variables={variables!r})"
    )
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, stderr=subprocess.DEVNULL) as user:
        while not ready.exists() and user.poll() is None:
            time.sleep(0.02)
        assert len(environment.leftovers(patience=0)) >= 3
        send(user.pid, number)
    assert not environment.leftovers()
    assert not list(environment.scratch.iterdir())


def test_a_job_that_is_killed_is_not_a_pass(environment):
    kill = "import time; os.kill(os.getppid(), 9); time.sleep(600)"
    result = environment.install("torch").launch(STANDIN_mm=kill)
    assert result.verdict == "undecided"
    assert statuses(result)["torch matmul"] == "skipped"
    assert [finding.message for finding in result.findings] == ["the job ended before its last check"]
    assert not environment.leftovers()
