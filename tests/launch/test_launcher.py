import json
import socket

import pytest

from envsolve.environments.launcher import probe
from envsolve.model.errors import InputError

# Like ssh: the words are joined and split again, variables stay behind, and there is a banner.
REMOTE = ["sh", "-c", 'echo "Welcome {to} the cluster"; cd /; env -i sh -c "$*"; echo bye', "remote"]
# Like `srun --label --ntasks 2`.
TWO_TASKS = [
    "sh",
    "-c",
    'job=$(cat); for n in 0 1; do printf "%s\\n" "$job" | "$@" | fold -w 1024 | sed "s/^/$n: /"; done',
    "tasks",
]


def test_checks_need_only_the_interpreter_there_and_one_job(environment, tmp_path):
    counting = ["sh", "-c", f'echo job >> {tmp_path / "jobs"}; exec "$@"', "counting"]
    result = environment.install("torch", "cupy").launch(launcher=[*counting, *REMOTE])
    assert (result.verdict, len(result.checks)) == ("pass", 6)
    assert (tmp_path / "jobs").read_text() == "job\n"
    assert result.checks[0].device == f"cuda:0 Stub A on {socket.gethostname()}"


def test_each_task_of_a_job_reports(environment):
    result = environment.launch(launcher=TWO_TASKS)
    assert [check.status for check in result.checks] == ["pass", "pass"]
    assert {check.node for check in result.checks} == {socket.gethostname()}


@pytest.mark.parametrize("launcher", [REMOTE, TWO_TASKS])
def test_a_probe_comes_back_without_the_launchers_noise(launcher):
    assert json.loads(probe(launcher))["schema"] == 1


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        (["no-such-scheduler"], "no-such-scheduler: cannot be run"),
        (["sh", "-c", "exit 7"], "exited with status 7"),
        (["sh", "-c", '"$@" </dev/null', "deaf"], "does it pass standard input on"),
    ],
)
def test_a_launcher_that_runs_nothing_is_bad_input(environment, launcher, cause):
    with pytest.raises(InputError, match=cause):
        environment.launch(launcher=launcher)
    with pytest.raises(InputError, match=cause):
        probe(launcher)
