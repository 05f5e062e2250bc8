import itertools
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import State
from anyjob.adaptor import Result
from anyjob_sge import GridEngineAdaptor, listing, site, values
from anyjob_sge.refusals import blame

TABLE = GridEngineAdaptor.states()
NAME = "sim+0123456789abcdef-2.0"


def job(state="r", more=""):
    return f"<job_list><JB_job_number>7</JB_job_number><JB_name>{NAME}</JB_name><state>{state}</state>{more}</job_list>"


def qstat(*jobs):
    return f"<?xml version='1.0'?>\n<job_info><queue_info>{''.join(jobs)}</queue_info></job_info>\n"


def test_folded_tasks_each_get_their_state():
    rows = listing.rows(qstat(job("qw", "<tasks>3-7:2,10</tasks>"), job("hqw", "<tasks>4,6</tasks>")))
    assert [(row.native_ids, row.held) for row in rows] == [
        (["7.3", "7.5", "7.7", "7.10"], False),
        (["7.4", "7.6"], True),
    ]
    assert rows[0].mark == "/0123456789abcdef-2.0+"


def test_a_parallel_jobs_first_machine_is_its_master():
    slots = [("a", "SLAVE"), ("b", "MASTER"), ("b", "SLAVE"), ("a", "SLAVE")]
    (row,) = listing.rows(qstat(*(job(more=f"<queue_name>q@{h}</queue_name><master>{m}</master>") for h, m in slots)))
    assert (row.observed.machines, row.observed.queue) == (("b", "a"), "q")


@pytest.mark.parametrize(
    "text", ["", qstat(job())[:-20], "<unknown_jobs/>", "<!DOCTYPE a [<!ENTITY e 'x'>]><job_info/>"]
)
def test_a_broken_listing_is_not_an_empty_one(text):
    with pytest.raises(anyjob.NoSuccess):
        listing.rows(text)


def test_every_combination_of_flags_on_a_started_job_is_in_the_table():
    for letters in itertools.product(["", "d"], ["", "S", "T"], ["", "h"], ["", "R"], ["", "s"]):
        suspended = any(letter in letters for letter in "STs")
        row = TABLE.match("".join(letters) + "r" * (not suspended))
        assert row.state is (State.SUSPENDED if suspended else State.RUNNING)


@pytest.mark.parametrize("state", ["Tr", "dThRr"])
def test_open_cluster_scheduler_keeps_the_r_of_a_job_that_is_suspended_at_a_threshold(state):
    assert TABLE.match(state).state is State.SUSPENDED


def test_sizes():
    assert [values.size(text) for text in ("2K", "2k", "1.5GB", "-")] == [2048, 2000, 3 << 29, None]


def test_one_refusal_among_successes_is_blamed_on_its_job():
    said = (
        b'user - suspended job-array task 2.1\ninvalid queue or job "996"\n'
        b"Modify operation can not be applied on job-array task 3.4 in pending/hold state\n"
    )
    assert {job: type(error) for job, error in blame(Result(1, said), ["2", "3"]).items()} == {
        "3.4": anyjob.IncorrectState
    }


@pytest.mark.parametrize(
    "result", [Result(None), Result(1), Result(1, stderr=b"error: commlib error: got select error")]
)
def test_a_control_that_fails_as_a_whole_is_refused_for_every_job(result):
    assert blame(result, ["2", "3"]).keys() == {"2", "3"}


def test_deleting_jobs_that_have_ended_is_no_error():
    said = b'denied: job "999" does not exist\njob "2" task "8" does not exist\nuser has deleted job 5\n'
    assert blame(Result(1, said), ["999", "2", "5"]) == {}


@given(st.binary())
def test_a_neighbours_text_changes_no_state(data):
    odd = data.decode(errors="replace").replace("&", "&amp;").replace("<", "%lt;").replace(">", "&gt;")
    neighbour = job("qw", f'<hard_request name="arch">{odd}</hard_request>').replace(">7<", ">8<")
    assert [(row.number, row.observed.state) for row in listing.rows(qstat(neighbour, job()))] == [
        ("8", "qw"),
        ("7", "r"),
    ]


VALUES = st.text("0123456789:.-,/ sGBkT", max_size=30) | st.text(max_size=10)
TAGS = ["tasks", "JB_priority", "JAT_start_time", "queue_name", "start_time", "id"]
XML = st.dictionaries(st.sampled_from(TAGS), VALUES).map(lambda d: "".join(f"<{k}>{v}</{k}>" for k, v in d.items()))
OUTPUTS = st.one_of(
    st.text(),
    XML.map(lambda more: qstat(job(more=more))),
    XML.map(lambda more: f"<qrstat><ar_summary>{more}</ar_summary></qrstat>"),
    VALUES.map(lambda text: f"<qhost><host><hostvalue name='mem_total'>{text}</hostvalue></host></qhost>"),
)


@given(OUTPUTS)
def test_any_output_gives_a_result_or_a_clear_error(text):
    for parse in listing.rows, listing.details, site.machines, site.reservations:
        with suppress(anyjob.Error):
            list(parse(text))
    assert all(isinstance(error, anyjob.Error) for error in blame(Result(1, text.encode()), ["7"]).values())
    assert isinstance(site.sections(text, "qname"), dict)
