"""The file that HTCondor runs: the kit's script, behind the part that is particular to HTCondor."""

import re

from anyjob import JobDescription
from anyjob.adaptor import Request
from anyjob.kit import Pack, exports, quote, sandbox_script
from anyjob_condor.access_point import AccessPoint, library
from anyjob_condor.sandbox import inside

SANDBOX_INPUT = "../anyjob.input"
# What HTCondor tells each job about its slot.
_NOT_PASSED_ON = r"_(CONDOR|CHIRP)_.*|CONDOR_STARTER_PID|BATCH_SYSTEM|[A-Z]+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL"
_SET_FOR_AN_ENCLOSING_JOB = (
    r"TMP(DIR)?|TEMP|.*_(NUM|MAX)_THREADS|OMP_THREAD_LIMIT|GOMAXPROCS|PYTHON_CPU_COUNT|CUBACORES|"
    r"TF_LOOP_PARALLEL_ITERATIONS|.*_CACHEDIR"
)
# Where HTCondor sends these along, the client's would name files on the wrong machine.
_CREDENTIALS = ("KRB5CCNAME", "X509_USER_PROXY")
# HTCondor gives a job no PATH or USER, and no HOME or one that need not exist.
# The client's variables are of no use there, and not for strangers' eyes.
_SANDBOX_ENVIRONMENT = """printenv PATH >/dev/null || export PATH=/usr/local/bin:/usr/bin:/bin
[ -d "$HOME" ] || export HOME=$PWD
export USER=${USER:-$(id -un 2>/dev/null)}
"""


def passed_on(access: AccessPoint) -> str:
    """The client's variables, for the script: `getenv` would show them to all who can run condor_q, and drops some."""
    variables, withheld = access.transport.environment(), access.not_inherited()
    enclosed = "_CONDOR_SCRATCH_DIR" in variables
    unwanted = re.compile(_NOT_PASSED_ON + f"|{_SET_FOR_AN_ENCLOSING_JOB}" * enclosed).fullmatch
    passed = {name: value for name, value in variables.items() if name not in withheld and not unwanted(name)}
    fallbacks = [f'[ -n "${name}" ] || {exports({name: passed.pop(name)})}' for name in _CREDENTIALS if name in passed]
    return exports(passed) + "".join(fallbacks)


def job_script(pack: Pack, access: AccessPoint, variables: str, *, shared: bool) -> str:
    def placed(request: Request) -> JobDescription:
        job = request.template
        if shared:
            return job.replace(working_directory=access.working_directory(request, job))
        return job.replace(working_directory="anyjob.work", input=job.input and SANDBOX_INPUT, output=None, error=None)

    alike = placed(pack.requests[0]) if pack.requests[0].submission.uniform else None
    requests = [request._replace(template=alike or placed(request)) for request in pack.requests]
    settings = "" if shared else "".join(_settings(n, request) for n, request in enumerate(pack.requests))
    return (
        f"#!/bin/bash\nanyjob_sandbox={'' if shared else 'yes'}\n"
        f"anyjob_environment() {{\n:\n{variables if shared else _SANDBOX_ENVIRONMENT}}}\n"
        f"anyjob_settings() {{\ncase $1 in\n{settings}esac\n}}\n"
        f"{library('job.bash')}{sandbox_script(requests, position='ANYJOB_POSITION')}"
    )


def _settings(position: int, request: Request) -> str:
    if not (request.template.stage_out or request.template.error):
        return ""
    job = request.description
    wanted = [inside("stage_out", source) for source, _ in job.stage_out]
    words = "" if "." in wanted else " ".join(map(quote, wanted))
    return (
        f"{position}) anyjob_wanted=({words}) anyjob_merged={'yes' * bool(job.error and job.error == job.output)} ;;\n"
    )
