"""A repository of many projects, each with its own configuration, on a mixed fleet."""

import json
from pathlib import Path

import jsonschema
import pytest

import envsolve
from envsolve.matrix.tables import DATA

FLEET = "--gpu v100@535 --gpu a100@535 --gpu h100@550 --gpu rtx5090@575 --python-version 3.10"
TURING, HOPPER = "torch==1.12.1\nnumpy<2\n", "torch==2.4.1\n"
V1 = Path(__file__).parents[1] / "stored/v1"


def verdicts(report):
    return [(row["file"], row["verdict"]) for row in report["verdicts"]]


def errors(findings):
    return [(found["file"], found["code"]) for found in findings if found["severity"] == "error"]


@pytest.fixture
def save(run, project):
    return lambda arguments: project("baseline.json", run(f"audit {arguments} --format json").out)


@pytest.mark.parametrize("paths", ["a/requirements.txt b/requirements.txt", "a b", "."])
def test_each_path_is_judged_under_its_nearest_configuration(run, project, paths):
    project("envsolve.toml", 'exclude = ["/requirements.txt"]')
    project("a/envsolve.toml", 'gpu = "h100"\nignore = ["arch-too-new"]')
    project("b/envsolve.toml", 'gpu = "a100"')
    first, second = (project(f"{name}/requirements.txt", TURING) for name in "ab")
    ran = run(f"audit {paths} --format json")
    assert (ran.status, verdicts(ran.json)) == (1, [(first, "pass"), (second, "fail")])
    assert ran.json["ignored"] == 1
    assert [row["machine"] for row in ran.json["verdicts"]] == ["NVIDIA H100 (sm_90)", "NVIDIA A100 (sm_80)"]


def test_one_projects_leniency_does_not_cover_another(run, project):
    project("a/envsolve.toml", "allow-undecided = true")
    first, second = (project(f"{name}/requirements.txt", "torch==99.0.0\n") for name in "ab")
    assert [run("audit --gpu t4", *paths).status for paths in ([first], [first, second])] == [0, 3]


def test_an_excluded_path_is_skipped_even_when_named(run, project):
    project("envsolve.toml", 'exclude = ["third_party", "/requirements.txt"]')
    project("third_party/lib/envsolve.toml", 'gpu = "h100"')
    named = project("third_party/lib/requirements.txt", TURING)
    for paths, skipped in ((named, "1 excluded file"), (".", "2 excluded files")):
        ran = run("audit --gpu h100", paths)
        assert ran.status == 0 and skipped in ran.out


def test_a_cpu_only_path_is_judged_for_all_but_the_gpu(run, project):
    project("envsolve.toml", 'cpu-only = ["etl"]')
    assert run("audit --gpu h100", project("etl/requirements.txt", TURING)).status == 0
    assert run("audit --gpu h100", project("etl/requirements.txt", "torch==2.4.1\ntorchvision==0.15.2\n")).status == 1


@pytest.mark.parametrize("name", ["envsolve.toml", "pyproject.toml"])
def test_a_changed_configuration_stands_for_all_that_it_governs(run, project, name):
    project(name, "[tool.envsolve]\n" * (name == "pyproject.toml") + 'gpu = "h100"')
    ran = run("audit --changed --format json", name)
    assert errors(ran.json["findings"]) == [("requirements.txt", "arch-too-new")]


def test_every_platform_is_judged(run, project):
    project("requirements.txt", "torch==2.5.1\n")
    ran = run("audit --gpu rtx4090@560 --platform win-64 --platform linux-64 --python-version 3.11 --format json")
    assert [(row["machine"].rpartition(" ")[2], row["verdict"]) for row in ran.json["verdicts"]] == [
        ("win-64", "fail"),
        ("linux-64", "pass"),
    ]


def test_the_targets_glibc_counts(run, project):
    project("requirements.txt", "torch==2.7.1\n")
    assert [run(f"audit --gpu a100@570 --python-version 3.11 --glibc {v}").status for v in ("2.28", "2.17")] == [0, 1]


def test_the_report_ends_with_the_failing_files_against_the_machines(run, project):
    project("new/requirements.txt", HOPPER)
    project("tools/requirements.txt", "tqdm\n")
    *_, table, summary = run(f"audit {FLEET}").out.strip().split("\n\n")
    assert [line.split() for line in table.splitlines()] == [
        ["verdict", "file", "V100@535", "A100@535", "H100@550", "RTX", "5090@575"],
        ["fail", "requirements.txt", "ok", "arch-too-new", "arch-too-new", "arch-too-new"],
        ["fail", "new/requirements.txt", "ok", "ok", "ok", "arch-too-new"],
    ]
    assert summary.startswith("fail: 3 files (2 fail, 1 pass;")


def test_many_unlike_findings_leave_only_the_table_on_the_screen(run, project):
    releases = ["1.4.0", "1.5.0", "1.6.0", "1.7.1", "1.8.1", "1.9.0", "1.10.2", "1.11.0", "1.12.1"]
    paths = [project(f"{release}/requirements.txt", f"torch=={release}\n") for release in releases]
    lines = run("audit --gpu h100@550 --python-version 3.8", *paths).out.splitlines()
    assert [line.split()[:2] for line in lines[1:10]] == [["fail", path] for path in paths] and len(lines) < 20
    assert run("audit --gpu h100@550 --python-version 3.8 --verbose", *paths).out.count("error[arch-too-new]") == 9


def test_a_baseline_holds_across_moved_lines_and_fails_only_on_what_is_new(run, project, save):
    project("new/requirements.txt", HOPPER)
    saved = save(FLEET)
    project("requirements.txt", f"# moved down\ntqdm\n{TURING}")
    assert run(f"audit {FLEET} --baseline {saved}").status == 0
    project("new/requirements.txt", "torch==1.13.1\nnumpy<2\n")
    ran = run(f"audit {FLEET} --baseline {saved} --format json")
    assert (ran.status, errors(ran.json["findings"])) == (1, [("new/requirements.txt", "arch-too-new")])
    assert [row["machine"] for row in ran.json["verdicts"] if row["verdict"] == "fail"] == [
        "NVIDIA H100 (sm_90), driver 550"
    ]
    jsonschema.validate(ran.json, json.loads(Path(DATA, "schemas/report.schema.json").read_text()))


def test_a_report_made_beside_a_baseline_serves_as_the_next_one(run, project, save):
    project("next.json", run(f"audit --gpu h100 --baseline {save('--gpu h100')} --format json").out)
    assert run("audit --gpu h100 --baseline next.json").status == 0


@pytest.mark.parametrize(
    ("before", "after", "broken", "cured"),
    [
        ("a100@470", "a100@535", [], [("new/requirements.txt", "driver-too-old")]),
        ("a100@535", "a100@470", [("new/requirements.txt", "driver-too-old")], []),
        ("a100@535", "h100@535", [], []),
        ("a100@535", "t4@535", [], [("requirements.txt", "arch-too-new")]),
        ("t4@535", "t4@535,a100@535", [("requirements.txt", "arch-too-new")], []),
    ],
)
def test_what_if_the_target_changed(run, project, save, before, after, broken, cured):
    project("new/requirements.txt", HOPPER)
    report = run(f"audit --gpu {after} --baseline {save(f'--gpu {before}')} --format json").json
    assert (errors(report["findings"]), errors(report["baseline"]["cured"])) == (broken, cured)


def test_nothing_is_called_cured_that_was_not_judged(run, project, save):
    saved = save("--gpu h100")
    other = run(f"audit --gpu h100 --baseline {saved} --format json", project("other.txt", HOPPER))
    project("requirements.txt", "torch==99.0.0\n")
    unknown = run(f"audit requirements.txt --gpu h100 --baseline {saved} --format json")
    assert (other.json["baseline"]["cured"], unknown.json["baseline"]["cured"], unknown.status) == ([], [], 3)


def test_a_report_saved_by_the_first_release_is_a_baseline(project):
    result = envsolve.audit(V1 / "requirements.txt", gpu="h100", driver="535", baseline=V1 / "report.json")
    assert result.verdict == "pass"
    assert [found["code"] for found in result.to_json()["baseline"]["known"]] == ["arch-too-new"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("fail: requirements.txt", "not valid JSON"),
        ("[]", "is not a report"),
        ('{"schema": 1, "status": "fixed", "findings": []}', "is not a report"),
        ('{"schema": 1, "files": [], "targets": [], "findings": [{"severity": []}]}', "is not a report"),
        ('{"schema": 2}', "upgrade envsolve"),
    ],
)
def test_a_bad_baseline_is_refused_with_the_cause(run, project, text, cause):
    ran = run("audit --gpu h100 --baseline", project("saved.json", text))
    assert ran.status == 2 and "saved.json" in ran.err and cause in ran.err
