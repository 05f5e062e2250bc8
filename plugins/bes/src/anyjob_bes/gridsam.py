"""GridSAM's own word on its activities.

Through BES a job is Finished whatever its exit code. That code and the finer states come from getJobStatus, at the
service named gridsam beside the BES one, for the id that is in the activity's reference.
"""

from collections.abc import Callable, Sequence

from anyjob import AuthenticationFailed, Error, IncorrectURL, PermissionDenied
from anyjob.adaptor import Observed, Report, Unreachable
from anyjob.kit import batches
from anyjob_bes.factory import LONGEST_LIST, Post
from anyjob_bes.references import Reference
from anyjob_bes.statuses import has_ended
from anyjob_soap import Element, Fault, element, envelope, opened, parse, text_of

GRIDSAM = "http://www.icenigrid.org/service/gridsam"
_FINAL = {"done": "Finished", "failed": "Failed", "terminated": "Cancelled"}


class GridSam:
    def __init__(self, factory: Reference, post: Post, login: Callable[[], list[Element]]) -> None:
        self._address = f"{factory.address.partition('?')[0].rpartition('/')[0]}/gridsam"
        self._post = post
        self._login = login
        self._offered = True

    def refined(self, activities: Sequence[Reference], reports: Sequence[Report]) -> list[Report]:
        """The reports on other services' activities stay as they are."""
        ids = [
            _job_id(each) if isinstance(seen, Observed) else "" for each, seen in zip(activities, reports, strict=True)
        ]
        statuses, trouble = {}, "it left the job out"
        try:
            statuses = self._statuses([job_id for job_id in ids if job_id and self._offered])
        except AuthenticationFailed:
            raise
        except Error as error:
            closed = isinstance(error, Fault) and error.name == "AuthorisationFault"
            self._offered, trouble = not (closed or isinstance(error, IncorrectURL | PermissionDenied)), str(error)

        def refine(job_id: str, seen: Report) -> Report:
            if not (job_id and isinstance(seen, Observed)):
                return seen
            seen = seen._replace(fields={**seen.fields, "server": "GridSAM"})
            if job_id in statuses:
                return _with_stages(seen, statuses[job_id])
            if self._offered and has_ended(seen):
                return Unreachable(f"GridSAM has not said how the job ended: {trouble}")
            return seen

        return list(map(refine, ids, reports))

    def _statuses(self, ids: Sequence[str]) -> dict[str, Element]:
        found: dict[str, Element] = {}
        for some in batches(ids, LONGEST_LIST):
            body = _tag("getJobStatus", *(_tag("JobIdentifier", _tag("ID", job_id)) for job_id in some))
            reply = opened(self._post(self._address, "", envelope(body, self._login()), True), "getJobStatusResponse")
            found |= {text_of(each, "JobIdentifier", "ID"): each for each in reply.findall("{*}JobStatus")}
        return found


def _tag(name: str, *content: Element | str) -> Element:
    return element(f"{{{GRIDSAM}}}{name}", *content)


def _job_id(activity: Reference) -> str:
    identifier = parse(activity.markup).find(f"{{*}}ReferenceParameters/{{{GRIDSAM}}}JobIdentifier")
    return "" if identifier is None else text_of(identifier, "ID")


def _with_stages(seen: Observed, status: Element) -> Observed:
    """The stages are a history, oldest first."""
    fields = {**seen.fields, "exit_code": status.findtext("{*}Property[@name='urn:gridsam:exitcode']", "").strip()}
    stages = [stage for stage in status.findall("{*}Stage") if text_of(stage, "State") != "undefined"]
    words = [text_of(stage, "State") for stage in stages]
    if not words or (has_ended(seen) and words[-1] not in _FINAL):
        return seen._replace(fields=fields)
    fields["state"] = _FINAL.get(words[-1], fields["state"])
    fields["substate"] = next((word for word in reversed(words) if word not in _FINAL), "")
    return Observed(words[-1], fields, message=text_of(stages[-1], "Description") if words[-1] == "failed" else "")
