"""From a JobDefinition to the fields of a job description."""

import posixpath
import re

from lxml import etree

from anyjob.adaptor import Reading
from anyjob_jsdl.commands import is_shell_line, unprotected
from anyjob_jsdl.resources import read_resources
from anyjob_jsdl.source import Source, attribute, folded, refusal, text
from anyjob_jsdl.staging import read_transfer
from anyjob_jsdl.vocabulary import LIMITS, PATHS
from anyjob_soap import Element, local_name

# MPIApplication is GridSAM's.
_PROGRAMS = ("POSIXApplication", "HPCProfileApplication", "SPMDApplication", "MPIApplication")
_with_a_dollar = etree.XPath(".//*[contains(text(), '$')]")
_LAYOUT = re.compile(r"[\t\n\r]")


def read_definition(root: Element) -> Reading:
    if folded(root.tag) != "jobdefinition":
        raise refusal(root, "is not a job. A JSDL file has JobDefinition at its root.")
    source = Source(root)
    if (job := source.one(root, "JobDescription")) is None:
        raise refusal(root, "has no JobDescription, so there is no job in it.")
    identification, application, resources = (
        source.one(job, name) for name in ("JobIdentification", "Application", "Resources")
    )
    program = source.one(application, *_PROGRAMS)
    mounts = _Mounts(source, resources)
    _read_identification(source, identification)
    for staging in source.every(job, "DataStaging"):
        if not (name := source.name(staging, "FileName")):
            raise refusal(staging, "has no FileName. Name the job's side of the transfer.")
        read_transfer(source, staging, mounts.within(source.text(staging, "FilesystemName"), name))
    _read_command(source, application, program, mounts)
    _read_surroundings(source, program, mounts)
    read_resources(source, resources, program)
    _note_variables(source, job)
    return source.reading()


def _note_variables(source: Source, job: Element) -> None:
    """GridWay, UNICORE and GridSAM expand them, though JSDL does not."""
    wanted = {name.lower() for name in ("Executable", "Argument", "Environment", "FileName", "URI", *PATHS)}
    if "-c" in source.fields["arguments"]:  # A shell will.
        wanted -= {"executable", "argument"}
    for node in _with_a_dollar(job):
        if folded(node.tag) in wanted and re.search(r"\$[{A-Za-z_]", text(node)):
            source.note(local_name(node), "a $VARIABLE in it stays text, though some services would expand it")


class _Mounts:
    """A path may be relative to a file system that the document names."""

    def __init__(self, source: Source, resources: Element | None) -> None:
        self._source = source
        self._points = {"ROOT": "/"}
        for system in source.every(resources, "FileSystem"):
            self._points[attribute(system, "name")] = source.name(system, "MountPoint")
            source.keep_whole("Resources", system)

    def within(self, system: str, path: str) -> str:
        if system and (point := self._points.get(system)):
            return posixpath.join(point, path.lstrip("/")) if path else point
        if system:
            self._source.obstacle("filesystemName", f"only the service knows where {system} is. Give it a MountPoint")
        return path

    def value(self, node: Element | None, written: str) -> str:
        return written if node is None else self.within(attribute(node, "filesystemName"), written)


def _read_identification(source: Source, identification: Element | None) -> None:
    source.fields["name"] = source.text(identification, "JobName")
    source.fields["project"], *others = [*filter(None, map(text, source.every(identification, "JobProject")))] or [""]
    if others:
        source.note("JobProject", "a job has one project, so only the first is used")
    source.keep_texts(identification, "Description")
    for annotation in source.every(identification, "JobAnnotation"):
        source.keep("JobAnnotation", text(annotation))


def _read_command(source: Source, application: Element | None, program: Element | None, mounts: _Mounts) -> None:
    source.keep_texts(application, "ApplicationName", "ApplicationVersion")
    node = source.one(program, "Executable")
    executable = mounts.value(node, text(node))
    arguments = [mounts.value(each, _argument(source, each)) for each in source.every(program, "Argument")]
    if not executable and (name := source.text(application, "ApplicationName")):
        source.obstacle("ApplicationName", f"only the service knows which program {name!r} stands for", "executable")
    elif is_shell_line(executable):
        source.note("Executable", "it is a line of shell, as GridSAM allows, and is run by /bin/sh")
        line = [f'{executable} "$@"', "sh"] if arguments else [executable]
        executable, arguments = "/bin/sh", ["-c", *line, *arguments]
    else:
        executable, *arguments = unprotected([executable, *arguments])
    if "/" not in executable and executable in {name for _, name in source.fields.get("stage_in", ())}:
        executable = f"./{executable}"
    source.fields |= {"executable": executable, "arguments": arguments}


def _argument(source: Source, node: Element) -> str:
    written = node.text or ""
    if not _LAYOUT.search(written) or folded(next(node.iterancestors()).tag) == "hpcprofileapplication":
        return written
    source.note("Argument", "its tabs and line breaks count as spaces in JSDL, and those around it as layout")
    return _LAYOUT.sub(" ", written.strip())


def _read_surroundings(source: Source, program: Element | None, mounts: _Mounts) -> None:
    for name, field in PATHS.items():
        node = source.one(program, name)
        source.fields[field] = mounts.value(node, text(node))
    variables = source.fields["environment"] = {}
    for node in source.every(program, "Environment"):
        name, value = attribute(node, "name"), mounts.value(node, node.text or "")
        if not (name.isascii() and name.isidentifier()):
            source.obstacle("Environment", f"{name!r} is not a variable name that a shell can pass on", "environment")
        elif variables.setdefault(name, value) != value:
            raise refusal(node, f"gives {name} a second value. Remove one.")
    source.keep_texts(program, *(name for name in LIMITS if name != "WallTimeLimit"), "UserName", "GroupName")
