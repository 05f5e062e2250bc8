"""OpenPBS and PBS Pro, which differ in nothing that is used here."""

import re
from collections.abc import Iterator, Sequence

from anyjob import BadParameter, Error, JobDescription, NoSuccess, NotSupported
from anyjob.kit import Listed, Pack, batches, expand_ranges, fewest_processes, fold_ranges
from anyjob_pbs import directives, ids, refusals
from anyjob_pbs.attributes import Attributes, blocks
from anyjob_pbs.dialect import Dialect, Run
from anyjob_pbs.directives import Options
from anyjob_pbs.listing import observed

_NO_HISTORY = "not configured to maintain job history"
_WHOLE = "PBS holds, releases and alters only all the waiting tasks of an array together. Act on the whole array."


class OpenPBS(Dialect):
    slot_variable = "PBS_ARRAY_INDEX"
    has_reservations = True

    def __init__(self, run: Run, release: int) -> None:
        super().__init__(run)
        if release < 18:
            raise NotSupported(f"PBS Pro {release} is too old: its qstat cannot list many jobs at once. It takes 18.")
        # OpenPBS counts its releases 20, 22, 23 and PBS Pro 19, 2020, 2022. Both features came with 22 and 2022.
        self._throttles = self.notes_kills = release >= 2022 or 22 <= release < 2000
        self._history = True

    def options(self, pack: Pack, hosts: Sequence[str]) -> Options:
        job = pack.description
        if job.reservation and job.queue:
            raise BadParameter("reservation: it is a queue of its own in PBS. Leave out the queue.")
        if not re.fullmatch(r"[ -9;-~]+", pack.directory):
            raise BadParameter(f"PBS cannot deliver to {pack.directory}. Name a `spool` in ASCII, without a colon.")
        return {
            "-q": ids.without_server(job.reservation) if job.reservation else job.queue,
            "-l select": select(job, hosts),
            "-l place": "scatter" if (job.nodes or 1) > 1 else None,
            "-W depend": _dependencies(pack),
            "-J": pack.slots and f"{min(pack.slots)}-{max(pack.slots)}",
            "-W max_run_subjobs": pack.slot_limit if pack.slots and self._throttles else None,
            "-o": self.log(pack.handle, "^array_index^" if pack.slots else ""),
        }

    def qsub(self, pack: Pack, options: Sequence[str]) -> list[str]:
        return ["qsub", *options, "--", "/bin/bash", pack.script]

    def log(self, handle: str, slot: str) -> str:
        return f"{handle}+{slot}.pbs"

    def may_pack(self, pack: Pack) -> bool:
        """A task cannot be held, altered or followed alone, so different jobs stay jobs."""
        return pack.requests[0].submission.uniform and pack.description.rerunnable is not False

    def keeps_limit(self, job: JobDescription) -> bool:
        return self._throttles and job.rerunnable is not False

    def throttle(self, limit: int) -> list[str] | None:
        return ["-W", f"max_run_subjobs={limit}"] if self._throttles else None

    def query(self, native_ids: Sequence[str]) -> Iterator[Listed]:
        """An array's waiting tasks are not listed one by one, as the array itself names them."""
        arrays = ids.by_array(native_ids)
        started = []
        for name, job in self._with_orphans_marked(self._qstat(list(arrays))).items():
            yield from _listed([name], job)
            if arrays[name]:
                remaining = _remaining(job)
                waiting = [ids.task_id(name, slot) for slot in arrays[name] if slot in remaining]
                started += [ids.task_id(name, slot) for slot in arrays[name] if slot not in remaining]
                yield from _listed(waiting, job | {"job_state": "Q"})
        for name, job in self._qstat(started).items():
            # Of a task that it has not kept, PBS shows the array's result as if it were the task's.
            if "array_index" in job or job.get("job_state") not in ("X", "F"):
                yield from _listed([name], job)

    def changeable(self, native_ids: Sequence[str]) -> dict[str, str | Error]:
        arrays = {name: slots for name, slots in ids.by_array(native_ids).items() if slots}
        targets: dict[str, str | Error] = {name: name for name in native_ids}
        for name, job in self._qstat(list(arrays)).items():
            remaining = _remaining(job)
            whole, refusal = remaining.issubset(arrays[name]), NotSupported(_WHOLE)
            for slot in arrays[name]:
                targets[ids.task_id(name, slot)] = name if whole and slot in remaining else refusal
        return targets

    def folded(self, native_ids: Sequence[str]) -> dict[str, str]:
        """Never the array's own id: if that is deleted before it has begun, its followers are held for ever."""
        targets = {name: name for name in native_ids}
        for name, slots in ids.by_array(native_ids).items():
            for span in fold_ranges(slots).split(",") if slots else ():
                targets |= {ids.task_id(name, slot): ids.task_id(name, span) for slot in expand_ranges(span)}
        return targets

    def _qstat(self, native_ids: Sequence[str]) -> dict[str, Attributes]:
        """-E asks for all in one request. -w keeps a value on one line, so none can pass for an attribute.

        The JSON form is of no use: some versions print only the first job, and others print what is not JSON.
        """
        jobs: dict[str, Attributes] = {}
        for some in batches(native_ids, 2000):
            result = self.run("qstat", "-f", "-w", "-E", *["-x"] * self._history, *some)
            if self._history and _NO_HISTORY in result.stderr.decode(errors="replace"):
                self._history = False
                return self._qstat(native_ids)
            listed = blocks(refusals.check(result, refusals.GONE), "Job Id: ")
            if not listed and not result.status:
                raise NoSuccess(f"qstat neither listed the jobs nor denied them: {result.complaint}.")
            by_number = {ids.without_server(name): job for name, job in listed.items()}
            jobs |= {name: job for name in some if (job := by_number.get(ids.without_server(name))) is not None}
        return jobs

    def _with_orphans_marked(self, jobs: dict[str, Attributes]) -> dict[str, Attributes]:
        """When a queued job is deleted, those that follow it stay held for ever."""
        alive = _undeleted(jobs)
        unseen = {name: others for name, job in jobs.items() if (others := _awaited(name, job) - alive)}
        # Followers last: one that still waits for a job after that has gone will never be let go.
        again = self._qstat([*sorted(set().union(*unseen.values())), *unseen])
        alive = _undeleted(again)
        for name, others in unseen.items():
            if gone := (others & _awaited(name, again.get(name, {}))) - alive:
                jobs[name] = again[name] | {
                    "orphaned": "yes",
                    "comment": f"it was to follow {min(gone)}, which is gone",
                }
        return jobs


def select(job: JobDescription, hosts: Sequence[str]) -> str | None:
    """A chunk for each node. Where the nodes do not matter, one for each process."""
    processes, threads = fewest_processes(job), job.threads_per_process
    each = {
        "mem": job.memory_per_node and f"{job.memory_per_node.rounded_up('KiB')}kb",
        "ngpus": job.gpus_per_node,
        **job.resources,
    }
    if bad := next((name for name in job.resources if not re.fullmatch(r"[A-Za-z][\w-]*", name)), None):
        raise BadParameter(f"resources: {bad!r} cannot be the name of a resource of PBS.")
    per_node = bool(hosts) or any(each.values())
    if not (per_node or job.nodes or processes or threads):
        return None
    count = job.nodes or (1 if per_node else processes or 1)
    chunks = []
    for alike, share, host in directives.shares(processes or count, count, hosts):
        layout = {"ncpus": share * (threads or 1), "mpiprocs": processes and share, "ompthreads": threads or 1}
        chunk = layout | each | {"host": host}
        chunks.append(str(alike) + "".join(f":{name}={value}" for name, value in chunk.items() if value))
    return "+".join(chunks)


def _dependencies(pack: Pack) -> str | None:
    """A task cannot be followed, so its whole array is. The script then checks the task's exit record."""
    tasks = [name for name in pack.after if ids.split_id(name)[1]]
    if any(job.request is None and job.native_id in tasks for job in pack.requests[0].after.jobs):
        raise NotSupported("after: PBS cannot follow a task that was submitted by other means. Name its array.")
    jobs = [name for name in pack.after if not ids.split_id(name)[1]]
    return directives.depend({"afterok": jobs, "afterany": ids.by_array(tasks)})


def _listed(native_ids: Sequence[str], job: Attributes) -> Iterator[Listed]:
    # A job that has ended on another server leaves no verdict on this one.
    if native_ids and (job.get("job_state"), job.get("substate")) != ("M", "92"):
        seen = observed(job)
        yield from (Listed(name, job.get("Output_Path", ""), seen) for name in native_ids)


def _remaining(array: Attributes) -> set[int]:
    text = "-" if array.get("job_state") == "F" else array.get("array_indices_remaining", "-")
    return set() if text == "-" else set(expand_ranges(text))


def _undeleted(jobs: dict[str, Attributes]) -> set[str]:
    return {name for name, job in jobs.items() if (job.get("job_state"), job.get("substate")) != ("F", "91")}


def _awaited(name: str, job: Attributes) -> set[str]:
    """The jobs of its own server that a job is held for."""
    terms = job.get("depend", "").split(",") if (job.get("job_state"), job.get("substate")) == ("H", "22") else []
    others = [other.partition("@")[0] for term in terms if term.startswith("after") for other in term.split(":")[1:]]
    return {other for other in others if ids.ID.fullmatch(other) and other.partition(".")[2] == name.partition(".")[2]}
