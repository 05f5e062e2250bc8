"""What a job is to CREAM: JDL that names one script, which holds all of the user's text.

CREAM's job wrapper passes arguments, variables and file names through a shell twice, and reports death by a
signal as exit code 0. So it is shown only our own files, and the script's log says how the program ended.
"""

import posixpath
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

from anyjob import BadParameter, Cause, JobDescription
from anyjob.adaptor import Observed, Request, is_url
from anyjob.kit import (
    downloads,
    fewest_processes,
    outcome_in,
    quote,
    sandbox_script,
    staging_functions,
    uploads,
    with_log,
)
from anyjob_jdl import JDL

SCRIPT, INPUTS, OUTPUTS = "anyjob-run.sh", "anyjob-in.tar", "anyjob-out.tar"
RESULTS = "anyjob"
"""With .out, .err and .log, the files that every job sends back."""
_OURS = re.compile(r"executable|arguments|std(input|output|error)|(in|out)putsandbox\w*|anyjobtoken", re.IGNORECASE)


class Place(NamedTuple):
    batch_system: str
    queue: str


def jdl(request: Request, place: Place) -> str:
    job = request.description
    native: Mapping[str, str | bool | None] = job.native.get("cream", {})
    for field, far_side in [*(("stage_in", p) for p, _ in job.stage_in), *(("stage_out", p) for _, p in job.stage_out)]:
        _check_url(field, far_side)
    for name in filter(_OURS.fullmatch, native):
        raise BadParameter(f"native: {name} belongs to the job's script. Use the description's own field.")
    cores = (fewest_processes(job) or job.nodes or 1) * (job.threads_per_process or 1)
    ours = {"BatchSystem": place.batch_system, "AnyjobToken": f'"{request.token}"'}
    if job.threads_per_process and not job.nodes:  # The server refuses this beside HostNumber.
        ours["SMPGranularity"] = str(job.threads_per_process)
    return JDL().write(
        JobDescription(
            f"./{SCRIPT}",
            output=f"{RESULTS}.out",
            error=f"{RESULTS}.err",
            stage_in=[SCRIPT, *[INPUTS] * bool(uploads(job))],
            stage_out=[*[OUTPUTS] * bool(downloads(job)), *(f"{RESULTS}.{kind}" for kind in ("out", "err", "log"))],
            name=job.name,
            queue=job.queue or place.queue,
            processes=cores,
            nodes=job.nodes,
            gpus_per_node=job.gpus_per_node,
            native={"cream": {**ours, **native}},
        )
    )


def token_in(jdl: str) -> str:
    return "".join(re.findall(r'^ *AnyjobToken = "(.*)";$', jdl, re.MULTILINE))


def script(request: Request, program: str) -> str:
    """`program` is made executable if it is among the inputs."""
    job = request.description

    def word(name: str) -> str:
        return quote(posixpath.join(".", job.working_directory or "", name))

    lines = [
        "#!/bin/bash",
        staging_functions(job.replace(executable=program)),
        files(__package__).joinpath("wrapper.bash").read_text("utf-8"),
        f"printf %s {quote(sandbox_script([request], f'../{RESULTS}.log'))} >../anyjob-job.sh",
    ]
    if job.stage_in:
        copies = "".join(f"get {quote(url)} {word(to)} && " for url, to in job.stage_in if is_url(url))
        # A missing working directory is for the job's own script to report.
        lines.append(f"[ ! -d {word('')} ] || why=$(exec 2>&1; {copies}anyjob_unpack) ||")
        lines.append('    { anyjob_note staging "the inputs cannot be put in their places: $why"; exit 1; }')
    # bash would tell the job's standard error of a death by signal.
    lines.append("{ bash ../anyjob-job.sh 2>&3 3>&-; status=$?; } 3>&2 2>/dev/null")
    if job.output:
        lines.append(f"keep {word(job.output)} {RESULTS}.out 2>&1 | trouble streams")
    if job.error:
        shared = f"[ {word(job.error)} -ef {word(job.output)} ] || " if job.output else ""
        lines.append(f"{shared}keep {word(job.error)} {RESULTS}.err 2>&1 | trouble streams")
    lines += [f"put {quote(url)} {word(path)} 2>&1 | trouble url" for path, url in job.stage_out if is_url(url)]
    if downloads(job):
        lines.append(f"{{ cd -- {word('')} && anyjob_pack; }} 2>&1 | trouble output")
    return "\n".join([*lines, "exit $status\n"])


def _check_url(field: str, place: str) -> None:
    if is_url(place) and not re.fullmatch(r"gsiftp://[^/@\s]+/[^*?\[\s]*[^*?\[\s/]", place):
        raise BadParameter(f"{field}: the only URLs that cream:// copies are gsiftp://HOST/FILE, without wildcards.")


def troubles(log: str, kinds: str) -> str:
    return "; ".join(re.findall(rf"^anyjob: (?:{kinds}): (.*)", log, re.MULTILINE))[:1000]


def with_result(seen: Observed, log: str | None) -> Observed:
    """CREAM's report on a job whose wrapper has ended well, and what the log, if it has come, makes of it."""
    outcome = outcome_in(log or "")
    seen = with_log(seen._replace(exit_code=None), log or "")
    if outcome and outcome.cause is Cause.UNDETERMINED:
        seen = seen._replace(cause=outcome.cause, message="the job was told to stop")
    elif (trouble := troubles(log or "", "streams|url")) and not (seen.exit_code or seen.signal or seen.cause):
        seen = seen._replace(cause=Cause.STAGING, message=trouble)
    elif not outcome:
        seen = seen._replace(message="the job left no record of its end. It may have been killed")
    return seen._replace(fields={**seen.fields, "record": "read" if outcome or seen.cause else "none"})
