"""DataStaging, both ways. An address stays text: nothing here contacts it."""

import posixpath
import re
from urllib.parse import quote, unquote

from anyjob.adaptor import is_url
from anyjob_jsdl.source import Source, folded, is_true, text
from anyjob_jsdl.vocabulary import JSDL
from anyjob_soap import Element, element

_FILE_URL = re.compile(r"file:(?://(?:localhost)?(?=/)|(?!//))(.+)", re.IGNORECASE)
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:")
_LOGIN = re.compile(r"([^/:]+://)(?:([^/:@]*)(:[^/]*)?@)?")
_NO_PASSWORD = "its password is left out, as a job description holds no secret. bes:// takes it as an option"


def read_transfer(source: Source, staging: Element, name: str) -> None:
    if (flag := source.text(staging, "CreationFlag")).lower() not in ("", "overwrite"):
        source.obstacle("CreationFlag", f"a staged file replaces what is there, and cannot be told to {flag}")
    if is_true(source.text(staging, "DeleteOnTermination")):
        source.note("DeleteOnTermination", "staged files stay in the working directory, if the target keeps that")
    if is_true(source.text(staging, "HandleAsArchive")):
        source.obstacle("HandleAsArchive", "a staged file is copied, and neither packed nor unpacked")
    if source.text(staging, "StagingSchedule"):
        source.note("StagingSchedule", "inputs are copied before the job, and outputs after it")
    user = _user(source, staging)
    sources, targets = source.every(staging, "Source"), source.every(staging, "Target")
    if len(sources) > 1:
        source.note("Source", "only the first source of a file is tried")
    if places := [_place(source, end, user) or name for end in sources]:
        source.fields.setdefault("stage_in", []).append((places[0], name))
    for end in targets:
        place = _place(source, end, user) or name
        source.fields.setdefault("stage_out", []).append((name, place + posixpath.basename(name) * place.endswith("/")))
    if not sources and not targets:
        source.note("DataStaging", "one with neither Source nor Target copies nothing")


def _user(source: Source, staging: Element) -> str:
    if (credential := source.one(staging, "Credential")) is None:
        return ""
    source.settle(credential)
    source.note("Credential", _NO_PASSWORD)
    return source.name(source.one(credential, "UsernameToken"), "Username")


def _place(source: Source, end: Element, user: str) -> str:
    """A URL, or a path on the client. ARC leaves out the URI of a file that the client moves."""
    uri = text(source.one(end, "URI"))
    if local := _FILE_URL.fullmatch(uri):
        uri = local[1]
    elif is_url(uri):
        if not (login := _LOGIN.match(uri)):
            return uri
        if login[3]:
            source.note("URI", _NO_PASSWORD)
        user = login[2] or quote(user, safe="")
        return f"{login[1]}{user}{'@' * bool(user)}{uri[login.end() :]}"
    elif scheme := _SCHEME.match(uri):
        field = "stage_in" if folded(end.tag) == "source" else "stage_out"
        source.obstacle("URI", f"an address of the kind {scheme[0]} cannot be told from a file's name", field)
        return ""
    return unquote(uri, errors="surrogateescape")


def data_staging(name: str, end: str, place: str) -> Element:
    """`end` is Source or Target."""
    uri = place if is_url(place) else "file://" * place.startswith("/") + quote(place, errors="surrogateescape")
    return element(
        f"{{{JSDL}}}DataStaging",
        element(f"{{{JSDL}}}FileName", name),
        element(f"{{{JSDL}}}CreationFlag", "overwrite"),
        element(f"{{{JSDL}}}{end}", element(f"{{{JSDL}}}URI", uri)),
    )
