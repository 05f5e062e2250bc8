"""anyjob's reader and writer of gLite JDL job files."""

from anyjob import JobDescription
from anyjob.adaptor import Format, Reading, hookimpl
from anyjob_jdl import reading, writing

__all__ = ["JDL"]


class JDL(Format):
    contract = 1
    fields = writing.FIELDS

    def read(self, data: bytes) -> Reading:
        return reading.read(data)

    def write(self, description: JobDescription) -> str:
        return writing.write(description)


@hookimpl
def anyjob_format() -> type[JDL]:
    return JDL
