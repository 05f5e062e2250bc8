import json
import os
import re
from pathlib import Path

import pytest
from helpers import command_line, python

WORKING = """
from anyjob.adaptor import hookimpl
from anyjob_local import LocalAdaptor
class Acme(LocalAdaptor):
    contract = 1
@hookimpl
def anyjob_adaptor():
    return Acme
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path))

    def install(name, source, entry_points=None):
        (metadata := tmp_path / f"{name}-2.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 2\nProvides-Extra: all\n")
        (metadata / "entry_points.txt").write_text(entry_points or f"[anyjob.adaptors]\nacme = {name}\n")
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text(source)
        (tmp_path / name / "states.toml").write_text('extends = "anyjob_local"')

    return install


def test_a_third_partys_adaptor_runs_jobs(install):
    install("vendor", WORKING)
    assert command_line("run", "--on", "acme://", "echo", "hi").stdout == "hi\n"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("raise RuntimeError('boom')", "RuntimeError: boom"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("import no_such_library", "needs the module 'no_such_library'. Install it with: pip install 'vendor[all]'"),
        (WORKING.replace("def anyjob_adaptor", "def anyjob_adapter"), "unknown hook 'anyjob_adapter'"),
        (WORKING.replace("anyjob_adaptor()", "anyjob_adaptor(shceme)"), "shceme"),
        (WORKING.replace("contract = 1", "contract = 2"), "declares contract = 2"),
        (WORKING.replace("contract = 1", "fields = frozenset({'queu'})"), "Did you mean 'queue'"),
        (WORKING.replace("anyjob_local import LocalAdaptor", "anyjob.adaptor import Adaptor as LocalAdaptor"), "lacks"),
        ("", "gave None"),
    ],
)
def test_a_broken_plugin_is_named_and_harms_no_other(install, source, words):
    install("vendor", source)
    errors = {row["scheme"]: row["error"] for row in json.loads(command_line("adaptors", "--json").stdout)}
    assert "vendor 2" in errors["acme"]
    assert words in errors["acme"]
    assert errors["local"] is None


def test_two_claims_on_a_scheme_name_both(install):
    install("one", WORKING)
    install("two", WORKING)
    assert "claimed by both one 2 and two 2" in command_line("run", "--on", "acme://", "true").stderr


def test_malformed_metadata_elsewhere_is_survived(install):
    install("sloppy", "", "[anyjob.adaptors]\nthis is no entry point\n")
    assert command_line("run", "echo", "hi").stdout == "hi\n"


def test_only_what_is_asked_for_is_imported():
    program = (
        "import sys, anyjob\n"
        "loaded = lambda: sorted(m for m in sys.modules if m.startswith(('anyjob_', 'pluggy')) and '.' not in m)\n"
        "print(loaded()); anyjob.Service(); print(loaded())"
    )
    assert python(program).stdout == "[]\n['anyjob_local', 'pluggy']\n"


SITE = """
import sys, anyjob
from anyjob.adaptor import hookimpl
@hookimpl
def anyjob_adjust(description):
    if description.name == "forbidden":
        raise anyjob.PermissionDenied("not here")
    return description.replace(environment={"SITE": "ours"})
@hookimpl
def anyjob_categories(url):
    return {"loud": lambda job: job.replace(executable="echo", arguments=[url.scheme, job.executable.upper()])}
@hookimpl
def anyjob_changed(info):
    info.state.final and print("seen", info.state, file=sys.stderr)
"""


def test_a_sites_hooks_adjust_refuse_add_categories_and_observe(install):
    install("policy", SITE, "[anyjob.hooks]\npolicy = policy\n")
    done = command_line("run", "printenv", "SITE")
    assert (done.stdout, done.stderr) == ("ours\n", "seen Done\n")
    assert command_line("run", "--category=loud", "hello").stdout == "local HELLO\n"
    assert command_line("run", "--name=forbidden", "true").stderr == "anyjob: not here\n"
    assert "Did you mean 'loud'" in command_line("run", "--category=lowd", "true").stderr


def test_a_broken_site_hook_is_named_and_left_out(install):
    install("policy", SITE.replace("anyjob_adjust", "anyjob_ajdust"), "[anyjob.hooks]\npolicy = policy\n")
    done = command_line("run", "echo", "hi")
    assert (done.stdout, "policy 2 is broken" in done.stderr) == ("hi\n", True)


def test_the_manuals_site_hook_works(install):
    manual = (Path(__file__).parents[2] / "docs/adaptors.md").read_text()
    install("oursite", re.search(r"# oursite.py(.*?)```", manual, re.DOTALL)[1], "[anyjob.hooks]\noursite = oursite\n")
    assert command_line("run", "true").stderr.endswith("] done, with a limit of 8:00:00\n")
    assert "ok       site hook oursite" in command_line("doctor").stdout
