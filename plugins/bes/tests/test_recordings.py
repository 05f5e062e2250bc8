"""The replies of a real BES++ 1.1.0, and our requests beside the ones that it accepted."""

import pytest
from helpers import shared_data
from lxml import etree

from anyjob import BadParameter, Cause, JobDescription, NotSupported, Phase, State
from anyjob.adaptor import Accepted, JobRef, Request, Submission, Unreachable
from anyjob_bes import BesAdaptor

ONE, TWO = (JobRef(f"https://127.0.0.1:18443/{number}") for number in (1, 2))


def recorded(name, side="response"):
    return (shared_data("bes") / "samples" / f"bespp-{name}.{side}.xml").read_text()


def request(**fields):
    return Request("client-1", JobDescription("/bin/echo", **fields), None, Submission("s", "/"))


def body(message):
    return etree.fromstring(message.encode()).find("{*}Body/*")


def shape(message):
    root = etree.fromstring(message.encode())
    etree.strip_elements(root, "{*}JobIdentification")  # It holds our token.
    return [(node.tag, node.text, dict(node.attrib)) for node in root.iter()]


def test_creating(canned):
    adaptor = canned(recorded("create-hpcpa"))
    (answer,) = adaptor.submit([request(arguments=["a b", "c"])])
    assert (type(answer), answer.native_id) == (Accepted, ONE.native_id)
    assert shape(adaptor.sent[0][2]) == shape(recorded("create-hpcpa", "request"))


def test_a_refused_posix_application(canned):
    adaptor = canned(recorded("create-posix"), application="posix")
    (answer,) = adaptor.submit([request()])
    assert isinstance(answer.error, NotSupported)
    assert "POSIXApplication" in str(answer.error)
    assert shape(adaptor.sent[0][2]) == shape(recorded("create-posix", "request"))
    assert "wall_time" in str(canned(recorded("create-posix")).submit([request(wall_time="1h")])[0].error)


@pytest.mark.parametrize(
    ("name", "job", "meaning"),
    [
        ("pending", ONE, (State.RUNNING, Phase.QUEUED)),
        ("running", ONE, (State.RUNNING, Phase.EXECUTING)),
        ("cancelled", TWO, (State.CANCELED, None)),
    ],
)
def test_statuses(canned, name, job, meaning):
    adaptor = canned(recorded(f"status-{name}"))
    (seen,) = adaptor.status([job])
    row = BesAdaptor.states().match(seen.state, seen.fields)
    assert (seen.state, (row.state, row.phase)) == (name.title(), meaning)
    assert shape(adaptor.sent[0][2]) == shape(recorded(f"status-{name}", "request"))


@pytest.mark.parametrize(("trusted", "cause"), [(False, Cause.UNDETERMINED), (True, None)])
def test_bespp_is_recognised_and_its_finished_proves_nothing(canned, trusted, cause):
    finished = recorded("status-running").replace('"Running"', '"Finished"')
    (seen,) = canned(finished, trust_finished=trusted).status([ONE])
    assert (seen.fields["server"], BesAdaptor.states().match(seen.state, seen.fields).cause) == ("BES++", cause)


def test_the_first_job_is_not_taken_for_the_second(canned):
    singles = [recorded("status-running"), recorded("status-cancelled")]
    adaptor = canned(recorded("status-two-ids-defect"), *singles, *singles)
    for _ in range(2):
        assert [seen.state for seen in adaptor.status([ONE, TWO])] == ["Running", "Cancelled"]
    assert [len(body(message)) for _, _, message in adaptor.sent] == [2, 1, 1, 1, 1]
    assert shape(adaptor.sent[0][2]) == shape(recorded("status-two-ids-defect", "request"))
    assert isinstance(canned(recorded("status-running")).status([TWO])[0], Unreachable)


def test_terminating(canned):
    adaptor = canned(recorded("status-cancelled").replace('"Cancelled"', '"Running"'), recorded("terminate"))
    assert adaptor.cancel([TWO]) == [None]
    assert shape(adaptor.sent[1][2]) == shape(recorded("terminate", "request"))


def test_attributes_and_documents(canned):
    listed = f"<bes:ActivityReference><wsa:Address>{ONE.native_id}</wsa:Address></bes:ActivityReference>"
    attributes = recorded("factory-attributes")
    listing = attributes.replace("</bes:TotalNumberOfActivities>", f"</bes:TotalNumberOfActivities>{listed}")
    adaptor = canned(attributes, listing, recorded("documents"))
    adaptor.checks()["accepting jobs"]()
    (answer,) = adaptor.find([request()])
    assert "no way to tell" in answer.reason  # BES++ keeps no annotations.
    assert shape(adaptor.sent[0][2]) == shape(recorded("factory-attributes", "request"))
    assert shape(adaptor.sent[2][2]) == shape(recorded("documents", "request"))


def test_the_judge_of_the_stand_in_accepts_bespp_and_tells_the_dialects_apart(contract):
    def check(name, draft, spoil=("", "")):
        asked = recorded(name, "request").replace(*spoil)
        action = etree.fromstring(asked.encode()).findtext("*/{*}Action")
        contract(draft).check(action, body(asked), body(recorded(name)))

    for name in "create-hpcpa", "create-posix", "status-running", "terminate", "documents", "factory-attributes":
        check(name, draft=True)
    with pytest.raises(etree.DocumentInvalid, match="Terminated"):
        check("terminate", draft=False)
    with pytest.raises(etree.DocumentInvalid, match="Program"):
        check("create-hpcpa", True, ("Executable", "Program"))
    with pytest.raises(AssertionError, match="no operation"):
        check("terminate", True, ("PortType/", "Port/"))


@pytest.mark.parametrize(
    ("name", "url", "query", "parameters"),
    [
        ("fg.india.short", "18443/axis/services/GeniiBESPortType", "genii-container-id=", ["resource-key"]),
        ("unicore", "8002/DEMO-SITE/services/BESFactory", "res=default_bes_factory", []),
    ],
)
def test_the_references_of_real_factories(canned, name, url, query, parameters):
    path = str(shared_data("bes") / "samples" / f"sagabes-{name}.epr")
    adaptor = canned(recorded("status-running"), url=f"bes://host.example.org:{url}", reference=path)
    adaptor.status([ONE])
    address, _, message = adaptor.sent[0]
    _, to, *others = etree.fromstring(message.encode()).find("{*}Header")
    assert address == to.text
    assert address.startswith(f"https://host.example.org:{url}?{query}")
    marked = {"{http://www.w3.org/2005/08/addressing}IsReferenceParameter": "true"}
    assert [(etree.QName(each).localname, each.attrib) for each in others] == [(each, marked) for each in parameters]
    with pytest.raises(BadParameter, match="Make them agree"):
        canned(reference=path)
