"""Parsing, on rows as Slurm 22.05 and 26.05 print them."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anyjob
from anyjob import Cause, Phase, State
from anyjob.adaptor import Result
from anyjob_slurm import SlurmAdaptor, hostlists, listing, site
from anyjob_slurm.refusals import blame, refusal

SEP = "|5e9|"


def rows(*lines):
    return "".join(line.replace("|", SEP) + SEP + "\n" for line in lines)


def squeue(state, reason="None", status="0", nodes="n1"):
    text = rows(f"7_2|/s/c-1+%a.log|{state}|{reason}|{status}|batch|{nodes}|1-06:00:00|100|160|1|5")
    (row,) = listing.from_squeue(text, SEP)
    return row.observed


def test_a_row():
    seen = squeue("RUNNING", nodes="r[1-2]n[09-10],login")
    assert seen.machines == ("r1n09", "r1n10", "r2n09", "r2n10", "login")
    assert (seen.wall_time, seen.attempts, seen.priority) == (timedelta(hours=30), 2, -5)
    assert seen.started == datetime.fromtimestamp(100, UTC)


@pytest.mark.parametrize(
    ("state", "status", "exit_code", "signal"),
    [
        ("COMPLETED", "0", 0, None),
        ("FAILED", "768", 3, None),
        ("FAILED", "3:0", 3, None),
        ("FAILED", "139", None, 11),
        ("FAILED", "0:9", None, 9),
        ("OUT_OF_MEMORY", "0:125", None, None),
        ("OUT_OF_MEMORY", "253", None, None),
        ("CANCELLED", "0", None, None),
        ("PENDING", "", None, None),
    ],
)
def test_exit_codes(state, status, exit_code, signal):
    assert (squeue(state, status=status).exit_code, squeue(state, status=status).signal) == (exit_code, signal)


@pytest.mark.parametrize(
    ("state", "reason", "status", "meaning"),
    [
        ("PENDING", "Resources", "0", (State.RUNNING, Phase.QUEUED, None, False)),
        ("PENDING", "JobHeldAdmin", "0", (State.RUNNING, Phase.HELD, None, True)),
        ("PENDING", "QOSMaxWallDurationPerJobLimit", "0", (State.RUNNING, Phase.QUEUED, None, True)),
        ("RUNNING", "JobHeldUser", "0", (State.RUNNING, Phase.EXECUTING, None, False)),
        ("OUT_OF_MEMORY", "OutOfMemory", "0:125", (State.FAILED, None, Cause.MEMORY_LIMIT, False)),
        ("FAILED", "JobLaunchFailure", "53", (State.FAILED, None, Cause.START_FAILURE, False)),
        ("FAILED", "RaisedSignal:53(Real-time signal 19)", "0:53", (State.FAILED, None, Cause.START_FAILURE, False)),
        ("PENDING", "uid 5 not in group permitted to use it", "0", (State.RUNNING, Phase.QUEUED, None, True)),
        ("PENDING", "AssocGrpBillingMinutes", "0", (State.RUNNING, Phase.QUEUED, None, True)),
        ("PENDING", "AssocGrpBillingRunMinutes", "0", (State.RUNNING, Phase.QUEUED, None, False)),
        ("PENDING", "Reservation r is invalid", "0", (State.RUNNING, Phase.QUEUED, None, True)),
        ("PENDING", "Reservation", "0", (State.RUNNING, Phase.QUEUED, None, False)),
        ("FAILED", "JobLaunchFailure", "9", (State.FAILED, None, Cause.EXIT_CODE, False)),
    ],
)
def test_the_table(state, reason, status, meaning):
    row = SlurmAdaptor.states().match(state, squeue(state, reason, status).fields)
    assert (row.state, row.phase, row.cause, row.blocked) == meaning


def test_accounting_unfolds_waiting_tasks_and_says_who_canceled():
    text = rows("812_[3-4,9%2]|sbatch\n7|CANCELLED by 0|None|0:0|batch|None assigned|00:01:00|None|160|1001")
    found = list(listing.from_sacct(text, SEP))
    assert [row.native_id for row in found] == ["812_3", "812_4", "812_9"]
    assert SlurmAdaptor.states().match("CANCELLED", found[0].observed.fields).cause is Cause.CANCELED_BY_SYSTEM


@pytest.mark.parametrize(
    ("line", "state", "cause"),
    [
        ("--kill-on-invalid-dep=yes", "CANCELLED", Cause.DEPENDENCY),
        ("--kill-on-invalid-dep=yes", "CANCELLED by 1001", Cause.CANCELED_BY_USER),
        ("--hold", "CANCELLED", Cause.CANCELED_BY_SYSTEM),
    ],
)
def test_accounting_names_nobody_where_slurm_itself_canceled(line, state, cause):
    text = rows(f"8|sbatch {line}|{state}|None|0:0|batch|None assigned|00:01:00|None|160|1001")
    (row,) = listing.from_sacct(text, SEP)
    assert SlurmAdaptor.states().match("CANCELLED", row.observed.fields).cause is cause


@pytest.mark.parametrize(
    ("status", "words", "blamed"),
    [
        (1, "Job has already finished for job 5\nslurm_suspend error\n", []),
        (1, "Access/permission denied for job 5\nslurm_suspend error:Access/permission denied\n", ["5"]),
        (1, "7_[0,2]: No error\n7_1: Job is no longer pending execution (why)\n", ["7_1"]),
        (229, "", []),
        (1, "", ["5", "7_0", "7_1", "7_2"]),
        (None, "", ["5", "7_0", "7_1", "7_2"]),
    ],
)
def test_a_control_is_refused_only_for_the_jobs_at_fault(status, words, blamed):
    assert list(blame(Result(status, stderr=words.encode()), ["5", "7_[0-2]"])) == blamed


@given(st.sets(st.from_regex(r"[ab][-a019]{0,7}", fullmatch=True)))
def test_a_list_of_nodes_keeps_its_names_when_folded(names):
    assert sorted(hostlists.unfolded(hostlists.folded(names))) == sorted(names)


def test_a_large_site_folds_into_one_argument():
    assert len(hostlists.folded(f"compute-node{number:06}" for number in range(100_000))) < 5000


def test_a_node_that_saves_power_is_available():
    text = "NodeName=a State=IDLE+CLOUD+POWERED_DOWN\nNodeName=b State=DOWN+POWERED_DOWN\nNodeName=c State=IDLE+DRAIN"
    assert [machine.available for machine in site.machines(text)] == [True, False, False]


def test_a_row_that_may_stand_for_unlike_tasks_is_noticed():
    lines = "1_[0-9%10]|/s|PENDING|None", "2_[0-9]|/s|PENDING|None", "3_[0-9%10]|/s|PENDING|None,JobHeldUser", "4_1|/s"
    assert listing.blurred_arrays(rows(*lines), SEP) == {"2", "3"}


def test_a_listing_that_is_cut_short_is_not_taken_for_a_short_one():
    with pytest.raises(anyjob.NoSuccess, match="cut short"):
        list(listing.from_squeue(f"7{SEP}/s/c", SEP))


@given(st.lists(st.lists(st.text("019_[]-:,% nA\n", max_size=9), min_size=11, max_size=12), max_size=3))
def test_any_output_gives_rows_or_a_clear_error(table):
    text = "".join(SEP.join(cells) + SEP + "\n" for cells in table)
    for parse in listing.from_squeue, listing.from_sacct:
        try:
            parsed = len(list(parse(text, SEP)))
        except anyjob.Error:
            continue
        assert parsed >= len(table)


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("invalid partition specified: x", anyjob.BadParameter),
        ("Memory specification can not be satisfied", anyjob.BadParameter),
        ("Unable to contact slurm controller (connect failure)", anyjob.TryLater),
        ("QOSMaxSubmitJobPerUserLimit Job violates accounting/QOS policy", anyjob.QueueFull),
        ("QOSMaxWallDurationPerJobLimit Job violates accounting/QOS policy", anyjob.PermissionDenied),
        ("MaxJobCount limit reached", anyjob.QueueFull),
        ("Unable to create job record, try again", anyjob.QueueFull),
        ("Invalid authentication credential", anyjob.TryLater),
        ("Unexpected message received", anyjob.TryLater),
        ("Job update not available right now, the DB index is being set, try again in a bit", anyjob.TryLater),
        ("Job can not be altered now, try again later", anyjob.TryLater),
        ("Name a project and try again: Invalid account or account/partition combination", anyjob.BadParameter),
        ("This site needs a time limit, so set one and try again", anyjob.NoSuccess),
        ("Access denied to requested reservation", anyjob.PermissionDenied),
        ("Time limit specification required, but not provided", anyjob.BadParameter),
        ("something new", anyjob.NoSuccess),
    ],
)
def test_complaints(words, kind):
    error = refusal(Result(1, stderr=f"sbatch: error: {words}\n".encode()))
    assert type(error) is kind
    assert words in str(error)
