"""CREAM's job operations. Replies come in any order, so each is matched to its job by id."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from anyjob import (
    BadParameter,
    DoesNotExist,
    Error,
    IncorrectState,
    NoSuccess,
    NotSupported,
    PermissionDenied,
    TryLater,
)
from anyjob.kit import batches
from anyjob_soap import Element, Fault, Garbled, element, envelope, local_name, opened, text_of

Post: TypeAlias = Callable[[str, str, str], str]
"""From the address, the SOAPAction and the request to the reply."""
_ACTION = "http://glite.org/2007/11/ce/cream/"
_TYPES = f"{_ACTION}types"
_MOST_IDS = 500
_SANDBOXES = "CREAMInputSandboxURI", "CREAMOutputSandboxURI"
# What is wrong with the JDL comes as a GenericFault, like these.
_SERVERS_TROUBLE = 'database|Duplicate|sandbox|working directory|cannot write|job not created|parameter "'


class DelegationLost(TryLater):
    """The service has dropped the delegated proxy, or it has run out."""


_FAULTS: dict[str, type[Error]] = {
    "AuthorizationFault": PermissionDenied,
    "DelegationIdMismatchFault": DelegationLost,
    "DelegationProxyFault": DelegationLost,
    "GenericFault": TryLater,
    "InvalidArgumentFault": BadParameter,
    "JobStatusInvalidFault": IncorrectState,
    "JobSubmissionDisabledFault": TryLater,
    "JobUnknownFault": DoesNotExist,
    "OperationNotSupportedFault": NotSupported,
}


class Registered(NamedTuple):
    id: str
    input_sandbox: str
    output_sandbox: str


class Status(NamedTuple):
    name: str
    exit: str
    reason: str
    description: str


def _tag(name: str, *content: Element | str, **attributes: str) -> Element:
    return element(f"{{{_TYPES}}}{name}", *content, attributes=attributes, prefixes={"cream": _TYPES})


def _error(fault: Element) -> Error:
    said = dict.fromkeys(text_of(fault, part).rstrip(".!;") for part in ("Description", "FaultCause"))
    words = ": ".join(text for text in said if text not in ("", "N/A"))[:1000] or local_name(fault)
    return _FAULTS.get(local_name(fault), NoSuccess)(f"CREAM answered: {words}.")


def denial(fault: Fault) -> PermissionDenied | None:
    """Both services stand behind one handler, whose refusal may have no detail."""
    if "Authorization error" not in str(fault):
        return None
    return PermissionDenied(f"CREAM answered: {fault}. Check the proxy's VO, or ask the site.")


def _fault_in(result: Element) -> Error | None:
    return next((_error(child) for child in result if local_name(child).endswith("Fault")), None)


class JobService:
    def __init__(self, url: str, post: Post) -> None:
        self._url = url
        self._post = post

    def register(self, jdls: Sequence[str], delegation_id: str) -> list[Registered | Error]:
        """None of the jobs is started."""
        descriptions = [
            _tag(
                "jobDescriptionList",
                *(_tag("JDL", jdl), _tag("delegationId", delegation_id), _tag("autoStart", "false")),
                jobDescriptionId=str(number),
            )
            for number, jdl in enumerate(jdls)
        ]
        reply = self._call("JobRegister", _tag("JobRegisterRequest", *descriptions))
        results = {result.get("jobDescriptionId"): result for result in reply}
        return [_registered(results.get(str(number))) for number in range(len(jdls))]

    def statuses(self, ids: Sequence[str]) -> list[Status | Error]:
        parts = "name", "exitCode", "failureReason", "description"
        return [
            result if isinstance(result, Error) else Status(*(text_of(result, "jobStatus", part) for part in parts))
            for result in self._each("JobStatus", ids)
        ]

    def command(self, operation: str, ids: Sequence[str]) -> list[Error | None]:
        """The service only queues a command. Its effect shows in a later status."""
        return [result if isinstance(result, Error) else None for result in self._each(operation, ids)]

    def listing(self) -> list[str]:
        return [text_of(result, "id") for result in self._call("JobList", None)]

    def unstarted(self) -> dict[str, Registered | Error]:
        """The user's jobs that are only registered, by their JDL."""
        infos = [result.find("{*}jobInfo") for result in self._filtered("JobInfo", self.listing(), "REGISTERED")]
        return {
            text_of(info, "JDL"): _checked(text_of(info, "jobId", "id"), *(text_of(info, name) for name in _SANDBOXES))
            for info in infos
            if info is not None
        }

    def _each(self, operation: str, ids: Sequence[str]) -> list[Element | Error]:
        # A fault in a status reply names its job only in the attribute, as https://host:8443/ID.
        results = {
            text_of(result, "jobId", "id")
            or text_of(result, "jobStatus", "jobId", "id")
            or result.get("jobDescriptionId", "").rpartition("/")[2]: _fault_in(result) or result
            for result in self._filtered(operation, ids)
        }
        return [results.get(name, Garbled(f"CREAM's answer to {operation} left out {name}.")) for name in ids]

    def _filtered(self, operation: str, ids: Sequence[str], *states: str) -> Iterator[Element]:
        """With no ids nothing is sent, as a filter without any means all of the user's jobs."""
        for some in batches(list(dict.fromkeys(ids)), _MOST_IDS):
            jobs = [_tag("jobId", _tag("id", name), _tag("creamURL", self._url)) for name in some]
            yield from self._call(operation, _tag(f"{operation}Request", *jobs, *[_tag("status", s) for s in states]))

    def _call(self, operation: str, request: Element | None) -> Element:
        try:
            return opened(self._post(self._url, _ACTION + operation, envelope(request)), f"{operation}Response")
        except Fault as fault:
            if fault.detail is None:
                raise denial(fault) or TryLater(f"CREAM answered: {fault}") from None
            raise _error(fault.detail) from None


def _registered(result: Element | None) -> Registered | Error:
    if result is None:
        return Garbled("CREAM's answer to JobRegister left out a job.")
    if error := _fault_in(result):
        ours = type(error) is TryLater and not re.search(_SERVERS_TROUBLE, str(error))
        return BadParameter(f"{error} Check the URL's batch system and queue, and `native`.") if ours else error
    found = {text_of(item, "name"): text_of(item, "value") for item in result.iterfind("{*}jobId/{*}property")}
    return _checked(text_of(result, "jobId", "id"), *(found.get(name, "") for name in _SANDBOXES))


def _checked(*job: str) -> Registered | Error:
    """Any other URL could make the GridFTP client write on this machine."""
    if re.fullmatch(r"[\w.-]+( gsiftp://[\w.:\[\]-]+/[\w./%+=@,~-]+){2}", " ".join(job), re.ASCII):
        return Registered(*job)
    return NoSuccess("CREAM gave the job no id, or no sandbox that GridFTP can reach. Tell the site.")
