"""A job's files in the spool."""

import posixpath
from collections.abc import Iterable, Sequence

from anyjob.adaptor import JobRef, Stream
from anyjob.kit import Pack
from anyjob_condor.access_point import AccessPoint
from anyjob_condor.events import log_path

# The link leads nowhere, so a sender that has stalled cannot write the script afterwards either.
_REVOKE = """
[ ! -f "$1.bash" ] || mv -f "$1.bash" "$1+revoked" || exit
[ -L "$1.bash" ] || ln -s nowhere/script "$1.bash"
"""
# Homes have inode quotas. Reads a line for each job: its token, and its pack's name if no job needs that any more.
_TIDY = """cd "$1" || exit
while read -r token pack; do
    printf '%s\\n' "$token.log" "$token+inputs" ${pack:+"$pack.bash" "$pack"+*}
    for file in "$token.out" "$token.err"; do [ -s "$file" ] && [ ! -L "$file" ] || echo "$file"; done
done | xargs rm -rf --"""


def script_path(handle: str) -> str:
    return f"{handle}.bash"


def script_log(job: JobRef) -> str:
    assert job.request
    return f"{posixpath.dirname(job.handle)}/{job.request.token}.log"


def revoke(pack: Pack, access: AccessPoint) -> None:
    access.shell(_REVOKE, pack.handle)


def restore(pack: Pack, access: AccessPoint) -> None:
    access.shell('[ ! -f "$1+revoked" ] || mv -f "$1+revoked" "$1.bash"', pack.handle)


def tidy(jobs: Sequence[JobRef], access: AccessPoint) -> None:
    lines: dict[str, list[str]] = {}
    for job in jobs:
        if request := job.request:
            directory, pack = posixpath.split(job.handle)
            needed = request.task is not None or request.template.output or request.template.error
            lines.setdefault(directory, []).append(f"{request.token} {'' if needed else pack}\n")
    for directory, listed in lines.items():
        access.shell(_TIDY, directory, stdin="".join(listed))


def discard(pack: Pack, access: AccessPoint) -> None:
    """For a pack that was refused. At a full queue, that happens again and again."""
    lines = [f"{request.token} {pack.name if request.token == pack.name else ''}\n" for request in pack.requests]
    access.shell(_TIDY, pack.directory, stdin="".join(lines))


def remove_inputs(directories: Iterable[str], access: AccessPoint) -> None:
    """Trees of links, of jobs that no client saw end."""
    for directory in directories:
        access.shell('rm -rf -- "$1/$2"-*+inputs', directory, posixpath.basename(directory))


def left_over(path: str, job: JobRef, access: AccessPoint) -> bool:
    """Whether a file of the user's is older than the job's script, and so holds some earlier job's output."""
    return bool(access.shell('if [ "$2" -nt "$1" ]; then echo yes; fi', path, script_path(job.handle)))


def tidied(job: JobRef, stream: Stream, access: AccessPoint) -> bool:
    """Whether a default stream's file is missing only because it was empty. In a purged spool, the log is gone too."""
    paths = [access.kept_output(job, stream), log_path(posixpath.dirname(job.handle))]
    output, log = access.transport.read(paths, limit=1)
    return output is None and log is not None
