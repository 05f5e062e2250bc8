"""The two formats. Each reads both dialects, and writes its own."""

import io
import os
import posixpath
from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from anyjob import BadParameter, JobDescription
from anyjob.adaptor import Format, Reading, is_url
from anyjob_rsl.attributes import Attributes, Dialect
from anyjob_rsl.command import each_node, gram_resources, megabytes_a_process, written_command
from anyjob_rsl.globus import GLOBUS
from anyjob_rsl.nordugrid import NORDUGRID, in_sandbox
from anyjob_rsl.parser import Parser, canonical
from anyjob_rsl.places import CLIENT
from anyjob_rsl.syntax import Reference, Relation, Value, conjunction, with_native

_SHARED = frozenset(
    {"arguments", "environment", "input", "output", "error", "name", "queue", "stage_in", "stage_out", "native"}
    | {"wall_time", "nodes", "processes", "category", "memory_per_node"}
)


class _Format(Format):
    contract = 1
    dialects: ClassVar[tuple[Dialect, Dialect]]
    """The first is written, and is read unless the file has more attributes that only the other knows."""

    def read(self, data: bytes) -> Reading:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "surrogateescape").read()
        clauses = Parser(text, touching_joins=self.dialects[0].touching_joins).job()
        names = {canonical(clause.spelling) for clause in clauses}
        dialect = max(self.dialects, key=lambda dialect: len(names.intersection(dialect.peculiar)))
        if dialect is not self.dialects[0]:
            clauses = Parser(text, touching_joins=dialect.touching_joins).job()
        return Attributes(clauses).read_as(dialect)._replace(sandboxed=dialect is NORDUGRID)

    def write(self, description: JobDescription) -> str:
        for field, value in description.given.items():
            if "\\r" in repr(value).replace("\\\\", ""):
                raise BadParameter(f"{field}: a carriage return would be read as the end of a line.")
        if isinstance(description.processes, tuple):
            raise BadParameter("processes: RSL has no ranges. Give one number.")
        executable, *arguments = written_command(description)
        attributes: dict[str, Value | None] = {
            "executable": executable,
            "arguments": arguments,
            "environment": list(description.environment.items()),
            "stdin": description.input,
            "stdout": description.output,
            "stderr": description.error,
            "queue": description.queue,
            **self.attributes(description, description.processes),
        }
        relations = [Relation(name, value) for name, value in attributes.items() if value is not None]
        native = description.native.get(self.dialects[0].adaptor, {})
        return conjunction(with_native(relations, native), "\n ") + "\n"

    @abstractmethod
    def attributes(self, description: JobDescription, processes: int | None) -> Mapping[str, Value | None]:
        """Those that the dialects do not share."""


class RSL(_Format):
    dialects = GLOBUS, NORDUGRID
    fields = _SHARED | {"working_directory", "project"}

    def attributes(self, description: JobDescription, processes: int | None) -> Mapping[str, Value | None]:
        if description.category not in (None, "self", "mpi"):
            raise BadParameter(f"category: RSL knows self and mpi, and not {description.category!r}.")
        paths = {field: [description.given.get(field, "")] for field in ("executable", "input", "output", "error")}
        paths["stage_in"] = [there for _, there in description.stage_in]
        paths["stage_out"] = [there for there, _ in description.stage_out]
        for field, listed in paths.items():
            if any(map(is_url, listed)):
                raise BadParameter(f"{field}: Globus would take this path for a URL. Put ./ in front.")
        single = "single" if processes or description.nodes else None
        return {
            "directory": description.working_directory,
            "name": description.name,
            "job_type": "mpi" if description.category == "mpi" else single,
            **{relation.attribute: relation.value for relation in gram_resources(description)},
            "file_stage_in": [(_far_end(here), there) for here, there in description.stage_in],
            "file_stage_out": [(there, _far_end(here)) for there, here in description.stage_out],
        }


class XRSL(_Format):
    dialects = NORDUGRID, GLOBUS
    fields = _SHARED | {"start_time", "arch"}

    def attributes(self, description: JobDescription, processes: int | None) -> Mapping[str, Value | None]:
        if description.category not in (None, "self"):
            raise BadParameter(f"category: ARC starts a program only once, so it cannot do {description.category!r}.")
        if description.executable.startswith("$") and "/" in description.executable:
            raise BadParameter("executable: ARC would take it for a variable. Put ./ in front.")
        processes = processes or description.nodes
        each = description.nodes and each_node(processes, description.nodes)
        if each and each_node(processes, each) != description.nodes:
            raise BadParameter(f"nodes: xRSL cannot spread {processes} processes over {description.nodes} nodes.")
        if any(far.startswith("file:") for far, _ in description.stage_in):
            raise BadParameter("stage_in: ARC would take a file: URL for a file on the client.")
        for there, here in description.stage_out:
            if (here.startswith("file:") or not is_url(here)) and posixpath.normpath(there) != posixpath.normpath(here):
                raise BadParameter(f"stage_out: ARC fetches {there!r} under that name, and not as {here!r}.")
        return {
            "jobname": description.name,
            "architecture": description.arch,
            "starttime": f"{description.start_time:%Y-%m-%dT%H:%M:%SZ}" if description.start_time else None,
            "count": processes,
            "countpernode": each,
            "walltime": f"{description.wall_time.total_seconds():.0f} seconds" if description.wall_time else None,
            "memory": megabytes_a_process(description, processes),
            "inputfiles": [(_in_sandbox("stage_in", there), here) for here, there in description.stage_in],
            "outputfiles": [
                (_in_sandbox("stage_out", there), far * is_url(far)) for there, far in description.stage_out
            ],
        }


def _far_end(path: str) -> Reference | str:
    return path if is_url(path) else Reference(CLIENT, os.path.abspath(path))


def _in_sandbox(field: str, path: str) -> str:
    if not in_sandbox(path) or path.startswith("@"):
        raise BadParameter(f"{field}: xRSL takes only plain names inside the job's directory, and not {path!r}.")
    return path
