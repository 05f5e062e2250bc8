"""The options of qsub and its relatives, by name: True for a flag, and None or False to leave one out."""

import re
from collections.abc import Mapping

from anyjob import BadParameter

_OURS = ("b", "clear", "cwd", "e", "help", "i", "j", "N", "o", "shell", "sync", "t", "tc", "terse", "verify", "wd")
_FLAGS = ("h", "hard", "notify", "V")
_SEVERAL_WORDS = {
    "pe": (r"\s*\S+\s+[0-9,-]+\s*", "mpi 8"),
    "binding": (r"\s*((env|pe|set)\s+)?\S+\s*", "pe linear:2"),
    "soft": (r"\s*(-\w+\s+\S+(\s+|$))+", "-q big.q -l ssd"),
}
"""Each with the form of its value, and an example."""


def words(options: Mapping[str, object]) -> list[str]:
    line: list[str] = []
    for name, value in options.items():
        if value is True:
            line.append(f"-{name}")
        elif value is not None and value is not False:
            line += [f"-{name}", *(str(value).split() if name in _SEVERAL_WORDS else [str(value)])]
            if name == "soft":
                line.append("-hard")
    return line


def checked(given: Mapping[str, str | bool | None]) -> dict[str, object]:
    """The user's native options."""
    native: dict[str, object] = {name.removeprefix("-"): value for name, value in given.items()}
    for name, value in native.items():
        if not re.fullmatch(r"[A-Za-z_]+", name):
            raise BadParameter(f'native: {name!r} is not an option of qsub, such as "l" or "binding".')
        if name in _OURS or (name == "w" and value in ("v", "p")):
            raise BadParameter(f"native: anyjob could not follow a job submitted with its own -{name}.")
        # qsub would take the stray word for the program, and a job that runs `true` succeeds.
        if isinstance(value, str) and name in _FLAGS:
            raise BadParameter(f"native: -{name} takes no value. Give True, not {value!r}.")
        if value and name in _SEVERAL_WORDS and not re.fullmatch(_SEVERAL_WORDS[name][0], str(value)):
            raise BadParameter(f"native: the value of -{name} is like {_SEVERAL_WORDS[name][1]!r}, not {value!r}.")
    return native
