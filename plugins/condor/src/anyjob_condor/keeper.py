"""Dependencies and slot limits, which HTCondor leaves to a job that runs on the access point, as DAGMan does.

A job matches no machine until its attribute AnyjobGate is "open". Before that it is "after" while the job has
predecessors, and "slot" until there is room. keeper.bash moves it on.
"""

import posixpath
import re
from collections.abc import Iterable

from anyjob.adaptor import JobRef
from anyjob.kit import Pack, exports, quote
from anyjob_condor.access_point import AccessPoint, library
from anyjob_condor.ads import KEEPER_REASON
from anyjob_condor.events import log_path
from anyjob_condor.sandbox import delivery_script
from anyjob_condor.submit_file import lines, literal

# Renamed into place, as an earlier keeper may be reading it.
_WRITE = 'umask 077; cat >"$2" && chmod u+x "$2" && mv -f "$2" "$1"'
_FINDS_HTCONDOR = re.compile(r"PATH|HOME|LD_LIBRARY_PATH|CONDOR_CONFIG|_(CONDOR|condor)_.*").fullmatch


def note_predecessors(pack: Pack, access: AccessPoint) -> None:
    if jobs := pack.requests[0].after.jobs:
        rows = [f"{job.native_id} {log_path(posixpath.dirname(job.handle)) if job.request else ''}\n" for job in jobs]
        access.write(f"{pack.handle}+after", "".join(rows))
        access.write(f"{pack.handle}+deliver", delivery_script(jobs, access))


def launch(jobs: Iterable[JobRef], access: AccessPoint) -> None:
    """A keeper serves one client's jobs, and ends when none waits. It replaces any earlier one, which may be ending."""
    for directory in {posixpath.dirname(job.handle) for job in jobs}:
        access.shell(_WRITE, f"{directory}/keeper+bash", f"{directory}/keeper+draft", stdin=_script(access))
        if (result := access.condor_submit(_submit_file(directory), "-terse")).status != 0:
            raise access.refusal(result)


def _script(access: AccessPoint) -> str:
    withheld = access.not_inherited()
    variables = {k: v for k, v in access.transport.environment().items() if _FINDS_HTCONDOR(k) and k not in withheld}
    return f"#!/bin/bash\n{exports(variables)}reason={quote(KEEPER_REASON)}\n{library('keeper.bash')}"


def _submit_file(directory: str) -> str:
    spool, client = literal("spool", directory), posixpath.basename(directory)
    commands = {
        "universe": "scheduler",
        "executable": f"{spool}/keeper+bash",
        "arguments": f"$(ClusterId) {client}",
        "initialdir": spool,
        "error": "keeper+err",
        "batch_name": "anyjob-keeper",
        "on_exit_remove": "ExitBySignal == false",
        # Its script may have been cleaned away before it started.
        "periodic_remove": "JobStatus == 5 && member(HoldReasonCode, {6, 7, 14})",
        "my.AnyjobGate": '"keeper"',
        "my.AnyjobToken": f'"{client}"',
        "my.AnyjobPack": f'"{client}"',
    }
    return f"{lines(commands)}queue\n"
