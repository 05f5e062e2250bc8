"""Output and staging, for adaptors that reach their jobs' files through a transport."""

import posixpath
import time
from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain, islice

from anyjob._model.description import JobDescription
from anyjob._model.errors import DoesNotExist, NotSupported
from anyjob.adaptor import Adaptor, Command, Context, JobRef, ReadsOutput, Request, Stages, Stream, Transport
from anyjob.kit._transfer import AT_ONCE, Transfers
from anyjob.kit._transfer import PIECE as PIECE


class FilesAdaptor(Adaptor, ReadsOutput, Stages):
    transport: Transport
    """Set by the subclass."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._read_to_the_end: tuple[str, Stream, int] | None = None
        self._staged: dict[str, set[tuple[str, str]]] = {}
        self._ahead = {"stdout": _ReadAhead(), "stderr": _ReadAhead()}

    @abstractmethod
    def default_directory(self, request: Request) -> str:
        """Where a job runs unless it says otherwise, and what its `working_directory` is relative to."""

    @abstractmethod
    def kept_output(self, job: JobRef, stream: Stream) -> str:
        """The file that takes this stream if the description names none."""

    def working_directory(self, request: Request, description: JobDescription) -> str:
        default = self.default_directory(request)
        return posixpath.join(default, description.working_directory) if description.working_directory else default

    def stage_in(self, request: Request) -> Iterator[None]:
        from anyjob.kit._upload import upload  # Most programs stage nothing, and tarfile is slow to import.

        description, submission = request.description, request.submission
        directory = self.working_directory(request, description)
        staged = self._staged.setdefault(submission.id, set())  # Tasks often share an input.
        wanted = _joined(description.stage_in, submission.directory, directory)
        transfers = [transfer for transfer in wanted if transfer not in staged]
        yield from upload(self.transport, transfers, submission.id)
        program = posixpath.normpath(posixpath.join(directory, description.executable))
        for _, there in transfers:
            if "/" in description.executable and posixpath.normpath(there) == program:
                self.transport.run([Command.shell('[ -x "$1" ] || chmod u+x "$1"', there)])
        staged.update(transfers)

    def stage_out(self, job: JobRef, directory: str) -> Iterator[None]:
        from anyjob.kit._download import download

        assert job.request
        description = job.request.description
        there = self.working_directory(job.request, description)
        yield from download(self.transport, _joined(description.stage_out, there, directory))

    @abstractmethod
    def wrote(self, job: JobRef, stream: Stream) -> bool | None:
        """False if the job has not opened this stream or left it empty, True if it ended with something in it."""

    def read_output(self, job: JobRef, stream: Stream, offset: int) -> bytes | None:
        if job.request is None:
            raise NotSupported("The job was not submitted from this store, so it is not known where its output is.")
        if job.info.state.final and self._read_to_the_end == (job.native_id, stream, offset):
            self._read_to_the_end = None
            return b""
        template = job.request.template
        named = template.output if stream == "stdout" else template.error
        if stream == "stderr" and named and job.request.description.error == job.request.description.output:
            return b""
        # Before the job opens it, a file of the user's still holds some earlier job's output.
        wrote = self.wrote(job, stream) if named or job.info.state.final else None
        if wrote is False:
            return b""
        data = self._read(job, stream, offset)
        if data and len(data) < PIECE and job.info.state.final:
            self._read_to_the_end = job.native_id, stream, offset + len(data)  # Saves asking only to hear that.
        if data is not None or not (wrote or job.info.exit_code is not None):
            return data or b""
        if job.info.finished and time.time() - job.info.finished.timestamp() < self.context.pace.absence:
            return None
        raise DoesNotExist(f"The job's {stream} was in {self._output_path(job, stream)}, which is gone.")

    def _read(self, job: JobRef, stream: Stream, offset: int) -> bytes | None:
        if offset == 0 and job.info.state.final and not self.transport.local:
            files = ((one.native_id, self._output_path(one, stream)) for one in chain([job], job.following))
            if (whole := self._ahead[stream].take(self.transport, job.native_id, files)) is not None:
                return whole
        return self.transport.read([self._output_path(job, stream)], offset, PIECE)[0]

    def _output_path(self, job: JobRef, stream: Stream) -> str:
        assert job.request
        field = "output" if stream == "stdout" else "error"
        if not getattr(job.request.template, field):
            return self.kept_output(job, stream)
        description = job.request.description
        return posixpath.join(self.working_directory(job.request, description), str(getattr(description, field)))


class _ReadAhead:
    """Fetches one stream of the next tasks along with a task's own: the more were used last time, the more."""

    def __init__(self) -> None:
        self._copies: dict[str, bytes | None] = {}
        self._used = 0
        self._good_until = 0.0

    def take(self, transport: Transport, native_id: str, files: Iterator[tuple[str, str]]) -> bytes | None:
        """`files` are ids and paths of jobs that have ended, this one first. None if its file has to be read alone."""
        if native_id not in self._copies or time.monotonic() > self._good_until:
            paths = dict(islice(files, min(16 * (self._used or 1), AT_ONCE)))
            if len(paths) == 1:
                return None
            from anyjob.kit._download import small_files

            small = small_files(transport, list(paths.values()))
            self._copies = {one: small.get(path) for one, path in paths.items()}
            self._used, self._good_until = 0, time.monotonic() + 2
        self._used += 1
        return self._copies.pop(native_id)


def _joined(transfers: Transfers, sources: str, destinations: str) -> Transfers:
    return [(posixpath.join(sources, source), posixpath.join(destinations, to)) for source, to in transfers]
