"""Where there is no shared file system: the files that go to a job, and those that come back.

The submit language cannot spell every file name, so it is given links in the spool that have plain ones.
"""

import posixpath
from collections.abc import Iterable

from anyjob import BadParameter
from anyjob.adaptor import JobRef
from anyjob.kit import Pack, quote
from anyjob_condor.access_point import AccessPoint, library
from anyjob_condor.spool import script_log


def inside(field: str, path: str) -> str:
    relative = posixpath.normpath(path)
    if _leaves(relative):
        raise BadParameter(
            f"{field}: the job runs in a sandbox, and {path} lies outside it. Give a path within the working directory."
        )
    return relative


def _leaves(path: str) -> bool:
    return path.partition("/")[0] in ("", "..")


def linking(pack: Pack, access: AccessPoint) -> tuple[list[str], str]:
    """Each job's anyjob_directory and anyjob_inputs, and the script that makes them.

    That is for `AccessPoint.troubles`, and gives the token of each job that cannot start.
    """
    directories: dict[str, str] = {}
    columns, lines = [], []
    for request in pack.requests:
        job = request.description
        directory = access.working_directory(request, job)
        link = directories.setdefault(directory, f"{pack.name}+{len(directories)}.directory")
        program = posixpath.normpath(job.executable)
        program = program if "/" in job.executable and not _leaves(program) else ""
        staged = [inside("stage_in", destination) for _, destination in job.stage_in]
        error = job.error if job.error != job.output else None
        # A predecessor may be what makes the input.
        paths = [directory, link, job.output, error, job.input, "later" * bool(request.after.jobs), program, *staged]
        inputs = f"{pack.directory}/{request.token}+inputs/" if job.input or program or staged else ""
        columns.append(f"{link} {inputs}")
        lines.append(f"task {request.token} {' '.join(quote(path or '') for path in paths)}\n")
    return columns, f"spool={quote(pack.directory)}\n{library('link.bash')}{''.join(lines)}echo done\n"


def box(token: str) -> str:
    """The directory, in the working directory, that a job's files come back to."""
    return f"anyjob-{token}"


def delivery_script(jobs: Iterable[JobRef], access: AccessPoint) -> str:
    """For `AccessPoint.troubles`, once these jobs have ended: each box that cannot be emptied, with the reason."""
    lines = []
    for job in jobs:
        if request := job.request:
            directory = access.working_directory(request, request.description)
            words = directory, box(request.token), script_log(job), "named" * bool(request.template.stage_out)
            lines.append(f"deliver {' '.join(map(quote, words))}\n")
    return f"{library('deliver.bash')}{''.join(lines)}echo done\n"
