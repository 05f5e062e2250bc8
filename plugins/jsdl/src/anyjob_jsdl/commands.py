"""Commands that POSIXApplication would change: its arguments turn tabs and line breaks into spaces."""

import re
from collections.abc import Sequence

_UNESCAPE = ["/bin/sh", "-c", 'for a do shift; a=$(printf %bx "$a"); set -- "$@" "${a%x}"; done; exec "$@"', "sh"]
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
_MEANINGS = {escape: character for character, escape in _ESCAPES.items()}


def is_shell_line(executable: str) -> bool:
    """GridSAM hands Executable to a shell, and its users put whole lines there."""
    return bool(re.search(r"\s", executable) and re.search(r"[$;|&<>`]", executable))


def protected(command: Sequence[str]) -> list[str]:
    """A command without those characters that starts this one."""
    if not (re.search(r"[\t\n\r]", "".join(command)) or is_shell_line(command[0])):
        return list(command)
    return [*_UNESCAPE, *(word.translate(str.maketrans(_ESCAPES)) for word in command)]


def unprotected(command: Sequence[str]) -> list[str]:
    if list(command[: len(_UNESCAPE)]) != _UNESCAPE:
        return list(command)
    plain = [re.sub(r"\\[\\tnr]", lambda escape: _MEANINGS[escape[0]], word) for word in command[len(_UNESCAPE) :]]
    return plain if plain and protected(plain) == list(command) else list(command)
