"""A keyword that `Service` accepts on behalf of an adaptor or a transport."""

from collections.abc import Callable
from typing import Any, NamedTuple

from anyjob._model.values import word


class Option(NamedTuple):
    help: str
    convert: Callable[[Any], Any] = word
    """Takes the user's value, which is text on the command line, and gives one that JSON can hold.
    It must accept its own result."""
    default: Any = None
    secret: bool = False
    """Never stored, so a later process has to be given it again."""
