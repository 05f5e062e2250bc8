"""A stand-in for a CREAM CE, after the makers' CREAM2Service.java and AbstractJobExecutor.java. Its jobs really run."""

import re
import shutil
import signal
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count

import pytest
from cryptography import x509
from helpers import shared_data
from lxml.builder import ElementMaker
from soap_standin import Contract, Server, fault

from .cream_delegation import Delegations, owner
from .cream_worker import FINAL, Job, attributes

JOBS, DELEGATION = "/ce-cream/services/CREAM2", "/ce-cream/services/gridsite-delegation"
E = ElementMaker(namespace="http://glite.org/2007/11/ce/cream/types")
# Whatever states the filter names, the server takes a command in no others. PENDING is in none of them.
ACCEPTED_IN = {
    "JobStart": ["REGISTERED"],
    "JobCancel": ["REGISTERED", "IDLE", "HELD", "RUNNING", "REALLY-RUNNING"],
    "JobSuspend": ["IDLE", "RUNNING", "REALLY-RUNNING"],
    "JobResume": ["HELD"],
    "JobPurge": ["REGISTERED", *FINAL],
}


def contracts():
    try:
        folder = shared_data("cream")
    except pytest.skip.Exception:
        return {}
    return {
        JOBS: Contract(folder / "org.glite.ce-cream2_service.wsdl"),
        DELEGATION: Contract(folder / "www.gridsite.org-delegation-2.0.0.wsdl"),
    }


def failure(name, description, cause="N/A"):
    said = E.MethodName("execute"), E.Timestamp(datetime.now(UTC).isoformat()), E.ErrorCode("0")
    return E(name, *said, E.Description(description), E.FaultCause(cause))


@contextmanager
def serving(tls, directory, gridftp):
    """The sandboxes are made in `directory`, which the server at the URL `gridftp` has under the same path."""
    ce = CE(directory, gridftp)
    with Server({JOBS: ce, DELEGATION: ce.delegations}, tls, contracts()) as ce.server:
        try:
            yield ce
        finally:
            for job in ce.history:
                job.cancel("Cancelled by CE admin")
            for job in ce.history:
                job.thread and job.thread.join()


class CE:
    def __init__(self, directory, gridftp):
        self.directory, self.gridftp = directory, gridftp
        self.delegations, self.numbers = Delegations(), count(100_000_000)
        self.jobs, self.history = {}, []
        self.gates = {}
        """Events by state, for `Job.start`."""
        self.refusals = {}
        """By operation, the name of a fault for the whole call."""
        self.trouble = None
        """The server's own reason for failing to register each job."""

    @property
    def url(self):
        return f"cream://localhost:{self.server.port}/cream-fork-short"

    def asked(self, operation):
        return [call.body for call in self.server.calls if operation in (call.action or call.body.tag)]

    def __call__(self, call):
        operation, user = call.action.rpartition("/")[2], owner(x509.load_der_x509_certificate(call.certificate))
        # A job is filed under the name and the VOMS role. A delegation is filed under the name alone.
        role = b"".join(re.findall(rb"/vo/Role=[a-z]+", call.certificate)).decode()
        mine = {name: job for name, job in self.jobs.items() if job.owner == user + role}
        if operation in self.refusals:
            return fault("refused", failure(self.refusals[operation], "not now!", "the site says so"))
        if operation == "JobList":
            return E.JobListResponse(*[self._id(name, "result") for name in mine])
        if operation == "JobRegister":
            results = [E.result(self._register(user, role, item), **item.attrib) for item in call.body]
        else:
            ids = [node.text for node in call.body.iterfind("{*}jobId/{*}id")] or list(mine)  # None means all.
            states = [node.text for node in call.body.iterfind("{*}status")]
            # Refusals come first, so the order is not the request's.
            ids.sort(key=mine.__contains__)
            results = [self._result(operation, name, mine.get(name), states) for name in ids]
        return E(f"{operation}Response", *results)

    def _id(self, name, tag="jobId", **properties):
        listed = [E.property(E.name(name), E.value(value)) for name, value in properties.items()]
        return E(tag, E.id(name), E.creamURL(f"https://localhost:{self.server.port}{JOBS}"), *listed)

    def _register(self, user, role, item):
        jdl, delegation = item.findtext("{*}JDL"), self.delegations.held.get((user, item.findtext("{*}delegationId")))
        if delegation is None:
            return failure("DelegationIdMismatchFault", "delegation not found!")
        if delegation.chain[0].not_valid_after_utc < datetime.now(UTC):
            return failure("DelegationProxyFault", "delegation proxy expired!")
        if complaint := self.trouble or _complaint(attributes(jdl)):
            return failure("GenericFault", "system error", complaint)
        name = f"CREAM{next(self.numbers)}"
        job = self.jobs[name] = Job(name, user + role, jdl, self.directory / name)
        delegation.write(job.directory / "proxy")
        self.history.append(job)
        if item.findtext("{*}autoStart") != "false":
            job.start(self.gates)
        return self._id(name, **self._sandboxes(job))

    def _sandboxes(self, job):
        place = f"{self.gridftp}{job.directory}"
        return {"CREAMInputSandboxURI": f"{place}/ISB", "CREAMOutputSandboxURI": f"{place}/OSB"}

    def _result(self, operation, name, job, states):
        if job is None:
            answer = failure("JobUnknownFault", "job not found")
        elif job.state not in (states or [job.state]) or job.state not in ACCEPTED_IN.get(operation, [job.state]):
            answer = failure("JobStatusInvalidFault", f"the job has a status not compatible with {operation}!")
        else:
            answer = getattr(self, operation)(job)
        if operation in ACCEPTED_IN:
            return E.result(self._id(name), *[] if answer is None else [answer])
        return E.result(answer, jobDescriptionId=f"https://localhost:{self.server.port}/{name}")

    def JobStatus(self, job, tag="jobStatus"):
        return E(tag, self._id(job.id), *[E(part, text) for part, text in job.status.items()])

    def JobInfo(self, job):
        hidden = "GridJobId LRMSAbsLayerJobId LRMSJobId delegationProxyId delegationProxyInfo workerNode"
        parts = [E(name, "N/A") for name in [*hidden.split(), "workingDirectory"]]
        parts += [E(name, url) for name, url in self._sandboxes(job).items()]
        return E.jobInfo(self._id(job.id), *parts, E.JDL(job.jdl), E.type("Normal"), self.JobStatus(job, "status"))

    def JobStart(self, job):
        job.start(self.gates)

    def JobCancel(self, job):
        job.cancel("Cancelled by user")

    def JobSuspend(self, job):
        job.pause(signal.SIGSTOP, "HELD")

    def JobResume(self, job):
        job.pause(signal.SIGCONT, "REALLY-RUNNING")

    def JobPurge(self, job):
        shutil.rmtree(self.jobs.pop(job.id).directory, ignore_errors=True)


def _complaint(ad):
    """The checks of JDL.java and JobFactory.java."""
    if missing := {"executable", "queuename", "jobtype", "batchsystem"} - ad.keys():
        return f"{missing} not defined into the JDL"
    if not ad["executable"].startswith(("/", "$")):
        if "/" in ad["executable"]:
            return "Executable: relative path not allowed"
        if not any(item.endswith(ad["executable"]) for item in ad.get("inputsandbox", ())):
            return "InputSandbox: the executable file is not listed in the InputSandbox"
    if ad["batchsystem"] != "fork":
        return f"Batch System {ad['batchsystem']} not supported!"
    if ad.get("outputsandbox") and ("outputsandboxdesturi" in ad) == ("outputsandboxbasedesturi" in ad):
        return "the OutputSandbox attribute requires one of OutputSandboxDestURI or OutputSandboxBaseDestURI"
    if "smpgranularity" in ad and "hostnumber" in ad and ad.get("wholenodes") != "true":
        return "the SMPGranularity and HostNumber attributes cannot be specified together when WholeNodes=false"
    return None
