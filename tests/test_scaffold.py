"""Generates each shape of adaptor, and follows the tutorial, in a clean environment with the built wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import command_line

ROOT = Path(__file__).parents[1]


@pytest.fixture
def shell(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--wheel", "-o", tmp_path, ROOT], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONPATH"))}
    environment = inherited | {"PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}", "PYTEST_XDIST_AUTO_NUM_WORKERS": "6"}

    def shell(script):
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
        assert done.returncode == 0, done.stdout[-6000:]
        return done.stdout

    shell("pip install -q anyjob-*.whl")
    return shell


@pytest.mark.installs
@pytest.mark.timeout(900)
@pytest.mark.parametrize("shape", ["batch", "service"])
def test_a_new_adaptor_passes_conformance_as_generated(shell, tmp_path, shape):
    printed = shell(
        f"anyjob new-adaptor orbit2 --shape {shape}; cd anyjob-orbit2; pip install -q -e '.[test]'\n"
        f"ANYJOB_RECORD=1 pytest -q -n 8; {sys.executable} -m mypy --strict --python-executable $(which python) src"
    )
    assert int(re.search(r"(\d+) passed", printed)[1]) > 50
    assert (tmp_path / "anyjob-orbit2/tests/recording.json").exists()
    assert sum(len(path.read_text().splitlines()) for path in tmp_path.glob("anyjob-orbit2/src/*/*.py")) < 100


@pytest.mark.installs
@pytest.mark.timeout(900)
def test_the_tutorial_works(shell, tmp_path):
    blocks = re.findall(r"```(sh|diff)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    steps = [text if kind == "sh" else f"git apply --unidiff-zero <<'PATCH'\n{text}PATCH\n" for kind, text in blocks]
    assert "2 passed" in shell("".join(steps))
    assert list(tmp_path.glob("anyjob-acme/dist/*.whl"))


@pytest.mark.parametrize(
    ("name", "words"), [("slurm", "is taken by anyjob"), ("../up", "cannot be a URL scheme"), ("old", "File exists")]
)
def test_a_bad_name_is_refused_and_nothing_is_overwritten(tmp_path, name, words):
    (tmp_path / "anyjob-old").mkdir()
    assert words in command_line("new-adaptor", name, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["anyjob-old"]
