"""What is sent to each dialect, with a stand-in for the commands that are asked first."""

import os
import re
import shlex

import pytest
from helpers import TRUE, put_on_path
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob.adaptor import Request, Submission
from anyjob.kit import Pack
from anyjob_pbs import directives

OPENPBS = "echo pbs_version = 23.06.06"
PBS_PRO = "echo pbs_version = 2022.1.7.20241004133957"
TORQUE = "printf 'Version: 6.1.2\\nCommit: 0\\n' >&2"
NODES = "printf '%s\\n     state = %s\\n\\n' a down b free c free d free"
WIDE = {"nodes": 3, "processes": 7, "threads_per_process": 2, "category": "self"}


@pytest.fixture
def qsub(monkeypatch, tmp_path):
    def render(qstat, **fields):
        put_on_path(monkeypatch, tmp_path, qstat=qstat, pbsnodes=NODES)
        with anyjob.Service("pbs://") as service:
            return " ".join(shlex.split(service.render(TRUE.replace(**fields)).rpartition("ANYJOB_SCRIPT\n")[2])) + " "

    return render


@pytest.mark.parametrize(
    ("dialect", "fields", "expected"),
    [
        (
            OPENPBS,
            WIDE,
            "-l select=1:ncpus=6:mpiprocs=3:ompthreads=2+2:ncpus=4:mpiprocs=2:ompthreads=2 -l place=scatter",
        ),
        (PBS_PRO, {"processes": 96, "category": "self"}, "-l select=96:ncpus=1:mpiprocs=1:ompthreads=1"),
        (PBS_PRO, {"processes": 10**9, "category": "self"}, "-l select=1000000000:ncpus=1:mpiprocs=1:ompthreads=1"),
        (OPENPBS, {"native": {"pbs": {"-W": "group_list=blockchain"}}}, "-W group_list=blockchain"),
        (OPENPBS, {"start_time": "9999-12-31T23:59:59.5Z"}, "-a 1000001010000.00"),
        (OPENPBS, {"memory_per_node": "1.5GiB"}, "-l select=1:ncpus=1:ompthreads=1:mem=1572864kb"),
        (OPENPBS, {"candidate_machines": ["a", "c"]}, "-l select=1:ncpus=1:ompthreads=1:host=c"),
        (OPENPBS, {"reservation": "R7.server"}, "-q R7"),
        (OPENPBS, {"wall_time": "30h"}, "-l walltime=30:00:00"),
        (OPENPBS, {"start_time": "2100-01-01T09:00:00.5+09:00"}, "-a 210001010000.01"),
        (OPENPBS, {"executable": "/bin/7 é z"}, "-N z"),
        (OPENPBS, {"nodes": 2, "native": {"pbs": {"-l place": "excl", "P": "x"}}}, "-l place=excl"),
        (TORQUE, WIDE | {"gpus_per_node": 1}, "-l nodes=1:ppn=6:gpus=1+2:ppn=4:gpus=1"),
        (TORQUE, {"nodes": 2, "memory_per_node": "1GiB"}, "-l nodes=2:ppn=1 -l mem=2097152kb"),
        (TORQUE, {"processes": 96, "category": "self"}, "-l nodes=1:ppn=96"),
        (TORQUE, {"candidate_machines": ["a", "c"]}, "-l nodes=c:ppn=1"),
    ],
)
def test_what_is_asked_for(qsub, dialect, fields, expected):
    assert f" {expected} " in qsub(dialect, **fields)


def test_the_sites_defaults_are_left_alone_and_ours_can_be_dropped(qsub):
    assert {"-l", "-q", "-r", "-m"}.isdisjoint(qsub(OPENPBS, native={"pbs": {"-m": None}}).split())


@pytest.mark.parametrize(
    ("dialect", "fields", "error", "words"),
    [
        (OPENPBS, {"name": "a b"}, anyjob.BadParameter, "name"),
        (OPENPBS, {"name": "n" * 231}, anyjob.BadParameter, "name"),
        (OPENPBS, {"priority": 5000}, anyjob.BadParameter, "priority"),
        (OPENPBS, {"resources": {"gpu:a100": 1}}, anyjob.BadParameter, "resources"),
        (OPENPBS, {"reservation": "R1", "queue": "q"}, anyjob.BadParameter, "reservation"),
        (OPENPBS, {"native": {"pbs": {"place": "excl"}}}, anyjob.BadParameter, "-l place"),
        (OPENPBS, {"native": {"pbs": {"o": "log"}}}, anyjob.BadParameter, "its own -o"),
        (OPENPBS, {"native": {"pbs": {"-W": "block=true"}}}, anyjob.BadParameter, "its own -W"),
        (OPENPBS, {"native": {"pbs": {"-W umask": "027"}}}, anyjob.BadParameter, "setup"),
        (TORQUE, {"reservation": "r,nodes=9"}, anyjob.BadParameter, "reservation"),
        (TORQUE, {"resources": {"licence": 1}}, anyjob.NotSupported, "gres"),
        ("echo pbs_version = PBSPro_14.1.2", {}, anyjob.NotSupported, "too old"),
        ("echo SGE 8.1.9; echo usage: qstat; exit 1", {}, anyjob.NoSuccess, "sge://"),
    ],
)
def test_what_is_refused(qsub, dialect, fields, error, words):
    with pytest.raises(error, match=words):
        qsub(dialect, **fields)


def test_the_script_sets_the_umask_of_the_moment(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, qstat=TORQUE)
    with anyjob.Service("pbs://") as service:
        for mask in 0o002, 0o027:
            before = os.umask(mask)
            try:
                assert f"\numask {mask:04o}\n" in service.render(TRUE)
            finally:
                os.umask(before)


@pytest.mark.parametrize(("release", "shown"), [("20.0.1", True), ("2021.1", True), ("22.05.11", False)])
def test_where_a_limit_leaves_no_status_of_its_own_a_stopped_job_does_not_exit_with_0(
    monkeypatch, tmp_path, release, shown
):
    put_on_path(monkeypatch, tmp_path, qstat=f"echo pbs_version = {release}")
    with anyjob.Service("pbs://") as service:
        assert ("anyjob_shows_stops=1" in service.render(TRUE)) is shown


@pytest.mark.parametrize(("version", "option"), [("6.0.4", ""), ("6.1.0", "-i 301"), ("master", "-i 301")])
def test_torque_is_told_to_make_every_task_if_it_would_not(monkeypatch, tmp_path, version, option):
    qstat = f'[ "$1" != --version ] || echo "Version: {version}" >&2'
    put_on_path(monkeypatch, tmp_path, qstat=qstat, qsub=f'cat; echo "$*" >{tmp_path}/asked; echo "7[].a"')
    with anyjob.Service("pbs://") as service:
        assert service.submit_array(TRUE, range(301))[300].native_id == "7[300].a"
    assert "".join(re.findall(r"-i \d+", (tmp_path / "asked").read_text())) == option


@given(st.text(st.characters(exclude_characters="\0", codec="utf-8"), min_size=1).filter(str.strip))
def test_users_text_is_one_word_after_its_option(text):
    def words(word):
        request = Request("token", TRUE.replace(queue=word, project=word), None, Submission("id", "/"))
        return directives.words(directives.common(Pack([request], "/spool", None)))

    assert words(text) == [text if word == "x" else word for word in words("x")]


@given(st.integers(1, 5000), st.integers(1, 200))
def test_processes_are_shared_out_evenly(total, nodes):
    shares = [share for alike, share, _ in directives.shares(total, nodes) for _ in range(alike)]
    assert [share for _, share, _ in directives.shares(total, nodes, ["host"] * nodes)] == shares
    assert (len(shares), sum(shares), max(shares) - min(shares) < 2) == (nodes, max(total, nodes), True)
