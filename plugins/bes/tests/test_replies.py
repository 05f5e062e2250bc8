"""Replies that the stand-in does not give."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import anyjob
from anyjob import Cause, JobDescription, Phase, State
from anyjob.adaptor import Absent, InDoubt, JobRef, Observed, Rejected, Request, Submission, Unreachable
from anyjob_bes import BesAdaptor

GRIDSAM = 'xmlns="http://www.icenigrid.org/service/gridsam"'
ADDRESS = "<a:Address xmlns:a='http://www.w3.org/2005/08/addressing'>urn:one</a:Address>"
PLAIN = f"<ActivityIdentifier>{ADDRESS}</ActivityIdentifier>"
OF_GRIDSAM = PLAIN.replace(
    ADDRESS,
    f"{ADDRESS}<ReferenceParameters><JobIdentifier {GRIDSAM}><ID>urn:7</ID></JobIdentifier></ReferenceParameters>",
)
JOB, GRIDSAM_JOB = JobRef("urn:one"), JobRef("urn:one#urn:7", OF_GRIDSAM)
REQUESTS = [Request(f"c-1.{task}", JobDescription("true"), task, Submission("s", "/")) for task in range(3)]


def soap(content):
    return f"<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body>{content}</s:Body></s:Envelope>"


def fault(name, code="s:Server", tag="s:Fault"):
    detail = f"<detail><{name}/></detail>" * bool(name)
    return f"<{tag}><faultcode>{code}</faultcode><faultstring>because</faultstring>{detail}</{tag}>"


def response(content, operation="GetActivityStatuses", reference=PLAIN):
    return soap(f"<{operation}Response><Response>{reference}{content}</Response></{operation}Response>")


def status(state, inside="", reference=PLAIN):
    return response(f"<ActivityStatus state='{state}'>{inside}</ActivityStatus>", reference=reference)


def stages(*words):
    history = "".join(f"<Stage><State>{word}</State></Stage>" for word in words)
    job = f"<JobStatus><JobIdentifier><ID>urn:7</ID></JobIdentifier>{history}</JobStatus>"
    return soap(f"<getJobStatusResponse {GRIDSAM}>{job}</getJobStatusResponse>")


def meaning(seen):
    row = BesAdaptor.states().match(seen.state, seen.fields)
    return row.phase or row.cause or row.state


@pytest.mark.parametrize(
    ("state", "inside", "detail", "expected", "substate"),
    [
        ("Running", "<Staging-In/>", "StagingIn", Phase.STAGING_IN, "StagingIn"),
        ("Pending", "<StagingIn/>", "StagingIn", Phase.STAGING_IN, "StagingIn"),
        ("Running", "<Queued/>", "Queued", Phase.QUEUED, "Queued"),
        ("Running", "<staging-out/>", "StagingOut", Phase.STAGING_OUT, "StagingOut"),
        ("Running", "<Suspended/>", "Suspended", State.SUSPENDED, "Suspended"),
        ("Running", "<State>Preparing</State>", "Running", Phase.EXECUTING, "Preparing"),
        ("Running", "<Finished/>", "Running", Phase.EXECUTING, "Finished"),
        ("Finished", "<Executing/>", "Finished", State.DONE, "Executing"),
        ("Failed", "<Staging-Out/>", "Failed", Cause.STAGING, "StagingOut"),
        ("Failed", "<ExitCode>2</ExitCode>", "Failed", Cause.EXIT_CODE, None),
        ("Failed", "<ExitCode>0</ExitCode>", "Failed", Cause.UNDETERMINED, None),
    ],
)
def test_sub_states(canned, state, inside, detail, expected, substate):
    (seen,) = canned(status(state, inside)).status([JOB])
    assert (seen.state, meaning(seen), seen.fields.get("substate")) == (detail, expected, substate)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        *((word, Phase.QUEUED) for word in ("pending", "staged-in", "active-queued", "pending undefined")),
        *((word, Phase.EXECUTING) for word in ("active", "active-running", "terminating", "undefined")),
        *((word, Phase.STAGING_OUT) for word in ("executed", "staging-out", "staged-out")),
        ("pending staging-in", Phase.STAGING_IN),
        ("active-held", Phase.HELD),
        ("staged-out done", Cause.UNDETERMINED),
        ("terminating terminated", Cause.CANCELED_BY_USER),
        ("active failed", Cause.UNDETERMINED),
        ("staging-in failed", Cause.STAGING),
    ],
)
def test_every_stage_of_gridsam(canned, history, expected):
    adaptor = canned(status("Running", reference=OF_GRIDSAM), stages(*history.split()), url="bes://h/g/services/hpcbp")
    assert meaning(adaptor.status([GRIDSAM_JOB])[0]) is expected
    assert adaptor.sent[1][:2] == ("https://h/g/services/gridsam", "")


def test_gridsam_is_not_done_while_its_exit_code_cannot_be_asked_for(canned):
    finished = status("Finished", reference=OF_GRIDSAM)
    adaptor = canned(finished, anyjob.TryLater("down"), finished, anyjob.IncorrectURL("404"), finished)
    assert isinstance(adaptor.status([GRIDSAM_JOB])[0], Unreachable)
    assert [meaning(adaptor.status([GRIDSAM_JOB])[0]) for _ in range(2)] == [Cause.UNDETERMINED] * 2


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (soap(fault("InvalidActivityIdentifierFault")), Absent),
        (response(fault("UnknownActivityIdentifierFault", tag="Fault")), Absent),
        (response(fault("", "bes:InvalidActivityIdentifierFault", tag="Fault")), Absent),
        (response(fault("NotAuthorizedFault", tag="Fault")), Unreachable),
        (soap(fault("")), Unreachable),
        (response(""), Unreachable),
        (soap("<GetActivityStatusesResponse/>"), Unreachable),
        (status("Finished")[:-5], Unreachable),
    ],
)
def test_only_the_service_s_word_makes_a_job_absent(canned, reply, kind):
    assert isinstance(canned(reply).status([JOB])[0], kind)


@pytest.mark.parametrize(
    ("content", "then", "kind"),
    [
        (fault("OperationWillBeAppliedEventuallyFault", tag="Fault"), "Running", type(None)),
        (fault("CantApplyOperationToCurrentStateFault", tag="Fault"), "Finished", type(None)),
        (fault("CantApplyOperationToCurrentStateFault", tag="Fault"), "Running", anyjob.NoSuccess),
        (fault("NotAuthorizedFault", tag="Fault"), "Running", anyjob.PermissionDenied),
        ("", "Running", anyjob.NoSuccess),
    ],
)
def test_a_cancel_that_is_not_confirmed(canned, content, then, kind):
    refusal = response(f"<Terminated>false</Terminated>{content}", "TerminateActivities")
    assert type(canned(status("Running"), refusal, status(then)).cancel([JOB])[0]) is kind


@pytest.mark.parametrize(
    ("before", "answer", "expected"),
    [
        ("Running", anyjob.SubmissionInDoubt("timed out"), Cause.CANCELED_BY_USER),
        ("Running", soap(fault("")), Cause.CANCELED_BY_USER),
        ("Running", KeyboardInterrupt(), Cause.CANCELED_BY_USER),
        ("Running", anyjob.TryLater("connection refused"), State.DONE),
        ("Running", soap(fault("", "wsse:FailedAuthentication")), State.DONE),
        ("Running", soap(fault("CantApplyOperationToCurrentStateFault")), State.DONE),
        ("Finished", None, State.DONE),
    ],
)
def test_a_later_client_knows_whether_a_cancel_may_have_arrived(canned, before, answer, expected):
    with suppress(KeyboardInterrupt, anyjob.AuthenticationFailed):
        canned(status(before), answer, status("Running")).cancel([JOB])
    later = canned(status("Finished"), status("Finished"))
    assert meaning(later.status([JOB])[0]) is expected
    later.clean([JOB])
    assert meaning(later.status([JOB])[0]) is State.DONE


@pytest.mark.parametrize("reply", [soap(fault("")), "<html>", soap("<CreateActivityResponse/>")])
def test_a_creation_that_may_have_happened_is_in_doubt_and_stops_the_batch(canned, reply):
    first, *others = canned(reply).submit(REQUESTS)
    assert isinstance(first, InDoubt)
    assert [(type(each), type(each.error)) for each in others] == [(Rejected, anyjob.TryLater)] * 2


def test_a_service_that_will_not_list_its_jobs_leaves_them_in_doubt(canned):
    assert {type(each) for each in canned(soap(fault("NotAuthorizedFault"))).find(REQUESTS)} == {InDoubt}


def test_a_refusal_that_holds_for_all_is_not_provoked_again(canned):
    answers = canned(soap(fault("InvalidRequestMessageFault")), soap(fault("NotAuthorizedFault"))).submit(REQUESTS)
    assert [type(each.error) for each in answers] == [anyjob.BadParameter, *[anyjob.PermissionDenied] * 2]


PIECES = st.sampled_from(
    [PLAIN, OF_GRIDSAM, "<ActivityIdentifier/>", "<Fault/>", "<ActivityStatus/>", "<Terminated>1</Terminated>", "text"]
) | st.builds(
    "<ActivityStatus state='{}'><ExitCode>{}</ExitCode></ActivityStatus>".format,
    st.sampled_from(["Finished", "Running", "New", ""]),
    st.text("-09²x ", max_size=4),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(PIECES, max_size=4).map(lambda pieces: response("".join(pieces), reference="")) | st.text())
def test_any_reply_gives_a_report(canned, reply):
    for job in JOB, GRIDSAM_JOB:
        (seen,) = canned(reply, reply).status([job])
        assert isinstance(seen, Unreachable) or (isinstance(seen, Observed) and f"state='{seen.state}'" in reply)
