import json
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_is_small_and_works_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", str(tmp_path), str(ROOT)]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 3_500_000
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    (tmp_path / "site" / "requirements.txt").write_text("torch==1.12.1\n")

    def run(*words):
        done = subprocess.run([sys.executable, *words], cwd=tmp_path / "site", capture_output=True, text=True)
        return done.returncode, done.stdout

    assert str(tmp_path) in run("-c", "from envsolve.matrix.tables import DATA; print(DATA)")[1]
    status, report = run("-m", "envsolve", "audit", "requirements.txt", "--gpu", "a100", "--format", "json")
    assert (status, json.loads(report)["findings"][0]["code"]) == (1, "arch-too-new")
    assert run("-m", "envsolve", "fix", "requirements.txt", "--gpu", "a100", "--offline", "--write")[0] == 0
    assert run("-m", "envsolve", "audit", "requirements.txt", "--gpu", "a100")[0] == 0
