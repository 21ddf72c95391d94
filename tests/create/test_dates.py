"""The project's own time, and the releases that it leads to."""

import os
import subprocess
from datetime import date

from envsolve.commands.context import RunContext
from envsolve.project import period
from tests.solvers.registries import LINUX, pip, solving, versions


def commit(day):
    when = {f"GIT_{who}_DATE": f"{day}T12:00:00Z" for who in ("AUTHOR", "COMMITTER")}
    for words in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *words.split()], env={**os.environ, **when}, check=True)


def day(**released):
    return str(period.of(RunContext({}).main_recipe("."), ".", released).day)


def test_history_dates_the_requirements_and_not_a_late_readme_edit(project):
    readme = "# Install\n```\npip install torch==1.7.1\n```\n"
    project(README_md=readme, train_py="import torch")
    commit("2021-02-03")
    project(README_md=f"{readme}Please cite us.\n")
    commit("2025-01-01")
    assert day(torch=date(2020, 12, 10)) == "2021-02-03"


def test_without_history_the_pins_cap_the_date(project):
    root = project(requirements_txt="torch==1.7.1\n")
    os.utime(root / "requirements.txt", (1_700_000_000, 1_700_000_000))
    assert day() == "2023-11-14"
    commit("2024-05-06")
    assert (day(), day(torch=date(2024, 3, 1)), day(torch=date(2021, 1, 1))) == (
        "2024-05-06",
        "2024-05-06",
        "2021-06-30",
    )


def test_only_what_is_forced_moves_later(registry):
    for name in ("still", "forced"):
        for year in (2020, 2021, 2024):
            registry.wheel(name, str(year), uploaded=f"{year}-01-01")
    registry.wheel("compiled", "1", tag=f"cp37-cp37m-{LINUX}", uploaded="2020-01-01")
    registry.wheel("compiled", "2", tag=f"cp39-cp39-{LINUX}", uploaded="2021-01-01")
    registry.wheel("compiled", "3", tag=f"cp39-cp39-{LINUX}", uploaded="2024-01-01")
    registry.wheel("old", "1", "compiled", uploaded="2020-01-01")
    registry.wheel("frame", "2", "forced>2020", "still", uploaded="2022-01-01")
    found = versions(solving(pip("frame==2", "old"), prefer=date(2020, 6, 1)))
    assert found == {"frame": "2", "old": "1", "still": "2020", "forced": "2021", "compiled": "2"}


def test_an_index_without_dates_is_solved_as_it_stands(registry):
    registry.wheel("app", "1.0")
    assert versions(solving(pip("app"), prefer=date(2020, 6, 1))) == {"app": "1.0"}
