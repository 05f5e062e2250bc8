"""HTCondor, through its commands and its job event log."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from anyjob import IncorrectState, Machine, PermissionDenied, Queue
from anyjob.adaptor import (
    Alters,
    Answer,
    Context,
    Disposes,
    Finds,
    Hint,
    Holds,
    JobRef,
    LimitsSlots,
    Monitors,
    Option,
    Refusals,
    Renders,
    Report,
    Request,
    Requeues,
    Starts,
    Stream,
    Suspends,
    Watches,
)
from anyjob.kit import CLUSTER_FIELDS, one_of, seconds
from anyjob_condor import keeper, spool
from anyjob_condor.access_point import AccessPoint
from anyjob_condor.events import Logs
from anyjob_condor.pool import Pool
from anyjob_condor.submitter import LARGEST_CLUSTER, Submitter
from anyjob_condor.witness import Witness


class CondorAdaptor(
    AccessPoint, Finds, Starts, Watches, Disposes, Renders, Suspends, Holds, Alters, Requeues, LimitsSlots, Monitors
):
    """HTCondor, with or without a shared file system."""

    contract = 1
    tested_against = "real HTCondor 23.9 and 25.14 on one host, with and without a shared file system"
    commands = ("condor_submit", "condor_q", "condor_rm", "condor_qedit", "condor_status", "condor_history")
    fields = AccessPoint.fields | CLUSTER_FIELDS - {"queue", "reservation"}
    options: ClassVar[Mapping[str, Option]] = {
        **AccessPoint.options,
        "spool": Option("A directory on the access point, for the jobs' scripts, event log and output."),
        "file_system": Option(
            "Whether jobs see the access point's files: shared, separate or auto.",
            one_of("auto", "shared", "separate"),
            "auto",
        ),
    }
    unused_id = "64999999.0"
    # What HTCondor tells an enclosing job. Its other _CONDOR_ variables are the user's settings for our commands.
    inherited = (
        r"ANYJOB_POSITION|CONDOR_(PRIVATE_)?INHERIT|_CONDOR_(ANCESTOR_.*|Assigned.*|JOB_(AD|IWD|PIDS)|MACHINE_AD|"
        r"SCRATCH_DIR|SLOT|CHIRP_CONFIG|CREDS|WRAPPER_ERROR_FILE)"
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pool = Pool(self)
        self._logs = Logs(self.transport)
        self._submitter = Submitter(self, self._pool, self._logs)
        self._witness = Witness(self, self._pool, self._logs)

    def checks(self) -> Mapping[str, Callable[[], object]]:
        return {**super().checks(), "pool": self.machines}

    def largest_batch(self) -> int:
        return LARGEST_CLUSTER

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return self._submitter.submit(requests)

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return self._submitter.find(requests)

    def render(self, request: Request) -> str:
        return self._submitter.render(request)

    def start(self, jobs: Sequence[JobRef]) -> Refusals:
        gated = [
            job for job in jobs if job.request and (job.request.template.after or job.request.submission.slot_limit)
        ]
        keeper.launch(gated, self)
        return [None] * len(jobs)

    def set_slot_limit(self, jobs: Sequence[JobRef], limit: int) -> None:
        waiting = 'member(JobStatus, {1, 5}) && AnyjobGate == "open"'
        refusals = [*self.control_if("true", "condor_qedit", jobs, "AnyjobLimit", str(limit))]
        closing = self.control_if(waiting, "condor_qedit", jobs, "AnyjobGate", '"slot"')
        # A gate that the keeper opens just then looks like a denial. A real one has met the first edit too.
        refusals += [refusal for refusal in closing if not isinstance(refusal, PermissionDenied)]
        keeper.launch(jobs, self)
        if refusal := next(filter(None, refusals), None):
            raise refusal

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        return self._witness.reports(jobs)

    def hints(self) -> Sequence[Hint]:
        return self._logs.hints()

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        ours = [job for job in jobs if job.native_id not in self._witness.impostors]
        refusals = self.control("condor_rm", ours, harmless="not found|already|completed")
        by_id = dict(zip([job.native_id for job in ours], refusals, strict=True))
        return [by_id.get(job.native_id) for job in jobs]

    def suspend(self, jobs: Sequence[JobRef]) -> Refusals:
        return self.control("condor_suspend", jobs)

    def resume(self, jobs: Sequence[JobRef]) -> Refusals:
        return self.control("condor_continue", jobs)

    def hold(self, jobs: Sequence[JobRef]) -> Refusals:
        # condor_hold kills a job that has started.
        return self.control_if("JobStatus == 1", "condor_hold", jobs)

    def release(self, jobs: Sequence[JobRef]) -> Refusals:
        return self.control("condor_release", jobs)

    def requeue(self, jobs: Sequence[JobRef]) -> Refusals:
        allowed = [job for job in jobs if not (job.request and job.request.template.rerunnable is False)]
        refusals = self.control("condor_vacate_job", allowed)
        by_id = dict(zip([job.native_id for job in allowed], refusals, strict=True))
        return [by_id.get(job.native_id, IncorrectState("It was submitted with rerunnable=False.")) for job in jobs]

    def alter(self, jobs: Sequence[JobRef], changes: Mapping[str, Any]) -> Refusals:
        edits = [f"JobPrio={changes['priority']}"] if "priority" in changes else []
        if "wall_time" in changes:
            # Without -forward a running job keeps its old limit, while condor_q shows the new one.
            edits += ["-forward", f"AllowedJobDuration={seconds(changes['wall_time'])}"]
        return self.control_if("true", "condor_qedit", jobs, *edits)

    def queues(self) -> Sequence[Queue]:
        """HTCondor has none: jobs are matched with machines."""
        return []

    def machines(self) -> Sequence[Machine]:
        return [node.machine for node in self._pool.nodes(fresh=True)]

    def wrote(self, job: JobRef, stream: Stream) -> bool | None:
        assert job.request
        description = job.request.description
        named = description.output if stream == "stdout" else description.error
        if not named:
            return False if spool.tidied(job, stream, self) else None
        if job.info.exit_code is not None or job.info.signal:
            return None
        self._logs.of(job).look()
        path = posixpath.join(self.working_directory(job.request, description), named)
        unopened = self._logs.ad(job).get("NumJobStarts") == 0 or spool.left_over(path, job, self)
        return False if unopened else None

    def dispose(self, jobs: Sequence[JobRef]) -> None:
        self._logs.unwatch(jobs)
        spool.tidy(jobs, self)

    def clean(self, jobs: Sequence[JobRef]) -> None:
        directories = {
            posixpath.dirname(job.handle) or self.client_directory(job.request) for job in jobs if job.request
        }
        spool.remove_inputs(directories, self)
        super().clean(jobs)
