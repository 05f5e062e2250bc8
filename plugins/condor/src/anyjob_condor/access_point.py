"""Runs HTCondor's commands and our scripts on the access point, and reads their complaints."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import anyjob
from anyjob import Error
from anyjob.adaptor import Command, JobRef, Refusals, Result
from anyjob.kit import CommandAdaptor, Complaints, batches
from anyjob_condor.ads import Ad, parse_ads

COMPLAINTS = Complaints(
    "HTCondor",
    [
        (r"MAX_JOBS_(SUBMITTED|PER_OWNER|PER_SUBMISSION)", anyjob.QueueFull, ""),
        (r"HISTORY is (unset|not defined)", anyjob.DoesNotExist, ""),
        (r"needs HTCondor", anyjob.NotSupported, ""),
        (r"AUTHENTICATE:100[34]", anyjob.AuthenticationFailed, "`condor_ping WRITE` shows how you are known."),
        (
            r"Can't find address|Failed to connect|Failed to fetch ads|CEDAR:|SECMAN:200[37]|[Cc]ommunication error|"
            r"Couldn't contact|Unable to connect|timed out",
            anyjob.TryLater,
            "HTCondor does not answer.",
        ),
        (
            r"\(root\)|Cannot allocate a cluster id|User is disabled",
            anyjob.PermissionDenied,
            "HTCondor takes no jobs from root, or from a disabled user.",
        ),
        (r"[Pp]ermission denied|DENIED|not allowed|RELEASES limit", anyjob.PermissionDenied, "Ask the site."),
        (r"into the queue\. ERROR", anyjob.PermissionDenied, "Ask the site."),
        (r"Parse error|[Ii]nvalid|must ", anyjob.BadParameter, "`render` shows the submit file."),
        (r"not (running|held|suspended|found)|already", anyjob.IncorrectState, ""),
    ],
)
IDS_A_CALL = 2000
_FILES_TIMEOUT = 600


@cache
def library(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def clusters_of(jobs: Sequence[JobRef]) -> list[str]:
    return sorted({job.native_id.partition(".")[0] for job in jobs})


def in_clusters(clusters: Sequence[str]) -> str:
    return f"member(ClusterId, {{{','.join(clusters)}}})"


def among(jobs: Sequence[JobRef]) -> str:
    """The cheap test comes first, as the schedd tries this on all the jobs that it has."""
    ids = ",".join(job.native_id for job in jobs)
    return f'{in_clusters(clusters_of(jobs))} && stringListMember(strcat(ClusterId, ".", ProcId), "{ids}")'


class AccessPoint(CommandAdaptor):
    refusal = staticmethod(COMPLAINTS.error)

    def ads(self, *command: str, attributes: str) -> list[Ad]:
        return parse_ads(self.output(*command, "-json", "-attributes", attributes.replace(" ", ",")))

    def condor_submit(self, submit_file: str, *flags: str) -> Result:
        command = self.command(["condor_submit", *flags, "-"], submit_file.encode(errors="surrogateescape"))
        return self.found(self.transport.run([command])[0])

    def control(self, command: str, jobs: Sequence[JobRef], harmless: str = "(?!)") -> Refusals:
        """These commands exit 0 if they served any job, and print a line on each of the others."""
        refusals: dict[str, Error] = {}
        for some in batches([job.native_id for job in jobs], IDS_A_CALL):
            (result,) = self.run([command, *some])
            lines = result.stderr.decode(errors="replace").splitlines()
            blamed = {match[1]: line for line in lines if (match := re.search(r"[Jj]ob ([0-9]+\.[0-9]+)", line))}
            if result.status != 0 and not blamed:
                refusals |= dict.fromkeys(some, self.refusal(result))
            for native_id, line in blamed.items():
                if not re.search(harmless, line):
                    refusals[native_id] = self.refusal(Result(1, stderr=line.encode()))
        return [refusals.get(job.native_id) for job in jobs]

    def control_if(self, condition: str, command: str, jobs: Sequence[JobRef], *arguments: str) -> Refusals:
        """Acts on those jobs that meet the condition at that very moment. That none does is no error."""
        refusals: list[Error | None] = []
        for some in batches(jobs, IDS_A_CALL):
            constraint = f"{condition} && {among(some)}"
            (result,) = self.run([command, "-constraint", constraint, *arguments])
            error = None if result.status == 0 else self.refusal(result)
            # The words are the same for jobs that are not there and for jobs that are not ours to change.
            if error and re.search(r"Couldn't find/|Failed to set attribute", result.complaint):
                there = self.ads("condor_q", "-allusers", "-constraint", constraint, attributes="ClusterId")
                error = anyjob.PermissionDenied(f"HTCondor does not allow that: {result.complaint}") if there else None
            refusals += [error] * len(some)
        return refusals

    def write(self, path: str, text: str) -> None:
        """Makes a new, private file."""
        self.transport.append(path, text.encode(errors="surrogateescape"))

    def shell(self, script: str, *arguments: str, stdin: str = "") -> str:
        data = stdin.encode(errors="surrogateescape")
        return self._printed(Command.shell(script, *arguments, stdin=data, timeout=self.command_timeout))

    def troubles(self, script: str) -> dict[str, str]:
        """Runs bash that works on files. It prints a name and a reason for each failure, and then `done`."""
        printed = self._printed(
            Command(["bash", "-s"], script.encode(errors="surrogateescape"), timeout=_FILES_TIMEOUT)
        )
        *lines, last = printed.removesuffix("\n").split("\n")
        if last != "done":
            raise anyjob.NoSuccess(f"Cannot arrange the job's files on the access point: bash printed {last[:80]!r}.")
        return {name: why for name, _, why in (line.partition(" ") for line in lines)}

    def _printed(self, command: Command) -> str:
        (result,) = self.transport.run([command])
        if result.status != 0:
            raise self.refusal(result)
        return result.text
