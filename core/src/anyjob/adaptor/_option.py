"""A keyword that `Service` accepts on behalf of an adaptor or a transport."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from anyjob._model.errors import BadParameter
from anyjob._model.values import word


def local_path(given: object) -> str:
    """For an `Option` that names a file on the client. It stays right for a process in another directory."""
    return os.path.abspath(os.path.expanduser(word(given)))


def yes_or_no(given: object) -> bool:
    """For an `Option` that is a switch. On the command line it comes as text."""
    if (text := str(given).lower()) not in ("true", "yes", "false", "no"):
        raise BadParameter(f"expected yes or no, not {given!r}.")
    return text in ("true", "yes")


class Option(NamedTuple):
    help: str
    convert: Callable[[Any], Any] = word
    """Takes the user's value, which is text on the command line, and gives one that JSON can hold.
    It must accept its own result."""
    default: Any = None
    secret: bool = False
    """Never stored, so a later process has to be given it again."""
