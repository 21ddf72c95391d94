"""Closed and full standard streams."""

import os
import subprocess
import sys

import pytest

PASSING = "audit requirements.txt --gpu t4 --driver 535"


def shell(arguments, **keywords):
    command = ["sh", "-c", f'"$0" -m envsolve {arguments}', sys.executable]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **keywords)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error_even_when_the_spec_passes(project):
    done = shell(f"{PASSING} > /dev/full")
    assert (done.returncode, done.stderr) == (
        2,
        "envsolve: error: the output cannot be written: No space left on device\n",
    )


def test_a_closed_pipe_ends_quietly_with_the_shells_status(project):
    reader, writer = os.pipe()
    os.close(reader)
    done = shell(PASSING, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_closed_streams_leave_the_status_to_tell(project):
    done = shell("audit requirements.txt --gpu h100 >&- <&-")
    assert (done.returncode, done.stderr) == (1, "")
