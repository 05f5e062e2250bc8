"""Version 1.0 of A-REX's REST interface, which ARC 6 and ARC 7 both serve."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import IO, Any, NamedTuple
from urllib.parse import quote

from anyjob import Error, IncorrectURL, NoSuccess, PermissionDenied, QueueFull, TryLater
from anyjob.adaptor import Adaptor, Context, JobRef
from anyjob.kit import batches
from anyjob_x509 import Credentials, Https

PIECE = 1 << 22
_IDS_A_CALL = 500
_FORBIDDEN = re.compile("User can't be assigned|submission is not allowed|not allowed by external|none is allowed")
_NAME = re.compile(r"[A-Za-z0-9_-]+")


class Reply(NamedTuple):
    status: int
    reason: str
    body: bytes
    location: str


def listed(value: Any) -> list[Any]:
    """ARC writes a list of one as its item, and a list of none as nothing."""
    return value if isinstance(value, list) else [value] if value else []


def readable(text: str) -> str:
    """ARC escapes each byte of UTF-8 in JSON as a character of its own."""
    return " ".join(text.encode("latin-1", "replace").decode(errors="replace").split())


def refusal(status: int, reason: str) -> Error | None:
    """What a refusal means, where it is about the user or the site and not about one request."""
    reason = reason.rstrip(".")
    if "No more jobs allowed" in reason:
        return QueueFull("The site holds as many jobs as it allows. `anyjob clean` removes those that have ended.")
    if status in (401, 403) or _FORBIDDEN.search(reason):
        return PermissionDenied(f"The site refuses you: {reason}. Check your proxy's VO, or ask the site for access.")
    return TryLater(f"The site is unavailable: {status} {reason}.") if status in (429, 502, 503, 504) else None


class RestAdaptor(Adaptor):
    """The calls that the adaptor is built on. Each can be repeated without harm."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        url = context.url
        if not url.host or url.user:
            raise IncorrectURL("Write arc://host[:port][/arex], with no user name: your proxy says who you are.")
        self.base = f"{url._replace(scheme='https', path=url.path or '/arex')}/rest/1.0"
        self.credentials = Credentials(context.options)
        self._https = Https(self.credentials)
        self.asker = ""
        """The identity that made the last request. A job's handle is the one that created it."""

    def close(self) -> None:
        self._https.close()

    def exchange(self, method: str, path: str, content: bytes | IO[bytes], headers: Mapping[str, str]) -> list[Any]:
        headers = {"Accept": "application/json", **headers}
        self.asker = self.credentials.proxy().identity
        response = self._https.request(method, f"{self.base}/{path}", repeatable=True, content=content, headers=headers)
        return [response.status_code, response.reason_phrase, response.content, response.headers.get("Location", "")]

    def call(
        self,
        method: str,
        path: str,
        content: bytes | IO[bytes] = b"",
        headers: Mapping[str, str] | None = None,
        also: Sequence[int] = (),
    ) -> Reply:
        """Raises unless the status is a success, or in `also`."""
        reply = Reply(*self.exchange(method, path, content, headers or {}))
        if error := refusal(reply.status, reply.reason):
            raise error
        if reply.status < 300 or reply.status in also:
            return reply
        answer = f"{self.base} answered {method} {path} with {reply.status} {reply.reason.rstrip('.')}."
        if reply.status == 404 and "/" not in path:
            raise IncorrectURL(f"{answer} Check the URL's path, and that the site offers ARC's REST interface.")
        raise NoSuccess(answer)

    def items(self, reply: Reply, name: str) -> list[dict[str, Any]]:
        try:
            items = listed(json.loads(reply.body or "{}", strict=False).get(name))
        except (ValueError, AttributeError, RecursionError):
            items = [None]
        if not all(isinstance(item, dict) for item in items):
            raise TryLater(f"{self.base} sent {reply.body[:60]!r}, which is not ARC's JSON. Is this an ARC service?")
        return items

    def act(self, action: str, jobs: Sequence[JobRef]) -> list[dict[str, Any]]:
        """Each job's own answer, which is empty if it got none. The HTTP status is 201 whatever happened."""
        answers = {job.native_id: {"status-code": "404"} for job in jobs if not _NAME.fullmatch(job.native_id)}
        for some in batches([job.native_id for job in jobs if job.native_id not in answers], _IDS_A_CALL):
            body = json.dumps({"job": [{"id": name} for name in some]}).encode()
            reply = self.call("POST", f"jobs?action={action}", body, {"Content-Type": "application/json"})
            answers |= {str(item.get("id")): item for item in self.items(reply, "job")}
        for job in jobs:
            # ARC says the same of another user's job as of one that has gone.
            hidden = self.asker and job.handle not in ("", self.asker)
            if hidden and answers.get(job.native_id, {}).get("status-code") == "404":
                answers[job.native_id] = {"reason": f"it belongs to {job.handle}, and your proxy is of {self.asker}"}
        return [answers.get(job.native_id, {}) for job in jobs]

    def read(self, native_id: str, path: str, offset: int = 0) -> bytes | None:
        """Up to a `PIECE` of one of a job's files, `session/...` or `diagnose/...`. None if there is no such file."""
        wanted = {"Range": f"bytes={offset}-{offset + PIECE - 1}"}
        reply = self.call("GET", f"jobs/{quote(native_id)}/{quote(path)}", headers=wanted, also=(404, 416))
        if reply.status == 200:
            return reply.body[offset:]
        return {206: reply.body, 404: None}.get(reply.status, b"")

    def text(self, native_id: str, path: str) -> str:
        return (self.read(native_id, path) or b"").decode(errors="replace")
