"""The two sandboxes, which are flat: a file keeps only the last part of its path."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from anyjob import BadParameter
from anyjob.adaptor import is_url
from anyjob_jdl.attributes import Attributes

Transfers = Sequence[tuple[str, str]]
_AT_THE_CE = "gsiftp://localhost"
"""Not a server: the output stays with the service, for the client to fetch."""
_LONGEST_BASE = 1024
_FILE_URL = re.compile("^file:(//(localhost)?)?(?=/)|^file://")
_needs_a_shell = re.compile(r"(?<!\\)[*?[]|[$`]|^~/").search
_is_allowed_url = re.compile(r"(gsiftp|https)://[\w.:@%+=,~/-]*\w", re.ASCII).fullmatch


class Names:
    """What the job finds in its working directory. With a wildcard, that may be anything."""

    def __init__(self, paths: Sequence[str]) -> None:
        paths = [path.partition("?DN=")[0] for path in paths]
        self._names = {_name(_unescaped(path)) for path in paths}
        self._open = any(map(_needs_a_shell, paths))

    def __contains__(self, name: str) -> bool:
        return self._open or name in self._names


def _unescaped(path: str) -> str:
    return re.sub(r"\\([*?[])", r"\1", path) if "\\" in path else path


def _name(path: str) -> str:
    return posixpath.normpath(path).rpartition("/")[2]


def _paths(job: Attributes, name: str, field: str) -> list[str]:
    return [path.strip() for path in job.texts(name, field) if path.strip()]


def _is_plain(job: Attributes, name: str, field: str, path: str) -> bool:
    if "?DN=" in path:
        job.obstacle(name, "a server that runs under a user's certificate (?DN=) cannot be reached", field)
    elif _needs_a_shell(path):
        job.obstacle(name, f"wildcards and variables are not expanded, as in {_name(path)[:80]}", field)
    else:
        return True
    return False


def _base(job: Attributes, name: str, field: str) -> str:
    base = job.text(name, field).strip().rstrip("/")
    if base and not (is_url(base) and len(base) <= _LONGEST_BASE):
        job.obstacle(name, f"it is not a URL of at most {_LONGEST_BASE} characters", field)
    elif _is_plain(job, name, field, base):
        return base
    return ""


def _add(job: Attributes, name: str, field: str, sources: dict[str, str], source: str, destination: str) -> None:
    if _name(destination) in ("", ".", "..") or sources.setdefault(destination, source) != source:
        job.obstacle(name, f"each file needs a name of its own, which {_name(source)[:80]!r} is not", field)


def read_input(job: Attributes) -> Names:
    paths, base = _paths(job, "InputSandbox", "stage_in"), _base(job, "InputSandboxBaseURI", "stage_in")
    sources: dict[str, str] = {}
    for path in paths:
        if _is_plain(job, "InputSandbox", "stage_in", path):
            based = f"{base}/{path}" if base and not is_url(path) and not path.startswith("/") else path
            source = _unescaped(_FILE_URL.sub("", based))
            _add(job, "InputSandbox", "stage_in", sources, source, _name(source))
    job.fields["stage_in"] = [(source, name) for name, source in sources.items()]
    return Names(paths)


def read_output(job: Attributes) -> None:
    paths, targets = _paths(job, "OutputSandbox", "stage_out"), _paths(job, "OutputSandboxDestURI", "stage_out")
    base = _base(job, "OutputSandboxBaseDestURI", "stage_out") or _AT_THE_CE
    if targets and (len(targets) != len(paths) or not all(map(is_url, targets))):
        job.obstacle("OutputSandboxDestURI", "it does not have one URL for each item of OutputSandbox", "stage_out")
        targets = []
    sources: dict[str, str] = {}
    for path, target in zip(paths, targets or [f"{base}/"] * len(paths), strict=True):
        if path == ".BrokerInfo":
            job.note("OutputSandbox", ".BrokerInfo is left out, as only the gLite WMS writes it")
        elif _is_plain(job, "OutputSandbox", "stage_out", path):
            source, target = (_name(path), path) if is_url(path) else (_unescaped(path), target)
            if not _is_plain(job, "OutputSandboxDestURI", "stage_out", target):
                target = _AT_THE_CE
            if f"{target.lower()}/".startswith(f"{_AT_THE_CE}/"):
                target = posixpath.basename(target[len(_AT_THE_CE) :]) or _name(source)
            _add(job, "OutputSandbox", "stage_out", sources, source, target + _name(source) * target.endswith("/"))
    job.fields["stage_out"] = [(source, destination) for destination, source in sources.items()]


def _item(field: str, path: str) -> str:
    if re.search(r"[$`\\]|^~/|^file:|^\.BrokerInfo$", path) or path != path.strip() or is_url(path):
        raise BadParameter(f"{field}: JDL would not take {_name(path)!r} for a plain file. Rename it.")
    return re.sub(r"[*?[]", r"\\\g<0>", path)


def _url(field: str, url: str) -> str:
    if not _is_allowed_url(url) or url.lower().startswith(f"{_AT_THE_CE}/"):
        raise BadParameter(f"{field}: JDL takes only plain gsiftp and https addresses, on other hosts than localhost.")
    return url


def written(stage_in: Transfers, stage_out: Transfers) -> Iterator[tuple[str, str, str | list[str]]]:
    """Each attribute, after its field and before its value."""
    if len({name for _, name in stage_in}) < len(stage_in):
        raise BadParameter("stage_in: two files of a JDL sandbox cannot have one name.")
    for source, name in stage_in:
        if name != posixpath.basename(source) or name in (".", ".."):
            raise BadParameter(f"stage_in: a JDL sandbox is flat, so {_name(source)} cannot become {name}.")
    yield "stage_in", "InputSandbox", [(_url if is_url(path) else _item)("stage_in", path) for path, _ in stage_in]
    yield "stage_out", "OutputSandbox", [_item("stage_out", source) for source, _ in stage_out]
    if len({name for _, name in stage_out}) < len(stage_out):
        raise BadParameter("stage_out: two files of a JDL sandbox cannot have one name.")
    targets = [_target(source, destination) for source, destination in stage_out]
    if set(targets) == {_AT_THE_CE}:
        yield "stage_out", "OutputSandboxBaseDestURI", _AT_THE_CE
    else:
        yield "stage_out", "OutputSandboxDestURI", targets


def _target(source: str, destination: str) -> str:
    if is_url(destination):
        return _url("stage_out", destination)
    if destination == posixpath.basename(source) and destination not in (".", ".."):
        return _AT_THE_CE
    if not re.fullmatch(r"\w[\w.+-]*", destination, re.ASCII):
        raise BadParameter(f"stage_out: a JDL sandbox is flat, so {source} cannot become {destination}.")
    return f"{_AT_THE_CE}/{destination}"
