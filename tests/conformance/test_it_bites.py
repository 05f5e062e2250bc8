"""The conformance suite catches wrong adaptors, and its tests cover the spec."""

import json
import os
import re
from pathlib import Path

import pytest
import wrong_adaptors
from helpers import command_line, python

import anyjob.conformance

ROOT = Path(__file__).parents[2]
RUN = """
import json, sys
from anyjob.conformance import Target, conform
print(json.dumps(conform(Target(sys.argv[1] + "://", patience=15, shortest_limit="1s"), [sys.argv[2]])))
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (metadata := tmp_path / "wrong-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: wrong\nVersion: 1\n")
    points = "".join(f"{scheme} = wrong_adaptors\n" for scheme in wrong_adaptors.BREAKS)
    (metadata / "entry_points.txt").write_text(f"[anyjob.adaptors]\n{points}")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.path.dirname(wrong_adaptors.__file__)]))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("scheme", wrong_adaptors.BREAKS)
@pytest.mark.usefixtures("installed")
def test_a_wrong_adaptor_is_caught_by_the_clause_that_it_breaks(scheme, monkeypatch):
    clause, words = wrong_adaptors.BREAKS[scheme]
    monkeypatch.setenv("PYTEST_ADDOPTS", f"-x -k {words.replace(' ', '_')}")
    *_, (_, clauses, outcome, detail) = json.loads(python(RUN, scheme, clause, check=True).stdout)
    assert (clause in clauses, outcome) == (True, "failed")
    assert f"{clause} of spec/" in detail
    # A mistake in the wrong adaptor itself would fail the test too, and prove nothing.
    assert "fault in the adaptor" not in detail
    assert scheme == "queuedisnew" or "is broken" not in detail


@pytest.mark.usefixtures("installed")
def test_conform_reports_clause_by_clause():
    done = command_line("conform", "ignoressetup://", "--clause=d7", "--clause=D3", "--json=report.json")
    report = json.loads(Path("report.json").read_text())
    assert (done.returncode, report["outcome"]) == (1, "failed")
    assert [report["clauses"][name]["outcome"] for name in ("D3", "D7")] == ["passed", "failed"]
    assert re.search(
        r"^D7 +failed .*\n +failed: setup lines run first: AssertionError: assert", done.stdout, re.MULTILINE
    )
    assert not list(Path().glob("anyjob-conform-*"))


@pytest.mark.usefixtures("installed")
def test_a_target_that_runs_no_program_gets_only_the_tests_that_need_none():
    program = RUN.replace("patience=15", "runs_programs=False")
    checks = json.loads(python(program, "ignoressetup", "G3", check=True).stdout)
    assert [name for name, _, outcome, _ in checks if outcome != "skipped"] == ["the same key gives the same job"]
    assert {detail for *_, detail in checks} == {"", "ignoressetup:// runs no program"}


def cited(*folders):
    text = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    return {
        name for names in re.findall(r"^ *@clause\((.*)\)", text, re.MULTILINE) for name in re.findall(r"\w+", names)
    }


def test_every_must_has_a_test_and_every_test_a_clause():
    spec = "".join(path.read_text() for path in (ROOT / "spec").glob("*.md"))
    clauses = dict(re.findall(r"^\*\*([A-Z][0-9]+)\.\*\*(.*?)(?=^\*\*|^#|\Z)", spec, re.MULTILINE | re.DOTALL))
    tested = cited(Path(anyjob.conformance.__file__).parent, ROOT / "tests", ROOT / "plugins")
    assert {name for name, text in clauses.items() if "MUST" in text} <= tested <= clauses.keys()
    suites = [suite for name, suite in vars(anyjob.conformance).items() if name.startswith("Test")]
    assert all(test.clauses for suite in suites for name, test in vars(suite).items() if name.startswith("test_"))
