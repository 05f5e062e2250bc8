"""Creating an activity for a job, and finding it again if the answer was lost."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from anyjob import BadParameter, Error, NotSupported, PermissionDenied, SubmissionInDoubt, TryLater
from anyjob.adaptor import Option, Request
from anyjob.kit import fewest_processes, one_of
from anyjob_bes.access import staging_credential
from anyjob_bes.factory import Factory
from anyjob_bes.references import Reference
from anyjob_jsdl import Application, job_definition, needs_posix
from anyjob_soap import Element, Fault, Garbled, text_of

_MARK = "anyjob:"
_APPLICATIONS: dict[str, list[Application]] = {
    "auto": ["HPCProfile", "POSIX"],
    "hpc": ["HPCProfile"],
    "posix": ["POSIX"],
}
_REFUSALS: dict[str, tuple[type[Error], str]] = {
    "NotAuthorizedFault": (PermissionDenied, "Ask the site for access."),
    "NotAcceptingNewActivitiesFault": (TryLater, "It takes no new jobs at present."),
    "UnsupportedFeatureFault": (NotSupported, "Leave that out; `render` shows what is sent."),
    **dict.fromkeys(
        ["InvalidRequestMessageFault", "Client", "MustUnderstand", "VersionMismatch"],
        (BadParameter, "`render` shows what is sent."),
    ),
}
OPTIONS = {"application": Option("The kind of JSDL application: hpc, posix, or auto.", one_of(*_APPLICATIONS), "auto")}


class Creator:
    def __init__(self, factory: Factory, options: Mapping[str, Any]) -> None:
        self._factory = factory
        self._applications = list(_APPLICATIONS[options["application"]])
        self._staging_password_file = options["staging_password_file"]
        self._examined: set[str] = set()
        self._by_token: dict[str, Reference] = {}

    def definition(self, request: Request) -> Element:
        """It holds no password."""
        job = request.description
        if least := fewest_processes(job):
            job = job.replace(processes=least, environment={**job.environment, "ANYJOB_PROCESSES": least})
        return job_definition(job, self._application_for(request), f"{_MARK}{request.token}")

    def create(self, request: Request) -> Reference:
        definition, application = self.definition(request), self._application_for(request)
        for staging in definition.iter("{*}DataStaging") if self._staging_password_file else ():
            if user := re.match(r"[^/:]+://([^/:@]+)@", text_of(staging, "*", "URI")):
                staging.append(staging_credential(unquote(user[1]), self._staging_password_file))
        try:
            activity = self._factory.create(definition)
        except Garbled as error:
            raise SubmissionInDoubt(str(error)) from None
        except Fault as fault:
            unsupported = fault.name == "UnsupportedFeatureFault" and f"{application}Application" in str(fault)
            if unsupported and application == "HPCProfile" and "POSIX" in self._applications:
                self._applications.remove(application)
                return self.create(request)
            if unsupported and (needed := needs_posix(request.description)):
                raise NotSupported(
                    f"The service takes no POSIXApplication, so it cannot be given {', '.join(needed)}. Leave that out."
                ) from None
            raise _meaning(fault) from None
        self._examined.add(activity.id)
        return activity

    def search(self) -> Mapping[str, Reference]:
        """By token, the activities that the service lists and whose creation we have not seen."""
        new = [each for each in self._factory.activities() if each.id not in self._examined]
        for activity, answer in zip(new, self._factory.documents(new), strict=True):
            if not isinstance(answer, Error):
                self._examined.add(activity.id)
                marks = [text for each in answer.iter("{*}JobAnnotation") if (text := text_of(each)).startswith(_MARK)]
                self._by_token |= {mark.removeprefix(_MARK): activity for mark in marks[-1:]}
        return self._by_token

    def _application_for(self, request: Request) -> Application:
        """Every service of the HPC Basic Profile takes that profile's application, which has no limits."""
        return self._applications[-1 if needs_posix(request.description) else 0]


def _meaning(fault: Fault) -> Error:
    if refusal := _REFUSALS.get(fault.name) or _REFUSALS.get(fault.code):
        return refusal[0](f"The service refused the job ({fault}). {refusal[1]}")
    return SubmissionInDoubt(f"The service failed while it was creating the job: {fault}.")
