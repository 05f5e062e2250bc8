"""Parsers, on other sites' output and on any text at all."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from helpers import shared_data
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import Cause
from anyjob.adaptor import Result
from anyjob_lsf import LSFAdaptor, ids, layout, listing, reservations, units
from anyjob_lsf.cluster import Cluster
from anyjob_lsf.refusals import refusal

NOW = datetime(2027, 1, 1, 0, 5, tzinfo=UTC)
LONG = """
Job <7>, Job Name <{name}>, User <u>, Project <p>, Status <EXIT>, Queue <q>, Command <#!/bin/sh;{command}>
Sat Jan  2 09:00:00: Submitted from host <h>, CWD <$HOME>, Output File </s/t+.log>;
Sat Jan  2 09:00:00: Started 3 Task(s) on Host(s) <2*b> <a>, Allocated 3 Slot(s) on Host(s) <2*b> <a>;
Sat Jan  2 09:{minute:02}:00: Exited with exit code {code}. The CPU time used is 1.5 seconds.

 CPULIMIT                 RUNLIMIT
 99.0 min                 5.0 min
"""


def long_form(name="n", command="c", minute=1, code=3):
    (row,) = listing.from_long(LONG.format(name=name, command=command, minute=minute, code=code))
    return row.observed


def recorded(name):
    return (shared_data("lsf") / name).read_text()


def transcript(scenario, *argv):
    """The results of a scenario's commands that start like this."""
    entries = map(json.loads, recorded("volclava-transcripts.jsonl").splitlines())
    chosen = [e for e in entries if scenario in (None, e["scenario"]) and tuple(e["argv"][: len(argv)]) == argv]
    assert chosen
    return [Result(entry["returncode"], entry["stdout"].encode(), entry["stderr"].encode()) for entry in chosen]


def verdict(seen):
    row = LSFAdaptor.states().match(seen.state, seen.fields)
    return seen.cause or row.cause or row.phase or row.state


def test_ibm_json():
    ((native_id, _, done),) = listing.from_json(recorded("ibm-bjobs-json-many-fields.json"))
    assert (native_id, done.state, done.exit_code, done.machines) == ("22005", "DONE", 0, ("exec-host",))
    assert (done.wall_time, done.cpu_time) == (timedelta(minutes=10), timedelta(seconds=1))
    assert (done.queue, done.peak_memory, done.fields["dependency"]) == ("short-dmg", 5583457484, "done(22004)")
    rows = listing.from_json(recorded("ibm-bjobs-json-run-pend.json"))
    assert [row.observed.state for row in rows] == ["RUN"] * 4 + ["PEND"] * 3
    assert rows[4:] == listing.from_json(recorded("ibm-bjobs-p-json.json"))
    assert rows[4].observed.message == "There are no suitable hosts for the job"


@pytest.mark.parametrize("job", ["7", "7[3]"])
def test_a_task_has_one_id_whether_or_not_the_site_shows_indices_in_job_ids(job):
    (row,) = listing.from_json(json.dumps({"RECORDS": [{"JOBID": job, "JOBINDEX": "3", "STAT": "RUN"}]}))
    assert row.native_id == "7[3]"


def test_ibm_history():
    ((native_id, _, killed),) = listing.from_long(recorded("ibm-bhist-l-runlimit.txt"))
    assert (native_id, verdict(killed), killed.exit_code, killed.queue) == ("2211", Cause.TIME_LIMIT, 140, "normal")
    assert (killed.finished - killed.started, killed.wall_time) == (timedelta(seconds=121), timedelta(minutes=2))
    assert (killed.machines, killed.peak_memory) == (("ip-11-21-111-198.ec2.internal",), 9 << 20)
    tasks = listing.from_long(recorded("ibm-bhist-l-array.txt"))
    assert [(row.native_id, row.observed.state) for row in tasks] == [(f"2226[{n}]", "DONE") for n in (1, 2, 3)]


@pytest.mark.parametrize("name", ["ibm-bjobs-multi-host.txt", "ibm-bhist-w.txt", "ibm-bhosts-json.json"])
def test_a_listing_in_another_form_is_an_error_and_not_an_empty_queue(name):
    text = recorded(name)
    with pytest.raises(anyjob.NoSuccess):
        listing.from_json(text)
    assert list(listing.from_long(text)) == []
    with pytest.raises(anyjob.NoSuccess):
        listing.check_complete(Result(0, text.encode()), {"7"})


def test_dialects_are_told_apart():
    ibm, volclava = Cluster(lambda *_: recorded("ibm-lsid.txt")), Cluster(lambda *_: transcript("site", "lsid")[0].text)
    assert (ibm.version, ibm.recent, volclava.version, volclava.ibm) == ((10, 1, 0, 15), True, (), False)


@pytest.mark.parametrize(
    ("scenario", "expected", "code"),
    [
        ("held", anyjob.Phase.HELD, None),
        ("running", anyjob.Phase.EXECUTING, None),
        ("exit-0", anyjob.State.DONE, 0),
        ("exit-3", Cause.EXIT_CODE, 3),
        ("killed-by-own-signal", Cause.EXIT_CODE, 143),
        ("killed-by-signal", Cause.EXIT_CODE, 138),
        ("runlimit-exceeded", Cause.TIME_LIMIT, 140),
        ("killed-while-pending", Cause.CANCELED_BY_USER, None),
        ("killed-while-running", Cause.CANCELED_BY_USER, 130),
    ],
)
def test_volclava(scenario, expected, code):
    (row,) = listing.from_long(transcript(scenario, "bjobs", "-UF")[0].text)
    (past,) = listing.from_long(transcript(scenario, "bhist", "-l")[0].text)
    seen = listing.with_history(row, past)
    assert (verdict(seen), seen.exit_code) == (expected, code)


def test_volclavas_errors_are_told_apart_by_their_words():
    kinds = [type(refusal(result)) for result in transcript("bad-queue", "bsub") + transcript("bad-request", "bsub")]
    assert kinds == [anyjob.BadParameter, anyjob.PermissionDenied] + [anyjob.BadParameter] * 4
    listing.check_complete(transcript("mixed-ids", "bjobs", "-l")[0], {"999999"})
    listing.check_complete(transcript("no-jobs", "bjobs")[0], set())
    harmless = transcript("array-one-element", "bkill") + transcript("control-finished-job", "bkill")
    assert not any(ids.blame(result, ["66"]) for result in harmless)


@pytest.mark.parametrize(
    ("result", "missing", "error"),
    [
        (Result(255, b"", b"LSF is down. Please wait ..."), {"7"}, anyjob.TryLater),
        (Result(None, b"", b"Job <7> is not found"), {"7"}, anyjob.TryLater),
        (Result(255, b"Job <7[1]>, ", b"lsb_readjobinfo: End of file"), set(), anyjob.NoSuccess),
        (Result(139, b"Job <7[1]>, "), set(), anyjob.NoSuccess),
        (Result(255, b"", b"Job <8> is not found"), {"7", "8"}, anyjob.NoSuccess),
        (Result(0), set(), anyjob.NoSuccess),
    ],
)
def test_a_failed_listing_is_no_absence(result, missing, error):
    with pytest.raises(error):
        listing.check_complete(result, missing)


@pytest.mark.parametrize("status", [255, None])
def test_the_cap_on_pending_jobs_is_a_full_queue(status):
    result = Result(status, b"", b"User <u>: Pending job threshold reached. Retrying in 60 seconds...")
    assert type(refusal(result)) is anyjob.QueueFull


def test_a_complaint_is_about_the_job_that_it_names():
    result = Result(255, b"Job <1> is being stopped\n", b"Job <2[3]>: User permission denied\n")
    assert list(ids.blame(result, ["1", "2[3]", "4"])) == ["2[3]"]
    assert list(ids.blame(result._replace(stderr=b"LSF is down"), ["1", "4"])) == ["4"]


@pytest.mark.parametrize(
    ("minute", "code", "cause"),
    [(5, 140, Cause.TIME_LIMIT), (1, 140, None), (5, 3, None), (5, 130, None), (15, 130, Cause.TIME_LIMIT)],
)
def test_the_run_limit_is_told_from_the_signal_and_the_time(minute, code, cause):
    assert long_form(minute=minute, code=code).cause is cause


def test_the_history_of_an_older_job_with_the_same_number_is_ignored():
    (row,) = listing.from_long(LONG.format(name="n", command="c", minute=1, code=3))
    past = row._replace(observed=row.observed._replace(fields={"reason": "kill requested"}))
    assert verdict(listing.with_history(row, past)) is Cause.CANCELED_BY_USER
    assert verdict(listing.with_history(row, past._replace(mark="/s/other+.log>"))) is Cause.EXIT_CODE


def test_a_host_without_a_slot_limit_or_a_known_memory_fits_any_job():
    job = anyjob.JobDescription("true", threads_per_process=999, memory_per_node="9TiB")
    assert [layout.fits(job, [anyjob.Machine("a", cores=slots)]) for slots in (None, 998)] == [True, False]


def test_times_without_a_year():
    assert units.moment("Dec 31 23:59 L", NOW) == datetime(2026, 12, 31, 23, 59, tzinfo=UTC)
    assert units.moment("Jan  1 00:04:09", NOW) == datetime(2027, 1, 1, 0, 4, 9, tzinfo=UTC)
    (made,) = reservations.from_brsvs("r user u 0/1 a:0/1 12/31/20/0-1/2/8/0", NOW)
    assert (made.start_time.year, made.end_time.year) == (2026, 2027)


IMITATIONS = [
    ">, Status <DONE>, Queue <x>,",
    ", Command <",
    ", Command <#!",
    "Job <8>,",
    "Done successfully.",
    ">",
    "é",
]


@given(st.lists(st.sampled_from(IMITATIONS)), st.lists(st.sampled_from(IMITATIONS[:2] + IMITATIONS[3:])))
def test_a_name_or_command_that_imitates_the_listing_changes_nothing(name, command):
    assert long_form("".join(name), "".join(command)) == long_form()


PIECES = re.findall(r"\s+|\w+|.", LONG) + LONG.splitlines(keepends=True)
PIECES += [
    "9" * 30,
    "²",
    "\n PROCLIMIT\n",
    "QUEUE: ",
    "HOST_NAME ncpus maxmem r1m\n",
    "r user u 0/1 a:0/1 2/30/0/0-1/1/99/0",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=60).map("".join)
VALUES = TEXTS | st.none() | st.integers() | st.sampled_from(["Feb 30 25:00", "999999999:00:00", "1e9 Gbytes"])
RECORDS = st.lists(st.dictionaries(st.sampled_from(listing.COLUMNS.upper().split()), VALUES, min_size=10), max_size=2)


@given(TEXTS | RECORDS.map(lambda records: json.dumps({"RECORDS": records})))
def test_any_output_gives_a_result_or_a_clear_error(text):
    cluster, result = Cluster(lambda *_: text), Result(255, text.encode(), text.encode())
    for parse in (
        lambda: listing.from_long(text),
        lambda: listing.from_json(text),
        lambda: listing.check_complete(result, {"7"}) or [],
        lambda: ids.blame(result, ["7"]),
        lambda: reservations.from_brsvs(text, NOW),
        lambda: [cluster.largest_array],
        cluster.queues,
        cluster.machines,
    ):
        with suppress(anyjob.Error):
            list(parse())
