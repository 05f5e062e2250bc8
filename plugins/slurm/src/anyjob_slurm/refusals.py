"""What Slurm's complaints mean, and which jobs they are about."""

import re
from collections.abc import Sequence
from itertools import filterfalse

import anyjob
from anyjob.adaptor import Result
from anyjob.kit import Complaints
from anyjob_slurm.ids import tasks_in

_MEANINGS: list[tuple[str, type[anyjob.Error], str]] = [
    (
        r"MaxSubmitJob|GrpSubmitJobs|MaxJobCount|queue full|Unable to create job record|"
        r"temporarily unable to accept job|Resource temporarily unavailable",
        anyjob.QueueFull,
        "",
    ),
    (
        r"Unable to contact|timed out|Zero Bytes|Connection (re|forced)|Transport endpoint|standby mode|[Rr]ate limit|"
        r"(Communication \w+|Message \w+) failure|[Uu]nexpected (message|missing socket)|"
        r"[Aa]uthentication (error|credential)|Munge (en|de)code|"
        r"persistent connection|(talking to the|connect to) database",
        anyjob.TryLater,
        "Slurm does not answer.",
    ),
    # Not any "try again": a site's submit filter says that of a request which has to be corrected first.
    (r"can not be altered now|DB index is being set", anyjob.TryLater, ""),
    (r"nodes are busy", anyjob.NoSuccess, "Try another time or fewer machines."),
    (r"Invalid --nice value", anyjob.PermissionDenied, "Only administrators can give a priority above 0."),
    (r"[Ii]nvalid partition|No partition specified", anyjob.BadParameter, "`sinfo` lists the queues."),
    (r"Invalid account", anyjob.BadParameter, "`sacctmgr show associations` lists the projects."),
    (r"Time limit specification required", anyjob.BadParameter, "Give a wall_time."),
    (
        r"([Pp]ermission|Access) denied|Invalid user id|not permitted|violates|(presently|submissions) disabled",
        anyjob.PermissionDenied,
        "Ask the site.",
    ),
    (
        r"[Ii]nvalid|unrecognized option|can ?not be satisfied|not available|More processors|exceeds|too long",
        anyjob.BadParameter,
        "Ask for what the site has; `sinfo` shows that.",
    ),
    (
        r"no longer pending|not (pending|running|suspended)|pending execution|current suspended|already|in use",
        anyjob.IncorrectState,
        "",
    ),
]
refusal = Complaints("Slurm", _MEANINGS).error

# After its lines on single jobs, `scontrol hold` adds "slurm_suspend error", which is about none.
_is_harmless = re.compile("No error|already (finished|complet)|Invalid job id|^slurm_suspend error").search
_ENDED_MEANWHILE = (225, 229)
"""`scancel --signal` then says nothing, and exits with the low byte of ESLURM_INVALID_JOB_ID or ESLURM_ALREADY_DONE."""


def blame(result: Result, asked: Sequence[str]) -> dict[str, anyjob.Error]:
    """A line of a command's complaint is about the job that it names, or else about all that were `asked`."""
    if result.status == 0 or (result.status in _ENDED_MEANWHILE and not result.stderr):
        return {}
    if result.status is None or not result.stderr:
        return dict.fromkeys((job for target in asked for job in tasks_in(target)), refusal(result))
    refusals: dict[str, anyjob.Error] = {}
    for line in filterfalse(_is_harmless, result.stderr.decode(errors="replace").splitlines()):
        named = re.search(r"(?:^|job |job id )([0-9]+(?:_\[?[-0-9,]+\]?)?)(?::|$)", line)
        error = refusal(result._replace(stderr=line.encode()))
        refusals.update((job, error) for target in ([named[1]] if named else asked) for job in tasks_in(target))
    return refusals
