"""bes://: OGSA-BES 1.0 under the HPC Basic Profile."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import ClassVar

import anyjob_soap as soap
import anyjob_x509 as x509
from anyjob import PermissionDenied, TryLater
from anyjob.adaptor import (
    Accepted,
    Adaptor,
    Answer,
    Cleans,
    Context,
    Finds,
    InDoubt,
    JobRef,
    Observed,
    Option,
    Pace,
    Refusals,
    Renders,
    Report,
    Request,
    duration_text,
    parse_duration,
    yes_or_no,
)
from anyjob.kit import is_outage, submit_each
from anyjob_bes import access, creating
from anyjob_bes.canceling import Canceler
from anyjob_bes.factory import Factory
from anyjob_bes.gridsam import GridSam
from anyjob_bes.references import Reference
from anyjob_bes.statuses import concluded, report
from anyjob_jsdl import FIELDS, indented


class BesAdaptor(Adaptor, Finds, Renders, Cleans):
    """OGSA-BES services, GridSAM among them."""

    contract = 1
    sandboxed = True
    fields = FIELDS
    moves_urls = True
    options: ClassVar[Mapping[str, Option]] = {
        **{name: x509.OPTIONS[name] for name in ("proxy", "ca_path")},  # BES has no delegation.
        **access.OPTIONS,
        **creating.OPTIONS,
        "request_timeout": Option("How long the service may take to answer.", duration_text, "60s"),
        "trust_finished": Option("Take Finished for success on BES++ and GridSAM too.", yes_or_no, False),
    }
    pace = Pace(idle=10, absence=60)
    unused_id = "urn:anyjob:no-such-activity"
    tested_against = "a stand-in, checked against the OGF schemas, and recordings of BES++ 1.1.0; no production server"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._credentials = x509.Credentials(context.options, anonymous=bool(context.url.user))
        self._https = x509.Https(self._credentials, parse_duration(context.options["request_timeout"]).total_seconds())
        self._login = partial(access.login_headers, context.url.user, context.options)
        reference = access.factory_reference(context.url, context.options)

        def post(url: str, action: str, message: str, repeatable: bool) -> str:
            return self.post(url, action, message, repeatable)  # Looked up late, as the conformance suite replaces it.

        self._factory = Factory(reference, post, self._login)
        self._gridsam = GridSam(reference, post, self._login)
        self._creator = creating.Creator(self._factory, context.options)
        self._canceler = Canceler(self._factory, context.directory)

    def post(self, url: str, action: str, message: str, repeatable: bool) -> str:
        return soap.post(self._https, url, action, message, repeatable=repeatable)

    def open(self) -> None:
        self._login()
        self._credentials.context()

    def close(self) -> None:
        self._https.close()

    def checks(self) -> Mapping[str, Callable[[], object]]:
        return {**self._credentials.checks(), "accepting jobs": self._check_accepting}

    def largest_batch(self) -> int:
        return 20  # Each is a call of its own, and a crash leaves the whole batch in doubt.

    def render(self, request: Request) -> str:
        return indented(self._creator.definition(request))

    def submit(self, requests: Sequence[Request]) -> Sequence[Answer]:
        return submit_each(
            requests,
            lambda request: Accepted(*self._creator.create(request)),
            halts=lambda error: is_outage(error) or isinstance(error, PermissionDenied),
        )

    def find(self, requests: Sequence[Request]) -> Sequence[Answer]:
        """A service may list no activities, and keep no annotations, so absence proves nothing."""
        try:
            found = self._creator.search()
        except soap.Fault as fault:
            return [InDoubt(f"The service does not list its jobs: {fault}.")] * len(requests)
        unknown = InDoubt("The service does not show the job, and BES has no way to tell that it never will.")
        return [Accepted(*found[request.token]) if request.token in found else unknown for request in requests]

    def status(self, jobs: Sequence[JobRef]) -> Sequence[Report]:
        activities = self._activities(jobs)
        asked = [activities[job.native_id] for job in jobs]
        reports = self._gridsam.refined(asked, [report(answer) for answer in self._factory.statuses(asked)])
        trusted = self.context.options["trust_finished"]
        return [
            concluded(seen, told_to_end=self._canceler.was_told(job), trusted=trusted)
            if isinstance(seen, Observed)
            else seen
            for job, seen in zip(jobs, reports, strict=True)
        ]

    def cancel(self, jobs: Sequence[JobRef]) -> Refusals:
        return self._canceler.cancel(jobs, self._activities(jobs))

    def clean(self, jobs: Sequence[JobRef]) -> None:
        self._canceler.forget(jobs)

    def _activities(self, jobs: Sequence[JobRef]) -> dict[str, Reference]:
        """By native id. For a job that is known only by that, the service's list has the reference parameters."""
        known = {each.id: each for each in (Reference.read(soap.parse(job.handle)) for job in jobs if job.handle)}
        if any("#" in job.native_id and job.native_id not in known for job in jobs):
            known = {each.id: each for each in self._factory.activities()} | known
        return {job.native_id: known.get(job.native_id) or Reference.to(job.native_id) for job in jobs}

    def _check_accepting(self) -> None:
        if soap.text_of(self._factory.attributes(), "IsAcceptingNewActivities") not in ("true", "1"):
            raise TryLater("The service takes no new jobs at present. Ask the site when it will.")
