"""The parsers, on other sites' output and on any text at all."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from helpers import shared_data
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import Result
from anyjob_pbs import PBSAdaptor, attributes, listing, refusals, site, torque
from anyjob_pbs.openpbs import OpenPBS


def verdict(seen):
    row = PBSAdaptor.states().match(seen.state, seen.fields)
    return row.cause or row.phase or row.state, row.blocked, seen.exit_code if row.state.final else None, seen.signal


def transcript(scenario):
    rows = map(json.loads, (shared_data("pbs") / "openpbs-transcripts.jsonl").read_text().splitlines())
    return [
        (row["argv"], Result(row["returncode"], row["stdout"].encode(), row["stderr"].encode()))
        for row in rows
        if row["scenario"] == scenario and "-F" not in row["argv"]
    ]


def listings(scenario):
    return [result for argv, result in transcript(scenario) if "-f" in argv and "Job Id: " in result.text]


def replying(*results):
    """An OpenPBS whose qstat gives these answers in turn."""
    left = list(results)
    return OpenPBS(lambda *argv: left.pop(0), 23)


def torque_replying(result):
    return torque.Torque(lambda *_: result, "6.1.2")


@pytest.mark.parametrize(
    ("scenario", "position", "expected"),
    [
        ("queued-can-never-run", 0, (Phase.QUEUED, True, None, None)),
        ("held", 0, (Phase.HELD, False, None, None)),
        ("held", -1, (Phase.HELD, True, None, None)),
        ("waiting", 0, (Phase.QUEUED, False, None, None)),
        ("hold-while-running", 0, (Phase.EXECUTING, False, None, None)),
        ("suspended", 0, (State.SUSPENDED, False, None, None)),
        ("rerun", 1, (Phase.QUEUED, True, None, None)),
        ("exit-0", 0, (State.DONE, False, 0, None)),
        ("exit-3", 0, (Cause.EXIT_CODE, False, 3, None)),
        ("killed-by-signal", 0, (Cause.EXIT_CODE, False, None, 9)),
        ("walltime-exceeded", 0, (Cause.TIME_LIMIT, False, None, None)),
        ("deleted-while-queued", 0, (Cause.CANCELED_BY_USER, False, None, None)),
        ("deleted-while-running", -1, (Cause.CANCELED_BY_USER, False, None, 15)),
        ("dependency-never-satisfied", 0, (Cause.DEPENDENCY, False, None, None)),
        ("dependency-on-unknown-job", 0, (Cause.DEPENDENCY, False, None, None)),
        ("dependency-parent-deleted", 0, (Phase.QUEUED, False, None, None)),
        ("output-path-missing", 0, (State.DONE, False, 0, None)),
        ("array-throttle", 2, (Phase.EXECUTING, False, None, None)),
        ("array-throttle", -1, (Cause.UNDETERMINED, False, 0, None)),
    ],
)
def test_openpbs_states(scenario, position, expected):
    job = next(iter(attributes.blocks(listings(scenario)[position].text, "Job Id: ").values()))
    assert verdict(listing.observed(job)) == expected


def test_known_jobs_are_read_beside_unknown_and_finished_ones():
    found = replying(listings("mixed-ids")[0]).query(["32.localhost", "999999.localhost", "12.localhost"])
    assert [(job.native_id, job.observed.state) for job in found] == [("32.localhost", "H")]


def test_without_history_the_question_is_put_again():
    refused = next(result for argv, result in transcript("history-disabled") if "-x" in argv)
    (job,) = replying(refused, *listings("history-disabled")).query(["104.localhost"])
    assert (refused.status, job.observed.state) == (0, "R")


def test_a_stall_for_ports_is_no_failure_and_the_servers_name_may_be_short():
    stalled = listings("running")[0]
    for result in stalled, stalled._replace(status=153, stderr=stalled.stderr + b"qstat: Unknown Job Id 6.local\n"):
        assert [job.native_id for job in replying(result).query(["5.local", "6.local"])] == ["5.local"]


def test_a_task_does_not_get_its_arrays_result():
    (whole,) = listings("array-deleted")
    found = replying(whole, whole).query([f"27[{slot}].localhost" for slot in (0, 2, 4)])
    assert [job.native_id for job in found] == ["27[].localhost", "27[0].localhost"]


@pytest.mark.parametrize(("state", "substate", "orphaned"), [("F", 91, "yes"), ("E", 91, None), ("F", 92, None)])
def test_a_job_is_not_left_waiting_for_one_that_history_shows_as_deleted(state, substate, orphaned):
    first = f"Job Id: 1.a\n job_state = {state}\n substate = {substate}\n"
    both = Result(0, f"{first}Job Id: 2.a\n job_state = H\n substate = 22\n depend = afterok:1.a@a\n".encode())
    for asked in ["2.a"], ["1.a", "2.a"]:
        assert list(replying(both, both).query(asked))[-1].observed.fields.get("orphaned") == orphaned


def test_a_bare_usage_is_not_repeated():
    error = refusals.refusal(Result(2, stderr=b"usage: qsub [-a date_time] [-A account_string]\n"))
    assert (type(error), "date_time" in str(error)) == (anyjob.BadParameter, False)


def test_every_command_of_a_server_that_is_down_says_so():
    failed = [result for _, result in transcript("server-down") if result.status]
    assert [type(refusals.refusal(result)) for result in failed] == [anyjob.TryLater] * 7
    with pytest.raises(anyjob.TryLater):
        list(replying(failed[0]).query(["105.localhost"]))


@pytest.mark.parametrize(
    ("scenario", "kinds"),
    [
        ("bad-queue", "BadParameter PermissionDenied BadParameter BadParameter"),
        ("bad-request", "BadParameter " * 6 + "NoSuccess BadParameter PermissionDenied"),
        ("suspended", "PermissionDenied PermissionDenied IncorrectState"),
        ("rerun-not-rerunnable", "IncorrectState"),
    ],
)
def test_refusals(scenario, kinds):
    errors = [refusals.refusal(result) for _, result in transcript(scenario) if result.status]
    assert [type(error).__name__ for error in errors] == kinds.split()
    assert "usage" not in str(errors)


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Array job exceeds server or queue size limit", anyjob.QueueFull),
        ("Bad Job Array Request MSG=Requested array size too large, limit is 4", anyjob.QueueFull),
        ("Queue does not allow job arrays", anyjob.QueueFull),
        ("Queue does not allow rerunable jobs", anyjob.PermissionDenied),
        ("Request not allowed: Server shutting down", anyjob.TryLater),
        ("Failed to recv data from background qsub", anyjob.TryLater),
        ("Server connection table full", anyjob.TryLater),
        ("Error reading data from socket", anyjob.TryLater),
        ("Job already in exit state", anyjob.IncorrectState),
        ("Job rejected by all possible destinations", anyjob.BadParameter),
        ('Resource invalid in "select" specification: walltime', anyjob.BadParameter),
    ],
)
def test_words_from_the_servers_message_tables(words, kind):
    assert type(refusals.refusal(Result(1, stderr=f"qsub: {words}\n".encode()))) is kind


def test_an_array_that_torque_has_just_dropped_is_gone():
    assert list(torque_replying(Result(1, stderr=b"qstat: Unknown Array ID 7[].a\n")).query(["7[1].a"])) == []


@pytest.mark.parametrize(
    ("limit", "largest"), [("", 10_000), ("idle_slot_limit = -1", 10_000), ("idle_slot_limit = 40", 40)]
)
def test_no_array_is_larger_than_torque_makes_at_once(limit, largest):
    assert torque_replying(Result(0, f"Server: a\n    {limit}\n".encode())).largest_array() == largest


@pytest.mark.parametrize(("last", "targets"), [("C", 1), ("R", 60)])
def test_torque_deletes_a_whole_array_only_if_no_live_task_is_spared(last, targets):
    jobs = [
        f"<Job><Job_Id>7[{n}].a.org</Job_Id><job_state>{s}</job_state></Job>" for n, s in enumerate("Q" * 60 + last)
    ]
    dialect = torque_replying(Result(0, f"<Data>{''.join(jobs)}</Data>".encode()))
    assert len(set(dialect.folded([f"7[{n}].a" for n in range(60)]).values())) == targets


def test_a_complaint_is_about_the_job_that_it_names():
    said = b"qdel: Unknown Job Id 1.a\nqdel: Unauthorized Request  2[3-4].a.example.org\nqdel: Job has finished\n"
    blamed = refusals.blame(Result(159, stderr=said), ["1.a", "2[3-4].a", "2[7].a"])
    assert {name: type(error) for name, error in blamed.items()} == {"2[3-4].a": anyjob.PermissionDenied}


def test_pbs_pro():
    text = (shared_data("pbs") / "pbspro-qstat-f.txt").read_text().replace("\n" + " " * 8, "\n\t")
    jobs = list(replying(Result(0, text.encode())).query(["80005196.gadi-pbs", "80005197.gadi-pbs"]))
    assert (jobs[0].observed.state, jobs[0].observed.wall_time) == ("R", timedelta(hours=16))
    assert jobs[1].mark.endswith("/test2.o80005197")

    document = json.loads((shared_data("pbs") / "pbspro-2022-qstat-x-f.json").read_text())
    seen = [listing.observed({name: str(value) for name, value in job.items()}) for job in document["Jobs"].values()]
    assert [verdict(job)[0] for job in seen] == [Cause.TIME_LIMIT, Cause.TIME_LIMIT, State.DONE, Phase.HELD]
    assert (len(seen[0].machines), seen[0].finished) == (40, datetime(2025, 7, 23, 21, 37, 59, tzinfo=UTC))


def test_torque_4():
    def read(name):
        (job,) = attributes.blocks((shared_data("torque") / f"qstat-f-{name}.txt").read_text(), "Job Id: ").values()
        return listing.observed(job)

    queued, running, done = map(read, ["queued", "running", "success"])
    assert [verdict(job)[0] for job in (queued, running, done)] == [Phase.QUEUED, Phase.EXECUTING, State.DONE]
    assert (running.machines, done.cpu_time, done.peak_memory) == (("brncl-31",), timedelta(seconds=12), 348800 << 10)


def test_torque_6():
    jobs = list(torque.jobs_in((shared_data("torque") / "qstat-t-x.xml").read_text()))
    assert [job["Job_Id"].partition(".")[0] for job in jobs][3:] == ["152", "166[1]", "166[2]", "166[3]"]
    first, second = map(listing.observed, jobs[:2])
    assert (first.started.timestamp(), first.wall_time) == (1562156185, timedelta(hours=1))
    assert second.machines == ("ip-10-0-1-95", "ip-10-0-1-168")
    assert list(torque.jobs_in((shared_data("torque") / "qstat-x-no-jobs.xml").read_text())) == []


def test_minus_eleven_is_a_time_limit_only_on_torque():
    assert verdict(listing.observed({"job_state": "C", "exit_status": "-11"}))[0] is Cause.TIME_LIMIT
    assert verdict(listing.observed({"job_state": "F", "Exit_status": "-11"}))[0] is Cause.UNDETERMINED


@pytest.mark.parametrize("status", ["137", "265"])
def test_a_job_that_we_deleted_as_it_started_is_canceled(status):
    fields = {"substate": "93", "Exit_status": status}
    causes = [PBSAdaptor.states().match("F", fields, canceled).cause for canceled in (True, False)]
    assert causes == [Cause.CANCELED_BY_USER, Cause.EXIT_CODE]


def test_torques_machines():
    machines = list(site.machines((shared_data("torque") / "pbsnodes-a.txt").read_text()))
    assert [machine.available for machine in machines] == [True, True, False, False, False]
    assert machines[1] == ("lcg0787.gridpp.rl.ac.uk", True, 8, 16438540 << 10, 0.04, "Linux", "x86_64")


def test_a_listing_with_windows_line_ends_reads_the_same():
    text = listings("running")[0].text
    assert attributes.blocks(text.replace("\n", "\r\n"), "Job Id: ") == attributes.blocks(text, "Job Id: ")


PIECES = (
    "Job Id: |Queue: |Resv ID: |1.a|1[].a|1[2].a|\n|\n\t|    | = |job_state|substate|Exit_status|depend|stime|status|"
    "array_indices_remaining|exec_host|Resource_List.walltime|resources_used.mem|H|F|22|afterok:|2.a|-|:|,|+|0|"
    "99999999999|kb|Sat Feb 31 25:00:00 2027|<Data>|</Data>|<Job>|</Job>|<job_state>|</job_state>|<|>|\r|\x85"
)
SOUP = st.lists(st.sampled_from(PIECES.split("|")) | st.text(max_size=3), max_size=30).map("".join)


@given(st.sampled_from(["", "Job Id: 1[].a\n    job_state = H\n    ", "<Data><Job><Job_Id>1[2].a</Job_Id>"]), SOUP)
def test_any_output_gives_a_result_or_a_clear_error(start, soup):
    result = Result(0, (start + soup).encode(), soup.encode())
    for parse in (
        lambda: OpenPBS(lambda *_: result, 23).query(["1[2].a"]),
        lambda: torque_replying(result).query(["1[2].a"]),
        lambda: site.queues(soup, {}),
        lambda: site.machines(soup),
        lambda: site.reservations(soup),
        lambda: refusals.blame(result._replace(status=1), ["1.a"]),
    ):
        with suppress(anyjob.Error):
            list(parse())


@given(SOUP)
def test_any_value_gives_a_result(value):
    names = "Exit_status exec_host comment Priority Resource_List.walltime stime obittime resources_used.mem"
    assert listing.observed({"job_state": "R", **dict.fromkeys(names.split(), value)}).state == "R"


@given(SOUP, st.binary(max_size=5))
def test_odd_text_changes_no_status(text, raw):
    """qstat -w writes a line's end in a value as \\n, and Torque's qstat -x writes < as 0x0E."""
    odd = text.encode() + raw
    pbs = b"Job Id: 1.a\n    Job_Name = %s\n    job_state = R\n" % odd.replace(b"\n", b"\\n")
    xml = b"<Data><Job><Job_Id>1.a</Job_Id><Job_Name>%s</Job_Name><job_state>R</job_state></Job></Data>"
    for dialect in replying(Result(0, pbs)), torque_replying(Result(0, xml % odd.replace(b"<", b"\x0e"))):
        assert [verdict(job.observed)[0] for job in dialect.query(["1.a"])] == [Phase.EXECUTING]


def test_on_torque_a_cancel_changes_no_result_of_the_jobs_own():
    def cause(status, started="<start_time>5</start_time>"):
        xml = f"<Data><Job><Job_Id>1.a</Job_Id><job_state>C</job_state><exit_status>{status}</exit_status>{started}"
        (job,) = torque_replying(Result(0, f"{xml}</Job></Data>".encode())).query(["1.a"])
        return PBSAdaptor.states().match("C", job.observed.fields, canceled=True).cause

    assert [cause(0), cause(3), cause(271)] == [None, Cause.EXIT_CODE, Cause.CANCELED_BY_USER]
    assert cause(3, started="") is Cause.CANCELED_BY_USER


@pytest.mark.parametrize(("release", "throttles"), [(19, False), (20, False), (22, True), (2020, False), (2022, True)])
def test_only_releases_that_can_are_asked_to_throttle(release, throttles):
    assert bool(OpenPBS(None, release).throttle(2)) is throttles
