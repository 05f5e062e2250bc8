"""A native id is `7.server`, `7[].server` for an array, or `7[3].server` for one of its tasks."""

import re
from collections.abc import Iterable

from anyjob.kit import by_array as grouped_by

ID = re.compile(r"([0-9]{1,12})(?:\[([0-9]{0,12})\])?([.@][\w.:@-]+|)")


def task_id(array_id: str, slot: int | str) -> str:
    return array_id.replace("[]", f"[{slot}]")


def split_id(native_id: str) -> tuple[str, str]:
    parts = ID.fullmatch(native_id)
    return (f"{parts[1]}[]{parts[3]}", parts[2]) if parts and parts[2] else (native_id, "")


def without_server(native_id: str) -> str:
    """What a command prints of the server's name is not always what it was given."""
    return re.split("[.@]", native_id, maxsplit=1)[0]


def by_server(native_ids: Iterable[str]) -> list[list[str]]:
    """Leaves out what is no id, which a command would take for a queue or an option."""
    servers: dict[str, list[str]] = {}
    for parts in filter(None, map(ID.fullmatch, native_ids)):
        servers.setdefault(parts[3], []).append(parts[0])
    return list(servers.values())


def by_array(native_ids: Iterable[str]) -> dict[str, list[int]]:
    return grouped_by(native_ids, split_id)
