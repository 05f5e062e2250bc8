"""From a job description to condor_submit's input."""

import math
import re
from collections.abc import Iterable, Mapping

from anyjob import BadParameter, JobDescription, NotSupported
from anyjob.adaptor import StateTable
from anyjob.kit import Pack, eligible, seconds
from anyjob_condor.events import log_path
from anyjob_condor.pool import Pool, cores
from anyjob_condor.sandbox import box
from anyjob_condor.spool import script_path

_OURS = re.compile(
    r"executable|arg(ument)?s2?|input|std(in|out|err)|output|error|(user)?log(_xml)?|initial_?dir|(job_)?iwd|queue|"
    r"submit_event_notes|should_transfer_files|transfer_(executable|output(_files|_remaps)?|error)|copy_to_spool|"
    r"output_(destination|directory)|shell|hold|noop_job|skip_if_dataflow|if|else|elif|endif|include|use|"
    r"(my\.)?anyjob.*"
).fullmatch
_JOINED = {"requirements": "({}) && ({})", "periodic_remove": "({}) || ({})", "transfer_input_files": "{1}, {0}"}
_HAVE_FIELDS = {"cpus": "threads_per_process", "memory": "memory_per_node", "gpus": "gpus_per_node"}
_ABANDONED_AFTER = 600
# Earlier versions ignore the limit or misjudge it, and would at most warn once the job is queued.
_NEEDS_TIME_LIMITS = "if version < 9.7\nerror : wall_time needs HTCondor 9.7 or later\nendif\n"


def literal(field: str, text: str, also: str = "") -> str:
    """The submit language has no way to quote these, and `$$(` is expanded again when the job is matched."""
    if not text.isprintable() or text != text.strip() or re.search(rf'["\\{also}]|\$\$', text):
        raise BadParameter(
            f'{field}: HTCondor cannot take {text!r}. Leave out control characters, outer spaces, $$ and "\\{also}'
        )
    return text.replace("$", "$(DOLLAR)")


def lines(commands: Mapping[str, object]) -> str:
    return "".join(f"{name} = {value}\n" for name, value in commands.items() if value is not None)


def commands_for(pack: Pack, pool: Pool, table: StateTable) -> str:
    """All but the `queue` statement."""
    job = pack.description
    commands = _plumbing(pack, pool.domain) | _scheduling(pack, table) | _resources(job)
    commands["requirements"] = " && ".join(_requirements(job, pool))
    for name, value in _native(job, pool).items():
        if name not in _JOINED:
            commands[name] = value
        elif value:
            commands[name] = _JOINED[name].format(commands[name], value)
    return (_NEEDS_TIME_LIMITS if job.wall_time else "") + lines(commands)


def queue(rows: Iterable[str]) -> str:
    items = "".join(f"{row.replace('$', '$(DOLLAR)')}\n" for row in rows)
    return f"queue anyjob_position, anyjob_token, anyjob_directory, anyjob_inputs from (\n{items})\n"


def _plumbing(pack: Pack, domain: str | None) -> dict[str, object]:
    """HTCondor carries the script, its log and the default output in both modes, so the spool need not be shared."""
    spool = literal("spool", pack.directory, also=",;=")
    return {
        "universe": "vanilla",
        "executable": script_path(f"{spool}/{pack.name}"),
        "arguments": f"$(anyjob_position) {box('$(anyjob_token)')}",
        "initialdir": f"{spool}/$(anyjob_directory)",
        "output": f"{spool}/$(anyjob_token).out",
        "error": f"{spool}/$(anyjob_token).err",
        "stream_output": True,
        "stream_error": True,
        "log": log_path(spool),
        "log_xml": True,
        "submit_event_notes": "$(anyjob_token)",
        "should_transfer_files": "yes",
        "transfer_input_files": "$(anyjob_inputs)",
        # The log comes last, as it may be the only evidence that the job has ended.
        "transfer_output_files": "anyjob.log" if domain else "anyjob.back/, anyjob.log",
        "transfer_output_remaps": f'"anyjob.log = {spool}/$(anyjob_token).log"',
        "my.FileSystemDomain": domain and f'"{domain}"',
        "my.AnyjobToken": '"$(anyjob_token)"',
        "my.AnyjobPack": f'"{pack.name}"',
    }


def _scheduling(pack: Pack, table: StateTable) -> dict[str, object]:
    job, first = pack.description, pack.requests[0]
    limit = first.submission.slot_limit
    return {
        "batch_name": literal("name", job.name) if job.name else re.sub(r"[^\w.+-]", "", pack.program) or "anyjob",
        "accounting_group": job.project and literal("project", job.project),
        "priority": job.priority,
        "hold": job.hold or None,
        # A client removes such a job on sight. This is for when none runs, as it would keep its followers waiting.
        "periodic_remove": f"({_hopeless(job, table)}) && time() - EnteredCurrentStatus > {_ABANDONED_AFTER}",
        # The next job is let in only after this one has gone, and need not wait for a machine again.
        "keep_claim_idle": limit and 20,
        "my.AnyjobSubmission": f'"{first.submission.id}"',
        "my.AnyjobLimit": limit or 0,
        "my.AnyjobGate": '"after"' if first.after.jobs else '"slot"' if limit else '"open"',
    }


def _hopeless(job: JobDescription, table: StateTable) -> str:
    """The table's rows for jobs that can never finish, as an expression."""
    attributes = {"hold_code": "HoldReasonCode", "hold_subcode": "HoldReasonSubCode"}
    holds = " || ".join(
        " && ".join(f"member({attributes[field]}, {{{', '.join(codes)}}})" for field, codes in row.when.items())
        for row in table.rows
        if row.remove and "hold_code" in row.when
    )
    held = f'JobStatus == 5 && ({holds}) && member(unparse(PeriodicRelease), {{"", "false"}})'
    return held + " || JobStatus == 1 && NumJobStarts > 0" * (job.rerunnable is False)


def _resources(job: JobDescription) -> dict[str, object]:
    if (job.nodes or 1) > 1:
        raise NotSupported("nodes: a condor:// job has one machine. Ask for its cores with `processes`.")
    for name in job.resources:
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
            raise BadParameter(f"resources: {name!r} is not the name of a machine resource, such as Widgets.")
        if field := _HAVE_FIELDS.get(name.lower()):
            raise BadParameter(f"resources: ask for {name} with `{field}`.")
    return {
        "allowed_job_duration": job.wall_time and seconds(job.wall_time),
        "request_cpus": cores(job),
        "request_memory": job.memory_per_node and job.memory_per_node.rounded_up("MiB"),
        "request_gpus": job.gpus_per_node,
        **{f"request_{name.lower()}": count for name, count in job.resources.items()},
    }


def _requirements(job: JobDescription, pool: Pool) -> Iterable[str]:
    yield 'MY.AnyjobGate == "open"'
    if pool.domain:
        yield "TARGET.FileSystemDomain == MY.FileSystemDomain"
    if job.start_time:  # deferral_time would occupy a machine meanwhile, and put a job that is late on hold.
        yield f"time() >= {math.ceil(job.start_time.timestamp())}"
    if job.rerunnable is False:
        yield "MY.NumJobStarts == 0"
    if job.candidate_machines or job.os or job.arch:
        fit = eligible([node.machine for node in pool.nodes()], job)
        if job.candidate_machines:
            yield _among("Machine", [machine.name for machine in fit])
        # Unless OpSys and Arch are mentioned, condor_submit asks for the access point's own.
        if job.os:
            yield _among("UtsnameSysname", [machine.os or "" for machine in fit]) + " && TARGET.OpSys =!= undefined"
        if job.arch:
            yield _among("UtsnameMachine", [machine.arch or "" for machine in fit]) + " && TARGET.Arch =!= undefined"


def _among(attribute: str, values: Iterable[str]) -> str:
    listed = ", ".join(f'"{literal(attribute, value)}"' for value in sorted(set(values)))
    return f"member(TARGET.{attribute}, {{{listed}}})"


def _native(job: JobDescription, pool: Pool) -> dict[str, object]:
    """The values are in the submit language, macros included."""
    native: dict[str, object] = {}
    for given, value in job.native.get("condor", {}).items():
        if not (match := re.fullmatch(r"(\+|my\.)?([a-z_]\w*)", given, re.ASCII | re.IGNORECASE)):
            raise BadParameter(f'native: {given!r} is not a submit command, such as "request_disk" or "+ProjectName".')
        name = f"my.{match[2]}" if match[1] else given.lower()
        if name in ("max_materialize", "max_idle", "materialize_max_idle"):
            raise BadParameter(f"native: with {name}, the later jobs would not exist yet. Give a slot_limit.")
        if _OURS(name.lower()):
            raise BadParameter(f"native: anyjob could not follow a job submitted with its own {given}.")
        if name == "transfer_input_files" and pool.domain:
            raise BadParameter(f'native: {name} is for jobs in a sandbox. Set the option file_system="separate".')
        if isinstance(value, str) and (not value.isprintable() or value.rstrip().endswith("\\")):
            raise BadParameter(f"native: the value of {given} must be one line, with no backslash at its end.")
        native[name] = value
    return native
