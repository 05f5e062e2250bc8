"""A job's files on their way to and from its sandboxes, and those that are kept on the client."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory

from anyjob import DoesNotExist, Error, NoSuccess, NotSupported
from anyjob.adaptor import Context, JobRef, Request
from anyjob.kit import LocalTransport, copy_trouble, downloads, pack_inputs, unpack_outputs, uploads
from anyjob_cream import sandbox
from anyjob_cream.gridftp import GridFTP
from anyjob_cream.handles import Handle

_KINDS = ("out", "err", "log")
"""The log is kept last, so that it vouches for the others."""


@contextmanager
def _scratch(parent: str | None = None) -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix="anyjob-", dir=parent) as directory:
            yield Path(directory).absolute()
    except OSError as error:
        raise NoSuccess(copy_trouble(error)) from error


class Files:
    def __init__(self, context: Context, gridftp: GridFTP) -> None:
        self._context = context
        self._gridftp = gridftp
        self._programs: dict[tuple[str, int | None], str] = {}

    def note_program(self, request: Request) -> None:
        """By the time of `send`, a category's launcher has taken its place in the description."""
        if request.template.category:
            self._programs[request.submission.id, request.task] = request.description.executable

    def send(self, jobs: Sequence[tuple[Request, str]]) -> list[Error | None]:
        """Each job's script and inputs, to that input sandbox."""
        with _scratch() as scratch:
            packed: dict[tuple[str, ...], Path] = {}
            copies = []
            for request, remote in jobs:
                files = {sandbox.SCRIPT: scratch / request.token}
                program = self._programs.get((request.submission.id, request.task), request.description.executable)
                files[sandbox.SCRIPT].write_text(sandbox.script(request, program), "utf-8", "surrogateescape")
                if inputs := tuple(source for source, _ in uploads(request.description)):
                    if inputs not in packed:  # Tasks often share their inputs.
                        with open(packed.setdefault(inputs, scratch / f"{request.token}.tar"), "wb") as archive:
                            pack_inputs(request, archive)
                    files[sandbox.INPUTS] = packed[inputs]
                copies.append([(path.as_uri(), f"{remote}/{name}") for name, path in files.items()])
            return self._gridftp.copy_each(copies)

    def fetch(self, jobs: Sequence[JobRef]) -> list[str]:
        """Keep these jobs' streams and logs, where all have arrived. Returns what went wrong with each, if anything."""
        wanted = [job for job in jobs if not self.kept(job, "log").exists()]
        with _scratch(self._context.directory) as scratch:
            folders = [scratch / str(number) for number in range(len(wanted))]
            for folder in folders:
                folder.mkdir()
            patterns = [f"{Handle.of(job).output_sandbox}/{sandbox.RESULTS}.*" for job in wanted]
            copies = [[(pattern, f"{folder.as_uri()}/")] for pattern, folder in zip(patterns, folders, strict=True)]
            troubles = {}
            for job, folder, error in zip(wanted, folders, self._gridftp.copy_each(copies), strict=True):
                if error is None:
                    self._keep(job, folder)
                elif not isinstance(error, DoesNotExist):
                    troubles[job.native_id] = str(error)
        return [troubles.get(job.native_id, "") for job in jobs]

    def _keep(self, job: JobRef, folder: Path) -> None:
        arrived = {kind: folder / f"{sandbox.RESULTS}.{kind}" for kind in _KINDS}
        if all(path.is_file() for path in arrived.values()):
            self.kept(job, "log").parent.mkdir(0o700, exist_ok=True)
            for kind, path in arrived.items():
                if kind == "log" or path.stat().st_size:
                    path.replace(self.kept(job, kind))

    def kept(self, job: JobRef, kind: str) -> Path:
        if job.request is None:
            raise NotSupported("The job was not submitted from this store, so it is not known where its output is.")
        return Path(self._context.directory, job.request.client, f"{job.request.token}.{kind}")

    def read(self, job: JobRef, kind: str, offset: int = 0) -> bytes | None:
        return LocalTransport(self._context.url, {}).read([str(self.kept(job, kind))], offset)[0]

    def forget(self, jobs: Sequence[JobRef]) -> None:
        for directory in {self.kept(job, "log").parent for job in jobs if job.handle}:
            rmtree(directory, ignore_errors=True)

    def stage_out(self, job: JobRef, directory: str) -> Iterator[None]:
        assert job.request
        if not (wanted := downloads(job.request.description)):
            return
        complaints = sandbox.troubles((self.read(job, "log") or b"").decode(errors="replace"), "output")
        with _scratch() as scratch:
            copy = scratch / sandbox.OUTPUTS
            yield from self._gridftp.copying([(f"{Handle.of(job).output_sandbox}/{sandbox.OUTPUTS}", copy.as_uri())])
            with open(copy, "rb") as archive:
                yield from unpack_outputs(archive, wanted, directory, complaints)
