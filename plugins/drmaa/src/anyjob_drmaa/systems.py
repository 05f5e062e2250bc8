"""What DRMAA leaves to each system. Any library works with `System`; the subclasses add to that."""

import math
import posixpath
import re
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import ClassVar

from anyjob import BadParameter, NotSupported
from anyjob.adaptor import Command, Transport
from anyjob.kit import Pack, clock, minutes

Attributes = dict[str, str | list[str] | None]
Details = Mapping[str, Mapping[str, str]]
"""For each job, further fields for the state table."""
_OURS = re.compile(r"drmaa_(remote_command|v_argv|js_state|wd|(in|out)put_path|error_path|join_files)")


class System:
    slot: ClassVar[str] = ""
    """The variable with a task's index, if a bulk job's ids are known to be `job.task`."""
    job_id: ClassVar[str] = ""
    """A shell expression for a job's own id. Without one, a job is held until its id is in the spool."""
    shares_files: ClassVar[bool] = True
    guesses_ends: ClassVar[bool] = True
    """The libraries for Slurm, PBS and LSF make up an end for a job that the scheduler has forgotten."""
    hears_ends: ClassVar[bool] = False
    """The scheduler tells the session of its jobs' ends, so asking the library for them costs nothing."""
    id_pattern: ClassVar[str] = r"(?!DRMAA_JOB_IDS)[!-~]{1,1000}"
    """Libraries take some other texts for "all jobs", or for job 0."""

    def __init__(self, name: str, supported: Collection[str]) -> None:
        self.name = name
        self._supported = supported

    def attributes(self, pack: Pack) -> list[str]:
        """For `worker.Session.run`. The script has the user's arguments and variables, which libraries damage."""
        job = pack.description
        if job.name and not re.fullmatch(r"[A-Za-z][\w.-]{0,199}", job.name, re.ASCII):
            raise BadParameter("name: DRMAA takes a letter, followed by up to 199 letters, digits and _.-")
        generated: Attributes = {
            "drmaa_remote_command": "/usr/bin/env",
            "drmaa_v_argv": ["bash", posixpath.basename(pack.script)],
            "drmaa_wd": pack.directory,
            "drmaa_job_name": job.name or "anyjob",
            "drmaa_output_path": f":{pack.log('$drmaa_incr_ph$')}",
            "drmaa_join_files": "y",
            "drmaa_js_state": "drmaa_hold" if job.hold or not self.job_id else None,
            # In local time: Grid Engine's library misreads a time zone.
            "drmaa_start_time": _local(job.start_time.timestamp()) if job.start_time else None,
            "drmaa_wct_hlimit": self.time_limit(job.wall_time) if job.wall_time else None,
        }
        given = self.adjusted(generated | _native(job.native.get("drmaa", {})), pack)
        for field, attribute in ("start_time", "drmaa_start_time"), ("wall_time", "drmaa_wct_hlimit"):
            if given[attribute] and attribute not in self._supported:
                raise NotSupported(f"{field}: the DRMAA library of {self.name} has no {attribute}. Leave it out.")
        items = {name: [value] if isinstance(value, str) else value or [] for name, value in given.items()}
        return [f"{name}={value}" for name, values in items.items() for value in values]

    def time_limit(self, limit: timedelta) -> str:
        """Slurm's library drops the seconds, and takes 0 minutes for no limit."""
        return clock(timedelta(minutes=minutes(limit)))

    def adjusted(self, attributes: Attributes, pack: Pack) -> Attributes:
        # The library for PBS writes the directory into a shell script as it is.
        if not re.fullmatch(r"[\w/.@+-]+", pack.directory):
            raise BadParameter(
                f"spool: a DRMAA library may misread the path {pack.directory!r}. "
                "In the option `spool`, name a directory with only letters, digits and /_.@+- in its path."
            )
        if {"-h", "-H", "--hold"} & set(str(attributes.get("drmaa_native_specification")).split()):
            raise BadParameter("native: a hold in the native specification would be released. Use hold=True.")
        return attributes

    def script(self, script: str) -> str:
        return script

    def details(self, transport: Transport) -> Details:
        return {}


class GridEngine(System):
    slot = "SGE_TASK_ID"
    job_id = "$JOB_ID"
    guesses_ends = False
    hears_ends = True
    id_pattern = r"[0-9]{1,10}(\.[0-9]{1,10})?"

    def time_limit(self, limit: timedelta) -> str:
        return clock(limit)

    def adjusted(self, attributes: Attributes, pack: Pack) -> Attributes:
        limit = attributes["drmaa_wct_hlimit"]
        options = ["-b y -shell n", limit and f"-l h_rt={limit}", attributes.get("drmaa_native_specification")]
        specification = " ".join(map(str, filter(None, options)))
        # Relative, as a comma in a path would be read as syntax.
        log = f":{posixpath.basename(pack.log('$drmaa_incr_ph$'))}"
        changes = {"drmaa_wct_hlimit": None, "drmaa_native_specification": specification, "drmaa_output_path": log}
        return attributes | changes


class GridWay(System):
    """Its jobs run on other sites. They keep their records in their sandbox, and GridWay brings those home."""

    shares_files = False
    guesses_ends = False
    id_pattern = "[0-9]{1,9}"

    def adjusted(self, attributes: Attributes, pack: Pack) -> Attributes:
        if named := [field for field in ("output", "error") if getattr(pack.description, field)]:
            raise NotSupported(f"{named[0]}: GridWay's jobs run on other sites. Leave it out, and use job.stdout().")
        files = {
            "INPUT_FILES": [posixpath.basename(pack.script)],
            "OUTPUT_FILES": [
                *(f"anyjob.{stream} {pack.name}.{stream}" for stream in ("out", "err")),
                f"anyjob.log {posixpath.basename(pack.log(''))}",
                f"anyjob.records inbox/log.{pack.name}",
            ],
        }
        return attributes | {
            **{name: [*ours, *filter(None, [str(attributes.get(name) or "")])] for name, ours in files.items()},
            # The library writes a file of this name.
            "drmaa_job_name": f"{pack.name}+{attributes['drmaa_job_name']}",
            "drmaa_output_path": f":{pack.name}+wrapper",
            "drmaa_error_path": f":{pack.name}+wrapper",
            "drmaa_join_files": None,
        }

    def script(self, script: str) -> str:
        script = re.sub(r"(?m)^anyjob_spool=.*", "anyjob_spool=$PWD/.anyjob anyjob_claim=$PWD/.anyjob/claim", script)
        return _SANDBOX + re.sub(r"(?m)^anyjob_log='.*", "anyjob_log=$PWD/anyjob.log", script)

    def details(self, transport: Transport) -> Details:
        (result,) = transport.run([Command(["gwps", "-n", "-o", "Jse"])])
        rows = re.findall(r"^([0-9]+)\S* +(\S+) +(\S+) *$", result.text if result.status == 0 else "", re.MULTILINE)
        return {job: {"gridway": dispatch, "gridway_execution": execution} for job, dispatch, execution in rows}


_SANDBOX = """\
if [ $# = 0 ]; then
    mkdir -p .anyjob/inbox; ln -sfn sandboxed .anyjob/claim; : >anyjob.log
    bash "$0" inside; status=$?
    for stream in out err; do mv .anyjob/*.$stream anyjob.$stream 2>/dev/null || : >anyjob.$stream; done
    ls .anyjob/inbox >anyjob.records
    exit $status
fi
shift
"""


def system_for(name: str, supported: Sequence[str]) -> System:
    """`name` is what drmaa_get_DRM_system says."""
    if re.match(r"(SGE|OGS/GE|GE|UGE|AGE|OCS|GCS)\b", name):
        return GridEngine(name, supported)
    return (GridWay if name.startswith("GridWay") else System)(name, supported)


def _native(given: Mapping[str, str | bool | None]) -> Attributes:
    native: Attributes = {}
    for key, value in given.items():
        # GridWay's own attributes are in capitals.
        name = key if key.isupper() or key.startswith("drmaa_") else f"drmaa_{key}"
        if _OURS.fullmatch(name) or not re.fullmatch(r"\w+", name):
            raise BadParameter(f'native: {key!r} is not an attribute that can be set, such as "native_specification".')
        native[name] = str(int(value)) if isinstance(value, bool) else value
    return native


def _local(when: float) -> str:
    return time.strftime("%Y/%m/%d %H:%M:%S", time.localtime(math.ceil(when)))
