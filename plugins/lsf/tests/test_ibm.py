"""The adaptor against a stand-in for IBM's commands."""

import shlex
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from helpers import TRUE, ended

import anyjob
from anyjob import BadParameter, Cause, NotSupported, PermissionDenied, Phase, State

OPEN = "echo 'volclava project 2.2'; echo 'My cluster name is one'"
UNKNOWN = """echo '{"RECORDS":[{"JOBID":"7","ERROR":"Job <7> is not found"}]}'"""


def options(service, **fields):
    words = shlex.split(service.render(TRUE.replace(**fields)).partition(" <<'")[0])
    return shlex.join(words[words.index("bsub") + 1 : words.index("-J")])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ""),
        ({"wall_time": "30h1s", "queue": "q", "project": "a b"}, "-W 1801 -q q -P 'a b'"),
        ({"priority": -3, "hold": True, "rerunnable": False, "reservation": "u#0"}, "-U 'u#0' -sp 47 -H -rn"),
        ({"start_time": "2099-03-04T05:06:01+01:00"}, "-b 2099:03:04:04:07"),
        ({"start_time": "2001-01-01T00:00"}, ""),
        ({"threads_per_process": 4}, "-n 4 -R 'span[hosts=1]'"),
        ({"processes": 6, "category": "self"}, "-n 6"),
        ({"processes": 3, "threads_per_process": 2, "category": "self"}, "-n 6 -R 'span[block=2]'"),
        ({"processes": 5, "nodes": 2, "threads_per_process": 2, "category": "self"}, "-n 12 -R 'span[ptile=6]'"),
        ({"memory_per_node": "1GB", "resources": {"lic": 2}}, "-R 'rusage[lic=2:mem=954MB]' -M 954MB"),
        ({"memory_per_node": "1GiB", "nodes": 2}, "-n 2 -R 'rusage[mem=1024MB] span[ptile=1]' -M 2048MB"),
        ({"gpus_per_node": 2}, "-gpu num=2:j_exclusive=yes"),
        ({"wall_time": "1h", "queue": "q", "native": {"lsf": {"W": None, "-q": "r", "x": True}}}, "-q r -x"),
    ],
)
def test_options(ibm, fields, expected):
    assert options(ibm, **fields) == expected


@pytest.mark.parametrize(
    ("release", "settings", "expected"),
    [
        ("volclava project 2.2", "", "-R 'rusage[mem=1536:ngpus=1]'"),
        (
            "volclava project 2.2",
            '#LSF_UNIT_FOR_LIMITS=KB\r\nLSF_UNIT_FOR_LIMITS="gb"\r\n',
            "-R 'rusage[mem=2:ngpus=1]'",
        ),
        ("IBM Platform LSF Standard 9.1.3.0, Jul 04 2014", "", "-R 'rusage[mem=1536:ngpus=1]' -M 1572864"),
        (
            "LSF 10.1.0, Jan 5 2016",
            "LSF_UNIT_FOR_LIMITS=MB",
            "-R 'rusage[mem=1536]' -M 1536 -gpu num=1:j_exclusive=yes",
        ),
    ],
)
def test_older_dialects_get_sizes_in_the_sites_unit(ibm, wrap, monkeypatch, release, settings, expected):
    wrap(lsid=f"echo '{release}'; echo 'My cluster name is one'")
    Path("lsf.conf").write_text(settings)
    monkeypatch.setenv("LSF_ENVDIR", str(Path.cwd()))
    assert options(ibm, memory_per_node="1536MiB", gpus_per_node=1) == expected


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"name": "a[1-9]"}, BadParameter, "name"),
        ({"name": "a\nJob <7>, "}, BadParameter, "name"),
        ({"resources": {"a=1] select[b": 1}}, BadParameter, "resources"),
        ({"native": {"lsf": {"oo": "x"}}}, BadParameter, "-oo"),
        ({"native": {"lsf": {"Is": True}}}, BadParameter, "-Is"),
        ({"native": {"lsf": {"x": "yes"}}}, BadParameter, "takes no value"),
        ({"native": {"lsf": {"q normal": True}}}, BadParameter, "not an option"),
        ({"priority": -50}, PermissionDenied, "-49 to 50"),
    ],
)
def test_what_lsf_would_misread_is_refused(ibm, fields, error, words):
    with pytest.raises(error, match=words):
        ibm.submit(TRUE.replace(**fields))
    assert not Path("script").exists()


def test_what_the_open_relatives_lack_is_refused(ibm, wrap):
    wrap(lsid=OPEN, bqueues="printf 'QUEUE: a\\n This is the default queue.\\nRERUNNABLE :  yes\\nQUEUE: b\\n'")
    assert options(ibm, rerunnable=False, queue="b") == "-q b"
    for fields in {"rerunnable": False}, {"start_time": "2099-01-01T00:00"}:
        with pytest.raises(NotSupported, match=next(iter(fields))):
            options(ibm, **fields)
    with pytest.raises(NotSupported, match="reservations"):
        ibm.reservations.request(duration="1h", slots=1)


def test_an_old_release_gets_no_block_span(ibm, wrap):
    wrap(lsid="echo 'Platform LSF 8.0.1, Jun 13 2011'; echo 'My cluster name is one'")
    assert options(ibm, processes=3, threads_per_process=2, category="self") == "-n 6 -R 'span[ptile=2]'"


def test_a_spool_that_lsf_would_rename_is_refused(ibm):
    with anyjob.Service("lsf://", spool="100%Jobs") as service, pytest.raises(BadParameter, match="spool"):
        service.submit(TRUE)


def test_arrays_start_at_one_and_are_split_at_the_sites_size(ibm):
    ibm.submit_array(TRUE, range(1500), slot_limit=5)
    first, second = (line for line in Path("calls").read_text().splitlines() if line.startswith("bsub"))
    assert first.startswith("bsub -J true[1-1000]%5 -o ")
    assert second.startswith("bsub -w ended(7) -J true[1-500]%5 -o ")


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("", Cause.EXIT_CODE),
        ("TERM_RUNLIMIT: job killed after reaching LSF run time limit", Cause.TIME_LIMIT),
        ("TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", Cause.MEMORY_LIMIT),
        ("TERM_OWNER: job killed by owner", Cause.CANCELED_BY_USER),
        ("TERM_ADMIN: job killed by root or an administrator", Cause.CANCELED_BY_SYSTEM),
        ("TERM_PREEMPT: job killed after preemption", Cause.PREEMPTED),
        ("TERM_NOT_INVENTED_YET: who knows", Cause.EXIT_CODE),
    ],
)
def test_the_reason_is_the_cause(ibm, reason, cause):
    Path("row").write_text(f'"STAT":"EXIT","EXIT_CODE":"130","EXEC_HOST":"4*b:a","EXIT_REASON":"{reason}"')
    info = ended(ibm.submit(TRUE)).info
    assert (info.state, info.cause, info.message, info.machines) == (cause.state, cause, reason, ("b", "a"))


@pytest.mark.parametrize(
    ("row", "phase", "blocked"),
    [
        ('"STAT":"UNKWN"', Phase.EXECUTING, True),
        ('"STAT":"ZOMBI"', Phase.EXECUTING, True),
        ('"STAT":"WAIT"', Phase.QUEUED, False),
        ('"STAT":"PROV"', Phase.QUEUED, False),
        ('"STAT":"PEND","PEND_REASON":"Job no longer satisfies queue TASKLIMIT configuration;"', Phase.QUEUED, True),
        ('"STAT":"EXIT","EXIT_REASON":"TERM_REQUEUE_OWNER: job killed and requeued by owner"', Phase.QUEUED, False),
    ],
)
def test_states_that_are_no_end(ibm, row, phase, blocked):
    Path("row").write_text(row)
    info = ibm.submit(TRUE).refresh()
    assert (info.state, info.phase, info.blocked) == (State.RUNNING, phase, blocked)
    assert f'"{info.state_detail.value}"' in row


@pytest.mark.parametrize(
    ("fields", "blocked"),
    [
        ({"threads_per_process": 16}, False),
        ({"threads_per_process": 17}, True),
        ({"threads_per_process": 16, "memory_per_node": "9GiB"}, True),
        ({"memory_per_node": "9GiB"}, False),
        ({"memory_per_node": "9GiB", "candidate_machines": ["wide"]}, True),
        ({"memory_per_node": "9GiB", "processes": 5, "category": "self"}, True),
        ({"nodes": 2}, False),
        ({"nodes": 3}, True),
        ({"nodes": 3, "native": {"lsf": {"R": "span[hosts=1]"}}}, False),
    ],
)
def test_a_job_that_waits_for_room_is_blocked_only_if_idle_hosts_would_not_do(ibm, wrap, fields, blocked):
    wrap(
        bhosts="printf 'HOST_NAME STATUS MAX\\nwide closed_Full 16\\ndeep ok 4\\nlogin closed_Full 0\\n'",
        lshosts="printf 'HOST_NAME ncpus maxmem\\nwide 8 8G\\ndeep 4 64G\\nlogin 32 99G\\n'",
        lsload="echo HOST_NAME",
    )
    Path("row").write_text('"STAT":"PEND","PEND_REASON":"There are no suitable hosts for the job;"')
    assert ibm.submit(TRUE.replace(**fields)).refresh().blocked is blocked


def test_hosts_that_cannot_be_listed_cost_no_status(ibm, wrap):
    wrap(lshosts="exit 255")
    Path("row").write_text('"STAT":"PEND","PEND_REASON":"Not enough job slot(s): 1 host;"')
    info = ibm.submit(TRUE.replace(nodes=3)).refresh()
    assert (info.blocked, info.message) == (False, "Not enough job slot(s): 1 host")


def test_the_report_in_the_log_explains_a_forgotten_job(ibm, wrap):
    job = ibm.submit(TRUE)
    report = "Sender: LSF System <a@b>\n\n{}: job killed.\nExited with exit code 130.\n"
    Path(Path("log").read_text().strip()).write_text(report.format("TERM_RUNLIMIT") + report.format("TERM_MEMLIMIT"))
    wrap(bjobs=UNKNOWN)
    assert ended(job).info.cause is Cause.MEMORY_LIMIT


def test_another_job_with_our_number_is_neither_believed_nor_killed(ibm):
    job = ibm.submit(TRUE)
    Path("log").write_text("/somebody/elses.log")
    Path("row").write_text('"STAT":"DONE"')
    job.refresh()
    job.cancel()
    assert ended(job).state is not State.DONE
    assert "bkill" not in Path("calls").read_text()


def test_job_zero_is_never_named_as_it_means_all_jobs(ibm):
    with pytest.raises(anyjob.DoesNotExist):
        ibm.get_job("[lsf://]-[0]")
    assert not Path("calls").exists()


def test_an_outage_is_retried_and_a_mistake_is_not(ibm, wrap):
    down = "Cannot connect to LSF. Please wait ..."
    wrap(bsub=f"cat >/dev/null; mkdir once && echo '{down}' >&2 || echo 'x: No such queue.' >&2; exit 255")
    with pytest.raises(BadParameter, match=r"No such queue.*bqueues"):
        ibm.submit(TRUE)


def test_the_job_gets_the_users_variables_and_not_those_for_bsub(ibm, wrap, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    wrap(bsub="cat >script; LSB_JOBID=7 bash script; echo 'Job <7> is submitted to queue <q>.'")
    with anyjob.Service("lsf://") as service:
        service.submit(anyjob.JobDescription("sh", arguments=["-c", 'echo "$TZ ${LSB_NTRIES-no}" >seen']))
    assert Path("seen").read_text() == "Asia/Tokyo no\n"


def test_controls(ibm, wrap):
    Path("row").write_text('"STAT":"RUN","EXEC_HOST":"a","JOB_PRIORITY":"45","RUNTIMELIMIT":"30:00:00"')
    job = ibm.submit(TRUE)
    job.alter(queue="r", priority=-5, wall_time="30h")
    assert (job.info.priority, job.info.wall_time) == (-5, timedelta(hours=30))
    calls = [line for line in Path("calls").read_text().splitlines() if not line.startswith(("bsub", "bjobs"))]
    assert calls == ["bswitch r 7", "bmod -sp 45 7", "bmod -W 1800 7"]
    wrap(bstop="echo 'Job <7>: User permission denied' >&2; exit 255")
    with pytest.raises(PermissionDenied):
        job.suspend()
    Path("row").write_text('"STAT":"SSUSP"')
    with pytest.raises(PermissionDenied, match="LSF has suspended"):
        job.resume()


def test_reservations(ibm, wrap):
    wrap(
        brsvadd="""echo "$*" >asked; echo 'Reservation "me#0" is created'""",
        brsvs="""cat <<END
RSVID  TYPE  USER   NCPUS   RSV_HOSTS   TIME_WINDOW
me#0   user  me     0/6     a:0/4       2099/3/4/5/6-2099/3/4/6/6
                            b:0/2
night  sys   system 0/1     c:0/1       22:0-23:30 *
END""",
    )
    start, user = datetime(2099, 3, 4, 5, 6, tzinfo=UTC), subprocess.getoutput("id -un")
    made = ibm.reservations.request(start_time=start, duration="1h", slots=6)
    assert Path("asked").read_text() == f"-u {user} -n 6 -R type==any -b 2099:03:04:05:06 -e 2099:03:04:06:06\n"
    assert made[:6] == ("me#0", start, start + timedelta(hours=1), 6, ("a", "b"), ("me",))
    night = ibm.reservations.list()[1]
    assert (night.start_time, night.native["time_window"]) == (None, "22:0-23:30")
    ibm.reservations.terminate(made)
    assert Path("calls").read_text() == "brsvdel me#0\n"
