"""For sandboxes that keep no modes or odd names: staged files travel in a tar archive, under their positions."""

import os
import posixpath
import re
import stat
import tarfile
from collections.abc import Iterator
from typing import IO

from anyjob._model.description import JobDescription
from anyjob._model.errors import DoesNotExist, NoSuccess
from anyjob.adaptor import Request, is_url
from anyjob.kit._script import _library, quote
from anyjob.kit._transfer import PIECE, Transfers, walk, whole_file


def uploads(job: JobDescription) -> Transfers:
    """The part of `stage_in` that comes from the client."""
    return [pair for pair in job.stage_in if not is_url(pair[0])]


def downloads(job: JobDescription) -> Transfers:
    """The part of `stage_out` that goes to the client."""
    return [pair for pair in job.stage_out if not is_url(pair[1])]


def staging_functions(job: JobDescription) -> str:
    """The job's side of staging, for a bash script that starts in the sandbox. It needs GNU tar, find and coreutils.

    `anyjob_unpack` puts the files of anyjob-in.tar, from `pack_inputs`, in their places; it changes directory, so call
    it in a subshell. `anyjob_pack`, called in `$anyjob_directory`, writes anyjob-out.tar, and its standard error is
    the `complaints` of `unpack_outputs`. `anyjob_note staging TEXT` leaves a failure in anyjob.log for `with_log`.
    """
    staged = {posixpath.normpath(path) for _, path in job.stage_in}
    settings = {
        "directory": [posixpath.join(".", job.working_directory or "")],
        "inputs": [path for _, path in uploads(job)],
        "program": [job.executable] if "/" in job.executable and posixpath.normpath(job.executable) in staged else [],
        "outputs": [path for path, _ in downloads(job)],
    }
    lines = [f"anyjob_{name}=({' '.join(map(quote, words))})\n" for name, words in settings.items()]
    return "".join(lines) + _library("staging.bash")


def check_inputs(request: Request) -> Iterator[None]:
    """For `Stages.stage_in`, where the upload has to wait for `start`: raises if an input cannot be read."""
    for source, _ in uploads(request.description):
        try:
            for path, _ in _walk(os.path.join(request.submission.directory, source), ""):
                if not os.path.isdir(path):
                    open(path, "rb").close()
                yield
        except OSError as error:
            raise NoSuccess(copy_trouble(error)) from None


def pack_inputs(request: Request, file: IO[bytes]) -> None:
    """The nth input is named n. Raises `OSError`."""
    with tarfile.open(fileobj=file, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
        for number, (source, _) in enumerate(uploads(request.description)):
            for path, name in _walk(os.path.join(request.submission.directory, source), str(number)):
                archive.add(path, name, recursive=False)


def unpack_outputs(file: IO[bytes], wanted: Transfers, directory: str, complaints: str) -> Iterator[None]:
    """Every file that can be put in its place is, before the first trouble is raised."""
    targets = {str(number): os.path.join(directory, path) for number, (_, path) in enumerate(wanted)}
    missing = {str(number): path for number, (path, _) in enumerate(wanted)}
    sources, failures = dict(missing), []
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for member in archive:
                number, *rest = member.name.split("/")
                if number not in targets or {"", ".."} & set(rest) or not (member.isfile() or member.isdir()):
                    name = posixpath.join(sources.get(number, number), *rest)
                    failures.append(f"Cannot copy {name}: it is not a file or directory among the job's outputs.")
                    continue
                missing.pop(number, None)
                try:
                    yield from _extract(archive, member, os.path.join(targets[number], *rest))
                except OSError as error:
                    failures.append(copy_trouble(error))
    except tarfile.TarError as error:
        failures.append(f"The archive of the job's outputs is damaged: {error}.")
    if failures:
        raise NoSuccess(failures[0])
    if missing:
        raise DoesNotExist(f"Cannot copy {next(iter(missing.values()))}: the job left no such file.")
    if complaints:
        first = re.sub(r"^tar: ([0-9]+)", lambda found: sources.get(found[1], found[1]), complaints.splitlines()[0])
        raise NoSuccess(f"Cannot copy {first}.")


def copy_trouble(error: OSError) -> str:
    return f"Cannot copy {error.filename or 'a file'}: {error.strerror or error}."


def _walk(path: str, name: str) -> Iterator[tuple[str, str]]:
    for inner, inner_name, facts in walk(path, name):
        if stat.S_IFMT(facts.st_mode) not in (stat.S_IFDIR, stat.S_IFREG):
            os.stat(inner)  # A broken link.
            raise OSError(0, "it is neither a file nor a directory", inner)
        yield inner, inner_name


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, destination: str) -> Iterator[None]:
    mode = member.mode & 0o777
    if (source := archive.extractfile(member)) is None:
        os.makedirs(destination, mode | 0o700, exist_ok=True)
        return
    with whole_file(destination, mode) as file:
        while file.write(source.read(PIECE)):
            yield
