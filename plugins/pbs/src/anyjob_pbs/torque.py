"""Torque, whose tasks are jobs in their own right and whose `qstat -x` means XML."""

import re
from collections.abc import Iterator, Sequence

from anyjob import BadParameter, JobDescription, NoSuccess, NotSupported
from anyjob.kit import Listed, Pack, batches, fewest_processes, fold_ranges, number
from anyjob_pbs import directives, ids, refusals, site
from anyjob_pbs.attributes import Attributes
from anyjob_pbs.dialect import Dialect, Run
from anyjob_pbs.directives import Options
from anyjob_pbs.listing import observed

# Torque runs nothing but a script, and that under a shell. So ours is named as the shell.
_AS_SHELL = 'chmod u+x "$0" && exec "$@" <<END\nexec $0\nEND'
# The server makes an array's tasks after qsub has returned, and until then it denies them, even to qdel.
_UNTIL_MADE = """last=$1 claim=$2; shift 2
job=$("$@") && echo "$job" || exit
exec >/dev/null 2>&1
until [ -L "$claim" ] || qstat "${job%%[[]*}[$last]${job#*]}" || ! qstat -t "$job"; do sleep 0.1; done"""
_IDLE_TASKS = 300
"""From 6.1 on, the server makes no more than these in advance, unless it or qsub -i says otherwise."""
_MANY = 50


class Torque(Dialect):
    slot_variable = "PBS_ARRAYID"
    has_reservations = False

    def __init__(self, run: Run, version: str) -> None:
        super().__init__(run)
        self._defers_tasks = not re.match(r"[1-5]\.|6\.0", version)

    def options(self, pack: Pack, hosts: Sequence[str]) -> Options:
        job = pack.description
        if job.resources:
            raise NotSupported('resources: Torque counts none. With Moab, use the native option "-l gres".')
        if job.reservation and not re.fullmatch(r"[\w.-]+", job.reservation):
            raise BadParameter(f"reservation: {job.reservation!r} is not the name of one.")
        if not re.fullmatch(r"[A-Za-z0-9/._+=%-]+", pack.directory):  # The node expands paths as a shell would.
            raise BadParameter(f"Torque cannot use {pack.directory}. Name a `spool` of letters, digits and /._+=%-")
        arrays = [name for name in pack.after if "[]" in name]
        jobs = [name for name in pack.after if "[]" not in name]
        return {
            **resources(job, hosts),
            "-l advres": job.reservation,
            "-W depend": directives.depend({"afterok": jobs, "afterokarray": arrays}),
            "-i": len(pack.requests) if self._defers_tasks and len(pack.requests) > _IDLE_TASKS else None,
            "-t": pack.slots and fold_ranges(pack.slots) + (f"%{pack.slot_limit}" if pack.slot_limit else ""),
            "-o": self.log(pack.handle, ""),
            "-S": pack.script,
        }

    def qsub(self, pack: Pack, options: Sequence[str]) -> list[str]:
        command = ["sh", "-c", _AS_SHELL, pack.script, "qsub", *options]
        return ["sh", "-c", _UNTIL_MADE, "sh", str(max(pack.slots)), pack.claim, *command] if pack.slots else command

    def log(self, handle: str, slot: str) -> str:
        return f"{handle}+.pbs{slot and '-'}{slot}"

    def largest_array(self) -> int:
        """A task that the server has not made cannot be told from one that has gone."""
        made = number(site.server(refusals.check(self.run("qstat", "-B", "-f"))).get("idle_slot_limit", "")) or 0
        return min(made, super().largest_array()) if made > 0 else super().largest_array()

    def throttle(self, limit: int) -> list[str] | None:
        return ["-t", f"%{limit}"]

    def query(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        asked = {ids.without_server(name): name for name in native_ids}
        for job in self._qstat(list(ids.by_array(native_ids))):
            if name := asked.get(ids.without_server(job.get("Job_Id", ""))):
                if "start_time" not in job and not job.get("exit_status", "").startswith("-"):
                    job.pop("exit_status", None)  # A site may choose one for the jobs that are deleted unrun.
                yield Listed(name, job.get("Output_Path", ""), observed(job))

    def folded(self, native_ids: Sequence[str]) -> dict[str, str]:
        """An array's own id stands for all its live tasks. With a range, qdel can abort the others as well."""
        large = {name for name, slots in ids.by_array(native_ids).items() if len(slots) > _MANY}
        listed = self._qstat(sorted(large))
        live = {ids.without_server(job.get("Job_Id", "")) for job in listed if job.get("job_state") != "C"}
        spared = {ids.split_id(task)[0] for task in live.difference(map(ids.without_server, native_ids))}
        whole = {array for array in large if ids.without_server(array) not in spared}
        return {name: array if (array := ids.split_id(name)[0]) in whole else name for name in native_ids}

    def _qstat(self, native_ids: Sequence[str]) -> Iterator[Attributes]:
        for some in batches(native_ids, 2000):
            yield from jobs_in(refusals.check(self.run("qstat", "-x", "-t", *some), refusals.GONE))


def resources(job: JobDescription, hosts: Sequence[str]) -> Options:
    processes, threads, count = fewest_processes(job), job.threads_per_process, job.nodes or 1
    memory = job.memory_per_node and f"{job.memory_per_node.rounded_up('KiB') * count}kb"
    if not (job.nodes or processes or threads or hosts or memory or job.gpus_per_node):
        return {}
    gpus = f":gpus={job.gpus_per_node}" if job.gpus_per_node else ""
    shares = directives.shares(processes or count, count, hosts)
    nodes = [f"{host or alike}:ppn={share * (threads or 1)}{gpus}" for alike, share, host in shares]
    return {"-l nodes": "+".join(nodes), "-l mem": memory}


def jobs_in(text: str) -> Iterator[Attributes]:
    """Reads `qstat -x`, which only looks like XML: there is a document for each id, and nothing is escaped.

    But qstat replaces every < in a value, so whatever starts with one is a tag.
    """
    before, *pieces = text.split("<")
    path: list[str] = []
    job: Attributes = {}
    for piece in pieces:
        tag, closed, value = piece.partition(">")
        if not closed or (tag.startswith("/") and path[-1:] != [tag[1:]]) or len(path) > 8:
            raise NoSuccess(f"qstat's listing cannot be read at {piece[:200]!r}")
        if tag.startswith("/"):
            if path.pop() == "Job" and path == ["Data"]:
                yield job
                job = {}
        elif not tag.startswith("?") and not tag.endswith("/"):
            path.append(tag)
            job.setdefault(".".join(path[2:]), value.strip())
    if before.strip() or path:
        raise NoSuccess(f"qstat's listing is cut short or cannot be read: {text[:200]!r}")
