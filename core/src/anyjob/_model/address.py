"""Service URLs and job ids."""

import re
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from anyjob._model.errors import BadParameter, IncorrectURL


class ServiceURL(NamedTuple):
    """`scheme[+transport]://[user@][host][:port][/path]`."""

    scheme: str
    transport: str | None = None
    user: str | None = None
    host: str | None = None
    port: int | None = None
    path: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        # No message repeats the URL, which may hold a password.
        if not isinstance(text, str) or not re.match(r"[A-Za-z][\w.-]*(\+[\w.-]+)?://", text, re.ASCII):
            raise IncorrectURL("A service URL looks like local:// or scheme+ssh://user@host.")
        try:
            parts = urlsplit(text)
            port = parts.port
        except ValueError:
            raise IncorrectURL("The URL has a malformed host or port. Write scheme://host:1234.") from None
        if parts.password is not None or parts.query or parts.fragment:
            raise IncorrectURL(
                "A URL is part of every job id, so it cannot hold a password or a query. Pass options instead."
            )
        # Not `parts.hostname`, which is lowered: aliases in an OpenSSH config are case-sensitive.
        host = re.sub(r":[0-9]*\Z", "", parts.netloc.rpartition("@")[2]).strip("[]")
        user = unquote(parts.username or "")
        for name, value in ("host", host), ("user", user):
            if not re.fullmatch(r"(\w[\w.:@\\-]*|:[\w:]+)?", value):
                raise IncorrectURL(f"{value!r} is not a {name} name.")
        if re.search(r"[\s\[\]]", parts.path):
            raise IncorrectURL("The URL's path cannot hold spaces or brackets.")
        scheme, _, transport = parts.scheme.partition("+")
        return cls(scheme, transport or None, user or None, host or None, port, parts.path.rstrip("/"))

    def __str__(self) -> str:
        transport = f"+{self.transport}" if self.transport else ""
        user = f"{self.user}@" if self.user else ""
        host = f"[{self.host}]" if ":" in (self.host or "") else self.host or ""
        port = f":{self.port}" if self.port else ""
        return f"{self.scheme}{transport}://{user}{host}{port}{self.path}"


def join_id(url: ServiceURL | str, native_id: str) -> str:
    return f"[{url}]-[{native_id}]"


def split_id(job_id: str) -> tuple[ServiceURL, str]:
    match = re.fullmatch(r"\[(.+?)\]-\[(.+)\]", job_id.strip()) if isinstance(job_id, str) else None
    if match is None:
        raise BadParameter(f"{job_id!r} is not a job id. One looks like [scheme://host]-[1234].")
    return ServiceURL.parse(match[1]), match[2]
