"""The `name = value` blocks that all the commands print, and the values in them."""

import re

from anyjob import NoSuccess
from anyjob.adaptor import Size

Attributes = dict[str, str]
_PREFIXES = ("", "k", "m", "g", "t", "p")


def blocks(text: str, heading: str) -> dict[str, Attributes]:
    """By the name that follows each `heading`. A line that starts with a tab goes on from the one before."""
    found: dict[str, Attributes] = {}
    attributes = None
    for line in text.replace("\r\n", "\n").replace("\n\t", "").split("\n"):
        name, equals, value = line.partition(" = ")
        if equals and attributes is not None:
            attributes.setdefault(name.strip(), value)
        elif title := re.fullmatch(rf"{heading}(\S+) *", line):
            attributes = found.setdefault(title[1], {})
        elif attributes is None and line.strip():
            raise NoSuccess(f"PBS's listing cannot be read: {line[:200]!r}")
    return found


def size(text: str) -> Size | None:
    """From `512mb`, or `64kw` in words of 8 bytes."""
    match = re.fullmatch(r"([0-9]{1,18})([kmgtp]?)([bw]?)", text.lower())
    return match and Size(int(match[1]) * 1024 ** _PREFIXES.index(match[2]) * (8 if match[3] == "w" else 1))


def hosts(text: str) -> tuple[str, ...]:
    """From `a/0*2+b/0`, `a/0-1+a/2` or `(a:ncpus=2)+(b:ncpus=1)`."""
    return tuple(dict.fromkeys(re.findall(r"(?:^|\+)\(?([^/:+()]+)", text)))
