"""anyjob's reader and writer of JSDL job files."""

from anyjob import JobDescription
from anyjob.adaptor import Format, Reading, hookimpl
from anyjob_jsdl.reading import read_definition
from anyjob_jsdl.writing import FIELDS, Application, indented, job_definition, needs_posix
from anyjob_soap import parse

__all__ = ["FIELDS", "Application", "JsdlFormat", "indented", "job_definition", "needs_posix"]


class JsdlFormat(Format):
    contract = 1
    suffixes = (".xml",)
    fields = FIELDS | {"category"}

    def read(self, data: bytes) -> Reading:
        # XML allows nothing before its declaration, but editors and templates leave blank lines there.
        return read_definition(parse(data.lstrip() if data.lstrip().startswith(b"<?xml") else data))

    def write(self, description: JobDescription) -> str:
        return indented(job_definition(description, "SPMD" if description.category == "mpi" else "POSIX"))


@hookimpl
def anyjob_format() -> type[JsdlFormat]:
    return JsdlFormat
