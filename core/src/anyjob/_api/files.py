"""Job files, through the plugins of the group `anyjob.formats`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from anyjob._model import values
from anyjob._model.description import CHECKS, SANDBOX, JobDescription, checked
from anyjob._model.documents import read_document
from anyjob._model.errors import BadParameter, Error, IncorrectURL, Untranslatable
from anyjob._runtime.log import log
from anyjob._runtime.plugins import discovery
from anyjob._runtime.plugins.presets import overlaid
from anyjob.adaptor import Format, Remark


def formats() -> list[str]:
    """The names of the installed formats."""
    return sorted(discovery.installed(discovery.FORMATS))


def format_of(path: str | os.PathLike[str]) -> str | None:
    """The format that a file's suffix stands for."""
    suffix = os.path.splitext(path)[1].lower()
    if suffix[1:] in discovery.installed(discovery.FORMATS):
        return suffix[1:]
    for name in formats() if suffix else ():
        with suppress(Error):
            if suffix in discovery.format_class(name).suffixes:
                return name
    return None


def load(
    path: str | os.PathLike[str], /, format: str | None = None, ignore: str | Iterable[str] = (), **overrides: Any
) -> JobDescription:
    """The job in a file, with these fields changed. A dictionary is merged into the file's.

    Raises `Untranslatable` for attributes that a description cannot hold, unless they are overridden or
    named in `ignore`. Those that have no bearing on the job are logged. A field can be ignored too.
    """
    name, ignored = checked("path", path, values.word), _names(ignore)
    try:
        data = read_document(name)
        if (format := format or format_of(name)) is None:
            raise BadParameter(f"its suffix does not say which format it is in. Name one of {', '.join(formats())}.")
        reading = _format(format).read(data)
        _refuse(name, [remark for remark in reading.obstacles if remark.field not in overrides], ignored)
        # What is merged in may or may not make up for the item that could not be read.
        lost = [
            remark._replace(reason=f"{remark.reason.rstrip('.')}. That item is left out.")
            for remark in reading.obstacles
            if isinstance(overrides.get(remark.field or ""), Mapping)
        ]
        _tell(name, [*reading.notes, *lost], ignored)
        kept = {field: value for field, value in reading.fields.items() if field not in ignored}
        if reading.sandboxed and kept.get("stage_in"):
            kept.setdefault("working_directory", SANDBOX)
        return JobDescription(**overlaid(kept, overrides))
    except Untranslatable:
        raise
    except BadParameter as error:
        raise BadParameter(f"{name}: {error}") from None


def dumps(description: JobDescription, format: str, ignore: str | Iterable[str] = ()) -> str:
    """The text of a job file. Raises `Untranslatable` for fields that it cannot hold, unless named in `ignore`."""
    if not isinstance(description, JobDescription):
        raise BadParameter(f"Expected a JobDescription, not {type(description).__name__}.")
    writer, ignored = _format(format), _names(ignore)
    if description.working_directory == SANDBOX and not writer.fields >= CHECKS.keys():  # Only we know that word.
        description = description.replace(working_directory=None)
    unfit = description.given.keys() - writer.fields - {"executable"}
    _refuse(format, [Remark(field, "the format has no place for it") for field in sorted(unfit - {"native"})], ignored)
    text = writer.write(description.replace(**dict.fromkeys(unfit | (description.given.keys() & ignored))))
    if description.native:
        lost = description.native.keys() - writer.read(text.encode()).fields.get("native", {}).keys()
        _tell(
            format, [Remark("native", f"the options for {scheme}:// are left out") for scheme in sorted(lost)], ignored
        )
    return text


def _format(name: str) -> Format:
    try:
        return discovery.format_class(checked("format", name, values.word).lower())()
    except IncorrectURL as error:
        raise BadParameter(str(error)) from error


def _names(ignore: str | Iterable[str]) -> set[str]:
    return {_folded(name) for name in checked("ignore", ignore, values.words)}


def _folded(name: str) -> str:
    return name.lower().replace("-", "_")


def _kept(remarks: Sequence[Remark], ignored: set[str]) -> list[Remark]:
    return [remark for remark in dict.fromkeys(remarks) if _folded(remark.attribute) not in ignored]


def _refuse(where: str, obstacles: Sequence[Remark], ignored: set[str]) -> None:
    if left := _kept(obstacles, ignored):
        listed = "; ".join(f"{remark.attribute} ({remark.reason.rstrip('.')})" for remark in left)
        error = Untranslatable(f"{where}: these cannot be carried over: {listed}. Override or ignore each.")
        error.obstacles = tuple(left)
        raise error


def _tell(where: str, notes: Sequence[Remark], ignored: set[str]) -> None:
    for note in _kept(notes, ignored):
        log().warning("%s: %s: %s", where, note.attribute, note.reason)
