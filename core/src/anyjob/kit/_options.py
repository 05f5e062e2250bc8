"""Converters for an `Option`."""

from collections.abc import Callable

from anyjob._model.errors import BadParameter


def one_of(*choices: str) -> Callable[[object], str]:
    """Takes any of these lower-case words, in any case."""

    def convert(given: object) -> str:
        if (word := str(given).lower()) not in choices:
            raise BadParameter(f"expected one of {', '.join(choices)}, not {given!r}.")
        return word

    return convert
