"""The hook, the Action, and everything that docs/ci.md shows."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
[HOOK] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
PAGE = (ROOT / "docs" / "ci.md").read_text()
needs_bash = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="the Action's scripts need bash")


def shown(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", PAGE)


def codes(ran):
    return {finding["code"] for finding in ran.json["findings"] if finding["severity"] != "note"}


@pytest.fixture
def action(project, tmp_path_factory):
    """Runs the steps as a runner would. Without `install`, this interpreter's envsolve stands in for the first."""
    temp = tmp_path_factory.mktemp("runner")

    def run(inputs, install=False):
        assert set(inputs) <= set(ACTION["inputs"])
        values = {name: inputs.get(name, about.get("default", "")) for name, about in ACTION["inputs"].items()}
        runner = {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(ROOT), "GITHUB_STEP_SUMMARY": "summary.md"}
        if not install:
            program = temp / "envsolve" / "bin" / "envsolve"
            program.parent.mkdir(parents=True, exist_ok=True)
            program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m envsolve "$@"\n')
            program.chmod(0o755)
        for step in ACTION["runs"]["steps"][not install :]:
            own = {key: values[re.fullmatch(r"\${{ inputs\.(\S+) }}", value)[1]] for key, value in step["env"].items()}
            bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(bash, env={**os.environ, **runner, **own}, capture_output=True, text=True)
        return done

    return run


def documented_inputs():
    return yaml.safe_load(shown("yaml")[1])["jobs"]["gpu-stack"]["steps"][1]["with"]


def test_no_input_is_pasted_into_a_script_and_each_is_documented():
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])
    assert all(f"`{name}`" in PAGE for name in ACTION["inputs"])


@needs_bash
def test_the_action_annotates_summarises_and_fails(action):
    done = action(documented_inputs())
    assert done.returncode == 1
    assert done.stdout.startswith("::error title=envsolve arch-too-new,file=requirements.txt,line=1,")
    assert Path("summary.md").read_text().startswith("### envsolve fail: requirements.txt")
    assert len(json.loads(Path("envsolve.sarif").read_text())["runs"][0]["properties"]["targets"]) == 2


@needs_bash
def test_the_actions_inputs_are_only_values(action, project):
    name = project("-a b;$(touch ran)*.txt", "torch==1.12.1\nnumpy<2\n")
    inputs = {"gpu": "NVIDIA A100", "ignore": "arch-too-new\ndriver-floor", "allow-undecided": "true", "driver": "535"}
    done = action({**inputs, "paths": f"{name}\n\n", "fail-on": "warning", "python-version": "3.9"})
    assert (done.returncode, done.stderr) == (0, "") and "Python 3.9" in done.stdout
    assert not Path("ran").exists()


@needs_bash
@pytest.mark.network
def test_the_action_installs_envsolve(action):
    done = action({**documented_inputs(), "interpreter": sys.executable}, install=True)
    assert done.returncode == 1 and "arch-too-new" in done.stdout


@pytest.mark.parametrize(
    ("names", "audited"),
    [
        (
            "a/envsolve.toml requirements.txt a/dev-requirements.in requirements/gpu.txt environment.yml",
            True,
        ),
        (
            "environment-gpu.yaml pyproject.toml pixi.toml pylock.toml uv.lock",
            True,
        ),
        (
            "Dockerfile a/Dockerfile.cuda gpu.dockerfile Containerfile",
            True,
        ),
        ("train.py notes.txt Dockerfile.dockerignore dockerfile.md dockerfile.py Cargo.lock .github/ci.yml", False),
    ],
)
def test_the_hook_picks_specs(names, audited):
    for name in names.split():
        assert bool(re.search(HOOK["files"], name) and not re.search(HOOK["exclude"], name)) == audited, name


@pytest.mark.parametrize("language", ["system", pytest.param("python", marks=pytest.mark.network)])
def test_the_hook_under_pre_commit(project, tmp_path_factory, monkeypatch, language):
    """With `system` the hook runs this interpreter's envsolve; with `python`, pre-commit installs the last commit."""
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    [repo] = yaml.safe_load(shown("yaml")[0])["repos"]
    if language == "system":
        repo = {"repo": "local", "hooks": [{**HOOK, **repo["hooks"][0], "language": "system"}]}
    else:
        repo.update(
            repo=str(ROOT), rev=subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
        )
    project(".pre-commit-config.yaml", yaml.safe_dump({"repos": [repo]}))
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "."], check=True)
    done = subprocess.run([sys.executable, "-m", "pre_commit", "run"], capture_output=True, text=True)
    assert done.returncode == 1 and "error[arch-too-new]" in done.stdout and "driver 550" in done.stdout


def test_the_documented_commands_use_the_documented_settings(run, project):
    project("envsolve.toml", shown("toml")[0])
    for line in shown("sh")[0].splitlines():
        ran = run(line.removeprefix("envsolve "))
        assert ran.status == (0 if " fix " in line else 1) and "sm_90" in ran.out


@pytest.mark.parametrize(("name", "language"), [("requirements.txt", "text"), ("Dockerfile", "dockerfile")])
def test_the_documented_comments_silence_their_findings(run, project, name, language):
    [text] = shown(language)
    command = f"audit {name} --gpu a100 --format json"
    project(name, text)
    assert codes(run(command)) == set()
    project(name, text.replace("envsolve:", "other:"))
    assert "arch-too-new" in codes(run(command))


@pytest.mark.parametrize(
    ("text", "flags", "left"),
    [
        ("torch==1.12.1", "--ignore arch-too-new", {"abi-mismatch"}),
        ("torch==1.12.1", "--ignore arch-too-new,abi-mismatch", set()),
        ("torch==1.12.1  # envsolve: ignore", "", set()),
        ("torch==1.12.1  # envsolve: ignore[abi-mismatch]", "", {"arch-too-new"}),
        ("# envsolve: ignore[arch-too-new]\ntorch==1.12.1", "", {"abi-mismatch"}),
        ("tqdm  # envsolve: ignore\ntorch==1.12.1", "", {"arch-too-new", "abi-mismatch"}),
        ("# envsolve: ignore\n\ntorch==1.12.1", "", {"arch-too-new", "abi-mismatch"}),
    ],
)
def test_ignoring(run, project, text, flags, left):
    project("requirements.txt", text)
    ran = run(f"audit --gpu a100 --format json {flags}")
    assert codes(ran) == left and ran.status == ("arch-too-new" in left)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("requirements.txt --gpu t4", 0),
        ("loose.txt --gpu t4 --fail-on warning", 1),
        ("unknown.txt --gpu t4", 3),
        ("unknown.txt --gpu t4 --allow-undecided", 0),
        ("unknown.txt requirements.txt --gpu a100", 1),
        ("missing.txt requirements.txt --gpu a100", 2),
        ("requirements.txt --gpu t4 --ignore no-such-code", 2),
    ],
)
def test_exit_statuses(run, project, arguments, status):
    project("loose.txt", "torch==1.12.1\n")
    project("unknown.txt", "torch==99.0.0\n")
    assert run(f"audit {arguments}").status == status
