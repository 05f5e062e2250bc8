"""What the commands' complaints mean."""

import re
from collections.abc import Sequence

import anyjob
from anyjob.adaptor import Result
from anyjob.kit import Complaints
from anyjob_pbs import ids

GONE = "Unknown Job Id|Job has finished|nonexistent job id|Unknown Array ID|Job not found"
UNCONNECTED = r"[Cc]annot connect to|(ould not|ouldn't) connect to"
_UNKNOWN_JOB = 153
"""Some of Torque's commands say no more than this exit status."""

_MEANINGS: list[tuple[str, type[anyjob.Error], str]] = [
    (r"would exceed .*limit|Maximum number of jobs", anyjob.QueueFull, ""),
    # At a full queue the core sends fewer jobs at a time, down to single ones.
    (r"Array job exceeds|array size too large|arrays are not allowed|not allow job arrays", anyjob.QueueFull, ""),
    (
        f"{UNCONNECTED}|Communication failure|End of [Ff]ile|[Pp]rotocol error|Premature end|[Tt]ime(d )?out|"
        r"server is (too )?busy|Server shutting down|could not connect to MOM|Execution server rejected|"
        r"No free connections|connection table full|background qsub|temporarily|(to|from) socket|Socket close",
        anyjob.TryLater,
        "PBS does not answer.",
    ),
    (r"Unknown queue|cannot locate queue|No default queue", anyjob.BadParameter, "`qstat -Q` lists the queues."),
    (r"Bad UID", anyjob.PermissionDenied, "PBS takes no jobs from root, nor from hosts that it does not know."),
    (
        r"Unauthorized|No [Pp]ermission|Access .*denied|is not enabled|not allow|Bad GID",
        anyjob.PermissionDenied,
        "Ask the site.",
    ),
    (r"invalid for state|while job running|not rerunn?able|already in exit state", anyjob.IncorrectState, ""),
    (
        r"[Ii]llegal|[Ii]nvalid option|Unknown resource|violates|exceeds|too long|cannot be used with|Bad time|"
        r"Resource invalid|Invalid Account|Cannot have|rejected by all possible destinations",
        anyjob.BadParameter,
        "Ask for what the site has; `qstat -Qf` and `pbsnodes -a` show that.",
    ),
]


def lines(result: Result) -> list[str]:
    """Less the manual that follows a bad option, and what the login helper says before it tries again."""
    said = re.split(r"(?im)^usage:", result.stderr.decode(errors="replace"))[0]
    return [line for line in said.split("\n") if line.strip() and not line.startswith("pbs_iff: ")]


def refusal(result: Result) -> anyjob.Error:
    if result.status and result.stderr.startswith(b"usage:"):
        return anyjob.BadParameter("PBS has answered with its usage. Check each `native` option and its value.")
    said = "\n".join(lines(result)).encode() or result.stderr
    return Complaints("PBS", _MEANINGS).error(result._replace(stderr=said))


def check(result: Result, harmless: str = "(?!)") -> str:
    """The output, unless the command has failed for any reason but a `harmless` one."""
    said = lines(result)
    if result.status is None or (result.status and not (said and all(re.search(harmless, line) for line in said))):
        raise refusal(result)
    return result.text


def blame(result: Result, asked: Sequence[str]) -> dict[str, anyjob.Error]:
    """A line of a complaint is about the job that it ends with, or else about all. One that has gone is no trouble."""
    if result.status == 0 or (result.status == _UNKNOWN_JOB and not result.stderr):
        return {}
    if result.status is None or not lines(result):
        return dict.fromkeys(asked, refusal(result))
    by_number = {ids.without_server(name): name for name in asked}
    named: dict[str, anyjob.Error] = {}
    general = []
    for line in lines(result):
        if not re.search(GONE, line):
            if name := by_number.get(ids.without_server(line.split()[-1])):
                named[name] = refusal(result._replace(stderr=line.encode()))
            else:
                general.append(line)
    return dict.fromkeys(asked if general else (), refusal(result._replace(stderr="\n".join(general).encode()))) | named
