"""The paths and variables of a Globus job, as they are on any other service."""

import posixpath
import shlex

from anyjob.adaptor import is_url
from anyjob_rsl.attributes import MARK, Attributes, Unfit, Value, plain, single, undefined
from anyjob_rsl.syntax import SERVICE_VARIABLES

CLIENT = "GLOBUSRUN_GASS_URL"
"""Followed by a path, this names a file on the client."""
# Both lie in the working directory. That is often the user's own, which a job must not take for scratch space.
SCRATCH, CACHE = "gram_scratch", "gram_cache"

_IN_SCRATCH = f"{MARK}SCRATCH_DIRECTORY{MARK}"
_IN_SHELL = {
    "HOME": "$HOME",
    "LOGNAME": "$(id -un)",
    "SCRATCH_DIRECTORY": "$SCRATCH_DIRECTORY",
    "GLOBUS_LOCATION": "${GLOBUS_LOCATION:-/usr}",
    "GLOBUS_HOST_CPUTYPE": "$(uname -m)",
    "GLOBUS_HOST_OSNAME": "$(uname -s)",
    "GLOBUS_HOST_OSVERSION": "$(uname -r)",
    "GLOBUS_CACHED_STDOUT": "/dev/stdout",
    "GLOBUS_CACHED_STDERR": "/dev/stderr",
    **{name: f"${{{name}-}}" for name in SERVICE_VARIABLES},
}


def is_plain(text: str) -> bool:
    return MARK not in text


def in_shell(text: str) -> str:
    """One word, in which only the variables are expanded."""
    pieces = enumerate(text.split(MARK))
    return "".join(f'"{_IN_SHELL[piece]}"' if n % 2 else shlex.quote(piece) for n, piece in pieces if piece) or "''"


def far_end(text: str) -> str | None:
    """A path on the client, or a URL. None for a file where the job runs."""
    if is_url(text) and not text.startswith("x-gass-cache:"):
        return plain(text)
    if (path := text.removeprefix(f"{MARK}{CLIENT}{MARK}")) == text:
        return None
    if not plain(path).startswith("/") or path.startswith("/~"):
        raise Unfit(f"$({CLIENT}) must be followed by an absolute path")
    return path


class Places:
    """Reads `scratch_dir` and `directory`, which decide what other paths mean."""

    def __init__(self, job: Attributes) -> None:
        self._job = job
        self._has_scratch = "scratch_dir" in job
        self._base: str | None = ""
        """Where the program runs, seen from the working directory. None if only the job can tell."""
        if job.take("scratch_dir", None, single) is not None:
            job.note("scratch_dir", f"{SCRATCH} in the working directory serves instead, and is not removed")
        if self._has_scratch:
            job.add("setup", f'mkdir -p {SCRATCH} && export SCRATCH_DIRECTORY="$PWD/{SCRATCH}"')
        job.take("directory", "working_directory", self._enter)

    def _enter(self, values: Value) -> None:
        if is_plain(text := single(values)):
            self._job.fields["working_directory"] = text
        else:
            self._base = self.path(text)
            self._job.add("setup", f"cd -- {in_shell(text)}")

    def checked(self, text: str, *, is_file: bool = False, may_be_empty: bool = False) -> str:
        """Raises `Unfit` unless every variable in it has a meaning."""
        for name in text.split(MARK)[1::2]:
            if name in SERVICE_VARIABLES and not may_be_empty:
                raise Unfit(f"only Globus knows $({name}). Define it with rsl_substitution")
            if name not in _IN_SHELL or (name == "SCRATCH_DIRECTORY" and not self._has_scratch):
                raise undefined(name)
        if is_file and is_url(text):
            raise Unfit(f"a path is needed here, and anyjob has nothing for {text.partition(':')[0][:20]}:")
        return text

    def path(self, text: str) -> str | None:
        """For a field of the description. None if only the job can tell."""
        if not self.checked(text, is_file=True):
            raise Unfit("a path cannot be empty")
        if f"{text}/".startswith(f"{_IN_SCRATCH}/") and is_plain(rest := text.removeprefix(_IN_SCRATCH)):
            return SCRATCH + rest
        if not is_plain(text) or (self._base is None and not text.startswith("/")):
            return None
        return posixpath.join(self._base or "", text)

    def staged_program(self, source: str, *, by_shell: bool) -> str:
        name = f"{CACHE}/{posixpath.basename(source)}"
        if not (there := self.path(name)):
            raise Unfit("it cannot be copied into a directory that is known only to the job")
        self._job.add("stage_in", (source, there))
        if by_shell or there != name or is_url(source):  # Otherwise staging sees to it.
            self._job.add("setup", f"chmod u+x {shlex.quote(name)}")
        return name
