"""What GRAM's messages look like, and what its numbers mean."""

import re
from typing import NamedTuple

from anyjob import AuthenticationFailed, BadParameter, Error, NoSuccess, PermissionDenied, TryLater

LONGEST = 64000
"""The job manager's limit on a message, in bytes."""
COMMIT, COMMIT_END = "signal 5", "signal 10"
TOO_LATE, WAITING_FOR_COMMIT, NO_STATE_FILE, UNKNOWN_JOB = 94, 110, 121, 156
STATES = {
    1: "PENDING",
    2: "ACTIVE",
    4: "FAILED",
    8: "DONE",
    16: "SUSPENDED",
    32: "UNSUBMITTED",
    64: "STAGE_IN",
    128: "STAGE_OUT",
}

_FIELD = re.compile(r'^([a-z0-9-]+): (?:"((?:[^"\\]|\\.)*)"|([^"\r\n]*))\r$', re.MULTILINE | re.DOTALL)
_CONTACT = re.compile(r"https://([\w.-]+|\[[0-9a-fA-F:.]+\]):([0-9]{1,5})/([0-9]{1,20}/[0-9]{1,20})/", re.ASCII)
_ERRORS: dict[type[Error], dict[int, str]] = {
    BadParameter: {
        1: "the site does not know one of the attributes. Check the native options",
        4: "the directory cannot be entered",
        5: "the executable does not exist",
        11: "the file for standard input does not exist",
        14: "count is not valid",
        26: "the site does not support this job type",
        35: "host_count is not valid",
        36: "the site does not support one of the attributes",
        37: "the site has no such queue",
        38: "the site has no such project",
        39: "the RSL has a variable that the site does not define",
        48: "the site cannot parse the RSL",
        72: "the executable may not be run",
        73: "standard output cannot be opened",
        74: "standard error cannot be opened",
        **dict.fromkeys([134, 147], "an attribute for the batch system is not valid"),
        138: "one of the attributes cannot be used in a submit",
        **dict.fromkeys([137, 144, 149], "gass_cache is not a usable directory"),
        **dict.fromkeys([13, 58, 101, 102, 103, 104], "a time limit is not a number of minutes"),
        **dict.fromkeys([84, 85, 86, 87], "a memory limit is not a number of megabytes"),
        **dict.fromkeys([51, 52, 56, 61, 62, 63, 64, 65, 136, 141, 142, 143, 145, 146], "a value is not valid"),
        167: "the job would run under another account than username says",
    },
    AuthenticationFailed: {
        **dict.fromkeys([7, 29, 30, 157], "the site cannot use the delegated proxy"),
        131: "the proxy expires too soon; sites want ten minutes or more. Make a new one",
    },
    PermissionDenied: dict.fromkeys([162, 164, 165], "the site's authorization rules forbid it"),
    TryLater: {
        **dict.fromkeys([3, 10, 12, 32, 47, 71, 158, 163], "the site has a passing fault"),
        TOO_LATE: "the job manager is shutting down",
        UNKNOWN_JOB: "the job manager does not know the job",
    },
    NoSuccess: {
        8: "a user canceled the job",
        9: "the system canceled the job",
        17: "the batch system did not take the job, or could not start it",
        31: "the batch system did not cancel the job",
        **dict.fromkeys([43, 44, 135], "a file could not be staged in"),
        **dict.fromkeys([76, 123], "the site cannot write the job's files. Check your quota there"),
        111: "the job was never told to start",
        155: "a file could not be staged out",
    },
}
_MEANINGS = {code: (kind, meaning) for kind, codes in _ERRORS.items() for code, meaning in codes.items()}


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Contact(NamedTuple):
    """Where a job can be asked about. Only `job` stays the same for all its life."""

    manager: Address
    job: str

    def __str__(self) -> str:
        return f"https://{self.manager}/{self.job}/"


def contact_in(text: str) -> Contact | None:
    match = _CONTACT.fullmatch(text)
    if not match or int(match[2]) >= 1 << 16:
        return None
    return Contact(Address(match[1].strip("[]"), int(match[2])), match[3])


class Reply:
    """Raises `TryLater` for text that is no GRAM reply."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._fields = {
            name: re.sub(r"(?s)\\(.)", r"\1", quoted) or bare for name, quoted, bare in _FIELD.findall(text)
        }
        self.status = self.required("status")
        """From a gatekeeper an error code, and from a job manager the job's state."""

    def number(self, name: str) -> int | None:
        text = self._fields.get(name, "")
        return int(text) if re.fullmatch("-?[0-9]{1,10}", text) else None

    def required(self, name: str) -> int:
        if (number := self.number(name)) is None:
            raise TryLater(f"The answer is not GRAM's, as it has no {name}: {self._text[:80]!r}.")
        return number

    @property
    def refusal(self) -> int:
        """Of a job manager. Unless this is 0, `status` may say FAILED of a job that is well."""
        return self.required("failure-code")

    @property
    def contact(self) -> Contact | None:
        return contact_in(self._fields.get("job-manager-url", ""))

    def error(self, code: int, who: object) -> Error:
        words = " ".join(self._fields.get("gt3-failure-message", "").split())[:500].rstrip(".")
        kind = _MEANINGS[code][0] if code in _MEANINGS else NoSuccess
        return kind(f"{who} refused: {meaning(code)}." + (f" It says: {words}." if words else ""))


def meaning(code: int) -> str:
    return f"GRAM error {code}" + (f", {_MEANINGS[code][1]}" if code in _MEANINGS else "")


def job_request(rsl: str) -> bytes:
    return _message("job-state-mask: 0", 'callback-url: ""', f"rsl: {_quoted(rsl)}")


def query(text: str) -> bytes:
    return _message(_quoted(text))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _message(*lines: str) -> bytes:
    text = "".join(f"{line}\r\n" for line in ["protocol-version: 2", *lines])
    return text.encode(errors="surrogateescape") + b"\0"
