"""The readers of ads and events, and the writer of submit files. No server is needed."""

import json
from contextlib import suppress
from xml.sax.saxutils import escape

import pytest
from helpers import shell
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import Result, ServiceURL
from anyjob.kit import LocalTransport
from anyjob_condor import CondorAdaptor, ads, events, pool
from anyjob_condor.access_point import COMPLAINTS

VALUES = st.none() | st.booleans() | st.integers() | st.integers(0, 8) | st.floats() | st.text() | st.lists(st.none())


def event(kind, proc=0, **facts):
    def value(fact):
        if isinstance(fact, bool):
            return f'<b v="{"ft"[fact]}"/>'
        return f"<i>{fact}</i>" if isinstance(fact, int) else f"<s>{escape(fact)}</s>"

    facts = {"MyType": kind, "Cluster": 7, "Proc": proc, **facts}
    return "<c>\n" + "".join(f'    <a n="{name}">{value(fact)}</a>\n' for name, fact in facts.items()) + "</c>\n"


SUBMITTED = event("SubmitEvent", LogNotes="token")
EXITED = event("JobTerminatedEvent", TerminatedNormally=True, ReturnValue=3)


def read(directory, *pieces):
    """The job's ad, with a look at the log after each piece."""
    log = events.Log(LocalTransport(ServiceURL.parse("condor://"), {}), str(directory))
    with open(events.log_path(directory), "w", errors="surrogatepass") as file:
        for piece in pieces:
            print(piece, end="", file=file, flush=True)
            log.look()
    return log.ads.get("token", {})


def meaning(**ad):
    seen = ads.observed({"Owner": "me", **ad})
    row = CondorAdaptor.states().match(seen.state, seen.fields)
    return row.cause or row.held_by or row.phase or row.state


@pytest.mark.parametrize(
    ("ad", "expected"),
    [
        ({"JobStatus": 2, "ExitBySignal": True, "ExitSignal": 15}, Phase.EXECUTING),
        ({"JobStatus": 2, "TransferringInput": True}, Phase.STAGING_IN),
        ({"JobStatus": 2, "TransferringOutput": True}, Phase.STAGING_OUT),
        ({"JobStatus": 3, "RemoteHost": "slot1@a"}, Phase.EXECUTING),
        ({"JobStatus": 3, "RemoveReason": "via condor_rm (by user me)"}, Cause.CANCELED_BY_USER),
        ({"JobStatus": 3, "RemoveReason": "via condor_rm (by user condor@pool)"}, Cause.CANCELED_BY_SYSTEM),
        ({"JobStatus": 3, "RemoveReason": "PeriodicRemove is TRUE", "HoldReasonCode": 46}, Cause.TIME_LIMIT),
        ({"JobStatus": 4, "ExitCode": 0}, State.DONE),
        ({"JobStatus": 5, "HoldReasonCode": 1, "HoldReason": "via condor_hold (by user me)"}, "user"),
        ({"JobStatus": 5, "HoldReasonCode": 1, "HoldReason": "(by user me) (by user root)"}, "system"),
        ({"JobStatus": 5, "HoldReasonCode": 34}, Cause.MEMORY_LIMIT),
        ({"JobStatus": 5, "HoldReasonCode": 34, "HoldReasonSubCode": 104}, "system"),
        ({"JobStatus": 5, "HoldReasonCode": 34, "HoldReason": "Job has exceeded request_disk (1.00 GB)."}, "system"),
        ({"JobStatus": 5, "HoldReasonCode": 34, "HoldReason": "Job is using 9KB of space, over the limit"}, "system"),
        ({"JobStatus": 5, "HoldReasonCode": 34, "PeriodicRelease": "/Expr(NumHolds < 3)/"}, "system"),
        ({"JobStatus": 5, "HoldReasonCode": 7, "HoldReasonSubCode": 2}, Cause.START_FAILURE),
        ({"JobStatus": 5, "HoldReasonCode": 26}, "system"),
    ],
)
def test_what_an_ad_means(ad, expected):
    assert meaning(**ad) == expected


def test_completed_without_an_exit_code_is_no_verdict():
    with pytest.raises(anyjob.TryLater):
        ads.observed({"JobStatus": 4})


@given(st.text() | st.sampled_from(["[" * 100_000, "[1]", "{}", '[{"a": 1}']))
def test_any_output_is_ads_or_an_error(text):
    with suppress(anyjob.TryLater):
        assert all(isinstance(ad, dict) for ad in ads.parse_ads(text))


@given(st.dictionaries(st.sampled_from(ads.JOB_ATTRIBUTES.split()), VALUES), st.integers(0, 8))
def test_any_ad_gives_a_status_or_an_error(ad, status):
    with suppress(anyjob.TryLater):
        seen = ads.observed(*ads.parse_ads(json.dumps([{"JobStatus": status, **ad}])))
        assert seen.state == "Completed" or (seen.exit_code, seen.signal) == (None, None)


@given(st.lists(st.dictionaries(st.sampled_from(["Machine", "TotalMemory", "TotalCpus", "State"]), VALUES)))
def test_any_slots_give_each_machine_once(slots):
    names = [node.machine.name for node in pool.nodes_in(slots)]
    assert names == sorted({slot["Machine"] for slot in slots if isinstance(slot.get("Machine"), str)} - {""})


@given(st.text() | st.just(EXITED), st.integers(0, 400))
def test_no_reason_can_imitate_an_event_wherever_the_log_is_cut(tmp_path_factory, reason, cut):
    text = SUBMITTED + event("JobHeldEvent", HoldReason=reason, HoldReasonCode=1)
    ad = read(tmp_path_factory.getbasetemp(), text[:cut], text[cut:])
    assert (ad["HoldReasonCode"], "JobStatus" in ad) == (1, False)


@given(st.text() | st.integers(0, len(EXITED) - 8).map(lambda cut: EXITED[:cut].removesuffix(">")))
def test_junk_or_a_torn_event_hides_no_later_one(tmp_path_factory, junk):
    ad = read(tmp_path_factory.getbasetemp(), SUBMITTED, junk, EXITED.replace(">3<", ">4<"))
    assert ad["ExitCode"] == 4


def test_nested_attributes_other_jobs_and_later_events_are_not_taken_for_the_jobs_end(tmp_path):
    nested = '<c>\n    <a n="ToE"><c>\n    <a n="ReturnValue"><i>0</i></a>\n    </c></a>\n'
    other = event("JobAbortedEvent", proc=1)
    ad = read(tmp_path, SUBMITTED, other, EXITED.replace("</c>\n", nested[4:] + "</c>\n"), event("JobAbortedEvent"))
    assert (ad["JobStatus"], ad["ExitCode"]) == (ads.COMPLETED, 3)


def test_a_release_clears_the_hold(tmp_path):
    held = event("JobHeldEvent", HoldReasonCode=46)
    assert meaning(**read(tmp_path, SUBMITTED, held, event("JobAbortedEvent"))) is Cause.TIME_LIMIT
    after_release = read(tmp_path, SUBMITTED, held, event("JobReleaseEvent"), event("JobAbortedEvent"))
    assert meaning(**after_release) is Cause.CANCELED_BY_USER


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("ERROR: Can't find address of local schedd", anyjob.TryLater),
        ("-- Failed to fetch ads from: <> SECMAN:2007:Read failure during security negotiation", anyjob.TryLater),
        ("ERROR: Failed to connect to local queue manager\nAUTHENTICATE:1003:Failed", anyjob.AuthenticationFailed),
        ("Number of submitted jobs would exceed MAX_JOBS_PER_OWNER", anyjob.QueueFull),
        ("ERROR: Cannot allocate a cluster id", anyjob.PermissionDenied),
        ("ERROR: User me@pool is disabled\nUser is disabled", anyjob.PermissionDenied),
        ("Job 7.0 cannot be released again, has reached SYSTEM_PERIODIC_RELEASES limit", anyjob.PermissionDenied),
        ("Error: No history file is defined\nExtra Info: The variable HISTORY is not defined", anyjob.DoesNotExist),
    ],
)
def test_complaints(words, kind):
    assert type(COMPLAINTS.error(Result(1, stderr=words.encode()))) is kind


@pytest.fixture(scope="module")
def submit_file(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANYJOB_HOME", str(tmp_path_factory.mktemp("store")))
        with anyjob.Service("condor://", file_system="separate") as service:
            yield lambda **fields: service.render(shell("true", **fields)).partition("\nqueue ")[0].split("\n")


@given(st.text(st.sampled_from('a $()"\\\n\r#=@'), min_size=1), st.sampled_from(["name", "project"]))
def test_a_label_is_one_line_without_a_macro_or_is_refused(submit_file, text, field):
    with suppress(anyjob.BadParameter):
        (line,) = [
            line
            for line in submit_file(**{field: text})
            if line.startswith(f"{'batch_' if field == 'name' else 'accounting_'}")
        ]
        written = line.partition(" = ")[2]
        assert written.replace("$(DOLLAR)", "$") == text
        assert "$" not in written.replace("$(DOLLAR)", "")


def test_native_commands_replace_drop_or_join(submit_file):
    lines = submit_file(native={"condor": {"Request_Cpus": 4, "stream_output": None, "requirements": "HasGluster"}})
    assert {"request_cpus = 4", 'requirements = (MY.AnyjobGate == "open") && (HasGluster)'} <= set(lines)
    assert not [line for line in lines if line.startswith(("stream_output", "request_cpus = 1"))]


@pytest.mark.parametrize(
    "commands",
    [
        {"log": "x"},
        {"+AnyjobGate": "1"},
        {"max_materialize": 2},
        {"skip_if_dataflow": True},
        {"a b": 1},
        {"rank": "1\nqueue"},
        {"rank": "1 \\"},
    ],
)
def test_native_commands_that_would_lose_the_job_are_refused(submit_file, commands):
    with pytest.raises(anyjob.BadParameter, match="native"):
        submit_file(native={"condor": commands})


def test_several_machines_are_refused(submit_file):
    with pytest.raises(anyjob.NotSupported, match="nodes"):
        submit_file(nodes=2)
